"""CIFAR-10, from its official binary archive.

The images were collected and labelled by Alex Krizhevsky, Vinod Nair and Geoffrey Hinton
(Krizhevsky, "Learning Multiple Layers of Features from Tiny Images", 2009).
"""

import gzip
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np
import pooch
from numpy.typing import NDArray

ARCHIVE = "cifar-10-binary.tar.gz"
URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
CHECKSUM = "sha256:c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"

_FILES = {"train": [f"data_batch_{i}.bin" for i in range(1, 6)], "test": ["test_batch.bin"]}
_RECORD = 1 + 3 * 32 * 32


def cifar10(
    split: Literal["train", "test"], count: int, source: str | Path | None = None
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The first `count` images of `split`, of shape (count, 3, 32, 32), and their labels 0 to 9.

    `source` is the binary archive or a folder of its files. Without it, the archive is downloaded.
    """
    if split not in _FILES:
        raise ValueError(f"split must be 'train' or 'test', not {split!r}")
    if count < 1:
        raise ValueError(f"count must be at least 1, not {count}")
    source = download() if source is None else Path(source).expanduser()
    if not source.exists():
        raise FileNotFoundError(f"there is no CIFAR-10 folder or archive at {source}")
    files = _FILES[split]
    if (source / ARCHIVE).is_file() and not _read_folder(source, files[:1]):
        source /= ARCHIVE
    contents = _read_folder(source, files) if source.is_dir() else _read_archive(source, files)
    if files[0] not in contents:
        raise FileNotFoundError(f"{source} has no {files[0]}; CIFAR-10's binary version is needed")
    batches = []
    for name in files:
        if name not in contents:  # Later files do not hold the *first* images.
            break
        batches.append(_records(contents[name], f"{name} in {source}"))
    for name, batch in zip(files, batches[:-1], strict=False):  # Only the last may be short.
        if len(batch) < max(map(len, batches)):
            raise ValueError(f"{name} in {source} is truncated: it has only {len(batch):,} images")
    records = np.concatenate(batches)
    if count > len(records):
        raise ValueError(f"asked for {count:,} {split} images, but {source} holds {len(records):,}")
    return records[:count, 1:].reshape(-1, 3, 32, 32).copy(), records[:count, 0].astype(np.int64)


def download(url: str = URL, checksum: str = CHECKSUM, cache: str | Path | None = None) -> Path:
    """Fetch the archive (170 MB) into `cache`, unless a copy with this checksum is there."""
    folder = pooch.os_cache("nsdm") if cache is None else cache
    try:
        return Path(pooch.retrieve(url, checksum, ARCHIVE, folder, progressbar=True))
    except ValueError as error:
        raise ValueError(f"the download from {url} failed its checksum: {error}") from error
    except OSError as error:
        raise OSError(
            f"could not download CIFAR-10 from {url} ({error}). Fetch it another way, and name "
            "the archive or its folder (on the command line, with --data)"
        ) from error


def _read_folder(folder: Path, names: list[str]) -> dict[str, bytes]:
    if (unpacked := folder / "cifar-10-batches-bin").is_dir():
        folder = unpacked
    return {name: (folder / name).read_bytes() for name in names if (folder / name).is_file()}


def _read_archive(archive: Path, names: list[str]) -> dict[str, bytes]:
    """The named members, read into memory: nothing in the archive is ever written to disk."""
    contents = {}
    try:
        with tarfile.open(archive) as members:
            for member in members:
                name = PurePosixPath(member.name).name
                if name in names and member.isfile() and (file := members.extractfile(member)):
                    contents[name] = file.read()
            while members.fileobj and members.fileobj.read(2**20):
                pass  # gzip compares its checksum only at the end.
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{archive} is truncated or damaged, or is not a tar archive") from error
    return contents


def _records(content: bytes, name: str) -> NDArray[np.uint8]:
    """One row per image: a label byte, then the red, green and blue planes."""
    if not content or len(content) % _RECORD:
        raise ValueError(
            f"{name} is truncated: its {len(content):,} bytes are not a whole number of "
            f"{_RECORD:,}-byte records"
        )
    records = np.frombuffer(content, np.uint8).reshape(-1, _RECORD)
    if records[:, 0].max() > 9:
        raise ValueError(f"{name} is damaged: it has a label above 9")
    return records
