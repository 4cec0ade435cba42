"""A private copy of a problem, whose trainable parameters are one flat vector."""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import joblib
import torch
from torch import Tensor, nn

from nsdm_lib.checks import trainable
from nsdm_lib.curvature.hessian import Hessian
from nsdm_lib.curvature.trials import NEARBY, random_move
from nsdm_lib.geometry import flatten, total, unflatten
from nsdm_lib.geometry.blocks import filled
from nsdm_lib.isolation import isolated, random_state, sandbox
from nsdm_lib.problem import Problem
from nsdm_lib.sweeping.compiled import CompilationError
from nsdm_lib.sweeping.derivatives import Loss, Summed, added


class Objective:
    """Writing to `weights` sets the copy's parameters. The original is never touched."""

    def __init__(self, problem: Problem) -> None:
        if any(isinstance(m, torch.jit.ScriptModule) for m in problem.model.modules()):
            raise ValueError("a sweep cannot copy a TorchScript model; give it the plain module")
        model, criterion = copy.deepcopy((problem.model, problem.criterion))
        self.problem = replace(problem, model=model, criterion=criterion)
        if not problem.chunked:  # Each step would move all the data to the device.
            inputs, targets, _ = next(problem.chunks())
            self.problem = replace(self.problem, inputs=inputs, targets=targets)
        self.parameters = trainable(model)
        if (dtypes := {p.dtype for p in self.parameters}) not in ({torch.float32}, {torch.float64}):
            raise ValueError(f"a sweep needs float32 or float64 parameters, not {dtypes}")
        self.weights = flatten(parameter.detach() for parameter in self.parameters)
        self.look_at(self.weights)
        self._gradient: Summed | None = None
        self.product: Summed | None = None
        self._whole = nn.ModuleDict({"model": model})
        if isinstance(criterion, nn.Module):
            self._whole["criterion"] = criterion
        self._try_out()

    def look_at(self, weights: Tensor) -> None:
        """Make the parameters views of a flat vector."""
        for p, view in zip(self.parameters, unflatten(weights, self.parameters), strict=True):
            p.data = view

    def tensors(self) -> dict[str, Tensor]:
        """The weights and the buffers themselves."""
        return {"weights": self.weights, **dict(self._whole.named_buffers())}

    def state(self) -> tuple[dict[str, Tensor], dict[str, float]]:
        """Copies of all that a run may change: those, and each plain number that a module holds."""
        numbers = {
            f"{prefix}.{name}": value
            for prefix, module in self._whole.named_modules()
            for name, value in vars(module).items()
            if type(value) in (bool, int, float) and name != "training"
        }
        return {name: tensor.clone() for name, tensor in self.tensors().items()}, numbers

    def load(self, tensors: dict[str, Tensor], numbers: dict[str, float]) -> None:
        """Put the model into that state."""
        for name, tensor in self.tensors().items():
            if name not in tensors or tensors[name].shape != tensor.shape:
                raise ValueError(f"a sweep needs buffers of fixed shape, but {name} has changed")
            tensor.copy_(tensors[name])
        for path, number in numbers.items():
            prefix, _, name = path.rpartition(".")
            vars(self._whole.get_submodule(prefix))[name] = number

    def _try_out(self) -> None:
        """Find the `start`, the `first` loss and gradient, and whether `random` or `stateful`."""
        device, found = self.weights.device, []
        self.start = self.state()
        for _ in range(2):
            with isolated(device):
                before = _hashed(random_state(device))
                found.append(self.loss_and_gradient())
                self.random = _hashed(random_state(device)) != before
                tensors, numbers = self.state()
                self.load(*self.start)
        self.first, (again, _) = found
        same = all(torch.equal(tensors[name], tensor) for name, tensor in self.start[0].items())
        self.stateful = not same or numbers != self.start[1]
        if abs(again - self.first[0]) > 1e-6 * abs(again):
            raise ValueError(
                "the model or the criterion keeps state that the runs would share. Keep it in a "
                "buffer or a plain number, and draw from the global random generators."
            )

    def loss_and_gradient(self, rows: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The loss and its flat gradient, at `weights`, on some examples or on all."""
        if self._gradient:
            gradient, loss = self._gradient(rows, self.weights)
        else:
            with torch.enable_grad():
                gradient, loss = added(map(self._term, self.problem.parts(rows=rows)))
        return loss, gradient

    def _term(self, part: Tensor) -> Sequence[Tensor]:
        blocks = torch.autograd.grad(part, self.parameters, allow_unused=True)
        # The loss is copied, since it may be a view of the weights.
        return filled(blocks, self.parameters), part.detach().clone()

    def compile(self, rows: Tensor | None = None) -> None:
        """Switch to a compiled gradient, if it is the one that the model itself gives."""
        _, expected = self.loss_and_gradient(rows)
        self._gradient = self._compiled(Loss.gradient, rows, [self.weights], expected)

    def compile_products(self) -> None:
        """Set `product`, if it can. It is tried nearby, since a layer of zeros may hide a fault."""
        shift, v = NEARBY * random_move(self.parameters, 0), random_move(self.parameters, 1)
        with suppress(CompilationError, FloatingPointError):
            given = self.problem.model, self.problem.parts, self.parameters
            with Hessian(*given, shift=shift) as hessian:
                expected = hessian(v)
            if hessian.rounding == torch.finfo(v.dtype).eps:  # No part of the model is coarser.
                vectors = [self.weights + shift, v.expand_as(self.weights).contiguous()]
                self.product = self._compiled(Loss.product, None, vectors, expected)

    def _compiled(self, derivative: Callable[..., Any], *trial: Any) -> Summed:
        if self.random or self.stateful:  # Tracing would freeze one draw, or one state.
            raise CompilationError("a model that is random, or changes its state, is not compiled")
        return Summed(partial(derivative, Loss(self.problem)), self.problem, *trial)

    def loss(self, validation: bool = False, evaluating: bool = False) -> Tensor:
        """The loss, in evaluation mode if asked or if on held-out data. It leaves no trace.

        It is NaN for held-out data that the problem does not have.
        """
        if validation and self.problem.validation is None:
            return torch.tensor(torch.nan, device="cpu")
        with sandbox(self._whole, self.parameters), torch.set_grad_enabled(not validation):
            if validation or evaluating:
                self.problem.model.eval()
            return total(part.detach() for part in self.problem.parts(validation)).clone()


class CompiledHessian(Hessian):
    """That of an objective which has compiled products. In a batch, it has a block for each run."""

    def __init__(self, objective: Objective, shift: Tensor | None = None) -> None:
        super().__init__(objective.problem.model, objective.problem.parts, objective.parameters)
        self._weights = objective.weights if shift is None else objective.weights + shift
        self._compiled: Any = objective.product
        self.rounding = torch.finfo(self._weights.dtype).eps

    def _product(self, vector: Tensor) -> Tensor:
        product, self.value = self._compiled(None, self._weights, vector.contiguous())
        return product if self.value.isfinite().all() else product * torch.nan


def _hashed(states: list[Any]) -> str:
    return joblib.hash([state.numpy() if isinstance(state, Tensor) else state for state in states])
