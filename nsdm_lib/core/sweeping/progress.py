"""All that a sweep has computed so far, and the dataset that it amounts to."""

from dataclasses import dataclass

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
    settings, count = progress.settings, len(progress.settings.momenta)
    each = [
        _one_run(state, rows, settings, problem.validation is not None)
        for state, rows in progress.runs
    ]
    grid = [each[first : first + count] for first in range(0, len(each), count)]
    runs = xr.combine_nested(grid, ["lr", "momentum"], data_vars="all")
    runs = runs.transpose("lr", "momentum", ...)
    return runs.assign_coords(lr=settings.lrs, momentum=settings.momenta).assign_attrs(
        norm=settings.norm,
        seed=settings.seed,
        compiled=int(progress.arithmetic.compiled),
        threads=progress.arithmetic.threads,
        cpu_seconds=sum(state.cpu_seconds for state, _ in progress.runs),
    )


def _one_run(state: State, rows: Rows, settings: Settings, validated: bool) -> xr.Dataset:
    steps, taus = settings.steps, np.array(settings.taus, dtype=int)
    probes = range(0, steps, settings.every) if settings.every else range(0)
    shapes: dict[str, tuple[int, ...]] = {
        **dict.fromkeys(["loss", "gradient_norm", "momentum_norm"], (steps,)),
        "difference_norm": (steps, settings.max_lag),
        **dict.fromkeys(["sharpness", "sharpness_converged"], (len(probes),)),
        **({"validation_loss": (len(probes),)} if validated else {}),
    }
    measured = {name: np.full(shape, np.nan) for name, shape in shapes.items()}
    for name, pieces in rows.items():
        values = torch.cat(pieces).numpy()
        measured[name][: len(values)] = values
    run = diagnostics(measured, probes, state.lr, state.momentum)
    run["sharpness_converged"] = run.sharpness_converged == 1
    pairs = np.nan if state.diverged else steps - taus
    displacement = state.tensors["displacement"].numpy() / pairs
    run["displacement"] = xr.DataArray(displacement, {"tau": taus})
    for name in ["final_loss", *["final_validation_loss"] * validated]:
        run[name] = np.nan if state.diverged else state.tensors[name].item()
    run["diverged_at"] = float(state.step) if state.diverged else np.nan
    run["weights"] = ("parameter", state.tensors["weights"].numpy())
    return run
