"""Many runs of a small model as the rows of one matrix, since one alone leaves a GPU idle."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nsdm_lib.checks import trainable
from nsdm_lib.curvature.lanczos import lanczos
from nsdm_lib.curvature.sharpness import MAX_PRODUCTS, TOLERANCE, warm_start
from nsdm_lib.curvature.trials import random_move
from nsdm_lib.diagnostics.log import Log, Probe
from nsdm_lib.geometry import on_gpu
from nsdm_lib.isolation import isolated
from nsdm_lib.optimizer import nsd_step
from nsdm_lib.sweeping.compiled import replayed
from nsdm_lib.sweeping.objective import CompiledHessian
from nsdm_lib.sweeping.plan import WORK_WORTH_THREADS, Plan
from nsdm_lib.sweeping.run import Job, Runner, State

MOST_RUNS = 256
ROWS = ("weights", "displacement", "momentum_buffer", "direction", "past_gradients", "past_weights")


def batches(job: Job, plan: Plan) -> list[list[int]]:
    """The numbers of the runs that are trained together. Those share a seed, and so their data."""
    problem, count = job.problem, len(plan.lrs) * len(plan.momenta)
    work = sum(map(torch.numel, parameters := trainable(problem.model))) * len(problem.inputs)
    idle = on_gpu(parameters[0]) and work < WORK_WORTH_THREADS and not problem.chunked
    plain = plan.compiled and isinstance(job.norm, str) and job.optimizer is None
    parts = -(-count // MOST_RUNS) if idle and plain else count
    seeds = np.arange(count * len(plan.seeds)).reshape(count, -1).T
    return [batch.tolist() for runs in seeds for batch in np.array_split(runs, parts)]


class Batch(Runner):
    """Trains `size` runs as if they were one, whose numbers and vectors have a row for each.

    The shapes never change, and so neither does the rounding: a row that has no run to train
    repeats the first one that has. When any run diverges, all pause.
    """

    def __init__(self, job: Job, plan: Plan, dtype: torch.dtype, size: int) -> None:
        super().__init__(job, replace(plan, compiled=False), dtype)
        objective, self._size = self.objective, size
        for kept in self._start, self._unfinished:
            kept |= {name: torch.stack([kept[name]] * size, -2) for name in ROWS if name in kept}
        with isolated(*self._setting):
            objective.weights = rows = self._start["weights"].clone()
            objective.look_at(rows[0])
            objective.compile(self._batch(0, 0))
            if plan.every and self.ball.is_euclidean:
                objective.compile_products()
            self._step = replayed(self._stepped, rows, rows, rows, rows.new_zeros(2, size, 1))

    def advance(self, states: list[State], seconds: float) -> list[tuple[State, Log]]:
        """Only the runs that are furthest behind move."""
        first = max(states, key=lambda state: state.steps_left(self.plan))
        due = {i: s for i, s in enumerate(states) if s.step == first.step and not s.diverged}
        rows = [due.get(i, first) for i in range(self._size)]
        whole = State([s.lr for s in rows], [s.momentum for s in rows], first.seed, first.step)
        for name in ROWS if first.step else ():
            whole.tensors[name] = torch.stack([state.tensors[name] for state in rows], -2)
        results = [(state, Log(self.plan.max_lag)) for state in states]
        with isolated(*self._setting):
            whole, log = self._train(whole, seconds)
            steps, probes = log.tensors().values()
            for i, state in due.items():
                own = whole.tensors | {name: whole.tensors[name][..., i, :] for name in ROWS}
                own = {name: tensor.clone() for name, tensor in own.items()}
                state = replace(state, step=whole.step, diverged=bool(self._lost[i]), tensors=own)
                state.cpu_seconds += whole.cpu_seconds / len(due)
                self.objective.look_at(own["weights"])
                probed = probes[..., i] if log.probes else probes
                numbers = {"steps": steps[i :: self._size], "probes": probed}
                results[i] = self._put_away(state), Log.restored(self.plan.max_lag, numbers)
        return results

    def _read(self, loss: Tensor, gradient: Tensor) -> tuple[Any, bool]:
        values, totals = torch.stack([loss, gradient.sum(-1)]).cpu().numpy()
        self._lost = ~(np.isfinite(values) & np.isfinite(totals))
        return values, self._lost.any()

    def _stepped(self, theta: Tensor, m: Tensor, g: Tensor, rates: Tensor) -> list[Tensor]:
        """Eq. 1, with a ball of radius η for each row."""
        (eta, beta), theta, m = rates, theta.clone(), m.clone()
        balls: Any = SimpleNamespace(oracle=lambda v: [eta * self.ball.oracle(*v)])
        nsd_step([theta], [m], [g], [1.0], [beta], balls)
        return [theta, m]

    def _equation_1(self, state: State, *moving: Tensor) -> Callable[[Tensor], Any]:
        rates = moving[0].new_tensor([state.lr, state.momentum])[..., None]
        return lambda gradient: torch._foreach_copy_(moving, self._step(*moving, gradient, rates))

    def _probe(self, state: State, _: Probe | None = None) -> Probe:
        directions, probes, together = state.tensors["direction"], [], []
        with suppress(FloatingPointError, RuntimeError):  # Then each run is probed alone.
            if self.objective.product:
                together = self._top_eigenvalues(state.step, directions)
        for i, row in enumerate(self.objective.weights):
            self.objective.look_at(row)
            self._prober.directions = own = {"direction": directions[i]}
            probes.append(super()._probe(state, *together[i : i + 1]))
            directions[i] = own["direction"]
        return Probe._make(zip(*probes, strict=True))

    def _top_eigenvalues(self, step: int, directions: Tensor) -> list[Probe]:
        """Those of all runs, by one search."""
        hessian, noise = CompiledHessian(self.objective), random_move([directions[0]], 0)
        first, tolerance = warm_start(self.ball, directions, noise, TOLERANCE)
        found = lanczos(hessian, first, tolerance, MAX_PRODUCTS)
        directions.copy_(found.vectors()[:, 0])
        tops = found.values[:, -1].clamp_min(0).tolist()
        numbers = zip(tops, found.converged, hessian.value.tolist(), strict=True)
        return [Probe(step, top, met, not met, hessian.products, x) for top, met, x in numbers]
