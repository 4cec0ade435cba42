"""Products with the Hessian of a loss, which leave no trace on the model or the random state."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn

from nsdm_lib.checks import all_finite, check_loss, check_loss_function
from nsdm_lib.geometry.blocks import Blocks, flatten, working_dtype
from nsdm_lib.isolation import sandbox

#: Takes no argument, and returns the loss or yields parts that add up to it.
Loss = Callable[[], Tensor | Iterable[Tensor]]

_FIRST_ORDER_ONLY = {
    "CheckpointFunctionBackward": "reentrant checkpointing; pass use_reentrant=False",
    "torch::autograd::Error": "a function that is marked once_differentiable",
}


class Hessian:
    """v ↦ Hv on flat vectors, over `parameters`, which belong to `model`. Counts its `products`.

    A loss that comes as one tensor is evaluated once, and its graph serves every product. A loss
    that comes in parts is evaluated for each product, one part's graph at a time, and always from
    the same random state and buffers, so that dropout has one mask.

    The first product also finds the `value` of the loss, and its flat `gradient`.
    """

    def __init__(self, model: nn.Module, loss: Loss, parameters: Blocks) -> None:
        check_loss_function(loss)
        self._model, self._loss, self._parameters = model, loss, parameters
        self._graph: Tensor | None = None
        self._in_sandbox = False
        self.products = 0
        self.value = 0.0
        self.gradient = torch.zeros(())

    @contextmanager
    def shared_sandbox(self) -> Iterator[None]:
        """Let all products with a kept graph share one sandbox, which a small model feels."""
        with sandbox(self._model, self._parameters[0].device):
            self._in_sandbox = True
            try:
                yield
            finally:
                self._in_sandbox = False

    def __call__(self, vector: Tensor) -> Tensor:
        # A kept graph needs a sandbox too, since activation checkpointing runs the model again.
        covered = self._in_sandbox and self._graph is not None
        with nullcontext() if covered else sandbox(self._model, vector.device):
            product = (
                self._evaluate(vector) if self._graph is None else self._times(self._graph, vector)
            )
        self.products += 1
        if not all_finite(product):
            raise FloatingPointError("the loss's Hessian is infinite or NaN at these weights")
        return product

    def _evaluate(self, vector: Tensor) -> Tensor:
        loss = self._loss()
        if isinstance(loss, Mapping):
            raise TypeError(
                f"loss must give a scalar tensor, not a {type(loss).__name__}; "
                "pick the loss out of it, as in `lambda: model(**batch).loss`"
            )
        if isinstance(loss, Tensor) or not isinstance(loss, Iterable):
            self._graph = self._differentiate(loss)
            return self._times(self._graph, vector)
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
        blocks: Iterable[Tensor | None] = ()
        if loss.requires_grad:
            if not self.products:
                _check_twice_differentiable(loss)
            blocks = torch.autograd.grad(
                loss, self._parameters, create_graph=True, allow_unused=True
            )
        if all(block is None for block in blocks):
            raise ValueError("loss does not depend on the model's trainable parameters")
        gradient = self._filled(blocks)
        if not self.products:
            _check_twice_differentiable(gradient)
            self.value += loss.item()
            self.gradient = self.gradient + gradient.detach().to(working_dtype(gradient))
        return gradient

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
        return flatten([torch.zeros_like(p) if b is None else b.to_dense() for b, p in pairs])


def _check_twice_differentiable(output: Tensor) -> None:
    """Refuse a graph through which autograd would drop second derivatives without a word."""
    seen, waiting = set(), [output.grad_fn]
    while waiting:
        if (node := waiting.pop()) is None or node in seen:
            continue
        if (cause := _FIRST_ORDER_ONLY.get(node.name())) is not None:
            raise ValueError(f"loss has no second derivative, because it uses {cause}")
        seen.add(node)
        waiting += [parent for parent, _ in node.next_functions]
