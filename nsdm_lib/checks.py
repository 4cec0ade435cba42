"""The ranges of the arguments that the optimizer, the probes and the sweep share."""

import math
from numbers import Integral, Real
from typing import Any

from torch import Tensor, nn


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) or (isinstance(value, Tensor) and value.numel() == 1)


def all_finite(tensor: Tensor) -> bool:
    """Whether no entry is infinite or NaN."""
    # A finite sum settles it in one pass; an infinite one may be the sum's own overflow.
    return math.isfinite(tensor.sum().item()) or bool(tensor.isfinite().all())


def check_lr(lr: Any) -> None:
    """Refuse a step size that is negative, infinite or no number."""
    if not (_is_number(lr) and 0 <= lr < math.inf):
        raise ValueError(f"lr must be a finite number, 0 or more, not {lr!r}")


def check_momentum(momentum: Any) -> None:
    """Refuse a momentum outside [0, 1)."""
    if not (_is_number(momentum) and 0 <= momentum < 1):
        raise ValueError(f"momentum must be a number in [0, 1), not {momentum!r}")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")


def trainable(model: nn.Module) -> list[Tensor]:
    """The parameters that training moves, in the model's order. They must be real."""
    parameters: list[Tensor] = [p for p in model.parameters() if p.requires_grad and p.numel()]
    if not parameters:
        raise ValueError("the model has no trainable parameters")
    if any(parameter.is_complex() for parameter in parameters):
        raise ValueError("the model's trainable parameters must be real, but some are complex")
    return parameters


def check_loss_function(loss: object) -> None:
    """Refuse a loss that was evaluated already, where a function is needed."""
    if not callable(loss):
        raise TypeError(
            "loss must be a function of no arguments, such as "
            f"`lambda: criterion(model(x), y)`, not a {type(loss).__name__}"
        )


def check_loss(loss: Any, source: str) -> None:
    """Refuse a loss that is not one real number in a tensor. `source` names what returned it."""
    if not isinstance(loss, Tensor):
        raise TypeError(f"{source} must give a scalar tensor, not a {type(loss).__name__}")
    if loss.numel() != 1 or not loss.is_floating_point():
        raise ValueError(
            f"{source} must give a real scalar tensor, not one of shape {tuple(loss.shape)} "
            f"and type {loss.dtype}"
        )
