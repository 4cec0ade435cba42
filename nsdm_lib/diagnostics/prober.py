"""The measurements along a run that need the Hessian."""

import math

from torch import Tensor, nn

from nsdm_lib.curvature.hessian import Hessian, Loss
from nsdm_lib.curvature.sharpness import search
from nsdm_lib.diagnostics.log import Probe
from nsdm_lib.geometry.ball import Ball
from nsdm_lib.geometry.length import length

PARALLEL = 0.02  # Two gradients count as parallel if their directions are this close.


class Prober:
    """Measures the sharpness of `loss` again and again, each time from the last `direction`, unless 0."""

    def __init__(self, model: nn.Module, loss: Loss, ball: Ball, direction: Tensor) -> None:
        self._model, self._loss, self._ball, self.direction = model, loss, ball, direction

    def __call__(self, step: int, gradient: Tensor) -> Probe:
        """Probe the present weights, at which the optimizer was given `gradient`."""
        hessian = Hessian(self._model, self._loss, self._ball.parameters)
        found = search(hessian, self._ball, self.direction)
        self.direction, scale = found.direction, _multiple(gradient, hessian.gradient)
        return Probe(
            step,
            found.value,
            found.converged,
            found.lower_bound,
            found.products,
            hessian.value,
            scale,
        )


def _multiple(vector: Tensor, of: Tensor) -> float:
    """The c > 0 with vector = c·of, or NaN if there is none."""
    scale = length(vector) / length(of)
    return scale.item() if length(vector - scale * of) <= PARALLEL * length(vector) else math.nan
