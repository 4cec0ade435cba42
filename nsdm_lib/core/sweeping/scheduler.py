"""Spreading a sweep's runs over processes or machines, in rounds.

In each round the runs that are furthest behind each train for the same few seconds. A worker gets
a state and returns the next, so it needs no shared disk, and losing it loses one round at most.
"""

import threading
import time
import uuid
from collections.abc import Iterator

import joblib
from joblib.parallel import LokyBackend, get_active_backend

from nsdm_lib.core.problem import Problem
from nsdm_lib.core.sweeping.objective import Objective
from nsdm_lib.core.sweeping.plan import Arithmetic, Settings
from nsdm_lib.core.sweeping.progress import Progress
from nsdm_lib.core.sweeping.run import Rows, Runner, State

SECONDS_WORTH_PROCESSES = 8.0  # a new process spends a few seconds on its imports
SHORTEST_ROUND = 0.5


class _Worker:
    """What a process keeps between rounds: the runner, which may have been costly to compile."""

    lock = threading.Lock()  # the random state and the thread count belong to the whole process
    runners: dict[str, Runner] = {}  # noqa: RUF012


def _advance(
    token: str,
    problem: Problem,
    settings: Settings,
    arithmetic: Arithmetic,
    state: State,
    seconds: float,
) -> tuple[State, Rows]:
    with _Worker.lock:
        if token not in _Worker.runners:
            _Worker.runners = {token: Runner(Objective(problem), settings, arithmetic)}
        return _Worker.runners[token].advance(state, seconds)


def rounds(problem: Problem, progress: Progress, longest: float) -> Iterator[None]:
    """Train until every run is over, updating `progress` and yielding after each round.

    A round grows with the time spent, to `longest` seconds at most, so that sending states to and
    fro stays cheap. Unless `joblib.parallel_config` says otherwise, a short sweep, or one on an
    accelerator, stays in this process, and any other takes all cores.
    """
    backend, n_jobs = get_active_backend()
    chosen = n_jobs is not None or not isinstance(backend, LokyBackend)
    on_cpu = next(problem.model.parameters()).device.type == "cpu"
    workers = joblib.effective_n_jobs(n_jobs or -1)
    if not chosen:
        workers = min(workers, len(progress.runs)) if on_cpu else 1
    spread = chosen or (workers > 1 and progress.arithmetic.compiled)
    plan = (uuid.uuid4().hex, problem, progress.settings, progress.arithmetic)
    began, work = time.monotonic(), sum(progress.steps_left())
    try:
        while any(left := progress.steps_left()):
            spent = time.monotonic() - began
            if workers > 1 and (taken := work - sum(left)):
                spread |= spent * sum(left) / taken > SECONDS_WORTH_PROCESSES
            behind = sorted((i for i, steps in enumerate(left) if steps), key=lambda i: -left[i])
            seconds = min(longest, max(SHORTEST_ROUND, spent / 12))
            due = behind[: workers if spread else 1]
            tasks = {i: (*plan, progress.runs[i][0], seconds) for i in due}
            if spread:
                parallel = joblib.Parallel(workers, batch_size=1, max_nbytes=None)
                results = parallel(joblib.delayed(_advance)(*task) for task in tasks.values())
            else:
                results = [_advance(*task) for task in tasks.values()]
            for index, result in zip(tasks, results, strict=True):
                progress.record(index, *result)
            yield
    finally:
        _Worker.runners.pop(plan[0], None)
