"""The closed forms of streaming PCA against mpmath, an ODE solver and ensembles."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from nsdm_book.subjects.pca import CovarianceStream, DataStream, simulate, theory
from nsdm_book.subjects.pca.estimates import (
    Estimate,
    assert_agrees,
    bootstrap,
    exponent,
    mean,
)
from nsdm_book.subjects.pca.phases import first_passage, phase_durations

POSTER = CovarianceStream(np.diag([4, 3, 2, 1]))
# Skewed, dependent coordinates, for which α²_ij is not λ_iλ_j.
_normal = np.random.default_rng(0).normal(size=(200, 4))
DATA = DataStream(np.abs(_normal[:, :1]) * _normal[:, 1:] @ [[2, 0.5, 0], [0, 1, 0.3], [0, 0, 0.6]])
SEEDS = [0, 1, 2]


def test_reference_values(reference):
    (expected,) = (entry["values"] for entry in reference("pca"))
    found = theory.stationary_variance(POSTER, 5e-5, 0.9)
    assert found == pytest.approx(np.float64(expected["variance"]), rel=1e-12)
    assert theory.norm_excess(POSTER, 5e-5, 0.9) == pytest.approx(float(expected["norm_excess"]))
    found = theory.ode_solution(POSTER, [0.5] * 4, 0.1, 0.9)
    assert found == pytest.approx(np.float64(expected["V"]), rel=1e-12)


def test_the_ode_solution_solves_the_ode():
    sigma, start, times = DATA.covariance, np.array([0, 0.6, -0.8]), np.linspace(0, 1, 5)
    solved = solve_ivp(
        lambda _, v: (sigma @ v - v @ sigma @ v * v) / 0.3, (0, 1), start, t_eval=times, rtol=1e-9
    )
    np.testing.assert_allclose(theory.ode_solution(DATA, start, times, 0.7), solved.y.T, atol=1e-5)


def test_the_ode_neither_overflows_nor_leaves_a_saddle():
    assert list(theory.ode_solution(POSTER, [-1e-300, 1, 1, 1], 1e6, 0.9)) == [-1, 0, 0, 0]
    assert list(theory.ode_solution(POSTER, [0, 1, 1, 1], 1e6, 0.9)) == [0, 1, 0, 0]


def test_misalignment_ignores_length_and_sign_and_keeps_small_angles():
    found = theory.misalignment(POSTER, [[-3, 4, 0, 0], [1, 0, 1e-12, 0]])
    np.testing.assert_allclose(found, [16 / 25, 1e-24])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("near", [0, 1])
def test_local_variance_on_data(near, seed):
    lr, mu, steps = 5e-5, 0.7, np.array([800, 1600])
    start = DATA.eigenvectors[:, near]
    path = simulate(DATA, start, lr, mu, steps=1600, runs=4000, every=800, seed=seed)
    squares = np.delete(path.values[1:] @ DATA.eigenvectors, near, axis=-1) ** 2
    predicted = theory.local_variance(DATA, lr, mu, steps, near)
    bias = theory.local_variance_bias(DATA, lr, mu, steps, near)
    assert_agrees(mean(squares, axis=1), predicted, bias)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("mu", [0, 0.8])
def test_phase_durations(mu, seed):
    stream = CovarianceStream(np.diag([5, 3, 2, 1]))
    assert_agrees(*phase_durations(stream, mu, share=0.1, accuracy=2e-3, runs=1000, seed=seed))


@pytest.mark.parametrize(
    "formula",
    [
        lambda s: theory.stationary_variance(s, 1e-4, 0.9),
        lambda s: theory.local_variance(s, 1e-4, 0.9, 10, near=1),
        lambda s: theory.norm_excess(s, 1e-4, 0.9),
        lambda s: theory.escape_steps(s, 1e-4, 0.9, 0.1),
        lambda s: theory.traverse_steps(s, 1e-4, 0.9, 0.1),
        lambda s: theory.convergence_steps(s, 1e-4, 0.9, 0.1, 0.01),
        lambda s: theory.table_step_size(s, 0.01),
        lambda s: theory.misalignment(s, [1, 0, 0]),
    ],
)
def test_formulas_refuse_a_repeated_eigenvalue(formula):
    with pytest.raises(ValueError, match="eigengap"):
        formula(CovarianceStream(3 * np.eye(3) - np.ones((3, 3)) / 3))


@pytest.mark.parametrize(
    ("formula", "arguments", "cause"),
    [
        (theory.ode_solution, ([0, 0, 0, 0], 1, 0.5), "zero vector"),
        (theory.ode_solution, ([1, 0, 0, 0], 1, 1.0), "momentum"),
        (theory.ode_solution, (np.eye(4), [0, 1, 2, 3], 0.5), "one vector"),
        (theory.stationary_variance, (1e-4, 1.0), "momentum"),
        (theory.local_variance, (1e-4, 0.5, 10, 4), "near"),
        (theory.local_variance, (1e-4, 0.5, -1), "steps"),
        (theory.escape_steps, (1e-4, 0.5, 1.0), "share"),
        (theory.traverse_steps, (1e-4, 0.5, 0.7), "share"),
        (theory.convergence_steps, (5e-5, 0.9, 0.1, 1e-3), "noise floor"),
    ],
)
def test_bad_arguments_are_named(formula, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        formula(POSTER, *arguments)


def test_a_saddle_without_noise_is_never_left():
    stream = DataStream([[2, 0], [-2, 0], [0, 1], [0, -1]])
    assert theory.escape_steps(stream, 1e-2, 0.9, 0.5) == np.inf
    assert not simulate(stream, [0, 1], 1e-2, 0.9, steps=1000)[..., 0].any()


def test_first_passage():
    values = [[4, 3, 1, 5], [0, 9, 9, 9], [9, 8, 7, 7], [3, 3, 3, 2]]
    assert list(first_passage([0, 10, 20, 30], values, 2)) == [15, 0, np.inf, 30]


def test_standard_errors_match_the_textbook():
    values = np.random.default_rng(0).normal(size=2500)
    assert mean(values).error == pytest.approx(1 / 50, rel=4 / np.sqrt(2 * 2500))
    assert bootstrap(np.mean, values).error == pytest.approx(1 / 50, rel=4 / np.sqrt(2 * 200))
    y = np.array([1, np.e**-2])
    assert exponent([1, np.e], Estimate(y, y * [0.03, 0.04])) == pytest.approx((-2, 0.05))


@pytest.mark.parametrize("measured", [(1.4, 0.1), (np.nan, 0.1), (1.0, np.nan), (1.0, np.inf)])
def test_a_disagreement_is_caught(measured):
    with pytest.raises(AssertionError, match="predicted"):
        assert_agrees(Estimate(*measured), 1.0)


def test_the_tolerance_allows_for_bias_and_for_many_comparisons():
    assert_agrees(Estimate(1.4, 0.1), 1.0, bias=0.02)
    assert_agrees(Estimate(np.full(20, 1.4), 0.1), 1.0)
