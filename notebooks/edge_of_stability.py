# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# (edge-of-stability)=
# # A network at the edge of stability
#
# In the valley, momentum does two things. It [puts off the oscillation](stable_window.py#stable-window), and it
# [moves faster once the oscillation has begun](average_speed.py#average-speed). Does a neural network behave like a valley?
#
# We repeat the paper's main experiment {cite}`nsd2026` at full length: NormGD-M on a small network, with eight
# momenta and two step sizes. Those runs are [recorded](../book/manual/record.md#manual-record), and a short one [runs live](#edge-live) at the end.

# %% tags=["hide-input"]
from functools import partial

import numpy as np
import sympy
import xarray as xr
from IPython.display import display
from sympy import And, Eq, Equivalent, sqrt, symbols

from nsdm_book.presentation.claims import claim, proved, reproduced
from nsdm_book.presentation.figures import edge_of_stability as figures
from nsdm_book.presentation.markup import span
from nsdm_book.presentation.page import quote, show, table
from nsdm_book.presentation.proofs import identity, inequality
from nsdm_book.presentation.recorded import current, live_note, recorded_note
from nsdm_book.presentation.sliders import Choice, explore
from nsdm_book.presentation.statements import stated
from nsdm_book.subjects import valley
from nsdm_book.subjects.cycles import two_cycle
from nsdm_book.subjects.displacement import dips, growth_exponent
from nsdm_lib import onset, sweep, tail, teacher_student
from nsdm_lib.diagnostics import ratios
from nsdm_lib.plot import four_panels

# %%
copies = {1e-3: current("edge_of_stability", "small_step"), 8e-3: current("edge_of_stability")}
sweeps = {lr: runs.sel(nudge=0, drop=True) for lr, runs in copies.items()}
small, large = sweeps.values()
momenta = large.momentum.values.tolist()

# %% tags=["hide-input"]
for runs in copies.values():
    assert runs.diverged_at.isnull().all() and runs.sharpness_converged.all()
quote("edge-copies", copies[8e-3].sizes["nudge"])

explore(
    partial(figures.one_run, sweeps),
    beta=Choice(momenta[1:], start=0.95, label=r"momentum $\beta$"),
    lr=Choice({"0.001": 1e-3, "0.008": 8e-3}, label=r"step size $\eta$"),
    caption=r"""**The valley's story, in a network.** Right: at some point the gradient starts to reverse at
    every step. Left: at that point the loss slows down. Without momentum (violet) it happens early. More momentum
    puts it off, and ends lower, until the very largest values overdo it.""",
    alt="""Loss and flipping against the step, with and without momentum. The flipping jumps from 0 to 1, later with
    momentum, and the loss with momentum ends lower.""",
)
recorded_note(small)
recorded_note(large)

# %% [markdown]
# The rest of this chapter makes that picture exact, and tests the paper's claims one by one. [The ledger](../book/ledger.md#ledger-nsd) collects the verdicts.
#
# ## What the paper leaves open
#
# A *student* network with layers of 16, 32, 32 and 1 units learns to match a fixed, random *teacher*, by mean squared
# error. Every step uses all the data, so there is no noise for momentum to average away.
#
# The paper says no more than that, and links to no code. These choices are ours:
#
# | left open | our choice |
# | --- | --- |
# | the activation | tanh |
# | the data | 4,096 standard normal inputs |
# | the teacher | the student's shape, with weights from $N(0, 1/\text{fan-in})$ and no biases |
# | the student's start | PyTorch's default |
# | the seed | one, 0 |
#
# We picked the first four because they come close to the losses that the paper reports. So agreement in the *level*
# of the loss is no evidence. The shapes and orderings below were not tuned for, but they come from one seed.
# [A later chapter](settings.py#settings) judges the paper's claims on other seeds and sizes, and [another](mechanism.py#mechanism-seeds) tries other choices.
#
# At the larger step, the runs with $\beta\ge0.99$ are also sensitive to rounding. So each sweep has {eval}`quote("edge-copies")` *copies*, whose starting weights differ by one
# rounding error, as runs on different processors soon do. Figures and tables show the first. What the text says holds for all of them, and a number that
# differs between them is given as a range.
#
# (edge-diagnostics)=
# ## How to see an oscillation in a thousand dimensions
#
# We cannot plot the weights $\theta_t$, so the paper defines a few ratios. They use the gradient $g_t$, the buffer
# $m_{t+1}$ that already includes it, and the optimiser's [dual norm](normalised_descent.py#normalised-descent) $\|\cdot\|_*$. In this chapter
# every norm is the Euclidean length.
#
# **Sharpness** is the largest curvature over the unit ball, $\Lambda_t=\max_{\|d\|\le1} d^\top H_t\, d$, where $H_t$ is the
# Hessian. Here it is the top eigenvalue, and plays the valley's $L$. Gradient descent is stable while its step
# size is below $2/\Lambda_t$, and NormGD's step size is in effect $\eta/\|g_t\|$. So the *sharpness ratio*
#
# $$
# S_t=\frac{\eta\,\Lambda_t}{2\,\|g_t\|_*}
# $$ (eq-nsd-2)
#
# is 1 at the *edge of stability*. The paper expects that with momentum too. We measure $S_t$ at 200 evenly spaced steps, the *probes*.
#
# **The flip ratio** needs no Hessian. It compares the gradient with the one $k$ steps before,
#
# $$
# R_{t,k}=\frac{\|g_t-g_{t-k}\|_*}{\|g_t\|_*+\|g_{t-k}\|_*},
# $$ (eq-nsd-3)
#
# and is 0 if nothing changed and 1 if the gradient has reversed. (The paper looks $k$ steps ahead, which only shifts
# time.) The oscillation's *half-period* is the lag that reverses it best, on average over the second half of the run:
#
# $$
# k^*=\operatorname*{arg\,min}_k\ \bigl|\overline{R_{t,k}}-1\bigr| .
# $$ (eq-nsd-4)
#
# Ties go to the smallest $k$, and we count means within 0.001 as tied.
#
# **The buffer ratio** tests the mechanism itself. Averaging shrinks a gradient that alternates at every step by
# $(1-\beta)/(1+\beta)$, so if that is all the gradient does, then
#
# $$
# B_t=\frac{1-\beta^{k}}{1+\beta^{k}}\,\frac{\|g_t\|_*}{\|m_{t+1}\|_*}
# $$ (edge-buffer)
#
# is 1 at $k=1$. This chapter uses $k=1$, as the paper's Figure 3 does. For longer cycles the paper takes $k=k^*$.
#
# **The displacement** $D_\tau$ at the lag $\tau$ is the mean of $\|\theta_{t+\tau}-\theta_t\|_2$ over the run. On a straight path it is $\tau\eta$.
#
# ### A ratio that allows for momentum
#
# $S_t$ was made for a method without momentum. With it, the step is normalised by the buffer, and the threshold is
# higher by $(1+\beta)/(1-\beta)$ ({prf:ref}`nsd-9`). Putting in both gives what we call the *stability ratio*,
#
# $$
# S^m_t=\frac{1-\beta}{1+\beta}\,\frac{\eta\,\Lambda_t}{2\,\|m_{t+1}\|_*}=S_t\,B_t .
# $$ (edge-stability)
#
# In the valley, with its scaled step $\rho$ and threshold $\rho^*=2(1+\beta)/(1-\beta)$, we know what each ratio should read.
#
# :::{prf:proposition} The ratios in the valley
# :label: edge-ratios
# :nonumber:
#
# On the valley's floor, $S=\rho/2$ and $S^m=\rho/\rho^*$. So while the floor is stable, $S^m<1$, which allows any
# $S<(1+\beta)/(1-\beta)$.
#
# On [the two-cycle](speed_law.py#speed-law), $S^m=1$ exactly. With $\Delta=\rho^2-\rho^{*2}$, the others are $S=1/B=\rho/\sqrt{\Delta+4}$ and
# $R=\sqrt{\Delta/(\Delta+4)}$, which near 1 only for $\rho\gg\rho^*$.
# :::
#
# Recall the valley's [scaled position $z$ and buffer $p$](../book/notation.md#notation). Take units in which the step $\eta$ and the floor's slope are 1, so that $\Lambda=\rho$, $\|g\|=\sqrt{1+z^2}$ and $\|m\|=\sqrt{1+p^2}$. We put the two states into the
# very formulas that the library applies to the network.

# %%
rho, beta = symbols("rho beta", positive=True)
S, Sm, R, B, Delta, rho_star = symbols("S S^m R B Delta rho^*")
names = {rho_star: valley.stability_threshold(beta), Delta: rho**2 - rho_star**2}


def reading(z, p):
    """The ratios while the position alternates between z and −z, and the buffer with it."""
    g, m = sqrt(1 + z**2), sqrt(1 + p**2)
    return names | {
        S: ratios.sharpness_ratio(1, rho, g),
        Sm: ratios.stability_ratio(1, beta, rho, m),
        R: ratios.flip_ratio(2 * z, g, g),
        B: ratios.buffer_ratio(beta, g, m),
    }


floor, cycle = reading(0, 0), reading(*two_cycle(rho, beta)[:2])
oscillating = [beta < 1, rho > rho_star]
readings = [
    identity(S, rho / 2, where=floor),
    identity(Sm, rho / rho_star, where=floor),
    inequality(Equivalent(Sm < 1, (1 + beta) / (1 - beta) > S), given=[beta < 1], where=floor),
    inequality(Eq(Sm, 1), given=oscillating, where=cycle),
    inequality(And(Eq(S, 1 / B), Eq(1 / B, rho / sqrt(Delta + 4))), given=oscillating, where=cycle),
    inequality(Eq(R, sqrt(Delta / (Delta + 4))), given=oscillating, where=cycle),
]
display(*readings)

# %% tags=["remove-input"]
stated("edge-ratios", *readings, r"\rho\gg\rho^*")
claim(
    "book-stability-ratio",
    proved("edge-ratios"),
    "sympy and z3 check both values, on the formulas that the library uses.",
)

# %% [markdown]
# ## How much does momentum gain?
#
# The loss at one step depends on the phase of the oscillation, so we compare means over the last twentieth of each run.

# %%
late = {lr: tail(runs.loss, 0.05).mean("step") for lr, runs in copies.items()}
best = {lr: loss.idxmin("momentum") for lr, loss in late.items()}
gain = {lr: loss.sel(momentum=0) / loss.min("momentum") for lr, loss in late.items()}

for lr, loss in late.items():
    # More momentum is better, by a lot, but only up to a point.
    assert (loss.sel(momentum=slice(0, 0.95)).diff("momentum") < 0).all()
    assert (gain[lr] > 5).all() and (best[lr] < 0.999).all()
assert best[8e-3].max() <= best[1e-3].min()

# %% tags=["hide-input"]
usual = {lr: loss.sel(momentum=0) / loss.sel(momentum=0.95) for lr, loss in late.items()}
for name, lr in ("small", 1e-3), ("large", 8e-3):
    quote(f"edge-best-{name}", span(best[lr], "g"))
    quote(f"edge-gain-{name}", span(gain[lr], ".0f"))
    quote(f"edge-usual-{name}", span(usual[lr], ".0f"))
show(
    figures.final_losses(copies, late),
    caption=r"""**The loss at the end** (the paper's Figure 2, left), with a line for each copy. It falls steadily with momentum, and rises again
    when the buffer's memory becomes too long. The copies part only at the largest momenta.""",
    alt="Late loss against momentum for two step sizes. Both curves fall, then rise at the largest momenta.",
)
recorded_note(small)
recorded_note(large)

# %% [markdown]
# The paper's main finding holds. At $\beta=0.95$ the loss is {eval}`quote("edge-usual-small")` times lower than without momentum at
# the smaller step, and {eval}`quote("edge-usual-large")` times at the larger. The best run gains a factor of
# {eval}`quote("edge-gain-small")` at the smaller step, and {eval}`quote("edge-gain-large")` at the larger. But their curves have sudden drops and jumps, so those two figures
# depend on where one stops.
#
# One detail does not hold in any copy, nor [in our other settings](settings.py#settings). The paper reports that the best momentum is higher at the larger step. Ours is
# {eval}`quote("edge-best-small")` at the smaller step and {eval}`quote("edge-best-large")` at the larger. We will see below
# what goes wrong for the heaviest runs.
#
# ## Does it really go back and forth?
#
# If every second step undoes the one before, the weights are closer after two steps than after one.

# %% tags=["hide-input"]
dipping = {lr: runs.momentum[dips(runs.displacement).all("nudge")] for lr, runs in copies.items()}
far = [runs.displacement.sel(momentum=slice(0.99), tau=[128, 1024]) for runs in copies.values()]
exponents = np.ravel([growth_exponent(D) for D in far])

assert all((D.diff("momentum") > 0).all() for D in far)  # more momentum goes further
assert {0, 0.5, 0.8, 0.9, 0.95} <= set(dipping[8e-3].values)
assert {0, 0.5, 0.8} <= set(dipping[1e-3].values)
assert 0.75 < exponents.min() < exponents.max() <= 1

quote("edge-exponents", span(exponents, ".2f"))
quote("edge-dips-small", dipping[1e-3].max(), "g")
quote("edge-dips-large", dipping[8e-3].max(), "g")
show(
    figures.displacements(sweeps),
    caption=r"""**Distance covered in $\tau$ steps** (the paper's Figure 2, middle and right). The dashed line is a straight
    path. Top: the dips at even lags are the oscillation, which the paper too finds at $\tau=2,4,6$. Bottom: over long lags a drift remains, and it is faster
    with more momentum.""",
    alt="""Displacement against lag. At short lags the curves for small momentum are sawteeth. At long lags all are
    nearly straight, parallel lines, in order of momentum.""",
)
recorded_note(small)
recorded_note(large)

# %% [markdown]
# At the larger step the paper finds dips at $\tau=2,4,6$ for small $\beta$, and so do we, up to $\beta=$ {eval}`quote("edge-dips-large")`.
# It finds nearly straight lines at the smaller step, and so do we. Seen closely they have shallower dips too, up to
# $\beta=$ {eval}`quote("edge-dips-small")`, because those runs also spend most of their time oscillating.
#
# For $\beta\le0.99$, the lags from 128 to 1,024 are longer than the buffer's memory of $1/(1-\beta)$ steps. There the displacement grows as a power of $\tau$, with exponents from {eval}`quote("edge-exponents")`. That is
# nearly linear; a path that bends falls a little short of 1.
#
# ## Do the ratios settle at 1?
#
# The paper's four panels follow the loss and three ratios through training. If a run ends on a two-cycle, all three should end at 1.

# %% tags=["hide-input"]
show(
    four_panels(small, onsets=True),
    caption=r"""**The diagnostics at $\eta=0.001$** (the paper's Figure 4, top). In order of momentum, and in all but the last run, the
    flip ratio jumps to 1, and $S_t$ and $B_t$ go to 1 with it. Before that, momentum lets $S_t$ climb far *above* 1. The verticals are the
    steps at which $S_t$ is first near 1: the paper's *onsets*, which the next section discusses. Curves over steps are means over short blocks.""",
    alt="Loss, sharpness ratio, flip ratio and buffer ratio for eight momenta at the smaller step size.",
)
recorded_note(small)
last_onset = large.flipping.sel(momentum=slice(0.995)).max(skipna=False)
early = large.sel(step=slice(0, 5000), probe=slice(0, 5000))
show(
    four_panels(early, onsets=True),
    caption=rf"""**The first 5,000 steps at $\eta=0.008$** (the paper's Figure 3, and Figure 4, bottom). The same
    sequence, several times sooner. The paper's runs reach the edge within a few thousand steps, and ours with $\beta\le0.995$ all flip by step {last_onset:,.0f}.""",
    alt="The same four panels at the larger step size, over the first five thousand steps.",
)
recorded_note(large)

# %% [markdown]
# Here is where each run ends up: the median of each ratio over its last tenth, with $R$ at lag 1. $R$ and $B$ are first averaged over short blocks of steps.


# %% tags=["hide-input"]
def settled(runs):
    values = [runs.sharpness_ratio, runs.flip_ratio, runs.buffer_ratio]
    medians = [tail(ratio, 0.1).median(ratio.dims[-1]) for ratio in [*values, runs.stability_ratio]]
    return xr.concat(medians, "ratio", coords="minimal", compat="override")


ends = {lr: settled(runs) for lr, runs in copies.items()}
for lr, runs in copies.items():
    assert (abs(ends[lr].sel(momentum=slice(0, 0.95)) - 1) < 0.02).all()
    assert (runs.half_period.sel(momentum=slice(0, 0.95)) == 1).all()
assert (copies[1e-3].stability_ratio.sel(momentum=0.999) < 0.85).all()

# Which heavy runs leave the two-cycle, and when, depends on rounding.
heavy = copies[8e-3].sel(momentum=slice(0.99, None))
blocks = heavy.loss.sel(step=slice(5000, None)).coarsen(step=10).mean()
jumps = (blocks > 1.3 * blocks.shift(step=2)).any("step")
slower = jumps & (heavy.half_period != 1)
assert slower.any("momentum").all()  # in every copy
quote("edge-slower", f"{slower.sum():d} of the {slower.size}")

table(
    [r"$\eta$", r"$\beta$", "$S$", "$R$", "$B$", "$S^m$", "$k^*$"],
    [
        [lr, value, *ends[lr].sel(momentum=value, nudge=0).values, k if np.isfinite(k) else None]
        for lr, runs in sweeps.items()
        for value, k in zip(momenta, runs.half_period.values, strict=True)
    ],
    formats=["g", "g", ".3f", ".3f", ".3f", ".3f", ".0f"],
    caption=r"A run in which nothing reverses has no half-period $k^*$.",
)

# %% [markdown]
# Up to $\beta=0.95$, all of them end within 2% of 1. These runs sit on a two-cycle, and the buffer is smaller than the gradient by
# just the factor that the mechanism predicts.
#
# The heaviest runs differ. At the smaller step, $\beta=0.999$ never reaches the edge. At the larger step, a heavy run can
# fall from the two-cycle into a slower oscillation, with $k^*>1$, and its loss then jumps up. That happens in
# {eval}`quote("edge-slower")` copies of the runs with $\beta\ge0.99$, and rounding decides when. The slider at the top shows the moment.
#
# That lag alone [does not prove a cycle](signum_muon.py#signum-muon). But the valley has [longer and slower cycles](speed_law.py#speed-law) at large momentum,
# which may be one reason why more momentum is not always better.
#
# (edge-onsets)=
# ## When does the oscillation begin?
#
# The paper's onset $t_\text{sat}$ is the first probe, from step 50 on, at which $S_t$ lies between 0.85 and 1.15. By
# {prf:ref}`the proposition <edge-ratios>`, that should fire too early: with momentum, $S_t$ passes through 1 on its way up, while the run is
# still stable. The same rule on $S^m_t$ gives a second onset.

# %% tags=["hide-input"]
explore(
    partial(figures.two_onsets, small),
    beta=Choice(momenta[:-1], start=0.9, label=r"momentum $\beta$"),
    caption=r"""**Two onsets**, at $\eta=0.001$. The paper's (orange vertical) comes when $S_t$ enters the grey band, and the
    flip ratio below shows nothing happening. $S_t$ climbs on to the valley's threshold (dashed). There $S^m_t$ reaches 1 (blue
    vertical), and the gradient starts to flip.""",
    alt="""The sharpness ratio rises through 1 to a peak on a dashed line and falls back to 1. The stability ratio reaches 1
    at that peak and stays. The flip ratio jumps from 0 to 1 at the same step.""",
)
recorded_note(small)

# %% [markdown]
# To judge both, take the first step at which the flip ratio is above ½, and stays so on average for 20 steps.


# %% tags=["hide-input"]
def onsets(runs):
    return xr.Dataset(
        {
            "paper": onset(runs.sharpness_ratio),
            "stability": onset(runs.stability_ratio),
            "flipping": runs.flipping,
        }
    )


everywhere = {lr: onsets(runs) for lr, runs in copies.items()}
begins = {lr: times.sel(nudge=0) for lr, times in everywhere.items()}
threshold = 1 / ratios.square_wave_gain(small.momentum)
peak = copies[1e-3].sharpness_ratio.max("probe")

later = [
    (times.flipping.sel(momentum=slice(0, 0.99)).diff("momentum") > 0).all()
    for times in everywhere.values()
]
assert all(later)  # with more momentum
times = everywhere[1e-3].sel(momentum=slice(0.5, 0.995))
assert (times.paper < 0.7 * times.flipping).all()  # the paper's onset is early
error = abs(times.stability / times.flipping - 1).max()
assert error < 0.1  # the other one is not
assert np.ptp(everywhere[1e-3].paper.sel(momentum=slice(0, 0.95)).values) <= 400  # it barely moves
heavy = everywhere[8e-3].sel(momentum=slice(0.99, None))  # where it can come late, or never
assert not (heavy.stability < 1.1 * heavy.flipping).all("momentum").any()
overshoot = abs(peak / threshold - 1).sel(momentum=slice(0, 0.99)).max()
assert overshoot < 0.15
quote("edge-onset-error", error, ".1%")
quote("edge-peak-error", overshoot, ".1%")


def steps_of(times, value):
    found = (times[name].sel(momentum=value).item() for name in ("paper", "stability", "flipping"))
    return [step if np.isfinite(step) else "never" for step in found]


columns = [r"$\beta$", r"$t_\text{sat}$", "onset by $S^m$", "flipping from"]
table(
    [*columns, "highest $S$", r"$\frac{1+\beta}{1-\beta}$"],
    [
        [value, *steps_of(begins[1e-3], value), peak[0, i].item(), threshold[i].item()]
        for i, value in enumerate(momenta)
    ],
    formats=["g", ",.0f", ",.0f", ",.0f", ".1f", ".0f"],
    caption=r"**Onsets at $\eta=0.001$**, with probes 200 steps apart.",
)
table(
    columns,
    [[value, *steps_of(begins[8e-3], value)] for value in momenta],
    formats=["g", ",.0f", ",.0f", ",.0f"],
    caption=r"""**Onsets at $\eta=0.008$**, with probes 100 steps apart. Here $S_t$ can cross the band between two probes, and
    $t_\text{sat}$ then fires late, when $S_t$ comes back down.""",
)

claim(
    "book-onset-on-network",
    reproduced(error < 0.15 and overshoot < 0.15),
    rf"""At $\eta=0.001$, the onset is right to within {error:.1%} up to $\beta=0.995$, and up to 0.99 the peak of $S_t$ is right to
    within {overshoot:.1%}. At the larger step, the heaviest runs can start to flip sooner.""",
)
probed = small.sel(momentum=0.95).sel(step=small.probe, method="nearest")
calm_peak = probed.sharpness_ratio.where(probed.flip_ratio < 0.1).max()
light = [runs.buffer_onset.sel(momentum=slice(0.5, 0.95)) for runs in copies.values()]
memories = np.ravel([steps * (1 - steps.momentum) for steps in light])
assert memories.min() > 10
quote("edge-memories", memories.min(), ".0f")

# %% [markdown]
# The paper's claim holds, here and [in other settings](settings.py#settings-onsets): with more momentum the oscillation begins later. Its own measure hides how well it holds. At the
# smaller step $t_\text{sat}$ barely moves between $\beta=0$ and $0.95$, while the true onset moves a long way.
#
# The onset by $S^m_t$ follows the flipping to within {eval}`quote("edge-onset-error")` at the smaller step. It has a limit of its own: at the larger step, the
# heaviest runs can start to flip well before it.
#
# The first table's last two columns are {prf:ref}`nsd-9` at work in a network. Up to $\beta=0.99$, $S_t$ peaks within {eval}`quote("edge-peak-error")` of
# $(1+\beta)/(1-\beta)$, a number that came from a valley in two dimensions.
#
# That climb is what takes the time. The paper's appendix ties the delay to the buffer's warm-up, of $1/(1-\beta)$ steps. But for
# $\beta$ from 0.5 to 0.95, $B_t$ needs at least {eval}`quote("edge-memories")` times as long to get near 1.
#
# ## Who is ahead?
#
# The paper says that a run with little momentum leads until its own onset, and loses after it. We test each lighter run against
# $\beta=0.99$, and take the onset by $S^m_t$.

# %% tags=["hide-input"]
overtaken = {}
for lr, runs in copies.items():
    light = runs.sel(momentum=slice(0, 0.95))
    start = onset(light.stability_ratio).astype(int)
    behind = light.loss > runs.loss.sel(momentum=0.99, drop=True)
    overtaken[lr] = runs.step.where(behind & (runs.step >= start)).min("step") / start
    assert not behind.sel(step=start, method="nearest").any()  # ahead at its own onset
    assert overtaken[lr].notnull().all()  # and overtaken after it

delays = np.ravel(list(overtaken.values()))
quote("edge-overtaken", f"{delays.min():.1f} to {delays.max():.1f}")
show(
    figures.overtaking(early.sel(momentum=slice(0, 0.995))),
    caption=r"""**Each run slows down at its own onset** (dots), at $\eta=0.008$. A heavy buffer lags at first, but it is still
    stable when the lighter runs have begun to oscillate. Right: the stability ratio rises to 1 and stops there.""",
    alt="""Loss curves that bend at a dot, later and lower for more momentum, beside stability ratios that each rise to 1 and
    stay flat.""",
)
recorded_note(large)

# %% [markdown]
# Every run with $\beta\le0.95$ is ahead at its own onset, and is overtaken later, after {eval}`quote("edge-overtaken")` times as many steps.
#
# (edge-live)=
# ## Try it yourself
#
# This run is live, and takes a few seconds. Change the step size, the momenta or the norm, and run the cell again.

# %%
problem = teacher_student(samples=256)
runs = sweep(problem, lr=2e-2, momenta=[0, 0.8, 0.95], steps=1000, norm="l2", every=20)
show(
    four_panels(runs),
    caption="**A small run of your own.** As it stands, it shows the same sequence of onsets.",
    alt="Loss, sharpness ratio, flip ratio and buffer ratio for a short run on fewer samples.",
)
live_note(f"{len(problem.inputs):,} samples, {runs.sizes['step']:,} steps, one seed")

# %% tags=["remove-cell"]
assert (onset(runs.stability_ratio, after=0).diff("momentum") > 0).all()

# %% [markdown]
# ## What to take away
#
# - Up to $\beta=0.95$, the network behaves like the valley. It stays stable until $S_t$ reaches about $(1+\beta)/(1-\beta)$, and then it oscillates with
#   period two and slows down.
# - With momentum the onset comes later, and the weights travel further. [The speed law](speed_law.py#law-network) measures the drift after it.
# - With momentum, watch $S^m_t$ or the flip ratio. $S_t=1$ does not mark the edge.
# - Too much momentum lags at the start, and can fall into a slower oscillation with a higher loss.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
#
# Before the onset, the buffer ratios at $\eta=0.001$ are flat lines. At what height?
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# While the gradient changes slowly, the buffer equals it. So $B_t=(1-\beta)/(1+\beta)$.
# :::

# %% tags=["solution"]
calm = small.sel(momentum=slice(0.5, 0.95), step=slice(2000, 4000))
heights, predicted = calm.buffer_ratio.median("step"), ratios.square_wave_gain(calm.momentum)
np.testing.assert_allclose(heights, predicted, rtol=0.05)
print("measured ", heights.values.round(3), "\npredicted", predicted.values.round(3))

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
#
# With small minibatches, successive gradients may be mostly noise: nearly orthogonal, and of equal length. What does the flip ratio
# read then?
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# By Pythagoras, $1/\sqrt2\approx0.71$, at every lag. So a high flip ratio alone does not prove an oscillation. A two-cycle also has a
# *low* one at lag 2.
# :::

# %% tags=["solution"]
length = symbols("ell", positive=True)
first, second = sympy.Matrix([length, 0]), sympy.Matrix([0, length])
noise = ratios.flip_ratio((second - first).norm(), second.norm(), first.norm())
identity(R, 1 / sqrt(2), where={R: noise})
