"""The problems that several benchmarks share."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from nsdm_lib import Problem, teacher_student


def polar(block: Tensor) -> Tensor:
    """The spectral norm's direction, by the decomposition itself."""
    if block.ndim < 2:
        return block.sign()
    left, _, right = torch.linalg.svd(block, full_matrices=False)
    return left @ right


def classifier() -> Problem:
    """Four layers, GELU and cross-entropy. The probes were not tuned on it."""
    torch.manual_seed(1)
    inputs = torch.randn(400, 10)
    labels = (inputs.cos() @ torch.randn(10, 5) + torch.randn(400, 5)).argmax(dim=1)
    layers = [
        part for pair in pairwise((10, 28, 44, 20, 5)) for part in (nn.Linear(*pair), nn.GELU())
    ]
    return Problem(nn.Sequential(*layers[:-1]), inputs, labels, nn.CrossEntropyLoss())


def regressor() -> Problem:
    """Three layers, SiLU and three outputs. The sweep was not tuned on it."""
    torch.manual_seed(2)
    inputs = torch.randn(700, 12)
    targets = (inputs @ torch.randn(12, 3) / 2).sin()
    layers = [part for pair in pairwise((12, 50, 24, 3)) for part in (nn.Linear(*pair), nn.SiLU())]
    return Problem(nn.Sequential(*layers[:-1]), inputs, targets, nn.MSELoss())


def networks() -> dict[str, Problem]:
    """The book's MLP on few and on many samples, and another architecture."""
    mlps = {f"MLP, {samples:,} samples": teacher_student(samples) for samples in (512, 4096)}
    return mlps | {"classifier*": classifier()}
