"""Momentum's cycles, against values from mpmath and against the map itself."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from nsdm_book.subjects import valley
from nsdm_book.subjects.cycles import four_cycle, four_cycle_birth, lyapunov_exponent, two_cycle
from nsdm_book.subjects.speed_bounds import speed_law
from nsdm_lib.diagnostics import ratios


def test_two_cycle_and_its_ratios_match_the_reference(reference):
    for entry in reference("two_cycle"):
        rho, beta = (float(entry["inputs"][name]) for name in ("rho", "beta"))
        cycle = two_cycle(rho, beta)
        gradient, momentum = math.hypot(cycle.z, 1), math.hypot(cycle.p, 1)
        ours = cycle._asdict() | {
            "S": ratios.sharpness_ratio(1, rho, gradient),
            "R": ratios.flip_ratio(2 * cycle.z, gradient, gradient),
            "B": ratios.buffer_ratio(beta, gradient, momentum),
        }
        assert ours == pytest.approx({k: float(v) for k, v in entry["values"].items()}, rel=1e-12)


def test_rational_four_cycle_matches_the_reference_exactly(reference):
    (entry,) = reference("exact")
    a, c = map(sympy.Rational, entry["values"]["p"][:2])
    rho, beta = (sympy.Rational(entry["inputs"][name]) for name in ("rho", "beta"))
    assert four_cycle(c / a, beta) == (a, c, rho, Fraction(entry["values"]["speed"]))


def test_four_cycle_tends_to_the_reference_share_of_the_law(reference):
    for entry in reference("thresholds"):
        beta = float(entry["inputs"]["beta"])
        cycle = four_cycle(beta * (1 - 1e-9), beta)
        expected = float(entry["values"]["four_cycle_ratio"])
        assert cycle.speed / speed_law(cycle.rho, beta) == pytest.approx(expected)


@given(st.floats(0.05, 0.95), st.floats(0.05, 0.99))
def test_the_map_goes_round_the_four_cycle(beta, share):
    a, c, rho, speed = four_cycle(share * beta, beta)
    lap = valley.orbit(rho, beta, (a + beta * c) / (1 - beta), 5, p0=-c, q0=1)
    assert lap.p[1:] == pytest.approx([a, c, -a, -c, a])
    assert lap.speed[:4].mean() == pytest.approx(speed)


@pytest.mark.parametrize("beta", [0.05, 0.5, 0.99])
def test_birth_is_at_the_least_rho_of_a_fine_grid(beta):
    r = beta * np.linspace(0.001, 0.999, 10_000)
    assert four_cycle_birth(beta) == pytest.approx(r[four_cycle(r, beta).rho.argmin()], rel=1e-3)


@pytest.mark.parametrize("beta", [0, 1, math.nan])
def test_birth_refuses_a_momentum_without_four_cycles(beta):
    with pytest.raises(ValueError, match="beta"):
        four_cycle_birth(beta)


@pytest.mark.parametrize(("rho", "beta"), [(10, 0.5), (20, 0.2), (5, 0)])
def test_lyapunov_exponent_of_the_two_cycle_is_its_largest_root(rho, beta):
    largest = abs(np.roots([1, -two_cycle(rho, beta).trace, beta])).max()
    assert lyapunov_exponent(rho, beta, 0.01) == pytest.approx(math.log(largest), abs=1e-3)


def test_lyapunov_exponent_where_one_step_wipes_out_a_disturbance():
    assert lyapunov_exponent(1, 0, 0.5, steps=100) == -math.inf
