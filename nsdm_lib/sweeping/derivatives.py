"""A problem's gradient and Hessian products as compiled functions of its flat weights."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from nsdm_lib.geometry import length, on_gpu, unflatten
from nsdm_lib.problem import Problem
from nsdm_lib.sweeping.compiled import CompilationError, compiled


class Loss(nn.Module):
    """Model and criterion in one call, so that a penalty on the weights sees those being traced."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.model, self.criterion = problem.model, problem.criterion

    def forward(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return self.criterion(self.model(inputs), targets).reshape(())

    def at(self, weights: Tensor, inputs: Tensor, targets: Tensor, share: float) -> Tensor:
        """`share` times the loss at some flat `weights`."""
        moving = {name: p for name, p in self.model.named_parameters("model") if p.requires_grad}
        blocks = dict(zip(moving, unflatten(weights, list(moving.values())), strict=True))
        return share * torch.func.functional_call(self, blocks, (inputs, targets))

    def gradient(self, share: float, weights: Tensor, x: Tensor, y: Tensor) -> Sequence[Tensor]:
        """The gradient of `at`, and its value."""
        return torch.func.grad_and_value(self.at)(weights, x, y, share)

    def product(self, share: float, weights: Tensor, v: Tensor, *data: Tensor) -> Sequence[Tensor]:
        """The Hessian of `at` times `v`, and the value of `at`."""
        with sdpa_kernel(SDPBackend.MATH):  # The others have no second derivative.
            _, times, value = torch.func.vjp(  # type: ignore[misc]
                lambda w: self.gradient(share, w, *data), weights, has_aux=True
            )
        return *times(v), value


class Summed:
    """A `derivative` of `Loss`, compiled for each size of chunk, and added up over the chunks.

    At `rows` and `vectors` it must give what is `expected`, which the model itself gave.
    """

    def __init__(
        self,
        derivative: Callable[..., Sequence[Tensor]],
        problem: Problem,
        rows: Tensor | None,
        vectors: list[Tensor],
        expected: Tensor,
    ) -> None:
        near = rows is None and problem.inputs.device == vectors[0].device
        self._problem, self._chunks = problem, list(problem.chunks()) if near else []
        try:
            self._by_size = {
                size: compiled(partial(derivative, share), vectors, x, y)
                for size, (x, y, share) in {len(c[0]): c for c in problem.chunks(rows=rows)}.items()
            }
            error = length(self(rows, *vectors)[0] - expected).max()
            tolerance = 1e-2 if on_gpu(error) else 1e-3  # A GPU may multiply in TF32.
            if not error <= tolerance * length(expected):
                raise ValueError("it gave another derivative")
        except Exception as error:  # tracing runs the user's code
            raise CompilationError(f"the model could not be compiled: {error}") from error

    def __call__(self, rows: Tensor | None, *vectors: Tensor) -> Sequence[Tensor]:
        chunks = self._chunks or self._problem.chunks(rows=rows)
        return added(self._by_size[x.shape[0]](*vectors, x, y) for x, y, _ in chunks)


def added(terms: Iterator[Sequence[Tensor]]) -> Sequence[Tensor]:
    """The sum of the chunks' derivatives, and that of their losses."""
    derivative, loss = next(terms)
    for more, more_loss in terms:
        derivative, loss = derivative + more, loss + more_loss
    return derivative, loss
