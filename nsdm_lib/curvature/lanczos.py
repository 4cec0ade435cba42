"""The largest eigenvalues of the Hessian, which is known only through its products."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nsdm_lib.curvature.hessian import Hessian
from nsdm_lib.geometry import length

TOP = slice(-1, None)
KEPT = 4  # the vectors that a restart keeps
LEAST_PRODUCTS = 3  # in many dimensions, a random vector can pass for an eigenvector of the bulk
ROUGHEST = 0.003  # the largest share of the value at which rough products may end a search


class Spectrum(NamedTuple):
    """The matrix within a subspace: its rising `values`, and their `coordinates` in `basis`."""

    values: Tensor
    coordinates: Tensor
    basis: Tensor
    converged: Any

    def vectors(self, which: slice | Tensor = TOP) -> Tensor:
        """Some of the eigenvectors, as rows."""
        return self.coordinates.mT[..., which, :].to(self.basis) @ self.basis


def lanczos(
    hessian: Hessian, start: Tensor, tolerance: float, max_products: int, rank: int = 12
) -> Spectrum:
    """Lanczos's method on `rank` vectors, until the top pair has ‖Hv − λv‖ ≤ tolerance·|λ|.

    Some eigenvalue then lies within tolerance·|λ| of λ. The error is usually far smaller: the
    square of that residual over the gap to the next eigenvalue. A tolerance of 0 is never met.
    It stops sooner at the products' own error, since past that the value drifts away again.
    If `start` has several rows, each is that of a problem of its own, and all take equally long.
    """
    basis = start.new_empty(*start.shape[:-1], rank, start.shape[-1])
    projected = np.zeros((*start.shape[:-1], rank, rank))  # `eigh` reads its lower triangle
    orthogonalised = torch.vmap(_orthogonalised) if start.ndim > 1 else _orthogonalised
    rest, divisor, size, converged = start, length(start)[..., None], 0, np.False_
    left: Any = 0.0
    error: Any = 0.0
    for products in range(1, max_products + 1):
        newest, size = torch.div(rest, divisor, out=basis.select(-2, size)), size + 1
        rest, inside = orthogonalised(hessian(newest), known := basis.narrow(-2, 0, size))
        projected[..., size - 1, :size] = inside.cpu().numpy()
        if size > 1 and (size == products or size > KEPT + 1):  # Symmetry makes these two equal.
            error = np.maximum(error, abs(projected[..., size - 1, size - 2] - left))
        values, coordinates = np.linalg.eigh(projected[..., :size, :size])
        left, top = (divisor := length(rest)).cpu().numpy(), values.T[-1]
        rounding = 10 * torch.finfo(start.dtype).eps * np.maximum(top, -values.T[0])
        residual = left * abs(coordinates.T[-1, -1])
        met = residual <= max(tolerance, hessian.rounding) * abs(top) + rounding
        met |= residual <= np.minimum(error, ROUGHEST * abs(top))
        converged |= (left <= rounding) | met & (tolerance > 0 and products >= LEAST_PRODUCTS)
        found = Spectrum(torch.from_numpy(values), torch.from_numpy(coordinates), known, converged)
        if converged.all() or products == max_products:
            break
        if start.ndim > 1:  # A row that has run out of directions goes on with zeros.
            divisor = rest.new_tensor(np.where(left > rounding, left, np.inf))[:, None]
        if size == rank:  # a thick restart
            basis[..., :KEPT, :] = found.vectors(slice(-KEPT, None))
            projected[..., :KEPT, :KEPT], size = values[..., None, -KEPT:] * np.eye(KEPT), KEPT
    return found


def _orthogonalised(vector: Tensor, basis: Tensor) -> tuple[Tensor, Tensor]:
    """The part of `vector` outside the rows of `basis`, and its coordinates in them."""
    first = basis @ vector
    vector = vector - first @ basis
    second = basis @ vector  # what rounding left behind
    return vector.sub_(second @ basis), first + second
