"""One run of a sweep: Eq. 1 from a given state for a while, measuring as it goes."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor

from nsdm_lib.core.rehearsal import kept_random_state
from nsdm_lib.core.sharpness import sharpness
from nsdm_lib.core.sweeping.objective import Objective
from nsdm_lib.core.sweeping.plan import Arithmetic, Settings
from nsdm_lib.core.sweeping.stepping import CompiledStepper, Stepper, Tensors

#: Measurements by name, as pieces to be joined along their first dimension.
Rows = dict[str, list[Tensor]]


@dataclass
class State:
    """All that a run needs to go on. Its size does not depend on the number of steps taken.

    `tensors` is empty before the first step. After it, it holds `weights`, `momentum_buffer`, the
    last few `past_gradients` and `past_weights` (step t in row t mod their length), the sums
    `displacement`, the last probe's `direction`, the model's buffers, and the final losses.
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


@contextmanager
def isolated(device: torch.device, threads: int) -> Iterator[None]:
    """Use this many threads, and give the caller's count and random state back afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with kept_random_state(device):
            yield
    finally:
        torch.set_num_threads(before)


class Runner:
    """Advances any run of one sweep. Where a run is paused makes no difference to its numbers."""

    def __init__(self, objective: Objective, settings: Settings, arithmetic: Arithmetic) -> None:
        self.objective, self.settings, self.arithmetic = objective, settings, arithmetic
        self.start = {name: tensor.clone() for name, tensor in self._model_tensors().items()}
        self.stepper = Stepper(objective, settings)
        if arithmetic.compiled:
            problem, device = objective.problem, objective.weights.device
            with isolated(device, arithmetic.threads):
                # Singular values compile badly, and a large step does not feel its calls.
                if self.stepper.ball.shapeless and arithmetic.block > 1 and not problem.chunked:
                    self.stepper = CompiledStepper(objective, settings, self._blank())
                else:
                    objective.compile()

    def advance(self, state: State, seconds: float) -> tuple[State, Rows]:
        """The state after about `seconds` more of training, and what was measured on the way."""
        deadline, clock = time.monotonic() + seconds, time.process_time()
        state, rows = self._loaded(state), Rows()
        with isolated(self.objective.weights.device, self.arithmetic.threads):
            while state.steps_left(self.settings):
                self._train_block(state, rows)
                if time.monotonic() >= deadline:
                    break
            state.tensors |= {name: now.clone() for name, now in self._model_tensors().items()}
            if state.step == self.settings.steps:
                if self.objective.problem.validation is not None:
                    state.tensors["final_validation_loss"] = self.objective.validation_loss()
                state.tensors["final_loss"] = self.objective.loss_and_gradient()[0]
        state.tensors = {name: tensor.cpu() for name, tensor in state.tensors.items()}
        state.cpu_seconds += time.process_time() - clock
        return state, {name: [torch.cat(pieces).cpu()] for name, pieces in rows.items()}

    def _model_tensors(self) -> dict[str, Tensor]:
        buffers = self.objective.problem.model.named_buffers()
        return {"weights": self.objective.weights} | {f"model.{name}": b for name, b in buffers}

    def _blank(self) -> Tensors:
        """What a run holds before its first step, besides the model."""
        weights, settings, block = self.objective.weights, self.settings, self.arithmetic.block
        return {
            "momentum_buffer": torch.zeros_like(weights),
            "direction": torch.zeros_like(weights),
            "past_gradients": weights.new_zeros(block + settings.max_lag, len(weights)),
            "past_weights": weights.new_zeros(block + max(settings.taus, default=0), len(weights)),
            "displacement": weights.new_zeros(len(settings.taus), dtype=torch.float64),
        }

    def _loaded(self, state: State) -> State:
        """A copy of `state` on the model's device, with the model set to it."""
        weights, tensors = self.objective.weights, state.tensors or self.start | self._blank()
        tensors = {name: tensor.to(weights.device, copy=True) for name, tensor in tensors.items()}
        for name, tensor in self._model_tensors().items():
            if name not in tensors or tensors[name].shape != tensor.shape:
                raise ValueError(f"a sweep needs buffers of fixed shape, but {name} has changed")
            tensor.copy_(tensors[name])
        return State(**{**vars(state), "tensors": tensors})

    def _train_block(self, state: State, rows: Rows) -> None:
        steps = range(state.step, min(state.step + self.arithmetic.block, self.settings.steps))
        probe = partial(self._probe, state)
        for measured in self.stepper.take(steps, state.lr, state.momentum, state.tensors, probe):
            state.step += len(measured.get("loss", ()))
            for name, values in measured.items():
                rows.setdefault(name, []).append(values)
        state.diverged = state.step < steps.stop

    def _probe(self, state: State) -> Tensors:
        problem = self.objective.problem
        loss = problem.parts if problem.chunked else problem.loss
        try:
            found = sharpness(problem.model, loss, self.settings.norm, state.tensors["direction"])
        except FloatingPointError:  # the Hessian can overflow before the gradient does
            measured = {"sharpness": math.nan, "sharpness_converged": 0.0}
        except (ValueError, RuntimeError) as error:
            error.add_note("This happened in a probe of the sharpness; every=0 takes none.")
            raise
        else:
            state.tensors["direction"] = found.direction
            measured = {"sharpness": found.value, "sharpness_converged": float(found.converged)}
        if problem.validation is not None:
            measured["validation_loss"] = self.objective.validation_loss().item()
        return {name: torch.tensor([v], dtype=torch.float64) for name, v in measured.items()}
