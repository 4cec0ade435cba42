"""Timing two sides in turns, and the row that reports it."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any
from unittest import mock

import torch

CORES = sorted(os.sched_getaffinity(0))
Work = Callable[[], Any]


@dataclass(frozen=True)
class Row:
    """`ours` and `theirs` hold the seconds of each turn. `target` is the ratio that we aim for."""

    work: str
    input: str
    peer: str
    ours: Sequence[float]
    theirs: Sequence[float]
    target: float

    def __str__(self) -> str:
        ratios = [theirs / ours for ours, theirs in zip(self.ours, self.theirs, strict=True)]
        ratio, seconds = statistics.median(ratios), statistics.median(self.ours)
        cells = (
            *(self.work, self.input, self.peer),
            f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms",
            f"{ratio:.2f}",
            f"{min(ratios):.2f}–{max(ratios):.2f}" if len(ratios) > 1 else "one turn",
            f"{self.target:.2g}" + (", **missed**" if ratio < self.target else ""),
        )
        return f"| {' | '.join(cells)} |"


def timed(work: Work, calls: int = 1, threads: int = len(CORES)) -> tuple[float, Any]:
    """The seconds on the clock for each call, and what the last one returned."""
    torch.set_num_threads(threads)
    began = _clock()
    for _ in range(calls):
        result = work()
    return (_clock() - began) / calls, result


def _clock() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def alternating(
    *sides: Work, calls: int = 1, turns: int = 3, threads: int = 1, warm: bool = False
) -> tuple[list[list[float]], list[Any]]:
    """Each side's seconds in each turn, and its result. Unless `warm`, a turn is thrown away."""
    times = [[timed(side, calls, threads) for side in sides] for _ in range(turns + (not warm))]
    seconds = [[turn[side][0] for turn in times[-turns:]] for side in range(len(sides))]
    return seconds, [result for _, result in times[-1]]


def fastest(ways: Sequence[Work], calls: int = 1) -> tuple[Work, int]:
    """The fastest way to do some work, and its best number of PyTorch's threads."""
    timed(ways[0])  # the first call imports and allocates
    choices = product(ways, {1, len(CORES)})
    return min(choices, key=lambda c: min(timed(c[0], calls, c[1])[0] for _ in range(2)))


def in_turns(
    ours: Work, *theirs: Work, calls: int = 1, turns: int = 3
) -> tuple[list[list[float]], list[Any]]:
    """Each side's seconds in each turn, and its result. The peer takes its fastest way."""
    if torch.cuda.is_initialized():  # where threads make no difference
        return alternating(ours, *theirs, calls=calls, turns=turns)
    sides = [fastest([ours], calls), fastest(theirs, calls)]

    def rested(work: Work, threads: int) -> tuple[float, Any]:
        time.sleep(0.3)  # The other side's idle threads spin for a while, and would take a core.
        return timed(work, calls, threads)

    times = [[rested(*side) for side in sides] for _ in range(turns)]
    seconds = [[turn[side][0] for turn in times] for side in (0, 1)]
    return seconds, [result for _, result in times[-1]]


@contextmanager
def empty_caches() -> Iterator[None]:
    """Processes that start inside find nothing compiled."""
    names = ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR")
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, dict.fromkeys(names, folder)),
        mock.patch.dict(os.environ, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0"),
    ):
        yield
