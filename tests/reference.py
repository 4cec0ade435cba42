"""Reference values from mpmath alone, at 120 digits. `python tests/reference.py` writes them.

Decimal strings are exact inputs. The losses are the valley Lx²/2 − by, and the rotated valley
L(x+y)²/4 − b(y−x)/√2. A speed is the progress along the floor per step, in units of η.
"""

import json
from fractions import Fraction
from pathlib import Path

from mpmath import cos, exp, floor, hypot, log, mp, mpf, nstr, pi, sign, sqrt

mp.dps = 120


def trajectory(optimizer, loss, L, b, eta, beta, theta0):
    L, b, eta, beta = map(mpf, (L, b, eta, beta))
    (x, y), m, path = map(mpf, theta0), (0, 0), {}
    for step in range(1, 51):
        wall, slope = L * (x + y) / 2, b / sqrt(2)
        g = (L * x, -b) if loss == "valley" else (wall + slope, wall - slope)
        m = [beta * old + (1 - beta) * new for old, new in zip(m, g, strict=True)]
        u = [entry / hypot(*m) if optimizer.startswith("Norm") else sign(entry) for entry in m]
        path[step] = x, y = x - eta * u[0], y - eta * u[1]
    return {"theta_after_steps": {str(step): list(path[step]) for step in (1, 2, 10, 50)}}


def normgd(rho):
    rho = mpf(rho)
    exceptional = [sqrt(rho**2 - 1)]
    for _ in range(2):  # Each is the point that z ↦ z − ρz/√(1+z²) takes to the one before.
        last = exceptional[-1]
        exceptional.append(mp.findroot(lambda z, e=last: z - rho * z / hypot(z, 1) - e, last + rho))
    amplitude, multiplier = sqrt(rho**2 / 4 - 1), (1 - 8 / rho**2) ** 2
    return dict(amplitude=amplitude, multiplier=multiplier, speed=2 / rho, exceptional=exceptional)


def threshold(beta):
    return 2 * (1 + beta) / (1 - beta)


def thresholds(beta):
    beta = mpf(beta)
    return dict(
        rho_star=threshold(beta),
        rho_global=(sqrt(2 * beta) + sqrt(1 + beta)) ** 2,
        four_cycle_ratio=(1 + beta**2) / (4 * beta),
    )


def bounds(rho, beta):
    rho, beta, one = mpf(rho), mpf(beta), mpf(1)
    m = 1 / (4 * sqrt(1 + 4 * rho**2 / (1 - beta) ** 2) ** 3)
    kappa = (1 + beta) / (1 + beta + beta * rho * m)
    delta = (rho + 1 - beta) ** 2 - 4 * rho * (1 + beta)
    return dict(
        m=m,
        kappa=kappa,
        paper_gain=min(one, 2 / (rho * kappa)) - 2 / rho,
        improved_speed=one if delta < 0 else min(one, 4 / (rho + 1 - beta + sqrt(delta))),
        law=min(one, threshold(beta) / rho),
    )


def two_cycle(rho, beta):
    rho, beta = mpf(rho), mpf(beta)
    speed, delta = threshold(beta) / rho, rho**2 - threshold(beta) ** 2
    ratios = dict(S=rho / sqrt(delta + 4), R=sqrt(delta / (delta + 4)), B=sqrt(delta + 4) / rho)
    trace = (1 + beta) * (1 - 2 * speed**2)
    return dict(speed=speed, p=sqrt(1 / speed**2 - 1), z=sqrt(delta) / 2, trace=trace, **ratios)


def attractor(rho, beta, z0):
    """Eqs. 8 and 9 from an empty buffer, for 6,000 steps."""
    rho, beta, z, p, q, path = mpf(rho), mpf(beta), mpf(z0), 0, 0, []
    for _ in range(6000):
        p, q = beta * p + (1 - beta) * z, beta * q + 1 - beta
        z -= rho * p / hypot(p, q)
        path.append((z, q / hypot(p, q)))
    period = next(k for k in range(1, 99) if abs(z - path[-1 - k][0]) < 1e-20)
    speed = sum(each for _, each in path[-period:]) / period
    return dict(period=period, speed=speed, law=min(mpf(1), threshold(beta) / rho))


def exact(rho, beta):
    """A four-cycle in fractions, which must follow p″ = (1+β)p′ − βp − (1−β)ρp′/√(1+p′²)."""
    rho, beta, roots = Fraction(rho), Fraction(beta), [Fraction(17, 8), Fraction(5, 4)] * 2
    p = [Fraction(15, 8), Fraction(3, 4), Fraction(-15, 8), Fraction(-3, 4)]
    for t in range(4):
        pull = (1 - beta) * rho * p[t - 1] / roots[t - 1]
        assert (
            roots[t] ** 2 == 1 + p[t] ** 2
            and p[t] == (1 + beta) * p[t - 1] - beta * p[t - 2] - pull
        )
    return dict(p=list(map(str, p)), speed=str(sum(1 / root for root in roots) / 4))


def signum_fraction(gamma, beta):
    n = floor(log((mpf(gamma) - 2) / (mpf(gamma) + 2)) / log(mpf(beta))) + 1
    return dict(n=int(n), fraction=1 - 1 / n)


def shrink(beta, k):
    beta = mpf(beta)
    sinusoid = (1 - beta) / sqrt(1 - 2 * beta * cos(pi / k) + beta**2)
    return dict(square_peak=(1 - beta**k) / (1 + beta**k), sinusoid=sinusoid)


def pca(eigenvalues, mu, eta, t):
    """The small-η limits at the top eigenvector, and the ODE's solution from equal entries."""
    (top, *others), rate = eigenvalues, mpf(eta) / (2 * (1 - mpf(mu)))
    v = [exp(value * mpf(t) / (1 - mpf(mu))) for value in eigenvalues]
    return dict(
        variance=[rate * top * value / (top - value) for value in others],
        norm_excess=rate * sum(others),
        V=[entry / mp.norm(v) for entry in v],
    )


def made():
    """The file's text: the inputs that it holds, each with its values computed afresh."""
    entries = json.loads(Path(__file__).with_suffix(".json").read_text())
    for entry in entries:
        entry["values"] = globals()[entry["kind"]](**entry["inputs"])
    lines = (json.dumps(entry, default=lambda number: nstr(number, 50)) for entry in entries)
    return "[\n" + ",\n".join(lines) + "\n]\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".json").write_text(made())
