"""What makes a problem this problem and no other, so that stored results are never mixed up."""

import re
from dataclasses import dataclass, field

import torch

from nsdm_lib.geometry.length import length
from nsdm_lib.geometry.norms import Norm
from nsdm_lib.geometry.own import OwnNorm, same_signature
from nsdm_lib.isolation import isolated, seed_random_state
from nsdm_lib.problem import Problem
from nsdm_lib.store import digest
from nsdm_lib.sweeping.objective import Objective


@dataclass(frozen=True)
class Identity:
    """Digests of a problem's parts, and its first loss and gradient norm.

    No digest can see the code of a `forward` or a criterion. The two numbers stand in for it, as
    the `signature` does for a user's norm.
    """

    digests: dict[str, str]
    start: list[float]
    signature: list[float] = field(default_factory=list)

    def differences(self, other: "Identity") -> list[str]:
        """The names of the parts in which `other` differs."""
        names = [name for name, value in self.digests.items() if other.digests[name] != value]
        names += ["the norm's values"] * (not same_signature(self.signature, other.signature))
        same_start = torch.allclose(torch.tensor(self.start), torch.tensor(other.start), 1e-4, 0)
        return names or ([] if same_start else ["the code of the model or the criterion"])


def identify(problem: Problem, norm: str | Norm = "l2") -> Identity:
    """Check that the problem can be trained, and return its identity."""
    objective = Objective(problem)
    with isolated(objective.weights.device, torch.get_num_threads()):
        seed_random_state(0)
        loss, gradient = objective.loss_and_gradient()
    if not (loss.isfinite() and gradient.isfinite().all()):
        raise FloatingPointError(
            "the loss or its gradient is infinite or NaN at the start; check the data and weights"
        )
    model = problem.model
    modes = [module.training for module in model.modules()]
    moving = [parameter.requires_grad for parameter in model.parameters()]
    described = re.sub(r" at 0x\w+", "", f"{model!r} {problem.criterion!r} {modes} {moving}")
    digests = {
        "data": digest([problem.inputs, problem.targets, *(problem.validation or ())]),
        "weights": digest([*model.parameters(), *model.buffers()]),
        "model or criterion": digest([], described),
        "chunk_size": str(problem.chunk_size),
        "device": objective.weights.device.type,
    }
    signature = [] if isinstance(norm, str) else OwnNorm(norm, objective.parameters).signature
    return Identity(digests, [loss.item(), length(gradient).item()], signature)
