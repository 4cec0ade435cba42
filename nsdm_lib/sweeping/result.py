"""The dataset that a finished sweep amounts to."""

import numpy as np
import xarray as xr

from nsdm_lib.diagnostics.log import Log, Probe
from nsdm_lib.sweeping.checkpoint import Progress
from nsdm_lib.sweeping.plan import Settings
from nsdm_lib.sweeping.run import State

# A sweep has these as coordinates, or knows them beforehand.
LEFT_OUT = ["lr", "momentum", "products", "probe_loss", "gradient_scale", "step_length"]


def as_dataset(progress: Progress, validated: bool) -> xr.Dataset:
    """The runs over (`lr`, `momentum`). Whatever follows a divergence is NaN."""
    settings = progress.settings
    each = [_one_run(state, log, settings) for state, log in progress.runs]
    grid, runs = (len(settings.lrs), len(settings.momenta)), each[0].coords.to_dataset()
    for name, first in each[0].items():
        if validated or "validation" not in str(name):
            values = np.reshape([run[name].values for run in each], grid + first.shape)
            runs[name] = ("lr", "momentum", *first.dims), values
    return runs.assign_coords(lr=settings.lrs, momentum=settings.momenta).assign_attrs(
        each[0].attrs,
        norm=settings.norm,
        seed=settings.seed,
        compiled=int(progress.arithmetic.compiled),
        threads=progress.arithmetic.threads,
        full_batch=int(not progress.identity.random),
        cpu_seconds=sum(state.cpu_seconds for state, _ in progress.runs),
    )


def _one_run(state: State, log: Log, settings: Settings) -> xr.Dataset:
    due = range(0, settings.steps, settings.every) if settings.every else range(0)
    run = log.dataset(settings.steps, [*log.probes, *map(Probe, due[len(log.probes) :])])
    tensors, taus = state.tensors, np.array(settings.taus, dtype=int)
    pairs = np.nan if state.diverged else settings.steps - taus
    return run.drop_vars(LEFT_OUT).assign(
        displacement=xr.DataArray(tensors["displacement"].numpy() / pairs, {"tau": taus}),
        final_loss=float(tensors.get("final_loss", np.nan)),
        final_validation_loss=float(tensors.get("final_validation_loss", np.nan)),
        diverged_at=float(state.step) if state.diverged else np.nan,
        weights=("parameter", tensors["weights"].numpy()),
    )
