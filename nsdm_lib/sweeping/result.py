"""The dataset that a finished sweep amounts to."""

import numpy as np
import xarray as xr

from nsdm_lib.diagnostics.log import Log, Probe
from nsdm_lib.sweeping.checkpoint import Progress
from nsdm_lib.sweeping.plan import Plan
from nsdm_lib.sweeping.run import State

# A sweep has these as coordinates, or knows them beforehand.
LEFT_OUT = ["lr", "momentum", "products", "gradient_scale", "step_length"]
OF_EQUATION_1 = ["momentum_norm", "buffer_ratio", "sharpness_ratio"]


def as_dataset(progress: Progress) -> xr.Dataset:
    """The runs over (`lr`, `momentum`, `seed`). Whatever follows a divergence is NaN."""
    plan, validated = progress.plan, progress.objective.problem.validation is not None
    each = [_one_run(state, log, plan) for state, log in progress.runs]
    axes: dict[str, list] = {"lr": plan.lrs, "momentum": plan.momenta, "seed": plan.seeds}
    grid, runs = tuple(map(len, axes.values())), each[0].coords.to_dataset()
    for name, first in each[0].items():
        if validated or "validation" not in str(name):
            values = np.reshape([run[name].values for run in each], grid + first.shape)
            runs[name] = (*axes, *first.dims), values
    facts = {"batch_size": plan.batch_size, "no_ratio": progress.no_ratio}
    return runs.assign_coords(axes).assign_attrs(
        each[0].attrs | {name: value for name, value in facts.items() if value},
        norm=plan.norm,
        compiled=int(plan.compiled),
        threads=plan.threads,
        full_batch=int(not (progress.identity.random or plan.batch_size)),
        cpu_seconds=sum(state.cpu_seconds for state, _ in progress.runs),
    )


def _one_run(state: State, log: Log, plan: Plan) -> xr.Dataset:
    run = log.dataset(plan.steps, [*log.probes, *map(Probe, plan.probed[len(log.probes) :])])
    tensors, taus = state.tensors, np.array(plan.taus, dtype=int)
    pairs = np.nan if state.diverged else plan.steps - taus
    idle = LEFT_OUT + OF_EQUATION_1 * plan.own_optimizer + ["probe_loss"] * (not plan.batch_size)
    return run.drop_vars(idle).assign(
        displacement=xr.DataArray(tensors["displacement"].numpy() / pairs, {"tau": taus}),
        final_loss=float(tensors.get("final_loss", np.nan)),
        final_validation_loss=float(tensors.get("final_validation_loss", np.nan)),
        diverged_at=float(state.step) if state.diverged else np.nan,
        weights=("parameter", tensors["weights"].numpy()),
    )
