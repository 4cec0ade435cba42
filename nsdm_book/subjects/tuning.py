"""Train many copies of a small network at once, to tune the step size for each momentum."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.func import functional_call, grad, vmap
from torch.fx.experimental.proxy_tensor import make_fx

from nsdm_lib.geometry import Blocks, flatten, unflatten
from nsdm_lib.geometry.norms import L2
from nsdm_lib.optimizer import nsd_step
from nsdm_lib.problem import Problem

METHODS = ("SGD", "NSD")


def tail_losses(
    problem: Problem,
    method: str,
    lrs: NDArray[np.float64],
    momenta: Sequence[float],
    *,
    batch_size: int,
    steps: int,
    seed: int,
    device: str = "cpu",
) -> NDArray[np.float64]:
    """The whole training loss, averaged over the last fifth of a run, for each step size in `lrs`.

    Row i of `lrs` runs with `momenta[i]`. "SGD" is heavy ball, as in `torch.optim.SGD`, and "NSD"
    is Eq. 1 in the Euclidean norm. All runs start at the model's weights and see the same batches,
    each drawn without replacement. A run that diverges has the loss infinity.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, not {method!r}")
    if not 1 <= batch_size <= len(problem.inputs):
        raise ValueError(f"batch_size must lie in [1, {len(problem.inputs)}], not {batch_size}")
    start = {name: p.detach() for name, p in problem.model.named_parameters()}
    inputs, targets = problem.inputs.to(device), problem.targets.to(device)

    def loss(vector: Tensor, x: Tensor, y: Tensor) -> Tensor:
        parameters = dict(zip(start, unflatten(vector, list(start.values())), strict=True))
        outputs = functional_call(problem.model, parameters, (x,))
        return problem.criterion(outputs, y)

    weights = flatten(list(start.values())).to(device).repeat(lrs.size, 1)
    buffers = weights.new_zeros(*lrs.shape, weights.shape[1])
    rates = weights.new_tensor(lrs).reshape(-1, 1)
    direction = _heavy_ball_direction if method == "SGD" else _normalised_direction

    def update(weights: Tensor, buffers: Tensor, batch: Tensor) -> None:
        gradients = vmap(grad(loss), (0, None, None))(weights, inputs[batch], targets[batch])
        rows = zip(buffers, gradients.view_as(buffers), momenta, strict=True)
        weights.addcmul_(rates, torch.cat([direction(*row) for row in rows]))

    # Tracing leaves plain tensor operations, without the cost of `vmap` and `grad` at every step.
    traced = make_fx(update)(weights.clone(), buffers.clone(), torch.arange(batch_size))
    generator = torch.Generator().manual_seed(seed)
    # An odd spacing, so that the mean sees both ends of an oscillation of period two.
    looks = range(steps, steps - max(1, steps // 5), -(steps // 200 | 1))
    tail = weights.new_zeros(lrs.size)
    for step in range(1, steps + 1):
        traced(weights, buffers, torch.randperm(len(inputs), generator=generator)[:batch_size])
        if step in looks:
            tail += vmap(loss, (0, None, None))(weights, inputs, targets) / len(looks)
    return tail.nan_to_num(np.inf, np.inf).reshape(lrs.shape).double().cpu().numpy()


def search(
    score: Callable[[NDArray[np.float64]], NDArray[np.float64]], lrs: NDArray[np.float64], rows: int
) -> NDArray[np.float64]:
    """Score every fourth of the increasing `lrs`, then the six nearest to each row's best.

    `score` maps a matrix of step sizes to their losses. The result is over (row, lr), with NaN
    where a step size was not tried. Every row gets the same number of trials.
    """
    found, row = np.full((rows, len(lrs)), np.nan), np.arange(rows)[:, None]
    found[:, ::4] = score(np.tile(lrs[::4], (rows, 1)))
    best = np.nanargmin(found, axis=1).clip(4, (len(lrs) - 1) // 4 * 4 - 4)
    near = best[:, None] + np.array([-3, -2, -1, 1, 2, 3])
    found[row, near] = score(lrs[near])
    return found


def rescaling(method: str, momentum: Any) -> Any:
    """The factor by which momentum β multiplies the step size, where noise rules the gradient.

    It is 1/(1−β) for SGD. NSD divides by the buffer's length, so for it the factor is the one by
    which averaging shrinks independent noise, √((1+β)/(1−β)).
    """
    return 1 / (1 - momentum) if method == "SGD" else np.sqrt((1 + momentum) / (1 - momentum))


def _heavy_ball_direction(buffers: Tensor, gradients: Tensor, beta: float) -> Tensor:
    return -buffers.mul_(beta).add_(gradients)


class _EachRow(L2):
    """Runs that lie in the rows of one matrix, each with a Euclidean ball of its own."""

    def oracle(self, v: Blocks) -> list[Tensor]:
        return vmap(lambda row: list(L2().oracle([row])))(v[0])


def _normalised_direction(buffers: Tensor, gradients: Tensor, beta: float) -> Tensor:
    """The move that Eq. 1 makes at η = 1, for each row."""
    origin = torch.zeros_like(buffers)
    nsd_step([origin], [buffers], [gradients], [1.0], [beta], _EachRow())
    return origin
