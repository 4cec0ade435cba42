"""NormGD-M on ResNet-20 with GroupNorm, full batch, at five momenta (the paper's Figure 8)."""

from typing import Any

import torch
import xarray as xr
from torch.nn.functional import cross_entropy

from nsdm_book.subjects.images import image_sets
from nsdm_book.subjects.resnets import resnet20
from nsdm_book.subjects.workspace import Workspace
from nsdm_lib import Problem, sweep

_PAPER = {
    "dataset": "cifar10",
    "images": 5_000,
    "held_out": 1_000,
    "side": 32,
    "chunk_size": 100,
    "lr": 5e-4,
    "momenta": [0, 0.5, 0.9, 0.95, 0.99],
    "steps": 20_000,
    "every": 100,
    "window": 40,
}
_DIGITS = (
    _PAPER
    | {"dataset": "digits", "images": 32, "held_out": 200, "side": 8, "chunk_size": 200}
    | {"lr": 1e-2, "momenta": [0, 0.9], "steps": 160, "every": 39, "window": 4}
)
SCALES = {
    "live": _DIGITS | {"every": 0},
    "digits": _DIGITS | {"lr": [1e-4, 1e-2, 1e-1]},
    # Fewer and longer steps, with the paper's path length: lr × steps = 10.
    "book": _PAPER
    | {"images": 2_500, "side": 8, "chunk_size": 500}
    | {"lr": 8e-3, "steps": 1_250, "every": 104, "window": 10},
    "paper": _PAPER,
}
OPENING = {
    "dataset": "digits",
    "images": 32,
    "held_out": 32,
    "momenta": [0.9],
    "steps": 2,
    "every": 0,
    "window": 1,
}


def run(
    workspace: Workspace,
    *,
    dataset: str,
    images: int,
    held_out: int,
    side: int,
    chunk_size: int,
    window: int,
    **options: Any,
) -> xr.Dataset:
    """A sweep's diagnostics at lag 1, with each `window` of steps thinned to its median."""
    training, validation = image_sets(dataset, images, held_out, side, workspace.data)
    model = resnet20().to(workspace.device)
    inputs = training.inputs.contiguous(memory_format=torch.channels_last)  # a fifth faster
    problem = Problem(model, inputs, training.labels, cross_entropy, validation, chunk_size)
    out = workspace.folder("sweep")
    # Convolutions gain nothing from being compiled.
    runs = sweep(
        problem, **options, max_lag=1, taus=[1], out=out, compiled=False, progress=out is not None
    )
    return runs.drop_dims("tau").squeeze("lag", drop=True).coarsen(step=window).median()


def compared(opening: xr.Dataset) -> xr.Dataset:
    """Rounding can cross a ReLU's kink, which the gradient feels more than the loss."""
    return opening[["loss", "final_loss", "final_validation_loss"]]
