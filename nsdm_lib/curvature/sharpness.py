"""Sharpness in the optimizer's own norm: the largest dᵀHd over the unit ball."""

from dataclasses import dataclass, field
from itertools import chain

import torch
from torch import Tensor, nn

from nsdm_lib.checks import check_count, check_loss_function, trainable
from nsdm_lib.curvature.evaluation import Loss
from nsdm_lib.curvature.frank_wolfe import Maximum, climb, promising_corners
from nsdm_lib.curvature.hessian import Hessian
from nsdm_lib.curvature.lanczos import lanczos
from nsdm_lib.curvature.trials import check_derivatives
from nsdm_lib.geometry import Ball, Norms, working_dtype
from nsdm_lib.isolation import plain_arithmetic
from nsdm_lib.signals import interrupts_held

TOLERANCE = 1e-4
MAX_PRODUCTS = 300
# A warm start gets a random part, so that it can find an eigenvalue that has overtaken the one it
# knows. That part holds about RANDOM_PART/√size of the newcomer, so the residual must be small
# enough to show it once it leads by the share VISIBLE_LEAD.
RANDOM_PART, VISIBLE_LEAD = 0.5, 0.01
LARGEST_WARM = 2**19  # parameters; beyond, rounding hides so small a residual, and "l2" starts cold
# Outside "l2", local maxima differ by more than a search's last steps gain. So a warm call spends
# its products on several rough searches, and finishes only the best.
ROUGH_TOLERANCE = 0.03
RESTARTS, MOST_RESTARTS = 4, 10**4
LARGEST_SKETCHED = 2**19  # parameters; a sketch and its searches take about 72 copies of them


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
    norm: Norms = "l2",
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
        norm: "l2", "linf", "spectral" or a `Norm`, or one of them for each trainable parameter.
        start: An earlier result, or its `direction`, from nearby weights. It saves products, and
            the check of the loss's derivatives against finite differences.
        tolerance: Relative: the residual in "l2", and the last step's gain otherwise.
        max_products: The most Hessian products for one search. "l2" makes one search.
        restarts: Outside "l2", a call without `start` searches from the top eigenvector and from
            this many random corners of the ball. A call with `start` tries up to 4 of them briefly.
            The default is 4, and up to 64 on a tiny model, whose local maxima differ more. In
            "linf", a sketch of H suggests up to 4 more, which a call with `start` tries instead.

    Example:
        >>> model = nn.Linear(2, 1, bias=False)
        >>> loss = lambda: (torch.tensor([1.0, 3.0]) * model.weight**2).sum() / 2
        >>> [round(sharpness(model, loss, norm).value, 3) for norm in ("l2", "linf")]
        [3.0, 4.0]
    """
    check_loss_function(loss)
    check_count("max_products", max_products)
    if restarts is not None:
        check_count("restarts", restarts, 0, MOST_RESTARTS)
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must be in (0, 1), not {tolerance!r}")
    ball = Ball(trainable(model), norm)
    direction = start.direction if isinstance(start, Sharpness) else start
    fits = isinstance(direction, Tensor) and direction.numel() == ball.size
    if direction is not None and not (fits and direction.isfinite().all()):
        raise ValueError(f"start must be a result for this model, or {ball.size} finite entries")
    with interrupts_held(), plain_arithmetic(ball.parameters[0].device):
        if start is None:
            check_derivatives(model, loss, ball.parameters)
        with Hessian(model, loss, ball.parameters) as hessian:
            return search(hessian, ball, direction, tolerance, max_products, restarts)


def warm_start(ball: Ball, known: Tensor, noise: Tensor, tolerance: float) -> tuple[Tensor, float]:
    """The first vector and the tolerance of a search in "l2" that has an earlier direction."""
    first = ball.oracle(known) + RANDOM_PART * ball.oracle(noise)
    return first, min(tolerance, VISIBLE_LEAD * RANDOM_PART / ball.size**0.5)


def search(
    hessian: Hessian,
    ball: Ball,
    start: Tensor | None,
    tolerance: float = TOLERANCE,
    max_products: int = MAX_PRODUCTS,
    restarts: int | None = None,
) -> Sharpness:
    """`sharpness`, for sound arguments, and within `plain_arithmetic`."""
    dtype, device = working_dtype(*ball.parameters), ball.parameters[0].device
    generator = torch.Generator().manual_seed(0)
    warm = None if start is None or not start.any() else start.detach().flatten().to(device, dtype)
    warm = None if ball.is_euclidean and ball.size > LARGEST_WARM else warm

    def noise() -> Tensor:
        return torch.randn(ball.size, generator=generator, dtype=dtype, device="cpu").to(device)

    def eigenpair(first: Tensor, tolerance: float) -> Maximum:
        found = lanczos(hessian, first, tolerance, max_products)
        return Maximum(found.values[-1].item(), found.vectors()[0], bool(found.converged))

    def best_climb(first: Tensor, rough: float) -> Maximum:
        count = min(64, max(RESTARTS, 2048 // ball.size)) if restarts is None else restarts
        few, promising = min(count, RESTARTS), []
        if few and ball.is_cube and ball.size <= LARGEST_SKETCHED:
            promising = promising_corners(hessian, noise(), few, generator)
        count = count if warm is None else few - len(promising)
        best = climb(hessian, ball, first / ball.norm(first), rough, max_products)
        for corner in chain(promising, (ball.oracle(noise()) for _ in range(count))):
            other = climb(hessian, ball, corner, rough, max_products, best.value)
            best = max(best, other, key=lambda found: found.value)
        return best

    if ball.is_euclidean and warm is None:
        best = eigenpair(noise(), tolerance)
    elif ball.is_euclidean and warm is not None:
        best = eigenpair(*warm_start(ball, warm, noise(), tolerance))
    elif warm is None:  # the eigenvector only picks a corner, so it can be rough
        best = best_climb(eigenpair(noise(), tolerance**0.5).direction, tolerance)
    else:
        best = best_climb(warm, max(tolerance, ROUGH_TOLERANCE))
        best = climb(hessian, ball, best.direction, tolerance, max_products)
    if best.value <= 0:  # the ball holds d = 0
        best = Maximum(0.0, torch.zeros_like(best.direction), best.converged)
    return Sharpness(*best, hessian.products, not (best.converged and ball.is_euclidean))
