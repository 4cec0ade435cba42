"""NormGD-M on the MLP at eight momenta (the paper's Figures 2 to 4)."""

from typing import Any

import xarray as xr

from nsdm_book.subjects.copies import swept_copies, window_means
from nsdm_book.subjects.workspace import Workspace
from nsdm_lib import half_period, onset
from nsdm_lib.diagnostics.summaries import swing_onset

_BOOK = {
    "samples": 4096,
    "copies": 3,
    "momenta": [0, 0.5, 0.8, 0.9, 0.95, 0.99, 0.995, 0.999],
    "taus": [*range(1, 17), 24, 32, 48, 64, 128, 256, 512, 1024],
    "lr": 8e-3,
    "steps": 20_000,
    "every": 100,
    "window": 20,
}
SCALES = {
    "live": _BOOK | {"samples": 256, "copies": 1, "momenta": [0, 0.9], "steps": 400},
    "book": _BOOK,
    "small_step": _BOOK | {"lr": 1e-3, "steps": 40_000, "every": 200, "window": 40},
}
OPENING = {"copies": 1, "momenta": [0, 0.9, 0.999], "steps": 20, "every": 10, "window": 10}


def run(workspace: Workspace, *, window: int, **options: Any) -> xr.Dataset:
    """A sweep over (`nudge`, `momentum`), at lag 1, with means over each `window` of steps.

    What needs every step is found first: `half_period`, the step from which a run is `flipping`,
    and `buffer_onset`, the step at which the buffer ratio first comes near 1.
    """

    def summary(runs: xr.Dataset) -> xr.Dataset:
        first_lag = runs.sel(lag=1, drop=True)
        means = window_means(first_lag[["loss", "flip_ratio", "buffer_ratio"]], window)
        return means.merge(first_lag.drop_dims("step"), compat="override").assign(
            half_period=half_period(runs),
            flipping=swing_onset(first_lag.flip_ratio),
            buffer_onset=onset(runs.buffer_ratio.rename(step="probe")),
        )

    return swept_copies(workspace, "sweep", summary, **options)


def compared(opening: xr.Dataset) -> xr.Dataset:
    """Twenty steps have no half-period yet."""
    return opening.drop_vars("half_period")
