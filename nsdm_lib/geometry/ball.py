"""A model's unit ball, for points that are held as one vector."""

import math

import torch
from torch import Tensor

from nsdm_lib.geometry.blocks import Blocks, flatten, unflatten
from nsdm_lib.geometry.length import length
from nsdm_lib.geometry.norms import L2, Linf, Norm
from nsdm_lib.geometry.product import Norms, ProductNorm


class Ball:
    """The three methods of a norm, on flat vectors over `parameters`.

    `of_blocks` is the same norm for what `blocks` returns.
    """

    def __init__(self, parameters: Blocks, norms: Norms, precisions: dict | None = None) -> None:
        self.parameters, self.product = parameters, ProductNorm(parameters, norms, precisions)
        self.size = sum(parameter.numel() for parameter in parameters)
        factor, *others = self.product.factors
        self.entrywise = not others and getattr(factor, "entrywise", False)
        self.of_blocks: Norm = factor if self.entrywise else self.product
        self.is_euclidean, self.is_cube = self.of_blocks == L2(), self.of_blocks == Linf()

    def blocks(self, vector: Tensor) -> list[Tensor]:
        """Views of `vector`: one for each parameter, or a single one if shapes do not matter."""
        return [vector] if self.entrywise else unflatten(vector, self.parameters)

    def norm(self, vector: Tensor) -> Tensor:
        """‖v‖."""
        return self.of_blocks.norm(self.blocks(vector))

    def dual(self, vector: Tensor) -> Tensor:
        """‖v‖∗."""
        return self.of_blocks.dual(self.blocks(vector))

    def oracle(self, vector: Tensor) -> Tensor:
        """The point u of the ball with the least ⟨v, u⟩."""
        return flatten(self.of_blocks.oracle(self.blocks(vector)))

    def duals(self, rows: Tensor) -> Tensor:
        """‖v‖∗ for each row v of a matrix, or NaN for a row that is not finite."""
        if self.is_euclidean:
            return length(rows)
        try:
            if len(rows) == 1 or self.product.own:  # a user's code need not suit `vmap`
                return torch.stack([self.dual(row) for row in rows])
            return torch.vmap(self.dual)(rows)
        except torch.linalg.LinAlgError:  # as singular values raise for such a row
            if (finite := rows.isfinite().all(-1)).all():
                raise
            return self.duals(rows.nan_to_num(0, 0, 0)).where(finite, math.nan)
