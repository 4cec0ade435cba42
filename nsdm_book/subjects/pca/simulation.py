"""The poster's momentum SGD on a stream of samples, for a whole ensemble of runs at once."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import xarray as xr
from joblib import Parallel, delayed
from numpy.typing import ArrayLike, NDArray

from nsdm_book.subjects.pca.streams import Array, Stream, real_array
from nsdm_lib.checks import check_count, check_momentum

Schedule = Callable[[NDArray[np.int64]], ArrayLike]

# Runs that share a random generator and a thread. Fixed, so the thread count changes no number.
BLOCK = 256
# Sample coordinates drawn at a time. This bounds the working memory, whatever the run's length.
CHUNK = 2**18
# An iterate this long has left the unit sphere for good: the update is cubic in it.
DIVERGED = 1e3


def heavy_ball(v: Any, previous: Any, x: Any, overlap: Any, lr: Any, momentum: Any) -> Any:
    """v + μ(v − v_previous) + η(I − vvᵀ)xxᵀv, given the overlap xᵀv.

    It acts coordinate by coordinate, so it takes numbers, arrays or sympy matrices. The chapters
    prove things about this function, and the simulator runs it compiled.
    """
    return v + momentum * (v - previous) + lr * overlap * (x - overlap * v)


def simulate(
    stream: Stream,
    start: ArrayLike,
    lr: float | Schedule,
    momentum: float = 0.0,
    *,
    steps: int,
    runs: int = 1,
    every: int | None = None,
    seed: int = 0,
    workers: int = -1,
) -> xr.DataArray:
    """Iterate `heavy_ball` from rest, with fresh samples for each run, at O(p) a step.

    Args:
        stream: a `CovarianceStream` or a `DataStream`.
        start: one vector, or one for each run. It is scaled to unit length.
        lr: the step size η, or a function from an array of step numbers to their step sizes.
        momentum: μ, in [0, 1).
        steps: the number of updates.
        runs: the size of the ensemble.
        every: the spacing of the records, by default steps/200. The last step is always kept.
        seed: fixes the samples, whatever `lr`, `momentum`, `steps`, `every` and `workers` are.
        workers: the number of threads; -1 takes one for each core.

    Returns:
        The iterates over (step, run, component). They are not projected back on to the sphere.

    Raises:
        FloatingPointError: if a run diverges.

    >>> from nsdm_book.subjects.pca import CovarianceStream
    >>> stream = CovarianceStream(np.diag([4, 3, 2, 1]))
    >>> simulate(stream, [0, 1, 0, 0], 5e-5, 0.9, steps=20_000, runs=100).shape
    (201, 100, 4)
    """
    if not isinstance(stream, Stream):
        raise TypeError("stream must be CovarianceStream(covariance) or DataStream(data)")
    check_count("steps", steps)
    check_count("runs", runs)
    every = max(1, steps // 200) if every is None else every
    check_count("every", every)
    check_count("seed", seed, least=0)
    if callable(lr):
        check_momentum(momentum)
    else:
        effective_step(lr, momentum)
    first = unit_start(start, stream.dimension)
    if first.shape[:-1] not in ((), (runs,)):
        raise ValueError(f"start must be one vector or {runs} of them, not of shape {first.shape}")

    recorded = np.append(np.arange(0, steps, every), steps)
    path = np.empty((len(recorded), runs, stream.dimension))
    path[0] = stream.inward(first)
    offsets = range(0, runs, BLOCK)
    generators = np.random.default_rng(seed).spawn(len(offsets))
    Parallel(workers if runs > BLOCK else 1, require="sharedmem")(
        delayed(_run_block)(stream, generator, lr, float(momentum), recorded, path, offset)
        for offset, generator in zip(offsets, generators, strict=True)
    )
    return xr.DataArray(
        stream.outward(path), dims=("step", "run", "component"), coords={"step": recorded}
    )


def effective_step(lr: float, momentum: float) -> float:
    """h = η/(1−μ): how far one gradient moves the iterate, summed over all later steps."""
    check_momentum(momentum)
    if not (np.ndim(lr) == 0 and 0 < lr < np.inf):
        raise ValueError(f"lr must be positive and finite, not {lr!r}")
    return lr / (1 - momentum)


def unit_start(start: ArrayLike, dimension: int) -> Array:
    """The starting vectors (along the last axis), scaled on to the unit sphere."""
    vectors = real_array(start, "start")
    if vectors.shape[-1:] != (dimension,):
        raise ValueError(f"start must have {dimension} components, not the shape {vectors.shape}")
    largest = np.abs(vectors).max(axis=-1, keepdims=True)
    if not largest.all():
        raise ValueError("start is the zero vector, which has no direction and never moves")
    vectors /= largest
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _run_block(
    stream: Stream,
    generator: np.random.Generator,
    lr: float | Schedule,
    momentum: float,
    recorded: NDArray[np.int64],
    path: Array,
    offset: int,
) -> None:
    """Fill in `path` for the block of runs that begins at `offset`, a chunk of steps at a time."""
    v = path[0, offset : offset + BLOCK].T.copy()
    previous = v.copy()
    length = max(1, CHUNK // v.size)
    for done in range(0, recorded[-1], length):
        steps = np.arange(done, min(done + length, recorded[-1]))
        rates = np.full(len(steps), lr(steps) if callable(lr) else lr, dtype=float)
        if not 0 <= rates.min() <= rates.max() < np.inf:
            raise ValueError("the schedule lr returned a negative, infinite or NaN step size")
        draws = stream.draw(generator, len(steps), v.shape[1])
        _advance(v, previous, draws, stream.scale, rates, momentum, done, recorded, path, offset)
        if not np.abs(v).max() < DIVERGED:
            run = offset + np.argmin((np.abs(v) < DIVERGED).all(axis=0))
            raise FloatingPointError(
                f"run {run} diverged within {steps[-1] + 1} steps: lr={rates.max():g} is too "
                f"large for momentum={momentum:g} and samples of this size"
            )


_compiled_heavy_ball = numba.njit(inline="always")(heavy_ball)


@numba.njit(cache=True, nogil=True)
def _advance(
    v: Array,
    previous: Array,
    draws: NDArray,
    scale: Array,
    rates: Array,
    momentum: float,
    done: int,
    recorded: NDArray[np.int64],
    path: Array,
    offset: int,
) -> None:
    """One step for each rate, in place. Runs lie along the last axis, so the loops vectorise."""
    dimension, runs = v.shape
    overlap = np.empty(runs)
    record = np.searchsorted(recorded, done + 1)
    for k, lr in enumerate(rates):
        overlap[:] = 0
        for j in range(dimension):
            size = scale[j]
            for run in range(runs):
                overlap[run] += size * draws[k, j, run] * v[j, run]
        for j in range(dimension):
            size = scale[j]
            for run in range(runs):
                now, x = v[j, run], size * draws[k, j, run]
                v[j, run] = _compiled_heavy_ball(
                    now, previous[j, run], x, overlap[run], lr, momentum
                )
                previous[j, run] = now
        if done + k + 1 == recorded[record]:
            for run in range(runs):
                for j in range(dimension):
                    path[record, offset + run, j] = v[j, run]
            record += 1
