"""The two residual networks, for colour images in ten classes."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Residual(nn.Module):
    """x ↦ branch(x) + shortcut(x), where the shortcut is the identity unless one is given."""

    def __init__(self, *branch: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.branch = nn.Sequential(*branch)
        self.shortcut = nn.Identity() if shortcut is None else shortcut

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x) + self.shortcut(x)


class Scale(nn.Module):
    """x ↦ factor · x, with a fixed factor."""

    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, x: Tensor) -> Tensor:
        return self.factor * x


def resnet20(seed: int = 0) -> nn.Sequential:
    """ResNet-20 with GroupNorm in four groups (Section B.5): 273,066 parameters.

    That count comes out when every convolution has a bias and the two 1×1 shortcuts have no norm.
    """

    def layer(before: int, after: int, stride: int = 1) -> list[nn.Module]:
        return [nn.Conv2d(before, after, 3, stride, padding=1), nn.GroupNorm(4, after)]

    def block(before: int, after: int) -> list[nn.Module]:
        stride = after // before
        branch = [*layer(before, after, stride), nn.ReLU(), *layer(after, after)]
        shortcut = nn.Conv2d(before, after, 1, stride) if stride > 1 else None
        return [Residual(*branch, shortcut=shortcut), nn.ReLU()]

    widths = [16] * 3 + [32] * 3 + [64] * 3
    with _seeded(seed):
        layers = [*layer(3, 16), nn.ReLU()]
        for before, after in zip([16, *widths], widths, strict=False):
            layers += block(before, after)
        return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


def resnet9(width: int = 64, seed: int = 0) -> nn.Sequential:
    """Eight convolutions with BatchNorm, of 1, 2, 4 and 8 times `width` channels, and a classifier.

    The logits are scaled by 1/8, which is what lets step sizes above 1 train.
    """

    def layer(before: int, after: int, pool: bool = False) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(before, after, 3, padding=1, bias=False),
            nn.MaxPool2d(2) if pool else nn.Identity(),
            nn.BatchNorm2d(after),
            nn.ReLU(inplace=True),
        )

    def widen(before: int) -> nn.Module:
        return layer(before, 2 * before, pool=True)

    def residual(channels: int) -> nn.Module:
        return Residual(layer(channels, channels), layer(channels, channels))

    with _seeded(seed):
        return nn.Sequential(
            layer(3, width),
            widen(width),
            residual(2 * width),
            widen(2 * width),
            widen(4 * width),
            residual(8 * width),
            nn.AdaptiveMaxPool2d(1),
            nn.Flatten(),
            nn.Linear(8 * width, 10, bias=False),
            Scale(1 / 8),
        )


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """PyTorch's default start, from `seed`, leaving the caller's random numbers alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
