"""The flip ratio as a function of the lag, and what its shape says about the gradient.

A gradient that drifts moves further with every lag. One that oscillates moves away and comes back.
One that is noisy is as far away after one step as after many.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The gradient has come back if it is within this share of the furthest that it had been: clearly,
# or else just noticeably.
RETURNS = (0.45, 0.7)
# That is no chance if it is back within CLOSE of that, or by SURE standard errors.
CLOSE, SURE = 0.2, 4
# A norm pulses if its logarithm varies by STILL, and its autocorrelation falls and then returns.
STILL, FALL, ECHO = 1e-3, -0.2, 0.3
COLLINEAR = 0.99  # the longest side of a flat triangle, over half its perimeter


class Swing(NamedTuple):
    """The lag at which the gradient is furthest from where it was, and that at which it is back."""

    far: int
    back: int


class Variogram:
    """The distances ‖g_t − g_{t−lag}‖∗ of one run, over (step, lag), and their averages."""

    def __init__(self, run: xr.Dataset) -> None:
        self.norm = np.nan_to_num(run.gradient_norm.values.astype(float), posinf=0.0)
        ratio = run.flip_ratio.transpose("step", "lag").values.astype(float)
        earlier = np.stack([np.roll(self.norm, lag) for lag in run.lag.values], axis=1)
        # Where a distance was not measured, the step has no weight.
        ratio[np.arange(len(ratio))[:, None] < run.lag.values] = np.nan
        self._sums = np.where(np.isfinite(ratio), self.norm[:, None] + earlier, 0.0)
        self.ratio = np.nan_to_num(ratio, posinf=0.0)
        self.distance = self.ratio * self._sums

    def mean_distance(self, steps: slice) -> Floats:
        """The root mean square of each lag's distance."""
        return _tapered_rms(self.distance[steps])

    def mean_ratio(self, steps: slice) -> Floats:
        """Each lag's flip ratio, as a ratio of means, so that it is flat under any noise."""
        sums = _tapered_rms(self._sums[steps])
        return self.mean_distance(steps) / np.where(sums > 0, sums, 1.0)

    def significant(self, steps: slice, swing: Swing) -> bool:
        """Whether the gradient comes back too closely, or too often, for that to be chance."""
        ratios = self.mean_ratio(steps)
        gaps = self.ratio[steps, swing.far - 1] - self.ratio[steps, swing.back - 1]
        closely = ratios[swing.back - 1] < CLOSE * ratios[swing.far - 1]
        return bool(closely or gaps.mean() * np.sqrt(len(gaps)) > SURE * gaps.std())

    def collinear(self, steps: slice) -> bool:
        """Whether any three gradients in a row lie on a line, as under one sharp direction."""
        first, second = self.distance[steps, :2].T
        sides = np.stack([first[1:], first[:-1], second[1:]])
        return bool(2 * sides.max(axis=0).sum() > COLLINEAR * sides.sum())

    def pulse(self, steps: slice) -> int | None:
        """The steps between peaks of the gradient's norm, if it has risen and fallen regularly.

        A swing peaks on both sides, so this is the half-period, however long it is.
        """
        norm = np.log(self.norm[steps].clip(np.finfo(float).tiny))
        time = np.linspace(-1, 1, len(norm))
        wave = norm - np.polyval(np.polyfit(time, norm, 1), time)
        if wave.std() < STILL:
            return None
        power = abs(np.fft.rfft(wave, 2 * len(wave))) ** 2
        echo = np.fft.irfft(power)[: len(wave)] / (wave @ wave)  # the autocorrelation
        fallen = np.minimum.accumulate(echo) < FALL
        peaks = (echo[1:-1] >= np.maximum(echo[:-2], echo[2:])) & (echo[1:-1] > ECHO)
        lags = 1 + np.flatnonzero(peaks & fallen[1:-1])
        return int(lags[0]) if lags.size else None


def find_swing(ratios: Floats) -> Swing | None:
    """The first rise and fall of `ratios`, which run from lag 1 on, or None if they never fall."""
    for share in RETURNS:
        if (fallen := np.flatnonzero(ratios < share * np.maximum.accumulate(ratios))).size:
            back = int(fallen[0])
            far = int(ratios[:back].argmax())
            while back + 1 < len(ratios) and ratios[back + 1] < ratios[back]:
                back += 1
            return Swing(far + 1, back + 1)
    return None


def _tapered_rms(values: Floats) -> Floats:
    """Down the first axis. The taper discounts a spike, or part of a cycle, at either end."""
    weights, scale = np.hanning(len(values) + 2)[1:-1], values.max() or 1.0
    return scale * np.sqrt(weights @ (values / scale) ** 2 / weights.sum())
