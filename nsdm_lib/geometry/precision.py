"""The type in which a gradient was computed, which under autocast is not the type that it has."""

import torch
from torch import Tensor
from torch.utils.hooks import unserializable_hook

from nsdm_lib.checks import all_finite

FEW_MANTISSAS = (
    8  # A gradient with no more than these may be exact, though half precision holds it.
)


class Precisions(dict[int, torch.dtype]):
    """For the `id` of a parameter, the type that its first telling gradient was rounded to."""

    def note(self, parameter: Tensor, gradient: Tensor) -> None:
        """Look at a gradient, unless the answer is known."""
        if (
            id(parameter) in self
            or gradient.is_sparse
            or not (gradient.any() and all_finite(gradient))
        ):
            return
        self[id(parameter)] = parameter.dtype
        for half in torch.float16, torch.bfloat16:
            held = gradient.dtype == torch.float32 and torch.equal(
                gradient.to(half).float(), gradient
            )
            if held and len(gradient.frexp().mantissa.abs().unique()) > FEW_MANTISSAS:
                self[id(parameter)] = half

    def watch(self, parameter: Tensor) -> None:
        """Look at the next gradient as it arrives, before it is added up or clipped."""

        @unserializable_hook
        def look(gradient: Tensor) -> None:
            self.note(parameter, gradient)
            if id(parameter) in self:
                handle.remove()

        handle = parameter.register_hook(look)
