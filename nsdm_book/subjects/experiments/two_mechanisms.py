"""Tune the step size for each momentum, for SGD and for NSD, from small batches to the full one."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import joblib
import numpy as np
import xarray as xr

from nsdm_book.subjects.tuning import METHODS, search, tail_losses
from nsdm_book.subjects.workspace import Workspace
from nsdm_lib.problem import teacher_student

_BOOK = {
    "widths": [8, 16, 16, 1],
    "samples": 512,
    "batch_sizes": [2, 8, 32, 128, 512],
    "momenta": [0.0, 0.5, 0.9, 0.99],
    "octaves": [-14, 2],  # the step sizes run from 2⁻¹⁴ to 2², by factors of √2
    "steps": 2000,
    "seeds": 5,
}
SCALES = {
    "live": _BOOK | {"batch_sizes": [2, 512], "momenta": [0.0, 0.9], "steps": 600, "seeds": 1},
    "book": _BOOK,
}
OPENING = {"batch_sizes": [8], "momenta": [0.0, 0.9], "octaves": [-12, -8], "steps": 10, "seeds": 1}


def run(
    workspace: Workspace,
    *,
    widths: Sequence[int],
    samples: int,
    batch_sizes: Sequence[int],
    momenta: Sequence[float],
    octaves: Sequence[int],
    steps: int,
    seeds: int,
) -> xr.Dataset:
    """`loss` over (`seed`, `method`, `batch_size`, `momentum`, `lr`).

    It is NaN where the search did not look, and infinite where a run diverged. A seed fixes the
    teacher, the data, the start and the batches.
    """
    lrs = 2.0 ** np.arange(octaves[0], octaves[1] + 0.5, 0.5)

    def tune(seed: int, method: str, batch_size: int) -> xr.Dataset:
        score = partial(
            tail_losses,
            teacher_student(samples, seed, widths=widths),
            method,
            momenta=momenta,
            batch_size=batch_size,
            steps=steps,
            seed=seed,
            device=workspace.device,
        )
        return xr.Dataset({"loss": (("momentum", "lr"), search(score, lrs, len(momenta)))})

    parts = joblib.Parallel()(
        joblib.delayed(workspace.part)("-".join(map(str, case)), tune, *case)
        for case in product(range(seeds), METHODS, batch_sizes)
    )
    names = ["seed", "method", "batch_size", "momentum", "lr"]
    axes = [np.array(axis) for axis in (range(seeds), METHODS, batch_sizes, momenta, lrs)]
    loss = np.reshape([part.loss for part in parts], [len(axis) for axis in axes])
    return xr.Dataset({"loss": (names, loss)}, dict(zip(names, axes, strict=True)))
