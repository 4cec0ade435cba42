"""Labelled images as the residual networks take them: CIFAR-10, or the digits in its place."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nsdm_book.subjects.cifar10 import cifar10
from nsdm_book.subjects.digits import digits


class Images(NamedTuple):
    """Inputs of shape (count, 3, side, side), and their labels."""

    inputs: Tensor
    labels: Tensor

    def to(self, device: str) -> "Images":
        """The same images on `device`."""
        return Images(self.inputs.to(device), self.labels.to(device))


def image_sets(
    dataset: str,
    images: int,
    held_out: int,
    side: int,
    source: Path | None = None,
) -> tuple[Images, Images]:
    """The first `images` of "cifar10" or "digits" for training, and `held_out` others.

    Each is averaged down to `side` pixels square, and each colour is standardised by the training
    images' mean and deviation. The grey digits fill all three colours, so one network fits both.
    """
    parts: list[tuple[np.ndarray, np.ndarray]]
    if dataset == "cifar10":
        parts = [cifar10("train", images, source), cifar10("test", held_out, source)]
    elif dataset == "digits":
        grey, labels = digits()
        if images + held_out > len(labels):
            raise ValueError(f"asked for {images + held_out:,} digits; there are {len(labels):,}")
        coloured = np.repeat(grey[:, None], 3, axis=1)
        parts = [(coloured[cut], labels[cut]) for cut in (slice(images), slice(-held_out, None))]
    else:
        raise ValueError(f"dataset must be 'cifar10' or 'digits', not {dataset!r}")
    inputs = [functional.adaptive_avg_pool2d(torch.tensor(x).float(), side) for x, _ in parts]
    deviation, mean = torch.std_mean(inputs[0], dim=(0, 2, 3), keepdim=True)
    training, validation = (
        Images((x - mean) / deviation, torch.tensor(y))
        for x, (_, y) in zip(inputs, parts, strict=True)
    )
    return training, validation


def crop_and_flip(inputs: Tensor, generator: torch.Generator, margin: int) -> Tensor:
    """Shift each image by up to `margin` pixels, reflecting at the border, and mirror half."""
    count, _, side, _ = inputs.shape
    rows, columns = torch.randint(2 * margin + 1, (2, count, 1), generator=generator)
    rows, columns = rows + torch.arange(side), columns + torch.arange(side)
    columns = torch.where(torch.rand(count, 1, generator=generator) < 0.5, columns.flip(1), columns)
    padded = functional.pad(inputs, [margin] * 4, mode="reflect").permute(0, 2, 3, 1)
    cropped = padded[torch.arange(count)[:, None, None], rows[:, :, None], columns[:, None, :]]
    return cropped.permute(0, 3, 1, 2)
