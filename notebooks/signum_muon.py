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
# At [the edge of stability](#edge-of-stability), NormGD's gradient reverses at every step, and
# momentum averages the reversals away. Does the same happen to Signum and Muon?
#
# Section B.4 of {cite}`nsd2026` says that it does, with two twists. The oscillation slows down as the
# momentum $\beta$ grows. And momentum is worth a factor of 28 in loss to Signum, but only 1.2 to Muon.
#
# We repeat that experiment: the same teacher–student network, 8,000 full-batch steps, Signum at
# $\eta = 10^{-3}$ and Muon at $\eta = 10^{-2}$. The ten runs take a few minutes.
#
# This is one teacher and one start, and the runs are sensitive to rounding, so another computer may give other digits and other lags.
# [The ledger](#ledger-nsd) sets each of the paper's numbers beside ours.

# %% tags=["hide-input"]
import numpy as np
import sympy
import torch
from IPython.display import display
from sympy import Matrix, cos, pi, sin

from nsdm_book.presentation.cache import cached
from nsdm_book.presentation.claims import claim, reproduced
from nsdm_book.presentation.figures import signum_muon as figures
from nsdm_book.presentation.page import quote, show, table
from nsdm_book.presentation.proofs import identity
from nsdm_book.presentation.sliders import Choice, explore
from nsdm_lib import sweep, teacher_student
from nsdm_lib.diagnostics.ratios import buffer_ratio, flip_ratio
from nsdm_lib.diagnostics.summaries import half_period, tail
from nsdm_lib.geometry.ball import Ball

# %%
problem, momenta = teacher_student(), [0, 0.5, 0.9, 0.95, 0.99]
settings = {"momenta": momenta, "steps": 8000, "every": 199, "max_lag": 12, "keep_weights": True}
signum = cached(sweep, problem, lr=1e-3, norm="linf", **settings)
muon = cached(sweep, problem, lr=1e-2, norm="spectral", **settings)

runs = {"Signum": signum, "Muon": muon}
k_star = {name: half_period(run, tie=0.01) for name, run in runs.items()}

# %% [markdown]
# The figure compares each gradient with the one $k$ steps earlier, through the [flip ratio](#edge-diagnostics) $R_{t,k}$ of
# Eq. {eq}`eq-nsd-3`. It is 1 if the gradient has reversed, and 0 if it has come back. Each optimiser is measured in its own
# [dual norm](#normalised-descent). The *half-period* $k^*$ is the lag at which $R$ is nearest 1, on average over the late half of the run.

# %% tags=["hide-input"]
explore(
    lambda beta: figures.lag_maps(runs, k_star, beta),
    beta=Choice(momenta, start=0.9, label=r"momentum $\beta$"),
    caption=r"""**Momentum lengthens the wave.** Left: $R_{t,k}$ over time and lag, in means over
    blocks of steps. A bright row is a lag after which the gradient has reversed. At $\beta = 0$ every odd
    lag is bright. As $\beta$ grows the first bright row moves up, and at 0.99 the later ones wash out.
    Right: the mean over the late half, and a pure wave of period $2k^*$ (dashed).""",
    alt="Two striped maps, for Signum and Muon. Without momentum, bright and dark rows alternate. "
    "With more momentum the stripes are wider and then blur.",
)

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
wave = {R: sympy.Lambda((k, P), on_circle.subs(omega, 2 * pi / P))}
identity(R(k, P) ** 2, sin(pi * k / P) ** 2, where=wave)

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
late_flips = {name: tail(run.flip_ratio).mean("step") for name, run in runs.items()}
peak = {name: flips.sel(lag=k_star[name]) for name, flips in late_flips.items()}
closest = {name: flips.sel(lag=slice(2, None)).min("lag") for name, flips in late_flips.items()}

for name in runs:
    assert (k_star[name].sel(momentum=[0, 0.5]) == 1).all()
    assert (k_star[name].sel(momentum=[0.9, 0.95, 0.99]) > 1).all()
    assert closest[name].sel(momentum=0) < 0.05 and closest[name].sel(momentum=0.99) > 0.4

# %% tags=["hide-input"]
nearest = min((closest[name].sel(momentum=b).item(), name, b) for name in runs for b in momenta[2:])
nearest = "{:.2f} ({} at a momentum of {})".format(*nearest)
quote("lags-nearest", nearest)
table(
    ["", r"$\beta$", "$k^*$", "$k^*$, exact ties only", "mean $R$ at $k^*$", "closest return"],
    [
        [name, beta, *(column.sel(momentum=beta).item() for column in columns)]
        for name, run in runs.items()
        for columns in [(k_star[name], half_period(run, tie=0), peak[name], closest[name])]
        for beta in momenta
    ],
    formats=["", "g", "g", "g", ".3f", ".3f"],
    caption="""The fourth column takes the paper's rule literally. If it differs from the third, two
    lags were within 0.01 and noise chose between them.""",
)

high_lags = np.array([lags.sel(momentum=momenta[2:]) for lags in k_star.values()])
claim(
    "nsd-longer-waves",
    reproduced((high_lags > 1).all()),
    rf"Both have $k^*=1$ up to $\beta=0.5$, and from 0.9 on it lies between {high_lags.min():g} and {high_lags.max():g}.",
)
on_cycles = np.concatenate([peak[name][closest[name] < 0.2] for name in runs])
claim(
    "nsd-eq3",
    reproduced((on_cycles > 0.85).all()),
    f"""In the {len(on_cycles)} runs of Signum and Muon that come close to repeating, its mean at $k^*$ is at least {on_cycles.min():.2f}.
    The converse fails: a high ratio at one lag does not prove a cycle.""",
)
returns = [closest[name].sel(momentum=0.99).item() for name in runs]
claim(
    "nsd-limit-cycles",
    reproduced(max(returns) < 0.2),
    rf"""On a cycle, the flip ratio returns to 0 at some lag. At $\beta=0.99$, over the lags 2 to 12, it gets no lower than
    {returns[0]:.2f} for Signum and {returns[1]:.2f} for Muon. The best return of any longer wave is {nearest}.""",
)
lag, flips = (values["Signum"].sel(momentum=0.99).item() for values in (k_star, peak))
claim(
    "nsd-fig6-lag",
    reproduced(lag == 3 and np.isclose(flips, 0.92, rtol=0.25)),
    f"We find $k^*={lag:g}$, with a mean flip ratio of {flips:.2f}.",
)
lags = k_star["Muon"].sel(momentum=[0.9, 0.99]).values
claim(
    "nsd-fig7-lags",
    reproduced((lags == [2, 6]).all()),
    f"We find {lags[0]:g} and {lags[1]:g}. Such lags can change with rounding.",
)

# %% [markdown]
# Up to $\beta = 0.5$ both optimisers alternate, and from 0.9 on both have $k^* > 1$. So the wave does
# lengthen at high momentum, as the paper says. Among those longer waves, the nearest to a true cycle has a return of {eval}`quote("lags-nearest")`.
#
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
show(
    figures.at_half_period(signum, k_star["Signum"]),
    caption=r"""**Signum at $\eta = 10^{-3}$.** With $\beta \le 0.5$ the loss stops falling altogether.
    The runs with more momentum go on, and end close to each other. All but the sharpness ratio are
    means over blocks of steps.""",
    alt="Four panels against the step. Two loss curves go flat early, and three fall about ten times "
    "lower. The sharpness ratios scatter about one, and the flip ratios are near one.",
)

# %% tags=["hide-input"]
tail_loss = {name: tail(run.loss, 0.1).mean("step") for name, run in runs.items()}
plain, heavy = (signum.loss.sel(momentum=beta) for beta in (0, 0.99))
signum_gain = (tail_loss["Signum"].sel(momentum=0) / tail_loss["Signum"].sel(momentum=0.99)).item()
by_last_step = tail(plain / heavy, 0.1)
moving = signum.flip_ratio.sel(momentum=[0, 0.5], lag=2) > 1e-4
stalled_at, half_stalled_at = (signum.step.where(moving).max("step") + 1).values.astype(int)

assert 8 < signum_gain < 22 and by_last_step.max() > 1.5 * by_last_step.min()
# When a run falls into the trap depends on rounding. Once there, it stays.
stalls = max(stalled_at, half_stalled_at) < 7000
assert stalls and np.isclose(plain[7000], plain[7998], rtol=1e-3)
quote("lags-stalled", stalled_at, ",")
quote("lags-signum-gain", signum_gain, ".0f")
quote("lags-least-gain", by_last_step.min().item(), ".0f")
quote("lags-most-gain", by_last_step.max().item(), ".0f")

ends = tail_loss["Signum"].sel(momentum=[0, 0.99]).values
claim(
    "nsd-signum-gain",
    reproduced(np.log10(signum_gain).round() == 1),
    rf"At $\beta=0.99$, the mean loss of the last 800 steps is {signum_gain:.0f} times lower.",
)
claim(
    "nsd-fig6-gain",
    reproduced(np.isclose(signum_gain, 28, rtol=0.25)),
    f"""Over the last 800 steps the mean losses are {ends[0]:.4f} and {ends[1]:.5f}, a gain of {signum_gain:.0f}. A single one of
    those steps gives anything from {by_last_step.min():.0f} to {by_last_step.max():.0f}.""",
)
claim(
    "book-sign-stall",
    reproduced(stalls),
    rf"""From step {stalled_at:,} of 8,000, its gradient repeats every two steps, to four digits. With $\beta=0.5$ it does from
    step {half_stalled_at:,}.""",
)

# %% [markdown]
# The flat loss is more than a slow descent. From step {eval}`quote("lags-stalled")` on, SignGD's gradient
# repeats every two steps, to four digits. It hops between two points, with no progress at all, just as in
# [the rotated valley's trap](#rotated-valley). The run with $\beta = 0.5$ is caught in the same way.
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
    figures.at_half_period(muon, k_star["Muon"]),
    caption=r"""**Muon at $\eta = 10^{-2}$**, our version of the paper's Figure 7. It oscillates as
    Signum does, but its five losses end within a small factor of each other.""",
    alt="The same four panels for Muon. The five loss curves fall together and end within about a "
    "factor of two of each other.",
)

# %% tags=["hide-input"]
muon_gains = tail_loss["Muon"].sel(momentum=0) / tail_loss["Muon"]
assert 1.1 < muon_gains.max() < 2 and muon_gains.sel(momentum=0.99) < 1.05
assert tail_loss["Muon"].sel(momentum=0) < tail_loss["Signum"].sel(momentum=0) / 3
quote("lags-muon-gain", muon_gains.max().item(), ".2f")
quote("lags-muon-best", muon_gains.idxmax().item(), "g")
quote("lags-muon-heavy", muon_gains.sel(momentum=0.99).item(), ".2f")
claim(
    "nsd-muon-gain",
    reproduced(muon_gains.max() < signum_gain / 3),
    f"Its best gain is {muon_gains.max():.1f}, against Signum's {signum_gain:.0f}.",
)
claim(
    "nsd-fig7-gain",
    reproduced(np.isclose(muon_gains.max(), 1.2, rtol=0.25)),
    rf"""The paper does not say at which momentum. Our best is {muon_gains.max():.2f}, at $\beta={muon_gains.idxmax():g}$. At 0.99 the
    gain is {muon_gains.sel(momentum=0.99):.2f}.""",
)

# %% [markdown]
# Muon's best gain in the tail mean is {eval}`quote("lags-muon-gain")`, at a momentum of
# {eval}`quote("lags-muon-best")`. At $\beta = 0.99$ it is {eval}`quote("lags-muon-heavy")`, and a gain below 1 means
# harm. The momentum that suits Signum does not help here. Muon has less to gain, since without momentum it already ends far
# below SignGD, each at the paper's step size. That step is constant, and it matters: with [a tuned, decaying step](#mechanism-rival),
# [PyTorch's own Muon](#mechanism-muon) gains more.
#
# ### Why so little?
#
# Write a layer's gradient as $G = U\Sigma V^\top$, its singular value decomposition. Muon steps against
# the *polar factor* $UV^\top$, which keeps the singular directions and forgets their sizes. Here it is
# for the middle layer, at the end of Muon's run without momentum.

# %%
trained = teacher_student()
weights = torch.tensor(muon.weights.sel(momentum=0).values)
torch.nn.utils.vector_to_parameters(weights, trained.model.parameters())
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
# $G_\pm = a\,u_1v_1^\top \pm c\,u_2v_2^\top$ and $a, c > 0$. Then the mean of the two polar factors is
# $u_1v_1^\top$, however large the oscillation $c$ is.
# :::
#
# The polar factor of an invertible $G$ is the one orthogonal $O$ for which $O^\top G$ is symmetric and positive
# definite. sympy checks that $O_\pm = u_1v_1^\top \pm u_2v_2^\top$ is orthogonal, and that $O_\pm^\top G_\pm$ is
# $V \operatorname{diag}(a, c) V^\top$, for all rotations $U = (u_1, u_2)$ and $V = (v_1, v_2)$ of the plane.

# %%
a, c, left_angle, right_angle = sympy.symbols("a c phi psi", positive=True)
U, V = (sympy.rot_givens(1, 0, angle, dim=2) for angle in (left_angle, right_angle))
for side, mark in (1, "+"), (-1, "-"):
    polar, G, right = (sympy.MatrixSymbol(name, 2, 2) for name in (f"O_{mark}", f"G_{mark}", "V"))
    names = {polar: U * sympy.diag(1, side) * V.T, G: U * sympy.diag(a, side * c) * V.T, right: V}
    display(
        identity(polar.T * polar, sympy.eye(2), where=names),
        identity(right.T * polar.T * G * right, sympy.diag(a, c), where=names),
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
    mean_step = sum(ball.oracle([h + side * oscillation])[0] for side in (1, -1)) / 2
    return -((h * mean_step).sum() / ball.dual([h])).item()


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
    "proved",
    f"""sympy checks it in the plane, and larger matrices are argued in prose. Against a random oscillation of rank one,
    Muon keeps {min(shares["Muon"]):.0%} of its progress or more.""",
)

# %% [markdown]
# Muon keeps at least {eval}`quote("lags-muon-share")` of its progress. That leaves momentum little to win
# back, which fits the paper's suggestion that the polar factor already does some of its work.
#
# It is a partial explanation. The network's oscillation is only nearly of rank one, and its other
# directions reverse too. Against an oscillation of full rank, [Muon is no better off](#normalised-descent)
# than the others.
#
# ## Do the ratios reach 1?
#
# The paper expects the sharpness ratio $S_t$ and the buffer ratio $B_t$ to approach 1 in every norm. We
# add the stability ratio $S^m_t$, which [is 1 on NormGD's two-cycle](#edge-of-stability) for every $\beta$.

# %% tags=["hide-input"]
rows, swings = [], []
for name, run in runs.items():
    B = buffer_ratio(run.momentum, run.gradient_norm, run.momentum_norm, k_star[name])
    S, stability = (
        tail(ratio).median("probe") for ratio in (run.sharpness_ratio, run.stability_ratio)
    )
    low, middle, high = tail(B).quantile([0.1, 0.5, 0.9], "step")
    alternating = k_star[name] == 1
    assert all((abs(ratio[alternating] - 1) < 0.2).all() for ratio in (S, stability, middle))
    assert ((S > 1 / 3) & (S < 3)).all() and (stability[~alternating] < 0.8).all()
    swings += list((high / low)[~alternating].values)
    columns = [column.values for column in (k_star[name], S, stability, middle)]
    spreads = [f"{lo:.2f} to {hi:.2f}" for lo, hi in zip(low.values, high.values, strict=True)]
    rows += [[name, *row] for row in zip(momenta, *columns, spreads, strict=True)]

assert min(swings) > 1.3
table(
    ["", r"$\beta$", "$k^*$", "$S_t$", "$S^m_t$", "$B_t$", "$B_t$, middle 80%"],
    rows,
    formats=["", "g", "g", ".2f", ".2f", ".2f", ""],
    caption="Medians over the late half of each run.",
)
claim(
    "nsd-buffer-limit",
    reproduced(max(swings) < 1.15 / 0.85),
    f"""It settles near 1 where $k^*=1$. On the longer waves, the middle 80% of its late values span a factor of
    {min(swings):.1f} to {max(swings):.1f}.""",
)

# %% [markdown]
# Where $k^* = 1$, all three are near 1, so the picture of a two-cycle carries over to both norms.
#
# On the longer waves it does not. $S_t$ stays of order 1, but the stability ratio is well below 1: as far as our
# lower bound on the sharpness can tell, these runs oscillate without meeting the criterion for a two-cycle.
#
# And $B_t$ keeps swinging. Its factor
# $(1-\beta^k)/(1+\beta^k)$ is only [the peak response to a square wave](#normalised-descent), so
# $B_t$ has no limit to reach.
#
# ## What to take away
#
# - At the paper's constant step sizes its contrast holds: momentum is worth an order of magnitude to Signum, and little to Muon.
# - Signum's gain is the escape from a trap. Without enough momentum, it stops on a two-cycle.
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
    dual = Ball([first], norm).dual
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
