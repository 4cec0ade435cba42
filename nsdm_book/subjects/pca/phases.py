"""The durations of the poster's three phases, measured on ensembles and set beside the theory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nsdm_book.subjects.pca import theory
from nsdm_book.subjects.pca.estimates import Estimate, bootstrap, stack
from nsdm_book.subjects.pca.simulation import simulate
from nsdm_book.subjects.pca.streams import Array, Stream


class Durations(NamedTuple):
    """Steps spent in phases I, II and III, along the last axis.

    `bias` is the size of what `predicted` neglects: the share σ²/δ² by which noise blurs a
    finishing line (σ² is the stationary variance of v₂), and a lag of 2/(1−μ) steps.
    """

    measured: Estimate
    predicted: Array
    bias: Array


def first_passage(steps: ArrayLike, values: ArrayLike, level: float) -> Array:
    """The step at which each row of `values` first falls to `level`, or infinity if it never does.

    The step is interpolated linearly between the two records on either side.
    """
    steps, excess = np.asarray(steps), np.asarray(values) - level
    after = (excess <= 0).argmax(axis=-1)
    before = np.maximum(after - 1, 0)
    high, low = (np.take_along_axis(excess, k[..., None], -1)[..., 0] for k in (before, after))
    part = high / np.where(after > 0, high - low, 1)
    return np.where(low <= 0, steps[before] + part * (steps[after] - steps[before]), np.inf)


def phase_durations(
    stream: Stream, momentum: float, share: float, accuracy: float, runs: int, seed: int
) -> Durations:
    """Run each phase from its own starting line, at the step size in the poster's table.

    With δ² = `share` and ε = `accuracy`, the phases take v₁² from 0 to δ², from δ² to 1−δ², and
    from there to 1−ε. I and II are medians of first passages; III is when the mean gets there.
    """
    lr = theory.table_step_size(stream, accuracy)
    annealed = (1 - momentum) * lr
    predicted = np.array(
        [
            theory.escape_steps(stream, lr, momentum, share),
            theory.traverse_steps(stream, lr, momentum, share),
            theory.convergence_steps(stream, annealed, momentum, share, accuracy),
        ]
    )
    seeds = np.random.SeedSequence(seed).generate_state(3)

    def run(phase: int, begin: float, rate: float) -> tuple[Array, Array]:
        start = stream.eigenvectors[:, :2] @ np.sqrt([begin, 1 - begin])
        steps = int(1.25 * predicted[phase])
        path = simulate(stream, start, rate, momentum, steps=steps, runs=runs, seed=seeds[phase])
        return path.step.values, np.ascontiguousarray(theory.misalignment(stream, path).T)

    escapes = first_passage(*run(0, 0, lr), 1 - share)
    traverses = first_passage(*run(1, share, lr), share)
    steps, errors = run(2, 1 - share, annealed)
    measured = [
        bootstrap(np.median, escapes),
        bootstrap(np.median, traverses),
        bootstrap(lambda some: first_passage(steps, some.mean(axis=0), accuracy), errors),
    ]
    blur = [theory.stationary_variance(stream, r, momentum)[0] / share for r in (lr, lr, annealed)]
    return Durations(stack(measured), predicted, predicted * blur + 2 / (1 - momentum))
