"""Sharpness in the optimizer's own norm: the largest dᵀHd over the unit ball."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain

import torch
from torch import Tensor, nn

from nsdm_lib.core import sketch
from nsdm_lib.core.ball import FlatBall, working_dtype
from nsdm_lib.core.checks import check_count
from nsdm_lib.core.frank_wolfe import climb
from nsdm_lib.core.hessian import Hessian, Loss, trainable
from nsdm_lib.core.lanczos import Maximum, Product, top_eigenpair
from nsdm_lib.core.norms import Blocks, flatten
from nsdm_lib.core.rehearsal import plain_arithmetic

TOLERANCE = 1e-4
MAX_PRODUCTS = 300
# A warm start gets a random part of length STIR, so that it can find an eigenvalue that has
# overtaken the one it knows. That part holds about STIR/√size of the newcomer, so the residual must
# be small enough to show it once it leads by the share LEAD.
STIR = 0.5
LEAD = 0.01
# Outside "l2", local maxima differ by more than a search's last steps gain. So a warm call spends
# its products on several rough searches, to this tolerance, and finishes only the best.
ROUGH = 0.03
RESTARTS = 4


@dataclass(frozen=True)
class Sharpness:
    """What `sharpness` found.

    Attributes:
        value: dᵀHd at `direction`.
        direction: A point d of the unit ball, as one vector over the trainable parameters.
        converged: Whether the search that found `value` met its tolerance. If not, `value` is
            only a lower bound.
        products: How many Hessian products were taken.
        lower_bound: Whether the true sharpness may be larger by more than the tolerance. Outside
            "l2" it may: the search is local, and the exact problem is NP-hard.
    """

    value: float
    direction: Tensor = field(repr=False)
    converged: bool
    products: int
    lower_bound: bool


def sharpness(
    model: nn.Module,
    loss: Loss,
    norm: str | Sequence[str] = "l2",
    start: Sharpness | Tensor | None = None,
    *,
    tolerance: float = TOLERANCE,
    max_products: int = MAX_PRODUCTS,
    restarts: int | None = None,
) -> Sharpness:
    """sup dᵀHd over ‖d‖ ≤ 1, where H is the Hessian of `loss` in the trainable parameters.

    In "l2" this is the top eigenvalue, or 0 if that is negative. The Hessian is never formed. The
    model, its gradients and buffers and the random state are left as they were.

    Args:
        model: The model, in the mode (training or evaluation) that is to be measured.
        loss: Takes no argument. Returns a scalar tensor, or yields scalars that add up to the loss.
        norm: "l2", "linf" or "spectral", or one of them for each trainable parameter.
        start: An earlier result, or its `direction`, from nearby weights. It saves products.
        tolerance: Relative: the residual in "l2", and the last step's gain otherwise.
        max_products: The most Hessian products for one search. "l2" makes one search.
        restarts: Outside "l2", a call without `start` searches from the top eigenvector and from
            this many random corners of the ball. A call with `start` tries up to 4 of them briefly.
            The default is 4, and up to 64 on a tiny model, whose local maxima differ more. In
            "linf", up to 2¹⁹ parameters, a sketch of H suggests up to 4 corners: a call without
            `start` adds them, and one with `start` tries them instead.

    Example:
        >>> model = nn.Linear(2, 1, bias=False)
        >>> loss = lambda: (torch.tensor([1.0, 3.0]) * model.weight**2).sum() / 2
        >>> [round(sharpness(model, loss, norm).value, 3) for norm in ("l2", "linf")]
        [3.0, 4.0]
    """
    check_count("max_products", max_products)
    if restarts is not None:
        check_count("restarts", restarts, least=0)
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must be in (0, 1), not {tolerance!r}")
    parameters = trainable(model)
    ball, hessian = FlatBall(parameters, norm), Hessian(model, loss, parameters)
    direction = start.direction if isinstance(start, Sharpness) else start
    with plain_arithmetic(parameters[0].device), hessian.searched():
        best = steepest_curvature(
            hessian, parameters, ball, direction, tolerance, max_products, restarts
        )
    exact = best.converged and ball.round
    return Sharpness(best.value, best.direction, best.converged, hessian.products, not exact)


def steepest_curvature(
    product: Product,
    parameters: Blocks,
    ball: FlatBall,
    start: Tensor | None,
    tolerance: float = TOLERANCE,
    max_products: int = MAX_PRODUCTS,
    restarts: int | None = None,
) -> Maximum:
    """The search behind `sharpness`, for any symmetric `product` on flat vectors."""
    dtypes = [parameter.dtype for parameter in parameters]
    dtype, device = working_dtype(reduce(torch.promote_types, dtypes)), parameters[0].device
    rounding = max(torch.finfo(each).eps for each in dtypes)
    tolerance = max(tolerance, rounding)
    size, generator = sum(p.numel() for p in parameters), torch.Generator().manual_seed(0)

    def noise() -> Tensor:
        return torch.randn(size, generator=generator, dtype=dtype).to(device)

    start = _usable(start, size, dtype, device)
    if ball.round:
        first = noise()
        if start is not None:
            first = ball.oracle(start) + STIR * ball.oracle(first)
            tolerance = max(rounding, min(tolerance, LEAD * STIR / size**0.5))
        best = top_eigenpair(product, first, tolerance, max_products)
    else:
        if restarts is None:
            restarts = min(64, max(RESTARTS, 2048 // size))
        few, promising = min(restarts, RESTARTS), []
        if few and ball.shapeless and size <= sketch.LARGEST:
            promising = sketch.promising_corners(product, noise(), few, generator)
        if start is None:  # the eigenvector only picks a corner, so it can be rough
            start = top_eigenpair(product, noise(), tolerance**0.5, max_products).direction
            rough = tolerance
        else:
            restarts, rough = few - len(promising), max(tolerance, ROUGH)
        best = climb(product, ball, start / ball.norm(start), rough, max_products)
        for corner in chain(promising, (ball.oracle(noise()) for _ in range(restarts))):
            other = climb(product, ball, corner, rough, max_products, best.value)
            best = max(best, other, key=lambda found: found.value)
        if rough > tolerance:
            best = climb(product, ball, best.direction, tolerance, max_products)
    if best.value <= 0:  # the ball holds d = 0
        return Maximum(0.0, torch.zeros_like(best.direction), best.converged)
    return best


def _usable(
    start: Tensor | None, size: int, dtype: torch.dtype, device: torch.device
) -> Tensor | None:
    """`start` as a vector for the search, or None if it points nowhere."""
    if start is None:
        return None
    if not isinstance(start, Tensor) or start.numel() != size or not start.isfinite().all():
        raise ValueError(
            f"start must be an earlier result for this model, or a tensor of {size} finite entries"
        )
    return flatten([start.detach()]).to(device, dtype) if start.any() else None
