"""One run of a sweep: Eq. 1 from a given state for a while, measuring as it goes."""

import math
import time
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from nsdm_lib.diagnostics.log import Log, Probe
from nsdm_lib.diagnostics.prober import Prober
from nsdm_lib.diagnostics.recorder import Recorder, Trail
from nsdm_lib.geometry.ball import Ball
from nsdm_lib.geometry.length import length
from nsdm_lib.geometry.norms import Norm
from nsdm_lib.isolation import isolated, seed_random_state
from nsdm_lib.optimizer import nsd_step
from nsdm_lib.problem import Problem
from nsdm_lib.sweeping.objective import Objective
from nsdm_lib.sweeping.plan import Arithmetic, Settings


@dataclass
class State:
    """All that a run needs to go on. Its size does not depend on the number of steps taken.

    `tensors` is empty before the first step. After it, it holds `weights`, the model's buffers,
    what `Runner` starts each run with, and at the end the final losses.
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
        self, problem: Problem, norm: str | Norm, settings: Settings, arithmetic: Arithmetic
    ) -> None:
        self.objective, self.settings, self.arithmetic = Objective(problem), settings, arithmetic
        self.ball, weights = Ball(self.objective.parameters, norm), self.objective.weights
        block, longest_tau = arithmetic.block, max(settings.taus, default=0)
        self._start = {name: tensor.clone() for name, tensor in self._model_tensors().items()} | {
            "momentum_buffer": torch.zeros_like(weights),
            "direction": torch.zeros_like(weights),  # of the last probe
            "past_gradients": weights.new_zeros(()).expand(block + settings.max_lag, len(weights)),
            "past_weights": weights.new_zeros(()).expand(block + longest_tau, len(weights)),
            "displacement": torch.zeros(len(settings.taus), dtype=torch.float64),  # as sums
        }
        if arithmetic.compiled:
            with isolated(weights.device, arithmetic.threads):
                self.objective.compile()

    def advance(self, state: State, seconds: float) -> tuple[State, Log]:
        """The state after about `seconds` more of training, and what was measured on the way."""
        deadline, clock = time.monotonic() + seconds, time.process_time()
        state, log, objective = self._loaded(state), Log(self.settings.max_lag), self.objective
        recorder = Recorder(self.ball, log, state.tensors["past_gradients"], state.step)
        path = Trail(state.tensors["past_weights"])
        with isolated(objective.weights.device, self.arithmetic.threads):
            while state.steps_left(self.settings):
                self._train_block(state, recorder, path)
                if time.monotonic() >= deadline:
                    break
            state.tensors |= {name: now.clone() for name, now in self._model_tensors().items()}
            if state.step == self.settings.steps:
                state.tensors["final_validation_loss"] = objective.validation_loss()
                state.tensors["final_loss"] = objective.loss_and_gradient()[0]
        state.tensors = {name: tensor.cpu() for name, tensor in state.tensors.items()}
        state.cpu_seconds += time.process_time() - clock
        return state, log

    def _model_tensors(self) -> dict[str, Tensor]:
        buffers = self.objective.problem.model.named_buffers()
        return {"weights": self.objective.weights} | {f"model.{name}": b for name, b in buffers}

    def _loaded(self, state: State) -> State:
        """A copy of `state` on the model's device, with the model set to it."""
        tensors = {
            name: tensor.to(self._start.get(name, tensor).device, copy=True)
            for name, tensor in (state.tensors or self._start).items()
        }
        for name, tensor in self._model_tensors().items():
            if name not in tensors or tensors[name].shape != tensor.shape:
                raise ValueError(f"a sweep needs buffers of fixed shape, but {name} has changed")
            tensor.copy_(tensors[name])
        return replace(state, tensors=tensors)

    def _train_block(self, state: State, recorder: Recorder, path: Trail) -> None:
        """A block of steps, or those before the first whose loss or gradient is not finite."""
        settings, weights, first = self.settings, self.objective.weights, state.step
        buffer = state.tensors["momentum_buffer"]
        theta, m = self.ball.blocks(weights), self.ball.blocks(buffer)
        lrs, momenta = [state.lr] * len(m), [state.momentum] * len(m)
        # Seeding each block makes dropout the same for every run, wherever the run was paused.
        seed_random_state(settings.seed, first)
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
        problem = self.objective.problem
        loss = problem.parts if problem.chunked else problem.loss
        prober = Prober(problem.model, loss, self.ball, state.tensors["direction"])
        try:
            probe = prober(state.step, gradient)
        except FloatingPointError:  # the Hessian can overflow before the gradient does
            probe = Probe(state.step)
        except (ValueError, RuntimeError) as error:
            error.add_note("This happened in a probe of the sharpness; every=0 takes none.")
            raise
        state.tensors["direction"] = prober.direction
        return probe._replace(eta=state.lr, validation_loss=self.objective.validation_loss().item())
