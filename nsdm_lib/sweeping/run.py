"""One run of a sweep: training from a given state for a while, measuring as it goes."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nsdm_lib.diagnostics.log import Log, Probe
from nsdm_lib.diagnostics.prober import Prober
from nsdm_lib.diagnostics.recorder import Recorder, Trail
from nsdm_lib.geometry import Ball, Norm, Precisions, length, unflatten
from nsdm_lib.isolation import isolated, seed_random_state
from nsdm_lib.optimizer import nsd_step
from nsdm_lib.problem import Problem
from nsdm_lib.sweeping.objective import CompiledHessian, Objective
from nsdm_lib.sweeping.optimizers import Factory, Optimizers
from nsdm_lib.sweeping.plan import PROBES_WORTH_COMPILING, Plan


@dataclass
class State:
    """All that a run needs to go on. Its size does not depend on the number of steps taken.

    `tensors` is empty before the first step. Then it holds the weights, the buffers and the sums
    `displacement`, with what `Runner` needs while the run is unfinished, or else the final losses.
    `numbers` are those that the modules hold as attributes.
    """

    lr: Any  # a number, or in a batch of runs a list
    momentum: Any
    seed: int
    step: int = 0
    diverged: bool = False
    cpu_seconds: float = 0.0
    tensors: dict[str, Tensor] = field(default_factory=dict)
    numbers: dict[str, float] = field(default_factory=dict)

    def steps_left(self, plan: Plan) -> int:
        """0 once the run is over."""
        return 0 if self.diverged else plan.steps - self.step


class Job(NamedTuple):
    """The arguments of `sweep` that are not plain values."""

    problem: Problem
    norm: str | Norm
    optimizer: Factory | None


class Runner:
    """Advances any run of one sweep. Where a run is paused makes no difference to its numbers."""

    def __init__(self, job: Job, plan: Plan, dtype: torch.dtype, worker: int = 0) -> None:
        problem, norm, self._factory = job
        self.plan, self._setting = plan, (problem.device, plan.threads, dtype)
        with isolated(*self._setting):
            self.objective = objective = Objective(problem)
            self._start, precisions = dict(objective.start[0]), Precisions()
            gradients = unflatten(objective.first[1], objective.parameters)
            for parameter, gradient in zip(objective.parameters, gradients, strict=True):
                precisions.note(parameter, gradient)
            self.ball, copy = Ball(objective.parameters, norm, precisions), objective.problem
            if plan.compiled:
                tasks: list[Callable] = [partial(objective.compile, self._batch(0, 0))]
                if plan.runs * len(plan.probed) >= PROBES_WORTH_COMPILING:
                    tasks.append(objective.compile_products)
                for task in tasks[:: -1 if worker % 2 else 1]:  # Each finds the other's on disk.
                    task()
        self._prober = Prober(copy.model, copy.parts if copy.chunked else copy.loss, self.ball)
        if objective.product:
            self._prober.hessian = partial(CompiledHessian, objective)
        self._start["displacement"] = torch.zeros(len(plan.taus), dtype=torch.float64, device="cpu")
        zeros = torch.zeros_like(objective.weights)
        self._unfinished = {
            "edge_direction" if self._factory else "momentum_buffer": zeros,
            "direction": zeros,  # of the last probe
            "past_gradients": zeros.expand(plan.block + plan.max_lag, -1),
            "past_weights": zeros.expand(plan.block + max(plan.taus, default=0), -1),
        }

    def advance(self, states: list[State], seconds: float) -> list[tuple[State, Log]]:
        """Each state after about `seconds` more of training, and what was measured on the way."""
        with isolated(*self._setting):
            state, log = self._train(states[0], seconds)
            return [(self._put_away(state), log)]

    def _train(self, state: State, seconds: float) -> tuple[State, Log]:
        deadline, clock = time.monotonic() + seconds, time.process_time()
        log, objective = Log(self.plan.max_lag), self.objective
        tensors = {
            name: state.tensors.get(name, first).to(first.device, copy=True)
            for name, first in (self._start | self._unfinished).items()
        }
        objective.load(tensors, objective.start[1] | state.numbers)
        rates = state.lr, state.momentum
        if optimizers := self._factory and Optimizers(self._factory, self.ball.parameters, *rates):
            optimizers.load(state.tensors)
        state = replace(state, tensors=tensors)
        self._prober.directions = tensors
        recorder = Recorder(self.ball, log, tensors["past_gradients"], state.step)
        path = Trail(tensors["past_weights"])
        while state.steps_left(self.plan) and (not log or time.monotonic() < deadline):
            self._train_block(state, recorder, path, optimizers)
        model, state.numbers = objective.state()
        tensors |= model
        if optimizers and state.steps_left(self.plan):
            tensors |= optimizers.tensors()
        state.cpu_seconds += time.process_time() - clock
        return state, log

    def _put_away(self, state: State) -> State:
        """Take the state off the device. The model must be at its weights."""
        if state.step == self.plan.steps:
            state.tensors["final_loss"] = self.objective.loss()
            state.tensors["final_validation_loss"] = self.objective.loss(validation=True)
        spent = () if state.steps_left(self.plan) else self._unfinished
        kept = {name: x.cpu() for name, x in state.tensors.items() if name not in spent}
        return replace(state, tensors=kept)

    def _train_block(
        self, state: State, recorder: Recorder, path: Trail, optimizers: Optimizers | None
    ) -> None:
        """A block of steps, or those before the first whose loss or gradient is not finite."""
        plan, weights, first = self.plan, self.objective.weights, state.step
        buffer = state.tensors.get("momentum_buffer", weights)
        update = optimizers.step if optimizers else self._equation_1(state, weights, buffer)
        # Seeding each block makes dropout the same for every run, wherever the run was paused.
        seed_random_state(weights.device, state.seed, first)
        for step in range(first, min(first + plan.block, plan.steps)):
            loss, gradient = self.objective.loss_and_gradient(self._batch(state.seed, step))
            recorder.gradient.copy_(gradient)
            path.at(step).copy_(weights)
            losses, state.diverged = self._read(loss, gradient)
            if state.diverged:
                break
            probe = self._probe(state) if plan.every and step % plan.every == 0 else None
            update(gradient)
            if optimizers is None:
                probe = probe and probe._replace(eta=state.lr)
            elif probe:
                with suppress(FloatingPointError):
                    given = gradient, path.at(step), optimizers.each
                    probe = self._prober.with_stability(probe, *given)
            m = None if optimizers else buffer.clone()
            recorder.add(losses, state.lr, state.momentum, m, probe)
            state.step += 1
        recorder.measure()
        if plan.taus and state.step > first:
            distances = path.distances(length, range(first, state.step), plan.taus)
            state.tensors["displacement"] += distances.nansum(0).cpu()

    def _read(self, loss: Tensor, gradient: Tensor) -> tuple[Any, bool]:
        """The loss, and whether it or the gradient is not finite, in one wait for the device."""
        total = gradient.sum()
        found = (loss.item(), total.item()) if loss.is_cpu else torch.stack([loss, total]).tolist()
        return found[0], not math.isfinite(sum(found))

    def _equation_1(
        self, state: State, weights: Tensor, buffer: Tensor
    ) -> Callable[[Tensor], None]:
        ball, theta, m = self.ball, self.ball.blocks(weights), self.ball.blocks(buffer)
        lrs, momenta = [state.lr] * len(m), [state.momentum] * len(m)
        return lambda g: nsd_step(theta, m, ball.blocks(g), lrs, momenta, ball.of_blocks)

    def _batch(self, seed: int, step: int) -> Tensor | None:
        """The step's rows. Each epoch is shuffled afresh, and leaves out any short last batch."""
        if (size := self.plan.batch_size) is None:
            return None
        examples = len(self.objective.problem.inputs)
        epoch, index = divmod(step, examples // size)
        order = _shuffled(examples, seed, epoch, self.objective.problem.inputs.device)
        return order[index * size : (index + 1) * size]

    def _probe(self, state: State, known: Probe | None = None) -> Probe:
        try:
            probe = known or self._prober(state.step)
        except FloatingPointError:  # the Hessian can overflow before the gradient does
            probe = Probe(state.step)
        return probe._replace(validation_loss=self.objective.loss(True).item())


@lru_cache(1)
def _shuffled(examples: int, seed: int, epoch: int, device: torch.device) -> Tensor:
    return torch.from_numpy(np.random.default_rng([seed, epoch]).permutation(examples)).to(device)
