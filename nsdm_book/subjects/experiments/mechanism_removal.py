"""NormGD with momentum only in the sharp directions, only outside them, or in random ones."""

from typing import Any

import xarray as xr

from nsdm_book.subjects import subspaces
from nsdm_book.subjects.replicates import BOOK, FIRST_STEPS, LIVE, for_each_seed
from nsdm_book.subjects.stacking import over
from nsdm_book.subjects.trainer import Trainer, block_means
from nsdm_book.subjects.variants import averaged_in, filtered, nsd
from nsdm_book.subjects.workspace import Workspace

_SHARED = {"beta": 0.9, "every": 50}
SCALES = {
    "live": LIVE | _SHARED | {"lr": 2e-2, "dimensions": [17], "momenta": [0.0, 0.9]},
    "book": BOOK
    | _SHARED
    | {"lr": 8e-3, "dimensions": [1, 4, 16, 17, 32], "momenta": [0.0, 1 / 3, 0.9]},
}
OPENING = FIRST_STEPS | {"dimensions": [4], "momenta": [0.0, 0.9]}


def run(
    workspace: Workspace,
    *,
    lr: float,
    beta: float,
    dimensions: list[int],
    every: int,
    momenta: list[float],
    **shared: Any,
) -> xr.Dataset:
    """Two kinds of loss curve, each over `seed` and `step`.

    `whole`, over `momentum`, is Eq. 1. `partial`, over (`subspace`, `dimensions`), has the momentum
    `beta` only in the sharp subspace, which is renewed after `every` steps, or only outside it, or
    only in a random one.
    """

    def measure(trainer: Trainer) -> xr.Dataset:
        objective = trainer.objective
        projections = {
            "inside": lambda k: subspaces.sharp(objective, k, every),
            "outside": lambda k: subspaces.complement(subspaces.sharp(objective, k, every)),
            "random": lambda k: subspaces.random(objective, k, seed=0),
        }

        def whole(momentum: float) -> xr.DataArray:
            return block_means(trainer.run(nsd(objective, momentum), lr)).rename("whole")

        def partial(name: str, k: int) -> xr.DataArray:
            update = filtered(objective, averaged_in(projections[name](k), beta))
            return block_means(trainer.run(update, lr)).rename("partial")

        def each_size(name: str) -> xr.Dataset:
            return over("dimensions", dimensions, lambda k: partial(name, k))

        return over("momentum", momenta, whole).merge(
            over("subspace", list(projections), each_size)
        )

    return for_each_seed(workspace, measure, **shared)


def compared(opening: xr.Dataset) -> xr.Dataset:
    """The steps before any run oscillates."""
    return opening.head(step=20)
