"""The settings of a sweep, checked, and the choices that fix its rounding."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch

from nsdm_lib.checks import (
    MOST_LAGS,
    MOST_NUMBERS,
    MOST_RUNS,
    MOST_STEPS,
    check_count,
    check_lr,
    check_momentum,
    trainable,
)
from nsdm_lib.diagnostics.recorder import block_length
from nsdm_lib.geometry.norms import check_norm
from nsdm_lib.geometry.own import norm_name
from nsdm_lib.problem import Problem

PROBES = 200
LONGEST_BLOCK = 64
TAUS = tuple(range(1, 17))
STEPS_WORTH_COMPILING = 40_000  # in all runs together; fewer would not win back the compilation
WORK_WORTH_THREADS = 10**7  # parameters × examples


@dataclass(frozen=True)
class Settings:
    """What a sweep computes. `sweep` documents each field."""

    lrs: list[float]
    momenta: list[float]
    steps: int
    norm: str
    every: int
    max_lag: int
    taus: list[int]
    seed: int

    @property
    def runs(self) -> list[tuple[float, float]]:
        """Each run's (lr, momentum)."""
        return list(product(self.lrs, self.momenta))


def checked_settings(
    lr: Any, momenta: Any, steps: int, norm: Any, every: Any, max_lag: int, taus: Any, seed: int
) -> Settings:
    """The arguments of `sweep` as plain numbers, with their defaults filled in."""
    check_count("steps", steps, most=MOST_STEPS)
    check_norm(norm)
    every = max(1, steps // PROBES) if every is None else every
    check_count("every", every, least=0)
    check_count("max_lag", max_lag, most=MOST_LAGS)
    check_count("seed", seed, 0, 2**63 - 1)
    taus = _distinct("taus", TAUS if taus is None else taus, lambda tau: check_count("taus", tau))
    return Settings(
        lrs=[float(value) for value in _distinct("lr", lr, check_lr)],
        momenta=[float(value) for value in _distinct("momenta", momenta, check_momentum)],
        steps=int(steps),
        norm=norm_name(norm),
        every=int(every),
        max_lag=int(max_lag),
        taus=sorted(int(tau) for tau in taus if tau < steps),
        seed=int(seed),
    )


def _distinct(name: str, given: Any, check: Callable[[Any], None]) -> list[Any]:
    check_count(f"the length of {name}", len(given) if np.iterable(given) else 1, most=MOST_RUNS)
    values = np.atleast_1d(given).tolist()
    for value in values:
        check(value)
    if len(set(values)) < len(values):
        raise ValueError(f"{name} must hold no value twice, not {given!r}")
    return values


@dataclass(frozen=True)
class Arithmetic:
    """How a sweep computes. Each field changes rounding, so a checkpoint stores them.

    None of them depends on a timing or on the number of processes.
    """

    compiled: bool
    threads: int  # for each run
    block: int  # steps whose norms are measured together; a run pauses only between blocks


def default_arithmetic(problem: Problem, settings: Settings, compiled: bool | None) -> Arithmetic:
    """Compile long sweeps on the CPU, and share spare cores among the runs of a large model.

    A sweep that would not fit into any memory is refused.
    """
    parameters, runs = trainable(problem.model), len(settings.lrs) * len(settings.momenta)
    size = sum(parameter.numel() for parameter in parameters)
    kept = settings.max_lag + max(settings.taus, default=0)
    check_count("the number of lr × momenta", runs, most=MOST_RUNS)
    check_count(
        "runs × steps × max_lag", runs * settings.steps * settings.max_lag, most=MOST_NUMBERS
    )
    check_count(
        "runs × parameters × (max_lag + max(taus))", runs * size * kept, most=10 * MOST_NUMBERS
    )
    if compiled is None:
        on_cpu = parameters[0].device.type == "cpu"
        compiled = on_cpu and runs * settings.steps >= STEPS_WORTH_COMPILING
    large = size * len(problem.inputs) >= WORK_WORTH_THREADS
    return Arithmetic(
        compiled=bool(compiled),
        threads=max(1, torch.get_num_threads() // runs) if large else 1,
        block=block_length(size, LONGEST_BLOCK),
    )
