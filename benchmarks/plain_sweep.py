"""The paper's sweep as a plain PyTorch loop, with 25 power steps for each probe."""

import copy
from collections import defaultdict

import numpy as np
import torch

from nsdm_lib import Problem
from nsdm_lib.geometry import flatten

LAGS = 8


def run(problem: Problem, lr: float, beta: float, steps: int, every: int) -> dict[str, np.ndarray]:
    """One momentum's loss and ratios, under the names that `sweep` gives them."""
    model, log = copy.deepcopy(problem.model), defaultdict(list)
    parameters = list(model.parameters())
    theta = torch.nn.utils.parameters_to_vector(parameters).detach()
    torch.nn.utils.vector_to_parameters(theta, parameters)  # which makes them views of theta
    m, recent = torch.zeros_like(theta), [torch.zeros_like(theta)] * LAGS
    for step in range(steps):
        probing = step % every == 0
        loss = problem.criterion(model(problem.inputs), problem.targets)
        g = flatten(torch.autograd.grad(loss, parameters, create_graph=probing))
        if probing:
            v = torch.randn_like(g)
            for _ in range(25):
                v = flatten(torch.autograd.grad(g, parameters, v / v.norm(), retain_graph=True))
            g = g.detach()
            log["sharpness_ratio"].append(lr * v.norm() / (2 * g.norm()))
        length = m.lerp_(g, 1 - beta).norm().item()
        theta.add_(m, alpha=-lr / length)
        recent.append(g)
        log["loss"].append(loss.detach())
        log["buffer_ratio"].append((1 - beta) / (1 + beta) / length)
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
    return found | {"buffer_ratio": found["buffer_ratio"] * found["gradient_norm"]}
