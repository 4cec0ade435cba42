"""Functions of tensors as compiled code, and a problem's loss and gradient as such a function."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from operator import attrgetter
from typing import Any

import torch
from numpy.polynomial import Polynomial
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from nsdm_lib.core.norms import unflatten
from nsdm_lib.core.problem import Problem

Compiled = Callable[..., list[Tensor]]

_OPTIONS = {
    # One C++ file for the whole graph builds in a third of the time that one for each kernel
    # takes, and leaves Python out of the step.
    "cpp_wrapper": True,
    "cpp_cache_precompile_headers": False,
    "cpp.enable_floating_point_contract_flag": "fast",  # fused multiply-adds
    # Seconds of trial builds, and of a search for patterns that only inference gains from.
    "cpp.vec_isa_ok": True,
    "pattern_matcher": False,
    # The shapes are the same on every call.
    "size_asserts": False,
    "alignment_asserts": False,
}


class CompilationError(RuntimeError):
    """The model cannot be compiled, or this machine has no C++ compiler."""


def rational_tanh(x: Tensor) -> Tensor:
    """tanh in single precision, from Lambert's fraction x / (1 + x²/(3 + x²/(5 + …))).

    Compiled, it is several times faster than PyTorch's, and as accurate to a few roundings. It
    keeps its relative accuracy near 0, which the quicker 2·sigmoid(2x) − 1 does not.
    """
    if x.dtype != torch.float32:
        return NotImplemented
    below, above = Polynomial([1.0]), Polynomial([27.0])
    for odd in range(25, 0, -2):
        below, above = above, odd * above + Polynomial([0.0, 1.0]) * below
    x = x.clamp(-9.0, 9.0)  # beyond which tanh rounds to ±1
    square = x * x

    def evaluated(polynomial: Polynomial) -> Tensor:
        highest, *others = (polynomial.coef[::-1] / above.coef[0]).tolist()
        return reduce(lambda value, coefficient: value * square + coefficient, others, highest)

    return (x * evaluated(below) / evaluated(above)).clamp(-1.0, 1.0)


def _product_then_sum(bias: Tensor, left: Tensor, right: Tensor, **scales: float) -> Tensor:
    """`addmm` in two parts, since the compiler can join the sum with whatever follows it."""
    return NotImplemented if scales else left @ right + bias


@contextmanager
def compiling() -> Iterator[None]:
    """Turn any error into a `CompilationError`: tracing runs the user's code."""
    collecting = gc.isenabled()
    gc.disable()  # Collecting the compiler's many objects would take a tenth of its time.
    try:
        yield
    except Exception as error:
        raise CompilationError(f"the model could not be compiled: {error}") from error
    finally:
        if collecting:
            gc.enable()


@torch.no_grad()
def compile_function(function: Callable[..., Any], arguments: list[Tensor]) -> Compiled:
    """`function`, for tensors like `arguments`, weights first. It may change them in place."""
    # Tracing turns both passes into one plain graph. Handing that straight to the compiler saves
    # the guards that `torch.compile` checks on every call, a tenth of a small step.
    from torch import _inductor  # which takes a second, so only when it is needed

    aten = torch.ops.aten
    traced = make_fx(
        lambda *tensors: function(*tensors),
        decomposition_table={
            aten.tanh.default: rational_tanh,
            aten.addmm.default: _product_then_sum,
        },
        tracing_mode="fake",
        _allow_non_fake_inputs=True,  # the frozen parameters
    )(*arguments)
    constants = (attrgetter(node.target)(traced) for node in traced.graph.find_nodes(op="get_attr"))
    storage = arguments[0].untyped_storage().data_ptr()
    if any(isinstance(c, Tensor) and c.untyped_storage().data_ptr() == storage for c in constants):
        raise ValueError("it reads a parameter by another route than its module")
    return _inductor.compile(traced, list(arguments), _OPTIONS)  # type: ignore[return-value]


class _Loss(nn.Module):
    """Model and criterion in one call, so that a penalty on the weights sees those being traced."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.model, self.criterion = problem.model, problem.criterion

    def forward(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return self.criterion(self.model(inputs), targets).reshape(())


def differentiated(problem: Problem, share: float = 1.0) -> Callable[..., tuple[Tensor, Tensor]]:
    """(flat weights, inputs, targets) ↦ the gradient and the value of `share` times their loss."""
    loss = _Loss(problem)
    moving = {name: p for name, p in problem.model.named_parameters("model") if p.requires_grad}

    def part(weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        blocks = dict(zip(moving, unflatten(weights, list(moving.values())), strict=True))
        return share * torch.func.functional_call(loss, blocks, (inputs, targets))

    return torch.func.grad_and_value(part)


def compile_gradient(problem: Problem, weights: Tensor) -> Callable[[], tuple[Tensor, Tensor]]:
    """A function that gives the loss and its flat gradient at the current `weights`."""
    by_length: dict[int, Compiled] = {}

    # Data that lie on another device are moved for each step, since they may not all fit.
    held = list(problem.chunks()) if problem.inputs.device == weights.device else None

    def loss_and_gradient() -> tuple[Tensor, Tensor]:
        sums: list[Tensor] = []
        for inputs, targets, share in held or problem.chunks():
            if len(inputs) not in by_length:
                part = differentiated(problem, share)
                by_length[len(inputs)] = compile_function(part, [weights, inputs, targets])
            terms = by_length[len(inputs)](weights, inputs, targets)
            sums = [a + b for a, b in zip(sums, terms, strict=True)] if sums else terms
        return sums[1], sums[0]

    return loss_and_gradient
