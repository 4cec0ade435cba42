"""The paper's numbers beside ours, in every setting."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from nsdm_book.presentation.style import BLUE, INK, THEORY, panels


def spreads(found: Mapping[str, tuple[xr.DataArray, float]]) -> Figure:
    """For each title: our values over (`samples`, `seed`) as dots, and the paper's as a line."""
    figure, grid = panels(1, len(found), height=3.0, squeeze=False)
    for axes, (title, (values, theirs)) in zip(grid.flat, found.items(), strict=True):
        values = values.transpose("samples", "seed")
        places = np.arange(len(values))
        aside = np.linspace(-0.16, 0.16, values.sizes["seed"])
        dots = axes.plot(places[:, None] + aside, values, "o", color=BLUE, markersize=5)
        line = axes.axhline(theirs, color=INK, **THEORY)
        axes.set(title=title, xlabel="samples", yscale="log", xlim=(-0.5, len(values) - 0.5))
        axes.set_xticks(places, [f"{size:,}" for size in values.samples.values])
        low, high = min(values.min().item(), theirs), max(values.max().item(), theirs)
        margin = (high / low) ** 0.1
        axes.set_ylim(low / margin, high * margin)
        axes.yaxis.set_major_locator(LogLocator(subs=[1] if high > 30 * low else [1, 1.5, 2, 3]))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter("{x:,.10g}")
    figure.legend([dots[0], line], ["one seed", "the paper"], loc="outside upper center", ncols=2)
    return figure
