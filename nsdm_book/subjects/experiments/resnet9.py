"""The poster's ResNet-9: plain SGD, momentum, and plain SGD at momentum's effective step size."""

from typing import Any

import joblib
import torch
import xarray as xr
from scipy import stats

from nsdm_book.subjects.heavy_ball import train
from nsdm_book.subjects.images import image_sets
from nsdm_book.subjects.resnets import resnet9
from nsdm_book.subjects.workspace import Workspace

_PAPER = {
    "dataset": "cifar10",
    "images": 50_000,
    "held_out": 10_000,
    "side": 32,
    "width": 64,
    "seeds": 5,
    # The control's peak is 0.36 / (1 − 0.9).
    "methods": {
        "plain": {"peak": 2.0, "mu": 0.0},
        "momentum": {"peak": 0.36, "mu": 0.9},
        "control": {"peak": 3.6, "mu": 0.0},
    },
    "epochs": 100,
    "rising_epochs": 20,
    "batch_size": 500,
    "weight_decay": 5e-4,
    "augment": True,
}
SCALES = {
    "live": _PAPER
    | {"dataset": "digits", "images": 500, "held_out": 500, "side": 8, "width": 4, "seeds": 2}
    | {"epochs": 25, "rising_epochs": 5, "batch_size": 100, "augment": False},
    # All the images and steps: on a few hundred steps, weight decay has no time to act.
    "book": _PAPER | {"side": 16, "width": 8, "seeds": 3},
    "paper": _PAPER,
}
FORMER = {"book": _PAPER | {"images": 4_000, "held_out": 1_000, "width": 8, "seeds": 3}}
OPENING = {
    "dataset": "digits",
    "images": 100,
    "held_out": 100,
    "side": 8,
    "seeds": 1,
    "epochs": 3,
    "rising_epochs": 2,
    # At the poster's peaks, one tie in a max-pooling that rounding breaks shows within two steps.
    "methods": {"plain": {"peak": 0.05, "mu": 0.0}, "momentum": {"peak": 0.05, "mu": 0.9}},
    "batch_size": 100,
}


def run(
    workspace: Workspace,
    *,
    dataset: str,
    images: int,
    held_out: int,
    side: int,
    width: int,
    seeds: int,
    methods: dict[str, dict[str, float]],
    **recipe: Any,
) -> xr.Dataset:
    """Losses and accuracies over (`optimiser`, `seed`, `epoch`)."""
    sets = image_sets(dataset, images, held_out, side, workspace.data)

    def one_run(seed: int, method: str) -> xr.Dataset:
        model = resnet9(width, seed).to(workspace.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        training, validation = (part.to(workspace.device) for part in sets)
        checkpoint = workspace.folder(f"{method}-{seed}.safetensors")
        options: dict[str, Any] = recipe | methods[method]
        return train(model, training, validation, seed=seed, checkpoint=checkpoint, **options)

    runs = joblib.Parallel()(
        joblib.delayed(one_run)(seed, method) for seed in range(seeds) for method in methods
    )
    grid = [runs[start : start + len(methods)] for start in range(0, len(runs), len(methods))]
    return xr.combine_nested(grid, ["seed", "optimiser"]).assign_coords(
        seed=range(seeds),
        optimiser=list(methods),
        **{key: ("optimiser", [each[key] for each in methods.values()]) for key in ("peak", "mu")},
    )


def lead(runs: xr.Dataset, over: str) -> tuple[float, float]:
    """Momentum's lead in final validation accuracy, in points, and its 95% Student margin.

    The seeds are paired. Momentum "ends better" if the lead exceeds the margin. If it does not, a
    narrow network at peaks tuned for a wide one cannot contradict the poster: that is "not tested".
    """
    accuracy = 100 * runs.validation_accuracy.isel(epoch=-1)
    each = (accuracy.sel(optimiser="momentum") - accuracy.sel(optimiser=over)).values
    return float(each.mean()), float(stats.t.ppf(0.975, each.size - 1) * stats.sem(each))


def compared(opening: xr.Dataset) -> xr.Dataset:
    """Rounding can change a prediction, and with it an accuracy."""
    return opening[["training_loss"]]
