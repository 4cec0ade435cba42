"""Products with the Hessian of a loss, which leave no trace on the model or the random state."""

import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, Self

import torch
from torch import Tensor, nn

from nsdm_lib.checks import all_finite
from nsdm_lib.curvature.evaluation import Evaluation, Loss, no_second_derivative
from nsdm_lib.geometry import Blocks, working_dtype
from nsdm_lib.geometry.blocks import filled
from nsdm_lib.isolation import sandbox
from nsdm_lib.signals import deliver_interrupt


class Hessian:
    """v ↦ Hv on flat vectors, over `parameters`, which belong to `model`. Use it in a `with` block.

    A loss that comes as one tensor is evaluated once, and its graph serves every product. A loss
    that comes in parts is evaluated for each product, one part's graph at a time, and always from
    the same random state and buffers, so that dropout has one mask.

    A product also finds the loss's `value`, its flat `gradient`, and the `rounding` error of the
    coarsest type that it uses. `mean` averages a product over ranks, and `shift` moves the weights.
    """

    def __init__(
        self,
        model: nn.Module,
        loss: Loss,
        parameters: Blocks,
        mean: Callable[[Tensor], Tensor] = lambda tensor: tensor,
        shift: Tensor | None = None,
    ) -> None:
        self.model, self.loss, self.parameters, self._mean = model, loss, parameters, mean
        self.evaluation, self.products, self.parts = Evaluation(), 0, 0
        self.value = self.gradient = torch.zeros(())
        self.rounding, self._shift = 0.0, shift
        self._graph: Tensor | None = None
        self._scale: float | None = None
        self._sandbox = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._graph = None
        self._sandbox.close()

    def __call__(self, vector: Tensor) -> Tensor:
        deliver_interrupt()
        product = self._product(vector)
        while self._scale and self._scale > 1 and not all_finite(product):
            self._scale, self._graph = self._scale / 16, None
            product = self._product(vector)
        product, self.products = self._mean(product), self.products + 1
        if not all_finite(product):
            raise FloatingPointError("the loss or its Hessian is infinite or NaN at these weights")
        return product

    def _product(self, vector: Tensor) -> Tensor:
        if self._graph is not None:  # Its sandbox is still open, as activation checkpointing needs.
            return self._times(self._graph, vector)
        self._sandbox.close()
        self._sandbox.enter_context(sandbox(self.model, self.parameters, self._shift))
        product, self.parts = torch.zeros_like(vector), 0
        self.value = self.gradient = vector.new_zeros(())
        with self.evaluation:
            for part in self.evaluation.parts(self.loss):
                gradient = self._differentiate(part)
                product += self._times(gradient, vector)
                self._graph = gradient if self.evaluation.whole else None
                del part, gradient
        dtypes = self.evaluation.dtypes | {p.dtype for p in self.parameters}
        self.rounding = max(torch.finfo(dtype).eps for dtype in dtypes)
        if not self.parts:
            raise ValueError("loss yielded no parts; it must yield them all on every call")
        return product if self.value.isfinite() else product * math.nan

    def _differentiate(self, part: Tensor) -> Tensor:
        """The gradient times a power of two, so large that it just does not overflow in float16."""
        if self._scale is None and torch.float16 in self.evaluation.dtypes:
            self._scale = 2.0 ** (20 - min(0, math.frexp(part.item())[1]))
        blocks: Iterable[Tensor | None] = ()
        if part.requires_grad:  # So does the seed, or a function that drops graphs would not show.
            seed = (torch.ones_like(part) * (self._scale or 1)).requires_grad_()
            blocks = torch.autograd.grad(part, self.parameters, seed, True, True, allow_unused=True)
        if all(block is None for block in blocks):
            raise ValueError("loss does not depend on the model's trainable parameters")
        gradient, self.parts = filled(blocks, self.parameters), self.parts + 1
        self.value = self.value + part.item()
        self.gradient = self.gradient + self._unscaled(gradient.detach())
        return gradient

    def _times(self, gradient: Tensor, vector: Tensor) -> Tensor:
        if not gradient.requires_grad:  # the loss is flat
            return torch.zeros_like(vector)
        v, keep = vector.to(gradient.dtype), self.evaluation.whole
        try:
            blocks = torch.autograd.grad(gradient, self.parameters, v, keep, allow_unused=True)
        except RuntimeError as error:
            if "not implemented" not in str(error) and "differentiate twice" not in str(error):
                raise
            raise no_second_derivative(f"a function that lacks one: {error}") from error
        return self._unscaled(filled(blocks, self.parameters))

    def _unscaled(self, vector: Tensor) -> Tensor:
        vector = vector.to(working_dtype(vector))
        return vector / self._scale if self._scale else vector


class ScaledHessian:
    """v ↦ D(sH + W)Dv, for a number s and the diagonal matrices D and W, as flat vectors."""

    def __init__(self, hessian: Hessian, s: float, d: Tensor, w: Tensor | float) -> None:
        self._hessian, self._factor, self._diagonal, self._ridge = hessian, s, d, w

    def __getattr__(self, name: str) -> Any:
        return getattr(self._hessian, name)

    def __call__(self, vector: Tensor) -> Tensor:
        vector = self._diagonal * vector
        return self._diagonal * (self._factor * self._hessian(vector) + self._ridge * vector)
