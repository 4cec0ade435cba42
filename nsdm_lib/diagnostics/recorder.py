"""The last few gradients of a run, and the norms that its ratios need of them."""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from nsdm_lib.diagnostics.log import Log, Probe
from nsdm_lib.geometry.ball import Ball


def block_length(size: int, longest: int) -> int:
    """How many vectors of this size to measure at once: as many as a processor's cache holds.

    On a small model, a call costs more than its arithmetic.
    """
    return min(longest, max(1, 2**17 // size))


class Trail:
    """The last few vectors of a run. That of step t is row t mod their number of `ring`."""

    def __init__(self, ring: Tensor) -> None:
        self._ring, self.rows = ring, ring.unbind()

    def at(self, step: int) -> Tensor:
        """The place of one step's vector."""
        return self.rows[step % len(self.rows)]

    def over(self, steps: range, lag: int = 0) -> Tensor:
        """The vectors that lie `lag` steps before `steps`, as rows."""
        start = (steps.start - lag) % len(self.rows)
        wrapped = start + len(steps) - len(self.rows)
        rows = self._ring[start : start + len(steps)]
        return rows if wrapped <= 0 else torch.cat([rows, self._ring[:wrapped]])

    def distances(
        self, norms: Callable[[Tensor], Tensor], steps: range, lags: Iterable[int]
    ) -> Tensor:
        """‖v_t − v_{t−lag}‖ over (`steps`, `lags`), or NaN where t < lag. `norms` takes rows."""
        now, columns = self.over(steps), []
        scratch = torch.empty_like(now)
        for lag in lags:
            columns.append(norms(torch.sub(now, self.over(steps, lag), out=scratch)))
            if lag > steps.start:
                columns[-1][: lag - steps.start] = math.nan
        return torch.stack(columns, 1)


class Recorder:
    """Fills a `log`, for a monitor and for a sweep alike.

    For each step, write its gradient into `gradient`, and call `add` once the buffer includes it.
    `ring` has a row for each lag, and one for each step that may wait to be measured. `step` is
    the number of gradients that it has seen.
    """

    def __init__(self, ball: Ball, log: Log, ring: Tensor, step: int = 0) -> None:
        self.ball, self.log, self.gradients, self.step = ball, log, Trail(ring), step
        self._waiting: list[tuple[tuple[float, ...], Tensor | None]] = []

    @property
    def gradient(self) -> Tensor:
        """The place of the present step's gradient."""
        if len(self._waiting) + self.log.max_lag >= len(self.gradients.rows):
            self.measure()  # An interrupt has cut `add` short.
        return self.gradients.at(self.step)

    def add(
        self, loss: float, lr: float, momentum: float, buffer: Tensor | None, probe: Probe | None
    ) -> None:
        """End the present step. `buffer` is its own copy of m, if the optimizer has one."""
        if probe is not None:
            self.log.probes.append(probe)
        self._waiting.append(((loss, lr, momentum), buffer))
        self.step += 1
        if len(self._waiting) + self.log.max_lag >= len(self.gradients.rows):
            self.measure()

    def __len__(self) -> int:
        """The steps in the log, and those that wait to join it."""
        return len(self.log) + len(self._waiting)

    def measure(self) -> None:
        """Move the waiting steps into the log."""
        if not self._waiting:
            return
        settings, buffers = zip(*self._waiting, strict=True)
        steps, duals = range(self.step - len(settings), self.step), self.ball.duals
        gradient = duals(self.gradients.over(steps))
        if buffers[0] is None:
            buffer = torch.full_like(gradient, math.nan)
        else:
            buffer = duals(torch.stack(buffers) if len(steps) > 1 else buffers[0][None])
        differences = self.gradients.distances(duals, steps, range(1, self.log.max_lag + 1))
        norms = torch.column_stack([gradient, buffer, differences]).tolist()
        self.log.steps.extend([x for a, b in zip(settings, norms, strict=True) for x in (*a, *b)])
        self._waiting = []
