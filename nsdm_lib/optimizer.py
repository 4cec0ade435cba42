"""Equation 1, and the same as a `torch.optim.Optimizer`."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from nsdm_lib.checks import all_finite, check_lr, check_momentum
from nsdm_lib.geometry.blocks import Blocks, working_dtype
from nsdm_lib.geometry.norms import NAMED, Norm, check_norm
from nsdm_lib.geometry.own import norm_name, same_signature
from nsdm_lib.geometry.product import ProductNorm
from nsdm_lib.isolation import plain_arithmetic

Group = dict[str, Any]


def nsd_step(
    weights: Blocks,
    buffers: Blocks,
    gradients: Blocks,
    lrs: Sequence[float],
    momenta: Sequence[float],
    norm: Norm,
) -> None:
    """Eq. 1, in place. Each block has its own η and β."""
    for m, g, beta in zip(buffers, gradients, momenta, strict=True):
        m.lerp_(g, 1 - beta)  # m ← βm + (1−β)g
    directions = norm.oracle(list(buffers))
    for theta, u, eta in zip(weights, directions, lrs, strict=True):
        theta.add_(u, alpha=eta)  # θ ← θ + η·oracle(m)


class NSD(torch.optim.Optimizer):
    """Normalised steepest descent with momentum (Eq. 1).

    m ← βm + (1−β)g and θ ← θ + η·oracle(m), from m = 0. There is no Nesterov step, no weight decay
    and no rescaling by shape.

    Args:
        params: The parameters, or groups of them with their own `lr`, `momentum` and `norm`.
        lr: The step size η, which is the length of each step in `norm`.
        momentum: β, in [0, 1).
        norm: "l2" (NormGD) normalises over all "l2" parameters at once, whatever their groups.
            "linf" (Signum) takes signs. "spectral" (Muon) takes each matrix's exact polar factor,
            and the sign of vectors and scalars. Or give a `Norm` of your own.

    Example:
        >>> theta = torch.tensor([3.0, 4.0], requires_grad=True)
        >>> optimizer = NSD([theta], lr=1.0)
        >>> theta.square().sum().backward()
        >>> optimizer.step()
        >>> theta.detach()
        tensor([2.4000, 3.2000])
    """

    _product: ProductNorm | None = None

    def __init__(
        self, params: ParamsT, lr: float | Tensor, momentum: float = 0.0, norm: str | Norm = "l2"
    ) -> None:
        defaults = {"lr": lr, "momentum": momentum, "norm": norm}
        _check_settings(defaults)
        super().__init__(params, defaults)
        self._norm()  # so that a faulty norm fails here

    def add_param_group(self, param_group: Group) -> None:
        """Add a group of parameters, after checking its settings."""
        _check_settings({**self.defaults, **param_group})
        super().add_param_group(param_group)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Take one step, and return the closure's loss if there is one.

        Parameters without a gradient are skipped. A gradient that is not finite raises a
        `FloatingPointError` before any weight or buffer has changed.
        """
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            _check_settings(group)
        if moving := self._moving():
            with plain_arithmetic(next(iter(moving)).device):
                self._check_gradients([p.grad for p in moving if p.grad is not None])
                rows = [self._row(parameter, group) for parameter, group in moving.items()]
                weights, buffers, gradients, lrs, momenta = zip(*rows, strict=True)
                nsd_step(weights, buffers, gradients, lrs, momenta, self._norm(moving))
        return loss

    def state_dict(self) -> dict[str, Any]:
        """The buffers and the settings. A norm of your own is only described, not pickled."""
        state = super().state_dict()
        for saved, group in zip(state["param_groups"], self.param_groups, strict=True):
            if not isinstance(norm := group["norm"], str):
                saved |= {"norm": norm_name(norm), "norm_signature": self._signature(norm)}
        return state | {"format": 2}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore a copy of the state. A norm of your own must have been given again."""
        if (found := state_dict.get("format", 1)) > 2:
            raise ValueError(f"state_dict has format {found}, but this release reads 1 and 2")
        groups = [dict(saved) for saved in state_dict["param_groups"]]
        for saved, group in zip(groups, self.param_groups, strict=False):
            saved["norm"] = self._restored_norm(saved, group["norm"])
        super().load_state_dict(state_dict | {"param_groups": groups})
        # That rounds each buffer to its parameter's type, which may be half precision.
        keys = chain.from_iterable(group["params"] for group in groups)
        parameters = chain.from_iterable(group["params"] for group in self.param_groups)
        for key, p in zip(keys, parameters, strict=True):
            if (m := state_dict["state"].get(key, {}).get("momentum_buffer")) is not None:
                self.state[p]["momentum_buffer"] = m.to(p.device, working_dtype(p), copy=True)

    def _moving(self) -> dict[Tensor, Group]:
        """The parameters with a gradient. A user's norm is shown all its trainable ones."""
        return {
            p: group
            for group in self.param_groups
            for p in group["params"]
            if p.grad is not None or (p.requires_grad and not isinstance(group["norm"], str))
            if p.numel()
        }

    def _row(self, p: Tensor, group: Group) -> tuple[Tensor, Tensor, Tensor, float, float]:
        """One parameter's θ, m, g, η and β. Without a gradient they are all 0, and it stays put."""
        if p.grad is None:
            zero = torch.zeros_like(p, dtype=working_dtype(p))
            return zero, zero, zero, 0.0, 0.0
        if (m := self.state[p].get("momentum_buffer")) is None:
            m = self.state[p]["momentum_buffer"] = torch.zeros_like(p, dtype=working_dtype(p))
        return p, m, p.grad.to(m.dtype), float(group["lr"]), float(group["momentum"])

    def _norm(self, moving: dict[Tensor, Group] | None = None) -> ProductNorm:
        moving = moving or self._moving()
        parameters, norms = list(moving), [group["norm"] for group in moving.values()]
        if self._product is None or not self._product.fits(parameters, norms):
            self._product = ProductNorm(parameters, norms)
        return self._product

    def _signature(self, norm: object) -> list[float]:
        own = self._norm().own.get(id(norm))
        return [] if own is None else own.signature

    def _restored_norm(self, saved: Group, given: str | Norm) -> str | Norm:
        if "norm" not in saved:
            raise ValueError("state_dict has no `norm`, so another kind of optimizer saved it")
        if saved["norm"] in NAMED:
            return saved["norm"]
        if not same_signature(saved.pop("norm_signature"), self._signature(given)):
            raise ValueError(
                f"state_dict was saved with the norm {saved['norm']}, and this optimizer has "
                "another, or has frozen other parameters. Give the same as `NSD(..., norm=...)`."
            )
        return given

    def _check_gradients(self, gradients: list[Tensor]) -> None:
        """Read one number from the device, unless there is a bad gradient to be named."""
        plain = all(g.layout == torch.strided and not g.is_complex() for g in gradients)
        if not gradients or (plain and torch.stack([g.sum() for g in gradients]).sum().isfinite()):
            return
        for number, group in enumerate(self.param_groups):
            for index, p in enumerate(group["params"]):
                name = f"{index} of group {number} (shape {tuple(p.shape)})"
                name = repr(group["param_names"][index]) if "param_names" in group else name
                if p.grad is not None:
                    _check_gradient(p.grad, f"parameter {name}")


def _check_settings(group: Group) -> None:
    check_lr(group["lr"])
    check_momentum(group["momentum"])
    check_norm(group["norm"])


def _check_gradient(gradient: Tensor, name: str) -> None:
    if gradient.layout != torch.strided or gradient.is_complex():
        kind = "complex" if gradient.is_complex() else "sparse"
        raise ValueError(f"NSD takes dense, real gradients, but that of {name} is {kind}")
    if not all_finite(gradient):
        raise FloatingPointError(f"the gradient of {name} is infinite or NaN; no step was taken")
