"""Equation 1 on an objective, and the variants of it that put its mechanism to the test."""

from collections.abc import Callable, MutableSequence
from typing import Any

import torch
from torch import Tensor

from nsdm_book.subjects.trainer import Update
from nsdm_lib.geometry import Ball, unflatten
from nsdm_lib.optimizer import NSD, nsd_step
from nsdm_lib.sweeping.objective import Objective

#: A map of flat vectors, which is called once in each step and may remember earlier calls.
Filter = Callable[[Tensor], Tensor]


def nsd(objective: Objective, beta: float, norm: str = "l2") -> Update:
    """Eq. 1, from an empty buffer."""
    ball = Ball(objective.parameters, norm)
    theta, m = ball.blocks(objective.weights), ball.blocks(torch.zeros_like(objective.weights))
    return lambda g, lr: nsd_step(
        theta, m, ball.blocks(g), [lr] * len(m), [beta] * len(m), ball.of_blocks
    )


def filtered(objective: Objective, seen: Filter) -> Update:
    """NormGD without momentum, whose oracle is shown seen(g) in place of g."""
    plain = nsd(objective, beta=0.0)
    return lambda g, lr: plain(seen(g), lr)


def averaged_in(project: Filter, beta: float) -> Filter:
    """The buffer inside a subspace, and the raw gradient outside it."""
    m: Tensor | float = 0.0

    def seen(g: Tensor) -> Tensor:
        nonlocal m
        m = beta * m + (1 - beta) * g
        return g + project(m - g)

    return seen


def mixed(c: Any, past: MutableSequence[Any]) -> Filter:
    """Mix each gradient with the one before. `past` collects them."""

    def seen(g: Tensor) -> Tensor:
        past.append(g)
        return (1 - c) * g + c * (past[-2] if len(past) > 1 else 0)

    return seen


def torch_muon(objective: Objective, beta: float, *, adamw: bool = True, **options: Any) -> Update:
    """`torch.optim.Muon(**options)` on the matrices, and AdamW or Signum on the biases.

    All have the momentum β. AdamW takes a tenth of the step size.
    """
    matrices = [p for p in objective.parameters if p.ndim == 2]
    biases = [p for p in objective.parameters if p.ndim != 2]
    muon = torch.optim.Muon(matrices, momentum=beta, **options)
    rest = torch.optim.AdamW(biases, betas=(beta, 0.999)) if adamw else NSD(biases, 1, beta, "linf")

    def update(g: Tensor, lr: float) -> None:
        for p, block in zip(objective.parameters, unflatten(g, objective.parameters), strict=True):
            p.grad = block
        for optimizer, rate in (muon, lr), (rest, lr / 10 if adamw else lr):
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()

    return update
