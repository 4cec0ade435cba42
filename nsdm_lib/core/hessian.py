"""Products with the Hessian of a loss, which leave no trace on the model or the random state."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from nsdm_lib.core.ball import flatten
from nsdm_lib.core.checks import check_loss
from nsdm_lib.core.norms import Blocks

#: Takes no argument, and returns the loss or yields parts that add up to it.
Loss = Callable[[], Tensor | Iterable[Tensor]]


def trainable(model: nn.Module) -> list[Tensor]:
    """The parameters that training moves, in the model's order."""
    parameters: list[Tensor] = [p for p in model.parameters() if p.requires_grad and p.numel()]
    if not parameters:
        raise ValueError("the model has no trainable parameters")
    if any(parameter.is_complex() for parameter in parameters):
        raise ValueError("the model's trainable parameters must be real, but some are complex")
    return parameters


def kept_random_state(device: torch.device) -> AbstractContextManager[None]:
    """Put the random state of the CPU and of `device` back on leaving."""
    if device.type == "cpu":
        return torch.random.fork_rng(devices=[])
    return torch.random.fork_rng(devices=[device], device_type=device.type)


@contextmanager
def _rehearsal(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Run the model twice differentiably, on copies of its buffers and of the random state."""
    buffers = [
        (module, name, buffer)
        for module in model.modules()
        for name, buffer in module.named_buffers(recurse=False, remove_duplicate=False)
    ]
    try:
        for module, name, buffer in buffers:
            setattr(module, name, buffer.clone())
        # Fused attention has no second derivative.
        with kept_random_state(device), torch.enable_grad(), sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        for module, name, buffer in buffers:
            setattr(module, name, buffer)


class Hessian:
    """v ↦ Hv on flat vectors, over `parameters`, which belong to `model`. Counts its `products`.

    A loss that comes as one tensor is evaluated once, and its graph serves every product. A loss
    that comes in parts is evaluated for each product, one part's graph at a time, and always from
    the same random state and buffers, so that dropout has one mask.
    """

    def __init__(self, model: nn.Module, loss: Loss, parameters: Blocks) -> None:
        if not callable(loss):
            raise TypeError(
                "loss must be a function of no arguments, such as "
                f"`lambda: criterion(model(x), y)`, not a {type(loss).__name__}"
            )
        self._model, self._loss, self._parameters = model, loss, parameters
        self._gradient: Tensor | None = None
        self.products = 0

    def __call__(self, vector: Tensor) -> Tensor:
        self.products += 1
        if self._gradient is not None:
            product = self._times(self._gradient, vector)
        else:
            with _rehearsal(self._model, vector.device):
                product = self._evaluate(vector)
        if not product.isfinite().all():
            raise FloatingPointError("the loss's Hessian is infinite or NaN at these weights")
        return product

    def _evaluate(self, vector: Tensor) -> Tensor:
        loss = self._loss()
        if isinstance(loss, Tensor) or not isinstance(loss, Iterable):
            self._gradient = self._differentiate(loss)
            return self._times(self._gradient, vector)
        product = None
        for part in loss:
            term = self._times(self._differentiate(part), vector, keep=False)
            product = term if product is None else product.add_(term)
            del part, term
        if product is None:
            raise ValueError("loss yielded no parts; it must yield them all on every call")
        return product

    def _differentiate(self, loss: Tensor) -> Tensor:
        check_loss(loss, "loss")
        if not loss.isfinite():
            raise FloatingPointError("the loss is infinite or NaN at these weights")
        gradients: Iterable[Tensor | None] = ()
        if loss.requires_grad:
            gradients = torch.autograd.grad(
                loss, self._parameters, create_graph=True, allow_unused=True
            )
        if all(gradient is None for gradient in gradients):
            raise ValueError("loss does not depend on the model's trainable parameters")
        return self._filled(gradients)

    def _times(self, gradient: Tensor, vector: Tensor, keep: bool = True) -> Tensor:
        if not gradient.requires_grad:  # the loss is linear
            return torch.zeros_like(vector)
        products = torch.autograd.grad(
            gradient,
            self._parameters,
            vector.to(gradient.dtype),
            retain_graph=keep,
            allow_unused=True,
        )
        return self._filled(products).to(vector.dtype)

    def _filled(self, blocks: Iterable[Tensor | None]) -> Tensor:
        """One vector, with zeros for the parameters that were not used."""
        pairs = zip(blocks, self._parameters, strict=True)
        return flatten([torch.zeros_like(p) if block is None else block for block, p in pairs])
