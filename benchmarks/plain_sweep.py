"""The paper's sweep as a plain PyTorch loop, with 25 power steps for each probe."""

import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.optim import AdamW

from nsdm_lib import Problem
from nsdm_lib.geometry import flatten

LAGS = 8


def batches(problem: Problem, size: int | None, seed: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Those that `sweep` takes."""
    inputs, targets = problem.inputs, problem.targets
    for epoch in itertools.count():
        if size is None:
            yield inputs, targets
            continue
        order = torch.from_numpy(np.random.default_rng([seed, epoch]).permutation(len(inputs)))
        yield from zip(inputs[order].split(size), targets[order].split(size), strict=True)


def run(
    problem: Problem,
    lr: float,
    beta: float,
    steps: int,
    every: int,
    batch_size: int | None = None,
    seed: int = 0,
    optimizer: Callable[..., AdamW] | None = None,
) -> dict[str, np.ndarray]:
    """One run's loss and ratios, under the names that `sweep` gives them."""
    model, log = copy.deepcopy(problem.model), defaultdict(list)
    parameters = list(model.parameters())
    theta = torch.nn.utils.parameters_to_vector(parameters).detach()
    torch.nn.utils.vector_to_parameters(theta, parameters)  # which makes them views of theta
    m, recent = torch.zeros_like(theta), [torch.zeros_like(theta)] * LAGS
    adam = optimizer and optimizer([theta], lr, (float(beta), 0.999), fused=True)

    def gradient(x: Tensor, y: Tensor, graph: bool = False) -> tuple[Tensor, Tensor]:
        loss = problem.criterion(model(x), y)
        return loss.detach(), flatten(torch.autograd.grad(loss, parameters, create_graph=graph))

    for step, batch in zip(range(steps), batches(problem, batch_size, seed), strict=False):
        probing = step % every == 0
        loss, g = gradient(*batch, probing and not batch_size)
        if probing:
            whole = gradient(problem.inputs, problem.targets, True)[1] if batch_size else g
            g, v = g.detach(), torch.randn_like(g)
            for _ in range(25):
                v = flatten(torch.autograd.grad(whole, parameters, v / v.norm(), retain_graph=True))
            log["sharpness"].append(v.norm())
            log["sharpness_ratio"].append(lr * v.norm() / (2 * g.norm()))
        if adam:
            theta.grad = g
            adam.step()
        else:
            length = m.lerp_(g, 1 - beta).norm().item()
            theta.add_(m, alpha=-lr / length)
            log["buffer_ratio"].append((1 - beta) / (1 + beta) / length)
        recent.append(g)
        log["loss"].append(loss)
        if (step + 1) % every == 0:  # the flip ratios of many steps at once
            gs = torch.stack(recent)
            norms = gs.norm(dim=1)
            flips = [
                (gs[LAGS:] - gs[LAGS - k : -k]).norm(dim=1) / (norms[LAGS:] + norms[LAGS - k : -k])
                for k in range(1, LAGS + 1)
            ]
            log["flip_ratio"] += torch.stack(flips, dim=1).tolist()
            log["gradient_norm"] += norms[LAGS:].tolist()
            recent = recent[-LAGS:]
    found = {name: torch.tensor(values).numpy() for name, values in log.items()}
    if not adam:
        found["buffer_ratio"] *= found["gradient_norm"]
    return found
