"""The valley's map (Eqs. 6–9), written once, and the compiled loops that iterate it.

The loops share this file with the map because numba renews its on-disk cache only when the file
of the compiled function changes: anywhere else, they would go on running an old map after an edit.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numba
import numpy as np
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Orbits advanced side by side: enough to fill the vector units, few enough to stay in the cache.
_LANES = 256


def square_root(x: Any) -> Any:
    """√x: in floating point for numbers and arrays, and exact for sympy expressions."""
    return np.sqrt(x) if isinstance(x, np.ndarray | np.generic) else x ** Fraction(1, 2)


@overload(square_root, strict=False)
def _compiled_square_root(x: Any) -> Callable[[Any], Any]:
    return lambda x: np.sqrt(x)


@register_jitable(error_model="numpy")
def step(z: Any, p: Any, q: Any, rho: Any, beta: Any) -> tuple[Any, Any, Any, Any]:
    """One step of NormGD-M (Eqs. 8–9): the next (z, p, q), and the step's speed Δy/η.

    The arguments are numbers, arrays or sympy expressions, and are not checked.
    """
    p = beta * p + (1 - beta) * z
    q = beta * q + (1 - beta)
    scale = 1 / square_root(p**2 + q**2)
    return z - rho * p * scale, p, q, q * scale


def normgd_map(z: Any, rho: Any) -> Any:
    """F_ρ(z) = z(1 − ρ/√(1 + z²)), a step of NormGD (Eq. 6): `step` with β = 0."""
    return step(z, 0, 0, rho, 0)[0]


@numba.njit(cache=True, error_model="numpy")
def record(z: Floats, p: Floats, q: Floats, speed: Floats, rho: Floats, beta: Floats) -> None:
    """Fill arrays over (step, orbit) from the states in their first rows."""
    for t in range(len(speed)):
        for i in range(len(rho)):
            z[t + 1, i], p[t + 1, i], q[t + 1, i], speed[t, i] = step(
                z[t, i], p[t, i], q[t, i], rho[i], beta[i]
            )


@numba.njit(cache=True, error_model="numpy", nogil=True)
def advance(state: Floats, steps: int) -> tuple[Floats, Floats]:
    """Move each column (z, p, q, ρ, β) of `state` on in place; give its mean speed and top |z|."""
    speed, amplitude = np.empty(state.shape[1]), np.empty(state.shape[1])
    for first in range(0, state.shape[1], _LANES):
        block = slice(first, first + _LANES)
        # Fresh arrays cannot overlap, which lets the compiler vectorise the inner loop.
        z, p, q = state[0, block].copy(), state[1, block].copy(), state[2, block].copy()
        rho, beta = state[3, block].copy(), state[4, block].copy()
        total, largest = np.zeros(len(z)), np.zeros(len(z))
        for _ in range(steps):
            for i in range(len(z)):
                z[i], p[i], q[i], gained = step(z[i], p[i], q[i], rho[i], beta[i])
                total[i] += gained
                largest[i] = max(largest[i], abs(z[i]))
        state[0, block], state[1, block], state[2, block] = z, p, q
        speed[block], amplitude[block] = total / steps, largest
    return speed, amplitude


@numba.njit(cache=True, error_model="numpy", nogil=True)
def first_return(state: Floats, radius: Floats, limit: int) -> Floats:
    """Follow each column (z, p, q, ρ, β) until it is back within `radius` of where it began.

    The rows of the result are the steps taken (0 if `limit` were too few), the distance left, and
    the mean speed and the largest |z| on the way.
    """
    found = np.zeros((4, state.shape[1]))
    for i in range(state.shape[1]):
        z0, p0, q0, rho, beta = state[:, i]
        z, p, q, total, largest = z0, p0, q0, 0.0, 0.0
        for t in range(1, limit + 1):
            z, p, q, gained = step(z, p, q, rho, beta)
            total, largest = total + gained, max(largest, abs(z))
            gap = abs(z - z0) + abs(p - p0)
            if gap < radius[i]:
                found[0, i], found[1, i], found[2, i], found[3, i] = t, gap, total / t, largest
                break
    return found
