"""A local maximum of dᵀHd over a unit ball that is known only through its oracle."""

from torch import Tensor

from nsdm_lib.core.ball import FlatBall
from nsdm_lib.core.lanczos import Maximum, Product


def _inner(a: Tensor, b: Tensor) -> float:
    return (a * b).sum().item()


def climb(
    product: Product,
    ball: FlatBall,
    start: Tensor,
    tolerance: float,
    max_products: int,
    rival: float = 0.0,
) -> Maximum:
    """Frank–Wolfe from `start`, until a step gains less than `tolerance` of the value or `rival`.

    Each step heads for the point of the ball that is best aligned with Hd. Where H is positive
    semi-definite it goes all the way. Otherwise it stops at the top of the parabola on the way,
    which costs no further product, so the value never falls.
    """
    direction, image = start, product(start)
    value = _inner(direction, image)
    for _ in range(max_products - 1):
        corner = -ball.oracle(image)
        move = corner - direction
        slope = _inner(move, image)
        if slope <= 0:
            return Maximum(value, direction, True)
        corner_image = product(corner)
        bend = _inner(move, corner_image - image)
        share = 1.0 if slope + bend >= 0 else -slope / bend
        direction, image = direction.lerp(corner, share), image.lerp(corner_image, share)
        previous, value = value, _inner(direction, image)
        if value - previous <= tolerance * max(abs(value), rival):
            return Maximum(value, direction, True)
    return Maximum(value, direction, False)
