"""The paper's Figures 2 to 4, on five seeds at three sizes of the data set."""

from typing import Any

import xarray as xr

from nsdm_book.subjects.experiments import edge_of_stability
from nsdm_book.subjects.settings import ONE_SETTING, SETTINGS, in_every_setting
from nsdm_book.subjects.workspace import Workspace

_BOOK = SETTINGS | {
    "momenta": [0, 0.5, 0.8, 0.9, 0.95, 0.99, 0.995, 0.999],
    "taus": [*range(1, 9), 16, 32, 64, 96, 128, 1024],
    "lengths": [[1e-3, 40_000], [8e-3, 20_000]],  # each step size, with its steps
    "windows": 200,
    "probes": 20,
}
OPENING = ONE_SETTING | {"momenta": [0, 0.9], "lengths": [[8e-3, 20]], "windows": 2, "probes": 2}
# Only the start of the runs at the smaller step, but with a probe every 200 steps, as in the paper.
_ONSETS = {"lengths": [[1e-3, 8000]], "windows": 40, "probes": 40, "taus": [1]}
SCALES = {"live": _BOOK | OPENING, "book": _BOOK, "onsets": _BOOK | _ONSETS}


def run(
    workspace: Workspace, *, lengths: list[list[Any]], windows: int, probes: int, **options: Any
) -> xr.Dataset:
    """What `edge_of_stability` records, over (`lr`, `samples`, `seed`).

    Its `step` and `probe` are shares of the run, so that the step sizes have them in common.
    """

    def at(lr: float, steps: int) -> xr.Dataset:
        own: dict[str, Any] = options | {"lr": lr, "steps": steps, "copies": 1}
        own |= {"window": steps // windows, "every": steps // probes}
        runs = in_every_setting(workspace, str(lr), edge_of_stability.run, **own)
        runs = runs.squeeze("nudge", drop=True)
        runs = runs.assign_coords(step=(runs.step + 0.5) / steps, probe=runs.probe / steps)
        return runs.drop_vars("lr").assign(steps=steps).expand_dims(lr=[lr])

    return xr.concat([at(*length) for length in lengths], "lr", join="override")


def compared(opening: xr.Dataset) -> xr.Dataset:
    """What rounding leaves alone."""
    return opening[["loss", "sharpness"]]
