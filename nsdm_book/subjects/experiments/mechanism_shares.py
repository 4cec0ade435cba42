"""How much of NormGD-M's gradient, buffer and step lies in the Hessian's top eigenvectors."""

from typing import Any

import xarray as xr

from nsdm_book.subjects.replicates import BOOK, FIRST_STEPS, LIVE, for_each_seed
from nsdm_book.subjects.shares import split_run
from nsdm_book.subjects.stacking import over
from nsdm_book.subjects.trainer import Trainer
from nsdm_book.subjects.workspace import Workspace

_SPLIT = {"every": 200, "window": 32, "ranks": 32, "sharp": 17}
SCALES = {
    "live": LIVE | {"lr": 2e-2, "momenta": [0.0, 0.5], "split": _SPLIT | {"every": 600}},
    "book": BOOK | {"lr": 8e-3, "momenta": [0.0, 0.25, 0.5, 0.8, 0.9, 0.95, 0.99], "split": _SPLIT},
}
OPENING = FIRST_STEPS | {"momenta": [0.9], "split": _SPLIT | {"every": 100, "ranks": 4, "sharp": 1}}


def run(
    workspace: Workspace, *, lr: float, momenta: list[float], split: dict[str, int], **shared: Any
) -> xr.Dataset:
    """What `split_run` measures, over (`seed`, `momentum`). `top` is of the last probe only."""

    def measure(trainer: Trainer) -> xr.Dataset:
        runs = over("momentum", momenta, lambda beta: split_run(trainer, lr, beta, **split))
        return runs.assign(top=runs.top.isel(probe=-1, drop=True))

    return for_each_seed(workspace, measure, **shared)


def compared(opening: xr.Dataset) -> xr.Dataset:
    """An eigenvector's sign is arbitrary."""
    return opening.drop_vars("top")
