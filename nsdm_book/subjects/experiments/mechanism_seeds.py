"""The MLP's sweep of momenta for several seeds, another activation and another sample count."""

from functools import partial
from typing import Any

import xarray as xr

from nsdm_book.subjects.stacking import over
from nsdm_book.subjects.workspace import Workspace
from nsdm_lib import sweep, teacher_student
from nsdm_lib.diagnostics.summaries import swing_onset, tail

_BASE = {"activation": "tanh", "samples": 2048, "lr": 8e-3, "steps": 4000}
_SMALL = _BASE | {"samples": 256, "lr": 2e-2, "steps": 600}
SCALES = {
    "live": {
        "cases": {"tanh": _SMALL, "ReLU": _SMALL | {"activation": "relu"}},
        "momenta": [0.0, 0.9],
        "seeds": 1,
        "compiled": False,
    },
    "book": {
        "cases": {
            "tanh": _BASE,
            "ReLU": _BASE | {"activation": "relu"},
            "fewer samples": _BASE | {"samples": 512},
            "smaller step": _BASE | {"lr": 1e-3, "steps": 8000},
        },
        "momenta": [0.0, 0.5, 0.9, 0.95, 0.99, 0.995, 0.999],
        "seeds": 5,
        "compiled": True,
    },
}
OPENING = {
    "cases": {"tanh": _BASE | {"steps": 20}, "ReLU": _BASE | {"activation": "relu", "steps": 20}},
    "momenta": [0.0, 0.9],
    "seeds": 1,
    "compiled": False,
}


def run(
    workspace: Workspace,
    *,
    cases: dict[str, dict[str, Any]],
    momenta: list[float],
    seeds: int,
    compiled: bool,
) -> xr.Dataset:
    """`loss`, `onset` and `flip_ratio` over (`case`, `seed`, `momentum`).

    The loss and the flip ratio are means over the last twentieth of a run. The onset is the step at
    which it starts to flip, or NaN.
    """

    def summary(seed: int, activation: str, samples: int, lr: float, steps: int) -> xr.Dataset:
        problem = teacher_student(samples, seed, activation=activation)
        problem.model.to(workspace.device)
        quick: dict[str, Any] = {"every": 0, "max_lag": 1, "taus": [1], "progress": False}
        runs = sweep(problem, lr, momenta, steps, compiled=compiled, **quick).drop_vars("lr")
        late = {"loss": runs.loss, "flip_ratio": runs.flip_ratio.sel(lag=1, drop=True)}
        means = {name: tail(values, 0.05).mean("step") for name, values in late.items()}
        return xr.Dataset(means | {"onset": swing_onset(late["flip_ratio"])})

    def part(case: str, seed: int) -> xr.Dataset:
        return workspace.part(f"{case}-{seed}", summary, seed, **cases[case])

    return over("case", list(cases), lambda case: over("seed", range(seeds), partial(part, case)))


def compared(opening: xr.Dataset) -> xr.Dataset:
    """A ReLU's kink can change one step's gradient."""
    return opening[["loss"]]
