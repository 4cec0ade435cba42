"""The trainer and the variants of Eq. 1, against the optimisers and against closed forms."""

import copy

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from nsdm_book.subjects.stacking import over
from nsdm_book.subjects.trainer import Trainer, block_means
from nsdm_book.subjects.variants import averaged_in, filtered, nsd, torch_muon
from nsdm_lib import NSD, teacher_student
from nsdm_lib.sweeping.compiled import CompilationError
from nsdm_lib.sweeping.objective import Objective

STEPS = 8


@pytest.fixture
def problem():
    problem = teacher_student(32, widths=(3, 4, 1))
    return type(problem)(
        problem.model.double(), problem.inputs.double(), problem.targets.double(), problem.criterion
    )


@pytest.fixture
def trainer(problem):
    return Trainer(problem, STEPS)


def plain_loop(problem, optimisers):
    problem = copy.deepcopy(problem)
    optimisers, losses = optimisers(list(problem.model.parameters())), []
    for _ in range(STEPS):
        problem.model.zero_grad()
        loss = problem.loss()
        loss.backward()
        losses.append(loss.item())
        for optimiser in optimisers:
            optimiser.step()
    return losses, parameters_to_vector(problem.model.parameters()).detach()


@pytest.mark.parametrize("norm", ["l2", "linf", "spectral"])
def test_every_run_starts_afresh_and_matches_the_optimiser(problem, trainer, norm):
    losses, weights = plain_loop(problem, lambda p: [NSD(p, 0.05, 0.7, norm)])
    for _ in range(2):
        found = trainer.run(nsd(trainer.objective, 0.7, norm), 0.05)
        np.testing.assert_allclose(found, losses, rtol=1e-6)
        torch.testing.assert_close(trainer.objective.weights, weights)


@pytest.mark.parametrize("adamw", [True, False])
def test_torch_muon_is_the_loop_that_a_user_would_write(problem, trainer, adamw):
    def optimisers(p):
        rest = NSD(p[1::2], 0.05, 0.7, "linf")
        if adamw:
            rest = torch.optim.AdamW(p[1::2], 0.005, betas=(0.7, 0.999))
        return [torch.optim.Muon(p[::2], 0.05, momentum=0.7, nesterov=adamw), rest]

    trainer.run(torch_muon(trainer.objective, 0.7, adamw=adamw, nesterov=adamw), 0.05)
    torch.testing.assert_close(trainer.objective.weights, plain_loop(problem, optimisers)[1])


@pytest.mark.parametrize(("kept", "beta"), [(1, 0.7), (0, 0.0)])
def test_averaging_everywhere_or_nowhere_is_equation_1(problem, trainer, kept, beta):
    trainer.run(filtered(trainer.objective, averaged_in(lambda v: kept * v, 0.7)), 0.05)
    expected = plain_loop(problem, lambda p: [NSD(p, 0.05, beta)])[1]
    torch.testing.assert_close(trainer.objective.weights, expected)


def test_an_alternation_is_shrunk_inside_the_subspace_only():
    seen = averaged_in(lambda v: v * torch.tensor([1, 0]), 0.5)
    last = [seen((-1) ** t * torch.ones(2)) for t in range(41)][-1]
    torch.testing.assert_close(last, torch.tensor([1 / 3, 1]))


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("constant", [2, 2, 2]), ("linear", [2, 4 / 3, 2 / 3]), ("exponential", [2, 0.2, 0.02])],
)
def test_schedules(problem, schedule, expected):
    rates = []
    Trainer(problem, 3).run(lambda g, lr: rates.append(lr), 2, schedule)
    np.testing.assert_allclose(rates, expected)


def test_a_machine_without_a_compiler_still_trains(problem, monkeypatch):
    def refuse(self):
        raise CompilationError("no compiler")

    monkeypatch.setattr(Objective, "compile", refuse)
    trainer = Trainer(problem, STEPS, compiled=True)
    expected = plain_loop(problem, lambda p: [NSD(p, 0.05)])[0]
    np.testing.assert_allclose(trainer.run(nsd(trainer.objective, 0), 0.05), expected, rtol=1e-6)


def test_block_means_and_their_labels(problem):
    trainer = Trainer(problem, 200)
    loss = trainer.run(nsd(trainer.objective, 0), 0.01)
    both = over("scale", [1, 3], lambda scale: block_means(scale * loss)).loss
    assert both.step[[0, -1]].values.tolist() == [2, 200]
    np.testing.assert_allclose(both.sel(scale=3), 1.5 * (loss[::2].data + loss[1::2].data), 1e-6)


def test_mistakes_are_named(problem, trainer):
    update = nsd(trainer.objective, 0)
    with pytest.raises(ValueError, match="schedule must be one of"):
        trainer.run(update, 0.1, "cosine")
    with pytest.raises(ValueError, match="multiple of 100"):
        block_means(trainer.run(update, 0.1))
    with pytest.raises(ValueError, match="steps"):
        Trainer(problem, 0)
