"""The norm of a model whose parameters may each have a norm of their own."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from torch import Tensor

from nsdm_lib.geometry.blocks import Blocks, largest, total
from nsdm_lib.geometry.norms import NAMED, Norm, check_norm
from nsdm_lib.geometry.own import OwnNorm

#: A name or an object for all parameters, or a list with one for each.
Norms = str | Norm | Sequence[str | Norm]


class ProductNorm:
    """Its unit ball is the product of its factors' balls: norms take the maximum, and duals add.

    Parameters share a factor if they have the same name, or the same object, as their norm.
    `precisions` is as in `Precisions`.
    """

    def __init__(self, parameters: Blocks, norms: Norms, precisions: dict | None = None) -> None:
        given: Any = norms if isinstance(norms, list) or type(norms) is tuple else None
        self._given = given = [norms] * len(parameters) if given is None else given
        if len(given) != len(parameters):
            raise ValueError(f"norm lists {len(given)} norms for {len(parameters)} parameters")
        self.parameters, self._layout = parameters, _layout(parameters, given)
        self._precisions = dict(precisions or {})
        self.own: dict[int, OwnNorm] = {}  # by the id of the user's object
        self._each: list[Norm] = []
        self.factors: dict[Norm, list[int]] = {}
        for index, (p, norm) in enumerate(zip(parameters, given, strict=True)):
            check_norm(norm)
            if not isinstance(norm, str) and id(norm) not in self.own:
                shared = [q for q, other in zip(parameters, given, strict=True) if other is norm]
                self.own[id(norm)] = OwnNorm(norm, shared)
            precision = self._precisions.get(id(p), p.dtype)
            self._each.append(self.own.get(id(norm)) or NAMED[norm](p.ndim, precision))
            self.factors.setdefault(self._each[-1], []).append(index)

    def fits(self, parameters: Blocks, norms: Sequence[str | Norm], precisions: dict) -> bool:
        """Whether these are still its parameters and their norms."""
        return self._layout == _layout(parameters, norms) and self._precisions == precisions

    def norm(self, v: Blocks) -> Tensor:
        """‖v‖."""
        return largest(factor.norm(part) for factor, part in self._parts(v))

    def dual(self, v: Blocks) -> Tensor:
        """‖v‖∗."""
        return total(factor.dual(part) for factor, part in self._parts(v))

    def oracle(self, v: Blocks) -> Iterable[Tensor]:
        """Each factor's answer, in the order of the parameters."""
        answers = {factor: iter(factor.oracle(part)) for factor, part in self._parts(v)}
        return (next(answers[factor]) for factor in self._each)

    def _parts(self, v: Blocks) -> Iterator[tuple[Norm, list[Tensor]]]:
        return ((factor, [v[i] for i in indices]) for factor, indices in self.factors.items())


def _layout(parameters: Blocks, norms: Sequence[str | Norm]) -> list[tuple[object, ...]]:
    return [
        (id(p), p.shape, p.dtype, p.device, norm if isinstance(norm, str) else id(norm))
        for p, norm in zip(parameters, norms, strict=True)
    ]
