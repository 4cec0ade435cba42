"""The batched training against PyTorch's optimizers, and the search against brute force."""

import copy

import numpy as np
import pytest
import torch

from nsdm_book.subjects.tuning import search, tail_losses
from nsdm_lib import NSD, teacher_student

LRS = 2.0 ** np.arange(-14, 2.5, 0.5)


def one_run(problem, optimizer, lr, momentum, batch_size, steps):
    model = copy.deepcopy(problem.model)
    optimizer = optimizer(model.parameters(), lr=lr, momentum=momentum)
    generator, losses = torch.Generator().manual_seed(3), []
    for _ in range(steps):
        batch = torch.randperm(len(problem.inputs), generator=generator)[:batch_size]
        optimizer.zero_grad()
        problem.criterion(model(problem.inputs[batch]), problem.targets[batch]).backward()
        optimizer.step()
        losses.append(problem.criterion(model(problem.inputs), problem.targets).item())
    return np.mean(losses[-steps // 5 :])


@pytest.mark.parametrize(
    ("method", "optimizer", "batch_size"), [("SGD", torch.optim.SGD, 32), ("NSD", NSD, 5)]
)
def test_each_batched_run_is_the_optimizers_own(method, optimizer, batch_size):
    problem, momenta = teacher_student(32), [0.0, 0.9]
    lrs = np.array([[0.01, 0.05], [0.003, 0.02]])
    found = tail_losses(problem, method, lrs, momenta, batch_size=batch_size, steps=15, seed=3)
    expected = [
        [one_run(problem, optimizer, lr, beta, batch_size, 15) for lr in row]
        for row, beta in zip(lrs, momenta, strict=True)
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_a_diverged_run_is_infinite_and_spoils_no_other():
    lrs = np.array([[0.01, 100.0]])
    found = tail_losses(teacher_student(32), "SGD", lrs, [0.5], batch_size=8, steps=40, seed=0)
    assert np.isfinite(found[0, 0])
    assert found[0, 1] == np.inf


@pytest.mark.parametrize(("method", "size", "cause"), [("Adam", 4, "method"), ("SGD", 9, "batch")])
def test_bad_settings_are_named(method, size, cause):
    with pytest.raises(ValueError, match=cause):
        tail_losses(teacher_student(8), method, LRS[None], [0], batch_size=size, steps=1, seed=0)


@pytest.mark.parametrize("cliff", [False, True])
def test_the_search_finds_every_possible_optimum_with_equal_effort(cliff):
    def score(lrs):
        offset = np.log(lrs / LRS[:, None])
        return np.where(cliff & (offset > 1e-9), np.inf, abs(offset))

    found = search(score, LRS, len(LRS))
    assert list(np.nanargmin(found, axis=1)) == list(range(len(LRS)))
    assert set((~np.isnan(found)).sum(axis=1)) == {15}
