"""Datasets on disk, as compressed netCDF."""

from pathlib import Path

import xarray as xr

from nsdm_lib.core.atomic import replacing


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Leave at `path` either all of `content` or whatever was there before."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_dataset(dataset: xr.Dataset, path: Path) -> None:
    """Write `dataset` atomically, with its large numeric arrays compressed."""
    encoding = {
        name: {"zlib": True, "shuffle": True}
        for name, array in dataset.data_vars.items()
        if array.size > 500 and array.dtype.kind in "fiu"
    }
    content = dataset.drop_encoding().to_netcdf(engine="h5netcdf", encoding=encoding)
    write_atomically(path, content)


def read_dataset(path: Path) -> xr.Dataset:
    """Read a whole dataset into memory; a damaged file gets an error that names it."""
    try:
        return xr.load_dataset(path, engine="h5netcdf")
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not a netCDF file: {error}") from error
