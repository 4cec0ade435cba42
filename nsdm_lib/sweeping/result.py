"""The dataset that a finished sweep amounts to."""

import numpy as np
import xarray as xr

from nsdm_lib.diagnostics.log import Log, Probe
from nsdm_lib.sweeping.checkpoint import Progress
from nsdm_lib.sweeping.plan import Plan
from nsdm_lib.sweeping.run import State

# A sweep has these as coordinates, or knows them beforehand.
LEFT_OUT = ["lr", "momentum", "products", "probe_loss", "gradient_scale", "step_length"]


def as_dataset(progress: Progress) -> xr.Dataset:
    """The runs over (`lr`, `momentum`). Whatever follows a divergence is NaN."""
    plan, validated = progress.plan, progress.objective.problem.validation is not None
    each = [_one_run(state, log, plan) for state, log in progress.runs]
    grid, runs = (len(plan.lrs), len(plan.momenta)), each[0].coords.to_dataset()
    for name, first in each[0].items():
        if validated or "validation" not in str(name):
            values = np.reshape([run[name].values for run in each], grid + first.shape)
            runs[name] = ("lr", "momentum", *first.dims), values
    return runs.assign_coords(lr=plan.lrs, momentum=plan.momenta).assign_attrs(
        each[0].attrs,
        norm=plan.norm,
        seed=plan.seed,
        compiled=int(plan.compiled),
        threads=plan.threads,
        full_batch=int(not progress.identity.random),
        cpu_seconds=sum(state.cpu_seconds for state, _ in progress.runs),
    )


def _one_run(state: State, log: Log, plan: Plan) -> xr.Dataset:
    due = range(0, plan.steps, plan.every) if plan.every else range(0)
    run = log.dataset(plan.steps, [*log.probes, *map(Probe, due[len(log.probes) :])])
    tensors, taus = state.tensors, np.array(plan.taus, dtype=int)
    pairs = np.nan if state.diverged else plan.steps - taus
    return run.drop_vars(LEFT_OUT).assign(
        displacement=xr.DataArray(tensors["displacement"].numpy() / pairs, {"tau": taus}),
        final_loss=float(tensors.get("final_loss", np.nan)),
        final_validation_loss=float(tensors.get("final_validation_loss", np.nan)),
        diverged_at=float(state.step) if state.diverged else np.nan,
        weights=("parameter", tensors["weights"].numpy()),
    )
