"""Muon's sweep of momenta, in stages from the exact oracle to the usual recipe."""

from functools import partial
from typing import Any

import xarray as xr

from nsdm_book.subjects.replicates import BOOK, FIRST_STEPS, LIVE, for_each_seed
from nsdm_book.subjects.stacking import over
from nsdm_book.subjects.trainer import Trainer, block_means
from nsdm_book.subjects.variants import nsd, torch_muon
from nsdm_book.subjects.workspace import Workspace

#: Each stage adds to the one before it.
STAGES: dict[str, Any] = {
    "exact": partial(nsd, norm="spectral"),
    "Newton–Schulz": partial(torch_muon, adamw=False, weight_decay=0.0, nesterov=False),
    "Nesterov": partial(torch_muon, adamw=False, weight_decay=0.0),
    "weight decay": partial(torch_muon, adamw=False),
    "AdamW": torch_muon,
}
SCALES = {
    "live": LIVE | {"steps": 100, "lr": 1e-2, "momenta": [0.0, 0.9]},
    "book": BOOK | {"lr": 1e-2, "momenta": [0.0, 0.5, 0.9, 0.95, 0.99]},
}
OPENING = FIRST_STEPS | {"momenta": [0.9]}


def run(workspace: Workspace, *, lr: float, momenta: list[float], **shared: Any) -> xr.Dataset:
    """`loss` over (`seed`, `stage`, `momentum`, `step`)."""

    def measure(trainer: Trainer) -> xr.Dataset:
        def curve(stage: str, beta: float) -> xr.DataArray:
            return block_means(trainer.run(STAGES[stage](trainer.objective, beta), lr))

        return over("stage", list(STAGES), lambda s: over("momentum", momenta, partial(curve, s)))

    return for_each_seed(workspace, measure, **shared)


def compared(opening: xr.Dataset) -> xr.Dataset:
    """Newton–Schulz steps are in bfloat16, so rounding soon shows."""
    return opening.head(step=3)
