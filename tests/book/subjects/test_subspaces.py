"""The sharp subspace against a dense Hessian, and a run's shares against the valley's two-cycle."""

import numpy as np
import pytest
import torch
from torch import nn

from nsdm_book.subjects import subspaces
from nsdm_book.subjects.shares import split_run
from nsdm_book.subjects.trainer import Trainer
from nsdm_lib import Problem, sweep, teacher_student
from nsdm_lib.diagnostics.summaries import swing_onset
from nsdm_lib.sweeping.objective import Objective

PROBLEM = teacher_student(64, widths=(3, 4, 1))


def dense_eigenpairs(weights):
    def loss(w):
        hidden = torch.tanh(PROBLEM.inputs @ w[:12].view(4, 3).T + w[12:16])
        return (hidden @ w[16:20] + w[20] - PROBLEM.targets[:, 0]).square().mean()

    values, vectors = torch.linalg.eigh(torch.autograd.functional.hessian(loss, weights.clone()))
    return values.flip(0), vectors.flip(1)


def valley(curvatures):
    """The loss Σ Lᵢxᵢ²/2 − y, near its floor."""
    model, L = nn.Linear(len(curvatures) + 1, 1, bias=False).double(), torch.tensor(curvatures)
    nn.init.constant_(model.weight, 0.01)
    inputs = torch.eye(len(L) + 1, dtype=torch.float64)
    return Problem(model, inputs, inputs, lambda w, _: (L * w[:-1, 0] ** 2).sum() / 2 - w[-1, 0])


def test_top_eigenpairs_match_a_dense_hessian():
    objective = Objective(PROBLEM)
    values, vectors = subspaces.top_eigenpairs(objective, 4)
    exact_values, exact_vectors = dense_eigenpairs(objective.weights)
    np.testing.assert_allclose(values, exact_values[:4], rtol=1e-4)
    np.testing.assert_allclose((vectors.T @ exact_vectors[:, :4]).abs(), np.eye(4), atol=1e-2)


def test_the_sharp_projection_follows_the_weights_only_when_it_is_due():
    objective, v = Objective(PROBLEM), torch.ones(21)
    project = subspaces.sharp(objective, 2, every=2)

    def exact():
        basis = dense_eigenpairs(objective.weights)[1][:, :2]
        return basis @ basis.T @ v

    before = exact()
    np.testing.assert_allclose(project(v), before, atol=1e-2)
    objective.weights.mul_(-2)
    assert (exact() - before).norm() > 0.5
    np.testing.assert_allclose(project(v), before, atol=1e-2)
    np.testing.assert_allclose(subspaces.complement(project)(v), v - exact(), atol=1e-2)


def test_a_random_projection_is_orthogonal_and_of_the_given_rank():
    project = subspaces.random(Objective(PROBLEM), 5, seed=0)
    matrix = torch.stack([project(v) for v in torch.eye(21)])
    torch.testing.assert_close(matrix @ matrix.T, matrix)
    assert matrix.trace().item() == pytest.approx(5)


def test_the_split_of_the_valleys_two_cycle():
    # ρ = 10 and ρ* = 6: the buffer has the sides 4/3 and 1, and the gradient 4 and 1.
    trainer = Trainer(valley([10.0, 1.0, 0.5]), 200)
    last = split_run(trainer, 1.0, 0.5, every=100, window=8, ranks=2, sharp=1).sel(probe=200)
    np.testing.assert_allclose(last.eigenvalue, [10, 1], rtol=1e-4)
    np.testing.assert_allclose(last.sharp, [4, 4 / 3, 0.8], rtol=1e-4)
    np.testing.assert_allclose(last.stable, [1, 1, 0.6], rtol=1e-4)
    np.testing.assert_allclose([*last.captured, last.slope], 1, rtol=1e-4)
    np.testing.assert_allclose(last.top[:, 0] * last.top[:, 1], -(last.sharp**2), rtol=1e-4)


def test_a_valley_flips_only_past_its_threshold():
    runs = sweep(valley([10.0]), [0.1, 1.0], [0], 60, every=0, progress=False).sel(momentum=0)
    calm, flipping = swing_onset(runs.flip_ratio.sel(lag=1))  # ρ = 1 and ρ = 10, either side of 2
    assert np.isnan(calm) and flipping < 10


def test_relu_changes_both_networks_but_no_weight_or_input():
    relu = teacher_student(64, widths=(3, 4, 1), activation="relu")
    assert torch.equal(relu.inputs, PROBLEM.inputs)
    assert torch.equal(relu.model[0].weight, PROBLEM.model[0].weight)
    assert isinstance(relu.model[1], nn.ReLU) and not torch.allclose(relu.targets, PROBLEM.targets)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="activation must be one of"):
        teacher_student(activation="gelu")
    with pytest.raises(ValueError, match=r"count must lie in \[1, 20\]"):
        subspaces.top_eigenpairs(Objective(PROBLEM), 21)
    with pytest.raises(ValueError, match="window ≤ every"):
        split_run(Trainer(PROBLEM, 9), 1, 0, every=4, window=8, ranks=2, sharp=1)
