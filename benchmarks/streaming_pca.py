"""Time the streaming PCA simulator on one thread, against the same update in vectorised NumPy.

Run `python benchmarks/streaming_pca.py`. Times are CPU seconds, after compilation.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from nsdm_lib.subjects.pca import CovarianceStream, Stream, heavy_ball, simulate

LR, MOMENTUM, RUNS, STEPS = 5e-5, 0.9, 1000, 200_000


def with_numpy(stream: Stream, steps: int) -> None:
    """All runs in one array, with samples drawn as the simulator draws them."""
    generator = np.random.default_rng(0)
    v = previous = np.full((stream.dimension, RUNS), stream.dimension**-0.5)
    for _ in range(steps // 20):
        for x in stream.draw(generator, 20, RUNS) * stream.scale[:, None]:
            overlap = np.einsum("jr,jr->r", x, v)
            v, previous = heavy_ball(v, previous, x, overlap, LR, MOMENTUM), v


def compiled(stream: Stream, steps: int) -> None:
    """The library's simulator, keeping the first and last iterates."""
    start = np.ones(stream.dimension)
    simulate(stream, start, LR, MOMENTUM, steps=steps, runs=RUNS, every=steps, workers=1)


def seconds(run: Callable[[int], None], steps: int) -> float:
    """The CPU time of `run(steps)`, after a short run to warm it up."""
    run(20)
    begin = time.process_time()
    run(steps)
    return time.process_time() - begin


if __name__ == "__main__":
    print(f"{RUNS:,} runs of {STEPS:,} steps in 4 dimensions")
    for law in ("signs", "gaussian"):
        poster = CovarianceStream(np.diag([4, 3, 2, 1]), law)
        ours, plain = (seconds(partial(run, poster), STEPS) for run in (compiled, with_numpy))
        print(f"  {law}: {ours:.2f} s; NumPy {plain:.2f} s, {plain / ours:.1f} times as long")
    print("Nanoseconds per coordinate and step, for a dense covariance")
    for p in (4, 32, 256):
        dense, steps = CovarianceStream((np.eye(p) + 1) / p), STEPS // p
        print(
            f"  p = {p}: {1e9 * seconds(partial(compiled, dense), steps) / (steps * RUNS * p):.2f}"
        )
