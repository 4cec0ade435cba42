"""The exact polar factor of a matrix, which is the spectral norm's oracle up to its sign."""

import torch
from torch import Tensor


def polar_factor(matrix: Tensor, precision: torch.dtype) -> Tensor:
    """U Vᵀ for the singular value decomposition U Σ Vᵀ of `matrix`, over its numerical rank.

    The entries were rounded to `precision`, so a singular value that rounding alone could have
    made is left out: the factor would blow it up to 1.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return polar_factor(matrix.T, precision).T
    wide = matrix.double()
    wide = wide / wide.abs().amax().clamp_min(torch.finfo(wide.dtype).tiny)
    # Sums leave a few units of error, which may line up. Storage leaves independent errors, whose
    # spectral norm is near that of their longest row plus that of their longest column.
    from_sums = 4 * torch.finfo(matrix.dtype).eps * wide.norm()
    longest = wide.norm(dim=0).max() + wide.norm(dim=1).max()
    noise = from_sums + torch.finfo(precision).eps / 2 * longest
    if matrix.dtype == torch.float64:
        left, values, right = torch.linalg.svd(wide, full_matrices=False)
        return (left * (values > noise)) @ right
    # Double precision has room for the squares of single-precision values, and the Gram matrix's
    # eigenvectors cost less than the decomposition itself: U Vᵀ = U Σ⁻¹ Uᵀ A.
    squares, left = torch.linalg.eigh(wide @ wide.T)
    inverse = torch.where(squares > noise**2, squares.rsqrt(), 0.0)
    factor = ((left * inverse) @ left.T @ wide).to(matrix.dtype)
    # Values just above the noise come out as 1 ± 0.001. One Newton step squares that error.
    return torch.addmm(factor, factor @ factor.T, factor, beta=1.5, alpha=-0.5)
