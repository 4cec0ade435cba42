"""What results 2 to 9 say about the valley, as formulas.

Those annotated `Any` take sympy expressions as well as numbers and arrays, so that a chapter
proves things about the very formula that it plots. Like `step`, they do not check their arguments.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq

from nsdm_book.subjects.valley.dynamics import Floats, normgd_map, square_root
from nsdm_book.subjects.valley.ranges import in_range
from nsdm_lib.checks import check_count


def strip_radius(rho: Any) -> Any:
    """r_ρ = √(ρ² − 1), for ρ ≥ 1: NormGD jumps across the floor exactly when 0 < |z| < r_ρ."""
    return square_root(rho**2 - 1)


def normgd_amplitude(rho: Any) -> Any:
    """a_ρ = √(ρ²/4 − 1), the amplitude of NormGD's two-cycle (Eq. 10), for ρ ≥ 2."""
    return square_root(rho**2 / 4 - 1)


def normgd_multiplier(rho: Any) -> Any:
    """(1 − 8/ρ²)², by which a small distance from NormGD's two-cycle shrinks every two steps."""
    return (1 - 8 / rho**2) ** 2


def normgd_speed(rho: ArrayLike) -> Floats:
    """min(1, 2/ρ), NormGD's long-run speed from all but the exceptional starts (results 2, 6)."""
    return np.minimum(1, 2 / in_range(rho=rho)[0])


def exceptional_starts(rho: float, count: int) -> Floats:
    """e₁ < … < e_count, with e₁ = r_ρ and F_ρ(eₙ₊₁) = eₙ: NormGD goes from ±eₙ to 0 in n steps."""
    check_count("count", count)
    if not in_range(rho=rho)[0] > 2:
        raise ValueError(f"rho must be above 2 for any start to be exceptional, got {rho}")
    starts = [strip_radius(rho)]
    for _ in range(count - 1):
        # A step is shorter than ρ, so eₙ₊₁ lies between eₙ and eₙ + ρ.
        last = starts[-1]
        starts.append(brentq(lambda z, e: normgd_map(z, rho) - e, last, last + 2 * rho, (last,)))
    return np.array(starts)


def stability_threshold(beta: Any) -> Any:
    """ρ* = 2(1 + β)/(1 − β): the valley's floor is stable for ρ < ρ* (Theorem 9)."""
    return 2 * (1 + beta) / (1 - beta)


def critical_momentum(rho: Any) -> Any:
    """β_c = (ρ − 2)/(ρ + 2): the valley's floor is stable for β > β_c (Theorem 9)."""
    return (rho - 2) / (rho + 2)


def step_trace(psi: Any, rho: Any, beta: Any) -> Any:
    """1 + β − (1 − β)ρψ³, the trace of the Jacobian in (z, p) of a step of speed ψ, at q = 1.

    The determinant is β, so a small disturbance of p obeys δ′ = trace·δ − β·(the δ before).
    """
    return 1 + beta - (1 - beta) * rho * psi**3


def fixed_point_eigenvalues(rho: ArrayLike, beta: ArrayLike) -> NDArray[np.complex128]:
    """The roots of λ² − (1 + β − ρ(1 − β))λ + β, along a new first axis (Theorem 9).

    With β itself, they are the eigenvalues of the map's Jacobian at (z, p, q) = (0, 0, 1).
    """
    rho, beta = in_range(rho=rho, beta=beta)
    half_trace = step_trace(1, rho, beta) / 2
    spread = np.sqrt(half_trace**2 - beta + 0j)
    return np.array([half_trace + spread, half_trace - spread])
