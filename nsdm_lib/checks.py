"""The ranges of the arguments that the optimizer, the probes and the sweep share."""

import math
from numbers import Integral, Real
from typing import Any

from torch import Tensor, nn

from nsdm_lib.ranks import check_whole

MOST_LAGS = 1000


def is_number(value: Any) -> bool:
    """Whether it is one real number, plain or in a tensor."""
    return isinstance(value, float | Real) or (isinstance(value, Tensor) and value.numel() == 1)


def all_finite(tensor: Tensor) -> bool:
    """Whether no entry is infinite or NaN."""
    # A finite sum settles it in one pass; an infinite one may be the sum's own overflow.
    return math.isfinite(tensor.sum().item()) or bool(tensor.isfinite().all())


def check_lr(lr: Any, name: str = "lr") -> float:
    """Refuse a rate that is negative, infinite or no number."""
    if not (is_number(lr) and 0 <= lr < math.inf):
        raise ValueError(f"{name} must be a finite number, 0 or more, not {lr!r}")
    return float(lr)


def check_momentum(momentum: Any) -> float:
    """Refuse a momentum outside [0, 1)."""
    if not (is_number(momentum) and 0 <= momentum < 1):
        raise ValueError(f"momentum must be a number in [0, 1), not {momentum!r}")
    return float(momentum)


def check_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """Refuse anything but a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most:,}, not {int(value):,}")
    return int(value)


def check_parameters(parameters: list[Tensor]) -> list[Tensor]:
    """Refuse parameters that cannot be one vector: none, complex ones, or on several devices."""
    if not parameters:
        raise ValueError("the model has no trainable parameters")
    if any(parameter.is_complex() for parameter in parameters):
        raise ValueError("the trainable parameters must be real, but some are complex")
    if len(devices := {str(parameter.device) for parameter in parameters}) > 1:
        raise ValueError(f"the trainable parameters must be on one device, not {sorted(devices)}")
    check_whole(parameters)
    return parameters


def trainable(model: nn.Module) -> list[Tensor]:
    """The parameters that training moves, in the model's order."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not a {type(model).__name__}")
    if any(parameter.is_inference() for parameter in model.parameters()):
        raise ValueError("the model was made under inference_mode, so it has no gradients")
    return check_parameters([p for p in model.parameters() if p.requires_grad and p.numel()])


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
