"""Now and then in a run: its sharpness, and how near that is to the optimizer's edge."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from nsdm_lib.curvature.evaluation import Loss
from nsdm_lib.curvature.hessian import Hessian, ScaledHessian
from nsdm_lib.curvature.sharpness import search
from nsdm_lib.curvature.trials import loss_and_gradient
from nsdm_lib.diagnostics.log import Probe
from nsdm_lib.diagnostics.thresholds import NoRatio, scaling
from nsdm_lib.geometry import Ball, flatten, length
from nsdm_lib.isolation import isolated
from nsdm_lib.ranks import Ranks

# The optimizer's gradient is a multiple of the loss's if their directions are within PARALLEL.
# Under dropout they may be up to MASKED apart, if that is at most CHANCE times as far as two masks
# put the loss's own. It is a sample of it if the two vectors are within SAMPLE.
PARALLEL, MASKED, CHANCE, SAMPLE = 0.02, 1.0, 1.15, 0.2


class Prober:
    """Measures the sharpness of `loss` again and again, each time from the last `directions`."""

    def __init__(
        self, model: nn.Module, loss: Loss, ball: Ball, ranks: Ranks | None = None
    ) -> None:
        self._ball, self._mean = ball, (lambda tensor: tensor) if ranks is None else ranks.mean
        self.hessian: Callable[..., Hessian] = partial(
            Hessian, model, loss, ball.parameters, self._mean
        )
        self.directions: dict[str, Tensor] = {}
        self.no_ratio = ""  # why the last probe has no stability ratio

    def __call__(self, step: int) -> Probe:
        """Probe the present weights. The result's `eta` is for a step size of 1."""
        with self.hessian() as hessian:
            found = search(hessian, self._ball, self.directions.get("direction"))
        self._hessian, self.directions["direction"] = hessian, found.direction
        flags, loss = (found.converged, found.lower_bound), self._mean(hessian.value).item()
        return Probe(step, found.value, *flags, found.products, loss, eta=1.0)

    def with_scale(self, probe: Probe, gradient: Tensor, weights: Tensor) -> Probe:
        """Allow for the `gradient` that the optimizers were given at the last probe's `weights`.

        Clipping multiplies it, and with it the curvature that they feel.
        """
        hessian = vars(self).pop("_hessian")
        own = self._mean(hessian.gradient)
        scale, apart = (length(gradient) / length(own)).item(), _apart(gradient, own)
        if PARALLEL < apart <= MASKED:
            with isolated(own.device):
                _, other = loss_and_gradient(hessian, weights - flatten(self._ball.parameters))
            apart = 0 if apart <= CHANCE * _apart(self._mean(other), own) else apart
        if apart <= PARALLEL:
            return probe._replace(gradient_scale=scale, eta=scale)
        sample = length(gradient - own) <= SAMPLE * length(gradient)
        return probe if sample else probe._replace(eta=math.nan)

    def with_stability(
        self, probe: Probe, gradient: Tensor, weights: Tensor, optimizers: Sequence[Optimizer]
    ) -> Probe:
        """Add the stability ratio to a probe of `weights`, once the optimizers have stepped."""
        parameters, self.no_ratio = self._ball.parameters, ""
        try:
            scales, ridges, norms = scaling(optimizers, parameters, gradient, weights)
            if math.isnan(probe.eta):
                raise NoRatio("`loss` does not give the gradient of the step's own batch")
        except NoRatio as reason:
            self.no_ratio = str(reason)
            return probe
        alike = all(not isinstance(d, Tensor) and d == scales[0] for d in scales)
        if alike and not any(ridges) and norms == self._ball.norms:
            return probe._replace(stability_ratio=scales[0] ** 2 * probe.eta * probe.sharpness / 2)

        def flat(values: list) -> Tensor:
            pairs = zip(values, parameters, strict=True)
            return flatten(
                torch.as_tensor(x, dtype=weights.dtype, device=p.device).expand_as(p)
                for x, p in pairs
            )

        ridge = flat(ridges) if any(ridges) else 0.0
        with self.hessian(weights - flatten(parameters)) as hessian:
            scaled: Any = ScaledHessian(hessian, probe.eta, flat(scales), ridge)
            found = search(scaled, Ball(parameters, norms), self.directions.get("edge_direction"))
        self.directions["edge_direction"] = found.direction
        return probe._replace(
            stability_ratio=found.value / 2,
            sharpness_converged=probe.sharpness_converged and found.converged,
            products=probe.products + found.products,
        )


def _apart(a: Tensor, b: Tensor) -> float:
    return length(a / length(a) - b / length(b)).item()
