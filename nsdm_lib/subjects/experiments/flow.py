"""The flow of Eq. 5 on the MLP, beside NormGD-M at the same τ (the paper's Figure 5)."""

from pathlib import Path

import joblib
import numpy as np
import xarray as xr

from nsdm_lib import Problem, sweep, teacher_student
from nsdm_lib.core.summaries import tail
from nsdm_lib.subjects.experiments import Workspace
from nsdm_lib.subjects.flow import flow

_PAPER = {
    "samples": 4096,
    "end": 20.0,
    "lr": 8e-3,
    "taus": [0.008, 0.016, 0.04, 0.08, 0.16, 0.8, 1.6],
    "refined_taus": [],
    "halvings": 0,
    "report_every": 5,
    "compiled": True,
}
_REFINED = {"refined_taus": [0.008, 0.16], "halvings": 4}
SCALES = {
    "live": _PAPER
    | _REFINED
    | {"samples": 256, "end": 1.0, "taus": [0.008, 0.16], "compiled": False},
    "book": _PAPER | _REFINED,
    "paper": _PAPER,
}


def run(
    workspace: Workspace,
    *,
    samples: int,
    end: float,
    lr: float,
    taus: list[float],
    refined_taus: list[float],
    halvings: int,
    report_every: int,
    compiled: bool,
) -> xr.Dataset:
    """The flow's record over (`tau`, `time`), and NormGD-M's at β = 1 − η/τ over (`tau`, `lr`).

    NormGD-M runs at `lr`, and for `refined_taus` at `halvings` halves of it; elsewhere its entries
    are NaN. They are `stepped_loss`, also over `time`; `flip_ratio`, a mean over the late half; and
    `distance`, from its last weights to the flow's.
    """
    problem = teacher_student(samples)
    problem.model.to(workspace.device)
    times = lr * np.append(np.arange(0, round(end / lr), report_every), round(end / lr))

    def compare(tau: float) -> xr.Dataset:
        exact = workspace.part(f"flow-{tau}", _solved, problem, tau, times, compiled)
        lrs = [lr / 2**k for k in range(1 + halvings * (tau in refined_taus))]
        runs = [
            _stepped(problem, exact, eta, workspace.folder(f"steps-{tau}-{eta}")) for eta in lrs
        ]
        return exact.drop_vars("weights").merge(xr.concat(runs, "lr"))

    # The long memories are the cheap ones, so an interruption finds the most of them finished.
    results = joblib.Parallel()(joblib.delayed(compare)(tau) for tau in sorted(taus, reverse=True))
    return xr.concat(results, "tau", join="outer").sortby(["tau", "lr"])


def _solved(problem: Problem, tau: float, times: np.ndarray, compiled: bool) -> xr.Dataset:
    exact = flow(problem, tau, times, compiled=compiled, keep_weights=True)
    return exact.assign(weights=exact.weights.isel(time=-1, drop=True))


def _stepped(problem: Problem, exact: xr.Dataset, lr: float, out: Path | None) -> xr.Dataset:
    """NormGD-M with step `lr`, at the τ and the times of the flow `exact`."""
    steps = np.rint(exact.time.values / lr).astype(int)
    momenta = [1 - lr / exact.tau.item()]
    run = sweep(
        problem,
        lr,
        momenta,
        steps[-1],
        every=0,
        max_lag=1,
        taus=[1],
        out=out,
        keep_weights=True,
        progress=out is not None,
    ).isel(momentum=0)
    return xr.Dataset(
        {
            "stepped_loss": ("time", np.append(run.loss, run.final_loss)[steps]),
            "flip_ratio": tail(run.flip_ratio).mean().item(),
            "distance": np.linalg.norm(run.weights.values - exact.weights.values),
        },
        coords={"lr": lr},
    )
