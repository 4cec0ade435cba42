"""The norm of a model whose parameters may each have a norm of their own."""

from collections.abc import Iterable, Iterator, Sequence

from torch import Tensor

from nsdm_lib.geometry.blocks import Blocks, largest, total
from nsdm_lib.geometry.norms import NAMED, Norm, check_norm
from nsdm_lib.geometry.own import OwnNorm

#: A name or an object for all parameters, or a list with one for each.
Norms = str | Norm | Sequence[str | Norm]


class ProductNorm:
    """Its unit ball is the product of its factors' balls: norms take the maximum, and duals add.

    Parameters share a factor if they have the same name, or the same object, as their norm.
    """

    def __init__(self, parameters: Blocks, norms: Norms) -> None:
        self.parameters = parameters
        self._given = given = _one_each(parameters, norms)
        self._layout = _layout(parameters, given)
        self.own: dict[int, OwnNorm] = {}  # by the id of the user's object
        self.norms: list[Norm] = []  # of each parameter
        for parameter, norm in zip(parameters, given, strict=True):
            check_norm(norm)
            if not isinstance(norm, str) and id(norm) not in self.own:
                shared = [p for p, other in zip(parameters, given, strict=True) if other is norm]
                self.own[id(norm)] = OwnNorm(norm, shared)
            factor = NAMED[norm](parameter) if isinstance(norm, str) else self.own[id(norm)]
            self.norms.append(factor)
        self.factors: dict[Norm, list[int]] = {}
        for index, factor in enumerate(self.norms):
            self.factors.setdefault(factor, []).append(index)

    def fits(self, parameters: Blocks, norms: Sequence[str | Norm]) -> bool:
        """Whether these are still its parameters and their norms."""
        return self._layout == _layout(parameters, norms)

    def norm(self, v: Blocks) -> Tensor:
        """‖v‖."""
        return largest(factor.norm(part) for factor, part in self._parts(v))

    def dual(self, v: Blocks) -> Tensor:
        """‖v‖∗."""
        return total(factor.dual(part) for factor, part in self._parts(v))

    def oracle(self, v: Blocks) -> Iterable[Tensor]:
        """Each factor's answer, in the order of the parameters."""
        answers = {factor: iter(factor.oracle(part)) for factor, part in self._parts(v)}
        return (next(answers[factor]) for factor in self.norms)

    def _parts(self, v: Blocks) -> Iterator[tuple[Norm, list[Tensor]]]:
        return ((factor, [v[i] for i in indices]) for factor, indices in self.factors.items())


def _one_each(parameters: Blocks, norms: Norms) -> list[str | Norm]:
    if isinstance(norms, str) or hasattr(norms, "oracle") or not isinstance(norms, Sequence):
        return [norms] * len(parameters)  # type: ignore[list-item]
    if len(norms) != len(parameters):
        raise ValueError(f"norm lists {len(norms)} norms for {len(parameters)} parameters")
    return list(norms)


def _layout(parameters: Blocks, norms: Sequence[str | Norm]) -> list[tuple[object, ...]]:
    return [
        (id(p), p.shape, p.dtype, p.device, norm if isinstance(norm, str) else id(norm))
        for p, norm in zip(parameters, norms, strict=True)
    ]
