"""A function of the weights as compiled code, or on a GPU as a recording of its calls.

PyTorch keeps what it compiles on disk, under a hash of the traced graph with its constants and
shapes, the options and its own version. So a later process only traces.
"""

import logging
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from operator import attrgetter
from typing import Any

import torch
from numpy.polynomial import Polynomial
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from nsdm_lib.geometry import on_gpu

SHORT_SUM, NARROW, LANES, TINY = 256, 128, 16, 4096
_OPTIONS = {
    # One C++ file for the whole graph builds in a third of the time that one for each kernel
    # takes, and leaves Python out of the gradient.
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

# The compiler's own matrix kernels, which on narrow layers can be twice as fast as MKL's. There is
# only one to choose from, so no timing decides the rounding.
_KERNELS = {
    "max_autotune": True,
    "max_autotune_gemm_backends": "CPP",
    "epilogue_fusion": False,  # which fails on a transposed result
    "cpp.extra_cflags": ["-fno-tree-loop-distribute-patterns"],  # or it zeroes a buffer each call
}

# PyTorch's CUDA build says this on any machine without a GPU, though nothing here needs one.
logging.getLogger("torch.utils.cpp_extension").addFilter(
    lambda record: "No CUDA runtime is found" not in record.getMessage()
)


class CompilationError(RuntimeError):
    """The model cannot be compiled, or this machine has no C++ compiler."""


def rational_tanh(x: Tensor) -> Tensor:
    """tanh in single precision, from Lambert's fraction x / (1 + x²/(3 + x²/(5 + …))).

    Compiled, it is several times faster than PyTorch's, and as accurate to a few roundings.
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


def _narrow_product(left: Tensor, right: Tensor) -> Tensor:
    """`mm` in a form for which the compiler writes a kernel of its own."""
    least, middle, most = sorted([*left.shape, width := right.shape[1]])
    if least == 1 or least * middle * most < TINY:
        return (left[..., None] * right).sum(1)
    if middle > NARROW or left.dtype != torch.float32:
        raise NotImplementedError("such a product is best left to the BLAS")
    if width % LANES and len(left) > max(right.shape):  # Rows should fill a processor's vectors.
        return _narrow_product(right.T, left.T).T
    padded = nn.functional.pad(right, (0, -width % LANES)) if width % LANES else right
    return _in_rows(left).bmm(_in_rows(padded))[0, :, :width]


def _in_rows(matrix: Tensor) -> Tensor:
    """A stack of one matrix, which the compiler must not lay out in columns."""
    from torch._inductor.inductor_prims import force_stride_order

    return force_stride_order(stack := matrix.contiguous()[None], stack.stride())


def _product_in_pieces(left: Tensor, right: Tensor) -> Tensor:
    """`bmm` with its long sums cut up, since a GPU gives each small result to only one core."""
    if (size := left.shape[2]) % SHORT_SUM or size <= max(SHORT_SUM, left.shape[1], right.shape[2]):
        return NotImplemented
    pieces = left.unflatten(2, (-1, SHORT_SUM)).transpose(1, 2), right.unflatten(1, (-1, SHORT_SUM))
    return torch.matmul(*pieces).sum(1)


@torch.no_grad()
def compiled(function: Callable[..., Any], vectors: list[Tensor], *data: Tensor) -> Callable:
    """A `function` of tensors like these. If the flat `vectors` have rows, it maps over those."""
    aten, weights, arguments = torch.ops.aten, vectors[0], [*vectors, *data]
    if weights.ndim > 1:
        function = torch.vmap(function, (0,) * len(vectors) + (None,) * len(data))

    def traced(faster: Any) -> Any:
        """All passes as one plain graph, which needs none of `torch.compile`'s guards."""
        graph = make_fx(function, faster, "fake", _allow_non_fake_inputs=True)(*arguments)
        constants = [attrgetter(n.target)(graph) for n in graph.graph.find_nodes(op="get_attr")]
        storages = {c.untyped_storage().data_ptr() for c in constants if isinstance(c, Tensor)}
        if weights.untyped_storage().data_ptr() in storages:
            raise ValueError("it reads a parameter by another route than its module")
        return graph

    if on_gpu(weights):
        return replayed(traced({aten.bmm.default: _product_in_pieces}), *arguments)
    from torch import _inductor  # which takes a second, so only when it is needed

    faster = {aten.tanh.default: rational_tanh, aten.addmm.default: _product_then_sum}
    with suppress(Exception):  # It has no kernel for some products, or in some releases.
        narrow = traced(faster | {aten.mm.default: _narrow_product})
        return _inductor.compile(narrow, [*arguments], _OPTIONS | _KERNELS)
    return _inductor.compile(traced(faster), [*arguments], _OPTIONS)


def replayed(function: Callable[..., Any], *like: Tensor) -> Callable[..., Any]:
    """A `function` of tensors `like` these as a CUDA graph, unless it waits for the device."""
    if not like[0].is_cuda:
        return function
    inputs, graph, cuda = [x.clone() for x in like], torch.cuda.CUDAGraph(), torch.cuda
    with cuda.device(like[0].device), warnings.catch_warnings(action="ignore"):
        function(*inputs)  # which loads its kernels
        mode = cuda.get_sync_debug_mode()
        try:  # A recording that fails would leave the device's generator unusable.
            cuda.set_sync_debug_mode("error")
            function(*inputs)
        except RuntimeError:
            return function
        finally:
            cuda.set_sync_debug_mode(mode)
        with cuda.graph(graph, stream=cuda.Stream(), capture_error_mode="thread_local"):
            outputs = function(*inputs)

    def replay(*given: Tensor, kept_alive: object = function) -> list[Tensor]:
        torch._foreach_copy_(inputs, given)
        graph.replay()
        return [output.clone() for output in outputs]

    return replay
