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
_Z, _P, _Q, _RHO, _BETA, _TOTAL, _TOP = range(0, 7 * _LANES, _LANES)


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


def advance(state: Floats, steps: int) -> tuple[Floats, Floats]:
    """Move each column (z, p, q, ρ, β) of `state` on in place; give its mean speed and top |z|."""
    speed, amplitude = np.empty((2, state.shape[1]))
    lanes = np.empty((7, _LANES))
    for first in range(0, state.shape[1], _LANES):
        block, count = slice(first, first + _LANES), min(_LANES, state.shape[1] - first)
        lanes[:5, :count], lanes[5:] = state[:, block], 0
        _advance(lanes.ravel(), count, steps)
        state[:3, block] = lanes[:3, :count]
        speed[block], amplitude[block] = lanes[5, :count] / steps, lanes[6, :count]
    return speed, amplitude


def first_return(state: Floats, radius: Floats, limit: int) -> Floats:
    """Follow each column (z, p, q, ρ, β) until it is back within `radius` of where it began.

    The rows of the result are the steps taken (0 if `limit` were too few), the distance left, and
    the mean speed and the largest |z| on the way.
    """
    _first_return(state, radius, limit, found := np.zeros((4, state.shape[1])))
    return found


# These loops only read and write single entries: numba takes seconds to compile whole-array code.
@numba.njit(cache=True, error_model="numpy", nogil=True)
def _advance(lanes: Floats, count: int, steps: int) -> None:
    # `lanes` is flat: rows at a known distance cannot overlap, so the inner loop is vectorised.
    for _ in range(steps):
        for i in range(count):
            z, p, q, gained = step(
                lanes[_Z + i], lanes[_P + i], lanes[_Q + i], lanes[_RHO + i], lanes[_BETA + i]
            )
            lanes[_Z + i], lanes[_P + i], lanes[_Q + i] = z, p, q
            lanes[_TOTAL + i] += gained
            lanes[_TOP + i] = max(lanes[_TOP + i], abs(z))


@numba.njit(cache=True, error_model="numpy", nogil=True)
def _first_return(state: Floats, radius: Floats, limit: int, found: Floats) -> None:
    for i in range(len(radius)):
        z0, p0, q0, rho, beta = state[0, i], state[1, i], state[2, i], state[3, i], state[4, i]
        z, p, q, total, largest = z0, p0, q0, 0.0, 0.0
        for t in range(1, limit + 1):
            z, p, q, gained = step(z, p, q, rho, beta)
            total, largest = total + gained, max(largest, abs(z))
            gap = abs(z - z0) + abs(p - p0)
            if gap < radius[i]:
                found[0, i], found[1, i], found[2, i], found[3, i] = t, gap, total / t, largest
                break
