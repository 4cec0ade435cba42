"""The steps of a run and the norms that each leaves behind, one by one or as compiled code."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from nsdm_lib.core.ball import FlatBall
from nsdm_lib.core.lags import lagged_distances
from nsdm_lib.core.norms import lengths
from nsdm_lib.core.rehearsal import seed_random_state
from nsdm_lib.core.sweeping.compiled import compile_function, compiling, differentiated
from nsdm_lib.core.sweeping.objective import Objective
from nsdm_lib.core.sweeping.plan import Settings
from nsdm_lib.core.update import Scalar, nsd_step

Tensors = dict[str, Tensor]
Probe = Callable[[], Tensors]


class Stepper:
    """Takes steps on `objective.weights`, and measures them together afterwards."""

    def __init__(self, objective: Objective, settings: Settings) -> None:
        self.objective, self.settings = objective, settings
        self.ball = FlatBall(objective.parameters, settings.norm)

    def take(
        self, steps: range, lr: float, momentum: float, tensors: Tensors, probe: Probe
    ) -> Iterator[Tensors]:
        """Measurements and probes, up to the first step whose loss or gradient is not finite."""
        weights, buffer = self.objective.weights, tensors["momentum_buffer"]
        # Seeding each block makes dropout the same for every run, wherever the run was paused.
        seed_random_state(self.settings.seed, steps.start)
        taken = []
        for step in steps:
            loss, gradient = self.objective.loss_and_gradient()
            if not math.isfinite(loss.item() + gradient.sum().item()):
                break
            if self._probed(step):
                yield probe()
            position = weights.clone()
            self._update(weights, buffer, gradient, lr, momentum)
            taken.append((loss, position, gradient, buffer.clone()))
        if taken:
            columns = map(torch.stack, zip(*taken, strict=True))
            numbers = torch.arange(len(taken), device=weights.device) + steps.start
            yield _named(self._measure(tensors, numbers, *columns))

    def _probed(self, step: int) -> bool:
        return bool(self.settings.every) and step % self.settings.every == 0

    def _update(
        self, weights: Tensor, buffer: Tensor, gradient: Tensor, lr: Scalar, momentum: Scalar
    ) -> None:
        theta, m, g = map(self.ball.blocks, (weights, buffer, gradient))
        nsd_step(theta, m, g, [lr] * len(m), [momentum] * len(m), self.ball.ball)

    def _measure(
        self,
        tensors: Tensors,
        steps: Tensor,
        losses: Tensor,
        positions: Tensor,
        gradients: Tensor,
        buffers: Tensor,
    ) -> Tensor:
        """A row for each step, from its position, gradient and buffer. Adds to `displacement`."""
        duals = self.ball.duals
        for name, new in (("past_weights", positions), ("past_gradients", gradients)):
            tensors[name].index_copy_(0, steps % len(tensors[name]), new)
        if taus := self.settings.taus:
            distances = lagged_distances(lengths, tensors["past_weights"], steps, taus)
            begun = steps[:, None] >= torch.tensor(taus, device=steps.device)
            tensors["displacement"] += distances.where(begun, 0).sum(0)
        lags = range(1, self.settings.max_lag + 1)
        differences = lagged_distances(duals, tensors["past_gradients"], steps, lags)
        norms = duals(torch.cat([gradients, buffers])).view(2, -1).T
        return torch.cat([losses[:, None], norms, differences], 1)


def _named(rows: Tensor) -> Tensors:
    names = ("loss", "gradient_norm", "momentum_norm")
    return dict(zip(names, rows.T, strict=False)) | {"difference_norm": rows[:, len(names) :]}


class CompiledStepper(Stepper):
    """Each step, with all its norms, is one call. That pays where calls cost more than arithmetic.

    The data must be one chunk. `blank` holds the tensors of a run that has not begun.
    """

    KEPT = ("momentum_buffer", "past_weights", "past_gradients", "displacement")

    def __init__(self, objective: Objective, settings: Settings, blank: Tensors) -> None:
        super().__init__(objective, settings)
        ((*self._data, _),) = objective.problem.chunks()
        trial = self._arguments(0, 0.0, 0.0, blank)
        with compiling():
            self._step = compile_function(self._whole_step, trial)
            self._step(*trial)
        objective.check_compiled(blank["past_gradients"][0])

    def _arguments(self, step: int, lr: float, momentum: float, tensors: Tensors) -> list[Tensor]:
        weights = self.objective.weights
        number = torch.tensor([step], device=weights.device)
        rates = torch.tensor([lr, momentum], dtype=torch.float64, device=weights.device)
        return [weights, *self._data, number, rates, *(tensors[name] for name in self.KEPT)]

    def _whole_step(self, weights: Tensor, *arguments: Tensor) -> tuple[Tensor]:
        inputs, targets, step, (lr, momentum), *kept = arguments
        tensors, position = dict(zip(self.KEPT, kept, strict=True)), weights.clone()
        gradient, loss = differentiated(self.objective.problem)(position, inputs, targets)
        self._update(weights, buffer := tensors["momentum_buffer"], gradient, lr, momentum)
        row = self._measure(tensors, step, *(t[None] for t in (loss, position, gradient, buffer)))
        step += 1
        return (row,)

    def take(
        self, steps: range, lr: float, momentum: float, tensors: Tensors, probe: Probe
    ) -> Iterator[Tensors]:
        """As `Stepper.take`. Divergence is looked for only before a probe and at the end."""
        arguments = self._arguments(steps.start, lr, momentum, tensors)
        starts = [steps.start, *filter(self._probed, steps[1:])]
        for start, stop in zip(starts, [*starts[1:], steps.stop], strict=True):
            probed = probe() if self._probed(start) else {}
            rows = torch.cat([self._step(*arguments)[0] for _ in range(start, stop)])
            if count := int(rows[:, :2].isfinite().all(1).cumprod(0).sum()):
                yield probed | _named(rows[:count])
            if count < len(rows):
                ring = tensors["past_weights"]
                self.objective.weights.copy_(ring[(start + count) % len(ring)])
                return
