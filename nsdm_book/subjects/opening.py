"""The first steps of an experiment, by which a recording is tied to the code that made it.

A long run amplifies rounding, so it cannot be compared digit by digit. Its first steps can.
"""

import json
from typing import Any

import joblib
import numpy as np
import xarray as xr

from nsdm_book.subjects.experiments import find
from nsdm_book.subjects.workspace import Workspace

TOLERANCE = 1e-3  # of each value, and a hundredth as much of its variable's largest


def opening(name: str, chosen: dict[str, Any]) -> dict[str, list[float]]:
    """What the experiment gives for the settings `chosen`, cut short by its `OPENING`.

    Its function `compared`, if it has one, picks the part that rounding leaves alone.
    """
    module = find(name)
    if not hasattr(module, "OPENING"):
        return {}
    with joblib.parallel_config(n_jobs=1):
        run = module.run(Workspace(), **chosen | module.OPENING)
    run = module.compared(run) if hasattr(module, "compared") else run
    return {name: values.astype(float).values.ravel().tolist() for name, values in run.items()}


def check_current(recorded: xr.Dataset) -> None:
    """Refuse a recording whose first steps today's code no longer gives."""
    facts = recorded.attrs
    then = json.loads(facts.get("opening", "{}"))
    now = opening(facts["experiment"], json.loads(facts["settings"]))
    if changed := [name for name in now if not _agree(now[name], then.get(name, []))]:
        raise ValueError(
            f"the recording of {facts['experiment']} is out of date: its first steps now give "
            f"another {' and '.join(changed)}. Make it again with `{facts['command']} --overwrite`."
        )


def _agree(now: list[float], then: list[float]) -> bool:
    largest = np.abs(then).max(initial=0, where=np.isfinite(then))
    return len(now) == len(then) and np.allclose(
        now, then, TOLERANCE, TOLERANCE / 100 * largest, equal_nan=True
    )
