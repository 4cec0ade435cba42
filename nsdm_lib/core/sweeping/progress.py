"""All that a sweep has computed so far, and the dataset that it amounts to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
import xarray as xr

from nsdm_lib.core.dataset import diagnostics
from nsdm_lib.core.problem import Problem
from nsdm_lib.core.sweeping.identity import Identity
from nsdm_lib.core.sweeping.plan import Arithmetic, Settings
from nsdm_lib.core.sweeping.run import Rows, State


@dataclass
class Progress:
    """What a checkpoint stores: the plan, and each run's state and measurements."""

    identity: Identity
    settings: Settings
    arithmetic: Arithmetic
    runs: list[tuple[State, Rows]]

    def steps_left(self) -> list[int]:
        """For each run."""
        return [state.steps_left(self.settings) for state, _ in self.runs]

    def record(self, index: int, state: State, new: Rows) -> None:
        """Take in a run's latest stretch, in one assignment that an interrupt cannot split."""
        old = self.runs[index][1]
        self.runs[index] = (
            state,
            {name: old.get(name, []) + new.get(name, []) for name in old | new},
        )


def as_dataset(progress: Progress, problem: Problem) -> xr.Dataset:
    """The finished runs over (`lr`, `momentum`). Whatever follows a divergence is NaN."""
    settings, validated = progress.settings, problem.validation is not None
    over, grid = ("lr", "momentum"), (len(settings.lrs), len(settings.momenta))
    steps, taus = settings.steps, np.array(settings.taus, dtype=int)
    probes = range(0, steps, settings.every) if settings.every else range(0)
    shapes: dict[str, tuple[int, ...]] = {
        **dict.fromkeys(["loss", "gradient_norm", "momentum_norm"], (steps,)),
        "difference_norm": (steps, settings.max_lag),
        **dict.fromkeys(["sharpness", "sharpness_converged"], (len(probes),)),
        **({"validation_loss": (len(probes),)} if validated else {}),
    }
    measured = {name: np.full(grid + shape, np.nan) for name, shape in shapes.items()}
    for place, (_, rows) in zip(np.ndindex(grid), progress.runs, strict=True):
        for name, pieces in rows.items():
            values = torch.cat(pieces).numpy()
            measured[name][place][: len(values)] = values
    lr = xr.DataArray(settings.lrs, dims="lr")
    momentum = xr.DataArray(settings.momenta, dims="momentum")
    runs = diagnostics(measured, probes, lr, momentum, over)
    runs["sharpness_converged"] = runs.sharpness_converged == 1

    def each(value: Callable[[State], Any], *dims: str) -> xr.Variable:
        values = np.array([value(state) for state, _ in progress.runs])
        return xr.Variable(over + dims, values.reshape(grid + values.shape[1:]))

    def final(name: str, state: State) -> float:
        return np.nan if state.diverged else state.tensors[name].item()

    runs["displacement"] = each(
        lambda s: s.tensors["displacement"].numpy() / (np.nan if s.diverged else steps - taus),
        "tau",
    )
    for name in ["final_loss", *["final_validation_loss"] * validated]:
        runs[name] = each(partial(final, name))
    runs["diverged_at"] = each(lambda state: float(state.step) if state.diverged else np.nan)
    runs["weights"] = each(lambda state: state.tensors["weights"].numpy(), "parameter")
    return runs.assign_coords(tau=taus, lr=settings.lrs, momentum=settings.momenta).assign_attrs(
        norm=settings.norm,
        seed=settings.seed,
        compiled=int(progress.arithmetic.compiled),
        threads=progress.arithmetic.threads,
        cpu_seconds=sum(state.cpu_seconds for state, _ in progress.runs),
    )
