"""NormGD-M's two-cycle and four-cycle in the valley, in closed form. On both, q = 1.

Those annotated `Any` take sympy expressions as well as numbers and arrays, so that a chapter
proves things about the very formula that it plots. They do not check their arguments.
"""

import math
from typing import Any, NamedTuple

from scipy.optimize import minimize_scalar

from nsdm_book.subjects.valley import in_range, orbit, square_root, stability_threshold, step_trace
from nsdm_lib.checks import check_count


class TwoCycle(NamedTuple):
    """The orbit (z, −p) → (−z, p) → (z, −p).

    Attributes:
        z: The amplitude of the position, ½√(ρ² − ρ*²).
        p: The amplitude of the buffer, √(1/s² − 1).
        speed: s = ρ*/ρ.
        trace: (1 + β)(1 − 2s²). The multipliers are the squared roots of λ² − trace·λ + β.
    """

    z: Any
    p: Any
    speed: Any
    trace: Any


class FourCycle(NamedTuple):
    """The orbit p = (a, c, −a, −c) with c = ra, the ρ at which it exists, and its mean speed."""

    a: Any
    c: Any
    rho: Any
    speed: Any


def two_cycle(rho: Any, beta: Any) -> TwoCycle:
    """The two-cycle, which exists for ρ > ρ*."""
    threshold = stability_threshold(beta)
    z, speed = square_root(rho**2 - threshold**2) / 2, threshold / rho
    return TwoCycle(z, 2 * z / threshold, speed, (1 + beta) * (1 - 2 * speed**2))


def four_cycle(r: Any, beta: Any) -> FourCycle:
    """The four-cycle whose two sizes of buffer are in the ratio r, for 0 < r < β.

    With e = 1 − β:

        a² = e(1 + r²)(2(1 + β)r + e(1 − r²)) / (4r²(β − r)(1 + βr))
        ρ = (1 + β − er)√(1 + a²)/e
        speed = (ρ* + 1/r − r)/(2ρ)
    """
    e = 1 - beta
    above = e * (1 + r**2) * (2 * (1 + beta) * r + e * (1 - r**2))
    a = square_root(above / (4 * r**2 * (beta - r) * (1 + beta * r)))
    rho = (1 + beta - e * r) * square_root(1 + a**2) / e
    return FourCycle(a, r * a, rho, (stability_threshold(beta) + 1 / r - r) / (2 * rho))


def four_cycle_birth(beta: float) -> float:
    """The ratio r at which `four_cycle(r, beta).rho` is least, found numerically."""
    if not in_range(beta=beta)[0] > 0:
        raise ValueError("beta must be above 0 for a four-cycle to exist, got 0")
    options = {"xatol": 1e-10 * beta}
    return minimize_scalar(lambda r: four_cycle(r, beta).rho, bounds=(0, beta), options=options).x


def lyapunov_exponent(rho: float, beta: float, z0: float, steps: int = 40_000) -> float:
    """The mean of log(growth per step) of a small disturbance, over the last half of a run.

    It is negative on a stable cycle, and positive on a chaotic orbit.
    """
    check_count("steps", steps, 2)
    traces = step_trace(orbit(rho, beta, z0, steps).speed[steps // 2 :], rho, beta)
    now, before, total = 1.0, 0.0, 0.0
    for trace in traces.tolist():
        now, before = trace * now - beta * before, now
        if (size := math.hypot(now, before)) == 0:
            return -math.inf
        now, before, total = now / size, before / size, total + math.log(size)
    return total / len(traces)
