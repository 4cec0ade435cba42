"""Writing files so that a kill or a full disk leaves the old one whole."""

import io
import os
from pathlib import Path

import h5netcdf
import xarray as xr


def write_atomically(path: Path, content: bytes) -> None:
    """Leave at `path` either all of `content` or whatever was there before."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        draft.write_bytes(content)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_dataset(dataset: xr.Dataset, path: Path) -> None:
    """Write `dataset` atomically as netCDF, with its large numeric arrays compressed."""
    encoding = {
        name: {"zlib": True, "shuffle": True}
        for name, array in dataset.data_vars.items()
        if array.size > 500 and array.dtype.kind in "fiu"
    }
    # By way of memory, since HDF5 crashes the process if the disk fills up under it. `to_netcdf`
    # cannot write to memory while a Dask client is open.
    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        dataset.drop_encoding().dump_to_store(xr.backends.H5NetCDFStore(file), encoding=encoding)
    write_atomically(path, content.getvalue())


def read_dataset(path: Path) -> xr.Dataset:
    """Read a whole dataset into memory; a damaged file gets an error that names it."""
    try:
        return xr.load_dataset(path, engine="h5netcdf")
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not a netCDF file: {error}") from error
