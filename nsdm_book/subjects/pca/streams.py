"""Where streaming PCA's samples come from: a covariance, or the rows of a data matrix."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


class Stream(ABC):
    """Independent samples x of mean zero in p dimensions, with covariance Σ = E[xxᵀ].

    A stream draws in coordinates of its own choice, in which a sample costs O(p). The update
    commutes with rotations, so only the start and the recorded iterates need converting.
    """

    scale: Array
    """A sample is `draw(...)` times this, coordinate by coordinate."""

    @property
    @abstractmethod
    def covariance(self) -> Array:
        """The matrix Σ."""

    @abstractmethod
    def draw(self, generator: np.random.Generator, steps: int, runs: int) -> NDArray:
        """Unscaled samples in the stream's coordinates, of shape (steps, p, runs)."""

    @abstractmethod
    def noise(self, near: int) -> Array:
        """α²_ij = E[(xᵀv⁽ⁱ⁾)² (xᵀv⁽ʲ⁾)²] over j, for i = `near`. Both count from 0."""

    def inward(self, vectors: Array) -> Array:
        """Vectors (along the last axis) in the stream's coordinates."""
        return vectors

    def outward(self, vectors: Array) -> Array:
        """The inverse of `inward`."""
        return vectors

    @property
    def dimension(self) -> int:
        """The number of coordinates, p."""
        return len(self.scale)

    @property
    def eigenvalues(self) -> Array:
        """λ₁ ≥ … ≥ λ_p, from a dense eigensolver."""
        return self._spectrum[0]

    @property
    def eigenvectors(self) -> Array:
        """v⁽¹⁾, …, v⁽ᵖ⁾ as columns, each with its largest entry positive."""
        return self._spectrum[1]

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        values, vectors = np.linalg.eigh(self.covariance)
        vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
        return values[::-1].copy(), vectors[:, ::-1].copy()


class CovarianceStream(Stream):
    """Samples x = Σ_j √λ_j ξ_j v⁽ʲ⁾ with the given covariance, from independent ξ_j.

    With `law="signs"` each ξ_j is ±1, so ‖x‖² = tr Σ and the poster's Assumption 2 holds. With
    `law="gaussian"` it is standard normal. Samples are drawn in the eigenbasis: Σ is factorised
    once, and no step multiplies by a matrix.
    """

    def __init__(self, covariance: ArrayLike, law: str = "signs") -> None:
        if law not in ("signs", "gaussian"):
            raise ValueError(f"law must be 'signs' or 'gaussian', not {law!r}")
        matrix = real_array(covariance, "covariance")
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
            raise ValueError(
                f"covariance must be a square matrix, not of shape {matrix.shape}; "
                "use np.diag for eigenvalues, and DataStream for a data matrix"
            )
        # Single precision's rounding is forgiven, since covariances often come from float32 data.
        if np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
            raise ValueError("covariance is not symmetric")
        self.law = law
        self._matrix = (matrix + matrix.T) / 2
        largest, smallest = self.eigenvalues[[0, -1]]
        if smallest <= len(matrix) * np.finfo(float).eps * abs(largest):
            raise ValueError(
                "covariance is not positive definite, to working precision: "
                f"its eigenvalues run from {smallest:.3g} to {largest:.3g}"
            )
        self.scale = np.sqrt(self.eigenvalues)

    @property
    def covariance(self) -> Array:
        return self._matrix

    def draw(self, generator: np.random.Generator, steps: int, runs: int) -> NDArray:
        shape = (steps, self.dimension, runs)
        if self.law == "gaussian":
            return generator.standard_normal(shape)
        count = steps * self.dimension * runs
        words = generator.bit_generator.random_raw(-(-count // 64))
        signs = np.unpackbits(words.view(np.uint8), count=count).view(np.int8)
        signs += signs
        signs -= 1
        return signs.reshape(shape)

    def noise(self, near: int) -> Array:
        moments = self.eigenvalues[near] * self.eigenvalues
        moments[near] *= 3 if self.law == "gaussian" else 1
        return moments

    def inward(self, vectors: Array) -> Array:
        return vectors @ self.eigenvectors

    def outward(self, vectors: Array) -> Array:
        return vectors @ self.eigenvectors.T


class DataStream(Stream):
    """The rows of a data matrix (samples × features), centred, and drawn with replacement.

    Simulating never forms the p × p covariance, which may be singular.
    """

    def __init__(self, data: ArrayLike) -> None:
        rows = real_array(data, "data")
        if rows.ndim != 2 or not rows.size:
            raise ValueError(f"data must be a matrix of samples × features, not {rows.shape}")
        if (rows == rows[0]).all():
            raise ValueError("data has no variance: it needs at least two different rows")
        self.rows = rows - rows.mean(axis=0)
        self.scale = np.ones(rows.shape[1])

    @property
    def covariance(self) -> Array:
        return self.rows.T @ self.rows / len(self.rows)

    def draw(self, generator: np.random.Generator, steps: int, runs: int) -> NDArray:
        chosen = self.rows[generator.integers(len(self.rows), size=(steps, runs))]
        return np.ascontiguousarray(chosen.swapaxes(1, 2))

    def noise(self, near: int) -> Array:
        squares = (self.rows @ self.eigenvectors) ** 2
        return squares[:, near] @ squares / len(squares)


def real_array(values: ArrayLike, name: str) -> Array:
    """`values` in float64, or an error that calls them `name` unless they are real and finite."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds a NaN or an infinity")
    return array.astype(np.float64)
