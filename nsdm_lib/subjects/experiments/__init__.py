"""Experiments too long for the book's build: one module each, found by its name.

A module `NAME.py` in this folder is the experiment `nsdm record NAME`. The first line of its
docstring describes it in `--help`, and it defines two names::

    SCALES = {
        "live": {"steps": 100},      # seconds: the chapter runs it, so CI notices a break
        "book": {"steps": 10_000},   # the file in results/
        "paper": {"steps": 10**6},   # the source's own setting, where there is one
    }

    def run(workspace: Workspace, *, steps: int) -> xarray.Dataset: ...

Settings are JSON values. `run` returns only what is plotted, thinned to well under 1 MB. To
survive a kill it hands `workspace.folder(key)` to `sweep(out=...)`, or wraps each independent piece
in `workspace.part(key, function, ...)`. Work given to `joblib.Parallel()` follows `--jobs`.
"""

import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import xarray as xr

from nsdm_lib.core.files import read_dataset, write_dataset


class Workspace(NamedTuple):
    """Where an experiment runs; none of this belongs to its settings.

    `data` is the user's copy of a data set, and `checkpoints` is None in a live run.
    """

    device: str = "cpu"
    data: Path | None = None
    checkpoints: Path | None = None

    def folder(self, key: str) -> Path | None:
        """The place for the checkpoints of the piece `key`, or None in a live run."""
        return None if self.checkpoints is None else self.checkpoints / key

    def part(
        self, key: str, compute: Callable[..., xr.Dataset], /, *args: Any, **kwargs: Any
    ) -> xr.Dataset:
        """`compute(*args, **kwargs)`, unless an interrupted recording already finished `key`."""
        path = self.folder(f"{key}.nc")
        if path is None:
            return compute(*args, **kwargs)
        if not path.exists():
            write_dataset(compute(*args, **kwargs), path)
        return read_dataset(path)


def names() -> list[str]:
    """The names of all experiments."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def find(name: str) -> ModuleType:
    """The module of the experiment `name`."""
    if name not in names():
        raise ValueError(f"there is no experiment {name!r}; choose from {', '.join(names())}")
    return importlib.import_module(f"{__name__}.{name}")


def settings_of(name: str, scale: str) -> dict[str, Any]:
    """The settings of the experiment `name` at one of its scales."""
    scales = find(name).SCALES
    if scale not in scales:
        raise ValueError(f"{name} has no scale {scale!r}; choose from {', '.join(scales)}")
    return dict(scales[scale])
