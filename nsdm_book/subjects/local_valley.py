"""Read a stretch of NormGD-M on any loss as a valley: measure its L and b, and the speed."""

import copy
from dataclasses import replace
from typing import NamedTuple

import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from nsdm_lib.checks import check_count, trainable
from nsdm_lib.curvature.sharpness import sharpness
from nsdm_lib.optimizer import NSD
from nsdm_lib.problem import Problem


class LocalValley(NamedTuple):
    """One window of steps. Averaging over it removes the oscillation and leaves the drift.

    Attributes:
        step: The step at which the window ends.
        rho: ηL/b, where L is the sharpness at the window's mean weights, and b is the length of
            its mean gradient.
        speed: The distance moved against the mean gradient, per step, in units of η.
    """

    step: int
    rho: float
    speed: float


def local_valleys(
    problem: Problem, lr: float, momentum: float, *, windows: int, window: int
) -> list[LocalValley]:
    """Train a copy of the model for `windows` stretches of `window` steps, and measure each.

    A window should span whole cycles, or many: what is left over adds to b.
    """
    check_count("windows", windows)
    check_count("window", window)
    if not lr > 0:
        raise ValueError(f"lr must be above 0 for a speed to be measured, not {lr!r}")
    moving, centre = (replace(problem, model=copy.deepcopy(problem.model)) for _ in range(2))
    weights = trainable(moving.model)
    optimizer, found, top = NSD(weights, lr, momentum), [], None
    for number in range(1, windows + 1):
        start = parameters_to_vector(weights).detach()
        mean_weights, mean_gradient = torch.zeros_like(start), torch.zeros_like(start)
        for _ in range(window):
            optimizer.zero_grad()
            for part in moving.parts():
                part.backward()
            gradients = (torch.zeros_like(w) if w.grad is None else w.grad for w in weights)
            mean_gradient += parameters_to_vector(gradients) / window
            mean_weights += parameters_to_vector(weights).detach() / window
            optimizer.step()
        vector_to_parameters(mean_weights, trainable(centre.model))
        top = sharpness(centre.model, centre.parts, start=top)
        slope, drift = mean_gradient.norm(), parameters_to_vector(weights).detach() - start
        speed = -(drift @ mean_gradient) / (slope * window * lr)
        found.append(LocalValley(number * window, float(lr * top.value / slope), float(speed)))
    return found
