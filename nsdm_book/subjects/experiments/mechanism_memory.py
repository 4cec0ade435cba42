"""NormGD whose oracle sees a mixture of the last two gradients, in place of a buffer."""

from collections import deque
from typing import Any

import torch
import xarray as xr

from nsdm_book.subjects.replicates import BOOK, FIRST_STEPS, LIVE, for_each_seed
from nsdm_book.subjects.stacking import over
from nsdm_book.subjects.trainer import Trainer, block_means
from nsdm_book.subjects.variants import filtered, mixed
from nsdm_book.subjects.workspace import Workspace

_SHARED = {"weights": [0.25, 0.5], "last": 12, "compiled": False}
SCALES = {"live": LIVE | _SHARED | {"lr": 2e-2}, "book": BOOK | _SHARED | {"lr": 8e-3}}
OPENING = FIRST_STEPS


def run(
    workspace: Workspace, *, lr: float, weights: list[float], last: int, **shared: Any
) -> xr.Dataset:
    """`loss` and `swing` over `seed` and `c`, the weight of the older gradient.

    The swing is each of the `last` gradients, along their main direction.
    """

    def mixture(trainer: Trainer, c: float) -> xr.Dataset:
        past: deque[torch.Tensor] = deque(maxlen=last)
        loss = trainer.run(filtered(trainer.objective, mixed(c, past)), lr)
        gradients = torch.stack(list(past))
        swing = gradients @ torch.linalg.svd(gradients, full_matrices=False).Vh[0]
        return xr.Dataset({"loss": block_means(loss), "swing": ("offset", swing.cpu().numpy())})

    return for_each_seed(
        workspace, lambda trainer: over("c", weights, lambda c: mixture(trainer, c)), **shared
    )


def compared(opening: xr.Dataset) -> xr.Dataset:
    """The steps before any run oscillates."""
    return opening[["loss"]].head(step=20)
