"""Euclidean lengths in one pass, for values of an ordinary size.

Each function looks at its result, and gives None if it cannot look or cannot trust it. The caller
then takes a slower way that is safe at any scale.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.linalg import vector_norm

# Between these lengths, no square overflows in single precision, and none that matters underflows.
_SHORTEST, _LONGEST = 1e-12, 1e12
_FEW_ENTRIES = 2**14  # so few that copying them costs less than a call
_SHORT_ROW = 256


def ordinary_length(blocks: Sequence[Tensor]) -> float | None:
    """√Σ vᵢ² over all entries of `blocks`."""
    if not all(map(_readable, blocks)):
        return None
    pieces = [block.flatten() for block in blocks if block.numel() > _FEW_ENTRIES]
    if small := [block.flatten() for block in blocks if block.numel() <= _FEW_ENTRIES]:
        pieces.append(torch.cat(small) if len(small) > 1 else small[0])
    length = math.hypot(*(_lengths(piece).item() for piece in pieces))
    return length if _SHORTEST < length < _LONGEST else None


def ordinary_lengths(rows: Tensor) -> Tensor | None:
    """√Σ vᵢ² for each row of a matrix."""
    if not _readable(rows):
        return None
    found = _lengths(rows)
    return found if found.min().item() > _SHORTEST and found.max().item() < _LONGEST else None


def _readable(tensor: Tensor) -> bool:
    """Whether it is plain data on the CPU: not traced, batched or differentiated."""
    plain = type(tensor) is Tensor and torch.func.debug_unwrap(tensor) is tensor
    return plain and tensor.is_cpu and not tensor.requires_grad


def _lengths(rows: Tensor) -> Tensor:
    # `sum` adds in a cascade. `vector_norm` makes no copy, but loses digits on a long row.
    if (size := rows.shape[-1]) <= _FEW_ENTRIES:
        return rows.mul(rows).sum(-1).sqrt_()
    parts = vector_norm(rows.unfold(-1, _SHORT_ROW, _SHORT_ROW), dim=-1)
    return _lengths(torch.cat([parts, rows[..., size - size % _SHORT_ROW :]], -1))
