"""The valley's map, simulators and closed forms, against mpmath's values and `NSD` itself."""

from functools import partial

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from nsdm_book.subjects import valley

rhos, betas, starts = st.floats(0.1, 60), st.floats(0, 0.99), st.floats(-20, 20)


def numbers(values):
    return np.array(values, dtype=float)


def test_simulator_and_nsd_follow_the_reference_trajectories(reference):
    entries = [
        entry
        for entry in reference("trajectory")
        if entry["inputs"]["loss"] == "valley" and entry["inputs"]["optimizer"].startswith("Norm")
    ]
    assert len(entries) == 7
    for entry in entries:
        L, b, eta, beta = (float(entry["inputs"][key]) for key in ("L", "b", "eta", "beta"))
        x0, y0 = numbers(entry["inputs"]["theta0"])
        run = valley.orbit(eta * L / b, beta, L * x0 / b, 50)
        path = valley.nsd_path(partial(valley.valley_loss, L=L, b=b), [x0, y0], 50, eta, beta)
        for t, theta in entry["values"]["theta_after_steps"].items():
            simulated = b * run.z[int(t)] / L, y0 + eta * run.speed[: int(t)].sum()
            assert simulated == pytest.approx(numbers(theta), abs=1e-11)
            assert path[int(t)] == pytest.approx(numbers(theta), abs=1e-11)


@given(rhos, betas, starts)
def test_simulator_follows_nsd_on_the_real_loss(rho, beta, z0):
    L, b = 7.0, 0.3
    eta = rho * b / L
    path = valley.nsd_path(partial(valley.valley_loss, L=L, b=b), [z0 * b / L, 0], 4, eta, beta)
    run = valley.orbit(rho, beta, z0, 4)
    assert run.z == pytest.approx(L * path[:, 0] / b, abs=1e-7)
    assert run.speed == pytest.approx(np.diff(path[:, 1]) / eta, abs=1e-7)


def test_the_map_is_exact_on_sympy_numbers(reference):
    (entry,) = reference("exact")
    rho, beta = (sympy.Rational(entry["inputs"][key]) for key in ("rho", "beta"))
    cycle = [sympy.Rational(p) for p in entry["values"]["p"]]
    z0 = (cycle[1] - beta * cycle[0]) / (1 - beta)
    z, p, q, speeds = z0, cycle[0], 1, []
    for expected in [*cycle[1:], cycle[0]]:
        z, p, q, speed = valley.step(z, p, q, rho, beta)
        speeds.append(speed)
        assert p == expected
    assert (z, sum(speeds) / 4) == (z0, sympy.Rational(entry["values"]["speed"]))
    found = valley.attractor(rho, beta, z0, p0=cycle[0], q0=1)
    assert (found.period, found.speed) == (4, pytest.approx(float(sum(speeds) / 4)))


def test_arguments_broadcast_and_orbits_do_not_mix():
    rho, beta = np.linspace(1, 40, 150)[:, None], np.array([0, 0.5, 0.9])
    run, end = valley.orbit(rho, beta, 1, 5), valley.attractor(rho, beta, 1, max_steps=4096)
    assert (run.z.shape, run.speed.shape, end.speed.shape) == ((6, 150, 3), (5, 150, 3), (150, 3))
    for i, j in [(0, 0), (85, 1), (149, 2)]:
        assert run.p[:, i, j] == pytest.approx(valley.orbit(rho[i, 0], beta[j], 1, 5).p)
        alone = valley.attractor(rho[i, 0], beta[j], 1, max_steps=4096)
        assert (end.period[i, j], end.speed[i, j]) == (alone.period, pytest.approx(alone.speed))
    assert valley.attractor([], 0.5, 1).speed.shape == (0,)


def test_attractors_match_the_reference(reference):
    for entry in reference("attractor"):
        rho, beta, z0 = (float(entry["inputs"][key]) for key in ("rho", "beta", "z0"))
        end = valley.attractor(rho, beta, z0)
        assert end.period == entry["values"]["period"]
        assert end.speed == pytest.approx(float(entry["values"]["speed"]), abs=1e-9)
        lap = valley.orbit(rho, beta, end.z, end.period, p0=end.p, q0=end.q)
        assert (lap.z[-1], abs(lap.z).max()) == pytest.approx((end.z, end.amplitude))


@pytest.mark.parametrize(
    ("rho", "beta", "z0"),
    [
        pytest.param(42.2, 0.754, 6, id="chaos"),
        pytest.param(1000, 0, 1, id="slow two-cycle"),
        pytest.param(1e7, 0, 1, id="drift below the tolerance"),
        pytest.param(2, 0, 1, id="dying zigzag at the threshold"),
        pytest.param(2.001, 0, 1e-40, id="leaving an unstable fixed point"),
        pytest.param(1e-13, 0, 1, id="tiny steps"),
        pytest.param(4, 0, 1e30, id="steps lost to rounding"),
    ],
)
def test_an_unsettled_orbit_is_given_no_period(rho, beta, z0):
    end = valley.attractor(rho, beta, z0, max_steps=20_000)
    assert (end.period, end.steps) == (0, 20_000)
    assert 0 < end.speed <= 1


def test_an_unsettled_speed_is_the_mean_of_the_last_half():
    end = valley.attractor(100, 0.9, 1, max_steps=100, max_period=4)
    assert end.speed == pytest.approx(valley.orbit(100, 0.9, 1, 100).speed[50:].mean())
    assert valley.attractor(100, 0.9, 1, max_period=7).period == 0


def test_periods_are_right_on_both_sides_of_the_threshold():
    end = valley.attractor([1.999, 2.001, 5.99, 6.01], [0, 0, 0.5, 0.5], 1e-3)
    assert end.period.tolist() == [1, 2, 1, 2]
    assert valley.attractor(10, 0.5, 0).period == 1


def test_normgd_closed_forms_match_the_reference(reference):
    for entry in reference("normgd"):
        rho, expected = float(entry["inputs"]["rho"]), entry["values"]
        end = valley.attractor(rho, 0, 1)
        assert [valley.normgd_amplitude(rho), end.amplitude] == pytest.approx(
            [float(expected["amplitude"])] * 2
        )
        assert [valley.normgd_speed(rho), end.speed] == pytest.approx(
            [float(expected["speed"])] * 2
        )
        assert valley.normgd_multiplier(rho) == pytest.approx(float(expected["multiplier"]))
        exceptional = numbers(expected["exceptional"])
        assert valley.exceptional_starts(rho, len(exceptional)) == pytest.approx(exceptional, 1e-12)
    assert valley.normgd_speed(1.5) == 1


def test_thresholds_match_the_reference(reference):
    for entry in reference("thresholds"):
        beta, rho = float(entry["inputs"]["beta"]), float(entry["values"]["rho_star"])
        assert valley.stability_threshold(beta) == pytest.approx(rho)
        assert valley.critical_momentum(rho) == pytest.approx(beta)


@given(rhos, betas)
def test_eigenvalues_are_those_of_a_numerical_jacobian(rho, beta):
    z, p, *_ = valley.step(np.array([1e-9, 0]), np.array([0, 1e-9]), 1, rho, beta)
    expected = np.poly(np.array([z, p]) / 1e-9)
    assert np.poly(valley.fixed_point_eigenvalues(rho, beta)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("simulate", [partial(valley.orbit, steps=3), valley.attractor])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rho", 0),
        ("rho", [1, np.inf]),
        ("rho", "steep"),
        ("beta", 1),
        ("beta", [0.5, -0.1]),
        ("z0", np.nan),
        ("z0", 1e200),
        ("z0", np.array([1j])),
        ("p0", np.inf),
        ("q0", 2),
    ],
)
def test_values_outside_the_theory_are_refused_by_name(simulate, name, value):
    with pytest.raises((ValueError, TypeError), match=f"^{name} must be"):
        simulate(**{"rho": 4, "beta": 0.5, "z0": 1, name: value})


def test_other_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"rho \(2,\), beta \(3,\)"):
        valley.orbit([1, 2], [0, 0.1, 0.2], 1, 3)
    with pytest.raises(ValueError, match="steps must be"):
        valley.orbit(4, 0, 1, 2.5)
    with pytest.raises(ValueError, match="max_steps must be"):
        valley.attractor(4, 0, 1, max_steps=0)
    with pytest.raises(ValueError, match="rho must be above 2"):
        valley.exceptional_starts(1.5, 2)
