"""Spreading a sweep's runs over processes or machines, in rounds.

In each round the runs that are furthest behind each train for the same few seconds. A worker gets
a state and returns the next, so it needs no shared disk, and losing it loses one round at most.
"""

import os
import threading
import time
import uuid
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import joblib
import torch
from joblib.parallel import LokyBackend, get_active_backend
from tqdm.auto import tqdm

from nsdm_lib.signals import orphans_die
from nsdm_lib.sweeping.batch import Batch, batches
from nsdm_lib.sweeping.checkpoint import Progress
from nsdm_lib.sweeping.run import Job, Runner, State

SECONDS_WORTH_PROCESSES = 8.0  # a new process spends a few seconds on its imports
SHORTEST_ROUND, SECONDS_PER_RUN = 0.5, 0.02  # A large batch takes longer to hand back.

# What a process keeps between rounds: one sweep's runner, which may have been costly to compile.
_runners: dict[str, Runner] = {}
_lock = threading.Lock()  # the random state and the thread count belong to the whole process


def train(job: Job, done: Progress, path: Path | None, save_every: float, show: bool) -> None:
    """Finish every run. Saves to `path` at the start, at intervals, and on leaving in any way."""
    total, saved = len(done.runs) * done.plan.steps, -save_every
    hide = not show or bool(os.environ.get("TQDM_DISABLE"))  # which tqdm's notebook bar ignores
    start = total - sum(done.steps_left())
    with tqdm(total=total, initial=start, unit="step", leave=False, disable=hide) as bar:
        try:
            for _ in _rounds(job._replace(problem=job.problem.compact()), done, save_every / 2):
                bar.update(total - sum(done.steps_left()) - bar.n)
                if path and time.monotonic() >= saved + save_every:
                    done.write(path)
                    saved = time.monotonic()
        finally:
            if path:
                done.write(path)


def _rounds(job: Job, done: Progress, longest: float) -> Iterator[None]:
    """Update `done` round by round, yielding before each.

    A round grows with the time spent, to `longest` seconds at most, so that sending states to and
    fro stays cheap. Unless `joblib.parallel_config` says otherwise, a short sweep, or one on an
    accelerator, stays in this process, and any other takes all cores.
    """
    backend, n_jobs = get_active_backend()
    chosen = n_jobs is not None or not isinstance(backend, LokyBackend)
    most = len(done.runs) if job.problem.device.type == "cpu" else 1
    token, groups = uuid.uuid4().hex, batches(job, done.plan)
    given, size = (job, done.plan, torch.get_default_dtype()), len(groups[0])

    def maker(worker: int) -> partial:
        return partial(Batch, *given, size) if size > 1 else partial(Runner, *given, worker)

    shortest = max(SHORTEST_ROUND, size * SECONDS_PER_RUN)
    began, work, spread = time.monotonic(), sum(done.steps_left()), chosen or done.plan.compiled
    try:
        while any(left := done.steps_left()):
            yield
            spent, taken = time.monotonic() - began, work - sum(left)
            spread |= taken > 0 and spent * sum(left) / taken > SECONDS_WORTH_PROCESSES
            workers = joblib.effective_n_jobs(n_jobs or -1) if spread else 1  # A cluster may grow.
            workers = workers if chosen else min(workers, most)
            behind = sorted(groups, key=lambda group: -max(left[i] for i in group))[:workers]
            due = [group for group in behind if any(left[i] for i in group)]
            states = ([done.runs[i][0] for i in group] for group in due)
            seconds, runs = min(longest, max(shortest, spent / 12)), list(done.runs)
            tasks = (
                joblib.delayed(_advance)(token, maker(worker), each, seconds)
                for worker, each in enumerate(states)
            )
            parallel = joblib.Parallel(workers, batch_size=1, max_nbytes=None, **orphans_die())
            for i, (state, log) in zip(chain(*due), chain(*parallel(tasks)), strict=True):
                runs[i] = state, runs[i][1] + log
            done.runs = runs  # no interrupt can split it
    finally:
        _runners.pop(token, None)


def _advance(token: str, make: partial, states: list[State], seconds: float) -> list:
    with _lock:
        if token not in _runners:
            _runners.clear()
            _runners[token] = make()
        return _runners[token].advance(states, seconds)
