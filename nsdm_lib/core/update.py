"""Equation 1: one step of normalised steepest descent with momentum."""

from collections.abc import Sequence

from torch import Tensor

from nsdm_lib.core.ball import Ball
from nsdm_lib.core.norms import Blocks

#: A tensor lets one compiled step serve every value.
Scalar = float | Tensor


def nsd_step(
    weights: Blocks,
    buffers: Blocks,
    gradients: Blocks,
    lrs: Sequence[Scalar],
    momenta: Sequence[Scalar],
    ball: Ball,
) -> None:
    """m ← βm + (1−β)g, then θ ← θ + η·oracle(m), in place. Each block has its own η and β."""
    for m, g, beta in zip(buffers, gradients, momenta, strict=True):
        _add(m, beta - 1, m)  # which takes half the time of `mul_` on a small block
        _add(m, 1 - beta, g)
    for index, u, factor in ball.scaled_oracle(buffers):
        _add(weights[index], lrs[index] * factor, u)


def _add(total: Tensor, factor: Scalar, term: Tensor) -> None:
    if isinstance(factor, Tensor):
        total.add_(factor * term)
    else:
        total.add_(term, alpha=factor)
