"""What makes a problem this problem and no other, so that stored results are never mixed up."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from nsdm_lib.core.norms import L2
from nsdm_lib.core.problem import Problem
from nsdm_lib.core.rehearsal import seed_random_state
from nsdm_lib.core.sweeping.objective import Objective
from nsdm_lib.core.sweeping.run import isolated


@dataclass(frozen=True)
class Identity:
    """Digests of a problem's parts, and its first loss and gradient norm.

    No digest can see the code of a `forward` or a criterion. The two numbers stand in for it.
    """

    digests: dict[str, str]
    start: list[float]

    def differences(self, other: "Identity") -> list[str]:
        """The names of the parts in which `other` differs."""
        names = [name for name, value in self.digests.items() if other.digests[name] != value]
        same_start = torch.allclose(torch.tensor(self.start), torch.tensor(other.start), 1e-4, 0)
        return names or ([] if same_start else ["the code of the model or the criterion"])


def digest(tensors: Iterable[Tensor], text: str = "") -> str:
    """SHA-256 of `text` and of the tensors' types, shapes and values."""
    sha = hashlib.sha256(text.encode())
    for tensor in tensors:
        sha.update(f"{tensor.dtype}{tuple(tensor.shape)}".encode())
        if tensor.numel():
            sha.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return sha.hexdigest()


def identify(problem: Problem) -> Identity:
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
    return Identity(digests, [loss.item(), L2().norm([gradient]).item()])
