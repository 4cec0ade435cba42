"""The gradient's energy in three shares: drift, oscillation and noise.

They differ in how far apart they put two gradients k steps apart. Let V(k) be the mean of
‖g_t − g_{t−k}‖² over that of ‖g_t‖² + ‖g_{t−k}‖². Noise adds its whole share to V at every lag, a
wave of half-period h adds its share times 1 − cos(πk/h), and drift adds little, and that slowly.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

Floats = NDArray[np.float64]

PARTS = ("drift", "oscillation", "noise")
WINDOW = (24, 200)  # steps; within these, the last quarter of a run is its end
FITTED_LAGS = 24
MEMORIES = np.geomspace(6, 200, 16)  # A drift may also lose its correlation over so many steps.
SLOWEST = 2  # A wave of over this many times the longest lag is drift, unless the norm pulses.
BETTER = 20  # A second wave must cut the squared error by this factor, and a slow one by 2.
EXACT = 0.002  # A fit that is closer than this share of V is no better.
SLACK = 1.1  # The fitted shares may add up to this, since V is only a sample.
# A norm pulses if its logarithm varies by STILL, and its autocorrelation falls and then returns.
STILL, FALL, ECHO = 1e-3, -0.2, 0.3


class Split(NamedTuple):
    """The three shares, and the half-period of the largest wave if there is one."""

    drift: float
    oscillation: float
    noise: float
    half_period: float


class Variogram:
    """V of one run. `apart` and `energy` are its two sides over (step, lag), or 0 if unmeasured."""

    def __init__(self, run: xr.Dataset) -> None:
        flips = run.get("flip_ratio") if isinstance(run, xr.Dataset) else None
        if flips is None or set(flips.dims) != {"step", "lag"}:
            raise ValueError(
                "run must be monitor.history(), or one run of a sweep: runs.sel(momentum=0)"
            )
        if (np.diff(run.step) != 1).any():
            raise ValueError("run must hold consecutive steps")
        norm = np.nan_to_num(run.gradient_norm.values.astype(float), posinf=0.0)
        self.norm = norm / (norm.max(initial=0) or 1)
        lags = run.lag.values[: min(FITTED_LAGS, max(2, len(norm) // 3))]
        ratio = flips.transpose("step", "lag").values[:, : len(lags)]
        before = np.arange(len(norm))[:, None] - lags
        known, now, then = np.isfinite(ratio) & (before >= 0), self.norm[:, None], before.clip(0)
        self.apart = np.where(known, ratio * (now + self.norm[then]), 0) ** 2
        self.energy = np.where(known, now**2 + self.norm[then] ** 2, 0)

    def end(self, steps: int) -> slice:
        """The steps by which a run of this length is judged."""
        return slice(max(0, steps - int(np.clip(steps // 4, *WINDOW))), steps)

    def mean(self, steps: slice) -> Floats:
        """V over `steps`."""
        return quotient(tapered(self.apart[steps]), tapered(self.energy[steps]))

    def split(self, steps: slice) -> Split:
        """Fit noise and one wave to V, or two waves if that is far better."""
        v = self.mean(steps)
        half_periods, designs, inverses = _models(len(v))
        shares = (inverses @ v).clip(0)
        shares /= (shares.sum(1, keepdims=True) / SLACK).clip(1)
        errors = (((designs @ shares[..., None])[..., 0] - v) ** 2).mean(1)
        errors += (EXACT * v.max()) ** 2
        slow = ((half_periods > len(v)) & np.isfinite(half_periods)).any(1)
        best = np.argmin(errors * np.where(half_periods[:, 1] > 0, BETTER, 1) * (1 + slow))
        (noise, *waves), halves = shares[best], half_periods[best]
        pulse = self.pulse(slice(steps.stop // 2, steps.stop)) if halves.max() > len(v) else 0
        waves = waves * (halves <= max(SLOWEST * len(v), 2 * pulse))
        half = halves[waves.argmax()] if waves.any() else 0
        half = pulse if min(half, pulse) >= len(v) else half
        # Only a swing takes V over 1. One that keeps losing its phase fits no wave, yet counts.
        if (unfitted := v.max() - SLACK - (swing := waves.sum())) > 0:
            swing, noise = swing + unfitted, max(0, noise - unfitted)
            half = half or 1 + int(v.argmax())
        whole = max(1, noise + swing)
        return Split(1 - (noise + swing) / whole, swing / whole, noise / whole, half)

    def pulse(self, steps: slice) -> int:
        """The steps between peaks of the gradient's norm, or 0 unless it rises and falls regularly.

        A swing peaks on both sides, so this is the half-period, however long it is.
        """
        norm = np.log(self.norm[steps].clip(np.finfo(float).tiny))
        time = np.linspace(-1, 1, len(norm))
        wave = norm - np.polyval(np.polyfit(time, norm, 1), time)
        if wave.std() < STILL:
            return 0
        power = abs(np.fft.rfft(wave, 2 * len(wave))) ** 2
        echo = np.fft.irfft(power)[: len(wave)] / (wave @ wave)  # the autocorrelation
        fallen = np.minimum.accumulate(echo) < FALL
        peaks = (echo[1:-1] >= np.maximum(echo[:-2], echo[2:])) & (echo[1:-1] > ECHO)
        return int(next(iter(1 + np.flatnonzero(peaks & fallen[1:-1])), 0))


def shares(run: xr.Dataset, points: int = 60) -> xr.Dataset:
    """`drift`, `oscillation` and `noise` over `step`: the shares of a verdict, up to each step.

    Args:
        run: A monitor's history, or one run of a sweep, with `max_lag` of 2 or more.
        points: At how many steps, at most. The last is the last of the run.
    """
    gram = Variogram(run)
    steps = np.isfinite(run.gradient_norm.values).sum()
    if steps < WINDOW[0] or run.sizes["lag"] < 2:
        raise ValueError(f"shares need {WINDOW[0]} steps with finite gradients, and two lags")
    ends = np.unique(np.linspace(steps, WINDOW[0], points).round().astype(int))
    found = np.array([gram.split(gram.end(end)) for end in ends])
    parts = {name: ("step", found[:, index]) for index, name in enumerate(PARTS)}
    return xr.Dataset(parts, {"step": run.step.values[ends - 1]})


def tapered(values: Floats) -> Floats:
    """The mean down the first axis. It discounts a spike, or part of a cycle, at either end."""
    return np.average(values, 0, np.hanning(len(values) + 2)[1:-1])


def quotient(a: Floats, b: Floats) -> Floats:
    """a/b, or 0 where b is 0."""
    return a / np.where(b > 0, b, 1)


@cache
def _models(lags: int) -> tuple[Floats, Floats, Floats]:
    """For each model of V: two half-periods (0 for none), its matrix, and that one's inverse."""
    k, count = np.arange(1, lags + 1), 12 * lags
    halves = np.r_[count / np.arange(count, 12, -1), lags * 1.08 ** np.arange(50)]
    curves = np.r_[np.cos(np.pi * k / halves[:, None]), np.exp(-k / MEMORIES[:, None])]
    curves = np.r_[np.ones((1, lags)), curves]
    halves = np.r_[0, halves, [np.inf] * len(MEMORIES)]
    pairs = np.transpose(np.tril_indices(len(halves), -1))
    if lags < 7:  # too few for two waves, or even for any but the two-cycle
        pairs = pairs[pairs[:, 1] == 0][: 1 if lags < 4 else None]
    designs = np.insert(1 - curves[pairs], 0, 1, axis=1).transpose(0, 2, 1)
    return halves[pairs], designs, np.linalg.pinv(designs)
