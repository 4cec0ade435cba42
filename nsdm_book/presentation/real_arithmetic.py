"""Translate sympy statements into z3's arithmetic of real numbers, without changing their meaning.

z3 knows polynomials. A root or a reciprocal becomes a new variable, tied down by a polynomial
equation only where it exists. That it does exist is left as a *requirement* for the caller to
prove, so a statement never holds merely because part of it is undefined.
"""

import operator
from collections.abc import Mapping
from functools import reduce
from typing import Any

import sympy
import z3
from sympy.core.function import AppliedUndef

_OPERATORS = {
    sympy.Add: lambda *terms: reduce(operator.add, terms),
    sympy.Mul: lambda *factors: reduce(operator.mul, factors),
    sympy.Abs: lambda x: z3.If(x >= 0, x, -x),
    sympy.sign: lambda x: z3.If(x > 0, z3.RealVal(1), z3.If(x < 0, z3.RealVal(-1), z3.RealVal(0))),
    sympy.Min: lambda *terms: reduce(lambda x, y: z3.If(x <= y, x, y), terms),
    sympy.Max: lambda *terms: reduce(lambda x, y: z3.If(x >= y, x, y), terms),
    sympy.Lt: operator.lt,
    sympy.Le: operator.le,
    sympy.Gt: operator.gt,
    sympy.Ge: operator.ge,
    sympy.Eq: operator.eq,
    sympy.Ne: operator.ne,
    sympy.And: z3.And,
    sympy.Or: z3.Or,
    sympy.Not: z3.Not,
    sympy.ITE: z3.If,
    sympy.Equivalent: lambda first, *rest: z3.And(*(first == other for other in rest)),
}
_SIGNS = {
    "positive": sympy.Gt,
    "negative": sympy.Lt,
    "nonnegative": sympy.Ge,
    "nonpositive": sympy.Le,
    "nonzero": sympy.Ne,
}
_ALWAYS = z3.BoolVal(True)


def declared_signs(symbol: sympy.Symbol) -> list[sympy.Rel]:
    """What the symbol's sympy assumptions say about it, such as x > 0 for `positive=True`."""
    declared = {key: value for key, value in symbol._assumptions_orig.items() if value is not None}
    for key, value in declared.items():
        if not value or key not in {*_SIGNS, "real", "integer", "finite", "commutative"}:
            raise ValueError(f"z3 cannot be told that {symbol} has {key}={value}")
    return [_SIGNS[key](symbol, 0, evaluate=False) for key in declared if key in _SIGNS]


class Translation:
    """Translates any number of expressions over one set of variables.

    Attributes:
        variables: the z3 variable of each free symbol met so far.
        definitions: constraints on the variables that stand for roots and reciprocals. They can
            be met whatever values the free symbols take, so they assume nothing.
        requirements: (condition, the same in words) for everything that must hold for the
            expressions to have a value.
    """

    def __init__(self, where: Mapping[Any, Any]) -> None:
        self.variables: dict[sympy.Symbol, z3.ArithRef] = {}
        self.definitions: list[z3.BoolRef] = []
        self.requirements: list[tuple[z3.BoolRef, str]] = []
        self._where = where
        self._auxiliaries: dict[tuple[sympy.Expr, int], z3.ArithRef] = {}

    def __call__(self, expression: Any, reached: z3.BoolRef = _ALWAYS) -> Any:
        """The z3 term for `expression`, which needs a value only where `reached` holds."""
        expression = sympy.sympify(expression, strict=True)
        if expression in (sympy.true, sympy.false):
            return z3.BoolVal(bool(expression))
        if isinstance(expression, sympy.Rational):
            return z3.Q(expression.p, expression.q)
        if isinstance(expression, sympy.Symbol):
            return self._symbol(expression, reached)
        if isinstance(expression, AppliedUndef) and expression.func in self._where:
            for argument in expression.args:
                self(argument, reached)
            return self(self._where[expression.func](*expression.args), reached)
        if isinstance(expression, sympy.Pow) and isinstance(expression.exp, sympy.Rational):
            return self._power(expression.base, expression.exp, reached)
        if isinstance(expression, sympy.Piecewise):
            return self._piecewise(expression, reached)
        if isinstance(expression, sympy.Implies):
            premise = self(expression.args[0], reached)
            return z3.Implies(premise, self(expression.args[1], z3.And(reached, premise)))
        if expression.func in _OPERATORS:
            return _OPERATORS[expression.func](*(self(part, reached) for part in expression.args))
        if isinstance(expression, sympy.Float):
            raise TypeError(f"the float {expression} is not exact: write a sympy.Rational")
        raise ValueError(f"z3's real arithmetic cannot express {expression}")

    def _require(self, condition: z3.BoolRef, reached: z3.BoolRef, words: str) -> None:
        self.requirements.append((z3.Implies(reached, condition), words))

    def _symbol(self, symbol: sympy.Symbol, reached: z3.BoolRef) -> z3.ArithRef:
        if symbol in self._where:
            value = self(self._where[symbol], reached)
            for sign in declared_signs(symbol):
                self._require(_OPERATORS[sign.func](value, 0), reached, f"{sign}, as declared")
            if symbol.is_integer:
                self._require(z3.IsInt(value), reached, f"{symbol} is an integer, as declared")
            return value
        if symbol not in self.variables:
            if any(symbol.name == other.name for other in self.variables):
                raise ValueError(f"two symbols with different assumptions are both named {symbol}")
            self.variables[symbol] = (z3.Int if symbol.is_integer else z3.Real)(symbol.name)
        variable = self.variables[symbol]
        return z3.ToReal(variable) if symbol.is_integer else variable

    def _power(self, base: sympy.Expr, power: sympy.Rational, reached: z3.BoolRef) -> z3.ArithRef:
        value = self(base, reached)
        if power.q > 1:
            self._require(value >= 0, reached, f"the radicand {base} is not negative")
            root = self._auxiliaries.setdefault((base, power.q), z3.FreshReal("root"))
            equation = z3.Product([root] * power.q) == value
            self.definitions.append(z3.Implies(value >= 0, z3.And(root >= 0, equation)))
            value = root
        if power.p < 0:
            self._require(value != 0, reached, f"the denominator {base} is not zero")
            inverse = self._auxiliaries.setdefault((base, -power.q), z3.FreshReal("inverse"))
            self.definitions.append(z3.Implies(value != 0, inverse * value == 1))
            value = inverse
        return reduce(operator.mul, [value] * abs(power.p), z3.RealVal(1))

    def _piecewise(self, expression: sympy.Piecewise, reached: z3.BoolRef) -> z3.ArithRef:
        branches = []
        for value, condition in expression.args:
            chosen = self(condition, reached)
            branches.append((chosen, self(value, z3.And(reached, chosen))))
            reached = z3.And(reached, z3.Not(chosen))
        self._require(z3.BoolVal(False), reached, f"some branch of {expression} applies")
        result = branches.pop()[1]
        for chosen, value in reversed(branches):
            result = z3.If(chosen, value, result)
        return result
