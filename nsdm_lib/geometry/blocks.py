"""A point of parameter space is a list of tensors, its blocks, or all their entries in a vector."""

from collections.abc import Iterable, Sequence
from functools import reduce

import torch
from torch import Tensor

Blocks = Sequence[Tensor]


def flatten(v: Iterable[Tensor]) -> Tensor:
    """All blocks' entries in one new vector."""
    return torch.cat([block.flatten() for block in v])


def unflatten(vector: Tensor, like: Blocks) -> list[Tensor]:
    """Views of `vector` in the shapes of `like`."""
    pairs = zip(vector.split_with_sizes([block.numel() for block in like]), like, strict=True)
    return [piece if block.ndim == 1 else piece.view_as(block) for piece, block in pairs]


def working_dtype(*blocks: Tensor) -> torch.dtype:
    """The type in which to do arithmetic on some blocks: single precision at least."""
    return reduce(torch.promote_types, (block.dtype for block in blocks), torch.float32)


def total(values: Iterable[Tensor]) -> Tensor:
    """The sum of some scalars."""
    return reduce(torch.add, values)


def largest(values: Iterable[Tensor]) -> Tensor:
    """The largest of some scalars."""
    return reduce(torch.maximum, values)
