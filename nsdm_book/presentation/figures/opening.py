"""Figures of the opening page."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nsdm_book.presentation.figures.valley_view import draw_walk
from nsdm_book.presentation.style import GUIDE, beta_colour, panels
from nsdm_book.subjects.valley import Orbit, orbit

STEPS, START = 30, 3.0
_LENGTH = 295


def run(step_size: float, beta: float) -> Orbit:
    """The run that the figures show, in the valley with L = b = 1, where ρ is the step size."""
    return orbit(step_size, beta, START, STEPS)


def _lane(axes: Axes, step_size: float, beta: float, name: str) -> None:
    """One run, named, on bare axes."""
    reached = draw_walk(axes, run(step_size, beta), step_size, beta, _LENGTH)
    colour = beta_colour(beta)
    axes.set_title(name, color=colour, fontsize=13, fontweight="bold")
    axes.set_title(f"travels {reached:.0f}", loc="right", color=colour, fontsize=13)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def race(step_size: float, beta: float) -> Figure:
    """The same steps down the same valley, without momentum and with it."""
    figure, (upper, lower) = panels(2, 1, height=4.0)
    _lane(upper, step_size, 0.0, "Without momentum")
    _lane(lower, step_size, beta, f"With momentum {beta:g}")
    lower.set_xticks(range(0, _LENGTH, 50))
    lower.set_xlabel("distance down the valley  →", fontsize=12)
    return figure


def speed_limits(step_sizes: np.ndarray, progress: np.ndarray, momenta: Sequence[float]) -> Figure:
    """Long-run progress per step, over (momentum, step size), against the step size."""
    figure, axes = panels()
    axes.axline((0, 0), slope=1, **GUIDE)
    axes.text(6.4, 6.9, "the whole step\ngoes downhill", ha="right")
    for beta, curve in zip(momenta, progress, strict=True):
        _named_curve(axes, step_sizes, curve, beta)
    axes.set(xlabel="step size", ylabel="progress per step", xlim=(0, 10), ylim=(0, 10))
    return figure


def training(runs: xr.Dataset) -> Figure:
    """The loss of each run of a sweep, above its flip ratio from one step to the next."""
    figure, (loss, reversal) = panels(2, 1, height=4.4, sharex=True, height_ratios=[2, 1])
    for beta in runs.momentum.values:
        one = runs.sel(momentum=beta, lag=1)
        _named_curve(loss, one.step.values, one.loss.values, beta)
        reversal.plot(one.step, one.flip_ratio, color=beta_colour(beta), linewidth=1.2)
    loss.set(ylabel="training loss", yscale="log", xlim=(0, runs.sizes["step"]))
    reversal.set(xlabel="step", ylabel="gradient", ylim=(-0.05, 1.05))
    reversal.set_yticks([0, 1], ["steady", "reverses"])
    return figure


def _named_curve(axes: Axes, x: np.ndarray, y: np.ndarray, beta: float) -> None:
    name, colour = f"momentum {beta:g}" if beta else "no momentum", beta_colour(beta)
    axes.plot(x, y, color=colour, zorder=3 - beta)
    end = (x[-1], y[-1])
    axes.annotate(name, end, (6, 0), textcoords="offset points", va="center", color=colour)
