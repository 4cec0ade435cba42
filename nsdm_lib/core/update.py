"""Equation 1: one step of normalised steepest descent with momentum."""

from collections.abc import Sequence

from nsdm_lib.core.ball import Ball
from nsdm_lib.core.norms import Blocks


def nsd_step(
    weights: Blocks,
    buffers: Blocks,
    gradients: Blocks,
    lrs: Sequence[float],
    momenta: Sequence[float],
    ball: Ball,
) -> None:
    """m ← βm + (1−β)g, then θ ← θ + η·oracle(m), in place. Each block has its own η and β."""
    for m, g, beta in zip(buffers, gradients, momenta, strict=True):
        m.mul_(beta).add_(g, alpha=1 - beta)
    for theta, u, eta in zip(weights, ball.oracle(buffers), lrs, strict=True):
        theta.add_(u, alpha=eta)
