"""A matrix's singular values, its exact polar factor, and the rounding noise that it leaves out."""

import math

import torch
from torch import Tensor
from torch.utils.hooks import unserializable_hook

from nsdm_lib.checks import all_finite

FEW_MANTISSAS = 8  # With no more than these, a gradient that fits half precision may be exact.


def singular_values(matrix: Tensor) -> Tensor:
    """In no particular order."""
    tall = max(matrix, matrix.T, key=len)
    if not (tall.is_cpu and tall.dtype == torch.float32):
        return torch.linalg.svdvals(tall)
    # The Gram matrix's eigenvalues come sooner, and double precision has room for the squares.
    tall = tall.double()
    return torch.linalg.eigvalsh(tall.T @ tall).clamp_min(0).sqrt().float()


def polar_factor(matrix: Tensor, precision: torch.dtype) -> Tensor:
    """U Vᵀ for the singular value decomposition U Σ Vᵀ of `matrix`, over its numerical rank.

    The entries were rounded to `precision`, so a singular value that rounding alone could have
    made is left out: the factor would blow it up to 1.
    """
    if matrix.is_mps:  # which has no double precision
        return polar_factor(matrix.cpu(), precision).to(matrix.device)
    if matrix.shape[0] > matrix.shape[1]:
        return polar_factor(matrix.T, precision).T
    wide, exact = matrix.double(), matrix.dtype == torch.float64
    if exact:  # Otherwise double precision has room for the squares.
        wide = wide / wide.abs().amax().clamp_min(torch.finfo(wide.dtype).tiny)
    # Sums leave a few units of error, which may line up. Storage leaves independent errors, whose
    # spectral norm is near that of their longest row plus that of their longest column.
    squares = wide * wide
    rows, columns = squares.sum(1), squares.sum(0)
    whole, row, column = torch.stack([rows.sum(), rows.amax(), columns.amax()]).sqrt_().tolist()
    noise = 4 * torch.finfo(matrix.dtype).eps * whole
    noise += torch.finfo(precision).eps / 2 * (row + column)
    if len(matrix) == 1:  # whose one singular value is its length
        return (wide / (whole or 1.0)).to(matrix.dtype)
    if exact:
        left, values, right = torch.linalg.svd(wide, full_matrices=False)
        return (left * (values > noise)) @ right
    # The Gram matrix's eigenvectors cost less than the decomposition itself: U Vᵀ = U Σ⁻¹ Uᵀ A.
    values, left = torch.linalg.eigh(wide.mm(wide.T))
    inverse = torch.threshold_(values, noise**2, math.inf).rsqrt_()
    factor = (left * inverse).mm(left.T).mm(wide).to(matrix.dtype)
    # Values just above the noise come out as 1 ± 0.001. One Newton step squares that error.
    return torch.addmm(factor, factor.mm(factor.T), factor, beta=1.5, alpha=-0.5)


class Precisions(dict[int, torch.dtype]):
    """For the `id` of a parameter, the type that its first telling gradient was rounded to.

    Under autocast, that is not the type that the gradient has.
    """

    def note(self, parameter: Tensor, gradient: Tensor) -> None:
        """Look at a gradient, unless the answer is known."""
        if id(parameter) in self or gradient.is_sparse:
            return
        if gradient.any() and all_finite(gradient):
            self[id(parameter)] = parameter.dtype
            for half in (torch.float16, torch.bfloat16) * (gradient.dtype == torch.float32):
                fits = torch.equal(gradient.to(half).float(), gradient)
                if fits and len(gradient.frexp().mantissa.abs().unique()) > FEW_MANTISSAS:
                    self[id(parameter)] = half

    def watch(self, parameter: Tensor) -> None:
        """Look at the next gradient as it arrives, before it is added up or clipped."""

        @unserializable_hook
        def look(gradient: Tensor) -> None:
            self.note(parameter, gradient)
            if id(parameter) in self:
                handle.remove()

        handle = parameter.register_hook(look)
