from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsdm_book.subjects import rotated_valley as rotated
from nsdm_book.subjects.valley import nsd_path, stability_threshold

HALF = Fraction(1, 2)
gammas = st.fractions(Fraction(5, 2), 40, max_denominator=20)
betas = st.fractions(0, Fraction(9, 10), max_denominator=20)


def sign_trajectories(reference):
    for entry in reference("trajectory"):
        inputs = entry["inputs"]
        if inputs["loss"] == "rotated" and inputs["optimizer"] in ("SignGD", "Signum"):
            expected = entry["values"]["theta_after_steps"]
            yield (
                *(float(inputs[name]) for name in ("L", "b", "eta", "beta")),
                np.array(inputs["theta0"], dtype=float),
                [int(t) for t in expected],
                np.array(list(expected.values()), dtype=float),
            )


def test_map_and_optimizer_follow_the_reference_trajectories(reference):
    cases = list(sign_trajectories(reference))
    assert len(cases) == 7
    for L, b, eta, beta, start, times, expected in cases:
        path = nsd_path(
            lambda theta, L=L, b=b: rotated.rotated_loss(theta, L, b), start, 50, eta, beta, "linf"
        )
        np.testing.assert_allclose(path[times], expected, atol=1e-11)
        scale = L / (np.sqrt(2) * b)
        run = rotated.orbit(2 * eta * scale, beta, scale * start.sum(), 50)
        np.testing.assert_allclose(run.z, scale * path.sum(1), atol=1e-11)
        np.testing.assert_allclose(run.speed, np.diff(path @ [-1, 1]) / (2 * eta), atol=1e-11)


def test_the_optimizer_takes_the_half_step_at_a_tie():
    def loss(theta):  # b = √2 and L = 6, written so that every gradient is exact: γ = 6 at η = 1
        return 1.5 * theta.sum() ** 2 - (theta[1] - theta[0])

    path = nsd_path(loss, [0.5, 0.5], 6, 1.0, 0.5, "linf")
    run = rotated.orbit(6, HALF, 3, 6)
    assert run.speed.tolist() == (np.diff(path @ [-1, 1]) / 2).tolist() == [0, 0.5, 1, 1, 1, 1]
    assert run.z.tolist() == (3 * path.sum(1)).tolist()


@pytest.mark.parametrize("number", [float, Fraction])
def test_share_matches_the_reference(reference, number):
    for entry in reference("signum_fraction"):
        gamma, beta = (number(entry["inputs"][name]) for name in ("gamma", "beta"))
        n, share = entry["values"]["n"], float(entry["values"]["fraction"])
        assert rotated.flip_period(gamma, beta) == n
        assert rotated.downstream_share(gamma, beta) == pytest.approx(share)
        assert rotated.late_speed(gamma, beta, gamma / 2, 264) == pytest.approx(share)


@given(gammas, betas)
def test_an_exact_orbit_ties_or_flips_at_every_nth_step(gamma, beta):
    speed = rotated.orbit(gamma, beta, gamma / 2, 200).speed
    if 0.5 in speed:
        assert (speed[speed.tolist().index(0.5) + 1 :] == 1).all()
    else:
        gaps, n = np.diff(np.flatnonzero(speed == 0)), rotated.flip_period(gamma, beta)
        assert gaps.max() == n == gaps[-1] == gaps[-2]


@pytest.mark.parametrize("beta", [HALF, Fraction(2, 3), Fraction(9, 10)])
@pytest.mark.parametrize("n", [2, 3, 7])
def test_the_edge_of_a_stair_belongs_to_the_lower_one(beta, n):
    edge = stability_threshold(beta**n)
    assert rotated.flip_period(edge, beta) == n
    assert rotated.flip_period(edge - Fraction(1, 10**30), beta) == n + 1
    assert rotated.late_speed(edge, beta, edge / 2, 168) == pytest.approx(1 - 1 / n)


@given(gammas, st.fractions(-30, 30, max_denominator=7))
def test_the_trap_is_where_sign_descent_makes_no_progress(gamma, z0):
    assert rotated.in_trap(gamma, z0) == (rotated.orbit(gamma, 0, z0, 20).speed.sum() == 0)


def test_arrays_broadcast_and_stay_exact():
    gamma, beta = np.array([[1], [3], [7]]), [0, HALF]
    run = rotated.orbit(gamma, beta, Fraction(3, 2), 9)
    assert run.z.shape == (10, 3, 2)
    assert all(isinstance(p, Fraction) for p in run.p[1:].flat)
    assert run.p[:, 1, 1].tolist() == rotated.orbit(3, HALF, Fraction(3, 2), 9).p.tolist()
    np.testing.assert_allclose(rotated.orbit(gamma, [0, 0.5], 1.5, 9).p, run.p.astype(float))
    np.testing.assert_allclose(rotated.downstream_share(gamma, beta), [[1, 1], [0, 2 / 3], [0, 0]])


@pytest.mark.parametrize(
    ("name", "value"),
    [("gamma", 0), ("gamma", [3, -1]), ("beta", 1), ("beta", -HALF), ("z0", np.nan), ("steps", -1)],
)
@pytest.mark.parametrize("simulate", [rotated.orbit, rotated.late_speed])
def test_a_value_out_of_range_is_refused_by_name(simulate, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        simulate(**{"gamma": 3, "beta": 0.5, "z0": 1, "steps": 4, name: value})


def test_a_float_may_not_spoil_an_exact_run():
    with pytest.raises(TypeError, match="beta must be a Fraction"):
        rotated.orbit(Fraction(10, 3), 0.9, 1, 4)


def test_there_is_no_flip_period_in_a_wide_strip():
    with pytest.raises(ValueError, match="gamma must be above 2"):
        rotated.flip_period([3, 2], 0.5)
