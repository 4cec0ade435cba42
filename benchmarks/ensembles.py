"""The valley's atlas and the PCA ensemble, beside the same updates in vectorised NumPy."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np

from benchmarks.timing import Row, Work, empty_caches, timed
from nsdm_book.subjects import valley
from nsdm_book.subjects.pca import CovarianceStream, Stream, simulate

VALLEY_STEPS, TURNS = 4096, 3
LR, MOMENTUM = 2e-4, 0.9


def atlas_in_numpy(rho: Any, beta: Any, z0: Any) -> np.ndarray:
    """The mean speed over the last half of the steps, in blocks that stay in the cache."""
    columns = np.reshape(np.broadcast_arrays(rho, beta, z0), (3, -1))
    speeds = []
    for rho, beta, z in np.array_split(columns, -(-columns.shape[1] // 8192), axis=1):
        (p, q, total), rest = np.zeros((3, len(z))), 1 - beta
        for step in range(VALLEY_STEPS):
            p, q = beta * p + rest * z, beta * q + rest
            scale = 1 / np.sqrt(p * p + q * q)
            z -= rho * p * scale
            if step >= VALLEY_STEPS // 2:
                total += q * scale
        speeds.append(total / (VALLEY_STEPS // 2))
    return np.concatenate(speeds)


def check_atlas(found: valley.Attractor, speeds: np.ndarray) -> None:
    """Orbits that had settled by half time must agree, but for a few that rounding sent apart."""
    settled = (found.steps <= VALLEY_STEPS // 2).ravel()
    close = np.isclose(found.speed.ravel(), speeds, rtol=1e-2)
    assert settled.mean() > 0.2 and close[settled].mean() > 0.99


def pca(stream: Stream, runs: int, steps: int) -> np.ndarray:
    start = np.ones(stream.dimension)
    return simulate(stream, start, LR, MOMENTUM, steps=steps, runs=runs, every=steps)[-1].values


def pca_in_numpy(stream: Stream, runs: int, steps: int) -> np.ndarray:
    """All runs in one array, with samples drawn as the simulator draws them."""
    generator, start = np.random.default_rng(1), stream.inward(np.ones(stream.dimension))
    v = previous = np.tile(start[:, None] / np.linalg.norm(start), runs)
    for _ in range(steps // 20):
        for x in stream.draw(generator, 20, runs) * stream.scale[:, None]:
            overlap = np.einsum("jr,jr->r", x, v)
            v, previous = v + MOMENTUM * (v - previous) + LR * overlap * (x - overlap * v), v
    return stream.outward(v.T)


def check_pca(own: np.ndarray, theirs: np.ndarray) -> None:
    """The samples differ, so each component's mean square must agree to five standard errors."""
    error = np.sqrt((np.var(own**2, axis=0) + np.var(theirs**2, axis=0)) / len(own))
    assert (abs(np.mean(own**2 - theirs**2, axis=0)) < 5 * error).all()


def compare(
    work: str, name: str, ours: Work, theirs: Work, check: Callable[..., None], cold: bool
) -> Iterator[Row]:
    ours()
    turns = [(timed(ours), timed(theirs)) for _ in range(TURNS)]
    check(*(result for _, result in turns[-1]))
    own, peer = ([turn[side][0] for turn in turns] for side in (0, 1))
    if cold:
        with empty_caches(), ProcessPoolExecutor(1, get_context("spawn")) as process:
            first, _ = process.submit(timed, ours).result()
        yield Row(f"{work}, cold", name, "NumPy", [first], peer[-1:], 2)
    yield Row(f"{work}, warm", name, "NumPy", own, peer, 2)


def rows() -> Iterator[Row]:
    def grid(across: int, down: int) -> tuple[Any, ...]:
        return np.geomspace(2, 300, across), np.linspace(0, 0.995, down)[:, None], 1.0

    scattered = np.random.default_rng(0).uniform([1, 0, -50], [40, 0.9, 50], (10_000, 3)).T
    for name, orbits, cold in (
        ("60×40 orbits", grid(60, 40), False),
        ("300×200 orbits", grid(300, 200), True),
        ("10,000 random orbits*", scattered, False),
    ):
        ours = partial(valley.attractor, *orbits, max_steps=VALLEY_STEPS)
        yield from compare("atlas", name, ours, partial(atlas_in_numpy, *orbits), check_atlas, cold)
    poster = CovarianceStream(np.diag([4, 3, 2, 1]))
    dense = CovarianceStream(np.eye(16) + 0.1, "gaussian")
    for name, task, cold in (
        ("100 runs of 20,000 steps", (poster, 100, 20_000), False),
        ("1,000 runs of 200,000 steps", (poster, 1000, 200_000), True),
        ("Gaussian, 16 dimensions*", (dense, 1000, 5000), False),
    ):
        sides = (partial(side, *task) for side in (pca, pca_in_numpy))
        yield from compare("PCA", name, *sides, check_pca, cold)
