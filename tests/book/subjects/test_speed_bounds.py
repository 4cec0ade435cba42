"""The speed guarantees, against values from mpmath and against simulated orbits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsdm_book.subjects import speed_bounds as bounds
from nsdm_book.subjects import valley


def test_bounds_match_the_reference(reference):
    for entry in reference("bounds"):
        rho, beta = (float(entry["inputs"][name]) for name in ("rho", "beta"))
        m = bounds.convexity_constant(rho, beta)
        ours = {
            "m": m,
            "kappa": bounds.shrinkage(rho, beta, m),
            "paper_gain": bounds.guaranteed_gain(rho, beta),
            "improved_speed": bounds.speed_floor(rho, beta),
            "law": bounds.speed_law(rho, beta),
        }
        for name, value in entry["values"].items():
            assert ours[name] == pytest.approx(float(value), rel=1e-12, abs=0), name


def test_global_threshold_matches_the_reference(reference):
    for entry in reference("thresholds"):
        found = bounds.global_threshold(float(entry["inputs"]["beta"]))
        assert found == pytest.approx(float(entry["values"]["rho_global"]), rel=1e-14)


def test_gain_is_positive_where_kappa_rounds_to_one():
    assert bounds.shrinkage(1000, 0.999, bounds.convexity_constant(1000, 0.999)) == 1
    # For large ρ/(1 − β), m → ((1 − β)/ρ)³/32.
    expected = 2 * 0.999 / 1.999 * 1e-18 / 32
    assert bounds.guaranteed_gain(1000, 0.999) == pytest.approx(expected, rel=1e-9, abs=0)


def test_gain_stops_at_full_speed():
    gains = bounds.guaranteed_gain([1, 2, 2.0001], 0.25)
    assert gains == pytest.approx([0, 0, 1 - 2 / 2.0001])


def test_without_momentum_every_bound_is_normgds_speed():
    rho = np.geomspace(0.1, 100, 50)
    assert bounds.speed_floor(rho, 0) == pytest.approx(np.minimum(1, 2 / rho))
    assert bounds.speed_law(rho, 0) == pytest.approx(np.minimum(1, 2 / rho))
    assert not bounds.guaranteed_gain(rho, 0).any()


@given(st.floats(0.1, 100), st.floats(0.01, 0.95), st.floats(-200, 200))
def test_no_orbit_is_below_theorem_a_which_is_above_theorem_15(rho, beta, z0):
    floor = bounds.speed_floor(rho, beta)
    assert valley.attractor(rho, beta, z0).speed > 0.999 * floor
    assert floor >= min(1, 2 / rho) + bounds.guaranteed_gain(rho, beta) - 1e-12


@given(st.floats(0.1, 100), st.floats(0.01, 0.2679), st.floats(-200, 200))
def test_no_orbit_is_below_the_law_up_to_its_threshold(rho, beta, z0):
    assert valley.attractor(rho, beta, z0).speed > 0.999 * bounds.speed_law(rho, beta)


def test_the_law_fails_just_above_its_threshold():
    beta = bounds.law_threshold() + np.array([-1e-3, 1e-3])
    below, above = valley.attractor(2000, beta, 2000).speed / bounds.speed_law(2000, beta)
    assert below > 1 > above


@pytest.mark.parametrize("bound", [bounds.guaranteed_gain, bounds.speed_floor, bounds.speed_law])
@pytest.mark.parametrize(("rho", "beta", "name"), [(0, 0.5, "rho"), (4, 1, "beta")])
def test_values_outside_the_theory_are_refused_by_name(bound, rho, beta, name):
    with pytest.raises(ValueError, match=name):
        bound(rho, beta)
