"""All that a sweep has computed so far, in memory and on disk.

The checkpoint's header holds the identity, the settings, the arithmetic, each run's scalars and a
witness. Its tensors are `<run>/state/<name>`, `<run>/log/steps` and `<run>/log/probes`.
"""

import math
from array import array
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from nsdm_lib.diagnostics.log import Log, Probe
from nsdm_lib.isolation import isolated, seed_random_state
from nsdm_lib.store import CheckpointError, read_tensors, write_tensors
from nsdm_lib.sweeping.identity import Identity
from nsdm_lib.sweeping.objective import Objective
from nsdm_lib.sweeping.plan import Arithmetic, Settings
from nsdm_lib.sweeping.run import State

FORMAT = 2


@dataclass
class Progress:
    """The plan, and each run's state and measurements."""

    identity: Identity
    settings: Settings
    arithmetic: Arithmetic
    runs: list[tuple[State, Log]]
    witness: float | None = None

    def steps_left(self) -> list[int]:
        """For each run."""
        return [state.steps_left(self.settings) for state, _ in self.runs]


def write(path: Path, progress: Progress, objective: Objective) -> None:
    """Replace the checkpoint."""
    tensors: dict[str, Tensor] = {}
    scalars = []
    for index, (state, log) in enumerate(progress.runs):
        tensors |= {f"{index}/state/{name}": tensor for name, tensor in state.tensors.items()}
        tensors[f"{index}/log/steps"] = torch.from_numpy(log.rows(0, len(log)))
        tensors[f"{index}/log/probes"] = torch.tensor(log.probes, dtype=torch.float64)
        scalars.append({name: value for name, value in vars(state).items() if name != "tensors"})
    plan = {
        name: asdict(getattr(progress, name)) for name in ("identity", "settings", "arithmetic")
    }
    write_tensors(
        path, FORMAT, plan | {"runs": scalars, "witness": _witness(progress, objective)}, tensors
    )


def read(path: Path) -> Progress:
    """The progress that `write` stored."""
    version, header, tensors = read_tensors(path, (1, FORMAT))
    settings, runs = Settings(**header["settings"]), []
    parts: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        index, kind, name = key.split("/", 2)
        parts.setdefault(f"{index}/{kind}", {})[name] = tensor
    for number, scalars in enumerate(header["runs"]):
        state = State(**scalars, tensors=parts.get(f"{number}/state", {}))
        if version == 1:
            parts[f"{number}/log"] = _from_format_1(parts.get(f"{number}/rows"), state, settings)
        log = parts[f"{number}/log"]
        probes = [Probe(int(step), *rest) for step, *rest in log["probes"].tolist()]
        steps = array("d", log["steps"].double().numpy().tobytes())
        runs.append((state, Log(settings.max_lag, steps, probes)))
    identity = header["identity"]
    if version == 1:
        described = identity.pop("digests")
        identity["tensors"] = {
            name: {"sha256": described.pop(name)} for name in ("data", "weights")
        }
        identity["described"] = described
    arithmetic = Arithmetic(**header["arithmetic"])
    return Progress(Identity(**identity), settings, arithmetic, runs, header.get("witness"))


def resume(path: Path, fresh: Progress, objective: Objective) -> Progress:
    """The stored progress of the sweep that `fresh` describes, or `fresh` if there is none."""
    stored = read(path) if path.exists() else fresh
    if not any(state.step or state.diverged for state, _ in stored.runs):
        return fresh
    before, now = asdict(stored.settings), asdict(fresh.settings)
    differences = fresh.identity.differences(stored.identity) + [
        f"{name} ({before[name]} there, {now[name]} here)"
        for name in now
        if before[name] != now[name]
    ]
    if not differences and stored.witness is not None:
        close = {"rel_tol": fresh.identity.tolerance(stored.identity)}
        close["abs_tol"] = 1e-6 * abs(fresh.identity.start[0])
        if not math.isclose(_witness(stored, objective) or 0, stored.witness, **close):
            differences = ["the code of the model or the criterion, at the stored weights"]
    if differences:
        raise CheckpointError(
            f"{path} belongs to another sweep, which differs in: {'; '.join(differences)}. "
            "Give another folder as `out`."
        )
    return stored


def _witness(progress: Progress, objective: Objective) -> float | None:
    """The loss where training has got furthest. Code that agrees at the start may differ there."""
    sound = [(state, log) for state, log in progress.runs if state.step and not state.diverged]
    if not sound:
        return None
    state, _ = min(sound, key=lambda run: run[1].rows(len(run[1]) - 1, len(run[1]))[0, 0])
    with isolated(objective.weights.device, torch.get_num_threads(), torch.get_default_dtype()):
        objective.load(objective.state() | state.tensors)
        seed_random_state(objective.weights.device, 0)
        loss = objective.loss(evaluating=progress.identity.random)  # Devices draw differently.
    return loss if math.isfinite(loss) else None


def _from_format_1(
    rows: dict[str, Tensor] | None, state: State, settings: Settings
) -> dict[str, Tensor]:
    """A log, from one tensor for each measurement."""
    if not rows:
        return {"steps": torch.empty(0), "probes": torch.empty(0)}
    rates = torch.tensor([state.lr, state.momentum], dtype=torch.float64).expand(state.step, 2)
    norms = (rows[name] for name in ("gradient_norm", "momentum_norm", "difference_norm"))
    probes = []
    for i in range(len(rows.get("sharpness", ()))):
        found: Any = {name: rows[name][i].item() for name in Probe._fields if name in rows}
        exact = found["sharpness_converged"] and settings.norm == "l2"
        probes.append(
            Probe(i * settings.every, **found, sharpness_lower_bound=not exact, eta=state.lr)
        )
    steps = torch.column_stack([rows["loss"], rates, *norms])
    return {"steps": steps, "probes": torch.tensor(probes, dtype=torch.float64)}
