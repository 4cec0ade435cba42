"""SignGD and Signum in the valley turned by 45° (the paper's Appendix D).

The sharp coordinate is u = (x + y)/√2 and the river runs along v = (y − x)/√2. Everything is in
the scaled variables γ = √2ηL/b, z = Lu/b and m = (b/√2)(p + q, p − q), and a speed is the progress
along v per step in units of √2η: 1 for a downstream step, 0 for a transverse one, ½ at a tie.

Rounding can make or break a tie, so these functions are exact when given a `Fraction`:

>>> orbit(Fraction(14, 5), Fraction(1, 2), Fraction(7, 5), steps=4).speed.tolist()
[0.0, 1.0, 0.5, 1.0]
"""

from collections.abc import Callable
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nsdm_book.subjects.valley import Orbit, critical_momentum, in_range, square_root
from nsdm_lib.checks import check_count


def rotated_loss(theta: Any, L: Any, b: Any) -> Any:
    """f(x, y) = L(x + y)²/4 − b(y − x)/√2 at θ = (x, y), for b > 0; tensors, arrays or symbols."""
    x, y = theta
    return L * (x + y) ** 2 / 4 - square_root(b**2 / 2) * (y - x)


def step(
    z: Any, p: Any, q: Any, gamma: Any, beta: Any, sign: Callable[[Any], Any] = np.sign
) -> tuple[Any, Any, Any, Any]:
    """One step of Signum (Eqs. 29–31, ties included): the next (z, p, q), and the step's speed.

    The arguments are numbers, Fractions or arrays, or sympy expressions with `sign=sympy.sign`.
    They are not checked.
    """
    p = beta * p + (1 - beta) * z
    q = beta * q + (1 - beta)
    along_x, along_y = sign(p + q), sign(p - q)
    return z - gamma * (along_x + along_y) / 2, p, q, (along_x - along_y) / 2


def orbit(gamma: Any, beta: Any, z0: Any, steps: int) -> Orbit:
    """Every step of Signum from m₀ = 0. β = 0 is SignGD (Eqs. 25–26). The arguments broadcast."""
    check_count("steps", steps, least=0)
    gamma, beta, z0 = checked(gamma=gamma, beta=beta, z0=z0)
    z, p, q = np.zeros((3, steps + 1, *z0.shape), dtype=z0.dtype)
    speed = np.empty((steps, *z0.shape))
    z[0] = z0[()]
    for t in range(steps):
        z[t + 1], p[t + 1], q[t + 1], speed[t] = step(z[t], p[t], q[t], gamma, beta)
    return Orbit(z, p, q, speed)


def late_speed(gamma: Any, beta: Any, z0: Any, steps: int) -> NDArray[np.float64]:
    """The mean speed over the late half of `orbit`, in memory that does not grow with the steps."""
    check_count("steps", steps, least=2)
    gamma, beta, z = checked(gamma=gamma, beta=beta, z0=z0)
    p, q, progress = 0, 0, np.zeros(z.shape)
    for left in range(steps, 0, -1):
        z, p, q, speed = step(z, p, q, gamma, beta)
        if left <= steps // 2:
            progress += np.asarray(speed, dtype=float)
    return progress / (steps // 2)


def in_trap(gamma: Any, z0: Any) -> NDArray[np.bool_]:
    """Whether dist(z₀, γℤ) > 1, the open set of starts from which SignGD never moves downstream."""
    gamma, z0 = checked(gamma=gamma, z0=z0)
    return abs((z0 + gamma / 2) % gamma - gamma / 2) > 1


def flip_period(gamma: Any, beta: Any) -> NDArray[np.int64]:
    """The least n ≥ 1 with βⁿ ≤ (γ − 2)/(γ + 2), for γ > 2.

    From z₀ = γ/2, an orbit that meets no tie ends up crossing the valley at every n-th step.
    """
    gamma, beta = checked(gamma=gamma, beta=beta)
    if (gamma <= 2).any():
        raise ValueError(f"gamma must be above 2 for Signum to cross the valley, got {gamma.min()}")
    level = critical_momentum(gamma)
    with np.errstate(divide="ignore"):  # β = 0 has the logarithm −∞, and so n = 1
        logs = np.log(np.asarray(level, dtype=float)) / np.log(beta.astype(float))
    # At the edge of a stair the logarithms may round either way, so the powers decide.
    nearest = np.maximum(1, np.rint(logs)).astype(np.int64)
    return nearest + (beta ** nearest.astype(beta.dtype) > level)


def downstream_share(gamma: Any, beta: Any) -> NDArray[np.float64]:
    """Signum's long-run speed from z₀ = γ/2 if it meets no tie: 1 − 1/n, and 1 for γ ≤ 2."""
    gamma, beta = checked(gamma=gamma, beta=beta)
    share, crosses = np.ones(gamma.shape), gamma > 2
    share[crosses] = 1 - 1 / flip_period(gamma[crosses], beta[crosses])
    return share[()]


def checked(**values: Any) -> list[NDArray[Any]]:
    """The values in range and in one shape: as Fractions if any is one, and otherwise as floats."""
    try:  # γ is this valley's ρ, and has its range
        rounded = in_range(**{name.replace("gamma", "rho"): v for name, v in values.items()})
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("rho", "gamma")) from None
    arrays = {name: np.asarray(value) for name, value in values.items()}
    if all(array.dtype != object for array in arrays.values()):
        return rounded
    for name, array in arrays.items():
        if not all(isinstance(entry, Rational) for entry in array.flat):
            raise TypeError(
                f"{name} must be a Fraction or a whole number when another argument is exact, "
                f"got {values[name]!r}"
            )
    exact = np.vectorize(Fraction, otypes=[object])
    return list(np.broadcast_arrays(*map(exact, arrays.values())))
