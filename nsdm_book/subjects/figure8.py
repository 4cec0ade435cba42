"""The paper's Figure 8 at its own scale, with a stretch of one run again in single precision."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

import joblib
import xarray as xr

from nsdm_book.subjects.resnet_descent import Descent, Run
from nsdm_book.subjects.resnet_loss import ResNetLoss
from nsdm_book.subjects.workspace import Workspace
from nsdm_lib.diagnostics.summaries import EDGE, tail

SETTLING = 300  # the last steps of a stretch, on which it is judged
KEPT = 0.4  # of its first loss, a run that barely moves keeps; the paper's keeps 0.56
MEMORISED = 0.01  # the loss under which a run knows its images


class Stretch(TypedDict):
    """The steps from `start` to `stop` of the run with this `momentum`."""

    momentum: float
    start: int
    stop: int


def figure8(
    workspace: Workspace,
    loss: ResNetLoss,
    *,
    window: int,
    lr: float,
    momenta: Sequence[float],
    steps: int,
    cut_short: Mapping[str, int],
    probes: Sequence[int],
    repeated: Stretch | None,
    packed: bool = True,
) -> xr.Dataset:
    """The runs over `momentum`, with each `window` of steps thinned to its median.

    Single steps give each window's `worst_loss`, the last tenth's median `late_loss`, and
    `last_loss`. `cut_short` gives fewer steps to some momenta. The variables `repeated_*` hold any
    `repeated` stretch, unthinned, in each `precision`. A CPU is quicker with a network that is not
    `packed`.
    """
    start = Run.at_start(loss)

    def one_run(momentum: float) -> tuple[xr.Dataset, xr.Dataset]:
        quick, run = Descent(loss, lr, momentum, probes, single=not packed), start
        if repeated and momentum == repeated["momentum"]:
            run = quick(run, repeated["start"], workspace.folder("before.safetensors"))
            single = replace(quick, single=True)
            again = single(run, repeated["stop"], workspace.folder("single.safetensors"))
        until = min(steps, cut_short.get(f"{momentum:g}", steps))
        run = quick(run, until, workspace.folder(f"momentum-{momentum:g}.safetensors"))
        measured, stretch = quick.measured(run), xr.Dataset()
        if repeated and momentum == repeated["momentum"]:
            stretch = _side_by_side(measured, single.measured(again), repeated)
        return _thinned(measured, window), stretch

    runs, stretches = zip(*joblib.Parallel()(map(joblib.delayed(one_run), momenta)), strict=True)
    together = xr.concat(runs, "momentum", join="outer").assign_coords(momentum=list(momenta))
    return together.sortby("momentum").merge(xr.merge(stretches))


def on_two_cycle(flip_ratio: xr.DataArray) -> xr.DataArray:
    """Whether the gradient reverses after one step and is back after two, in the median.

    Each is allowed to miss by as much as the paper's band for a ratio that has reached 1.
    """
    typical, least = flip_ratio.median("step"), EDGE[0]
    return (typical.sel(lag=1, drop=True) >= least) & (typical.sel(lag=2, drop=True) <= 1 - least)


def regime(runs: xr.Dataset) -> xr.Dataset:
    """The numbers by which runs are in the regime of Figure 8, or are not. See `in_regime`."""
    plain = runs.sel(momentum=0, drop=True).dropna("step", how="all").dropna("probe", how="all")
    return xr.Dataset(
        {
            "sharpness_ratio": tail(plain.sharpness_ratio).median(),
            "flip_ratio": tail(plain.flip_ratio.sel(lag=1, drop=True)).median(),
            "kept": plain.late_loss / plain.loss[0].item(),
            "halfway": runs.loss.isel(step=slice(runs.sizes["step"] // 2)).min(),
        }
    )


def in_regime(found: xr.Dataset) -> bool:
    """Without momentum the run is at the edge and barely moves, and no run memorises early."""
    at_edge = EDGE[0] <= found.sharpness_ratio <= EDGE[1] and found.flip_ratio >= EDGE[0]
    return bool(at_edge and found.kept > KEPT and found.halfway > MEMORISED)


def _thinned(run: xr.Dataset, window: int) -> xr.Dataset:
    medians = run.coarsen(step=window).median()  # type: ignore[attr-defined]
    return medians.assign(
        worst_loss=run.loss.coarsen(step=window).max(),  # type: ignore[attr-defined]
        late_loss=tail(run.loss, 0.1).median(),
        last_loss=run.loss.isel(step=-1, drop=True),
    )


def _side_by_side(quick: xr.Dataset, single: xr.Dataset, stretch: Stretch) -> xr.Dataset:
    steps = slice(stretch["start"], stretch["stop"] - 1)
    both = [
        run.drop_dims("validated").sel(step=steps, probe=steps).drop_vars("gradient_error")
        for run in (quick, single)
    ]
    joined = xr.concat(both, "precision", join="outer").assign_coords(precision=["half", "single"])
    return joined.rename({name: f"repeated_{name}" for name in [*joined, "step", "probe"]})
