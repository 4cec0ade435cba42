# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# (flow)=
# # Without steps, no acceleration
#
# On [the teacher–student network](edge_of_stability.py#edge-of-stability), momentum cut the loss many times over. Did it find a better
# path downhill, or did it only repair the damage that long steps do?
#
# There is a clean way to tell: take the steps away. Shrink the step size $\eta$, and raise the momentum $\beta$ so that
# the buffer's **memory** $\tau = \eta/(1-\beta)$, the length of path that it averages over, stays the same. The steps
# melt into a smooth curve, **the flow**. Try it in [the valley](normgd_valley.py#normgd-valley). (This $\tau$ has nothing to do with the one in $D_\tau$.)

# %% tags=["hide-input"]
from functools import partial

import numpy as np
import sympy
from IPython.display import display
from sympy import And, Derivative, Equivalent, Limit, Matrix, exp, sqrt

from nsdm_book.presentation.cache import cached
from nsdm_book.presentation.claims import claim, corrected, proved, reproduced
from nsdm_book.presentation.figures import flow as figures
from nsdm_book.presentation.page import quote, show
from nsdm_book.presentation.proofs import identity, inequality
from nsdm_book.presentation.recorded import current, live_note, recorded_note
from nsdm_book.presentation.sliders import Choice, explore
from nsdm_book.presentation.statements import stated
from nsdm_book.subjects import valley
from nsdm_book.subjects.flow import FlowError, as_problem, energy_drift, flow
from nsdm_book.subjects.recording import run_live, settings

unit_valley = partial(valley.valley_loss, L=1, b=1)
flows = [
    flow(as_problem(unit_valley, [2, 0]), memory, np.linspace(0, 160, 161), keep_weights=True)
    for memory in (8, 16, 40)
]
explore(
    partial(figures.lanes, flows),
    eta=Choice([0.25, 0.5, 1, 2, 4, 5, 6.4, 8], start=8, label=r"step size $\eta$"),
    caption=r"**Momentum wins only while the steps are long.** Runs with three memories go down the valley $x^2/2 - y$, seen from above, each along a path of length 160. At $\eta = 8$, more momentum gets the red dot further. Lower $\eta$: every run settles on its flow (dashed), and the three flows finish level.",
    alt="Three lanes of a valley. With long steps the top two paths zigzag and fall behind; with short steps all three follow smooth dashed curves and end at the same place.",
)

# %% [markdown]
# This chapter derives the flow, proves that picture, and then repeats the experiment on the network. That is section
# B.3 and Figure 5 of {cite}`nsd2026`.
#
# ## The limit of small steps
#
# NormGD-M is Eq. {eq}`eq-nsd-1` in the Euclidean norm. Let each step take a time $\eta$, so that the weights $\theta$
# move at speed 1 and **time is the length of the path**. As $\eta \to 0$ with $\beta = 1 - \eta/\tau$, the weights and
# the buffer $m$ follow
#
# $$
# \begin{aligned}
# \tau\, \dot m &= \nabla f(\theta) - m, \\
# \dot\theta &= -m/\lVert m \rVert,
# \end{aligned}
# $$ (eq-nsd-5)
#
# where $f$ is the loss and a dot is a derivative in time. The buffer chases the gradient with a lag $\tau$, and the
# weights move against the buffer. Of $\eta$ and $\beta$, only $\tau$ is left.
#
# To see why, divide one step's changes $\Delta m$ and $\Delta\theta$ by $\eta$, and take the limit. We give sympy two
# coordinates, and write $g$ for the gradient; further coordinates only add terms under the root.

# %%
eta, tau, t = sympy.symbols("eta tau t", positive=True)
m, g = Matrix(sympy.symbols("m_1 m_2", real=True)), Matrix(sympy.symbols("g_1 g_2", real=True))
dm, dtheta = sympy.symbols(r"\Delta{m_1} \Delta\theta_1")


def step(beta):
    """Eq. 1: the changes of the buffer and of the weights."""
    m_next = beta * m + (1 - beta) * g
    return m_next - m, -eta * m_next / m_next.norm()


names = dict(zip([dm, dtheta], [change[0] for change in step(1 - eta / tau)], strict=True))
display(
    identity(dm / eta, (g[0] - m[0]) / tau, names),
    identity(Limit(dtheta / eta, eta, 0), -m[0] / m.norm(), names),
)

# %% [markdown]
# The first line is exact at every $\eta$, but the second needs the limit. The reason is the order of work: a step
# updates the buffer *first*, and then moves along the *new* buffer.
#
# :::{admonition} A correction
# :class: note
#
# The paper calls NormGD-M the forward Euler method for Eq. {eq}`eq-nsd-5`. Forward Euler would move along the *old*
# buffer. NormGD-M is the **semi-implicit** Euler method. Both have the same limit, so the paper's experiment stands,
# but they are far from the same optimiser.
# :::
#
# The valley shows how far. Near its floor, with $\rho = \eta L/b$ as in [the stable window](stable_window.py#stable-window), each
# method multiplies the sideways position $z$ and buffer $p$ by a $2 \times 2$ matrix. It is stable when
# $|\det| < 1$ and $|\operatorname{trace}| < 1 + \det$, and z3 decides where that is.

# %%
z, p, beta = sympy.symbols("z p beta", real=True)
rho = sympy.Symbol("rho", positive=True)
z_next, p_next, *_ = valley.step(z, p, 1, rho, beta)
z_forward = z - rho * p / sqrt(1 + p**2)  # moves along the old buffer


def stable(z_next):
    J = Matrix([z_next, p_next]).jacobian([z, p]).subs({z: 0, p: 0})
    det, trace = J.det().expand(), J.trace().expand()
    return And(abs(det) < 1, abs(trace) < 1 + det)


momenta = [beta >= 0, beta < 1]
checked = [
    inequality(Equivalent(stable(z_next), rho < valley.stability_threshold(beta)), momenta),
    inequality(Equivalent(stable(z_forward), rho < 1), momenta),
]
display(*checked)

# %% tags=["remove-input"]
claim(
    "nsd-forward-euler",
    corrected(*checked),
    r"""It is the semi-implicit method, which moves along the new buffer. z3 shows that forward Euler is stable on
    the valley's floor only for $\rho<1$, whatever the momentum.""",
)

# %% [markdown]
# The first line is NormGD-M, and its window widens without bound as $\beta \to 1$. The second is forward Euler, whose
# window is $\rho < 1$ whatever the momentum. With forward Euler there would be no stable window to write about.
#
# ## The start is singular
#
# A run begins with $m = 0$, where $-m/\lVert m \rVert$ is $0/0$. The paper does not say what its solver does there. The
# usual remedy, a small number added to the denominator, would change the equation: the weights would slow down
# whenever the buffer is small, which it is for most of training.
#
# No remedy is needed. In the first instant the gradient is still $g$, so the buffer fills as $m = (1 - e^{-t/\tau})\,g$.
# It is short, but it has a direction.

# %%
filling = (1 - exp(-t / tau)) * g
display(
    identity(tau * Derivative(filling[0], t), g[0] - filling[0]),
    identity(Limit(filling[0] / t, t, 0), g[0] / tau),
)

# %% [markdown]
# So $m/t \to g/\tau$, and the flow leaves along $-g/\lVert g \rVert$, exactly as the first step of NormGD-M does. Our
# solver takes that value at $m = 0$, and Eq. {eq}`eq-nsd-5` as it stands everywhere else.
#
# ## The flow has no edge of stability
#
# Think of $\tau \lVert m \rVert$ as the energy of motion, and of the loss as height. Their sum can only fall.
#
# :::{prf:proposition} The flow loses energy
# :label: flow-energy
# :nonumber:
#
# Along Eq. {eq}`eq-nsd-5`, on any smooth loss and wherever $m \ne 0$,
#
# $$
# \begin{aligned}
# &\frac{d}{dt} \bigl( f(\theta) + \tau \lVert m \rVert \bigr) \\
# &= -\lVert m \rVert .
# \end{aligned}
# $$ (flow-energy-law)
# :::
#
# Whatever the loss gains or loses by a move, the buffer takes the opposite, and only the buffer's own decay remains.

# %%
dE = sympy.Symbol(r"\frac{d}{dt}(f + \tau\|m\|)")
theta_dot, m_dot = -m / m.norm(), (g - m) / tau
chain_rule = g.dot(theta_dot) + tau * Matrix([m.norm()]).jacobian(m).dot(m_dot)
falls = identity(dE, -m.norm(), {dE: chain_rule})
falls

# %% tags=["remove-input"]
f, E = sympy.symbols("f E")
rates = {f: g.dot(theta_dot), **dict(zip(m, m_dot, strict=True))}
in_time = sympy.Lambda(E, sum(Derivative(E, part) * rate for part, rate in rates.items()))
stated("flow-energy", r"m \ne 0", {r"\frac{d}{dt}": in_time, r"f(\theta)": f, "m": m}, falls)
claim(
    "book-flow-energy",
    proved("flow-energy"),
    r"sympy checks, in two coordinates, that $f+\tau\|m\|$ falls at the rate $\|m\|$.",
)

# %% [markdown]
# The flow can therefore never return to a state that it has left. It may overshoot and ring, but it has no cycles, at
# any sharpness. In the valley, this settles the race.
#
# :::{prf:proposition} In the valley, every memory is equally fast
# :label: flow-valley
# :nonumber:
#
# On $f = Lx^2/2 - by$, from $(x_0, 0)$ and $m = 0$, for every $\tau > 0$ and every time $T$,
#
# $$
# T - \frac{L x_0^2}{2b} \le y(T) \le T .
# $$ (flow-valley-bound)
# :::
#
# :::{admonition} Argued in prose
# :class: prose
#
# The upper bound holds because the speed is 1. For the lower one, integrate Eq. {eq}`flow-energy-law` and drop the term
# $Lx(T)^2/2 \ge 0$:
#
# $$
# \begin{aligned}
# b\, y(T) \ge{} &\tau \lVert m(T) \rVert + \int_0^T \lVert m \rVert\, dt \\
# &- \tfrac12 L x_0^2 .
# \end{aligned}
# $$
#
# The gradient along the floor is always $-b$, so that part of the buffer has length $b(1 - e^{-t/\tau})$, and
# $\lVert m \rVert$ is at least as large. With it in place of $\lVert m \rVert$, the first two terms add up to $bT$.
# So the loss has fallen by at least $bT$ at the point $(x, y)$ that the flow has reached.
# :::

# %%
b, T = sympy.symbols("b T", positive=True)
along = b * (1 - exp(-t / tau))
least = tau * along.subs(t, T) + sympy.Integral(along, (t, 0, T))
L, x0, x, y = sympy.Symbol("L", positive=True), *sympy.symbols("x_0 x y", real=True)
loss = L * x**2 / 2 - b * y
keeps_up = inequality(
    T - L * x0**2 / (2 * b) <= y, given=[loss.subs({x: x0, y: 0}) - loss >= b * T]
)
display(identity(least, b * T), keeps_up)

delays = [float(run.time[-1] - run.weights[-1, 1]) for run in flows]
assert all(0 < delay < 2**2 / 2 for delay in delays)

# %% tags=["remove-input"]
quote("flow-delay", max(delays), ".2f")
stated(
    "flow-valley",
    {"f": loss, "y(T)": y},
    keeps_up,
    r"(x_0, 0), m = 0, \tau > 0",
    keeps_up,
    r"y(T) \le T",
)
claim(
    "book-flow-valley",
    proved("flow-valley"),
    "sympy checks the integral on which the bound rests, and z3 the last step. The rest is argued in prose, from the energy law.",
)

# %% [markdown]
# In the opening figure $L = b = 1$ and $x_0 = 2$, so no flow may end more than 2 short of 160. The worst ends
# {eval}`quote("flow-delay")` short. The flow already has full speed, which leaves nothing for momentum to gain. Neither
# proposition is in the paper, and neither has been peer reviewed.
#
# ## NormGD-M converges to the flow
#
# On a network the flow has to be solved numerically, and not by Euler's method, which would bring the steps back.
# `flow` uses an adaptive Runge–Kutta method of order five, with the paper's tolerances: $10^{-6}$ relative and $10^{-8}$
# absolute. Ours is SciPy's Dormand–Prince pair, and the paper's is Tsitouras's pair of the same order.
#
# The next cell runs the whole experiment at a small scale, on the teacher–student network. It solves the flow, runs NormGD-M at five step sizes with
# the same $\tau$, and measures how far apart the weights end.

# %%
live = cached(run_live, "flow")
small = live.distance.sel(lr=slice(None, 4e-3))
rates = np.polyfit(np.log(small.lr), np.log(small.transpose("lr", "tau")), 1)[0]
assert np.allclose(rates, 1, atol=0.05)

# %% tags=["hide-input"]
jump = live.sel(tau=0.008)
assert jump.flip_ratio[-1] > 10 * jump.flip_ratio[-2] and jump.distance[-1] > 5 * jump.distance[-2]
quote("flow-rate-short", rates[0], ".3f")
quote("flow-rate-long", rates[1], ".3f")
show(
    figures.convergence(live),
    caption=rf"**Half the step, half the error.** The Euclidean distance between the weights of NormGD-M and of the flow at $T = {settings(live)['end']:g}$, on the network.",
    alt="On logarithmic axes, two lines of slope one, parallel to a dashed guide. The last point of one line lies far above it.",
)
live_note(f"{settings(live)['samples']} samples, one seed")
claim(
    "nsd-eq5",
    reproduced(np.allclose(rates, 1, atol=0.05)),
    rf"""sympy takes the limit of one step. On the network, the distance to the flow shrinks as a power of $\eta$, with
    the exponents {rates[0]:.2f} and {rates[1]:.2f} at two memories.""",
)

# %% [markdown]
# Up to $\eta = 0.004$ the fitted slopes are {eval}`quote("flow-rate-short")` and {eval}`quote("flow-rate-long")`: the
# error is of first order, as an Euler method's should be. The one point off its line is plain NormGD
# ($\eta = \tau$, so $\beta = 0$), which has already begun to zigzag.
#
# ## The network's flow
#
# Now the full experiment, on the same network with all 4,096 samples. The paper matches its step $\eta = 0.008$ at
# $\beta = 0, 0.5, 0.8, 0.9$ and $0.95$ with five memories $\tau = \eta/(1-\beta)$, and solves to $T = 20$, the length of
# 2,500 steps. We add the two memories that it leaves out of its figure, for $\beta = 0.99$ and $0.995$.
#
# This is too slow for every build, so the figures from here on are recorded, by the code that ran above.

# %%
recorded = current("flow")
five = [0.008, 0.016, 0.04, 0.08, 0.16]
final = recorded.sel(lr=8e-3).isel(time=-1)
band, stepped = final.loss.sel(tau=five), final.stepped_loss.sel(tau=five)

assert band.max() / band.min() < 1.5 and stepped.max() / stepped.min() > 5
assert band.idxmin() == 0.008
assert (final.stepped_loss > band.max()).all()

# %% tags=["hide-input"]
width, gaps = band.max() / band.min(), stepped / band
omitted = final.loss.sel(tau=[0.8, 1.6]) / band.median()
quote("flow-width", width, ".2f")
quote("flow-stepped-width", stepped.max() / stepped.min(), ".1f")
quote("flow-gradients", int(final.gradients[0]), ",")
show(
    figures.band(recorded, five),
    caption=rf"**The paper's Figure 5, and the steps beside it.** Left: the flows with the five short memories nearly coincide, and the two long ones are worse. Right: with steps (filled dots), momentum lowers the final loss. Without them (open dots), it does not. The grey band holds the five short memories' flows, and spans a factor of {width:.2f} (the paper has 1.4). At $\beta = 0$ and 0.95, the steps end {gaps[0]:.0f} and {gaps[-1]:.1f} times above their flows (the paper has 16 and 3).",
    alt="Left: five loss curves in a narrow bundle, with two above it. Right: the final loss against the memory falls steeply for the discrete runs, and is flat and then rises for the flow, which lies below them.",
)
recorded_note(recorded)

# %% [markdown]
# Across the paper's five memories, the final loss varies by a factor of {eval}`quote("flow-stepped-width")` with steps,
# and of {eval}`quote("flow-width")` without them. Of the flows, the one with the shortest memory ends lowest.
#
# The flow is a yardstick, not a better optimiser. The comparison is at equal length of path, and that flow took
# {eval}`quote("flow-gradients")` gradients where NormGD took 2,500.
#
# Follow one memory through time to see when the steps begin to cost.

# %% tags=["hide-input"]
explore(
    partial(figures.parting, recorded),
    tau=Choice(recorded.tau.values.tolist(), label=r"memory $\tau$"),
    caption=r"**The steps follow the flow, until they do not.** NormGD-M at $\eta = 0.008$ keeps to its flow at first, and falls behind once it oscillates. More momentum puts that moment off, and at $\tau = 1.6$ it never comes: that run is slow because its flow is.",
    alt="The loss of a discrete run and of its flow against time, and their ratio. They agree at first and then part, later for a longer memory.",
)
recorded_note(recorded)

# %% [markdown]
# If the steps are to blame, then shorter steps at the same $\tau$ should close the gap, and close it as the oscillation
# stops. The flip ratio $R$ of Eq. {eq}`eq-nsd-3` tells us when: it is 1 for a gradient that reverses at every step.

# %% tags=["hide-input"]
refined = recorded.sel(tau=[0.008, 0.16])
gap = (refined.stepped_loss / refined.loss).isel(time=-1)
short, long = (refined.sel(tau=memory) for memory in (0.008, 0.16))
assert (gap.diff("lr") > 0).all() and gap.sel(tau=0.16, lr=1e-3) < 1
assert long.flip_ratio.sel(lr=1e-3) < 0.1 and short.flip_ratio.min() > 0.8
quote("flow-gap-long", gap.sel(tau=0.008)[-1], ".0f")
quote("flow-gap-short", gap.sel(tau=0.008)[0], ".1f")
show(
    figures.refinement(refined),
    caption=r"**Shorter steps give the loss back.** NormGD-M at two fixed memories, with the step halved four times from 0.008. Left: the final loss comes down towards the flow's (dashed). Right: the flip ratio, averaged over the second half of the run.",
    alt="As the step size shrinks, the final loss falls to a dashed line and the flip ratio falls from one.",
)
recorded_note(recorded)

# %% [markdown]
# With $\tau = 0.16$, the oscillation has stopped by $\eta = 0.001$, and the gap is gone. With $\tau = 0.008$, even the
# shortest step still zigzags, but the loss has come down from {eval}`quote("flow-gap-long")` times the flow's to
# {eval}`quote("flow-gap-short")` times.
#
# One thing is odd. The orange curve levels off a little *below* the flow that it should converge to.
#
# ## Can we trust the solver?
#
# A solver takes steps too, and could have an edge of stability of its own. Eq. {eq}`flow-energy-law` lets us check:
# $f + \tau\lVert m \rVert + \int \lVert m \rVert\, dt$ is constant on the exact flow, so any drift in it is the solver's
# doing. We take the flow with $\tau = 0.16$, and solve it again with both tolerances ten times tighter.

# %%
tight = current("flow", "tight").sel(tau=0.16)
drift, tight_drift = (abs(energy_drift(run)).max("time") for run in (long, tight))
excess = long.loss[-1] / tight.loss[-1] - 1
mismatch = abs(long.stepped_loss.sel(lr=5e-4)[-1] / tight.loss[-1] - 1)

assert tight_drift < drift / 100 and 0.1 < excess < 0.3
assert mismatch < 0.005  # NormGD-M at its shortest step agrees with the tighter solution

# %% tags=["hide-input"]
assert energy_drift(recorded).sel(tau=five).max("time").idxmax() == band.idxmax()
quote("flow-excess", excess, ".0%")
quote("flow-mismatch", mismatch, ".2%")
quote("flow-drift-gain", drift / tight_drift, ".0f")
quote("flow-tight-cost", tight.gradients[-1] / long.gradients[-1] - 1, ".0%")
quote("flow-tight-width", tight.loss[-1] / band.min(), ".2f")
show(
    figures.solver_check(long, tight),
    caption=r"**At the paper's tolerances, the solver rings.** The flow with $\tau = 0.16$, solved twice. Left: late in the run both solutions swing across the valley, but the looser one swings far wider. Right: the energy for those swings comes from the solver.",
    alt="Two solutions agree at first. Later the gradient norm of the looser one rises far above that of the tighter one, and its energy drifts upward while the tighter one's stays level.",
)
recorded_note(tight)
claim(
    "book-solver-rings",
    reproduced(excess > 10 * mismatch and tight_drift < drift / 10),
    rf"""At $\tau=0.16$ it raises the final loss by {excess:.0%}. With tolerances ten times tighter, the loss is within
    {mismatch:.2%} of that of very short steps.""",
)

# %% [markdown]
# The solver does have an edge. Late in training the buffer is tiny and turns quickly, and the solver lengthens its step until it
# excites a swing as large as the tolerances allow. That raises the final loss by {eval}`quote("flow-excess")`. The tighter
# tolerances cut the drift {eval}`quote("flow-drift-gain")`-fold, for only {eval}`quote("flow-tight-cost")` more gradients.
#
# That explains the orange curve: NormGD-M at its shortest step ends within {eval}`quote("flow-mismatch")` of the tighter
# solution's loss. The error was the solver's.
#
# The error is too small to matter beside the gap to the long steps, but it is a large part of the band. The flow at the
# top of the band is the one that gained most energy. And solved more tightly, the flow with $\tau = 0.16$ ends at only
# {eval}`quote("flow-tight-width")` times the shortest memory's loss. So the true band is probably narrower than the one we
# measure, which would strengthen the paper's point. We tightened only this one flow, and cannot tell whether the paper's
# solver rang too.
#
# ## Why a long memory does harm
#
# The two long memories end well above the band, as in the paper. It puts that down to buffers that have not settled by
# $T$. What keeps them unsettled? It is not their start, which a buffer forgets as $e^{-t/\tau}$: $T = 20$ is 25 and 12.5 of those memories.

# %% tags=["hide-input"]
swing = (recorded.gradient_norm / recorded.momentum_norm).sel(time=slice(4, 8)).median("time")
assert (swing.sel(tau=five) < 1.1).all() and (swing.sel(tau=[0.8, 1.6]) > 3).all()
assert (omitted > 2).all()
quote("flow-swing", swing.sel(tau=1.6), ".0f")

# %% [markdown]
# It is overshoot. Between $t = 4$ and $8$ the five short memories run along the floor, with a gradient as
# long as their buffer. At $\tau = 1.6$ the gradient is typically {eval}`quote("flow-swing")` times longer: the flow is still
# swinging from wall to wall, and spends its length on that.
#
# ## What to take away
#
# - As $\eta \to 0$ at a fixed memory $\tau = \eta/(1-\beta)$, NormGD-M converges to the flow, with an error of order $\eta$.
# - The flow only loses energy, so it has no edge of stability. In the valley it has full speed at every memory.
# - A solver can feed a swing that the flow would damp. The energy law shows when.
# - On the network, a short memory does not help the flow, and a long one harms it. The paper's
#   conclusion holds: **momentum finds no better path. It wins back part of what long steps lose.**
#
# These numbers come from one seed. [A later chapter](settings.py#settings) tries other seeds and sizes, where the band can be much wider and the conclusion still holds.
# [The next chapter](signum_muon.py#signum-muon) puts the steps back, and changes the norm.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
#
# The paper also writes the limit with $\beta = e^{-\eta/\tau}$. Does that give the same flow? And what would be left
# of $\tau$ if $\beta$ stayed fixed as $\eta \to 0$?
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# It gives the same flow, though the buffer's equation now needs the limit too. With $\beta$ fixed,
# $\tau = \eta/(1-\beta) \to 0$: the buffer equals the gradient, and every momentum gives the one flow
# $\dot\theta = -\nabla f / \lVert \nabla f \rVert$.
# :::

# %% tags=["solution"]
names = dict(zip([dm, dtheta], [change[0] for change in step(exp(-eta / tau))], strict=True))
display(
    identity(Limit(dm / eta, eta, 0), (g[0] - m[0]) / tau, names),
    identity(Limit(dtheta / eta, eta, 0), -m[0] / m.norm(), names),
)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
#
# At a fixed $\tau$, how small must $\eta$ be for the valley's floor to be stable? Predict where the top lane of the
# opening figure stops zigzagging.
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# With $\beta = 1 - \eta/\tau$, the threshold $2(1+\beta)/(1-\beta)$ is $4\tau/\eta - 2$. It grows as the step shrinks,
# while $\rho = \eta L/b$ falls. With $L = b = 1$ they meet at $\eta = \sqrt{1 + 4\tau} - 1$.
# :::

# %% tags=["solution"]
display(identity(valley.stability_threshold(1 - eta / tau), 4 * tau / eta - 2))
edge = np.sqrt(1 + 4 * 8) - 1
sizes = edge * np.array([0.98, 1.02])
assert valley.attractor(sizes, 1 - sizes / 8, 2).period.tolist() == [1, 2]
print(f"With τ = 8 the zigzag dies out below η = {edge:.2f}.")

# %% [markdown]
# :::{admonition} Exercise 3
# :class: exercise
#
# The flow always has speed 1. What does it do at the bottom of the bowl $f = \theta^2/2$, and what does the solver do?
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# It cannot stop, so it rattles across the minimum. As its energy drains, the swings get shorter and quicker, like a
# bouncing ball's, and the solver's steps shrink with them. `flow` watches its own pace, and gives up once it would
# need more than `max_steps` steps. The same happens on a network with so few samples that it can fit them exactly.
# :::

# %% tags=["solution"]
bowl = as_problem(lambda theta: theta[0] ** 2 / 2, [0.05])
try:
    flow(bowl, tau=0.01, times=20, max_steps=10_000)
except FlowError as error:
    print(error)
else:
    raise AssertionError("the solver should have stalled")
