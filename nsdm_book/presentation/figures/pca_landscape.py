"""Figures for streaming PCA's landscape and its ODE."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from numpy.typing import ArrayLike

from nsdm_book.presentation.style import GREY, INK, THEORY, beta_colour, panels
from nsdm_book.subjects.pca import CovarianceStream, simulate
from nsdm_book.subjects.pca.estimates import Estimate
from nsdm_book.subjects.pca.streams import Array
from nsdm_book.subjects.pca.theory import ode_solution

_STREAM = CovarianceStream(np.diag([4, 3, 1]))
_STARTS = np.array([[0.02, 0.35, 1], [0.06, 0.25, 1], [0.1, 0.17, 1], [0.2, 0.06, 1]])
_HORIZON = 7.0
# Rows: the page's right, the page's top, and towards the reader.
_VIEW = np.array([[1, -1, 0], [-1, -1, 2], [1, 1, 1]]) / np.sqrt([[2], [6], [3]])


def sphere(lr: float, momentum: float) -> Figure:
    """Runs on the sphere in three dimensions and against time, with the ODE's solutions."""
    steps = round(_HORIZON / lr)
    runs = simulate(
        _STREAM, _STARTS, lr, momentum, steps=steps, runs=len(_STARTS), every=steps // 3000
    )
    times = lr * runs.step.values
    figure, (globe, clock) = panels(1, 2, height=3.7, width_ratios=[3, 2])
    _landscape(globe)
    solid = {"color": beta_colour(momentum), "linewidth": 1.1}
    for start, path in zip(_STARTS, runs.values.swapaxes(0, 1), strict=True):
        # Stop soon after arrival: all later steps would only blot the minimum out.
        journey = times <= _HORIZON * (1 - momentum)
        limit = ode_solution(_STREAM, start, times, momentum)
        globe.plot(*_visible(path[journey]), **solid)
        globe.plot(*_visible(limit[journey]), color=INK, **THEORY | {"linewidth": 1})
    start, path = _STARTS[0], runs.values[:, 0]
    clock.plot(times, path[:, 0] ** 2, label="a run", **solid)
    limit = ode_solution(_STREAM, start, times, momentum)
    clock.plot(times, limit[:, 0] ** 2, color=INK, label="the ODE", **THEORY)
    clock.set(xlabel=r"time $t=\eta k$", ylabel="$v_1^2$", xlim=(0, _HORIZON), ylim=(-0.03, 1.25))
    clock.set(title="The leftmost path, in time", yticks=[0, 0.5, 1])
    clock.legend(loc="upper left", ncols=2, columnspacing=1, handlelength=1.4)
    return figure


def convergence(
    runs: xr.DataArray,
    times: Array,
    limit: Array,
    lrs: ArrayLike,
    distances: Mapping[float, Estimate],
) -> Figure:
    """One ensemble about the ODE's solution, and the distance from it against the step size."""
    figure, (left, right) = panels(1, 2)
    low, high = np.quantile(runs, [0.05, 0.95], axis=1)
    for j in range(runs.sizes["component"]):
        (line,) = left.plot(times, runs[:, 0, j], linewidth=1.1, label=f"$v_{j + 1}$")
        left.fill_between(times, low[:, j], high[:, j], color=line.get_color(), alpha=0.18, lw=0)
    left.plot(times, limit, color=INK, **THEORY)
    left.set(xlabel=r"time $t=\eta k$", ylabel="component", title="An ensemble and its limit")
    left.legend(loc="center right", ncols=2, columnspacing=0.8, handlelength=1.2)
    lrs = np.asarray(lrs)
    for mu, (value, error) in distances.items():
        right.errorbar(lrs, value, 2 * error, fmt="o", ms=4, c=beta_colour(mu), label=f"μ = {mu}")
        guide = np.exp(np.log(value / np.sqrt(lrs)).mean()) * np.sqrt(lrs)
        right.plot(lrs, guide, color=INK, **THEORY)
    right.set(xscale="log", yscale="log", xlabel=r"step size $\eta$", ylabel="greatest distance")
    right.set_title("The rate of convergence")
    right.legend()
    return figure


def _visible(points: Array) -> tuple[Array, Array]:
    """Page coordinates, with gaps where a point lies on the far side."""
    x, y, depth = _VIEW @ points.T
    return np.where(depth > 0, x, np.nan), y


def _landscape(axes: Axes) -> None:
    """The near half of the sphere, shaded by the objective, with its stationary points."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, 81)] * 2)
    points = np.stack([x, y, np.sqrt(np.clip(1 - x**2 - y**2, 0, None))], axis=-1) @ _VIEW
    objective = -(points**2) @ _STREAM.eigenvalues / (points**2).sum(axis=-1)
    outline = Circle((0, 0), 1, fill=False, color=GREY)
    axes.add_patch(outline)
    shading = axes.contourf(x, y, objective, np.linspace(-4, -1, 13), cmap="Greys_r", vmin=-9)
    shading.set_clip_path(outline)
    labels = {"minimum": (0.95, -1.0), "saddle": (-0.95, -1.0), "maximum": (0.72, 0.98)}
    leader = {"arrowstyle": "-", "color": GREY, "shrinkB": 4}
    for j, (name, place) in enumerate(labels.items()):
        point = tuple(_VIEW[:2, j])
        axes.plot(*point, "o", color="white", markeredgecolor=INK, zorder=5)
        axes.annotate(f"{name} $v^{{({j + 1})}}$", point, place, ha="center", arrowprops=leader)
    axes.set(xlim=(-1.3, 1.3), ylim=(-1.08, 1.12), aspect="equal", anchor="N")
    axes.set_title("Four paths on the sphere")
    axes.set_axis_off()
