"""A sweep's progress as one safetensors file, with a format version and a checksum.

The metadata hold `format`, `header` (JSON: the identity, settings and arithmetic, and each run's
scalars) and `sha256`. The tensors are named `<run>/state/<name>` and `<run>/rows/<name>`.
"""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from nsdm_lib.core.files import write_atomically
from nsdm_lib.core.sweeping.identity import Identity, digest
from nsdm_lib.core.sweeping.plan import Arithmetic, Settings
from nsdm_lib.core.sweeping.progress import Progress
from nsdm_lib.core.sweeping.run import Rows, State

FORMAT = "1"


class CheckpointError(ValueError):
    """A checkpoint is damaged, in use, or that of another sweep. It has been left as it was."""


def _checksum(header: str, tensors: dict[str, Tensor]) -> str:
    names = sorted(tensors)
    return digest((tensors[name] for name in names), header + " ".join(names))


def write(path: Path, progress: Progress) -> None:
    """Replace the checkpoint, atomically."""
    tensors: dict[str, Tensor] = {}
    scalars = []
    for index, (state, rows) in enumerate(progress.runs):
        tensors |= {f"{index}/state/{name}": t.contiguous() for name, t in state.tensors.items()}
        tensors |= {f"{index}/rows/{name}": torch.cat(pieces) for name, pieces in rows.items()}
        scalars.append({name: value for name, value in vars(state).items() if name != "tensors"})
    plan = {name: asdict(part) for name, part in vars(progress).items() if name != "runs"}
    header = json.dumps(plan | {"runs": scalars})
    metadata = {"format": FORMAT, "header": header, "sha256": _checksum(header, tensors)}
    write_atomically(path, save(tensors, metadata))


def read(path: Path) -> Progress:
    """The progress that `write` stored."""
    advice = "Restore it, or delete it to start again."
    try:
        with safe_open(path, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except SafetensorError as error:
        raise CheckpointError(f"{path} is damaged ({error}). {advice}") from error
    if (found := metadata.get("format")) != FORMAT:
        raise CheckpointError(f"{path} has format {found}, but this release reads format {FORMAT}.")
    if metadata.get("sha256") != _checksum(metadata.get("header", ""), tensors):
        raise CheckpointError(f"{path} is damaged (its checksum is wrong). {advice}")
    header = json.loads(metadata["header"])
    runs = [(State(**scalars), Rows()) for scalars in header["runs"]]
    for key, tensor in tensors.items():
        index, kind, name = key.split("/", 2)
        state, rows = runs[int(index)]
        if kind == "state":
            state.tensors[name] = tensor
        else:
            rows[name] = [tensor]
    return Progress(
        Identity(**header["identity"]),
        Settings(**header["settings"]),
        Arithmetic(**header["arithmetic"]),
        runs,
    )


def resume(path: Path, fresh: Progress) -> Progress:
    """The stored progress of the sweep that `fresh` describes, or `fresh` if there is none."""
    if not path.exists():
        return fresh
    stored = read(path)
    before, now = asdict(stored.settings), asdict(fresh.settings)
    differences = fresh.identity.differences(stored.identity) + [
        f"{name} ({before[name]} there, {now[name]} here)"
        for name in now
        if before[name] != now[name]
    ]
    if differences:
        raise CheckpointError(
            f"{path} belongs to another sweep, which differs in: {'; '.join(differences)}. "
            "Give another folder as `out`."
        )
    return stored
