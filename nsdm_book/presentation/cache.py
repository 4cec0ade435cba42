"""Long results, stored so that the tests, the build and JupyterLab pay for each only once."""

import json
from collections.abc import Callable
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import xarray as xr

from nsdm_book.presentation.fingerprint import PACKAGES, fingerprint
from nsdm_book.subjects.workspace import Workspace
from nsdm_lib.problem import Problem
from nsdm_lib.store import claimed
from nsdm_lib.sweeping.identity import identify
from nsdm_lib.sweeping.objective import Objective

ROOT = Path(__file__).parents[2]
# In the book's checkout all pages share one folder. Elsewhere it lies beside the notebook.
FOLDER = (ROOT if (ROOT / "_toc.yml").exists() else Path()) / "_build" / "cache"


def _described(value: object) -> object:
    """What stands in the key for an argument that is not plain data."""
    if isinstance(value, Problem):
        return asdict(identify(value, Objective(value)))
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"cached takes problems and plain data, not a {type(value).__name__}")


def cached(compute: Callable[..., xr.Dataset], *arguments: Any, **settings: Any) -> xr.Dataset:
    """`compute(*arguments, **settings)`, or what the same call returned before.

    A change to an argument, to the library code behind `compute`, or to the version of PyTorch,
    NumPy or SciPy makes it another call. `compute` must be one of the library's functions, since
    one from a notebook could depend on any of its variables.
    """
    if (
        compute.__module__.partition(".")[0] not in PACKAGES
        or not compute.__qualname__.isidentifier()
    ):
        raise ValueError(f"cached takes a function of {' or '.join(PACKAGES)}, not {compute!r}")
    code = fingerprint([f"from {compute.__module__} import {compute.__name__}"], ROOT)
    call = json.dumps([arguments, settings], default=_described, sort_keys=True)
    versions = [metadata.version(package) for package in ("torch", "numpy", "scipy")]
    folder = FOLDER / f"{compute.__name__}-{joblib.hash([code, call, versions])}"
    with claimed(folder, wait=True):  # chapters that run side by side wait for each other
        return Workspace(checkpoints=folder).part("result", compute, *arguments, **settings)
