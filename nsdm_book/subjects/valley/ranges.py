"""The ranges in which the valley's theory holds, and the check that names a value outside them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from nsdm_book.subjects.valley.dynamics import Floats

# The map squares its state, which must not overflow.
_LARGEST = 1e100

_RANGES: dict[str, tuple[str, Callable[[Floats], ArrayLike]]] = {
    "rho": (f"in (0, {_LARGEST:g})", lambda x: (x > 0) & (x < _LARGEST)),
    "beta": ("in [0, 1)", lambda x: (x >= 0) & (x < 1)),
    "z0": (f"finite, and below {_LARGEST:g} in size", lambda x: np.abs(x) < _LARGEST),
    "p0": (f"finite, and below {_LARGEST:g} in size", lambda x: np.abs(x) < _LARGEST),
    "q0": ("in [0, 1]", lambda x: (x >= 0) & (x <= 1)),
}


def in_range(**values: ArrayLike) -> list[Floats]:
    """Check any of rho, beta, z0, p0 and q0, and give them back as float arrays of one shape.

    For example, `rho, beta = in_range(rho=rho, beta=beta)`.
    """
    arrays = {}
    for name, value in values.items():
        try:
            if np.iscomplexobj(value):
                raise TypeError
            arrays[name] = np.asarray(value, dtype=np.float64)
        except (TypeError, ValueError):
            raise TypeError(f"{name} must be a real number or an array, got {value!r}") from None
        words, allows = _RANGES[name]
        outside = arrays[name][np.logical_not(allows(arrays[name]))]
        if outside.size:
            raise ValueError(f"{name} must be {words}, got {outside[0]}")
    try:
        return list(np.broadcast_arrays(*arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise ValueError(f"these shapes do not broadcast together: {shapes}") from None
