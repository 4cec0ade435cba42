"""The diagnostics of a sweep, for a training loop that the user wrote."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import torch
import xarray as xr
from torch import Tensor, nn
from torch.optim import Optimizer

from nsdm_lib.core.checks import check_count
from nsdm_lib.core.hessian import Loss
from nsdm_lib.core.monitoring.gradients import RecentGradients
from nsdm_lib.core.monitoring.logbook import Logbook
from nsdm_lib.core.monitoring.probes import Probe, Prober
from nsdm_lib.core.monitoring.verdict import Verdict, verdict
from nsdm_lib.core.norms import check_norm, flatten
from nsdm_lib.core.optimizer import NSD
from nsdm_lib.core.rehearsal import plain_arithmetic

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass
class _Step:
    """A step under way. It is recorded once every optimizer has taken its part of it."""

    gradients: RecentGradients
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
        norm: The norm to measure in. By default `NSD`'s own, and "l2" for other optimizers.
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
        norm: str | None = None,
        max_lag: int = 8,
    ) -> None:
        check_count("every", every)
        check_count("max_lag", max_lag)
        if norm is not None:
            check_norm(norm)
        self._optimizers = _checked_optimizers(model, optimizer)
        first, *others = self._optimizers
        self._nsd = first if isinstance(first, NSD) and not others else None  # if Eq. 1 holds
        self._every, self._norm, self._max_lag = every, norm, max_lag
        self._prober = None if loss is None else Prober(model, loss)
        self._logbook = Logbook(max_lag)
        self._layout: list[tuple[object, ...]] = []
        self._gradients: RecentGradients | None = None
        self._step: _Step | None = None
        self._norms()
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
        self._measure()
        return self._logbook.dataset()

    @property
    def latest(self) -> dict[str, float]:
        """The last step's and the last probe's finite values, as plain numbers for any logger."""
        self._measure()
        return self._logbook.latest()

    def verdict(self, *, full_batch: bool = False) -> Verdict:
        """What the run is doing now: `verdict` of its history. Print it to read it."""
        return verdict(self.history(), full_batch=full_batch)

    def detach(self) -> None:
        """Stop watching, and free the stored gradients. The history stays."""
        for hook in self._hooks:
            hook.remove()
        self._measure()
        self._gradients = self._step = self._prober = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.detach()

    def _before(self, optimizer: Optimizer, args: Any, kwargs: Any) -> Arguments | None:
        closure = args[1] if len(args) > 1 else kwargs.get("closure")
        if not callable(closure):
            self._gather(optimizer)
            return None
        watched = _after_first_call(
            closure, partial(torch.compiler.disable(self._gather), optimizer)
        )
        if len(args) > 1:
            return (args[0], watched, *args[2:]), kwargs
        return args, {**kwargs, "closure": watched}

    def _gather(self, optimizer: Optimizer, loss: object = None) -> None:
        """Take note of one optimizer's gradients, which belong to the present weights."""
        # GradScaler leaves it to a fused optimizer to unscale, and to skip a step that overflowed.
        if getattr(optimizer, "found_inf", False):
            self._step = None
            return
        own = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        with plain_arithmetic(own[0].device):
            if self._step is None or optimizer in self._step.started:
                if not (norms := self._norms()):
                    self._step = None
                    return
                self._step = _Step(self._recent_gradients(norms), _number(loss))
            step, first = self._step, not self._step.started
            step.started.append(optimizer)
            step.gradients.gather(own, getattr(optimizer, "grad_scale", None))
            if first and self._prober is not None and len(self._logbook) % self._every == 0:
                step.probe = self._prober(step.gradients)
                step.weights = flatten(step.gradients.parameters).to(step.gradients.current.dtype)

    def _after(self, optimizer: Optimizer, args: Any, kwargs: Any) -> None:
        if (step := self._step) is None or len(step.started) < len(self._optimizers):
            return
        gradients, probe, self._step = step.gradients, step.probe, None
        if probe is not None and step.weights is not None:
            with plain_arithmetic(gradients.current.device):
                move = step.weights.sub_(flatten(gradients.parameters))
                if move.isfinite().all():
                    probe = probe._replace(step_length=gradients.ball.norm(move).item())
        gradients.close(self._buffer(gradients))
        self._logbook.add(probe, loss=step.loss, **self._settings())
        if gradients.full:
            self._measure()

    def _measure(self) -> None:
        """Find the norms of the steps that still lack them."""
        if (gradients := self._gradients) is not None and gradients.waiting:
            with plain_arithmetic(gradients.current.device):
                for norms in gradients.measure():
                    self._logbook.add_norms(*norms)

    def _norms(self) -> dict[Tensor, str]:
        """The watched parameters, each with the norm in which it is measured."""
        norms = {
            parameter: self._norm or (group["norm"] if isinstance(optimizer, NSD) else "l2")
            for optimizer in self._optimizers
            for group in optimizer.param_groups
            for parameter in group["params"]
            if parameter.requires_grad and parameter.numel()
        }
        if any(parameter.is_complex() for parameter in norms):
            raise ValueError("Monitor takes real parameters, but some of optimizer's are complex")
        return norms

    def _recent_gradients(self, norms: dict[Tensor, str]) -> RecentGradients:
        """The stored gradients, which start afresh when the parameters or their norms change."""
        layout = [(id(p), p.shape, p.dtype, p.device, name) for p, name in norms.items()]
        if self._gradients is not None and self._gradients.full:  # after an interrupt
            self._measure()
        if self._gradients is None or layout != self._layout:
            self._measure()
            self._gradients = RecentGradients(list(norms), list(norms.values()), self._max_lag)
            self._layout = list(layout)
            if self._prober is not None:
                self._prober.direction = None
        return self._gradients

    def _buffer(self, gradients: RecentGradients) -> Tensor | None:
        """The m of Eq. 1, over the parameters that took part in the step."""
        if self._nsd is None:
            return None
        blocks = [
            torch.zeros_like(p) if p.grad is None else self._nsd.state[p]["momentum_buffer"]
            for p in gradients.parameters
        ]
        return flatten(blocks).to(gradients.current.dtype)

    def _settings(self) -> dict[str, float]:
        """The step's `lr`, `momentum` and `eta`, as `Logbook` defines them."""
        groups = [
            group
            for optimizer in self._optimizers
            for group in optimizer.param_groups
            if any(parameter.grad is not None for parameter in group["params"])
        ]
        lr = _common(group.get("lr") for group in groups)
        if self._nsd is None:
            return {"lr": lr, "momentum": math.nan, "eta": math.nan}
        own_norm = all(self._norm in (None, group["norm"]) for group in groups)
        momentum = _common(group["momentum"] for group in groups)
        return {"lr": lr, "momentum": momentum, "eta": lr if own_norm else math.nan}


def _checked_optimizers(model: nn.Module, optimizer: Any) -> list[Optimizer]:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not a {type(model).__name__}")
    optimizers = list(optimizer) if isinstance(optimizer, list | tuple) else [optimizer]
    if not optimizers or not all(isinstance(each, Optimizer) for each in optimizers):
        raise TypeError(f"optimizer must be a torch.optim.Optimizer or a list, not {optimizer!r}")
    # A wrapper, such as Accelerate's or Lightning's, hands the step on to the one that has hooks.
    optimizers = list(dict.fromkeys(_unwrapped(each) for each in optimizers))
    own = set(model.parameters())
    for each in optimizers:
        if own and own.isdisjoint(p for group in each.param_groups for p in group["params"]):
            raise ValueError("optimizer holds none of the parameters of model")
    return optimizers


def _unwrapped(optimizer: Optimizer) -> Optimizer:
    inner = getattr(optimizer, "optimizer", None)
    return inner if isinstance(inner, Optimizer) else optimizer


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
