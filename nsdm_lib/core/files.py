"""Writing files so that a kill or a full disk leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xarray as xr


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once it is safely on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Leave at `path` either all of `content` or whatever was there before."""
    with _replacing(path) as draft:
        draft.write_bytes(content)


def write_dataset(dataset: xr.Dataset, path: Path) -> None:
    """Write `dataset` atomically as netCDF, with its large numeric arrays compressed."""
    encoding = {
        name: {"zlib": True, "shuffle": True}
        for name, array in dataset.data_vars.items()
        if array.size > 500 and array.dtype.kind in "fiu"
    }
    # Not by way of memory: xarray cannot lock a buffer while a Dask client is open.
    with _replacing(path) as draft:
        dataset.drop_encoding().to_netcdf(draft, engine="h5netcdf", encoding=encoding)


def read_dataset(path: Path) -> xr.Dataset:
    """Read a whole dataset into memory; a damaged file gets an error that names it."""
    try:
        return xr.load_dataset(path, engine="h5netcdf")
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not a netCDF file: {error}") from error
