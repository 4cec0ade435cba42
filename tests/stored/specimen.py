"""An experiment that keeps work in each way that a recording can: a part, a sweep and ResNet-9.

Its numbers come from no random generator, so they are the same on every machine.
"""

import torch
import xarray as xr
from torch import nn

from nsdm_book.subjects.heavy_ball import train
from nsdm_book.subjects.images import Images
from nsdm_book.subjects.resnets import resnet9
from nsdm_lib import Problem, sweep

SCALES = {"live": {"epochs": 2}, "book": {"epochs": 4}}


def values(*shape):
    return ((torch.arange(torch.Size(shape).numel()) ** 2 % 17 - 8) / 8).view(shape)


def filled(model):
    size = sum(p.numel() for p in model.parameters())
    nn.utils.vector_to_parameters(values(size) / 2, model.parameters())
    return model


def problem():
    layers = nn.Linear(3, 4, bias=False), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 1)
    x, y = values(14, 4).split([3, 1], dim=1)
    return Problem(filled(nn.Sequential(*layers)), x[:10], y[:10], nn.MSELoss(), (x[10:], y[10:]))


def small_sweep(out, norm="l2", **options):
    """Each run pauses after 64 of its 100 steps."""
    return sweep(problem(), 2e-4, [0, 0.9], 100, norm, every=40, max_lag=3, out=out, **options)


def run(workspace, *, epochs):
    part = workspace.part("part", lambda: xr.Dataset({"squares": ("n", [0, 1, 4, 9])}))
    runs = small_sweep(workspace.folder("sweep"), progress=False)
    images = Images(values(8, 3, 8, 8), torch.arange(8))
    recipe = {"peak": 0.01, "mu": 0.9, "rising_epochs": 1, "batch_size": 8, "weight_decay": 5e-4}
    history = train(
        *(filled(resnet9(width=1)), images, images),
        **recipe,
        epochs=epochs,
        augment=False,
        seed=0,
        checkpoint=workspace.folder("resnet9.safetensors"),
    )
    return xr.merge([part, runs[["loss"]], history])
