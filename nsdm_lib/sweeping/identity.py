"""What makes a problem this problem and no other, so that stored results are never mixed up."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import torch

from nsdm_lib.checks import trainable
from nsdm_lib.fingerprint import fingerprint, same
from nsdm_lib.geometry.length import length
from nsdm_lib.geometry.norms import Norm
from nsdm_lib.geometry.own import OwnNorm, same_signature
from nsdm_lib.isolation import sandbox, seed_random_state
from nsdm_lib.problem import Problem
from nsdm_lib.store import digest
from nsdm_lib.sweeping.objective import Objective


@dataclass(frozen=True)
class Identity:
    """A problem's parts, as fingerprints and plain values.

    No digest can see the code of a `forward` or a criterion. The first loss and gradient norm in
    `start` stand in for it, as the `signature` does for a user's norm.
    """

    tensors: dict[str, dict[str, Any]]
    described: dict[str, str]
    start: list[float]
    signature: list[float] = field(default_factory=list)
    random: bool = False

    def tolerance(self, stored: "Identity") -> float:
        """How far a loss may differ between the two machines, relatively."""
        here, there = (each.tensors["weights"].get("processor") for each in (self, stored))
        return 1e-4 if there in (here, None) else 2e-3  # A GPU may multiply in TF32.

    def differences(self, stored: "Identity") -> list[str]:
        """The names of the parts in which `stored` differs."""
        names = [name for name, now in self.tensors.items() if not same(now, stored.tensors[name])]
        names += [
            name for name, now in self.described.items() if stored.described.get(name, now) != now
        ]
        names += ["the norm's values"] * (not same_signature(self.signature, stored.signature))
        tolerance = self.tolerance(stored)
        other_draws = self.random and tolerance > self.tolerance(self)
        pairs = zip(self.start, stored.start, strict=True)
        alike = other_draws or all(math.isclose(*pair, rel_tol=tolerance) for pair in pairs)
        return names or ([] if alike else ["the code of the model or the criterion"])


def identify(problem: Problem, objective: Objective, norm: str | Norm = "l2") -> Identity:
    """Check that the `objective` made from `problem` can be trained. Call it while `isolated`."""
    model, start = problem.model, objective.state()
    with sandbox(objective.problem.model, objective.parameters):
        first_part = next(objective.problem.parts())
        if any(
            g is not None
            for g in torch.autograd.grad(first_part, trainable(model), allow_unused=True)
        ):
            raise ValueError(
                "a copy of the model is trained, but the criterion or a hook is a function that "
                "reads the original's parameters. Pass the model in, as in "
                "`functools.partial(criterion, model=model)`, and it is copied with them."
            )
    objective.load(start)
    seed_random_state(objective.weights.device, 0)
    loss, gradient = objective.loss_and_gradient()
    objective.load(start)
    if not (loss.isfinite() and gradient.isfinite().all()):
        raise FloatingPointError(
            "the loss or its gradient is infinite or NaN at the start; check the data and weights"
        )
    modes = [module.training for module in model.modules()]
    moving = [parameter.requires_grad for parameter in model.parameters()]
    text = re.sub(r" at 0x\w+", "", f"{model!r} {problem.criterion!r} {modes} {moving}")
    described = {name: str(getattr(*place)) for name, place in objective.numbers.items()}
    return Identity(
        {
            "data": fingerprint([problem.inputs, problem.targets, *(problem.validation or ())]),
            "weights": fingerprint([*model.parameters(), *model.buffers()]),
        },
        described | {"model or criterion": digest([], text), "chunk_size": str(problem.chunk_size)},
        [loss.item(), length(gradient).item()],
        [] if isinstance(norm, str) else OwnNorm(norm, objective.parameters).signature,
        "random" in objective.habits,
    )
