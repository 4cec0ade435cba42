"""The unit ball of a model's parameters, which may each have a norm of their own."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from nsdm_lib.core.norms import (
    L2,
    NORMS,
    Blocks,
    Linf,
    Norm,
    Spectral,
    check_norm,
    flatten,
    largest,
    lengths,
    total,
    unflatten,
)
from nsdm_lib.core.ordinary import ordinary_length


def working_dtype(dtype: torch.dtype) -> torch.dtype:
    """The type in which to do arithmetic on values of `dtype`: single precision at least."""
    return torch.promote_types(dtype, torch.float32)


class Ball:
    """The product of the norms' balls: norms take the maximum, and dual norms add.

    `norms` is one name for all `parameters`, or a name for each. All "l2" parameters share one
    Euclidean ball. The methods take one block for each parameter, in its working type.
    """

    def __init__(self, parameters: Blocks, norms: str | Sequence[str]) -> None:
        names = norms if isinstance(norms, list | tuple) else [norms] * len(parameters)
        if len(names) != len(parameters):
            raise ValueError(f"norm lists {len(names)} names for {len(parameters)} parameters")
        self.factors: dict[Norm, list[int]] = {}
        for index, (parameter, name) in enumerate(zip(parameters, names, strict=True)):
            check_norm(name)
            self.factors.setdefault(NORMS[str(name)](parameter), []).append(index)

    def _parts(self, v: Blocks) -> Iterator[tuple[Norm, list[Tensor]]]:
        return ((norm, [v[index] for index in indices]) for norm, indices in self.factors.items())

    def norm(self, v: Blocks) -> Tensor:
        """‖v‖."""
        return largest(norm.norm(part) for norm, part in self._parts(v))

    def dual(self, v: Blocks) -> Tensor:
        """‖v‖∗."""
        return total(norm.dual(part) for norm, part in self._parts(v))

    def oracle(self, v: Blocks) -> list[Tensor]:
        """A point u of the ball with the least ⟨v, u⟩."""
        answer = list(v)
        for norm, part in self._parts(v):
            for index, block in zip(self.factors[norm], norm.oracle(part), strict=True):
                answer[index] = block
        return answer

    def scaled_oracle(self, v: Blocks) -> Iterator[tuple[int, Tensor, float]]:
        """`oracle` as (index, block, factor), so that a step need not copy all of v at once."""
        for norm, part in self._parts(v):
            blocks: Iterable[Tensor]
            if isinstance(norm, L2) and (length := ordinary_length(part)):
                blocks, factor = part, -1 / length
            elif isinstance(norm, Linf):
                blocks, factor = map(torch.sign, part), -1.0
            else:
                blocks, factor = norm.oracle(part), 1.0
            for index, block in zip(self.factors[norm], blocks, strict=True):
                yield index, block, factor


class FlatBall:
    """A `Ball` for points that are held as one vector."""

    def __init__(self, parameters: Blocks, norms: str | Sequence[str]) -> None:
        self.ball = Ball(parameters, norms)
        self._like: Blocks | None = parameters
        norm, *others = self.ball.factors
        if not others and not isinstance(norm, Spectral):  # shapes do not matter: use one block
            self.ball.factors, self._like = {norm: [0]}, None

    @property
    def shapeless(self) -> bool:
        """Whether one norm covers all entries alike, whatever tensors they belong to."""
        return self._like is None

    @property
    def round(self) -> bool:
        """Whether it is the Euclidean ball."""
        return list(self.ball.factors) == [L2()]

    def blocks(self, vector: Tensor) -> list[Tensor]:
        """Views of `vector`, as `self.ball` takes them."""
        return [vector] if self._like is None else unflatten(vector, self._like)

    def norm(self, vector: Tensor) -> Tensor:
        """‖v‖."""
        return self.ball.norm(self.blocks(vector))

    def dual(self, vector: Tensor) -> Tensor:
        """‖v‖∗."""
        return self.ball.dual(self.blocks(vector))

    def duals(self, rows: Tensor) -> Tensor:
        """‖v‖∗ for each row v of a matrix."""
        return lengths(rows) if self.round else torch.vmap(self.dual)(rows)

    def oracle(self, vector: Tensor) -> Tensor:
        """A point u of the ball with the least ⟨v, u⟩."""
        return flatten(self.ball.oracle(self.blocks(vector)))
