"""The settings of a sweep, checked, and the choices that fix its rounding."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import length_hint
from typing import Any

import numpy as np
import torch

from nsdm_lib.checks import MOST_LAGS, check_count, check_lr, check_momentum, trainable
from nsdm_lib.diagnostics.recorder import block_length
from nsdm_lib.geometry import check_norm, norm_name
from nsdm_lib.problem import Problem

PROBES, TAUS, LONGEST_BLOCK = 200, range(1, 17), 64
MOST_STEPS, MOST_VALUES, MOST_NUMBERS = 10**8, 10**4, 10**11
# In all runs together. Fewer would not win back the compilation of gradients, or of products.
STEPS_WORTH_COMPILING, PROBES_WORTH_COMPILING = 80_000, 1_000
WORK_WORTH_THREADS = 10**7  # parameters × examples; on a GPU, less is worth batching


@dataclass
class Plan:
    """The arguments of `sweep` as plain values, then three choices that change only rounding.

    None of those depends on a timing or on the number of processes.
    """

    lrs: list[float]
    momenta: list[float]
    steps: int
    norm: str
    every: int
    max_lag: int
    taus: list[int]
    seeds: list[int]
    batch_size: int | None = None
    own_optimizer: bool = False
    compiled: bool = False
    threads: int = 1  # for each run
    block: int = 1  # steps whose norms are measured together; a run pauses only between blocks

    @property
    def runs(self) -> int:
        """One for each step size, momentum and seed."""
        return len(self.lrs) * len(self.momenta) * len(self.seeds)

    @property
    def probed(self) -> range:
        """The steps at which each run has a probe."""
        return range(0, self.steps, self.every) if self.every else range(0)


def checked_plan(
    lr: Any, momenta: Any, steps: int, norm: Any, every: Any, max_lag: int, taus: Any, seed: Any
) -> Plan:
    """The arguments, with their defaults filled in."""
    check_norm(norm)
    steps = check_count("steps", steps, most=MOST_STEPS)
    taus = _distinct("taus", TAUS if taus is None else taus, lambda tau: check_count("taus", tau))
    return Plan(
        lrs=_distinct("lr", lr, check_lr),
        momenta=_distinct("momenta", momenta, check_momentum),
        steps=steps,
        norm=norm_name(norm),
        every=max(1, steps // PROBES) if every is None else check_count("every", every, least=0),
        max_lag=check_count("max_lag", max_lag, most=MOST_LAGS),
        taus=sorted(tau for tau in taus if tau < steps),
        seeds=_distinct("seed", seed, lambda seed: check_count("seed", seed, 0, 2**63 - 1)),
    )


def choose_arithmetic(plan: Plan, problem: Problem, compiled: bool | None) -> None:
    """Compile long sweeps on the CPU, and share spare cores among the runs of a large model."""
    parameters, runs = trainable(problem.model), plan.runs
    size, lags = sum(p.numel() for p in parameters), plan.max_lag + max(plan.taus, default=0)
    check_count("the number of runs, lr × momenta × seed,", runs, most=MOST_VALUES)
    check_count("runs × steps × max_lag", runs * plan.steps * plan.max_lag, most=MOST_NUMBERS // 10)
    check_count("runs × parameters × (max_lag + max(taus))", runs * size * lags, most=MOST_NUMBERS)
    long = parameters[0].is_cpu and runs * plan.steps >= STEPS_WORTH_COMPILING
    plan.compiled = long if compiled is None else bool(compiled)
    plan.block = block_length(size, LONGEST_BLOCK)
    if size * (plan.batch_size or len(problem.inputs)) >= WORK_WORTH_THREADS:
        plan.threads = max(1, torch.get_num_threads() // runs)


def _distinct(name: str, given: Any, check: Callable[[Any], Any]) -> list[Any]:
    check_count(f"the length of {name}", length_hint(given, 1), most=MOST_VALUES)
    values = [check(value) for value in np.atleast_1d(given).tolist()]
    if len(set(values)) < len(values):
        raise ValueError(f"{name} must hold no value twice, not {given!r}")
    return values
