"""Proposition 12's averages, against their values on the two-cycle."""

import numpy as np
import pytest

from nsdm_book.subjects import valley
from nsdm_book.subjects.averages import running_averages, running_mean


def test_running_mean_runs_down_each_column():
    assert running_mean(np.array([[1.0, 0], [3, 0], [8, 9]])).tolist() == [[1, 0], [2, 0], [4, 3]]


def test_averages_on_a_two_cycle():
    # At ρ = 10 and β = 1/2 the cycle has |z| = 4, |p| = 4/3, F = 5/3 and |φ| = 4/5.
    means = running_averages(valley.orbit(10, 0.5, 4, steps=6, p0=-4 / 3, q0=1))
    for series, expected in zip(means, [64 / 9, 16 / 15, 16 / 25, 32 / 15], strict=True):
        assert series == pytest.approx([expected] * 6)
