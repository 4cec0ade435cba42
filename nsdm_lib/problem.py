"""A model, its data and its criterion: one full-batch loss. And the paper's own such problem."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor, nn

from nsdm_lib.checks import check_count, check_loss
from nsdm_lib.geometry.blocks import total
from nsdm_lib.isolation import sandbox

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU}


@dataclass(frozen=True, eq=False)
class Problem:
    """The loss `criterion(model(inputs), targets)`, to be minimised from the model's weights.

    Args:
        model: It is run in the mode that it is in, on the device that it is on.
        inputs: One example in each row. They are moved to the model's device chunk by chunk.
        targets: One row for each row of `inputs`.
        criterion: `criterion(outputs, targets)`, a mean over the examples.
        validation: Held-out `(inputs, targets)`, whose loss a sweep records at each probe.
        chunk_size: The most examples in one pass. Gradients and Hessian products add up over
            the chunks, so it bounds memory without changing the loss.
    """

    model: nn.Module
    inputs: Tensor = field(repr=False)
    targets: Tensor = field(repr=False)
    criterion: Callable[[Tensor, Tensor], Tensor]
    validation: tuple[Tensor, Tensor] | None = field(default=None, repr=False)
    chunk_size: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, nn.Module):
            raise TypeError(f"model must be a torch.nn.Module, not a {type(self.model).__name__}")
        if isinstance(self.criterion, type) or not callable(self.criterion):
            raise TypeError(
                f"criterion must be a function such as nn.MSELoss(), not {self.criterion!r}"
            )
        _check_data("inputs and targets", self.inputs, self.targets)
        if self.validation is not None:
            if not isinstance(self.validation, tuple | list) or len(self.validation) != 2:
                raise TypeError("validation must be a pair (inputs, targets)")
            _check_data("validation's inputs and targets", *self.validation)
        if self.chunk_size is not None:
            check_count("chunk_size", self.chunk_size)
        if self.chunked:
            self._check_criterion(validation=False)
        if self.validation is not None and len(self.validation[0]) > (self.chunk_size or math.inf):
            self._check_criterion(validation=True)

    @property
    def chunked(self) -> bool:
        """Whether the training data take more than one pass."""
        return self.chunk_size is not None and self.chunk_size < len(self.inputs)

    def chunks(
        self, validation: bool = False, device: torch.device | None = None
    ) -> Iterator[tuple[Tensor, Tensor, float]]:
        """Each chunk's inputs and targets, on the model's device, and its share of the examples."""
        inputs, targets = (validation and self.validation) or (self.inputs, self.targets)
        device, size = (
            device or next(self.model.parameters()).device,
            self.chunk_size or len(inputs),
        )
        if size >= len(inputs):
            yield inputs.to(device), targets.to(device), 1.0
            return
        for x, y in zip(inputs.split(size), targets.split(size), strict=True):
            yield x.to(device), y.to(device), len(x) / len(inputs)

    def parts(self, validation: bool = False) -> Iterator[Tensor]:
        """Each chunk's part of the loss. `sharpness(problem.model, problem.parts)` takes these."""
        if self.chunked:
            self._check_layers()
        for inputs, targets, share in self.chunks(validation):
            mean = self._mean(self.model(inputs), targets)
            yield mean if share == 1 else share * mean

    def loss(self) -> Tensor:
        """The whole loss at the model's weights, as one differentiable scalar."""
        return total(self.parts())

    def _check_layers(self) -> None:
        """Refuse to split a batch whose examples depend on each other."""
        for name, module in self.model.named_modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm) and (
                module.training or module.running_mean is None
            ):
                raise ValueError(
                    f"chunk_size would change the loss: layer {name!r} normalises over the batch. "
                    "Leave chunk_size out, or use GroupNorm or running statistics."
                )

    def _check_criterion(self, validation: bool) -> None:
        """Refuse a criterion unless each chunk and the first add up to their union."""
        chunks = ((self.model(x), y, share) for x, y, share in self.chunks(validation))
        with sandbox(self.model, next(self.model.parameters()).device), torch.no_grad():
            self.model.eval()
            out1, y1, share1 = next(chunks)
            for out2, y2, share2 in chunks:
                apart = (share1 * self._mean(out1, y1) + share2 * self._mean(out2, y2)).item()
                together = self._mean(torch.cat([out1, out2]), torch.cat([y1, y2])).item()
                if abs(apart / (share1 + share2) - together) > 1e-5 * abs(together):
                    raise ValueError(
                        "chunk_size would change the loss: criterion is not a plain mean over the "
                        "examples (it may sum them, weight classes or ignore some targets)"
                    )

    def _mean(self, outputs: Tensor, targets: Tensor) -> Tensor:
        loss = self.criterion(outputs, targets)
        check_loss(loss, "criterion")
        return loss.reshape(()) if loss.ndim else loss


def _check_data(name: str, inputs: Tensor, targets: Tensor) -> None:
    if not all(isinstance(data, Tensor) and data.ndim for data in (inputs, targets)):
        raise TypeError(f"{name} must be tensors with one row for each example")
    if len(inputs) != len(targets) or not len(inputs):
        raise ValueError(
            f"{name} must have the same number of rows, at least one, "
            f"not {len(inputs)} and {len(targets)}"
        )


def teacher_student(
    samples: int = 4096,
    seed: int = 0,
    widths: Sequence[int] = (16, 32, 32, 1),
    activation: str = "tanh",
) -> Problem:
    """Fit an MLP to a random one of the same `widths`, by mean squared error.

    The paper gives only the widths and the loss. Here the inputs are standard normal, the teacher
    has weights N(0, 1/fan-in) and no biases, and the student has PyTorch's default start. Both use
    the `activation`, "tanh" or "relu". One seed gives the same two networks for every number of
    samples.
    """
    check_count("samples", samples)
    check_count("seed", seed, least=0)
    check_count("the number of widths", len(widths), least=2)
    for width in widths:
        check_count("each width", width)
    if activation not in ACTIVATIONS:
        raise ValueError(f"activation must be one of {list(ACTIVATIONS)}, not {activation!r}")
    unit = ACTIVATIONS[activation]

    def network() -> nn.Sequential:
        layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), unit())]
        return nn.Sequential(*layers[:-1])

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        teacher, student = network(), network()
        for layer in teacher:
            if isinstance(layer, nn.Linear):
                layer.weight.normal_(std=layer.in_features**-0.5)
                layer.bias.zero_()
        inputs = torch.randn(samples, widths[0])
        return Problem(student, inputs, teacher(inputs), nn.MSELoss())
