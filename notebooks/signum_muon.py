# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# (signum-muon)=
# # Signum and Muon: longer waves, unequal gains
#
# At [the edge of stability](edge_of_stability.py#edge-of-stability), NormGD's gradient reverses at every step, and
# momentum averages the reversals away. Does the same happen to Signum and Muon?
#
# Section B.4 of {cite}`nsd2026` says that it does, with two twists. The oscillation slows down as the
# momentum $\beta$ grows. And momentum is worth a factor of 28 in loss to Signum, but only 1.2 to Muon.
#
# We repeat that experiment: the same teacher–student network, 8,000 full-batch steps, Signum at
# $\eta = 10^{-3}$ and Muon at $\eta = 10^{-2}$. Those runs are [recorded](../book/manual/record.md#manual-record), and a short one [runs live](#lags-live).
#
# This is one teacher and one start, and the runs are sensitive to rounding. So each has five *copies*, whose starting weights differ by one rounding
# error, as runs on different processors soon do. Figures show the first copy. What the text says holds for all five, and a number that differs between them is
# given as a range. [The next chapter](settings.py#settings) tries other seeds and sizes, and judges the paper's numbers by those.

# %% tags=["hide-input"]
from copy import deepcopy

import numpy as np
import sympy
import torch
from IPython.display import display
from sympy import Matrix, cos, pi, sin

from nsdm_book.presentation.claims import claim, proved, reproduced
from nsdm_book.presentation.figures import signum_muon as figures
from nsdm_book.presentation.markup import span
from nsdm_book.presentation.page import quote, show, table
from nsdm_book.presentation.proofs import identity
from nsdm_book.presentation.recorded import current, live_note, recorded_note
from nsdm_book.presentation.sliders import Choice, explore
from nsdm_book.presentation.statements import stated
from nsdm_lib import sweep, teacher_student
from nsdm_lib.diagnostics.ratios import flip_ratio
from nsdm_lib.diagnostics.summaries import tail
from nsdm_lib.geometry import Ball

# %%
recorded = current("signum_muon")
signum, muon = (recorded.sel(optimiser=name, drop=True) for name in ("Signum", "Muon"))
momenta = recorded.momentum.values.tolist()
assert recorded.sizes["nudge"] == 5

# %% [markdown]
# The figure compares each gradient with the one $k$ steps earlier, through the [flip ratio](edge_of_stability.py#edge-diagnostics) $R_{t,k}$ of
# Eq. {eq}`eq-nsd-3`. It is 1 if the gradient has reversed, and 0 if it has come back. Each optimiser is measured in its own
# [dual norm](normalised_descent.py#normalised-descent). The *half-period* $k^*$ is the lag at which $R$ is nearest 1, on average over the late half of the run.

# %% tags=["hide-input"]
ours = [
    span(runs.half_period.sel(momentum=beta), "g")
    for runs, beta in [(signum, 0.99), (muon, 0.9), (muon, 0.99)]
]
explore(
    lambda beta: figures.lag_maps(recorded.sel(nudge=0, momentum=beta)),
    beta=Choice(momenta, start=0.95, label=r"momentum $\beta$"),
    caption=rf"""**Momentum lengthens the wave.** Left: $R_{{t,k}}$ over time and lag, in means over
    blocks of steps. A bright row is a lag after which the gradient has reversed. At $\beta = 0$ every odd
    lag is bright. As $\beta$ grows the first bright row moves up, and at 0.99 the later ones wash out.
    Right: the mean over the late half, and a pure wave of period $2k^*$ (dashed). The paper has $k^*=3$ for Signum at 0.99, and 2 and 6 for Muon
    at 0.9 and 0.99. Over our copies, those are {ours[0]}, {ours[1]} and {ours[2]}.""",
    alt="Two striped maps, for Signum and Muon. Without momentum, bright and dark rows alternate. "
    "With more momentum the stripes are wider and then blur.",
)
recorded_note(recorded)

# %% [markdown]
# ## How to read a lag
#
# It is tempting to read $k^* = 6$ as "a cycle of period 12". A wave whose period we know shows how far
# that can be trusted.
#
# :::{prf:proposition} The flip ratio of a wave
# :label: lags-wave
# :nonumber:
#
# 1. Let the gradient go round a circle once every $P$ steps, $g_t = (\cos\omega t, \sin\omega t)$
#    with $\omega = 2\pi/P$. Then in the Euclidean norm $R_{t,k} = |\sin(\pi k/P)|$.
# 2. Let $g_t = h + \xi_t$, with $h$ constant and $\xi_{t+k} = -\xi_t$. Then in any norm, $R$ is the
#    same at the lags $k, 3k, 5k, \dots$, and is 0 at $2k, 4k, \dots$
# :::
#
# sympy proves part 1 for the library's own `flip_ratio`.

# %%
t, k, P = sympy.symbols("t k P", positive=True)
omega, R = sympy.Symbol("omega", positive=True), sympy.Function("R")


def length(vector):
    return sympy.sqrt(sympy.simplify(vector.dot(vector)))


now, earlier = (Matrix([cos(omega * s), sin(omega * s)]) for s in (t, t - k))
on_circle = flip_ratio(length(now - earlier), length(now), length(earlier))
frequency = 2 * pi / P
wave = {R: sympy.Lambda((k, P), on_circle.subs(omega, frequency))}
squared = sin(pi * k / P) ** 2
flips = identity(R(k, P) ** 2, squared, where=wave)
flips

# %% tags=["remove-input"]
stated(
    "lags-wave",
    {"g_t": now, "t": t, r"\omega": omega},
    flips,
    {r"\omega": frequency, "R_{t,k}": sympy.sqrt(squared)},
    flips,
    r"g_t = h + \xi_t, \xi_{t+k} = -\xi_t, 3k, 5k, 2k, 4k",
)

# %% [markdown]
# :::{admonition} Argued in prose
# :class: prose
#
# For part 2, two reversals give $g_{t-2k} = g_t$. So lag $2k$ compares a gradient with itself, and
# lags $k$ and $3k$ compare it with the same earlier one.
# :::
#
# This leaves $k^*$ ambiguous in two ways. First, lags $k$ and $3k$ tie. The paper breaks ties towards
# the smaller lag, but measured means never tie exactly, so noise makes the choice. These runs are noisier than
# NormGD's, so here we count means within 0.01 as equal.
#
# Second, a period need not be an even number, or a whole one. Waves of period 12, 4 and 12/5 all
# reverse perfectly after six steps. For the last, no shorter lag does, so $k^* = 6$ although it
# nearly alternates.

# %%
fast = sympy.Rational(12, 5)
assert all(wave[R](lag, fast) < 0.97 for lag in range(1, 6))
identity(Matrix([[R(6, 12), R(6, 4), R(6, fast)]]), Matrix([[1, 1, 1]]), where=wave)

# %% [markdown]
# So we read the whole profile, and not only its peak. The test of a *cycle* is that $R$ returns to 0
# at some lag. We call its smallest late mean over the lags 2 to 12 the *closest return*. Unrelated
# gradients would give about $1/\sqrt2 \approx 0.71$ ([Exercise 1](#lags-exercises)).

# %%
k_star, late_flips = recorded.half_period, tail(recorded.flip_ratio).mean("step")
peak = late_flips.sel(lag=k_star, drop=True)
closest = late_flips.sel(lag=slice(2, None)).min("lag")

assert (k_star.sel(momentum=[0, 0.5]) == 1).all()
assert (k_star.sel(momentum=[0.95, 0.99]) > 1).all()
assert (closest.sel(momentum=0) < 0.05).all() and (closest.sel(momentum=0.99) > 0.4).all()


# %% tags=["hide-input"]
def each_run(*columns):
    """A table's rows: the range over the copies of each (values, format)."""
    return [
        [name, f"{beta:g}", *(span(v.sel(optimiser=name, momentum=beta), f) for v, f in columns)]
        for name in ("Signum", "Muon")
        for beta in momenta
    ]


table(
    ["", r"$\beta$", "$k^*$", "mean $R$ at $k^*$", "closest return"],
    each_run((k_star, "g"), (peak, ".2f"), (closest, ".2f")),
    caption="Ranges are over the five copies, so they show what rounding alone can change.",
)

middle = {name: k_star.sel(optimiser=name, momentum=0.9) for name in ("Signum", "Muon")}
nearest = closest.sel(optimiser="Muon", momentum=[0.9, 0.95])
quote("lags-signum-middle", span(middle["Signum"], "g"))
quote("lags-muon-middle", span(middle["Muon"], "g"))
quote("lags-nearest", span(nearest, ".2f"))

# %% [markdown]
# Up to $\beta = 0.5$ both optimisers alternate, and from 0.95 on both have $k^* > 1$. So the wave does
# lengthen at high momentum, as the paper says. The change comes at about 0.9, where Signum's $k^*$ is {eval}`quote("lags-signum-middle")` and Muon's
# {eval}`quote("lags-muon-middle")`. A run can switch from one pattern to another there, and rounding decides whether it does.
#
# At 0.9 and 0.95, Muon comes back to within {eval}`quote("lags-nearest")` of an earlier gradient.
# But at $\beta = 0.99$ neither optimiser comes back near any of its last 12 gradients. Those runs swing, but they
# are not on the limit cycles that the paper's lags suggest, of period 6 for Signum and 12 for Muon. Our lags
# cannot rule out a longer cycle.
#
# ## Signum
#
# Here is our version of the paper's Figure 6, with the buffer ratio added. The sharpness is the largest
# $d^\top H d$ over the optimiser's own unit ball, where $H$ is the Hessian. We probe it every 199 steps:
# a prime, so that the probes visit every phase of a short cycle. The search is local, so each value is a
# lower bound.

# %% tags=["hide-input"]
tail_loss = tail(recorded.loss, 0.1).mean("step")
gains = tail_loss.sel(momentum=0, drop=True) / tail_loss
shown = tail_loss.sel(optimiser="Signum", nudge=0)
show(
    figures.at_half_period(signum.sel(nudge=0)),
    caption=rf"""**Signum at $\eta = 10^{{-3}}$**, our version of the paper's Figure 6. With $\beta \le 0.5$ the loss all but stops falling.
    The runs with more momentum go on, and end close to each other. From $\beta = 0$ to 0.99, the late loss drops from {shown.sel(momentum=0):.2g} to {shown.sel(momentum=0.99):.2g}.
    In the paper it drops from 0.0093 to 0.00033. All but the sharpness ratio are
    means over blocks of steps.""",
    alt="Four panels against the step. Two loss curves go flat early, and three fall about ten times "
    "lower. The sharpness ratios scatter about one, and the flip ratios are near one.",
)
recorded_note(recorded)

# %% tags=["hide-input"]
signum_gain, heavy = gains.sel(optimiser="Signum", momentum=0.99), signum.sel(momentum=0.99)
stalled_at, half_stalled_at = (signum.stalled_at.sel(momentum=beta) for beta in (0, 0.5))
light = signum.loss.sel(momentum=[0, 0.5])
fall = 1 - tail(light, 0.1).mean("step") / light.sel(step=slice(4000, 4800)).mean("step")

assert (signum_gain > 8).all() and (heavy.most_gain > 1.5 * heavy.least_gain).all()
# When a run falls into the trap depends on rounding. Once there, it stays.
stalls = (stalled_at < 7000).all()
assert stalls and (abs(fall.sel(momentum=0)) < 1e-3).all() and (abs(fall) < 0.02).all()
quote("lags-stalled", span(stalled_at, ",.0f"))
quote("lags-half-stalled", (half_stalled_at < 7000).sum(), "d")
quote("lags-signum-gain", span(signum_gain, ".0f"))
quote("lags-least-gain", heavy.least_gain.min(), ".0f")
quote("lags-most-gain", heavy.most_gain.max(), ".0f")

claim(
    "book-sign-stall",
    reproduced(stalls),
    rf"""In all five copies, its gradient comes to repeat every two steps, to four digits. That begins at step {span(stalled_at, ",.0f")} of 8,000.""",
)

# %% [markdown]
# The flat loss is more than a slow descent. In every copy, SignGD's gradient comes to
# repeat every two steps, to four digits. That begins at step {eval}`quote("lags-stalled")`. It then hops between two points, with no progress at all, just as in
# [the rotated valley's trap](rotated_valley.py#rotated-valley).
#
# With $\beta = 0.5$, rounding decides whether the run repeats that exactly: it does in {eval}`quote("lags-half-stalled")` of the five copies. But none gets far. Over
# the second half of the run, the loss changes by less than 2%.
#
# We call the loss without momentum, divided by the loss with it, the *gain*. The last iterate is a poor
# measure of it: stopping at different steps among the last 800 gives anything from
# {eval}`quote("lags-least-gain")` to {eval}`quote("lags-most-gain")` for $\beta = 0.99$. The *tail mean* of the
# loss over those steps gives {eval}`quote("lags-signum-gain")`.
#
# ## Muon
#
# Here are the same panels for Muon, measured in its own norms. Only the loss looks very different.

# %% tags=["hide-input"]
show(
    figures.at_half_period(muon.sel(nudge=0)),
    caption=rf"""**Muon at $\eta = 10^{{-2}}$**, our version of the paper's Figure 7. It oscillates as
    Signum does, but its five losses end within a small factor of each other. The best gain here is {gains.sel(optimiser="Muon", nudge=0).max():.1f}, and the paper's gain is about 1.2.""",
    alt="The same four panels for Muon. The five loss curves fall together and end within about a "
    "factor of two of each other.",
)
recorded_note(recorded)

# %% tags=["hide-input"]
muon_gains = gains.sel(optimiser="Muon")
most, best, heaviest = muon_gains.max("momentum"), muon_gains.idxmax("momentum"), muon_gains[:, -1]
plain = tail_loss.sel(momentum=0)
assert ((most > 1.1) & (most < 2)).all() and (heaviest < 1.05).all()
assert (plain.sel(optimiser="Muon") < plain.sel(optimiser="Signum") / 3).all()
quote("lags-muon-gain", span(most, ".2f"))
quote("lags-muon-best", span(best, "g"))
quote("lags-muon-heavy", span(heaviest, ".2f"))

# %% [markdown]
# Muon's best gain in the tail mean is {eval}`quote("lags-muon-gain")`, at a momentum of
# {eval}`quote("lags-muon-best")`. At $\beta = 0.99$ it is {eval}`quote("lags-muon-heavy")`, and a gain below 1 means
# harm. The momentum that suits Signum does not help here. Muon has less to gain, since without momentum it already ends far
# below SignGD, each at the paper's step size. That step is constant, and it matters: with [a tuned, decaying step](mechanism.py#mechanism-rival),
# [PyTorch's own Muon](mechanism.py#mechanism-muon) gains more.
#
# (lags-live)=
# ### The contrast, live
#
# This cell trains both optimisers now, on fewer samples and for fewer steps.

# %%
problem = teacher_student(samples=512)
options = {"every": 0, "max_lag": 1, "taus": [1], "keep_weights": True}
live = {
    "Signum": sweep(problem, 1e-3, [0, 0.9], 800, "linf", **options),
    "Muon": sweep(problem, 1e-2, [0, 0.9], 800, "spectral", **options),
}
live_losses = {name: tail(runs.loss, 0.1).mean("step").values for name, runs in live.items()}
live_gains = {name: without / helped for name, (without, helped) in live_losses.items()}
assert live_gains["Signum"] > 2 * live_gains["Muon"]

# %% tags=["hide-input"]
table(
    ["", r"loss at $\beta=0$", r"loss at $\beta=0.9$", "gain"],
    [[name, *live_losses[name], live_gains[name]] for name in live],
    formats=["", ".5f", ".5f", ".1f"],
    caption="Means over the last tenth of each run. Signum again gains far more than Muon.",
)
live_scale = f"{len(problem.inputs):,} samples, {live['Muon'].sizes['step']:,} steps, one seed"
live_note(live_scale)

# %% [markdown]
# ### Why so little?
#
# Write a layer's gradient as $G = U\Sigma V^\top$, its singular value decomposition. Muon steps against
# the *polar factor* $UV^\top$, which keeps the singular directions and forgets their sizes. Here it is
# for the middle layer, at the end of Muon's live run without momentum.

# %%
trained, zigzag = deepcopy(problem), live["Muon"].sel(momentum=0)
assert tail(zigzag.flip_ratio, 0.1).mean() > 0.95
torch.nn.utils.vector_to_parameters(torch.tensor(zigzag.weights.values), trained.model.parameters())
(gradient,) = torch.autograd.grad(trained.loss(), trained.model[2].weight)

singular = torch.linalg.svdvals(gradient)
assert singular[0] > 3 * singular[1]

# %% tags=["hide-input"]
quote("lags-dominance", (singular[0] / singular[1]).item(), ".0f")
show(
    figures.oracles(gradient),
    caption="""**What the oracles do to a matrix.** Red entries are positive and blue ones negative.
    The gradient is a plaid, because one singular direction dominates it. Its signs keep the plaid. Its
    polar factor gives the other directions an equal say, except any that are lost in rounding.""",
    alt="Three 32 by 32 matrices. The gradient and its signs show the same plaid, and the polar factor "
    "does not. A plot shows one large singular value for the first two, and equal ones for the third.",
)
live_note(live_scale)

# %% [markdown]
# This gradient reverses at every step, so what we see is almost all oscillation. Its first singular value
# is {eval}`quote("lags-dominance")` times its second. An oscillation like that takes over a Euclidean
# step, and decides most of the signs. But it can take only one of Muon's 32 singular directions.
#
# :::{prf:proposition} The polar factor confines an oscillation
# :label: lags-polar
# :nonumber:
#
# Let $u_1, u_2$ and $v_1, v_2$ be orthonormal pairs. Let the gradient alternate between $G_+$ and $G_-$, where
# $G_\pm = a\,u_1v_1^\top \pm c\,u_2v_2^\top$ with $a > 0$ and $c > 0$. Then the mean of the two polar factors is
# $u_1v_1^\top$, however large the oscillation $c$ is.
# :::
#
# The polar factor of an invertible $G$ is the one orthogonal $O$ for which $O^\top G$ is symmetric and positive
# definite. sympy checks that $O_\pm = u_1v_1^\top \pm u_2v_2^\top$ is orthogonal, and that $O_\pm^\top G_\pm$ is
# $V \operatorname{diag}(a, c) V^\top$, for all rotations $U = (u_1, u_2)$ and $V = (v_1, v_2)$ of the plane.

# %%
a, c, left_angle, right_angle = sympy.symbols("a c phi psi", positive=True)
U, V = (sympy.rot_givens(1, 0, angle, dim=2) for angle in (left_angle, right_angle))
meanings = {}
for side, mark in (1, "+"), (-1, "-"):
    polar, G, right = (sympy.MatrixSymbol(name, 2, 2) for name in (f"O_{mark}", f"G_{mark}", "V"))
    names = {polar: U * sympy.diag(1, side) * V.T, G: U * sympy.diag(a, side * c) * V.T, right: V}
    definite = identity(right.T * polar.T * G * right, sympy.diag(a, c), where=names)
    display(identity(polar.T * polar, sympy.eye(2), where=names), definite)
    meanings |= {name.name: meaning for name, meaning in names.items()}

# %% tags=["remove-input"]
pairs = {"u_1": U[:, 0], "u_2": U[:, 1], "v_1": V[:, 0], "v_2": V[:, 1]}
stated(
    "lags-polar",
    meanings | pairs,
    definite,
    identity((meanings["O_+"] + meanings["O_-"]) / 2, U[:, 0] * V[:, 0].T),
)

# %% [markdown]
# :::{admonition} Argued in prose
# :class: prose
#
# So $O_\pm$ are the polar factors, and their mean is $u_1v_1^\top$. In a larger matrix, the same
# calculation takes place in the two planes that the pairs span.
# :::
#
# The proposition keeps the oscillation in singular directions of its own. To see whether that matters,
# we draw a random $32 \times 32$ stable part $h$, and add a random oscillation $\pm\xi$ of rank one. With $d$ the
# mean of the two unit steps, the progress is $-\langle h, d\rangle$. We plot it as a share of the best possible, $\|h\|_*$.

# %%
generator = torch.Generator().manual_seed(0)
h, factors = torch.randn(2, 32, 32, generator=generator, dtype=torch.float64)
xi = torch.outer(factors[0], factors[1])
xi *= h.norm() / xi.norm()


def share_of_progress(norm, oscillation):
    ball = Ball([h], norm)
    mean_step = sum(ball.oracle((h + side * oscillation).flatten()) for side in (1, -1)) / 2
    return -(h.flatten() @ mean_step / ball.dual(h.flatten())).item()


sizes, norms = np.geomspace(0.1, 1000, 41), {"NormGD": "l2", "SignGD": "linf", "Muon": "spectral"}
shares = {name: [share_of_progress(norm, s * xi) for s in sizes] for name, norm in norms.items()}
assert min(shares["Muon"]) > 0.9 and max(shares["NormGD"][-1], shares["SignGD"][-1]) < 0.05

# %% tags=["hide-input"]
quote("lags-muon-share", min(shares["Muon"]), ".0%")
show(
    figures.progress(sizes, shares),
    caption="""**An oscillation of rank one barely slows Muon**, even with no momentum. It stops the
    other two.""",
    alt="As the oscillation grows, the progress of NormGD and SignGD falls to zero. Muon's stays near one.",
)
claim(
    "book-polar",
    proved("lags-polar"),
    f"""sympy checks it in the plane, and larger matrices are argued in prose. Against a random oscillation of rank one,
    Muon keeps {min(shares["Muon"]):.0%} of its progress or more.""",
)

# %% [markdown]
# Muon keeps at least {eval}`quote("lags-muon-share")` of its progress. That leaves momentum little to win
# back, which fits the paper's suggestion that the polar factor already does some of its work.
#
# It is a partial explanation. The network's oscillation is only nearly of rank one, and its other
# directions reverse too. Against an oscillation of full rank, [Muon is no better off](normalised_descent.py#normalised-descent)
# than the others.
#
# ## Do the ratios reach 1?
#
# The paper expects the sharpness ratio $S_t$ and the buffer ratio $B_t$ to approach 1 in every norm. We
# add the stability ratio $S^m_t$, which [is 1 on NormGD's two-cycle](edge_of_stability.py#edge-of-stability) for every $\beta$.

# %% tags=["hide-input"]
S, stability = (tail(recorded[f"{x}_ratio"]).median("probe") for x in ("sharpness", "stability"))
low, B, high = recorded.late_buffer_ratio.transpose("quantile", ...)
alternating, longer = {"momentum": [0, 0.5]}, {"momentum": [0.9, 0.95, 0.99]}
swings = (high / low).sel(longer)

assert all((abs(ratio.sel(alternating) - 1) < 0.2).all() for ratio in (S, stability, B))
assert ((S > 1 / 3) & (S < 3)).all() and (stability.sel(longer) < 0.8).all() and swings.min() > 1.3
table(
    ["", r"$\beta$", "$S_t$", "$S^m_t$", "$B_t$", "swing of $B_t$"],
    each_run((S, ".2f"), (stability, ".2f"), (B, ".2f"), (high / low, ".1f")),
    caption="""Medians over the late half of each run, as ranges over its copies. The swing is the factor that the middle 80% of the
    late values span. $B_t$ is taken at each copy's own $k^*$.""",
)

# %% [markdown]
# Up to $\beta = 0.5$, all three are near 1, so the picture of a two-cycle carries over to both norms.
#
# From 0.9 on it does not. $S_t$ stays of order 1, but the stability ratio is well below 1: as far as our
# lower bound on the sharpness can tell, these runs oscillate without meeting the criterion for a two-cycle.
#
# And $B_t$ keeps swinging. Its factor
# $(1-\beta^k)/(1+\beta^k)$ is only [the peak response to a square wave](normalised_descent.py#normalised-descent), so
# $B_t$ has no limit to reach.
#
# ## What to take away
#
# - At the paper's constant step sizes its contrast holds: momentum is worth an order of magnitude to Signum, and little to Muon.
# - Signum's gain is the escape from a trap. Without enough momentum, it stops on a two-cycle, or next to one.
# - Muon is less exposed. A likely reason is that one large oscillating direction takes only one
#   direction of its step.
# - Momentum lengthens the wave, but $k^*$ alone proves neither a period nor a cycle. Look for the lag at
#   which $R$ returns to 0.
#
# (lags-exercises)=
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
#
# In the Euclidean norm, two independent Gaussian gradients with mean zero have a flip ratio of about $1/\sqrt2$.
# What do they have in the dual norms of Signum and Muon?
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# Their difference is distributed like $\sqrt2$ times one of them. In many dimensions each norm is close to
# its mean, so $R \approx \sqrt2/2$ in every norm. A flip ratio of 0.7 is no sign of oscillation.
# :::

# %% tags=["solution"]
first, second = torch.randn(2, 64, 64, generator=generator)
for norm in norms.values():
    dual = Ball([first], norm).of_blocks.dual
    ratio = flip_ratio(dual([first - second]), dual([first]), dual([second])).item()
    assert abs(ratio - 2**-0.5) < 0.03
    print(f"{norm}: {ratio:.3f}")

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
#
# A circular wave has period 7. Which $k^*$ does it get, and how near to 1 is its flip ratio there?
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# It never reverses exactly. Lags 3 and 4 tie at $\sin(3\pi/7)$, so $k^* = 3$, and $2k^*$ is not its period.
# The return to 0 at lag 7 gives the period away.
# :::

# %% tags=["solution"]
profile = np.array([float(wave[R](steps, 7)) for steps in range(1, 9)]).round(3)
assert profile.argmax() + 1 == 3 and profile.argmin() + 1 == 7
print("R at lags 1 to 8:", profile)

# %% [markdown]
# :::{admonition} Exercise 3
# :class: exercise
#
# Guess how much of its progress Muon keeps under a huge oscillation of rank $r$, in a $32 \times 32$ matrix.
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# The oscillation takes $r$ rows and $r$ columns, in its own bases, and leaves a random square matrix of side
# $32 - r$. Such a matrix has singular values of the order of the root of its side. Their sum, and so the
# progress, shrinks by about $(1 - r/32)^{3/2}$.
# :::

# %% tags=["solution"]
for rank in (1, 4, 16, 28):
    left, right = torch.randn(2, 32, rank, generator=generator, dtype=torch.float64)
    kept, guess = share_of_progress("spectral", 1e4 * left @ right.T), (1 - rank / 32) ** 1.5
    assert abs(kept - guess) < 0.05
    print(f"rank {rank:2}: keeps {kept:.2f}, against a guess of {guess:.2f}")
