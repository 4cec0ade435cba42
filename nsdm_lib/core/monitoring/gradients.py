"""The last few gradients of a run, and the norms that the ratios need of them."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import torch
from torch import Tensor

from nsdm_lib.core.ball import FlatBall, working_dtype
from nsdm_lib.core.lags import lagged_distances
from nsdm_lib.core.norms import CACHED_ENTRIES, Blocks, unflatten

LONGEST_BATCH = 32
PIECE = 8 * CACHED_ENTRIES  # the most entries that a large model copies at once


class RecentGradients:
    """A ring of flat gradients over `parameters`, in single precision at least.

    It holds `max_lag` + `batch` of them. A small model's steps are measured `batch` at a time,
    since a call costs it more than the arithmetic does.
    """

    def __init__(self, parameters: Blocks, norms: Sequence[str], max_lag: int) -> None:
        self.parameters, self.ball = parameters, FlatBall(parameters, norms)
        size = sum(parameter.numel() for parameter in parameters)
        dtype = working_dtype(max((p.dtype for p in parameters), key=lambda kind: kind.itemsize))
        self.batch = min(LONGEST_BATCH, max(1, CACHED_ENTRIES // size))
        self._lags = range(1, max_lag + 1)
        self._ring = parameters[0].new_zeros(max_lag + self.batch, size, dtype=dtype)
        self._rows = self._ring.unbind()
        self._slots = [
            dict(zip(parameters, unflatten(row, parameters), strict=True)) for row in self._rows
        ]
        self._count = 0
        self.waiting: list[Tensor | None] = []  # the buffers of the steps that are not measured yet

    @property
    def current(self) -> Tensor:
        """The gradient that is being gathered."""
        return self._rows[self._count % len(self._rows)]

    @property
    def full(self) -> bool:
        """Whether the waiting steps must be measured before another is gathered."""
        return len(self.waiting) >= self.batch

    def gather(self, parameters: Iterable[Tensor], scale: Tensor | None) -> None:
        """Copy in the `.grad` of some parameters, over a GradScaler's `scale`. None is zero."""
        slots, filled, gradients = self._slots[self._count % len(self._rows)], [], []
        for parameter in parameters:
            if (slot := slots.get(parameter)) is None:
                continue
            if (gradient := parameter.grad) is None:
                slot.zero_()
            else:
                filled.append(slot)
                gradients.append(gradient.to_dense() if gradient.is_sparse else gradient)
        if filled:
            torch._foreach_copy_(filled, gradients)
            if scale is not None:
                torch._foreach_div_(filled, scale.to(self._ring.device).reshape(()))

    def close(self, buffer: Tensor | None) -> None:
        """End the current step. `buffer` is its own copy of m, if the optimizer has one."""
        self.waiting.append(buffer)
        self._count += 1

    def measure(self) -> list[tuple[float, float, list[float]]]:
        """For each waiting step: ‖g_t‖∗, ‖buffer‖∗, and ‖g_t − g_{t−lag}‖∗ from lag 1 on."""
        steps = range(self._count - len(self.waiting), self._count)
        held = [buffer for buffer in self.waiting if buffer is not None]
        if self.batch > 1:
            numbers = torch.arange(steps.start, steps.stop, device=self._ring.device)
            duals = partial(_or_nan, self.ball.duals)
            norms = duals(self._ring[numbers % len(self._ring)]).tolist()
            momenta = duals(torch.stack(held)).tolist() if held else []
            differences = lagged_distances(duals, self._ring, numbers, self._lags).tolist()
        else:
            now, *earlier = (self._rows[(steps[0] - k) % len(self._rows)] for k in [0, *self._lags])
            norms, momenta = [self._dual(now)], [self._dual(buffer) for buffer in held]
            differences = [[self._dual(now, then) for then in earlier[: steps[0]]]]
        differences = [  # Early steps have nothing that far behind them.
            row[:step] + [math.nan] * (len(self._lags) - step)
            for step, row in zip(steps, differences, strict=True)
        ]
        self.waiting = []  # last of all, so that an interrupt loses no step
        return list(zip(norms, momenta or [math.nan] * len(steps), differences, strict=True))

    def _dual(self, vector: Tensor, minus: Tensor | None = None) -> float:
        """‖vector − minus‖∗."""
        if vector.is_cpu and len(vector) > PIECE and self.ball.shapeless:
            # The ℓ₁ or ℓ₂ norm of the pieces' norms is that of the whole, and needs no large copy.
            pieces = [slice(start, start + PIECE) for start in range(0, len(vector), PIECE)]
            norms = [self._dual(vector[p], None if minus is None else minus[p]) for p in pieces]
            return self.ball.dual(torch.tensor(norms, dtype=torch.float64)).item()
        return _or_nan(self.ball.dual, vector if minus is None else vector - minus).item()


def _or_nan(dual: Callable[[Tensor], Tensor], vectors: Tensor) -> Tensor:
    """Each vector's norm. That of one with a NaN is NaN, where singular values would raise."""
    try:
        return dual(vectors)
    except torch.linalg.LinAlgError:
        return dual(vectors.nan_to_num(0, 0, 0)).where(vectors.isfinite().all(-1), math.nan)
