"""The three norms, each with its dual norm and its linear minimisation oracle.

A point of parameter space is a list of tensors, its blocks. The oracle answers a point v with a
point u of the unit ball that makes ⟨v, u⟩ least, so that ⟨v, oracle(v)⟩ = −dual(v).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from nsdm_lib.core.ordinary import ordinary_length, ordinary_lengths
from nsdm_lib.core.polar import polar_factor

Blocks = Sequence[Tensor]

#: The entries that a processor's cache holds. Below this, a call costs more than its arithmetic.
CACHED_ENTRIES = 2**17


def total(values: Iterable[Tensor]) -> Tensor:
    """The sum of some scalars."""
    return reduce(torch.add, values)


def largest(values: Iterable[Tensor]) -> Tensor:
    """The largest of some scalars."""
    return reduce(torch.maximum, values)


def flatten(v: Blocks) -> Tensor:
    """All blocks' entries in one new vector."""
    return torch.cat([block.flatten() for block in v])


def unflatten(vector: Tensor, like: Blocks) -> list[Tensor]:
    """Views of `vector` in the shapes of `like`."""
    pairs = zip(vector.split_with_sizes([block.numel() for block in like]), like, strict=True)
    return [piece if block.ndim == 1 else piece.view_as(block) for piece, block in pairs]


def _wide_length(v: Blocks) -> Tensor | None:
    """√Σ vᵢ² in double precision, which has room for any square of a single-precision value.

    None for other types, and off the CPU, where double precision is slow or missing.
    """
    if all(block.is_cpu and block.dtype == torch.float32 for block in v):
        return _length(block.double() for block in v)
    return None


def _rescaled(v: Blocks) -> tuple[Tensor, list[Tensor]]:
    """A scale, and v over it, whose squares can neither overflow nor all underflow."""
    scale = Linf().norm(v).clamp_min(torch.finfo(v[0].dtype).tiny)
    return scale, [block / scale for block in v]


def _length(v: Iterable[Tensor]) -> Tensor:
    # `sum` adds in a cascade; `vector_norm` loses digits on a large single-precision tensor.
    return total(block.square().sum() for block in v).sqrt()


@dataclass(frozen=True)
class L2:
    """The Euclidean norm of all blocks together. It is its own dual, and gives NormGD."""

    def norm(self, v: Blocks) -> Tensor:
        """√Σ vᵢ²."""
        if (length := ordinary_length(v)) is not None:
            return v[0].new_full((), length)
        if (wide := _wide_length(v)) is not None:
            return wide.float()
        scale, scaled = _rescaled(v)
        return scale * _length(scaled)

    dual = norm

    def oracle(self, v: Blocks) -> list[Tensor]:
        """−v/‖v‖₂, and 0 for v = 0."""
        if (length := ordinary_length(v)) is not None:
            return [block / -length for block in v]
        if (wide := _wide_length(v)) is not None:
            return [(block.double() / -wide.clamp_min(1e-60)).float() for block in v]
        _, scaled = _rescaled(v)
        divisor = -_length(scaled).clamp_min(torch.finfo(v[0].dtype).tiny)
        return [block.div_(divisor) for block in scaled]


def lengths(rows: Tensor) -> Tensor:
    """The Euclidean norm of each row of a matrix."""
    found = ordinary_lengths(rows)
    return torch.vmap(L2().norm)([rows]) if found is None else found


@dataclass(frozen=True)
class Linf:
    """The largest entry. Its dual is the ℓ₁ norm, and it gives SignGD and Signum."""

    def norm(self, v: Blocks) -> Tensor:
        """max |vᵢ|."""
        return largest(torch.maximum(block.amax(), -block.amin()) for block in v)

    def dual(self, v: Blocks) -> Tensor:
        """Σ |vᵢ|."""
        return total(block.abs().sum() for block in v)

    def oracle(self, v: Blocks) -> list[Tensor]:
        """−sign(v), with sign(0) = 0."""
        return [block.sign().neg_() for block in v]


def _singular_values(block: Tensor) -> Tensor:
    matrix = block.flatten(1)
    tall = max(matrix, matrix.T, key=len)
    if not (tall.is_cpu and tall.dtype == torch.float32):
        return torch.linalg.svdvals(tall)
    # The Gram matrix's eigenvalues come sooner, and double precision has room for the squares.
    tall = tall.double()
    return torch.linalg.eigvalsh(tall.T @ tall).clamp_min(0).sqrt().float()


@dataclass(frozen=True)
class Spectral:
    """The largest singular value of any block. Its dual is the nuclear norm, and it gives Muon.

    A block of more than two dimensions is the matrix (outputs × the rest). `precision` is the type
    in which the gradients were stored, which decides what counts as rounding noise.
    """

    precision: torch.dtype = torch.float32

    def norm(self, v: Blocks) -> Tensor:
        """The largest singular value."""
        return largest(_singular_values(block).amax() for block in v)

    def dual(self, v: Blocks) -> Tensor:
        """The sum of all singular values."""
        return total(_singular_values(block).sum() for block in v)

    def oracle(self, v: Blocks) -> list[Tensor]:
        """−U Vᵀ for each block U Σ Vᵀ."""
        return [polar_factor(b.flatten(1), self.precision).neg_().reshape(b.shape) for b in v]


Norm = L2 | Linf | Spectral

#: What each name means for one parameter. Under "spectral", vectors and scalars take the sign.
NORMS: dict[str, Callable[[Tensor], Norm]] = {
    "l2": lambda parameter: L2(),
    "linf": lambda parameter: Linf(),
    "spectral": lambda parameter: Spectral(parameter.dtype) if parameter.ndim > 1 else Linf(),
}


def check_norm(norm: object) -> None:
    """Refuse anything but the name of a norm."""
    if not (isinstance(norm, str) and norm in NORMS):
        raise ValueError(f"norm must be one of {', '.join(map(repr, NORMS))}, not {norm!r}")
