"""A user's loss, evaluated so that its second derivatives are right or are refused."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode

from nsdm_lib.checks import check_loss

#: Takes no argument, and returns the loss or yields parts that add up to it.
Loss = Callable[[], Tensor | Iterable[Tensor]]


class Evaluation(TorchFunctionMode):
    """Sees each of PyTorch's functions that a loss calls, and notes the `dtypes` of its graph.

    On leaving, it puts back the state of each generator that was drawn from.
    """

    def __init__(self) -> None:
        self.dtypes: set[torch.dtype] = set()
        self.whole = True  # whether the loss came as one tensor
        self._generators: dict[torch.Generator, Tensor] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch._weight_norm and len(args) == 3:
            v, g, dim = args  # The fused kernel's second derivative holds ‖v‖ fixed.
            return v * (g / torch.norm_except_dim(v, 2, dim))
        if (getattr(func, "__module__", None) or "").startswith("torch.distributed"):
            raise ValueError(f"loss must not wait for other ranks, but it calls {func.__name__}")
        if (generator := kwargs.get("generator")) is not None:
            self._generators.setdefault(generator, generator.get_state())
        result = func(*args, **kwargs)
        if isinstance(result, Tensor) and result.requires_grad:
            self.dtypes.add(result.dtype)
        return result

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        while self._generators:
            torch.Generator.set_state(*self._generators.popitem())

    def parts(self, loss: Loss) -> Iterator[Tensor]:
        """The loss's scalars, one by one."""
        if isinstance(found := loss(), Mapping):
            raise TypeError(
                f"loss must give a scalar tensor, not a {type(found).__name__}; "
                "pick the loss out of it, as in `lambda: model(**batch).loss`"
            )
        self.whole = isinstance(found, Tensor) or not isinstance(found, Iterable)
        return map(_checked, [found] if self.whole else found)


def _checked(part: Any) -> Tensor:
    check_loss(part, "loss")
    waiting, seen = [part.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
            if node.name() == "CheckpointFunctionBackward":
                raise no_second_derivative("reentrant checkpointing; pass use_reentrant=False")
            if isinstance(node, BackwardCFunction):
                node.register_hook(_graph_guard(type(node).__name__))
    return part


def _graph_guard(name: str) -> Callable[..., None]:
    """A hook that refuses a custom function whose backward pass builds no graph."""

    def guard(results: tuple[Tensor | None, ...], given: tuple[Tensor | None, ...]) -> None:
        if torch.is_grad_enabled() and any(g is not None and g.requires_grad for g in given):
            for result in (result for result in results if result is not None):
                if result.grad_fn.name().endswith("::Error") if result.grad_fn else result.any():
                    raise no_second_derivative(f"{name}, which is once_differentiable or detached")

    return guard


def no_second_derivative(cause: str) -> ValueError:
    """The error for a loss that uses `cause`."""
    return ValueError(f"loss has no second derivative, because it uses {cause}")
