"""Where an experiment runs, and keeps the pieces that it has finished."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from nsdm_lib.store import read_dataset, write_dataset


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
