"""Train one problem at several momenta and step sizes, with every diagnostic."""

import os
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr
from tqdm.auto import tqdm

from nsdm_lib.core.files import write_dataset
from nsdm_lib.core.problem import Problem
from nsdm_lib.core.sweeping import checkpoint, folder
from nsdm_lib.core.sweeping.compiled import CompilationError
from nsdm_lib.core.sweeping.identity import identify
from nsdm_lib.core.sweeping.plan import checked_settings, default_arithmetic
from nsdm_lib.core.sweeping.progress import Progress, as_dataset
from nsdm_lib.core.sweeping.run import State
from nsdm_lib.core.sweeping.scheduler import rounds


def sweep(
    problem: Problem,
    lr: float | Sequence[float],
    momenta: Sequence[float],
    steps: int,
    norm: str = "l2",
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
        norm: "l2", "linf" or "spectral", for the steps and for all norms in the result.
        every: The steps between probes of sharpness: `steps // 200` by default, 0 for no probes.
        max_lag: The longest lag of `flip_ratio`.
        out: A folder for a checkpoint and the result. The same call resumes from it.
        save_every: The seconds between checkpoints.
        taus: The lags of `displacement`, 1 to 16 by default. Those from `steps` up are left out.
            Each run holds `max(taus)` copies of the weights.
        seed: The seed of any randomness in the model, such as dropout.
        compiled: Whether to compile the steps. By default a long sweep on the CPU does, if it
            can. A resumed sweep goes on as it began.
        keep_weights: Add `weights`, the trainable parameters at the end, as one vector.
        progress: Show a progress bar, unless the environment sets `TQDM_DISABLE`.

    Returns:
        A dataset over `momentum`. Over `step` it holds `loss`, `gradient_norm`, `momentum_norm`
        and `buffer_ratio`; over (`step`, `lag`), `flip_ratio`; over `probe`, `sharpness`,
        `sharpness_converged`, `sharpness_ratio`, `stability_ratio` and any `validation_loss`;
        over `tau`, `displacement`; and for each run, `final_loss`, `diverged_at` and any
        `final_validation_loss`.
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem, not a {type(problem).__name__}")
    if not save_every >= 0:
        raise ValueError(f"save_every must be 0 or more seconds, not {save_every!r}")
    settings = checked_settings(lr, momenta, steps, norm, every, max_lag, taus, seed)
    done = Progress(
        identify(problem),
        settings,
        default_arithmetic(problem, settings, compiled),
        [(State(*run), {}) for run in settings.runs],
    )
    with ExitStack() as stack:
        path = None if out is None else stack.enter_context(folder.claimed(Path(out).expanduser()))
        if path is not None:
            done = checkpoint.resume(path, done)

        def save() -> None:
            if path is not None:
                checkpoint.write(path, done)

        try:
            _train(problem, done, save, save_every, progress)
        except CompilationError:
            if compiled or any(state.step for state, _ in done.runs):
                raise
            done.arithmetic = replace(done.arithmetic, compiled=False)
            _train(problem, done, save, save_every, progress)
        runs = as_dataset(done, problem)
        runs = runs if np.ndim(lr) else runs.squeeze("lr")
        if path is not None:
            write_dataset(runs, path.with_name(folder.RESULT))
    for state, _ in done.runs:
        if state.diverged:
            run = f"the run with lr={state.lr:g} and momentum={state.momentum:g}"
            warnings.warn(f"{run} diverged at step {state.step}", RuntimeWarning, stacklevel=2)
    return runs if keep_weights else runs.drop_vars("weights")


def _train(
    problem: Problem, done: Progress, save: Callable[[], None], save_every: float, show: bool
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
            for _ in rounds(problem, done, longest=save_every / 2):
                bar.update(total - sum(done.steps_left()) - bar.n)
                if time.monotonic() - saved >= save_every:
                    save()
                    saved = time.monotonic()
        finally:
            save()
