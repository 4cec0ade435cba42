"""A valley with many sharp directions, none of them along an axis, under the sign oracle."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linprog
from scipy.stats import ortho_group
from torch import Tensor, nn

from nsdm_book.subjects.rotated_valley import checked
from nsdm_book.subjects.valley import nsd_path
from nsdm_lib.checks import check_count
from nsdm_lib.curvature.sharpness import sharpness


@dataclass(frozen=True)
class ObliqueValley:
    """f(θ) = L‖Uθ‖²/2 − ⟨v, θ⟩. The rows of U, `walls`, and v, `river`, are orthonormal."""

    walls: Tensor
    river: Tensor

    def top_speed(self) -> float:
        """max ⟨v, d⟩ over ‖d‖∞ ≤ 1 and Ud = 0: the fastest descent that climbs no wall."""
        level = np.zeros(len(self.walls))
        return -linprog(
            -self.river.numpy(), A_eq=self.walls.numpy(), b_eq=level, bounds=(-1, 1)
        ).fun

    def late_speed(self, gamma: ArrayLike, beta: float, steps: int) -> NDArray[np.float64]:
        """Signum's mean speed over the late half of a run of `NSD`, as a share of `top_speed`.

        γ = η·sharpness/top speed, with the sharpness in ℓ∞, and the run starts half a step up the
        sharpest corner of the ball. In the rotated valley these are its γ and its start z₀ = γ/2.
        """
        check_count("steps", steps, least=2)
        gamma = checked(gamma=gamma)[0].astype(float)
        top, point = self.top_speed(), nn.ParameterList([torch.zeros_like(self.river)])
        sharpest = sharpness(point, lambda: self._height(point[0]), "linf")
        curvatures = torch.tensor(gamma * top / sharpest.value)

        # The sign acts on each entry alone, so one optimizer runs every γ, each in its own row.
        def loss(theta: Tensor) -> Tensor:
            return (curvatures * self._height(theta) - theta @ self.river).sum()

        start = np.tile(sharpest.direction.numpy() / 2, (*gamma.shape, 1))
        path = nsd_path(loss, start, steps, lr=1.0, momentum=beta, norm="linf")
        return (path[-1] - path[-1 - steps // 2]) @ self.river.numpy() / (steps // 2 * top)

    def _height(self, theta: Tensor) -> Tensor:
        return (theta @ self.walls.T).square().sum(-1) / 2


def random_valley(dimension: int, walls: int, seed: int = 0) -> ObliqueValley:
    """A valley with this many equally sharp directions, turned by a uniformly random rotation."""
    check_count("walls", walls)
    check_count("dimension", dimension, least=walls + 1)
    axes = torch.tensor(ortho_group.rvs(dimension, random_state=seed))
    return ObliqueValley(walls=axes[1 : walls + 1], river=axes[0])
