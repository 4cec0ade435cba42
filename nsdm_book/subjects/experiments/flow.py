"""The flow of Eq. 5 on the MLP, beside NormGD-M at the same τ (the paper's Figure 5)."""

from pathlib import Path
from typing import Any

import joblib
import numpy as np
import xarray as xr

from nsdm_book.subjects.flow import flow
from nsdm_book.subjects.workspace import Workspace
from nsdm_lib import Problem, sweep, teacher_student
from nsdm_lib.diagnostics.summaries import tail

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
    "tight": _PAPER | {"taus": [0.16], "rtol": 1e-7, "atol": 1e-9},
    "second_seed": _PAPER | {"taus": [0.016, 0.04, 0.08], "seed": 1, "report_every": 25},
    "paper": _PAPER,
}
OPENING = {"end": 0.08, "taus": [0.16], "halvings": 1, "compiled": False}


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
    seed: int = 0,
    **solver: Any,
) -> xr.Dataset:
    """The flow's record over (`tau`, `time`), and NormGD-M's at β = 1 − η/τ over (`tau`, `lr`).

    NormGD-M runs at `lr`, and for `refined_taus` at `halvings` halves of it; elsewhere its entries
    are NaN. They are `stepped_loss`, also over `time`; `flip_ratio`, a mean over the late half; and
    `distance`, from its last weights to the flow's. `solver` holds options of `flow`.
    """
    problem = teacher_student(samples, seed=seed)
    problem.model.to(workspace.device)
    times = lr * np.append(np.arange(0, round(end / lr), report_every), round(end / lr))

    taus = sorted(taus)  # the longest work first, so that several processes finish together
    flows = joblib.Parallel()(
        joblib.delayed(workspace.part)(f"flow-{tau}", _solved, problem, tau, times, solver)
        for tau in taus
    )
    runs = joblib.Parallel()(
        joblib.delayed(_stepped)(problem, exact, eta, workspace.folder(f"steps-{tau}-{eta}"))
        for tau, exact in zip(taus, flows, strict=True)
        for eta in [lr / 2**k for k in range(1 + halvings * (tau in refined_taus))]
    )
    exact = xr.concat(flows, "tau").drop_vars("weights")
    return xr.merge([exact, *runs], join="outer", compat="no_conflicts")


def _solved(problem: Problem, tau: float, times: np.ndarray, solver: dict[str, Any]) -> xr.Dataset:
    exact = flow(problem, tau, times, keep_weights=True, **solver)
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
        }
    ).expand_dims(tau=[exact.tau.item()], lr=[lr])


def compared(opening: xr.Dataset) -> xr.Dataset:
    """The solver's count of steps can change with rounding."""
    return opening[["loss", "stepped_loss"]]
