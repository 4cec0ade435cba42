"""NormGD-M on ResNet-20 with GroupNorm, full batch, at several momenta (the paper's Figure 8)."""

from typing import Any

import torch
import xarray as xr
from torch.nn.functional import cross_entropy

from nsdm_book.subjects.figure8 import figure8
from nsdm_book.subjects.images import image_sets
from nsdm_book.subjects.resnet_loss import ResNetLoss
from nsdm_book.subjects.resnets import resnet20
from nsdm_book.subjects.workspace import Workspace
from nsdm_lib import Problem, sweep

_SHARED = {"dataset": "cifar10", "images": 5_000, "held_out": 1_000, "side": 32}
_FIGURE_8 = _SHARED | {
    "chunk_size": 1_250,
    "lr": 5e-4,
    "momenta": [0, 0.5, 0.9, 0.95, 0.99],
    "steps": 20_000,
    "cut_short": {},
    "window": 50,
    "probes": [1_000, 2_500, 5_000, 8_000, 11_000, 14_000, 17_000, 19_999],
    # Here the recorded run with the most momentum came nearest to a two-cycle, and left it.
    "repeated": {"momentum": 0.99, "start": 9_000, "stop": 10_000},
}
_AROUND_THE_BREAK = [1_000, 2_500, 5_000, 8_000, 9_300, 9_999]
_DIGITS = (
    _SHARED
    | {"dataset": "digits", "images": 32, "held_out": 200, "side": 8, "chunk_size": 200}
    | {"lr": 1e-2, "momenta": [0, 0.9], "steps": 160, "every": 39, "window": 4}
)
SCALES: dict[str, dict[str, Any]] = {
    "live": _DIGITS | {"every": 0},
    "digits": _DIGITS | {"lr": [1e-4, 1e-2, 1e-1]},
    # Few images, but whole ones: on 8×8 images, our runs without momentum did not stall.
    "book": _FIGURE_8
    | {"images": 200, "chunk_size": 25, "lr": 2e-3, "steps": 1_500, "window": 10, "packed": False}
    | {"probes": [100, 300, 500, 750, 1_000, 1_250, 1_499], "repeated": None},
    # The paper's setting, for as many of its runs as we have made.
    "paper": _FIGURE_8 | {"momenta": [0, 0.99], "cut_short": {"0": 12_500}, "repeated": None},
    "paper_single": _FIGURE_8 | {"momenta": [0.99], "steps": 10_000, "probes": _AROUND_THE_BREAK},
    "paper_all": _FIGURE_8,
}
FORMER = {
    "book": _SHARED
    | {"images": 2_500, "side": 8, "chunk_size": 500, "lr": 8e-3}
    | {"momenta": [0, 0.5, 0.9, 0.95, 0.99], "steps": 1_250, "every": 104, "window": 10},
    "paper": _SHARED
    | {"chunk_size": 100, "lr": 5e-4, "momenta": [0, 0.5, 0.9, 0.95, 0.99], "steps": 20_000}
    | {"every": 100, "window": 40},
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
    every: int = 0,
    **options: Any,
) -> xr.Dataset:
    """The runs' diagnostics, with each `window` of steps thinned to its median.

    The scales of Figure 8, which list their `probes`, take a path of their own that suits a GPU.
    The others are sweeps, probed `every` so many steps.
    """
    training, validation = image_sets(dataset, images, held_out, side, workspace.data)
    model = resnet20().to(workspace.device)
    if "probes" in options:
        sets = training.to(workspace.device), validation.to(workspace.device)
        return figure8(workspace, ResNetLoss(model, *sets, chunk_size), window=window, **options)
    inputs = training.inputs.contiguous(memory_format=torch.channels_last)  # a fifth faster
    problem = Problem(model, inputs, training.labels, cross_entropy, validation, chunk_size)
    out = workspace.folder("sweep")
    # Convolutions gain nothing from being compiled.
    options |= {"every": every, "max_lag": 1, "taus": [1], "compiled": False}
    runs = sweep(problem, **options, out=out, progress=out is not None)
    return runs.drop_dims("tau").squeeze("lag", drop=True).coarsen(step=window).median()


def compared(opening: xr.Dataset) -> xr.Dataset:
    """Rounding can cross a ReLU's kink, which the gradient feels unless the images are large."""
    if "validated" in opening.dims:
        return opening[["loss", "validation_loss", "gradient_norm", "momentum_norm"]]
    return opening[["loss", "final_loss", "final_validation_loss"]]
