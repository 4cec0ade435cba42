"""Figures of the chapter on ResNet-20."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from nsdm_lib.presentation.figures.diagnostics import draw_curves, momentum_legend
from nsdm_lib.presentation.style import GUIDE, panels

CHANCE = np.log(10)  # the cross-entropy of a uniform guess among ten classes


def curves(runs: xr.Dataset, *names: str, **limits: tuple[float, float]) -> Figure:
    """The named variables against the step, two to a row, with the axis `limits` of any of them."""
    figure, grid = panels(len(names) // 2, 2, sharex=True, squeeze=False)
    for axes, name in zip(grid.flat, names, strict=True):
        draw_curves(axes, runs, name)
        if name == "loss":
            axes.set(title="Training loss")
        if name == "validation_loss":
            axes.set_yscale("linear")
            axes.axhline(CHANCE, **GUIDE)
        if name in limits:
            axes.set_ylim(limits[name])
    for axes in grid[-1]:
        axes.set_xlabel("step $t$")
        axes.locator_params("x", nbins=4)
    momentum_legend(figure, grid[0, 0])
    return figure
