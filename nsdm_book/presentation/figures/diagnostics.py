"""Any of a sweep's variables against the step."""

import xarray as xr
from matplotlib.figure import Figure

from nsdm_book.presentation.style import panels
from nsdm_lib.plot import draw_curves, momentum_legend, step_axis


def curves(runs: xr.Dataset, *names: str) -> Figure:
    """The named variables of every run against the step, two to a row."""
    figure, grid = panels(len(names) // 2, 2, sharex=True, squeeze=False)
    for axes, name in zip(grid.flat, names, strict=True):
        draw_curves(axes, runs, name)
    for axes in grid[-1]:
        step_axis(axes)
    momentum_legend(figure, grid[0, 0])
    return figure
