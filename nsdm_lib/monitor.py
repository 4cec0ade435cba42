"""The diagnostics of a sweep, for a training loop that the user wrote."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import torch
import xarray as xr
from torch import Tensor, nn
from torch.optim import Optimizer

from nsdm_lib.checks import check_count, check_loss_function
from nsdm_lib.curvature.hessian import Loss
from nsdm_lib.diagnostics.log import Log, Probe
from nsdm_lib.diagnostics.prober import Prober
from nsdm_lib.diagnostics.recorder import Recorder, block_length
from nsdm_lib.diagnostics.verdict import Verdict, verdict
from nsdm_lib.geometry.ball import Ball
from nsdm_lib.geometry.blocks import flatten, unflatten, working_dtype
from nsdm_lib.geometry.norms import Norm, check_norm
from nsdm_lib.isolation import plain_arithmetic
from nsdm_lib.optimizer import NSD

LONGEST_BLOCK = 32
# What a history keeps even if it is NaN throughout.
ALWAYS = ("gradient_norm", "flip_ratio", "sharpness", "probe_loss", "gradient_scale", "step_length")


@dataclass
class _Step:
    """A step under way. It is recorded once every optimizer has taken its part of it."""

    recorder: Recorder
    loss: float
    started: list[Optimizer] = field(default_factory=list)
    probe: Probe | None = None
    weights: Tensor | None = None


class Monitor:
    """Records the paper's diagnostics whenever `optimizer.step` is called, and changes nothing.

    Args:
        model: The model that is being trained.
        optimizer: `NSD` or any other `torch.optim.Optimizer`, or a list of them that each step
            once in a round, such as Muon and Adam. Their trainable parameters are watched.
        loss: As for `sharpness`. Without it, nothing that needs the Hessian is recorded.
        every: The steps between probes of the sharpness.
        norm: A name or a `Norm` to measure in. By default `NSD`'s own, and otherwise "l2".
        max_lag: The longest lag of `flip_ratio`. The monitor keeps `max_lag` + 1 gradients, and
            up to a megabyte more.

    Example:
        >>> model = nn.ParameterList([torch.tensor([3.0, 0.0])])
        >>> optimizer = NSD(model.parameters(), lr=4.0)
        >>> with Monitor(model, optimizer) as monitor:
        ...     for _ in range(100):
        ...         optimizer.zero_grad()
        ...         x, y = model[0]
        ...         (x**2 / 2 - y).backward()
        ...         optimizer.step()
        >>> monitor.verdict().state, monitor.verdict().half_period
        ('oscillating', 1)
    """

    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer | Sequence[Optimizer],
        loss: Loss | None = None,
        every: int = 100,
        norm: str | Norm | None = None,
        max_lag: int = 8,
    ) -> None:
        check_count("every", every)
        check_count("max_lag", max_lag)
        if norm is not None:
            check_norm(norm)
        if loss is not None:
            check_loss_function(loss)
        self._optimizers = _checked_optimizers(model, optimizer)
        first, *others = self._optimizers
        self._nsd = first if isinstance(first, NSD) and not others else None  # if Eq. 1 holds
        self._model, self._loss, self._every, self._norm = model, loss, every, norm
        self._log = Log(max_lag)
        self._recorder: Recorder | None = None
        self._prober: Prober | None = None
        self._step: _Step | None = None
        self._has_probed = self._has_warned = False
        self._fitting_recorder()
        self._hooks = []
        for each in self._optimizers:
            # The hooks must run as they are written, even inside a compiled step.
            self._hooks.append(each.register_step_pre_hook(torch.compiler.disable(self._before)))
            self._hooks.append(each.register_step_post_hook(torch.compiler.disable(self._after)))

    def history(self) -> xr.Dataset:
        """All that was recorded, as a new dataset with the names of one run of `sweep`.

        Steps count from 0 when the monitor was made, and those that were skipped do not count.
        What the run does not define is left out, or is NaN at the steps where it does not.
        """
        log = self._measured()
        run = log.dataset(len(log), log.probes)
        kept = ALWAYS if log.probes else ALWAYS[:2]
        run = run.drop_vars([name for name in run if name not in kept and not run[name].count()])
        if "momentum" in run and (run.momentum == run.momentum[0]).all():  # as in a sweep's run
            run = run.drop_vars("momentum").assign_coords(momentum=run.momentum[0].item())
        return run

    @property
    def latest(self) -> dict[str, float]:
        """The last step's and the last probe's finite values, as plain numbers for any logger."""
        if not (steps := len(log := self._measured())):
            return {}
        found = log.over_steps(steps - 1, steps) | log.over_probes(log.probes[-1:])
        values = {name: float(array.flat[0]) for name, array in found.items() if array.size}
        return {"step": steps - 1} | {name: x for name, x in values.items() if math.isfinite(x)}

    def verdict(self, *, full_batch: bool = False) -> Verdict:
        """What the run is doing now: `verdict` of its history. Print it to read it."""
        return verdict(self.history(), full_batch=full_batch)

    def detach(self) -> None:
        """Stop watching, and free the stored gradients. The history stays."""
        for hook in self._hooks:
            hook.remove()
        self._measured()
        self._recorder = self._step = self._prober = None
        self._slots: list[dict[Tensor, Tensor]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.detach()

    def _before(self, optimizer: Optimizer, args: Any, kwargs: Any) -> Any:
        closure = args[1] if len(args) > 1 else kwargs.get("closure")
        if not callable(closure):
            return self._gather(optimizer)
        gather = partial(torch.compiler.disable(self._gather), optimizer)
        if len(args) > 1:
            return (args[0], _after_first_call(closure, gather), *args[2:]), kwargs
        return args, {**kwargs, "closure": _after_first_call(closure, gather)}

    def _gather(self, optimizer: Optimizer, loss: object = None) -> None:
        """Take note of one optimizer's gradients, which belong to the present weights."""
        # GradScaler leaves it to a fused optimizer to unscale, and to skip a step that overflowed.
        if getattr(optimizer, "found_inf", False):
            self._step = None
            return
        own = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        with plain_arithmetic(own[0].device):
            if self._step is None or optimizer in self._step.started:
                recorder = self._fitting_recorder()
                self._step = None if recorder is None else _Step(recorder, _number(loss))
            if (step := self._step) is None:
                return
            step.started.append(optimizer)
            gradient, slots = step.recorder.gradient, self._slots
            scale = getattr(optimizer, "grad_scale", None)
            _copy_gradients(own, slots[step.recorder.step % len(slots)], scale)
            if self._prober and len(step.started) == 1 and len(step.recorder) % self._every == 0:
                step.probe = self._probe(self._prober, len(step.recorder), gradient)
                step.weights = flatten(step.recorder.ball.parameters).to(gradient.dtype)

    def _probe(self, prober: Prober, step: int, gradient: Tensor) -> Probe:
        """A `loss` that never worked is a mistake. A later failure must not end a long run."""
        try:
            probe = prober(step, gradient)
        except Exception as error:
            if not (self._has_probed or isinstance(error, FloatingPointError)):
                error.add_note("raised in Monitor's first probe of `loss`, before the step")
                raise
            if not self._has_warned:
                self._has_warned = True
                message = f"a probe failed, and is recorded as NaN, as any more will be: {error!r}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            return Probe(step)
        self._has_probed = True
        return probe

    def _after(self, optimizer: Optimizer, args: Any, kwargs: Any) -> None:
        if (step := self._step) is None or len(step.started) < len(self._optimizers):
            return
        ball, probe, self._step = step.recorder.ball, step.probe, None
        groups = [group for each in self._optimizers for group in each.param_groups]
        groups = [group for group in groups if any(p.grad is not None for p in group["params"])]
        lr, momentum, eta, buffer = _common(g.get("lr") for g in groups), math.nan, math.nan, None
        with plain_arithmetic(ball.parameters[0].device):
            if self._nsd is not None:
                momentum, state = _common(group["momentum"] for group in groups), self._nsd.state
                buffer = flatten(
                    torch.zeros_like(p) if p.grad is None else state[p]["momentum_buffer"]
                    for p in ball.parameters
                ).to(step.recorder.gradient.dtype)
                eta = lr if all(self._norm in (None, group["norm"]) for group in groups) else eta
            if probe is not None and step.weights is not None:
                move = step.weights.sub_(flatten(ball.parameters))
                # Clipping multiplies the gradient, and with it the curvature that is felt.
                probe = probe._replace(
                    eta=eta if math.isnan(probe.gradient_scale) else eta * probe.gradient_scale,
                    step_length=ball.norm(move).item() if move.isfinite().all() else math.nan,
                )
            step.recorder.add(step.loss, lr, momentum, buffer, probe)

    def _measured(self) -> Log:
        """The log, with every step so far."""
        if self._recorder is not None:
            with plain_arithmetic(self._recorder.ball.parameters[0].device):
                self._recorder.measure()
        return self._log

    def _fitting_recorder(self) -> Recorder | None:
        """The recorder, which starts afresh when the watched parameters or their norms change."""
        watched = {
            p: self._norm or (group["norm"] if isinstance(optimizer, NSD) else "l2")
            for optimizer in self._optimizers
            for group in optimizer.param_groups
            for p in group["params"]
            if p.requires_grad and p.numel()
        }
        parameters, norms = list(watched), list(watched.values())
        if not watched:
            return None
        if self._recorder is None or not self._recorder.ball.product.fits(parameters, norms):
            if any(parameter.is_complex() for parameter in parameters):
                raise ValueError("Monitor takes real parameters, but the optimizer's are complex")
            ball, log = Ball(parameters, norms), self._measured()
            shape = log.max_lag + block_length(ball.size, LONGEST_BLOCK), ball.size
            ring = parameters[0].new_zeros(shape, dtype=working_dtype(*parameters))
            self._slots = [dict(zip(watched, unflatten(r, parameters), strict=True)) for r in ring]
            self._prober = self._loss and Prober(self._model, self._loss, ball, ring.new_zeros(()))
            self._recorder = Recorder(ball, log, ring)
        return self._recorder


def _copy_gradients(own: list[Tensor], slots: dict[Tensor, Tensor], scale: Tensor | None) -> None:
    """Copy each `.grad` into its slot, over a GradScaler's `scale`. None is zero."""
    watched = [p for p in own if p in slots]
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in watched]
    if filled := [slots[p] for p in watched]:
        torch._foreach_copy_(filled, gradients)
        if scale is not None:
            torch._foreach_div_(filled, scale.to(filled[0].device).reshape(()))


def _checked_optimizers(model: nn.Module, optimizer: Any) -> list[Optimizer]:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not a {type(model).__name__}")
    optimizers = list(optimizer) if isinstance(optimizer, list | tuple) else [optimizer]
    if not optimizers or not all(isinstance(each, Optimizer) for each in optimizers):
        raise TypeError(f"optimizer must be a torch.optim.Optimizer or a list, not {optimizer!r}")
    # A wrapper, such as Accelerate's or Lightning's, hands the step on to the one that has hooks.
    optimizers = list(dict.fromkeys(getattr(each, "optimizer", each) for each in optimizers))
    own = set(model.parameters())
    for each in optimizers:
        if own and own.isdisjoint(p for group in each.param_groups for p in group["params"]):
            raise ValueError("optimizer holds none of the parameters of model")
    return optimizers


def _after_first_call(closure: Callable[..., Any], then: Callable[[Any], None]) -> Any:
    """`closure`, whose first result is also passed to `then`. Later calls are line searches."""
    waiting = [then]

    def watched(*args: Any, **kwargs: Any) -> Any:
        loss = closure(*args, **kwargs)
        if waiting:
            waiting.pop()(loss)
        return loss

    return watched


def _number(value: object) -> float:
    """`value` if it is one real number, and otherwise NaN."""
    if isinstance(value, Tensor) and value.numel() == 1:
        value = value.item()
    return float(value) if isinstance(value, int | float) else math.nan


def _common(values: Iterable[object]) -> float:
    """The number that all `values` are, or NaN if they differ."""
    distinct = set(map(_number, values))
    return distinct.pop() if len(distinct) == 1 else math.nan
