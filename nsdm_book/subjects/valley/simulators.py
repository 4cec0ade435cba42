"""Simulate Eqs. 8–9 for whole arrays of (ρ, β, z₀): every step, or only the long run."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nsdm_book.subjects.valley.dynamics import Floats, advance, first_return, record
from nsdm_book.subjects.valley.ranges import in_range
from nsdm_lib.checks import check_count

_FIRST_LOOK = 256
# The first return within _NEAR (relative to the orbit's size) proposes a period, and only a return
# within _CLOSED confirms it. A single tolerance would take a slowly dying zigzag for a two-cycle.
_NEAR, _CLOSED = 1e-6, 1e-11


class Orbit(NamedTuple):
    """Time runs along the first axis; the other axes are the arguments' broadcast shape.

    `z[t]`, `p[t]` and `q[t]` are the state for t = 0, …, steps, and `speed[t]` is
    (y_{t+1} − y_t)/η for t = 0, …, steps − 1.
    """

    z: Floats
    p: Floats
    q: Floats
    speed: Floats


class Attractor(NamedTuple):
    """Where orbits end up. Each field has the arguments' broadcast shape.

    Attributes:
        period: 1 for the fixed point, k for a k-cycle, and 0 if none was found: the orbit is still
            in its transient, has a period above `max_period`, or is aperiodic.
        speed: the mean of Δy/η over one period or, where `period` is 0, over the last half of the
            run. There it is an estimate, not a limit.
        amplitude: the largest |z| over the same steps.
        z, p, q: the last state, so `orbit(rho, beta, z, period, p0=p, q0=q)` goes round the cycle.
        steps: the number of steps after which the orbit was found settled, or was given up.
    """

    period: NDArray[np.int64]
    speed: Floats
    amplitude: Floats
    z: Floats
    p: Floats
    q: Floats
    steps: NDArray[np.int64]


def orbit(
    rho: ArrayLike,
    beta: ArrayLike,
    z0: ArrayLike,
    steps: int,
    *,
    p0: ArrayLike = 0.0,
    q0: ArrayLike = 0.0,
) -> Orbit:
    """Every step of NormGD-M (Eqs. 8–9), from m₀ = 0 by default. β = 0 is NormGD (Eqs. 6–7)."""
    check_count("steps", steps, least=0)
    state, shape = _columns(z0=z0, p0=p0, q0=q0, rho=rho, beta=beta)
    z, p, q = path = np.empty((3, steps + 1, state.shape[1]))
    speed = np.empty((steps, state.shape[1]))
    path[:, 0] = state[:3]
    record(z, p, q, speed, state[3], state[4])
    return Orbit(*(series.reshape(len(series), *shape) for series in (z, p, q, speed)))


def attractor(
    rho: ArrayLike,
    beta: ArrayLike,
    z0: ArrayLike,
    *,
    p0: ArrayLike = 0.0,
    q0: ArrayLike = 0.0,
    max_steps: int = 131_072,
    max_period: int = 128,
) -> Attractor:
    """The long-run period and speed of NormGD-M, in memory that does not grow with the steps.

    Each orbit runs until it repeats to eleven digits, which is looked for whenever the run has
    doubled in length, or until `max_steps`. Transients are long near the stability threshold, and
    at large ρ, where a two-cycle takes of the order of (ρ/ρ*)² steps to settle.
    """
    check_count("max_steps", max_steps)
    check_count("max_period", max_period)
    state, shape = _columns(z0=z0, p0=p0, q0=q0, rho=rho, beta=beta)
    period, steps = np.zeros((2, state.shape[1]), dtype=np.int64)
    speed, amplitude = np.empty((2, state.shape[1]))
    running, done = np.arange(state.shape[1]), 0
    for look in _looks(max_steps):
        moving = state.take(running, axis=1)
        size_before = np.abs(moving[:2]).sum(axis=0)
        speed[running], amplitude[running] = advance(moving, look - done)
        state[:, running], steps[running], done = moving, look, look
        settled, cycle = _closed_cycles(moving, size_before, max_period)
        period[running[settled]], speed[running[settled]], amplitude[running[settled]] = cycle
        running = running[~settled]
    fields = (period, speed, amplitude, *state[:3], steps)
    return Attractor._make(values.reshape(shape)[()] for values in fields)


def _columns(**values: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
    """The checked values with one column to an orbit, and the shape that they broadcast to."""
    arrays = in_range(**values)
    return np.array([array.ravel() for array in arrays]), arrays[0].shape


def _looks(max_steps: int) -> list[int]:
    """The steps at which to look for a cycle: …, max_steps/4, max_steps/2, max_steps."""
    looks = [max_steps]
    while looks[-1] >= 2 * _FIRST_LOOK or (len(looks) == 1 and max_steps > 1):
        looks.append(looks[-1] // 2)
    return looks[::-1]


def _closed_cycles(
    state: Floats, size_before: Floats, max_period: int
) -> tuple[NDArray[np.bool_], Floats]:
    """Which columns of `state` lie on a cycle, and those cycles' (period, speed, amplitude)."""
    z, p, q, rho, _ = state
    size = np.abs(z) + np.abs(p)
    scale = 1 + np.minimum(size, rho)
    period, gap, speed, amplitude = first_return(state, _NEAR * scale, max_period)
    # At large ρ an orbit drifts by only 1/ρ² of its size per step, even far from its cycle.
    tolerance = np.minimum(_CLOSED, (1e-3 / np.maximum(rho, 1)) ** 2) - np.finfo(float).eps
    settled = (period > 0) & (gap < tolerance * scale) & (1 - q < _CLOSED)
    # The only fixed point is z = p = 0, and an orbit that is slowly leaving it has not settled.
    settled &= (period > 1) | ((size < _NEAR) & (size <= size_before))
    return settled, np.array([period, speed, amplitude])[:, settled]
