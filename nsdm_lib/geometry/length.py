"""The Euclidean length, right at any scale, and in one pass at an ordinary one."""

import torch
from torch import Tensor
from torch.func import debug_unwrap
from torch.linalg import vector_norm

# Between these lengths, no square overflows in single precision, and none that matters underflows.
SHORTEST, LONGEST = 1e-12, 1e12
PIECE = 1024


def length(x: Tensor) -> Tensor:
    """√Σ xᵢ² of a vector, or of each row of a matrix."""
    if x.is_cpu and in_range(found := _root_of_squares(x)):
        return found
    scale = x.abs().amax(-1).clamp_min(torch.finfo(x.dtype).tiny)
    return scale * _root_of_squares(x / scale[..., None])


def in_range(lengths: Tensor) -> bool:
    """Whether they are all ordinary. It is False where looking is slow, or barred as in `vmap`."""
    plain = type(lengths) is Tensor and lengths.is_cpu and debug_unwrap(lengths) is lengths
    values = (lengths.tolist() if lengths.ndim else [lengths.item()]) if plain else [0]
    return all(SHORTEST < value < LONGEST for value in values)


def _root_of_squares(x: Tensor) -> Tensor:
    if (size := x.shape[-1]) > 16 * PIECE:  # PyTorch 2.11 loses digits on so long a sum
        pieces = vector_norm(x.unfold(-1, PIECE, PIECE), dim=-1)
        return _root_of_squares(torch.cat([pieces, x[..., size - size % PIECE :]], -1))
    return vector_norm(x, dim=-1)
