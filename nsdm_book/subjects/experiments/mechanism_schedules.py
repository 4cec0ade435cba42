"""Tune the step size and its decay, with and without momentum, for NormGD, Signum and Muon."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from nsdm_book.subjects.replicates import BOOK, FIRST_STEPS, LIVE, for_each_seed
from nsdm_book.subjects.stacking import over
from nsdm_book.subjects.trainer import Trainer, block_means
from nsdm_book.subjects.variants import nsd, torch_muon
from nsdm_book.subjects.workspace import Workspace

UPDATES: dict[str, Any] = {"NormGD": nsd, "Signum": partial(nsd, norm="linf"), "Muon": torch_muon}

# The first step sizes are the powers of two from one octave to the other.
SCALES = {
    "live": LIVE
    | {"momenta": [0.0, 0.9], "grids": {"NormGD": {"octaves": [-5, -3], "schedules": ["linear"]}}},
    "book": BOOK
    | {
        "momenta": [0.0, 0.9],
        "grids": {
            "NormGD": {"octaves": [-9, 1], "schedules": ["constant", "linear", "exponential"]},
            "Signum": {"octaves": [-13, -5], "schedules": ["linear"]},
            "Muon": {"octaves": [-9, -2], "schedules": ["linear"]},
        },
    },
}
OPENING = FIRST_STEPS | {
    "grids": {name: {"octaves": [-13, -13], "schedules": ["linear"]} for name in UPDATES}
}


def run(
    workspace: Workspace, *, momenta: list[float], grids: dict[str, dict[str, Any]], **shared: Any
) -> xr.Dataset:
    """`loss` and `validation_loss` over (`seed`, `optimiser`, `schedule`, `momentum`, `lr`).

    The first is a mean over the last hundredth of the run, and the second is at the last weights.
    Both are NaN outside an optimiser's grid. Muon is `torch.optim.Muon`, with its defaults.
    """

    def tuned(trainer: Trainer, name: str) -> xr.Dataset:
        schedules, (low, high) = grids[name]["schedules"], grids[name]["octaves"]
        axes = {"schedule": schedules, "momentum": momenta, "lr": 2.0 ** np.arange(low, high + 1)}
        losses, held_out = [], []
        for schedule, beta, lr in product(*axes.values()):
            curve = trainer.run(UPDATES[name](trainer.objective, beta), lr, schedule)
            losses.append(block_means(curve)[-1].item())
            held_out.append(trainer.objective.loss(validation=True).item())
        shape = [len(axis) for axis in axes.values()]
        found = {"loss": losses, "validation_loss": held_out}
        return xr.Dataset({key: (list(axes), np.reshape(found[key], shape)) for key in found}, axes)

    return for_each_seed(
        workspace, lambda trainer: over("optimiser", list(grids), partial(tuned, trainer)), **shared
    )
