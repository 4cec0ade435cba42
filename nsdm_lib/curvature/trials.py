"""General checks, made once, that a loss is the function that its derivatives take it for.

They are made near the present weights, since a layer of zeros or a kink can hide a fault.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nsdm_lib.curvature.evaluation import Evaluation, Loss
from nsdm_lib.curvature.hessian import Hessian
from nsdm_lib.geometry import Blocks, flatten, length, working_dtype
from nsdm_lib.geometry.blocks import filled
from nsdm_lib.isolation import sandbox

NEARBY = 0.01  # of each block's size
STEPS = (3, 10, 1)  # of the finite differences, in roots of the rounding error
# A derivative is wrong if it is WRONG of its size away from finite differences, and those agree
# with each other SURE times more closely. Kinks and rounding make them disagree, and prove nothing.
WRONG, SURE = 0.01, 20


def random_move(parameters: Blocks, seed: int) -> Tensor:
    """A flat direction, as large in each block as its entries are, or 0.1 if they are all 0."""
    draw = partial(torch.randn, generator=torch.Generator().manual_seed(seed), device="cpu")
    dtype, sizes = working_dtype(*parameters), (p.abs().mean().item() or 0.1 for p in parameters)
    pairs = zip(parameters, sizes, strict=True)
    return flatten(draw(p.numel(), dtype=dtype).to(p.device) * size for p, size in pairs)


def check_derivatives(model: nn.Module, loss: Loss, parameters: Blocks) -> None:
    """Refuse a loss that does not repeat itself, or whose derivatives are surely wrong."""
    for seed in (1, 3):
        nearby, direction = (random_move(parameters, seed + k) for k in (0, 1))
        with suppress(FloatingPointError):
            if _derivatives_agree(model, loss, parameters, NEARBY * nearby, direction):
                return


def _derivatives_agree(
    model: nn.Module, loss: Loss, parameters: Blocks, nearby: Tensor, direction: Tensor
) -> bool:
    with Hessian(model, loss, parameters, shift=nearby) as hessian:
        product = hessian(direction)
    exact, estimates = [(hessian.gradient @ direction)[None], product], []
    rounding = hessian.rounding
    measurable = rounding <= torch.finfo(torch.float32).eps  # Half precision is too coarse.
    for step in (rounding**0.5 * factor for factor in STEPS if measurable):
        ahead, behind = (loss_and_gradient(hessian, nearby + s * direction) for s in (step, -step))
        estimates.append([(a - b) / (2 * step) for a, b in zip(ahead, behind, strict=True)])
        pairs = zip(estimates[0], exact, strict=True)
        if all(length(a - b) <= WRONG * length(b) for a, b in pairs):
            return True
    again, _ = loss_and_gradient(hessian, nearby)
    if abs(again - hessian.value) > max(1e-4, 4 * rounding) * abs(hessian.value):
        raise ValueError(
            "loss gave two values at the same weights. It must not advance a loader, a counter or "
            "a generator of NumPy's: draw its batch outside it."
        )
    for order, of in enumerate([hessian.value[None], hessian.gradient] * measurable):
        first, *others = (estimate[order] for estimate in estimates)
        error, spread = length(first - exact[order]), max(length(first - x) for x in others)
        if error > WRONG * length(first) + SURE * spread + rounding**0.5 * length(of):
            raise ValueError(
                f"loss has a wrong {('first', 'second')[order]} derivative: autograd's is "
                f"{error / max(length(first), length(exact[order])):.0%} away from finite "
                "differences. A custom autograd.Function, a hook on an activation, `detach` or "
                "`no_grad` hides a part of it."
            )
    return not measurable


def loss_and_gradient(hessian: Hessian, shift: Tensor | None) -> tuple[Tensor, Tensor]:
    """Those of the Hessian's loss, at weights moved by `shift`."""
    model, parameters = hessian.model, hessian.parameters
    loss, gradient = hessian.value.new_zeros(1), torch.zeros_like(hessian.gradient)
    with sandbox(model, parameters, shift), ExitStack() as hooks, Evaluation() as evaluation:
        for module in model.modules() if hessian.parts > 1 else ():
            if module._buffers and not module._modules:
                hook = module.register_forward_pre_hook(_refuse_batch_statistics, with_kwargs=True)
                hooks.enter_context(hook)
        weights = flatten(parameters).detach()
        for part in evaluation.parts(hessian.loss):
            loss += part.item()
            gradient += filled(torch.autograd.grad(part, parameters, allow_unused=True), parameters)
        if not torch.equal(weights, flatten(parameters)):
            raise FloatingPointError("the forward pass moves the weights, so nothing can be told")
    return loss, gradient


def _refuse_batch_statistics(module: nn.Module, args: tuple, kwargs: dict[str, Any]) -> None:
    if args and mixes_examples(module, lambda x: module.forward(x, *args[1:], **kwargs), args[0]):
        raise ValueError(
            f"loss comes in parts, and {type(module).__name__} treats each part as a batch of its "
            "own, so they do not add up to one batch's loss. If that is meant, return their sum."
        )


def mixes_examples(module: nn.Module, forward: Callable[[Tensor], Any], inputs: Any) -> bool:
    """Whether the output for the first example depends on the other examples."""
    if not (isinstance(inputs, Tensor) and inputs.ndim and len(inputs) > 1):
        return False
    twins, outputs = inputs.detach().clone(), []
    twins[len(inputs) // 2 :] = twins[0]
    for batch in inputs.detach(), twins:
        with sandbox(module, [batch]), torch.no_grad():
            if not isinstance(output := forward(batch), Tensor) or not output.ndim:
                return False
            outputs.append(output[0].float().nan_to_num(0, 0, 0))
    return bool((outputs[0] - outputs[1]).abs().max() > 1e-3 * outputs[0].abs().max())
