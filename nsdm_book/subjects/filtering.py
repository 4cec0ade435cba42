"""The momentum buffer as a linear filter, and what normalisation makes of its output."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from nsdm_book.subjects.valley import square_root


def moving_average(gradients: ArrayLike, beta: float) -> np.ndarray:
    """m₁, m₂, … from g₀, g₁, …, by m_{t+1} = βm_t + (1 − β)g_t with m₀ = 0 (Eq. 1)."""
    return lfilter([1 - beta], [1, -beta], gradients, axis=0)


def square_wave(half_period: int, steps: int) -> np.ndarray:
    """+1 for k steps, then −1 for k steps, and so on."""
    return (-1.0) ** (np.arange(steps) // half_period)


def sine_wave(half_period: int, steps: int) -> np.ndarray:
    """cos(πt/k). At k = 1 it is the square wave."""
    return np.cos(np.pi * np.arange(steps) / half_period)


def sine_wave_gain(beta: Any, cosine: Any) -> Any:
    """(1 − β)/√(1 − 2β cos ω + β²): the buffer's amplitude under cos ωt, given `cosine` = cos ω."""
    return (1 - beta) / square_root(1 - 2 * beta * cosine + beta**2)


def stable_share(ratio: Any) -> Any:
    """α = 1/√(1 + s²): the cosine between h + ξ and h, for ξ ⊥ h and s = ‖ξ‖/‖h‖."""
    return 1 / square_root(1 + ratio**2)
