"""The time averages of Proposition 12, measured on a simulated orbit."""

from typing import NamedTuple

import numpy as np

from nsdm_book.subjects.valley import Orbit
from nsdm_book.subjects.valley.dynamics import Floats


class Averages(NamedTuple):
    """Means over 0 ≤ t < N, for N = 1, 2, … along the first axis.

    With F_t = √(p_{t+1}² + q_{t+1}²), φ_t = p_{t+1}/F_t and v_t = p_{t+1} − p_t:

    Attributes:
        V: the mean of v².
        C: the mean of φ²F.
        Phi: the mean of φ².
        J: the mean of φv.
    """

    V: Floats
    C: Floats
    Phi: Floats
    J: Floats


def running_mean(series: Floats) -> Floats:
    """The mean of the first N rows, for each N from 1."""
    return (np.cumsum(series, axis=0).T / np.arange(1, len(series) + 1)).T


def running_averages(run: Orbit) -> Averages:
    """V_N, C_N, Φ_N and J_N for each N up to the orbit's number of steps."""
    length, v = np.hypot(run.p[1:], run.q[1:]), np.diff(run.p, axis=0)
    phi = run.p[1:] / length
    return Averages._make(map(running_mean, (v**2, phi**2 * length, phi**2, phi * v)))
