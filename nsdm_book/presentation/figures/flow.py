"""Figures of the continuous flow, beside NormGD-M."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nsdm_book.presentation.style import (
    BLUE,
    GREY,
    GUIDE,
    INK,
    ORANGE,
    RED,
    SIMULATION,
    THEORY,
    beta_colour,
    panels,
)
from nsdm_book.subjects import valley
from nsdm_book.subjects.flow import energy_drift

_BAND = {"color": GREY, "alpha": 0.25, "linewidth": 0}


def lanes(flows: Sequence[xr.Dataset], eta: float) -> Figure:
    """For each flow in the valley L = b = 1, its path and NormGD-M's at step η and the same τ."""
    figure, rows = panels(len(flows), 1, height=4.6, sharex=True, sharey=True)
    for axes, exact in zip(rows, flows, strict=True):
        (x, y), tau, end = exact.weights.values.T, exact.tau.item(), exact.time.values[-1]
        beta = 1 - eta / tau
        run = valley.orbit(eta, beta, x[0], round(end / eta))
        reached = eta * np.cumsum([0, *run.speed])
        axes.plot(reached, run.z, color=beta_colour(beta), linewidth=1.6)
        axes.plot(y, x, color=INK, label="the flow", **THEORY)
        axes.plot(y[-1], x[-1], "o", color=INK, fillstyle="none", markersize=10)
        axes.plot(reached[-1], run.z[-1], "o", color=RED, zorder=4)
        axes.set_title(f"τ = {tau:g}, so β = {beta:.3g}: the steps reach y = {reached[-1]:.0f}")
        axes.set(xlim=(-3, end + 3), ylim=(-7, 7), ylabel="across, $x$")
    rows[0].legend(loc="upper right", borderaxespad=0)
    rows[-1].set_xlabel("along the floor, $y$")
    return figure


def convergence(live: xr.Dataset) -> Figure:
    """The distance from NormGD-M's last weights to the flow's, against the step size."""
    figure, axes = panels(height=3.0)
    for tau, colour in zip(live.tau.values, (BLUE, ORANGE), strict=True):
        axes.loglog(live.lr, live.distance.sel(tau=tau), "o-", color=colour, label=f"τ = {tau:g}")
    slope = 0.7 * live.distance.isel(lr=0).min() * live.lr / live.lr[0]
    axes.plot(live.lr, slope, color=INK, label="proportional to η", **THEORY)
    _step_sizes(axes, live.lr)
    axes.set_ylabel("distance to the flow")
    axes.legend()
    return figure


def band(recorded: xr.Dataset, inside: Sequence[float]) -> Figure:
    """Figure 5: the flows' losses over the second half, and the final losses of flow and steps."""
    figure, (left, right) = panels(1, 2, height=3.9, sharey=True)
    lr = recorded.lr.max().item()
    late = recorded.sel(time=slice(recorded.time[-1] / 2, None), lr=lr)
    final = late.isel(time=-1)
    right.axhspan(final.loss.sel(tau=inside).min(), final.loss.sel(tau=inside).max(), **_BAND)
    right.loglog(final.tau, final.loss, color=GREY, **THEORY)
    right.plot(final.tau, final.stepped_loss, color=GREY, **SIMULATION)
    for tau in recorded.tau.values:
        colour, end = beta_colour(1 - lr / tau), final.sel(tau=tau)
        label = f"τ = {tau:g} (β = {1 - lr / tau:g})"
        left.plot(late.time, late.loss.sel(tau=tau), color=colour, label=label, linewidth=1.4)
        right.plot(tau, end.loss, "o", color=colour, markerfacecolor="white", zorder=4)
        right.plot(tau, end.stepped_loss, "o", color=colour, zorder=4)
    left.set(xlabel="time $t$", ylabel="loss", title="The flow")
    right.set(xlabel="memory $τ$", title=f"At the end, T = {final.time.item():g}")
    right.legend(
        [
            Line2D([], [], color=GREY, marker="o", **SIMULATION),
            Line2D([], [], color=GREY, marker="o", markerfacecolor="white", **THEORY),
        ],
        [f"steps of η = {lr:g}", "the flow"],
        loc="upper right",
    )
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def parting(recorded: xr.Dataset, tau: float) -> Figure:
    """The loss of the flow and of NormGD-M at one τ, and their ratio."""
    figure, (left, right) = panels(1, 2)
    lr = recorded.lr.max().item()
    run, beta = recorded.sel(tau=tau, lr=lr), 1 - lr / tau
    colour = beta_colour(beta)
    left.semilogy(run.time, run.stepped_loss, color=colour, label=f"steps, β = {beta:g}")
    left.plot(run.time, run.loss, color=INK, label="the flow", **THEORY)
    left.set(xlabel="time $t$", ylabel="loss", ylim=(4e-5, 0.3), title="Both losses")
    left.legend(loc="upper right")
    right.axhline(1, **GUIDE)
    right.semilogy(run.time, run.stepped_loss / run.loss, color=colour, linewidth=1.2)
    right.set(xlabel="time $t$", ylabel="steps' loss / flow's loss", ylim=(0.5, 100))
    right.set_yticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
    right.minorticks_off()
    right.set_title("The price of the steps")
    return figure


def refinement(refined: xr.Dataset) -> Figure:
    """The final loss and the flip ratio of NormGD-M as η shrinks at fixed τ."""
    figure, (left, right) = panels(1, 2)
    final = refined.isel(time=-1)
    for tau, colour in zip(final.tau.values, (BLUE, ORANGE), strict=True):
        run = final.sel(tau=tau)
        left.loglog(run.lr, run.stepped_loss, "o-", color=colour, label=f"τ = {tau:g}")
        left.axhline(run.loss, color=colour, **THEORY)
        right.semilogx(run.lr, run.flip_ratio, "o-", color=colour)
    left.set(ylabel=f"loss at T = {final.time.item():g}", title="The final loss")
    right.set(ylabel="flip ratio $R$, late mean", ylim=(-0.04, 1.04), title="The zigzag")
    left.legend()
    for axes in left, right:
        _step_sizes(axes, final.lr)
    return figure


def solver_check(loose: xr.Dataset, tight: xr.Dataset) -> Figure:
    """The gradient's length and the drift in energy of one flow, solved to two tolerances."""
    figure, (left, right) = panels(1, 2)
    for run, colour, label in (loose, RED, "the paper's tolerances"), (tight, BLUE, "10× tighter"):
        left.semilogy(run.time, run.gradient_norm, color=colour, linewidth=1, label=label)
        right.plot(run.time, 1e6 * energy_drift(run), color=colour)
    left.set(xlabel="time $t$", ylabel="$‖∇f‖$", title="The gradient")
    right.set(xlabel="time $t$", ylabel="drift, in millionths", title="Energy from nowhere")
    left.legend(loc="upper right")
    return figure


def _step_sizes(axes: Axes, lrs: xr.DataArray) -> None:
    axes.set_xticks(lrs, [f"{1000 * lr:g}" for lr in lrs.values])
    axes.set_xticks([], minor=True)
    axes.set_xlabel("step size $η$, in thousandths")
