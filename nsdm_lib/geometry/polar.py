"""A matrix's singular values, its exact polar factor, and the rounding noise that it leaves out."""

import math

import torch
from torch import Tensor
from torch.utils.hooks import unserializable_hook

from nsdm_lib.checks import all_finite
from nsdm_lib.geometry.devices import on_gpu

FEW_MANTISSAS = 8  # With no more than these, a gradient that fits half precision may be exact.


def singular_values(matrix: Tensor) -> Tensor:
    """Those of each matrix in the last two dimensions, in no particular order."""
    tall = matrix if matrix.shape[-2] >= matrix.shape[-1] else matrix.mT
    if tall.is_mps or tall.dtype != torch.float32:
        return torch.linalg.svdvals(tall)
    # The Gram matrix's eigenvalues come sooner, and double precision has room for the squares.
    tall = tall.double()
    # Under `vmap`, `eigvalsh` would find the eigenvectors too.
    squares, _ = torch.ops.aten._linalg_eigh(tall.mT @ tall, compute_v=False)
    return squares.clamp_min(0).sqrt().float()


def polar_factor(matrix: Tensor, precision: torch.dtype) -> Tensor:
    """U Vᵀ for the decomposition U Σ Vᵀ of each matrix in the last two dimensions, over its rank.

    The entries were rounded to `precision`, so a singular value that rounding alone could have
    made is left out: the factor would blow it up to 1.
    """
    if matrix.is_mps:  # which has no double precision
        return polar_factor(matrix.cpu(), precision).to(matrix.device)
    if matrix.ndim > 2 and not on_gpu(matrix):
        return torch.stack([polar_factor(each, precision) for each in matrix])
    if (height := matrix.shape[-2]) > (width := matrix.shape[-1]):
        return polar_factor(matrix.mT, precision).mT
    wide, exact = matrix.double(), matrix.dtype == torch.float64
    if exact:  # Otherwise double precision has room for the squares.
        wide = wide / wide.abs().amax((-2, -1), True).clamp_min(torch.finfo(wide.dtype).tiny)
    # Sums leave a few units of error, which may line up. Storage leaves independent errors, whose
    # spectral norm is near that of their longest row plus that of their longest column.
    sums, storage = 4 * torch.finfo(matrix.dtype).eps, torch.finfo(precision).eps / 2
    rows, columns = (squares := wide * wide).sum(-1), squares.sum(-2)
    lengths = torch.stack([rows.sum(-1), rows.amax(-1), columns.amax(-1)]).sqrt_()
    whole, row, column = lengths[..., None, None] if (gpu := on_gpu(matrix)) else lengths.tolist()
    whole = whole + 1e-100  # so that zeros can be divided by it
    if height == 1:  # whose one singular value is its length
        return (wide / whole).to(matrix.dtype)
    noise = sums * whole + storage * (row + column)
    if exact:
        left, values, right = torch.linalg.svd(wide, full_matrices=False)
        return (left * (values[..., None, :] > noise)) @ right
    # The Gram matrix costs less than the decomposition itself: U Vᵀ = U Σ⁻¹ Uᵀ A.
    gram = wide @ wide.mT
    if gpu:
        least = sums + storage * (height**-0.5 + width**-0.5)  # of noise / whole
        return (_inverse_root(gram, least / noise, least) @ wide).to(matrix.dtype)
    values, left = torch.linalg.eigh(gram)
    inverse = torch.threshold_(values, noise**2, math.inf).rsqrt_()
    factor = (left * inverse).mm(left.T).mm(wide).to(matrix.dtype)
    # Values just above the noise come out as 1 ± 0.001. One Newton step squares that error.
    return torch.addmm(factor, factor.mm(factor.T), factor, beta=1.5, alpha=-0.5)


def _inverse_root(gram: Tensor, scale: Tensor, cut: float) -> Tensor:
    """U Σ⁻¹ Uᵀ from U Σ² Uᵀ by products alone, since a GPU is slow at eigenvectors.

    Each step applies an odd polynomial to all x = `scale`·σ, which start at 1 or less. Those over
    1.5·`cut` end at 1, to single precision, and those under half of `cut` at 0.
    """
    square = (gram * scale**2).reshape(-1, *gram.shape[-2:])
    one = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    root, lowest, settling = one, 1.5 * cut, 4
    while settling:
        if lowest < 0.95:  # Newton–Schulz, stretched so that `lowest` grows 2.6-fold
            stretch = (3 / (1 + (end := max(lowest, 0.01)) + end**2)) ** 0.5
            step = torch.add(1.5 * stretch * one, square, alpha=-0.5 * stretch**3)
            lowest *= 1.5 * stretch - 0.5 * stretch**3 * lowest**2
        else:  # x ← x³(5 − 3x²)/2, which is flat at both 0 and 1
            step, settling = square.baddbmm(square, square, beta=2.5, alpha=-1.5), settling - 1
        root = step if root is one else step @ root
        square = step @ square @ step.mT if settling else square
    return root.view_as(gram) * scale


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
