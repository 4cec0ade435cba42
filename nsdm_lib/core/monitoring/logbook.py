"""The scalars that a monitor has recorded, and the two forms in which it hands them out."""

import math
from array import array
from collections import defaultdict
from functools import partial

import numpy as np
import xarray as xr

from nsdm_lib.core import ratios
from nsdm_lib.core.dataset import diagnostics
from nsdm_lib.core.monitoring.probes import Probe

# What only some runs define. A history leaves out those that are NaN throughout.
OPTIONAL = ("loss", "lr", "momentum", "momentum_norm", "buffer_ratio")


class Logbook:
    """A few doubles for each step, and a `Probe` for some.

    A step has `gradient_norm`, `loss`, `lr`, `momentum` and `momentum_norm`, each NaN where it is
    not defined, and `eta`, which is `lr` if Eq. 1 holds in the measuring norm and NaN otherwise.
    """

    def __init__(self, max_lag: int) -> None:
        self._max_lag, self._differences = max_lag, array("d")
        self._columns: dict[str, array] = defaultdict(partial(array, "d"))
        self._probes: dict[int, Probe] = {}

    def __len__(self) -> int:
        return len(self._columns["loss"])

    def add(self, probe: Probe | None, **values: float) -> None:
        """Record the next step. Its norms must follow before anything is read."""
        if probe is not None:
            self._probes[len(self)] = probe
        for name, value in values.items():
            self._columns[name].append(value)

    def add_norms(self, gradient: float, momentum: float, differences: list[float]) -> None:
        """Record the norms of the first step that has none."""
        self._columns["gradient_norm"].append(gradient)
        self._columns["momentum_norm"].append(momentum)
        self._differences.extend(differences)

    def _eta(self, step: int) -> float:
        """The step size for a probe's ratios.

        Clipping multiplies the gradient, and with it the curvature that the optimizer feels.
        """
        scale = self._probes[step].gradient_scale
        return self._columns["eta"][step] * (1.0 if math.isnan(scale) else scale)

    def latest(self) -> dict[str, float]:
        """The finite values of the last step and the last probe, at a cost that does not grow."""
        if not len(self):
            return {}
        norms, now = self._columns["gradient_norm"], self._row(-1)
        values = {name: now[name] for name in ("gradient_norm", *OPTIONAL) if name in now}
        with np.errstate(all="ignore"):
            values["flip_ratio"] = ratios.flip_ratio(
                self._differences[-self._max_lag], now["gradient_norm"], norms[-min(2, len(self))]
            )
            values["buffer_ratio"] = ratios.buffer_ratio(
                now["momentum"], now["gradient_norm"], now["momentum_norm"]
            )
            if self._probes:
                step = next(reversed(self._probes))
                probe, then, eta = self._probes[step], self._row(step), self._eta(step)
                values |= {"probe": step, **probe._asdict()}
                values["sharpness_ratio"] = ratios.sharpness_ratio(
                    eta, probe.sharpness, then["gradient_norm"]
                )
                values["stability_ratio"] = ratios.stability_ratio(
                    eta, then["momentum"], probe.sharpness, then["momentum_norm"]
                )
        finite = {name: float(value) for name, value in values.items() if math.isfinite(value)}
        return {"step": len(self) - 1, **finite}

    def _row(self, step: int) -> dict[str, float]:
        return {name: np.float64(column[step]) for name, column in self._columns.items()}

    def dataset(self) -> xr.Dataset:
        """Everything, under the names of a sweep's dataset."""
        eta, lr, momentum = (
            xr.DataArray(np.array(self._columns[name]), dims="step")
            for name in ("eta", "lr", "momentum")
        )
        eta[list(self._probes)] = [self._eta(step) for step in self._probes]
        measured = {
            name: np.array(self._columns[name])
            for name in ("gradient_norm", "momentum_norm", "loss")
        }
        measured["difference_norm"] = np.array(self._differences).reshape(-1, self._max_lag)
        probed = dict(zip(Probe._fields, zip(*self._probes.values(), strict=True), strict=False))
        if probed:
            measured["sharpness"] = np.array(probed["sharpness"])
        run = diagnostics(measured, list(self._probes), eta, momentum)
        run = run.assign({name: ("probe", list(values)) for name, values in probed.items()})
        run = run.assign(lr=lr, momentum=momentum)
        optional = (*OPTIONAL, "sharpness_ratio", "stability_ratio")
        run = run.drop_vars([name for name in optional if name in run and run[name].isnull().all()])
        if "momentum" in run and (momentum == momentum[0]).all():  # as in one run of a sweep
            run = run.drop_vars("momentum").assign_coords(momentum=momentum[0].item())
        return run
