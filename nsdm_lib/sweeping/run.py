"""One run of a sweep: Eq. 1 from a given state for a while, measuring as it goes."""

import math
import time
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from nsdm_lib.checks import trainable
from nsdm_lib.diagnostics.log import Log, Probe
from nsdm_lib.diagnostics.prober import Prober
from nsdm_lib.diagnostics.recorder import Recorder, Trail
from nsdm_lib.geometry.ball import Ball
from nsdm_lib.geometry.blocks import unflatten
from nsdm_lib.geometry.length import length
from nsdm_lib.geometry.norms import Norm
from nsdm_lib.geometry.precision import Precisions
from nsdm_lib.isolation import isolated, seed_random_state
from nsdm_lib.optimizer import nsd_step
from nsdm_lib.problem import Problem
from nsdm_lib.sweeping.objective import Objective
from nsdm_lib.sweeping.plan import Arithmetic, Settings


@dataclass
class State:
    """All that a run needs to go on. Its size does not depend on the number of steps taken.

    `tensors` is empty before the first step. After it, it holds the objective's state and the sums
    `displacement`, with what `Runner` needs while the run is unfinished, or else the final losses.
    """

    lr: float
    momentum: float
    step: int = 0
    diverged: bool = False
    cpu_seconds: float = 0.0
    tensors: dict[str, Tensor] = field(default_factory=dict)

    def steps_left(self, settings: Settings) -> int:
        """0 once the run is over."""
        return 0 if self.diverged else settings.steps - self.step


class Runner:
    """Advances any run of one sweep. Where a run is paused makes no difference to its numbers."""

    def __init__(
        self,
        problem: Problem,
        norm: str | Norm,
        settings: Settings,
        arithmetic: Arithmetic,
        default_dtype: torch.dtype = torch.float32,
    ) -> None:
        self.settings, self.arithmetic, self._default_dtype = settings, arithmetic, default_dtype
        self._device = trainable(problem.model)[0].device
        with isolated(self._device, arithmetic.threads, default_dtype):
            self.objective = objective = Objective(problem)
            self._start, precisions = objective.state(), Precisions()
            seed_random_state(self._device, 0)
            first = unflatten(objective.loss_and_gradient()[1], objective.parameters)
            for parameter, gradient in zip(objective.parameters, first, strict=True):
                precisions.note(parameter, gradient)
            self.ball = Ball(objective.parameters, norm, precisions)
            if arithmetic.compiled:
                objective.compile()
        copy = objective.problem
        self._prober = Prober(copy.model, copy.parts if copy.chunked else copy.loss, self.ball)
        zero, size, block = objective.weights.new_zeros(()), self.ball.size, arithmetic.block
        self._unfinished = {
            "momentum_buffer": zero.expand(size),
            "direction": zero.expand(size),  # of the last probe
            "past_gradients": zero.expand(block + settings.max_lag, size),
            "past_weights": zero.expand(block + max(settings.taus, default=0), size),
        }
        self._start["displacement"] = torch.zeros(len(settings.taus), dtype=torch.float64)

    def advance(self, state: State, seconds: float) -> tuple[State, Log]:
        """The state after about `seconds` more of training, and what was measured on the way."""
        deadline, clock = time.monotonic() + seconds, time.process_time()
        log, objective, start = Log(self.settings.max_lag), self.objective, self._start
        with isolated(self._device, self.arithmetic.threads, self._default_dtype):
            tensors = {
                name: state.tensors.get(name, first).to(first.device, copy=True)
                for name, first in (start | self._unfinished).items()
            }
            state = replace(state, tensors=tensors)
            objective.load(tensors)
            recorder = Recorder(self.ball, log, tensors["past_gradients"], state.step)
            path = Trail(tensors["past_weights"])
            while state.steps_left(self.settings):
                self._train_block(state, recorder, path)
                if time.monotonic() >= deadline:
                    break
            tensors |= objective.state()
            if state.step == self.settings.steps:
                for name, validation in ("final_loss", False), ("final_validation_loss", True):
                    tensors[name] = torch.tensor(objective.loss(validation), dtype=torch.float64)
        spent = () if state.steps_left(self.settings) else self._unfinished
        state.tensors = {
            name: tensor.cpu() for name, tensor in tensors.items() if name not in spent
        }
        state.cpu_seconds += time.process_time() - clock
        return state, log

    def _train_block(self, state: State, recorder: Recorder, path: Trail) -> None:
        """A block of steps, or those before the first whose loss or gradient is not finite."""
        settings, weights, first = self.settings, self.objective.weights, state.step
        buffer = state.tensors["momentum_buffer"]
        theta, m = self.ball.blocks(weights), self.ball.blocks(buffer)
        lrs, momenta = [state.lr] * len(m), [state.momentum] * len(m)
        # Seeding each block makes dropout the same for every run, wherever the run was paused.
        seed_random_state(self._device, settings.seed, first)
        for step in range(first, min(first + self.arithmetic.block, settings.steps)):
            loss, gradient = self.objective.loss_and_gradient()
            state.diverged = not math.isfinite((value := loss.item()) + gradient.sum().item())
            if state.diverged:
                break
            recorder.gradient.copy_(gradient)
            path.at(step).copy_(weights)
            probed = settings.every and step % settings.every == 0
            probe = self._probe(state, gradient) if probed else None
            nsd_step(theta, m, self.ball.blocks(gradient), lrs, momenta, self.ball.of_blocks)
            recorder.add(value, state.lr, state.momentum, buffer.clone(), probe)
            state.step += 1
        recorder.measure()
        if settings.taus and state.step > first:
            distances = path.distances(length, range(first, state.step), settings.taus)
            state.tensors["displacement"] += distances.nansum(0).cpu()

    def _probe(self, state: State, gradient: Tensor) -> Probe:
        self._prober.direction = state.tensors["direction"]
        try:
            probe = self._prober(state.step, gradient)
        except FloatingPointError:  # the Hessian can overflow before the gradient does
            probe = Probe(state.step)
        state.tensors["direction"] = self._prober.direction
        return probe._replace(eta=state.lr, validation_loss=self.objective.loss(validation=True))
