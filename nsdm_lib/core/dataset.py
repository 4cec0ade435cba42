"""From the norms that a run measured to the labelled dataset that sweeps and monitors return."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from nsdm_lib.core import ratios

# The dimensions of each measurement that is not over `step` alone.
DIMENSIONS = {
    "difference_norm": ("step", "lag"),
    "sharpness": ("probe",),
    "sharpness_converged": ("probe",),
    "validation_loss": ("probe",),
}


def diagnostics(
    measured: Mapping[str, ArrayLike],
    probes: ArrayLike,
    lr: Any,
    momentum: Any,
    runs: tuple[str, ...] = (),
) -> xr.Dataset:
    """Label measurements, and derive every ratio that they allow.

    `measured` holds `gradient_norm` from step 0 on, and `difference_norm`, ‖g_t − g_{t−lag}‖∗ from
    lag 1 on. It may hold `loss`, `momentum_norm`, and the variables over the steps in `probes`.
    For several runs, `runs` names the dimensions that come first in all of them. `lr` and
    `momentum` are numbers, or DataArrays over those or over `step`. A ratio of 0/0 is NaN.
    """
    run = xr.Dataset(
        {
            name: (runs + DIMENSIONS.get(name, ("step",)), np.asarray(data))
            for name, data in measured.items()
        }
    )
    run = run.assign_coords(
        step=np.arange(run.sizes["step"]),
        lag=np.arange(1, run.sizes["lag"] + 1),
        probe=np.asarray(probes, dtype=int),
    )

    def probed(value: Any) -> Any:
        if "step" in getattr(value, "dims", ()):
            return value.isel(step=run.probe).drop_vars("step", errors="ignore")
        return value

    gradient = run.gradient_norm
    earlier = xr.concat([gradient.shift(step=lag) for lag in run.lag.values], run.lag)
    run["flip_ratio"] = ratios.flip_ratio(run.difference_norm, gradient, earlier)
    if "momentum_norm" in run:
        run["buffer_ratio"] = ratios.buffer_ratio(momentum, gradient, run.momentum_norm)
    if "sharpness" in run and "momentum_norm" in run:
        run["sharpness_ratio"] = ratios.sharpness_ratio(probed(lr), run.sharpness, probed(gradient))
        run["stability_ratio"] = ratios.stability_ratio(
            probed(lr), probed(momentum), run.sharpness, probed(run.momentum_norm)
        )
    return run.drop_vars("difference_norm").transpose(*runs, "step", ...)
