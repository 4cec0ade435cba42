"""Running a user's model without leaving a trace, and without taking on the caller's modes."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.parametrizations import _WeightNorm
from torch.overrides import TorchFunctionMode

_EMBEDDINGS = (nn.Embedding, nn.EmbeddingBag)


@contextmanager
def kept_random_state(device: torch.device) -> Iterator[None]:
    """Put back the random states of Python, NumPy, and PyTorch on the CPU and on `device`."""
    with ExitStack() as stack:
        if device.type == "cpu":
            stack.enter_context(torch.random.fork_rng(devices=[]))
        else:
            stack.enter_context(torch.random.fork_rng(devices=[device], device_type=device.type))
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        stack.callback(random.setstate, random.getstate())
        yield


def seed_random_state(*keys: int) -> None:
    """Set all of those states from `keys`."""
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    torch.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)


@contextmanager
def isolated(device: torch.device, threads: int) -> Iterator[None]:
    """Use this many threads, and give the caller's count and random state back afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with kept_random_state(device):
            yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def plain_arithmetic(device: torch.device) -> Iterator[None]:
    """Step out of the caller's inference mode and autocast, and build no graph."""
    with torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
        yield


@contextmanager
def sandbox(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Use kernels that have a second derivative, and undo on leaving what the model did.

    That covers its buffers, modes, attributes and gradients, and the global random states of
    PyTorch, NumPy and Python. So the same weights always give the same function in it.
    """
    modules = list(model.modules())
    with ExitStack() as stack:
        stack.enter_context(kept_random_state(device))
        stack.enter_context(_kept_modules(modules))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        if "torch._dynamo" in sys.modules:  # otherwise nothing is compiled, and importing is slow
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        if device.type == "cuda" and any(isinstance(module, nn.RNNBase) for module in modules):
            stack.enter_context(torch.backends.cudnn.flags(enabled=False))
        if any(isinstance(m, _WeightNorm) or "weight_g" in m._parameters for m in modules):
            stack.enter_context(_UnfusedWeightNorm())
        for module in modules:
            if isinstance(module, _EMBEDDINGS):
                module.sparse = False
        yield


class _UnfusedWeightNorm(TorchFunctionMode):
    """g·v/‖v‖ written out, since the fused kernel's second derivative holds ‖v‖ fixed."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch._weight_norm and len(args) == 3:
            v, g, dim = args
            return v * (g / torch.norm_except_dim(v, 2, dim))
        return func(*args, **(kwargs or {}))


@contextmanager
def _kept_modules(modules: list[nn.Module]) -> Iterator[None]:
    """Lend the modules copies of their buffers and no gradients, then give their own back."""
    attributes = [(vars(module), vars(module).copy()) for module in modules]
    buffers = [(module._buffers, dict(module._buffers.items())) for module in modules]
    parameters = [p for module in modules for p in module._parameters.values() if p is not None]
    gradients = [(parameter, parameter.grad) for parameter in parameters]
    # An embedding with `max_norm` rewrites its own weights in the forward pass.
    rewritten = [
        (module.weight.data, module.weight.data.clone())
        for module in modules
        if isinstance(module, _EMBEDDINGS) and module.max_norm is not None
    ]
    copies: dict[Tensor, Tensor] = {}  # so that a shared buffer stays shared
    try:
        for live, kept in buffers:
            for name, buffer in kept.items():
                if buffer is not None:
                    live[name] = copies.setdefault(buffer, buffer.clone())
        for parameter in parameters:
            parameter.grad = None
        yield
    finally:
        for live, kept in attributes + buffers:
            if isinstance(live, dict):  # a TorchScript module's buffers have fixed names
                live.clear()
            for name, value in kept.items():
                live[name] = value
        for parameter, gradient in gradients:
            parameter.grad = gradient
        for weight, saved in rewritten:
            weight.copy_(saved)
