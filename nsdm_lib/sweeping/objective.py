"""A private copy of a problem, whose trainable parameters are one flat vector."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from nsdm_lib.checks import trainable
from nsdm_lib.geometry.blocks import flatten, total, unflatten
from nsdm_lib.geometry.length import length
from nsdm_lib.isolation import sandbox
from nsdm_lib.problem import Problem
from nsdm_lib.sweeping.compiled import CompilationError, compile_gradient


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
        self._compiled: dict[int, Callable[..., list[Tensor]]] = {}  # by a chunk's length

    def _check_separate(self, original: Problem) -> None:
        """Refuse a loss that still reads the original's weights, which never move."""
        with sandbox(self.problem.model, self.parameters[0].device):
            part = next(self.problem.parts())
            gradients = torch.autograd.grad(part, trainable(original.model), allow_unused=True)
        if any(gradient is not None for gradient in gradients):
            raise ValueError(
                "a copy of the model is trained, but the criterion or a hook is a function that "
                "reads the original's parameters. Pass the model in, as in "
                "`functools.partial(criterion, model=model)`, and it is copied with them."
            )

    def loss_and_gradient(self) -> tuple[Tensor, Tensor]:
        """The loss and its flat gradient, at `weights`."""
        terms = self._compiled_terms() if self._compiled else self._terms()
        gradient, loss = next(terms)
        for more_gradient, more_loss in terms:
            gradient, loss = gradient + more_gradient, loss + more_loss
        return loss, gradient

    @torch.enable_grad()
    def _terms(self) -> Iterator[Sequence[Tensor]]:
        for part in self.problem.parts():
            blocks = torch.autograd.grad(part, self.parameters, materialize_grads=True)
            # The loss is copied, since it may be a view of the weights.
            yield flatten(block.to_dense() for block in blocks), part.detach().clone()

    def _compiled_terms(self) -> Iterator[Sequence[Tensor]]:
        for inputs, targets, _ in self.problem.chunks(device=self.weights.device):
            yield self._compiled[len(inputs)](self.weights, inputs, targets)

    def compile(self) -> None:
        """Switch to compiled code, if it gives the gradient that the model itself gives."""
        expected = self.loss_and_gradient()[1]
        try:
            for rows, chunk in {len(c[0]): c for c in self.problem.chunks()}.items():
                self._compiled[rows] = compile_gradient(self.problem, self.weights, *chunk)
            if not length(self.loss_and_gradient()[1] - expected) <= 1e-3 * length(expected):
                raise ValueError("it gave another gradient; is it random?")
        except Exception as error:  # tracing runs the user's code
            self._compiled = {}
            raise CompilationError(f"the model could not be compiled: {error}") from error

    @torch.no_grad()
    def validation_loss(self) -> Tensor:
        """The loss on the held-out data, in evaluation mode, or NaN if there are none."""
        if self.problem.validation is None:
            return torch.tensor(torch.nan)
        modes = {module: module.training for module in self.problem.model.modules()}
        self.problem.model.eval()
        try:
            return total(self.problem.parts(validation=True))
        finally:
            for module, mode in modes.items():
                module.training = mode
