"""What makes a problem this problem and no other, so that stored results are never mixed up."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import torch

from nsdm_lib.fingerprint import fingerprint, same
from nsdm_lib.geometry import Norm, OwnNorm, length, same_signature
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
        then = dict(stored.described)
        if then.pop("torch", torch.__version__) != torch.__version__:
            del then["model or criterion"]  # Another release may print its layers otherwise.
        names = [name for name, now in self.tensors.items() if not same(now, stored.tensors[name])]
        names += [name for name, now in self.described.items() if then.get(name, now) != now]
        names += ["the norm's values"] * (not same_signature(self.signature, stored.signature))
        tolerance = self.tolerance(stored)
        other_draws = self.random and tolerance > self.tolerance(self)
        pairs = zip(self.start, stored.start, strict=True)
        alike = other_draws or all(math.isclose(*pair, rel_tol=tolerance) for pair in pairs)
        return names or ([] if alike else ["the code of the model or the criterion"])


def identify(problem: Problem, objective: Objective, norm: str | Norm = "l2") -> Identity:
    """That of `problem`, from which `objective` was made."""
    model, (loss, gradient) = problem.model, objective.first
    modes = [module.training for module in model.modules()]
    moving = [parameter.requires_grad for parameter in model.parameters()]
    text = re.sub(r" at 0x\w+", "", f"{model!r} {problem.criterion!r} {modes} {moving}")
    described = {name: str(number) for name, number in objective.start[1].items()}
    described |= {"model or criterion": digest([], text), "chunk_size": str(problem.chunk_size)}
    layers = [type(module).__name__ for module in model.modules()]
    described |= {"layers": digest([], f"{layers} {modes} {moving}"), "torch": torch.__version__}
    data = fingerprint([problem.inputs, problem.targets, *(problem.validation or ())])
    tensors = {"data": data, "weights": fingerprint([*model.parameters(), *model.buffers()])}
    signature = [] if isinstance(norm, str) else OwnNorm(norm, objective.parameters).signature
    start = [loss.item(), length(gradient).item()]
    return Identity(tensors, described, start, signature, objective.random)
