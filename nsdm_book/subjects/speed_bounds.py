"""What is guaranteed of NormGD-M's long-run speed in the valley, in units of η.

Those annotated `Any` take sympy expressions as well as numbers and arrays, so that a chapter
proves things about the very formula that it plots. They do not check their arguments.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nsdm_book.subjects.valley import in_range, normgd_speed, square_root, stability_threshold
from nsdm_book.subjects.valley.dynamics import Floats


def convexity_constant(rho: Any, beta: Any) -> Any:
    """m = 1/(4(1 + 4ρ²/(1 − β)²)^{3/2}), Eq. 20."""
    return 1 / (4 * square_root(1 + 4 * rho**2 / (1 - beta) ** 2) ** 3)


def shrinkage(rho: Any, beta: Any, m: Any) -> Any:
    """κ = (1 + β)/(1 + β + βρm), Eq. 20. In floating point it rounds to 1 at large ρ/(1 − β)."""
    return (1 + beta) / (1 + beta + beta * rho * m)


def uncapped_gain(beta: Any, m: Any) -> Any:
    """2βm/(1 + β), which is 2/(ρκ) − 2/ρ with the subtraction done by hand."""
    return 2 * beta * m / (1 + beta)


def guaranteed_gain(rho: ArrayLike, beta: ArrayLike) -> Floats:
    """min(1, 2/(ρκ)) − min(1, 2/ρ): Theorem 1's gain over NormGD (Eq. 23), without cancellation."""
    rho, beta = in_range(rho=rho, beta=beta)
    headroom = np.maximum(rho - 2, 0) / rho
    return np.minimum(headroom, uncapped_gain(beta, convexity_constant(rho, beta)))


def discriminant(rho: Any, beta: Any) -> Any:
    """Δ = (ρ + 1 − β)² − 4ρ(1 + β), Theorem A."""
    return (rho + 1 - beta) ** 2 - 4 * rho * (1 + beta)


def largest_weighted_length(rho: Any, beta: Any, root: Any) -> Any:
    """(ρ + 1 − β + √Δ)/4, Theorem A's ceiling on K = ⟨φ²F⟩/⟨φ²⟩. `root` is √Δ."""
    return (rho + 1 - beta + root) / 4


def speed_floor(rho: ArrayLike, beta: ArrayLike) -> Floats:
    """Theorem A: no orbit is slower than min(1, 4/(ρ + 1 − β + √Δ)), or than 1 if Δ < 0."""
    rho, beta = in_range(rho=rho, beta=beta)
    delta = discriminant(rho, beta)
    ceiling = largest_weighted_length(rho, beta, np.sqrt(np.maximum(delta, 0)))
    return 1 / np.where(delta < 0, 1, np.maximum(ceiling, 1))


def global_threshold(beta: Any) -> Any:
    """ρ_g = (√(2β) + √(1 + β))², the larger root of Δ. Below it the floor attracts all."""
    return (square_root(2 * beta) + square_root(1 + beta)) ** 2


def speed_law(rho: ArrayLike, beta: ArrayLike) -> Floats:
    """min(1, ρ*/ρ): NormGD's speed in a valley that is (1 + β)/(1 − β) times less sharp.

    It is the speed of the stable fixed point or two-cycle. By Theorem B, no orbit is slower if
    β ≤ `law_threshold()`.
    """
    rho, beta = in_range(rho=rho, beta=beta)
    return normgd_speed(2 * rho / stability_threshold(beta))


def law_threshold(one: Any = 1.0) -> Any:
    """2 − √3, the largest β at which no orbit is slower than the law. Exact for sympy's 1."""
    return 2 - square_root(3 * one)
