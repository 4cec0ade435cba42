"""Figures of the chapter on ResNet-9."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from nsdm_book.presentation.style import INK, RED, THEORY, beta_colour, panels

NAMES = {"plain": "plain SGD", "momentum": "momentum", "control": "control"}
COLOURS = {"plain": beta_colour(0), "momentum": beta_colour(0.9), "control": RED}


def _seed_bands(axes: Axes, values: xr.DataArray) -> None:
    """Each method's mean over the seeds, inside their range. A diverged seed ends the curve."""
    for method in values.optimiser.values:
        runs, colour = values.sel(optimiser=method), COLOURS[method]
        label = f"{NAMES[method]}, peak {runs.peak.item():.3g}"
        axes.plot(runs.epoch, runs.mean("seed", skipna=False), color=colour, label=label)
        low, high = runs.min("seed"), runs.max("seed")
        axes.fill_between(runs.epoch, low, high, color=colour, alpha=0.18, linewidth=0)
    axes.set_xlabel("epoch")


def training_curves(
    runs: xr.Dataset, losses: tuple[float, float] | None = None, log_epochs: bool = False
) -> Figure:
    """Training loss, between the limits `losses` if given, and validation accuracy."""
    figure, (left, right) = panels(1, 2, height=3.5, sharex=True)
    _seed_bands(left, runs.training_loss)
    _seed_bands(right, runs.validation_accuracy)
    if log_epochs:
        left.set_xscale("log")
        left.xaxis.set_major_formatter("{x:g}")
    low, high = losses or (runs.training_loss.min(), runs.training_loss.max())
    scale = "linear" if high < 10 * low else "log"
    left.set(title="Training loss", ylabel="cross-entropy", yscale=scale, ylim=losses)
    if losses:  # Labels of one width, whichever scale a slider shows.
        left.yaxis.set_major_formatter("{x:.2f}")
    right.set(title="Validation accuracy", ylim=(0, 1))
    right.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def two_updates(step_sizes: NDArray[np.float64], mu: float) -> Figure:
    """A schedule, and the share of the last move that each form of momentum repeats."""
    figure, (left, right) = panels(1, 2, height=2.8, sharex=True)
    steps = np.arange(len(step_sizes))
    left.plot(steps, step_sizes, color=INK)
    left.set(title="The schedule", xlabel="step $k$", ylabel=r"step size $\eta_k$")
    repeated = mu * step_sizes[1:] / step_sizes[:-1]
    right.plot(
        steps[1:], repeated, color=beta_colour(mu), label=r"PyTorch: $\mu\,\eta_k/\eta_{k-1}$"
    )
    right.axhline(mu, color=INK, label=r"the poster: $\mu$", **THEORY)
    right.set(title="Share of the last move repeated", xlabel="step $k$", ylim=(0, None))
    right.legend(loc="upper right")
    return figure
