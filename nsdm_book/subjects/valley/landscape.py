"""The valley as a loss that PyTorch can differentiate, and `NSD`'s path down it."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike

from nsdm_book.subjects.valley.dynamics import Floats
from nsdm_lib.checks import check_count
from nsdm_lib.optimizer import NSD


def valley_loss(theta: torch.Tensor, L: ArrayLike, b: float) -> torch.Tensor:
    """f(x, y) = Lx²/2 − by at θ = (x, y).

    With a vector L, θ = (x₁, …, xₙ, y) has n sharp directions and f = Σ Lᵢxᵢ²/2 − by.
    """
    return (torch.as_tensor(L, dtype=theta.dtype) * theta[:-1] ** 2).sum() / 2 - b * theta[-1]


def nsd_path(
    loss: Callable[[torch.Tensor], torch.Tensor],
    start: ArrayLike,
    steps: int,
    lr: float,
    momentum: float = 0.0,
    norm: str = "l2",
) -> Floats:
    """θ₀, …, θ_steps, one to a row, as `NSD` and autograd take them on `loss(θ)` in float64."""
    check_count("steps", steps, least=0)
    theta = torch.tensor(start, dtype=torch.float64, requires_grad=True)
    optimizer = NSD([theta], lr, momentum, norm)
    path = np.empty((steps + 1, *theta.shape))
    path[0] = theta.detach().numpy()
    for t in range(steps):
        (theta.grad,) = torch.autograd.grad(loss(theta), theta)
        optimizer.step()
        path[t + 1] = theta.detach().numpy()
    return path
