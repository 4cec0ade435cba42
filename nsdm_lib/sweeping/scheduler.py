"""Spreading a sweep's runs over processes or machines, in rounds.

In each round the runs that are furthest behind each train for the same few seconds. A worker gets
a state and returns the next, so it needs no shared disk, and losing it loses one round at most.
"""

import math
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import joblib
import torch
from joblib.parallel import LokyBackend, get_active_backend
from torch import Tensor

from nsdm_lib.diagnostics.log import Log
from nsdm_lib.geometry.norms import Norm
from nsdm_lib.problem import Problem
from nsdm_lib.signals import orphans_die
from nsdm_lib.sweeping.checkpoint import Progress
from nsdm_lib.sweeping.run import Runner, State

SECONDS_WORTH_PROCESSES = 8.0  # a new process spends a few seconds on its imports
SHORTEST_ROUND = 0.5

# What a process keeps between rounds: one sweep's runner, which may have been costly to compile.
_runners: dict[str, Runner] = {}
_lock = threading.Lock()  # the random state and the thread count belong to the whole process


def _advance(token: str, plan: tuple, state: State, seconds: float) -> tuple[State, Log]:
    with _lock:
        if token not in _runners:
            _runners.clear()
            _runners[token] = Runner(*plan)
        return _runners[token].advance(state, seconds)


def _compact(problem: Problem) -> Problem:
    """With data that are no slices of larger tensors, since those would be sent whole."""

    def own(data: Tensor) -> Tensor:
        return data.clone() if data.untyped_storage().nbytes() > 2 * data.nbytes else data

    validation: Any = problem.validation and tuple(map(own, problem.validation))
    return replace(
        problem, inputs=own(problem.inputs), targets=own(problem.targets), validation=validation
    )


def rounds(
    problem: Problem, norm: str | Norm, progress: Progress, longest: float
) -> Iterator[None]:
    """Train until every run is over, updating `progress` and yielding after each round.

    A round grows with the time spent, to `longest` seconds at most, so that sending states to and
    fro stays cheap. Unless `joblib.parallel_config` says otherwise, a short sweep, or one on an
    accelerator, stays in this process, and any other takes all cores.
    """
    backend, n_jobs = get_active_backend()
    chosen = n_jobs is not None or not isinstance(backend, LokyBackend)
    on_cpu = next(problem.model.parameters()).device.type == "cpu"
    most = math.inf if chosen else len(progress.runs) if on_cpu else 1
    spread = chosen or progress.arithmetic.compiled
    token, plan = (
        uuid.uuid4().hex,
        (
            _compact(problem),
            norm,
            progress.settings,
            progress.arithmetic,
            torch.get_default_dtype(),
        ),
    )
    began, work = time.monotonic(), sum(progress.steps_left())
    try:
        while any(left := progress.steps_left()):
            spent = time.monotonic() - began
            workers = int(min(joblib.effective_n_jobs(n_jobs or -1), most))  # A cluster may grow.
            if taken := work - sum(left):
                spread |= spent * sum(left) / taken > SECONDS_WORTH_PROCESSES
            behind = sorted((i for i, steps in enumerate(left) if steps), key=lambda i: -left[i])
            seconds = min(longest, max(SHORTEST_ROUND, spent / 12))
            due = behind[: workers if spread else 1]
            tasks = {i: (token, plan, progress.runs[i][0], seconds) for i in due}
            if spread:
                parallel = joblib.Parallel(workers, batch_size=1, max_nbytes=None, **orphans_die())
                results = parallel(joblib.delayed(_advance)(*task) for task in tasks.values())
            else:
                results = [_advance(*task) for task in tasks.values()]
            for i, (state, log) in zip(tasks, results, strict=True):
                progress.runs[i] = state, progress.runs[i][1] + log  # no interrupt can split it
            yield
    finally:
        _runners.pop(token, None)
