"""Long results, stored so that the tests, the build and JupyterLab pay for each only once."""

import ast
import inspect
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import xarray as xr
from filelock import FileLock

import nsdm_lib
from nsdm_lib.core.atomic import replacing
from nsdm_lib.core.problem import Problem
from nsdm_lib.core.sweeping.identity import identify

LIBRARY = Path(nsdm_lib.__file__).parent
FOLDER = LIBRARY.parent / "_build" / "cache"


def _sources(module: str) -> dict[str, str]:
    """The code of a library module, and of all library modules that it imports, at any depth."""
    found: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name in found or name not in sys.modules or name.split(".")[0] != "nsdm_lib":
            continue
        found[name] = Path(inspect.getfile(sys.modules[name])).read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(found[name])):
            if isinstance(node, ast.Import):
                waiting += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                waiting += [str(node.module), *(f"{node.module}.{a.name}" for a in node.names)]
    return found


def _described(value: object) -> object:
    """What stands in the key for an argument that is not plain data."""
    if isinstance(value, Problem):
        return asdict(identify(value))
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
    sources = _sources(compute.__module__)
    if not sources:
        raise ValueError(f"cached takes a function of nsdm_lib, not {compute!r}")
    call = json.dumps([arguments, settings], default=_described, sort_keys=True)
    versions = [version(package) for package in ("torch", "numpy", "scipy")]
    path = FOLDER / f"{compute.__name__}-{joblib.hash([sources, call, versions])}.nc"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):  # chapters that run side by side wait for each other
        if not path.exists():
            with replacing(path) as draft:
                compute(*arguments, **settings).to_netcdf(draft, engine="h5netcdf")
    return xr.load_dataset(path, engine="h5netcdf")
