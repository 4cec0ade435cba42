"""The proof helpers accept what is true and raise on everything else."""

import subprocess
import sys

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sympy import Abs, Eq, Implies, Lambda, Max, Min, Ne, Piecewise, Rational, sign, sqrt

from nsdm_book.presentation.proofs import ProofError, counterexample, identity, inequality

x, y = sympy.symbols("x y", real=True)
r = sympy.Symbol("r", positive=True)
n = sympy.Symbol("n", integer=True)
a, f = sympy.Symbol("a"), sympy.Function("f")


@pytest.mark.parametrize(
    ("lhs", "rhs", "wrong"),
    [
        ((x + y) ** 2, x**2 + 2 * x * y + y**2, x**2 + y**2),
        (sqrt(x**2), Abs(x), x),
        (sympy.cos(2 * x), 1 - 2 * sympy.sin(x) ** 2, 1 + 2 * sympy.sin(x) ** 2),
        (sympy.Derivative(sqrt(1 + x**2), x), x / sqrt(1 + x**2), 1 / sqrt(1 + x**2)),
        (sympy.Matrix([x, r / (r + r**2)]), sympy.Matrix([x, 1 / (1 + r)]), sympy.Matrix([x, 1])),
        (x + Rational(1, 10**40), x + Rational(10, 10**41), x),
    ],
)
def test_identity_tells_true_from_false(lhs, rhs, wrong):
    assert identity(lhs, rhs).prover == "sympy"
    with pytest.raises(ProofError, match="is left"):
        identity(lhs, wrong)


def test_identity_refuses_undefined_sides():
    with pytest.raises(ProofError, match="undefined"):
        identity(a, a, where={a: x / 0})


@pytest.mark.parametrize(
    ("claim", "hypotheses"),
    [
        (x**2 + y**2 >= 2 * x * y, []),
        (r + 1 / r >= 2, []),
        (sqrt(1 + x**2) > Abs(x), []),
        (sqrt(x * y) <= (x + y) / 2, [x >= 0, y >= 0]),
        (r ** Rational(-3, 2) < 1, [r > 1]),
        (Eq(Min(x, y) + Max(x, y), x + y), []),
        (Min(x, y, 1) <= Max(x, -1), []),
        (Eq(sign(x) * x, Abs(x)), []),
        (Eq(sign(x), y), [Eq(x, 0), Eq(y, 0)]),
        (Piecewise((1 / x, x > 0), (sqrt(-x), True)) > -1, []),
        (Implies(x > 1, 1 / x < 1), []),
        (sympy.Equivalent(x**2 < 1, (x > -1) & (x < 1)), []),
        (n**2 >= n, []),
    ],
)
def test_true_inequalities_are_proved_and_have_no_counterexample(claim, hypotheses):
    assert inequality(claim, hypotheses).prover == "z3"
    with pytest.raises(ProofError, match="no counterexample"):
        counterexample(claim, hypotheses)


@pytest.mark.parametrize(
    ("claim", "hypotheses"),
    [
        (x**2 + y**2 > 2 * x * y, []),
        (x + 1 / x >= 2, [Ne(x, 0)]),
        (sqrt(1 + x**2) < 1 + Abs(x), []),
        (Min(x, y) >= x, []),
        (Eq(sign(x) ** 2, 1), []),
        (Piecewise((x, x > 0), (-1, x > -1), (1, True)) > 0, []),
        (x**2 >= x, []),
        (x > 0, [Eq(x**2, 2)]),
        (x < 0, [Eq(x**2, 2)]),
    ],
)
def test_false_inequalities_raise_and_their_counterexamples_are_exact(claim, hypotheses):
    with pytest.raises(ProofError, match="is false at"):
        inequality(claim, hypotheses)
    point = counterexample(claim, hypotheses).values
    assert claim.subs(point) is sympy.false
    assert all(hypothesis.subs(point) is sympy.true for hypothesis in hypotheses)


@given(st.integers(-6, 6), st.integers(-6, 9))
def test_a_quadratic_is_positive_exactly_when_its_discriminant_is_negative(b, c):
    claim = sympy.Gt(x**2 + b * x + c, 0, evaluate=False)
    holds, fails = (inequality, counterexample) if b**2 < 4 * c else (counterexample, inequality)
    holds(claim)
    with pytest.raises(ProofError):
        fails(claim)


@pytest.mark.parametrize("hypotheses", [[x > 1, x < 0], [r + x < 0, x > 0], [r < 0]])
def test_contradictory_hypotheses_prove_nothing(hypotheses):
    with pytest.raises(ProofError, match="contradict"):
        inequality(x > 5, hypotheses)
    with pytest.raises(ProofError, match="no counterexample"):
        counterexample(x > 5, hypotheses)


@pytest.mark.parametrize(
    ("claim", "hypotheses", "cause"),
    [
        (1 / x > -1, [x >= 0], "denominator x"),
        (sqrt(x) > -1, [], "radicand x"),
        (x > 0, [sqrt(x) > 1], "radicand x"),
        (1 / sqrt(x) > -1, [x >= 0], "denominator x"),
        (Piecewise((x, x > 0)) + y > y, [], "branch"),
    ],
)
def test_a_statement_must_be_defined_wherever_its_hypotheses_hold(claim, hypotheses, cause):
    with pytest.raises(ProofError, match=cause):
        inequality(claim, hypotheses)


def test_an_undefined_point_is_no_counterexample():
    with pytest.raises(ProofError, match="no counterexample"):
        counterexample(sqrt(x) > -1)


@pytest.mark.parametrize("prove", [inequality, counterexample])
def test_unknown_is_a_failure(prove):
    # Fermat's theorem for cubes is true, and far beyond z3 however long it is given.
    i, j, k = sympy.symbols("i j k", integer=True, positive=True)
    with pytest.raises(ProofError, match="unknown"):
        prove(Ne(i**3 + j**3, k**3), timeout=0.2)


def test_names_are_checked_by_their_meaning_and_shown_by_their_name():
    names = {f: Lambda(x, x**2 + a), a: y**2}
    assert identity(f(f(0)), y**4 + y**2, where=names).formula.startswith("f{")
    inequality(f(x) >= 0, where=names)
    with pytest.raises(ProofError):
        identity(f(1), 1, where=names)
    with pytest.raises(ProofError):
        inequality(f(x) > 0, where=names)


def test_a_name_cannot_bring_in_an_assumption():
    with pytest.raises(ProofError, match="cannot confirm"):
        identity(Abs(r), x, where={r: x})
    with pytest.raises(ProofError, match="as declared"):
        inequality(Abs(r) <= x, where={r: x})


@pytest.mark.parametrize(
    ("attempt", "error", "cause"),
    [
        (lambda: identity(0.5 * x, x / 2), TypeError, "float"),
        (lambda: inequality(x**2 > -0.1 * x - 1), TypeError, "float"),
        (lambda: inequality(x > 0, [x == 1]), TypeError, "sympy.Eq"),
        (lambda: inequality(r > 0), ProofError, "before z3 saw it"),
        (lambda: inequality(sympy.exp(x) > x), ValueError, "cannot express"),
        (lambda: inequality(sympy.Symbol("x") <= x), ValueError, "both named"),
        (lambda: inequality(sympy.Symbol("m", even=True) > x), ValueError, "even"),
        (lambda: identity(a, 1, where={a: a + 1}), ValueError, "itself"),
    ],
)
def test_what_cannot_be_checked_is_refused_with_its_cause(attempt, error, cause):
    with pytest.raises(error, match=cause):
        attempt()


def test_a_false_statement_raises_when_python_strips_asserts():
    script = (
        "from nsdm_book.presentation.proofs import *\n"
        "x = sympy.Symbol('x')\n"
        "for f, *a in (identity, x, 1), (inequality, x > 1), (counterexample, x > 1, [x > 2]):\n"
        "    try: f(*a)\n"
        "    except ProofError: print('raised')\n"
    )
    result = subprocess.run([sys.executable, "-O", "-c", script], capture_output=True, text=True)
    assert result.stdout.split() == ["raised"] * 3, result.stderr


def test_a_proof_shows_its_badge_and_every_hypothesis_as_text():
    page = inequality(x < r + 1, [x < 1])._repr_html_()
    assert 'class="proof-badge z3"' in page
    assert "r &gt; 0" in page
    assert "x &lt; 1" in page
    assert 'class="proof-badge sympy"' in identity(x + x, 2 * x)._repr_html_()
    assert "<b>" not in identity(sympy.Symbol("<b>"), sympy.Symbol("<b>"))._repr_html_()
