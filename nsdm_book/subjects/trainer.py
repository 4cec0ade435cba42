"""Train one problem many times over, with any update and any schedule of step sizes."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import xarray as xr
from torch import Tensor

from nsdm_lib.checks import check_count
from nsdm_lib.problem import Problem
from nsdm_lib.sweeping.compiled import CompilationError
from nsdm_lib.sweeping.objective import Objective

#: Takes the flat gradient and the step size, and moves an objective's weights in place.
Update = Callable[[Tensor, float], None]

#: The step size over its first value, against the share of the run that is done.
SCHEDULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "constant": np.ones_like,
    "linear": lambda done: 1 - done,
    "exponential": lambda done: 1e-3**done,
}
BLOCKS = 100


class Trainer:
    """Runs of `steps` full-batch steps on a copy of `problem`, each from the problem's own start.

    With `compiled`, the runs share one compiled gradient, if this machine can compile it.
    """

    def __init__(self, problem: Problem, steps: int, *, compiled: bool = False) -> None:
        check_count("steps", steps)
        self.objective, self.steps = Objective(problem), steps
        self._start = self.objective.weights.clone()
        if compiled:
            with suppress(CompilationError):
                self.objective.compile()

    def run(self, update: Update, lr: float, schedule: str = "constant") -> xr.DataArray:
        """The loss before each step, over `step`. The objective is left at the last weights."""
        if schedule not in SCHEDULES:
            raise ValueError(f"schedule must be one of {list(SCHEDULES)}, not {schedule!r}")
        self.objective.weights.copy_(self._start)
        steps, losses = np.arange(self.steps), []
        for rate in (lr * SCHEDULES[schedule](steps / self.steps)).tolist():
            loss, gradient = self.objective.loss_and_gradient()
            losses.append(loss.item())
            update(gradient, rate)
        return xr.DataArray(np.array(losses, np.float32), {"step": steps}, name="loss")


def block_means(loss: xr.DataArray) -> xr.DataArray:
    """The means over each hundredth of the steps, labelled by the number of steps done."""
    width, left = divmod(loss.sizes["step"], BLOCKS)
    if left:
        raise ValueError(f"the steps must be a multiple of {BLOCKS}, not {loss.sizes['step']}")
    means = loss.coarsen(step=width).mean()  # type: ignore[attr-defined]
    return means.assign_coords(step=width * np.arange(1, BLOCKS + 1))
