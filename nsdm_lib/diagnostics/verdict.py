"""From the history of a run to one sentence: is it stable, or does it oscillate?"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr

from nsdm_lib.diagnostics.summaries import EDGE, JITTER, swing_onset
from nsdm_lib.diagnostics.variogram import Swing, Variogram, find_swing

State = Literal["stable", "settling", "oscillating", "noisy", "diverged", "undecided"]

# Rule 1: the end of the run is judged. That is its last quarter, within NOW steps.
# It has diverged if its gradient is not finite, or is EXPLODED times the first and still growing.
LEAST_STEPS, NOW, EXPLODED = 40, (24, 200), 1e3
# Rule 2: a run is stable if its gradient has shrunk to VANISHED of the first, or keeps its
# direction: its flip ratios are under JITTER, or never fall and stay under CALM. A smooth gradient,
# whose ratio at lag 1 is under SMOOTH of that at lag 2, may go up to TURNED.
VANISHED, CALM, TURNED, SMOOTH = 1e-5, 0.25, 0.5, 0.7
# Rule 3: it is noisy if the gradient never comes back, or gets far off in one step (by more than
# SUDDEN times a wave's first step, or JUMP of the way), or moves REACH times what sharpness allows.
SUDDEN, JUMP, REACH = 1.25, 0.8, 2
# Rule 4: it is settling if the swing fades. At the threshold itself a swing dies as 1/√t, which
# leaves 0.85 of it over a run's late half. Without a known momentum, its size must halve.
FADING, HALVED = 0.88, 0.5
# Rule 5: it oscillates once the swing has lasted LASTING half-periods, and LASTING memories of
# 1/(1−β) steps. It counts from when it reached AUDIBLE of its present size.
LASTING, AUDIBLE = 4, 0.2


@dataclass(frozen=True, repr=False)
class Verdict:
    """What a run is doing at its end. It prints as its `text`.

    Attributes:
        state: "stable", "settling" (a swing that is dying away), "oscillating", "noisy",
            "diverged" or "undecided".
        text: The same for a person, with the evidence.
        since: The step at which the oscillation began, or None if there is none.
        half_period: The steps that the gradient takes to reverse. None if it does not oscillate,
            or if it is too slow and irregular to time.
    """

    state: State
    text: str
    since: int | None = None
    half_period: int | None = None

    def __repr__(self) -> str:
        return self.text


def verdict(run: xr.Dataset, *, full_batch: bool = False) -> Verdict:
    """Judge the end of one run by whether its gradient keeps coming back to where it was.

    The judgement needs no Hessian. If the run has probes, they must be able to account for an
    oscillation, and the text says "edge of stability" only if the stability ratio is near 1.

    Args:
        run: A monitor's history, or one run of a sweep, such as `runs.sel(momentum=0.9)`.
        full_batch: Promise that the gradient depends on the weights alone. An irregular gradient
            is then an oscillation, where otherwise it could be noise. A sweep knows this itself.
    """
    flips = run.get("flip_ratio") if isinstance(run, xr.Dataset) else None
    if flips is None or set(flips.dims) != {"step", "lag"}:
        raise ValueError(
            "run must be monitor.history(), or one run of a sweep: runs.sel(momentum=0)"
        )
    if (np.diff(run.step) != 1).any():
        raise ValueError("run must hold consecutive steps")
    steps, finite = run.sizes["step"], np.isfinite(run.gradient_norm.values)
    if steps and not finite[-1]:
        first = run.step.values[np.flatnonzero(finite).max(initial=-1) + 1]
        return Verdict("diverged", f"Diverged: the gradient is not finite from step {first} on.")
    if steps < LEAST_STEPS:
        return _undecided(f"it takes {LEAST_STEPS} steps to tell, and there are {steps}")
    if run.sizes["lag"] < 2:
        return _undecided("it takes max_lag=2 or more to see a gradient come back")
    if not run.gradient_norm.any():
        return _undecided("every gradient is zero; does the loop call backward?")
    full_batch = full_batch or bool(run.attrs.get("full_batch"))
    run = run.head(lag=steps // 3).assign_attrs(full_batch=full_batch)
    if "probe" in run.dims:  # Keep those of these steps, and count them from the first.
        run = run.sel(probe=slice(*run.step.values[[0, -1]]))
        run = run.assign_coords(probe=run.probe - run.step.values[0])
    gram, now = Variogram(run), slice(steps - int(np.clip(steps // 4, *NOW)), None)
    ratios = gram.mean_ratio(now)
    # A normalised step goes on moving however small the gradient is, and cannot explode.
    growth = 1 if "momentum_norm" in run else gram.norm[now].max() / (np.median(gram.norm[:3]) or 1)
    if growth < VANISHED:
        return Verdict("stable", "Stable: the gradient has all but vanished.")
    if growth > EXPLODED and _trend(gram, steps // 2, 1)[0] > 1 / HALVED:
        return Verdict("diverged", f"Diverged: the gradient has grown {growth:.0e}-fold so far.")
    swing, loudest = find_swing(ratios), ratios.max()
    smooth = ratios[0] < SMOOTH * ratios[1]
    pulse = gram.pulse(slice(steps // 2, None)) if smooth and swing is None else None
    if loudest < JITTER and swing and _trend(gram, steps // 2, swing.far)[0] > 1 / FADING:
        return _undecided("a swing of the gradient is still tiny, but it is growing")
    if loudest < JITTER or not (swing or pulse or loudest > (TURNED if smooth else CALM)):
        evidence = f"the gradient keeps its direction (flip ratio {ratios[0]:.2f})"
        return Verdict("stable", f"Stable: {evidence}.{_stability(run, now.start, now.start)[1]}")
    if not full_batch and (cause := _noise(run, gram, now, swing, smooth)):
        return Verdict("noisy", f"Noisy: {cause}.")
    if not full_batch and swing and not smooth and not gram.significant(now, swing):
        return _undecided("the gradient seems to swing, but noise could have done that by chance")
    return _judge_swing(run, gram, now, swing, pulse)


def _undecided(reason: str) -> Verdict:
    return Verdict("undecided", f"Undecided: {reason}.")


def _noise(run: xr.Dataset, gram: Variogram, now: slice, swing: Swing | None, smooth: bool) -> str:
    """Why the data, not the steps, seem to move the gradient, or "" if they do not."""
    ratios = gram.mean_ratio(now)
    if swing is None and not smooth:
        return (
            f"the flip ratio is {ratios[0]:.2f} at lag 1 and {ratios[-1]:.2f} at lag "
            f"{len(ratios)}, with no return between, as from minibatches or dropout (if the run "
            "has neither, ask with full_batch=True)"
        )
    if swing and swing.back > 2 and not gram.collinear(now):
        # An oscillation gets to the far side step by step. Other batches are all equally far.
        gradual = min(JUMP, SUDDEN * math.sin(math.pi / swing.back))
        if ratios[0] > gradual * ratios[swing.far - 1]:
            return f"the gradient repeats every {swing.back} steps, as batches in a fixed order do"
    if "step_length" in run:
        # A step can change the gradient by at most its length times the sharpness.
        probes = run.probe.values
        late = (probes >= run.sizes["step"] // 2) & (probes + 1 < run.sizes["step"])
        reach = (run.sharpness * run.step_length * run.gradient_scale.fillna(1)).values[late]
        if late.any() and np.mean(gram.distance[probes[late] + 1, 0] > REACH * reach) > 0.5:
            return "the gradient changes more than the sharpness allows, as it does between batches"
    return ""


def _judge_swing(
    run: xr.Dataset, gram: Variogram, now: slice, swing: Swing | None, pulse: int | None
) -> Verdict:
    """Whether a gradient that moves to and fro has done so for long, and keeps doing so."""
    steps, ratios = run.sizes["step"], gram.mean_ratio(now)
    far = swing.far if swing else int(ratios.argmax()) + 1
    half_period = far if far < len(ratios) else None
    if pulse is not None and pulse >= len(ratios) - 1:
        half_period = pulse
    since = _onset(gram, now, far, swing, max(steps - now.start, 2 * (half_period or 0)))
    if steps - since < max(NOW[0], LASTING * (half_period or far)):
        return _undecided(f"the gradient has only swung since step {int(run.step[0]) + since}")
    middle = (since + steps) // 2
    size, share = _trend(gram, middle, far)
    # Ringing shrinks by √β a step, which a large swing's flip ratio hides. Ask for a quarter of it.
    known = "momentum" in run.variables and np.isfinite(run.momentum.values.flat[-1])
    leak = 1 - run.momentum.values.flat[-1] if known else math.nan
    ringing = min(FADING, math.exp(-leak * (steps - middle) / 8)) if known else HALVED
    if share < FADING or size < ringing:
        text = f"the gradient still swings (flip ratio {ratios.max():.2f}), but less and less"
        return Verdict("settling", f"Settling: {text}.")
    if leak * (steps - since) < LASTING:
        return _undecided(f"it swings, but the momentum needs {LASTING / leak:.0f} steps to act")
    timing = f"half-period {half_period}" if half_period else f"a half-period of {far} or more"
    timing += "" if swing or pulse else ", irregularly"
    at_edge, ratio = _stability(run, now.start, middle)
    evidence = f"flip ratio {ratios[far - 1]:.2f} at lag {far}"
    since += int(run.step[0])
    text = f"Oscillating since step {since} with {timing} ({evidence}).{ratio}"
    if at_edge:
        text += " This is the edge of stability."
    elif not (run.full_batch or run.sizes.get("probe")):
        text += " Nothing confirms that the curvature is the cause: batches in turn look the same."
    return Verdict("oscillating", text, since, half_period)


def _onset(gram: Variogram, now: slice, far: int, swing: Swing | None, pause: int) -> int:
    """The start of the last stretch in which the gradient swung, leaving short lulls in it."""
    returned = (np.maximum.accumulate(gram.ratio, axis=1) - gram.ratio).max(axis=1)
    returned[: gram.ratio.shape[1]] = returned[gram.ratio.shape[1]]  # not all lags were measured
    signal = returned if swing else gram.ratio[:, far - 1]
    level = AUDIBLE * signal[now].clip(0).mean()
    loud = np.flatnonzero(signal > level)
    first = loud[1:][np.diff(loud) > pause].max(initial=0)
    stretch = xr.DataArray(signal[first:], {"step": np.arange(first, len(signal))})
    start = swing_onset(stretch, level, min(NOW[0], stretch.size)).fillna(len(signal) + far)
    return max(0, int(start) - far)


def _trend(gram: Variogram, first: int, lag: int) -> tuple[float, float]:
    """By what factors the swing and its flip ratio changed from step `first` on, if steadily."""
    edges = np.linspace(first, len(gram.norm), 7).astype(int)
    windows = [slice(start, stop) for start, stop in zip(edges, edges[2:], strict=False)]

    def change(values: list[float]) -> float:
        steady = min(values) > 0 and abs(np.sign(np.diff(values)).sum()) == len(values) - 1
        # Windows that hold only a cycle or two are too short to ask for that.
        steady |= min(values) > 0 and len(gram.norm) - first < LEAST_STEPS + 10
        return values[-1] / values[0] if steady else 1.0

    return (
        change([gram.mean_distance(window)[lag - 1] for window in windows]),
        change([gram.mean_ratio(window)[lag - 1] for window in windows]),
    )


def _stability(run: xr.Dataset, now: int, earliest: int) -> tuple[bool, str]:
    """Whether the probes confirm the edge, and a sentence that gives their stability ratio.

    They are those from step `now` on, or else the last one from `earliest` on.
    """
    if "stability_ratio" not in run:
        return False, ""
    probes, ratios = run.probe.values, run.stability_ratio.values
    usable = (probes >= earliest) & np.isfinite(ratios) & (run.sharpness_converged.values == 1)
    if not usable.any():
        return False, ""
    usable &= probes >= min(now, probes[usable].max())
    ratio = float(np.median(ratios[usable]))
    # The threshold is that of descent on the probed loss itself, not on a sample of it.
    same_loss = "gradient_scale" not in run or np.isfinite(run.gradient_scale.values[usable]).all()
    at_edge = bool(same_loss) and EDGE[0] <= ratio <= EDGE[1]
    return at_edge, f" The stability ratio is {ratio:.2f}."
