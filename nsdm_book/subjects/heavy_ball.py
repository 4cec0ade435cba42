"""The poster's heavy-ball SGD on a classifier, with a step size that rises and then falls."""

import itertools
import math
from collections.abc import Iterable
from pathlib import Path

import joblib
import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from nsdm_book.subjects.images import Images, crop_and_flip
from nsdm_lib.fingerprint import fingerprint, same
from nsdm_lib.store import CheckpointError, read_tensors, write_tensors

FORMAT = 1  # Version 0 has no checksum, and knows its images only bit for bit.
MEASURES = ("training_loss", "training_accuracy", "validation_loss", "validation_accuracy")


def triangular_schedule(peak: float, rise: int, steps: int) -> NDArray[np.float64]:
    """η_k at each step's middle: linear from 0 to `peak` over `rise` steps, and then back to 0."""
    if not 0 < rise < steps:
        raise ValueError(f"the rise must take between 0 and {steps} steps, not {rise}")
    return np.interp(np.arange(steps) + 0.5, [0, rise, steps], [0, peak, 0])


def heavy_ball_settings(step_sizes: NDArray[np.float64], mu: float) -> list[dict[str, float]]:
    """What `torch.optim.SGD` needs at each step for θ_{k+1} = θ_k − η_k g_k + μ(θ_k − θ_{k−1}).

    With a fixed `momentum` its last term is μ (η_k / η_{k−1}) (θ_k − θ_{k−1}) instead, so step k is
    given the momentum μ η_{k−1} / η_k.
    """
    return [
        {"lr": float(now), "momentum": float(mu * before / now)}
        for before, now in itertools.pairwise([step_sizes[0], *step_sizes])
    ]


def train(
    model: nn.Module,
    training: Images,
    validation: Images,
    *,
    peak: float,
    mu: float,
    epochs: int,
    rising_epochs: int,
    batch_size: int,
    weight_decay: float,
    augment: bool,
    seed: int,
    checkpoint: Path | None = None,
) -> xr.Dataset:
    """Train `model` in place, and return its `MEASURES` over `epoch`.

    The training measures are means over an epoch's batches. A run that diverges stops, and its
    measures are NaN from that epoch on. The batches depend on `seed` alone, so runs can be paired.
    The file `checkpoint` is written after each epoch, and resumed from if it exists. On a CUDA
    device the model is compiled, and its activations are in `bfloat16`.
    """
    if batch_size < 1 or len(training.labels) % batch_size:
        raise ValueError(f"batch_size {batch_size} must divide the {len(training.labels)} images")
    batches = len(training.labels) // batch_size
    step_sizes = triangular_schedule(peak, rising_epochs * batches, epochs * batches)
    schedule = heavy_ball_settings(step_sizes, mu)
    optimizer = torch.optim.SGD(model.parameters(), weight_decay=weight_decay)
    history = torch.empty(0, len(MEASURES))
    tensors = [*training, *validation, *model.state_dict().values()]
    recipe = [mu, batch_size, weight_decay, augment, seed]
    identity = {"tensors": fingerprint(tensors), "recipe": [peak, epochs, rising_epochs, *recipe]}
    if checkpoint is not None and checkpoint.exists():
        version, header, saved = read_tensors(checkpoint, (0, FORMAT))
        if version == 0:
            arrays = [tensor.cpu().numpy() for tensor in tensors]
            fits = header.get("fingerprint") == joblib.hash((arrays, step_sizes, *recipe))
        else:
            fits = header["recipe"] == identity["recipe"]
            fits &= same(fingerprint(tensors), header["tensors"])
        if not fits:
            raise CheckpointError(f"{checkpoint} belongs to other images, weights or settings")
        history = _restore(saved, model, optimizer)

    def logits_of(inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=inputs.is_cuda):
            return model(inputs).float()

    quickly = torch.compile(logits_of) if training.inputs.is_cuda else logits_of
    margin = training.inputs.shape[-1] // 8  # the usual 4 pixels of 32
    while len(history) < epochs and history.isfinite().all():
        epoch = len(history)
        generator = torch.Generator().manual_seed(seed * epochs + epoch)
        order = torch.randperm(len(training.labels), generator=generator)
        scores = []
        model.train()
        for k, batch in enumerate(order.split(batch_size), start=epoch * batches):
            inputs, labels = training.inputs[batch], training.labels[batch]
            logits = quickly(crop_and_flip(inputs, generator, margin) if augment else inputs)
            optimizer.zero_grad()
            cross_entropy(logits, labels).backward()
            optimizer.param_groups[0].update(schedule[k])
            optimizer.step()
            scores.append(_score(logits.detach(), labels))
        model.eval()
        with torch.no_grad():
            logits = torch.cat([logits_of(part) for part in validation.inputs.split(batch_size)])
        row = torch.cat([torch.stack(scores).mean(0), _score(logits, validation.labels)]).cpu()
        history = torch.cat([history, row.where(row.isfinite().all(), math.nan)[None]])
        if checkpoint is not None:
            _save(checkpoint, identity, model, optimizer, history)

    measures = {
        name: ("epoch", column) for name, column in zip(MEASURES, history.T.numpy(), strict=True)
    }
    reached = xr.Dataset(measures, coords={"epoch": 1 + np.arange(len(history))})
    return reached.reindex(epoch=1 + np.arange(epochs))


def _score(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean cross-entropy and the accuracy."""
    return torch.stack([cross_entropy(logits, labels), (logits.argmax(1) == labels).float().mean()])


def _buffers(optimizer: torch.optim.Optimizer) -> Iterable[tuple[str, dict[str, Tensor], Tensor]]:
    for index, parameter in enumerate(optimizer.param_groups[0]["params"]):
        yield f"momentum.{index}", optimizer.state[parameter], parameter


def _save(
    path: Path, identity: dict, model: nn.Module, optimizer: torch.optim.SGD, history: Tensor
) -> None:
    tensors = model.state_dict() | {"history": history}
    tensors |= {name: state["momentum_buffer"] for name, state, _ in _buffers(optimizer) if state}
    write_tensors(path, FORMAT, identity, tensors)


def _restore(tensors: dict[str, Tensor], model: nn.Module, optimizer: torch.optim.SGD) -> Tensor:
    """Load the weights and momentum buffers, and return the history so far."""
    for name, state, parameter in _buffers(optimizer):
        if name in tensors:
            state["momentum_buffer"] = torch.empty_like(parameter).copy_(tensors.pop(name))
    history = tensors.pop("history")
    model.load_state_dict(tensors)
    return history
