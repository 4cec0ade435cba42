"""The measurements along a run that need the Hessian."""

import math

from torch import Tensor, nn

from nsdm_lib.curvature.evaluation import Loss
from nsdm_lib.curvature.hessian import Hessian
from nsdm_lib.curvature.sharpness import search
from nsdm_lib.diagnostics.log import Probe
from nsdm_lib.geometry.ball import Ball
from nsdm_lib.geometry.length import length
from nsdm_lib.ranks import Ranks

# The optimizer's gradient is a multiple of the loss's if their directions are within PARALLEL. It
# is a sample of it if they are within SAMPLE. Otherwise nothing says how the two are scaled.
PARALLEL, SAMPLE = 0.02, 0.2


class Prober:
    """Measures the sharpness of `loss` again and again, each time from the last `direction`."""

    def __init__(
        self, model: nn.Module, loss: Loss, ball: Ball, ranks: Ranks | None = None
    ) -> None:
        self._model, self._loss, self._ball = model, loss, ball
        self._mean = (lambda tensor: tensor) if ranks is None else ranks.mean
        self.direction = ball.parameters[0].new_zeros(())

    def __call__(self, step: int, gradient: Tensor) -> Probe:
        """Probe the present weights, at which the optimizer was given `gradient`.

        The result's `eta` is for a step size of 1. Clipping multiplies the gradient, and with it
        the curvature that the optimizer feels.
        """
        hessian = Hessian(self._model, self._loss, self._ball.parameters, self._mean)
        found = search(hessian, self._ball, self.direction)
        self.direction, own, size = found.direction, self._mean(hessian.gradient), length(gradient)
        scale = (size / length(own)).item()
        scale = scale if length(gradient - scale * own) <= PARALLEL * size else math.nan
        eta = 1.0 if math.isnan(scale) and length(gradient - own) <= SAMPLE * size else scale
        flags, loss = (found.converged, found.lower_bound), self._mean(hessian.value).item()
        return Probe(step, found.value, *flags, found.products, loss, scale, eta=eta)
