"""NormGD with momentum in the valley f(x, y) = Lx²/2 − by.

Everything is in the scaled variables ρ = ηL/b, z = Lx/b and m = b(p, −q), and a speed is the
progress along y per step in units of η.

    step(z, p, q, rho, beta)                      # Eqs. 8–9, on numbers, arrays or sympy symbols
    orbit(rho=4, beta=0.5, z0=3, steps=100).z     # every step; the arguments broadcast
    attractor(rho=[30, 100], beta=0.9, z0=1)      # .speed and .period in the long run
"""

from nsdm_book.subjects.valley.closed_forms import (
    critical_momentum,
    exceptional_starts,
    fixed_point_eigenvalues,
    normgd_amplitude,
    normgd_multiplier,
    normgd_speed,
    stability_threshold,
    step_trace,
    strip_radius,
)
from nsdm_book.subjects.valley.dynamics import normgd_map, square_root, step
from nsdm_book.subjects.valley.landscape import nsd_path, valley_loss
from nsdm_book.subjects.valley.ranges import in_range
from nsdm_book.subjects.valley.simulators import Attractor, Orbit, attractor, orbit

__all__ = [
    "Attractor",
    "Orbit",
    "attractor",
    "critical_momentum",
    "exceptional_starts",
    "fixed_point_eigenvalues",
    "in_range",
    "normgd_amplitude",
    "normgd_map",
    "normgd_multiplier",
    "normgd_speed",
    "nsd_path",
    "orbit",
    "square_root",
    "stability_threshold",
    "step",
    "step_trace",
    "strip_radius",
    "valley_loss",
]
