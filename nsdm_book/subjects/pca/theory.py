"""What momentum SGD does in streaming PCA as η → 0: the poster's limits, in closed form.

Throughout, h = η/(1−μ), Δ = λ₁−λ₂ and φ = Σ_{j>1} α²_1j. Results are in the units of the
iteration: variances are those of v itself, and durations are numbers of steps.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from nsdm_book.subjects.pca.simulation import effective_step, unit_start
from nsdm_book.subjects.pca.streams import Array, Stream, real_array
from nsdm_lib.checks import check_momentum


def ode_solution(stream: Stream, start: ArrayLike, times: ArrayLike, momentum: float) -> Array:
    """Theorem 1's limit exp(Σt/(1−μ))v₀, normalised, with a row for each time t = η × step."""
    check_momentum(momentum)
    weights = unit_start(start, stream.dimension) @ stream.eigenvectors
    if weights.ndim > 1:
        raise ValueError(f"start must be one vector, not of shape {weights.shape}")
    exponents = real_array(times, "times")[..., None] * stream.eigenvalues / (1 - momentum)
    with np.errstate(divide="ignore"):
        logs = np.log(np.abs(weights)) + exponents
    weights = np.sign(weights) * np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / np.linalg.norm(weights, axis=-1, keepdims=True) @ stream.eigenvectors.T


def misalignment(stream: Stream, iterates: ArrayLike) -> Array:
    """sin² of the angle between each iterate (along the last axis) and the top eigenvector."""
    gaps(stream)
    vectors, top = np.asarray(iterates), stream.eigenvectors[:, 0]
    across = vectors - (vectors @ top)[..., None] * top
    return (across**2).sum(axis=-1) / (vectors**2).sum(axis=-1)


def gaps(stream: Stream, near: int = 0) -> Array:
    """λ_i − λ_j over j ≠ i, for i = `near` counted from 0. An error if one of them vanishes."""
    if stream.dimension < 2:
        raise ValueError("there is no eigengap in one dimension")
    if not 0 <= near < stream.dimension:
        raise ValueError(f"near must count an eigenvector, 0 to {stream.dimension - 1}, not {near}")
    values = stream.eigenvalues
    differences = np.delete(values[near] - values, near)
    if np.abs(differences).min() <= 1e-12 * values[0]:
        raise ValueError(
            f"this formula needs an eigengap, but the eigenvalue {values[near]:.6g} is repeated"
        )
    return differences


def local_variance(
    stream: Stream, lr: float, momentum: float, steps: ArrayLike, near: int = 0
) -> Array:
    """Theorem 2: Var v_j over j ≠ i, k steps after a start at v⁽ⁱ⁾, i = `near` counted from 0.

    It is hα²_ij (1 − exp(−2hk(λ_i−λ_j))) / (2(λ_i−λ_j)), with a row for each k in `steps`.
    """
    h, gap = effective_step(lr, momentum), gaps(stream, near)
    if not np.all(np.asarray(steps) >= 0):
        raise ValueError(f"steps must be 0 or more, not {steps!r}")
    growth = -np.expm1(-2 * h * np.asarray(steps)[..., None] * gap)
    return h * _noise(stream, near) * growth / (2 * gap)


def local_variance_bias(
    stream: Stream, lr: float, momentum: float, steps: ArrayLike, near: int = 0
) -> Array:
    """The size of the terms that `local_variance` neglects: an estimate, not a bound.

    The sphere bends a Gaussian w into w/√(1+w²), which lowers a variance by a share of three times
    the total variance. And the velocity takes up to 2/(1−μ) of the k steps to build up.
    """
    variance = local_variance(stream, lr, momentum, steps, near)
    lag = 2 / ((1 - momentum) * np.asarray(steps)[..., None])
    return variance * (3 * variance.sum(axis=-1, keepdims=True) + lag)


def stationary_variance(stream: Stream, lr: float, momentum: float) -> Array:
    """Var v_j = hα²_1j / (2(λ₁−λ_j)) at the optimum, over j > 1. The sum is the noise floor."""
    return local_variance(stream, lr, momentum, np.inf)


def norm_excess(stream: Stream, lr: float, momentum: float) -> float:
    """E‖v‖² − 1 = hφ/(2λ₁) at the optimum: how far outside the sphere the iterate sits."""
    gaps(stream)
    return float(effective_step(lr, momentum) * _noise(stream).sum() / (2 * stream.eigenvalues[0]))


def table_step_size(stream: Stream, accuracy: float) -> float:
    """The poster's step size Δε/φ for phases I and II. Phase III takes 1−μ times this."""
    _check_share(accuracy, "accuracy")
    return float(gaps(stream)[0] * accuracy / _noise(stream).sum())


def escape_steps(
    stream: Stream, lr: float, momentum: float, share: float, quantile: float = 0.5
) -> float:
    """Phase I: the steps by which `quantile` of the runs from v⁽²⁾ have v₁² ≥ δ² = `share`.

    N = ln(1 + r/(σz)²) / (2hΔ), with r = δ²/(1−δ²), σ² = hα²₁₂/(2Δ), and z the value that a
    standard normal exceeds in size with probability `quantile` (0.6745 for the median).
    """
    _check_share(quantile, "quantile")
    kick = stationary_variance(stream, lr, momentum)[0] * ndtri(1 - quantile / 2) ** 2
    return _steps_to_grow(stream, lr, momentum, 1 + _odds(share) / kick if kick else np.inf)


def traverse_steps(stream: Stream, lr: float, momentum: float, share: float) -> float:
    """Phase II: N = ln((1−δ²)/δ²) / (hΔ) steps take v₁² from δ² = `share` to 1−δ²."""
    if not 0 < share <= 0.5:
        raise ValueError(f"share must lie in (0, 1/2] for a traverse, not {share!r}")
    return _steps_to_grow(stream, lr, momentum, _odds(share) ** -2)


def convergence_steps(
    stream: Stream, lr: float, momentum: float, share: float, accuracy: float
) -> float:
    """Phase III: the steps that take the mean misalignment from δ² = `share` down to ε.

    N = ln(r/(ε − floor)) / (2hΔ), with r = δ²/(1−δ²), from a start displaced towards v⁽²⁾.
    """
    floor = stationary_variance(stream, lr, momentum).sum()
    if not floor < accuracy < share:
        raise ValueError(
            f"accuracy must lie between the noise floor {floor:.3g}, which a smaller lr lowers, "
            f"and share={share!r}; it is {accuracy!r}"
        )
    return _steps_to_grow(stream, lr, momentum, _odds(share) / (accuracy - floor))


def _noise(stream: Stream, near: int = 0) -> Array:
    return np.delete(stream.noise(near), near)


def _steps_to_grow(stream: Stream, lr: float, momentum: float, factor: float) -> float:
    """The steps in which the ODE multiplies v₁²/v₂² by `factor`."""
    return float(np.log(factor) / (2 * effective_step(lr, momentum) * gaps(stream)[0]))


def _odds(share: float) -> float:
    _check_share(share, "share")
    return share / (1 - share)


def _check_share(value: float, name: str) -> None:
    if not 0 < value < 1:
        raise ValueError(f"{name} must lie in (0, 1), not {value!r}")
