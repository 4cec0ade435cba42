"""Work on disk: written atomically, checksummed, versioned, and locked against other processes.

Tensors go into safetensors files, and results into netCDF files. Neither holds a pickle.
"""

import hashlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5netcdf
import torch
import xarray as xr
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

SEAL = b"nsdm-sha256:"  # It and 32 bytes end a netCDF file, whose readers ignore them.


class CheckpointError(ValueError):
    """Stored work is damaged, in use, or that of another problem. It has been left as it was."""


@contextmanager
def claimed(folder: Path, wait: bool = False) -> Iterator[None]:
    """Hold the folder's lock, which the system frees if the process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=wait)
    except Timeout:
        raise CheckpointError(f"another process is working in {folder}") from None
    with lock:
        for draft in folder.glob(".nsdm-*.draft"):  # left by a kill
            shutil.rmtree(draft)
        yield


def digest(tensors: Iterable[Tensor], text: str = "") -> str:
    """SHA-256 of `text` and of the tensors' types, shapes and values."""
    sha = hashlib.sha256(text.encode())
    for tensor in tensors:
        sha.update(f"{tensor.dtype}{tuple(tensor.shape)}".encode())
        if tensor.numel():
            sha.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return sha.hexdigest()


def write_tensors(path: Path, version: int, header: Any, tensors: dict[str, Tensor]) -> None:
    """The file's metadata are `format`, `header` (JSON) and `sha256`."""
    text, tensors = json.dumps(header), {name: t.contiguous() for name, t in tensors.items()}
    metadata = {"format": str(version), "header": text, "sha256": _checksum(text, tensors)}
    try:
        _write_atomically(path, lambda draft: save_file(tensors, draft, metadata))
    except SafetensorError as error:
        raise OSError(f"could not write {path}: {error}") from error


def read_tensors(path: Path, versions: Collection[int]) -> tuple[int, Any, dict[str, Tensor]]:
    """The version, the header and the tensors. In version 0, the metadata are the header."""
    try:
        with safe_open(path, "pt", backend="pread") as file:
            metadata, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except SafetensorError as error:
        raise _damaged(path, error) from error
    if 0 in versions and not metadata.keys() & {"format", "sha256"}:
        return 0, metadata, tensors
    if (found := metadata.get("format")) not in [str(version) for version in versions if version]:
        raise CheckpointError(f"{path} has format {found}, which this release does not read.")
    if metadata.get("sha256") != _checksum(metadata.get("header", ""), tensors):
        raise _damaged(path, "its checksum is wrong")
    return int(metadata["format"]), json.loads(metadata["header"]), tensors


def write_dataset(dataset: xr.Dataset, path: Path) -> None:
    """As netCDF, with large numeric arrays compressed. The version is one of its attributes."""
    encoding = {
        name: {"zlib": True, "shuffle": True}
        for name, array in dataset.data_vars.items()
        if array.size > 500 and array.dtype.kind in "fiu"
    }
    # By way of memory, since HDF5 crashes the process if the disk fills up under it. `to_netcdf`
    # cannot write to memory while a Dask client is open.
    memory = io.BytesIO()
    with h5netcdf.File(memory, "w") as file:
        dataset.drop_encoding().dump_to_store(xr.backends.H5NetCDFStore(file), encoding=encoding)
    checksum = hashlib.sha256(memory.getbuffer()).digest()
    memory.seek(0, io.SEEK_END)
    memory.write(SEAL + checksum)
    _write_atomically(path, lambda draft: draft.write_bytes(memory.getbuffer()))


def read_dataset(path: Path) -> xr.Dataset:
    """A whole dataset. One that xarray or an earlier release saved has no checksum to check."""
    content = path.read_bytes()
    body, seal, checksum = content[: -32 - len(SEAL)], content[-32 - len(SEAL) : -32], content[-32:]
    if seal == SEAL and hashlib.sha256(body).digest() != checksum:
        raise _damaged(path, "its checksum is wrong")
    try:
        return xr.load_dataset(io.BytesIO(content), engine="h5netcdf")
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise _damaged(path, error) from error


def _checksum(header: str, tensors: dict[str, Tensor]) -> str:
    names = sorted(tensors)
    return digest((tensors[name] for name in names), header + " ".join(names))


def _damaged(path: Path, cause: object) -> CheckpointError:
    return CheckpointError(f"{path} is damaged ({cause}). Restore it, or delete it to start again.")


def _write_atomically(path: Path, write: Callable[[Path], object]) -> None:
    """Leave at `path` either all that was written, or whatever was there before."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".draft", ".nsdm-", path.parent) as folder:
        (draft := Path(folder, path.name)).touch()
        permissions = draft.stat().st_mode  # which safetensors would narrow to the owner
        write(draft)
        draft.chmod(permissions)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
