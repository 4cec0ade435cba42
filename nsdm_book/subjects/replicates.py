"""Repeat an experiment on the teacher–student problem for several seeds, a checkpoint for each."""

from collections.abc import Callable
from dataclasses import replace

import joblib
import xarray as xr

from nsdm_book.subjects.stacking import stacked
from nsdm_book.subjects.trainer import Trainer
from nsdm_book.subjects.workspace import Workspace
from nsdm_lib.problem import Problem, teacher_student

#: The settings that the experiments on the mechanism share, at each of their scales.
BOOK = {"samples": 2048, "steps": 2000, "seeds": 5, "compiled": True}
LIVE = {"samples": 256, "steps": 600, "seeds": 1, "compiled": False}
FIRST_STEPS = {"steps": 100, "seeds": 1, "compiled": False}


def replicate(samples: int, seed: int) -> Problem:
    """The teacher–student problem, with as many samples held out as it trains on."""
    both = teacher_student(2 * samples, seed)
    (x, held_x), (y, held_y) = both.inputs.split(samples), both.targets.split(samples)
    return replace(both, inputs=x, targets=y, validation=(held_x, held_y))


def for_each_seed(
    workspace: Workspace,
    measure: Callable[[Trainer], xr.Dataset],
    *,
    samples: int,
    steps: int,
    seeds: int,
    compiled: bool,
) -> xr.Dataset:
    """`measure(trainer)` over `seed`, which fixes the teacher, the data and the start."""

    def one(seed: int) -> xr.Dataset:
        problem = replicate(samples, seed)
        problem.model.to(workspace.device)
        return measure(Trainer(problem, steps, compiled=compiled))

    parts = joblib.Parallel()(
        joblib.delayed(workspace.part)(f"seed-{seed}", one, seed) for seed in range(seeds)
    )
    return stacked("seed", range(seeds), parts)
