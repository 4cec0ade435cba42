"""Averages over an ensemble with their standard errors, and tests whose tolerance they set."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from nsdm_book.subjects.pca.streams import Array

FALSE_ALARM = 1e-4
"""The chance that one call of `assert_agrees` rejects a true prediction, for normal errors."""


class Estimate(NamedTuple):
    """A measured number, or an array of them, with its standard error."""

    value: Any
    error: Any


def mean(values: ArrayLike, axis: int = 0) -> Estimate:
    """The mean over the independent runs along `axis`."""
    runs = np.asarray(values)
    return Estimate(runs.mean(axis), runs.std(axis, ddof=1) / np.sqrt(runs.shape[axis]))


def bootstrap(statistic: Callable[[Array], Any], values: Array, resamples: int = 200) -> Estimate:
    """`statistic(values)`, and its spread when the runs along the first axis are resampled."""
    picks = np.random.default_rng(0).integers(len(values), size=(resamples, len(values)))
    return Estimate(statistic(values), np.std([statistic(values[p]) for p in picks], 0, ddof=1))


def stack(estimates: list[Estimate]) -> Estimate:
    """Several estimates as one, along a new first axis."""
    return Estimate(*map(np.array, zip(*estimates, strict=True)))


def exponent(x: ArrayLike, y: Estimate) -> Estimate:
    """The least-squares slope of ln y against ln x, for values of y measured independently."""
    centred = np.log(x) - np.log(x).mean()
    weights = centred / (centred @ centred)
    return Estimate(weights @ np.log(y.value), np.linalg.norm(weights * y.error / y.value))


def assert_agrees(measured: Estimate, predicted: ArrayLike, bias: ArrayLike = 0.0) -> None:
    """Require |measured − predicted| ≤ z × standard error + `bias`, entry by entry.

    `bias` allows for the terms that a limit η → 0 neglects. z shares `FALSE_ALARM` among the
    entries (Bonferroni's rule): it is 3.9 for one entry and 4.6 for twenty.
    """
    miss = np.abs(measured.value - np.asarray(predicted))
    tolerance = -ndtri(FALSE_ALARM / (2 * miss.size)) * measured.error + np.abs(bias)
    if not np.all((miss <= tolerance) & np.isfinite(tolerance)):
        raise AssertionError(
            f"measured {measured.value} ± {measured.error}, but predicted {predicted!s}: "
            f"the worst miss is {np.max(miss / tolerance):.3g} times its tolerance"
        )
