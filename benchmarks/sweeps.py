"""`sweep` beside a plain PyTorch loop, beside JAX on as many processes, and beside itself."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product
from multiprocessing import get_context
from typing import Any

import numpy as np
import xarray as xr
from joblib.externals.loky import get_reusable_executor
from torch.optim import AdamW

from benchmarks import jax_sweep, plain_sweep
from benchmarks.problems import regressor
from benchmarks.timing import CORES, Row, empty_caches, fastest, in_turns, timed
from nsdm_lib import Problem, sweep, teacher_student
from nsdm_lib.sweeping.plan import STEPS_WORTH_COMPILING

LR, MOMENTA = 8e-3, [0, 0.5, 0.8, 0.9, 0.95, 0.99, 0.995, 0.999]
STEPS, EVERY = 20_000, 100
SHORT = 500  # The plain loop's steps all cost the same, so it takes this many and is scaled up.
Runs = list[dict[str, Any]]


def ours(problem: Problem, steps: int, **options: Any) -> xr.Dataset:
    return sweep(problem, LR, MOMENTA, steps, every=EVERY, progress=False, **options)


def plain(problem: Problem, steps: int) -> Runs:
    return [plain_sweep.run(problem, LR, beta, steps, EVERY) for beta in MOMENTA]


@contextmanager
def cold() -> Iterator[None]:
    """The next sweep has to start its processes, and to compile from nothing."""
    get_reusable_executor().shutdown()
    with empty_caches():
        yield
        get_reusable_executor().shutdown()


@contextmanager
def pinned_processes() -> Iterator[list[Executor]]:
    """One new process for each core, and held to it, so that JAX takes one thread in each."""
    pool = partial(ProcessPoolExecutor, 1, get_context("spawn"), os.sched_setaffinity)
    with ExitStack() as stack:
        yield [stack.enter_context(pool((0, {core}))) for core in CORES[: len(MOMENTA)]]


def for_jax(problem: Problem) -> tuple[Any, ...]:
    """The layers' names, their weights and the data."""
    layers = list(problem.model.children())
    weights = [[p.detach().numpy().T for p in layer.parameters()] for layer in layers]
    data = problem.inputs.numpy(), problem.targets.numpy()
    return tuple(type(layer).__name__ for layer in layers), weights, data


def in_jax(processes: list[Executor], problem: Problem, steps: int, batched: bool) -> Runs:
    task = (jax_sweep.run, *for_jax(problem), LR)
    shares = zip(processes, np.array_split(np.float32(MOMENTA), len(processes)), strict=True)
    futures = [process.submit(*task, share, steps, EVERY, batched) for process, share in shares]
    return [run for future in futures for run in future.result()]


def vmap_is_faster(problem: Problem) -> bool:
    with pinned_processes() as processes:
        ways = [partial(in_jax, processes, problem, SHORT, batched) for batched in (False, True)]
        mapped, batched = (min(timed(way)[0] for _ in range(2)) for way in ways)
    return batched < mapped


def check(runs: xr.Dataset, theirs: Runs, rtol: float = 2e-3) -> None:
    """The runs must agree until rounding has grown, and last as long as they were asked to."""
    assert runs.diverged_at.isnull().all()
    for beta, their in zip(runs.momentum, theirs, strict=True):
        run = runs.sel(momentum=beta)
        for name in ("loss", "flip_ratio", "buffer_ratio"):
            np.testing.assert_allclose(their[name][8:25], run[name][8:25], rtol=rtol, err_msg=name)
        # 25 power steps fall short of the top eigenvalue where the next one is close to it.
        assert 0.85 < their["sharpness_ratio"][0] / run.sharpness_ratio[0] < 1 + rtol / 2


def full_sweeps(name: str, problem: Problem, target: float) -> Iterator[Row]:
    """New processes with nothing compiled, then others that find it on disk, then those again."""
    _, threads = fastest([partial(plain, problem, EVERY)])
    batched = vmap_is_faster(problem)

    def turn(processes: list[Executor]) -> tuple[float, float, float]:
        own, runs = timed(partial(ours, problem, STEPS))
        loop, looped = timed(partial(plain, problem, SHORT), threads=threads)
        jax, scanned = timed(partial(in_jax, processes, problem, STEPS, batched))
        check(runs, looped)
        check(runs, scanned)
        return own, loop * STEPS / SHORT, jax

    with cold():
        with pinned_processes() as processes:
            first = turn(processes)
        get_reusable_executor().shutdown()
        with pinned_processes() as processes:
            second, *warm = (turn(processes) for _ in range(3 if len(problem.inputs) < 1000 else 2))
    for work, turns, aim in (
        ("`sweep`, cold", [first], 1),
        ("`sweep`, from disk", [second], 1),
        ("`sweep`, warm", warm, target),
    ):
        own, loop, jax = zip(*turns, strict=True)
        yield Row(work, name, "a plain loop", own, loop, 4)
        yield Row(work, name, f"JAX, `{'vmap' if batched else 'map'}`", own, jax, aim)


def other_sweeps(name: str, problem: Problem) -> Iterator[Row]:
    """Four momenta on two seeds of batches, and eight of AdamW (fused in the loop), all warm."""
    for work, lr, momenta, seeds, options in (
        ("batches of 64, two seeds", LR, MOMENTA[:4], [0, 1], {"batch_size": 64}),
        ("of AdamW", 1e-3, MOMENTA, [0], {"optimizer": AdamW}),
        ("of fused AdamW", 1e-3, MOMENTA, [0], {"optimizer": partial(AdamW, fused=True)}),
    ):
        cases = list(product(momenta, seeds))

        def loop(lr: float = lr, cases: list = cases, options: dict = options) -> Runs:
            run = partial(plain_sweep.run, problem, lr, steps=SHORT, every=EVERY, **options)
            return [run(beta, seed=seed) for beta, seed in cases]

        call = partial(sweep, problem, lr, momenta, STEPS, every=EVERY, seed=seeds, progress=False)
        (way, threads), _ = fastest([loop]), call(**options)
        (own, runs), (theirs, looped) = timed(partial(call, **options)), timed(way, threads=threads)
        for (beta, seed), their in zip(cases, looped, strict=True):
            run = runs.sel(momentum=beta, seed=seed)
            for variable in "loss", "flip_ratio":
                np.testing.assert_allclose(their[variable][8:25], run[variable][8:25], rtol=2e-3)
            assert 0.85 < their["sharpness"][0] / run.sharpness[0] < 1.001
        yield Row(f"`sweep`, {work}", name, "a plain loop", [own], [theirs * STEPS / SHORT], 3)


def short_sweeps(name: str, problem: Problem) -> Iterator[Row]:
    """A short sweep must not lose by its start-up, nor the shortest compiled one by compiling."""
    sides = (partial(side, problem, SHORT) for side in (ours, plain))
    both, (runs, looped) = in_turns(*sides, turns=5)
    check(runs, looped)
    yield Row(f"`sweep`, {SHORT} steps", name, "a plain loop", *both, 1)
    steps, seconds = STEPS_WORTH_COMPILING // len(MOMENTA), []
    for compiled in (None, False):
        with cold():
            own, runs = timed(partial(ours, problem, steps, compiled=compiled))
        check(runs, looped)
        seconds.append([own])
    yield Row(f"`sweep`, {steps:,} steps, cold", name, "`compiled=False`", *seconds, 1)


def rows() -> Iterator[Row]:
    small, large = (teacher_student(samples) for samples in (512, 4096))
    yield from full_sweeps("MLP, 512 samples", small, 1.25)
    yield from full_sweeps("regressor*", regressor(), 1.25)
    yield from other_sweeps("MLP, 512 samples", small)
    yield from short_sweeps("MLP, 512 samples", small)
    yield from full_sweeps("MLP, 4,096 samples", large, 1.5)
