"""A private copy of a problem, whose trainable parameters are one flat vector."""

import copy
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from nsdm_lib.core.hessian import trainable
from nsdm_lib.core.norms import L2, flatten, total, unflatten
from nsdm_lib.core.problem import Problem
from nsdm_lib.core.rehearsal import rehearsal
from nsdm_lib.core.sweeping.compiled import CompilationError, compile_gradient, compiling


class Objective:
    """Writing to `weights` sets the copy's parameters. The original is never touched."""

    def __init__(self, problem: Problem) -> None:
        model, criterion = copy.deepcopy((problem.model, problem.criterion))
        self.problem = replace(problem, model=model, criterion=criterion)
        self.parameters = trainable(model)
        kinds = {(parameter.dtype, parameter.device) for parameter in self.parameters}
        if len(kinds) > 1 or self.parameters[0].dtype not in (torch.float32, torch.float64):
            raise ValueError(
                "a sweep needs all trainable parameters on one device, in float32 or in float64, "
                f"not {sorted(map(str, kinds))}"
            )
        self._check_separate(problem)
        self.weights = flatten([parameter.detach() for parameter in self.parameters])
        views = unflatten(self.weights, self.parameters)
        for parameter, view in zip(self.parameters, views, strict=True):
            parameter.data = view
        self.loss_and_gradient: Callable[[], tuple[Tensor, Tensor]] = self._eager

    def _check_separate(self, original: Problem) -> None:
        """Refuse a loss that still reads the original's weights, which never move."""
        with rehearsal(self.problem.model, self.parameters[0].device):
            part = next(self.problem.parts())
            gradients = torch.autograd.grad(part, trainable(original.model), allow_unused=True)
        if any(gradient is not None for gradient in gradients):
            raise ValueError(
                "a copy of the model is trained, but the criterion or a hook is a function that "
                "reads the original's parameters. Pass the model in, as in "
                "`functools.partial(criterion, model=model)`, and it is copied with them."
            )

    @torch.enable_grad()
    def _eager(self) -> tuple[Tensor, Tensor]:
        sums: tuple[Tensor, ...] = ()
        for part in self.problem.parts():
            blocks = torch.autograd.grad(part, self.parameters, materialize_grads=True)
            terms = part.detach(), flatten([block.to_dense() for block in blocks])
            sums = tuple(map(torch.add, sums, terms)) if sums else terms
        # The loss is copied, since it may be a view of the weights.
        return sums[0].to(self.weights.dtype, copy=True), sums[1]

    def compile(self) -> None:
        """Switch to compiled code, once it has given the gradient that the model itself gives."""
        with compiling():
            compiled = compile_gradient(self.problem, self.weights)
            found = compiled()[1]
        self.check_compiled(found)
        self.loss_and_gradient = compiled

    def check_compiled(self, gradient: Tensor) -> None:
        """Refuse compiled code that gave another `gradient` at `weights` than the model gives."""
        expected = self._eager()[1]
        if not L2().norm([gradient - expected]) <= 1e-3 * L2().norm([expected]):
            raise CompilationError("the compiled model gives another gradient; is it random?")

    @torch.no_grad()
    def validation_loss(self) -> Tensor:
        """The loss on the held-out data, in evaluation mode."""
        modes = {module: module.training for module in self.problem.model.modules()}
        self.problem.model.eval()
        try:
            return total(self.problem.parts(validation=True))
        finally:
            for module, mode in modes.items():
                module.training = mode
