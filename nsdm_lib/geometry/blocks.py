"""Points of parameter space, as lists of tensors (blocks) or as vectors, and their lengths."""

from collections.abc import Iterable, Sequence
from functools import reduce

import torch
from torch import Tensor
from torch.linalg import vector_norm

from nsdm_lib.geometry.devices import on_gpu

Blocks = Sequence[Tensor]

# Between these lengths, no square overflows in single precision, and none that matters underflows.
SHORTEST, LONGEST = 1e-12, 1e12
PIECE, LONG = 1024, 2**18


def flatten(v: Iterable[Tensor]) -> Tensor:
    """All blocks' entries in one new vector."""
    return torch.cat([block.flatten() for block in v])


def filled(gradients: Iterable[Tensor | None], like: Blocks) -> Tensor:
    """Autograd's answer as one dense vector, with zeros for the parameters that were not used."""
    pairs = zip(gradients, like, strict=True)
    return flatten(torch.zeros_like(p) if g is None else g.to_dense() for g, p in pairs)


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


def length(x: Tensor) -> Tensor:
    """√Σ xᵢ² along the last dimension, right at any scale."""
    if on_gpu(x) and x.dtype == torch.float32 and (x.ndim > 1 or len(x) <= LONG):
        return vector_norm(x, dim=-1, dtype=torch.float64).float()  # with room for the squares
    if x.is_cpu and _ordinary(found := vector_norm(_shortened(x), dim=-1)):
        return found
    if x.ndim > 1:
        return torch.vmap(length)(x)
    scale, _, found = rescaled([x])
    return scale * found


def rescaled(v: Blocks) -> tuple[Tensor | float, Blocks, Tensor]:
    """A scale, v over it, and the length of that, which has neither overflowed nor underflowed."""
    if on_gpu(v[0]) and _plain(v[0]) and all(block.dtype == torch.float32 for block in v):
        found = vector_norm(torch.stack(torch._foreach_norm([*v], 2, torch.float64))).float()
        return found.sign(), v, found.where(found != 0, 1)
    if _ordinary(found := raw_length(v)):
        return 1.0, v, found
    scale = largest(block.abs().amax() for block in v)
    v = [block / scale.where(scale > 0, 1) for block in v]
    return scale, v, raw_length(v).clamp_min(1)


def raw_length(v: Blocks) -> Tensor:
    """√Σ vᵢ² in one pass, which is right if it lies between `SHORTEST` and `LONGEST`."""
    lengths = [vector_norm(b if b.numel() <= LONG else _shortened(b.flatten())) for b in v]
    return vector_norm(torch.stack(lengths)) if len(v) > 1 else lengths[0]


def _shortened(x: Tensor, longest: int = LONG) -> Tensor:
    """Rows of the same lengths, with few entries. PyTorch 2.11 loses digits on a long one."""
    if (size := x.shape[-1]) <= longest:
        return x
    pieces = vector_norm(x.unfold(-1, PIECE, PIECE), dim=-1)
    return _shortened(torch.cat([pieces, x[..., size - size % PIECE :]], -1), PIECE)


def _plain(x: Tensor) -> bool:
    """False while it is being traced, or is under `vmap`."""
    return type(x) is Tensor and torch.func.debug_unwrap(x) is x


def _ordinary(found: Tensor) -> bool:
    """False also where looking would wait for a device, or is barred."""
    if not (found.is_cpu and _plain(found)):
        return False
    values = found.flatten().tolist() if found.ndim else [found.item()]
    return min(values) > SHORTEST and sum(values) < LONGEST
