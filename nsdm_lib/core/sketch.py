"""Where to search for the largest dᵀHd on the cube, judged on a sketch of H of low rank.

A network's Hessian has many local maxima there, but few large eigenvalues. A few products capture
those, and then dozens of searches cost less than one more on H itself.
"""

import torch
from torch import Tensor

from nsdm_lib.core.lanczos import Product, orthogonalised
from nsdm_lib.core.norms import L2

RANK = 24
SCOUTS = 24  # searches of the sketch for each corner
STEPS = 10
LARGEST = 2**19  # parameters; a sketch and its scouts take about 72 copies of them


def promising_corners(
    product: Product, start: Tensor, count: int, generator: torch.Generator
) -> list[Tensor]:
    """`count` vectors of signs, or none if H shows no upward curvature. `start` is random."""
    root, corners = _root(product, start), []
    for _ in range(count if len(root) else 0):
        images = torch.randn(SCOUTS, len(root), generator=generator).to(root)
        for _ in range(STEPS):  # Frank–Wolfe with full steps, since the sketch is semi-definite
            signs = images.mm(root).sign_()
            images = signs.mm(root.T)
        corners.append(signs[images.square().sum(1).argmax()].clone())
    return corners


def _root(product: Product, start: Tensor) -> Tensor:
    """R such that RᵀR is near a multiple of the positive part of H, by Lanczos's method."""
    basis = start.new_zeros(min(RANK, len(start)), len(start))
    projected = torch.zeros(len(basis), len(basis), dtype=torch.float64)
    rest, least = start, 0.0
    for row in range(len(basis)):
        if (length := L2().norm([rest]).item()) <= least:  # the basis holds all that H can reach
            break
        image = product(torch.div(rest, length, out=basis[row]))
        least = 10 * torch.finfo(start.dtype).eps * L2().norm([image]).item()
        rest, projected[row, : row + 1] = orthogonalised(image, basis[: row + 1])
    values, vectors = torch.linalg.eigh(projected)
    upward = values > 0
    return (vectors[:, upward] * (values[upward] / values[-1]).sqrt()).T.to(basis) @ basis
