"""Equation 5, the limit of NormGD-M as η → 0 with τ = η/(1 − β) fixed, and its solver."""

import contextlib
import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy.integrate import RK45
from torch import Tensor, nn

from nsdm_lib.checks import check_count
from nsdm_lib.problem import Problem
from nsdm_lib.sweeping.compiled import CompilationError
from nsdm_lib.sweeping.objective import Objective

Vector = NDArray[np.float64]

PACE_STEPS = 500  # long enough that one sharp turn, which takes tens of tiny steps, is no stall


class FlowError(ValueError):
    """The flow cannot be followed to the end: the solver stalled, or the loss is not finite."""


def velocity(m: Vector, g: Vector, tau: float) -> tuple[Vector, Vector]:
    """Eq. 5: θ̇ = −m/‖m‖ and ṁ = (g − m)/τ.

    At m = 0, where the flow starts, θ̇ is 0/0. Just afterwards m ≈ gt/τ, so its limit from the
    right is −g/‖g‖, which is the value taken here. If g is 0 too, nothing moves.
    """
    heading = m if m.any() else g
    if heading.any():
        heading = heading / abs(heading).max()  # so that its squares cannot underflow
        heading /= np.linalg.norm(heading)
    return -heading, (g - m) / tau


def flow(
    problem: Problem,
    tau: float,
    times: ArrayLike,
    *,
    rtol: float = 1e-6,
    atol: float = 1e-8,
    max_steps: int = 100_000,
    compiled: bool = False,
    keep_weights: bool = False,
) -> xr.Dataset:
    """Solve Eq. 5 from the model's weights and m = 0, by SciPy's adaptive Dormand–Prince 5(4).

    Gradients are taken on the model's device, in its precision. The solver combines them on the
    CPU in float64, and keeps only its current step.

    Args:
        problem: The model, which is left untouched, and its loss, which must not be random.
        tau: The buffer's memory τ, in units of time.
        times: The increasing times at which to report. The flow starts at 0 and ends at the last.
        rtol: The solver's relative tolerance for one step.
        atol: Its absolute tolerance.
        max_steps: The solver gives up once its recent pace would take more steps than this.
        compiled: Compile the gradient if that is possible, which pays from about 5,000 steps.
        keep_weights: Add `weights`, the trainable parameters as one vector, at each time.

    Returns:
        A dataset over `time`, of `loss`, `gradient_norm`, `momentum_norm`, `solver_steps` and
        `gradients` (both counted from the start), and `dissipated`, which is ∫‖m‖dt. Check it with
        `energy_drift`: near a minimum, the default tolerances let the solver excite a ringing.

    Raises:
        FlowError: The solver stalled, as it does at a minimum, or the loss is not finite.
    """
    for name, value in {"tau": tau, "rtol": rtol, "atol": atol}.items():
        if not (isinstance(value, int | float | np.number) and 0 < value < math.inf):
            raise ValueError(f"{name} must be a finite number above 0, not {value!r}")
    check_count("max_steps", max_steps)
    times = _checked_times(times)
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem, not a {type(problem).__name__}")
    system = _System(Objective(problem), tau)
    if compiled:
        with contextlib.suppress(CompilationError):
            system.objective.compile()
    solver = RK45(system, 0.0, system.start, times[-1], rtol=rtol, atol=atol)
    rows = [
        system.report(time, state, keep_weights) | {"solver_steps": steps, "gradients": solver.nfev}
        for time, state, steps in _follow(solver, times, max_steps)
    ]
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return xr.Dataset(
        {name: (("time", "weight")[: column.ndim], column) for name, column in columns.items()},
        coords={"time": times, "tau": tau},
    )


def energy_drift(run: xr.Dataset) -> xr.DataArray:
    """The change in f + τ‖m‖ + ∫‖m‖dt since the first time, which is 0 on the exact flow."""
    energy = run.loss + run.tau * run.momentum_norm + run.dissipated
    return energy - energy.isel(time=0, drop=True)


def as_problem(loss: Callable[[Tensor], Tensor], start: ArrayLike) -> Problem:
    """A formula `loss(θ)` with no data, as a float64 problem whose weights begin at `start`."""
    # A layer that is fed the number 1 puts out its own weights.
    model = nn.utils.skip_init(nn.Linear, 1, np.size(start), bias=False, dtype=torch.float64)
    model.weight.data = torch.tensor(start, dtype=torch.float64).reshape(-1, 1)
    one = torch.ones(1, 1, dtype=torch.float64)
    return Problem(model, one, one, lambda outputs, _: loss(outputs[0]))


def _checked_times(given: ArrayLike) -> Vector:
    with contextlib.suppress(TypeError, ValueError):
        times = np.atleast_1d(np.asarray(given, dtype=float))
        rising = times.ndim == 1 and times.size and (np.diff(times) > 0).all()
        if rising and times[0] >= 0 and 0 < times[-1] < math.inf:
            return times
    raise ValueError(f"times must increase, from 0 or more to a finite end above 0, not {given!r}")


def _split(state: Vector) -> tuple[Vector, Vector, float]:
    """The solver's one vector, as θ, m and ∫‖m‖dt."""
    size = len(state) // 2
    return state[:size], state[size:-1], state[-1]


class _System:
    """Eq. 5 for one objective, in the form that SciPy's solvers take."""

    def __init__(self, objective: Objective, tau: float) -> None:
        self.objective, self.tau = objective, tau
        theta = objective.weights.cpu().double().numpy()
        self.start = np.concatenate([theta, np.zeros(len(theta) + 1)])
        first, second = (self._loss_and_gradient(0.0, theta)[1] for _ in range(2))
        if np.linalg.norm(first - second) > 1e-3 * np.linalg.norm(first):
            raise ValueError(
                "the flow needs a loss that is not random, but two gradients at the same weights "
                "differ; if the model has dropout, call model.eval()"
            )

    def __call__(self, time: float, state: Vector) -> Vector:
        theta, m, _ = _split(state)
        _, g = self._loss_and_gradient(time, theta)
        return np.concatenate([*velocity(m, g, self.tau), [np.linalg.norm(m)]])

    def report(self, time: float, state: Vector, keep_weights: bool) -> dict[str, object]:
        theta, m, dissipated = _split(state)
        loss, g = self._loss_and_gradient(time, theta)
        return {
            "loss": loss,
            "gradient_norm": np.linalg.norm(g),
            "momentum_norm": np.linalg.norm(m),
            "dissipated": dissipated,
        } | ({"weights": theta} if keep_weights else {})

    def _loss_and_gradient(self, time: float, theta: Vector) -> tuple[float, Vector]:
        self.objective.weights.copy_(torch.from_numpy(theta))
        loss, gradient = self.objective.loss_and_gradient()
        value, g = loss.item(), gradient.cpu().double().numpy()
        if not (math.isfinite(value) and np.isfinite(g).all()):
            raise FlowError(f"the loss or its gradient is not finite at t = {time:.4g}")
        return value, g


def _follow(solver: RK45, times: Vector, max_steps: int) -> Iterator[tuple[float, Vector, int]]:
    """Yield each of `times`, the state there, and the steps taken to pass it."""
    steps, checked_step, checked_time = 0, 0, 0.0
    for time in times:
        while solver.t < time:
            solver.step()
            steps += 1
            if solver.status == "failed":
                raise _stall(solver, "its step is too small for float64")
            if steps % PACE_STEPS == 0 or steps == max_steps:
                pace = (solver.t - checked_time) / (steps - checked_step)
                checked_step, checked_time = steps, solver.t
                if steps + (times[-1] - solver.t) / pace > max_steps:
                    raise _stall(solver, f"steps of {pace:.1e} would exceed max_steps={max_steps}")
        yield time, (solver.dense_output()(time) if steps else solver.y), steps


def _stall(solver: RK45, reason: str) -> FlowError:
    return FlowError(
        f"the solver stalled at t = {solver.t:.4g} of {solver.t_bound:g}, where "
        f"‖m‖ = {np.linalg.norm(_split(solver.y)[1]):.1e}: {reason}. Eq. 5 is singular at m = 0, "
        "which the flow nears at a minimum, and stiff for a small tau. End earlier, or raise "
        "tau or max_steps."
    )
