"""Signum and Muon on the MLP at five momenta (the paper's Figures 6 and 7)."""

from typing import Any

import xarray as xr

from nsdm_book.subjects.copies import swept_copies, window_means
from nsdm_book.subjects.stacking import over
from nsdm_book.subjects.workspace import Workspace
from nsdm_lib import half_period, tail
from nsdm_lib.diagnostics.ratios import buffer_ratio

_BOOK = {
    "samples": 4096,
    "copies": 5,
    "optimisers": {
        "Signum": {"norm": "linf", "lr": 1e-3},
        "Muon": {"norm": "spectral", "lr": 1e-2},
    },
    "momenta": [0, 0.5, 0.9, 0.95, 0.99],
    "steps": 8000,
    "every": 199,
    "max_lag": 12,
    "window": 40,
    "tie": 0.01,
}
SCALES = {
    "live": _BOOK | {"samples": 256, "copies": 1, "momenta": [0, 0.9], "steps": 400},
    "book": _BOOK,
}
OPENING = {"copies": 1, "momenta": [0, 0.9], "steps": 4, "every": 0, "max_lag": 1, "window": 2}


def run(
    workspace: Workspace,
    *,
    optimisers: dict[str, dict[str, Any]],
    window: int,
    tie: float,
    **options: Any,
) -> xr.Dataset:
    """Sweeps over (`optimiser`, `nudge`, `momentum`), with means over each `window` of steps.

    `half_period` counts lags within `tie` as equal, and `buffer_ratio` is taken at it. Single steps
    give that ratio's `late_buffer_ratio` over `quantile`; the `least_gain` and `most_gain` over the
    first momentum, in the last tenth; and `stalled_at`, from which the gradient has period two.
    """

    def summary(runs: xr.Dataset) -> xr.Dataset:
        k = half_period(runs, tie)
        runs["buffer_ratio"] = buffer_ratio(
            runs.momentum, runs.gradient_norm, runs.momentum_norm, k
        )
        gains = tail(runs.loss.isel(momentum=0, drop=True) / runs.loss, 0.1)
        moving = runs.flip_ratio.sel(lag=2, method="nearest", drop=True) > 1e-4
        means = window_means(runs[["loss", "flip_ratio", "buffer_ratio"]], window)
        probes = runs[["sharpness_ratio", "stability_ratio", "sharpness_converged"]]
        return (
            means.assign(probes)
            .assign(
                half_period=k,
                late_buffer_ratio=tail(runs.buffer_ratio).quantile([0.1, 0.5, 0.9], "step"),
                least_gain=gains.min("step"),
                most_gain=gains.max("step"),
                stalled_at=runs.step.where(moving).max("step") + 1,
            )
            .drop_vars("lr")
        )

    def copies(name: str) -> xr.Dataset:
        return swept_copies(workspace, name, summary, **optimisers[name], **options, taus=[1])

    return over("optimiser", list(optimisers), copies)


def compared(opening: xr.Dataset) -> xr.Dataset:
    """Rounding can turn a sign or a weak singular direction, which the loss hardly feels."""
    return opening[["loss"]]
