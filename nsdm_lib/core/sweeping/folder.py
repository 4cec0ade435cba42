"""The folder `out` of a sweep: its checkpoint and its result, for one process at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from nsdm_lib.core.sweeping.checkpoint import CheckpointError

CHECKPOINT = "checkpoint.safetensors"
RESULT = "runs.nc"


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Hold the folder's lock, which the system frees if the process dies. Yields the checkpoint."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise CheckpointError(f"another sweep is running in {folder}") from None
    with lock:
        if (folder / RESULT).exists() and not (folder / CHECKPOINT).exists():
            raise CheckpointError(
                f"{folder / RESULT} exists, with no checkpoint to say which sweep made it. "
                "Move it away, or give another folder as `out`."
            )
        for name in (CHECKPOINT, RESULT):
            for draft in folder.glob(f".{name}.*.draft"):  # left by a kill
                draft.unlink()
        yield folder / CHECKPOINT
