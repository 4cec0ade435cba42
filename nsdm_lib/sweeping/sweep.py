"""Train one problem at several momenta and step sizes, with every diagnostic."""

import os
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
import xarray as xr

from nsdm_lib.checks import trainable
from nsdm_lib.curvature.trials import check_derivatives
from nsdm_lib.diagnostics.log import Log
from nsdm_lib.geometry import Norm
from nsdm_lib.isolation import isolated, sandbox
from nsdm_lib.problem import Problem
from nsdm_lib.signals import exit_on_sigterm
from nsdm_lib.store import CheckpointError, claimed, read_dataset, write_dataset
from nsdm_lib.sweeping.checkpoint import Progress
from nsdm_lib.sweeping.compiled import CompilationError
from nsdm_lib.sweeping.identity import identify
from nsdm_lib.sweeping.objective import Objective
from nsdm_lib.sweeping.plan import Plan, checked_plan, choose_arithmetic
from nsdm_lib.sweeping.result import as_dataset
from nsdm_lib.sweeping.run import State
from nsdm_lib.sweeping.scheduler import train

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
        A dataset over `momentum`, with the variables that the manual lists.
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem, not a {type(problem).__name__}")
    if not save_every >= 0:
        raise ValueError(f"save_every must be 0 or more seconds, not {save_every!r}")
    plan = checked_plan(lr, momenta, steps, norm, every, max_lag, taus, seed)
    choose_arithmetic(plan, problem, compiled)
    done = _begun(problem, norm, plan)
    path = None if out is None else Path(out, CHECKPOINT).expanduser()
    finished = path and path.with_name(RESULT).exists()  # Then nothing is written, or locked.
    with claimed(path.parent) if path and not finished else nullcontext(), exit_on_sigterm():
        done = done.resumed(path) if path else done
        if path and finished and any(done.steps_left()):
            raise CheckpointError(
                f"{path.with_name(RESULT)} exists, with no checkpoint to say which sweep made it. "
                "Move it away, or give another folder as `out`."
            )
        while any(done.steps_left()):
            done.plan.compiled &= compiled is not False
            try:
                train(problem, norm, done, path, save_every, progress)
            except CompilationError:
                if compiled or not done.plan.compiled:
                    raise
                done.plan.compiled = False
        runs = as_dataset(done) if np.ndim(lr) else as_dataset(done).squeeze("lr")
        if path and finished:
            read_dataset(path.with_name(RESULT))  # which checks it
        elif path:
            write_dataset(runs, path.with_name(RESULT))
    for state, _ in done.runs:
        if state.diverged:
            run = f"the run with lr={state.lr:g} and momentum={state.momentum:g}"
            warnings.warn(f"{run} diverged at step {state.step}", RuntimeWarning, stacklevel=2)
    return runs if keep_weights else runs.drop_vars("weights")


def _begun(problem: Problem, norm: str | Norm, plan: Plan) -> Progress:
    """No steps yet. Whatever would go wrong later, unseen or after the work, fails here."""
    with isolated(problem.device):
        objective = Objective(problem)
        copy, note = objective.problem, "This happened on the validation data."
        if not all(value.isfinite().all() for value in objective.first):
            raise FloatingPointError(
                "the first loss or gradient is infinite or NaN; check the data"
            )
        with sandbox(copy.model, objective.parameters):
            part = next(copy.parts())
            leaks = torch.autograd.grad(part, trainable(problem.model), allow_unused=True)
        if any(leak is not None for leak in leaks):
            raise ValueError(
                "a copy of the model is trained, but the criterion or a hook is a function that "
                "reads the original's parameters. Pass the model in, as in "
                "`functools.partial(criterion, model=model)`, and it is copied with them."
            )
        try:
            if copy.validation is not None and not objective.loss(validation=True).isfinite():
                raise FloatingPointError("the first validation loss is infinite or NaN")
            note = "This happened in a trial of the probes; every=0 takes none."
            if plan.every:
                check_derivatives(copy.model, copy.parts, objective.parameters)
        except Exception as error:
            error.add_note(note)
            raise
        runs = [(State(lr, beta), Log(plan.max_lag)) for lr in plan.lrs for beta in plan.momenta]
        return Progress(objective, identify(problem, objective, norm), plan, runs)
