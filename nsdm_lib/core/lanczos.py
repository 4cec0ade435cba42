"""The top eigenvalue of a symmetric matrix that is known only through its products."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from nsdm_lib.core.norms import L2

Product = Callable[[Tensor], Tensor]

BASIS = 12  # vectors held at once
KEPT = 4  # of which a restart keeps the best
LEAST_PRODUCTS = 3  # in many dimensions, a random vector can pass for an eigenvector of the bulk


class Maximum(NamedTuple):
    """The best dᵀHd that a search found, its d, and whether the search met its tolerance."""

    value: float
    direction: Tensor
    converged: bool


def top_eigenpair(product: Product, start: Tensor, tolerance: float, max_products: int) -> Maximum:
    """Lanczos's method with thick restarts, until ‖Hv − λv‖ ≤ tolerance·|λ|.

    Some eigenvalue then lies within tolerance·|λ| of λ. The error is usually far smaller: the
    square of that residual over the gap to the next eigenvalue.
    """
    basis = start.new_empty(BASIS, len(start))
    projected = torch.zeros(BASIS, BASIS, dtype=torch.float64)
    rest, length, size = start, L2().norm([start]).item(), 0
    for products in range(1, max_products + 1):
        basis[size] = rest / length
        rest, column = orthogonalised(product(basis[size]), basis[: size + 1])
        projected[size, : size + 1] = column  # `eigh` reads the lower triangle
        size += 1
        values, vectors = torch.linalg.eigh(projected[:size, :size])
        spectrum, length = values.tolist(), L2().norm([rest]).item()
        value = spectrum[-1]
        rounding = 10 * torch.finfo(start.dtype).eps * max(value, -spectrum[0])
        residual = length * abs(vectors[-1, -1].item())
        converged = length <= rounding or (
            products >= LEAST_PRODUCTS and residual <= tolerance * abs(value) + rounding
        )
        if converged or products == max_products:
            break
        if size == BASIS:
            basis[:KEPT] = vectors[:, -KEPT:].T.to(basis) @ basis
            projected[:KEPT, :KEPT], size = values[-KEPT:].diag(), KEPT
    return Maximum(value, vectors[:, -1].to(basis) @ basis[:size], converged)


def orthogonalised(vector: Tensor, basis: Tensor) -> tuple[Tensor, Tensor]:
    """The part of `vector` outside the rows of `basis`, and its coordinates in them."""
    first = basis @ vector
    vector = vector - first @ basis
    second = basis @ vector  # what rounding left behind
    return vector.sub_(second @ basis), (first + second).cpu()
