"""Train one problem at several momenta and step sizes, with every diagnostic."""

import math
import os
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from tqdm.auto import tqdm

from nsdm_lib.checks import trainable
from nsdm_lib.curvature.trials import check_derivatives
from nsdm_lib.diagnostics.log import Log
from nsdm_lib.geometry.norms import Norm
from nsdm_lib.isolation import isolated
from nsdm_lib.problem import Problem
from nsdm_lib.signals import exit_on_sigterm
from nsdm_lib.store import CheckpointError, claimed, read_dataset, write_dataset
from nsdm_lib.sweeping import checkpoint
from nsdm_lib.sweeping.checkpoint import Progress
from nsdm_lib.sweeping.compiled import CompilationError
from nsdm_lib.sweeping.identity import identify
from nsdm_lib.sweeping.objective import Objective
from nsdm_lib.sweeping.plan import checked_settings, default_arithmetic
from nsdm_lib.sweeping.result import as_dataset
from nsdm_lib.sweeping.run import State
from nsdm_lib.sweeping.scheduler import rounds

CHECKPOINT, RESULT = "checkpoint.safetensors", "runs.nc"


def sweep(
    problem: Problem,
    lr: float | Sequence[float],
    momenta: Sequence[float],
    steps: int,
    norm: str | Norm = "l2",
    every: int | None = None,
    max_lag: int = 8,
    out: str | os.PathLike[str] | None = None,
    save_every: float = 60.0,
    *,
    taus: Sequence[int] | None = None,
    seed: int = 0,
    compiled: bool | None = None,
    keep_weights: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Train copies of `problem.model` by Eq. 1, full batch, once for each momentum and step size.

    The runs share all cores, or whatever `joblib.parallel_config` names. The same call gives the
    same numbers on the same machine. A run that diverges is NaN from there on, with a warning.

    Args:
        problem: The model, which is left untouched, and its loss.
        lr: The step size η. A list adds the dimension `lr`.
        momenta: The values of β.
        steps: The number of steps of each run.
        norm: "l2", "linf", "spectral" or a `Norm`, for the steps and all norms in the result.
        every: The steps between probes of sharpness: `steps // 200` by default, 0 for no probes.
        max_lag: The longest lag of `flip_ratio`.
        out: A folder for a checkpoint and the result. The same call resumes from it.
        save_every: The seconds between checkpoints.
        taus: The lags of `displacement`, 1 to 16 by default. Those from `steps` up are left out.
            Each run holds `max(taus)` copies of the weights.
        seed: The seed of any randomness in the model, such as dropout.
        compiled: Whether to compile the gradient. By default a long sweep on the CPU does, if it
            can, and a resumed sweep goes on as it began, if it can.
        keep_weights: Add `weights`, the trainable parameters at the end, as one vector.
        progress: Show a progress bar, unless the environment sets `TQDM_DISABLE`.

    Returns:
        A dataset over `momentum`. Over `step` it holds `loss`, `gradient_norm`, `momentum_norm`
        and `buffer_ratio`; over (`step`, `lag`), `flip_ratio`; over `probe`, `sharpness`,
        `sharpness_converged`, `sharpness_lower_bound`, `sharpness_ratio`, `stability_ratio` and
        any `validation_loss`; over `tau`, `displacement`; and for each run, `final_loss`,
        `diverged_at` and any `final_validation_loss`.
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem, not a {type(problem).__name__}")
    if not save_every >= 0:
        raise ValueError(f"save_every must be 0 or more seconds, not {save_every!r}")
    settings = checked_settings(lr, momenta, steps, norm, every, max_lag, taus, seed)
    arithmetic, device = (
        default_arithmetic(problem, settings, compiled),
        trainable(problem.model)[0].device,
    )
    with isolated(device, torch.get_num_threads(), torch.get_default_dtype()):
        objective = Objective(problem)
        fresh = [(State(*run), Log(settings.max_lag)) for run in settings.runs]
        done = Progress(identify(problem, objective, norm), settings, arithmetic, fresh)
        _try_out(objective, probes=settings.every > 0)

    def train(save: Callable[[], None]) -> xr.Dataset:
        if (compiled is False or (compiled is None and objective.habits)) and any(
            done.steps_left()
        ):
            done.arithmetic = replace(done.arithmetic, compiled=False)
        try:
            _train(problem, norm, done, save, save_every, progress)
        except CompilationError:
            if compiled:
                raise
            done.arithmetic = replace(done.arithmetic, compiled=False)
            _train(problem, norm, done, save, save_every, progress)
        runs = as_dataset(done, validated=problem.validation is not None)
        return runs if np.ndim(lr) else runs.squeeze("lr")

    if out is None:
        runs = train(lambda: None)
    else:
        path, result = (Path(out).expanduser() / name for name in (CHECKPOINT, RESULT))
        finished = result.exists()  # Then nothing is written, so the folder may be read-only.
        with nullcontext() if finished else claimed(path.parent), exit_on_sigterm():
            done = checkpoint.resume(path, done, objective)
            if finished and any(done.steps_left()):
                raise CheckpointError(
                    f"{result} exists, with no checkpoint to say which sweep made it. "
                    "Move it away, or give another folder as `out`."
                )
            runs = train(lambda: checkpoint.write(path, done, objective))
            if finished:
                read_dataset(result)  # which checks it
            else:
                write_dataset(runs, result)
    for state, _ in done.runs:
        if state.diverged:
            run = f"the run with lr={state.lr:g} and momentum={state.momentum:g}"
            warnings.warn(f"{run} diverged at step {state.step}", RuntimeWarning, stacklevel=2)
    return runs if keep_weights else runs.drop_vars("weights")


def _try_out(objective: Objective, probes: bool) -> None:
    """Fail now on what would otherwise fail in a probe, or after the last step."""
    copy, note = objective.problem, "This happened on the validation data."
    try:
        if copy.validation is not None and not math.isfinite(objective.loss(validation=True)):
            raise ValueError("the validation loss is infinite or NaN at the start")
        note = "This happened in a trial of the probes; every=0 takes none."
        if probes:
            check_derivatives(copy.model, copy.parts, objective.parameters)
    except Exception as error:
        error.add_note(note)
        raise


def _train(
    problem: Problem,
    norm: str | Norm,
    done: Progress,
    save: Callable[[], None],
    save_every: float,
    show: bool,
) -> None:
    """Finish every run. Saves at the start, at intervals, and on leaving for any reason."""
    total, left = len(done.runs) * done.settings.steps, sum(done.steps_left())
    if not left:
        return
    save()  # a folder that cannot be written fails now, not after the work
    saved = time.monotonic()
    hide = not show or bool(os.environ.get("TQDM_DISABLE"))  # which tqdm's notebook bar ignores
    with tqdm(total=total, initial=total - left, unit="step", leave=False, disable=hide) as bar:
        try:
            for _ in rounds(problem, norm, done, longest=save_every / 2):
                bar.update(total - sum(done.steps_left()) - bar.n)
                if time.monotonic() - saved >= save_every:
                    save()
                    saved = time.monotonic()
        finally:
            save()
