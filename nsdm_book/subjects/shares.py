"""Split the gradient, the buffer and the step of NormGD-M into sharp and stable parts."""

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from nsdm_book.subjects.filtering import moving_average
from nsdm_book.subjects.stacking import over
from nsdm_book.subjects.subspaces import top_eigenpairs
from nsdm_book.subjects.trainer import Trainer
from nsdm_book.subjects.variants import nsd

VECTORS = ("gradient", "buffer", "step")


def split_run(
    trainer: Trainer, lr: float, beta: float, *, every: int, window: int, ranks: int, sharp: int
) -> xr.Dataset:
    """Train, and measure the last `window` of each `every` steps against its Hessian.

    The Hessian is taken at the window's mean weights, and its top `sharp` eigenvectors span the
    sharp subspace. The stable subspace is the rest. Each window is a `probe`, and holds:

    - `eigenvalue`, over `rank` from 1 to `ranks`;
    - `captured`, over `rank`: the share of the mean of ‖g_t − g_{t−1}‖² that lies in the
      eigenvectors up to that rank;
    - `sharp` and `stable`, over `vector`: the mean length in each subspace;
    - `top`, over `vector` and `offset`: the coordinate along the first eigenvector, at each step;
    - `slope`: the length of the mean gradient's stable part.
    """
    if not (2 <= window <= every <= trainer.steps and 1 <= sharp <= ranks):
        raise ValueError("the split needs 2 ≤ window ≤ every ≤ steps, and 1 ≤ sharp ≤ ranks")
    objective = trainer.objective
    step, history = nsd(objective, beta), []

    def watched(g: Tensor, rate: float) -> None:
        before = objective.weights.clone()
        step(g, rate)
        history.append(torch.stack([before, g, objective.weights - before]))

    trainer.run(watched, lr)
    weights, gradients, moves = torch.stack(history, dim=1).cpu().numpy()
    buffers = moving_average(gradients, beta)

    def measured(end: int) -> xr.Dataset:
        last = slice(end - window, end)
        objective.weights.copy_(torch.from_numpy(weights[last].mean(0)))
        values, basis = (found.cpu().double().numpy() for found in top_eigenpairs(objective, ranks))
        vectors = np.stack([gradients[last], buffers[last], moves[last]])
        coordinates, change = vectors @ basis, np.diff(vectors[0], axis=0)
        stable = vectors - coordinates[..., :sharp] @ basis[:, :sharp].T
        return xr.Dataset(
            {
                "eigenvalue": ("rank", values),
                "captured": ("rank", ((change @ basis) ** 2).sum(0).cumsum() / (change**2).sum()),
                "sharp": ("vector", np.linalg.norm(coordinates[..., :sharp], axis=2).mean(1)),
                "stable": ("vector", np.linalg.norm(stable, axis=2).mean(1)),
                "top": (("vector", "offset"), coordinates[..., 0]),
                "slope": np.linalg.norm(stable[0].mean(0)),
            },
            {"rank": np.arange(1, ranks + 1), "vector": list(VECTORS)},
        ).astype(np.float32)

    return over("probe", range(every, trainer.steps + 1, every), measured)
