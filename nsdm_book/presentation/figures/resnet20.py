"""Figures of the chapter on ResNet-20."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nsdm_book.presentation.figures import diagnostics
from nsdm_book.presentation.style import GUIDE

CHANCE = np.log(10)  # the cross-entropy of a uniform guess among ten classes


def curves(runs: xr.Dataset, *names: str, **limits: tuple[float, float]) -> Figure:
    """The named variables against the step, two to a row, with the axis `limits` of any of them."""
    figure = diagnostics.curves(runs, *names)
    for axes, name in zip(figure.axes, names, strict=True):
        if name == "loss":
            axes.set(title="Training loss")
        if name == "validation_loss":
            axes.set_yscale("linear")
            axes.axhline(CHANCE, **GUIDE)
        if name in limits:
            axes.set_ylim(limits[name])
    for line in figure.findobj(Line2D):
        if line.get_label() == "β = 0.95":  # whose colour and curve are both close to 0.9's
            line.set_linestyle("dashed")
    return figure
