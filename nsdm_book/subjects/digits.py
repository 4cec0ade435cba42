"""The 1,797 handwritten digits that ship with scikit-learn: real images with no download."""

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits


def digits() -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Images of shape (1797, 8, 8) with pixels in [0, 1], and their labels 0 to 9."""
    bunch = load_digits()
    return bunch.images / 16, bunch.target.astype(np.int64)
