"""The last few gradients of a run, and the norms that the ratios need of them."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from nsdm_lib.core.ball import FlatBall, unflatten, working_dtype
from nsdm_lib.core.norms import CACHED_ENTRIES, Blocks


class RecentGradients:
    """A ring of `max_lag` + 1 flat gradients over `parameters`, in single precision at least."""

    def __init__(self, parameters: Blocks, norms: Sequence[str], max_lag: int) -> None:
        self.parameters, self.ball = parameters, FlatBall(parameters, norms)
        size = sum(parameter.numel() for parameter in parameters)
        dtype = working_dtype(max((p.dtype for p in parameters), key=lambda kind: kind.itemsize))
        self._rows = [parameters[0].new_zeros(size, dtype=dtype) for _ in range(max_lag + 1)]
        self._slots = [
            dict(zip(parameters, unflatten(r, parameters), strict=True)) for r in self._rows
        ]
        self._count = 0

    @property
    def current(self) -> Tensor:
        """The gradient that is being gathered."""
        return self._rows[self._count % len(self._rows)]

    def gather(self, parameters: Iterable[Tensor], scale: Tensor | None) -> None:
        """Copy in the `.grad` of some parameters, over a GradScaler's `scale`. None is zero."""
        slots = self._slots[self._count % len(self._rows)]
        for parameter in parameters:
            if (slot := slots.get(parameter)) is None:
                continue
            if (gradient := parameter.grad) is None:
                slot.zero_()
            else:
                slot.copy_(gradient.to_dense() if gradient.is_sparse else gradient)
                if scale is not None:
                    slot.div_(scale.to(slot.device))

    def advance(self) -> tuple[float, list[float]]:
        """Close the current gradient. Gives ‖g_t‖∗, and ‖g_t − g_{t−lag}‖∗ from lag 1 on."""
        length, known = len(self._rows), min(self._count, len(self._rows) - 1)
        earlier = [self._rows[(self._count - lag) % length] for lag in range(1, known + 1)]
        norms = [self.dual(self.current, minus) for minus in (None, *earlier)]
        self._count += 1
        return norms[0], norms[1:] + [math.nan] * (length - 1 - known)

    def dual(self, vector: Tensor, minus: Tensor | None = None) -> float:
        """‖vector − minus‖∗, which is not finite if an entry is not."""
        if vector.is_cpu and len(vector) > 2 * CACHED_ENTRIES and self.ball.shapeless:
            # The ℓ₁ or ℓ₂ norm of the pieces' norms is that of the whole, and needs no large copy.
            pieces = [
                slice(at, at + CACHED_ENTRIES) for at in range(0, len(vector), CACHED_ENTRIES)
            ]
            norms = [self.dual(vector[p], None if minus is None else minus[p]) for p in pieces]
            return self.ball.dual(torch.tensor(norms, dtype=torch.float64)).item()
        try:
            return self.ball.dual(vector if minus is None else vector - minus).item()
        except torch.linalg.LinAlgError:
            return math.nan
