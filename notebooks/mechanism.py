# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# (mechanism)=
# # Is the mechanism real?
#
# The paper {cite}`nsd2026` says *why* momentum helps: the buffer cancels the gradient's sharp part before the oracle sees it.
# On networks, it shows norms that agree with this, and it tries no rival explanation.
#
# This chapter gives the mechanism five chances to fail. We [look at it](#mechanism-see), [remove it](#mechanism-remove),
# [try a decaying step instead](#mechanism-rival), [run Muon as people do](#mechanism-muon), and
# [change the problem](#mechanism-seeds). Each numerical prediction was fixed before its runs, and two of them fail.
#
# **The paper's prediction.** Along the Hessian's top eigenvector, the gradient keeps swinging, and the buffer swings less as $\beta$
# grows. In the flat directions, the buffer keeps the gradient whole.

# %% tags=["hide-input"]
import inspect
from functools import partial

import numpy as np
import sympy
import xarray as xr
from IPython.display import Markdown, display

from nsdm_book.presentation.claims import claim, reproduced
from nsdm_book.presentation.figures import mechanism as figures
from nsdm_book.presentation.markup import spread
from nsdm_book.presentation.page import quote, show, table
from nsdm_book.presentation.proofs import identity, inequality
from nsdm_book.presentation.recorded import current, recorded_note
from nsdm_book.presentation.sliders import Choice, explore
from nsdm_book.subjects.recording import settings
from nsdm_book.subjects.replicates import replicate
from nsdm_book.subjects.speed_bounds import speed_law
from nsdm_book.subjects.trainer import Trainer
from nsdm_book.subjects.variants import averaged_in, filtered, mixed, nsd
from nsdm_lib import tail
from nsdm_lib.diagnostics.ratios import square_wave_gain


def final(loss):
    return tail(loss, 0.05).mean("step")


shares = current("mechanism_shares")
setting = settings(shares)
LR, SHARP = setting["lr"], setting["split"]["sharp"]
for name in ("samples", "steps", "seeds", "lr"):
    quote(f"mech-{name}", setting[name])
quote("mech-sharp", SHARP)
quote("mech-window", setting["split"]["window"])
quote("mech-every", setting["split"]["every"])

explore(
    partial(figures.projections, shares),
    beta=Choice(setting["momenta"], start=0.8, label=r"momentum $\beta$"),
    caption=r"""**The cancellation, seen directly.** Top left: the buffer swings far less than the gradient. The other panels
    split each vector into a sharp and a stable part. Momentum shrinks the buffer's sharp part, and leaves its stable part
    as it is in the gradient. At $\beta=0.99$ there is hardly any swing yet.""",
    alt="""Four panels. The gradient zigzags widely along the top eigenvector and the buffer narrowly. The gradient's sharp
    part is far longer than its stable part, and the buffer's sharp part is much shorter than the gradient's.""",
)
recorded_note(shares)

last = shares.isel(probe=-1).sel(momentum=slice(0, 0.95))
passed = last[["sharp", "stable"]].sel(vector="buffer") / last.sel(vector="gradient")
filter_error = abs(passed.sharp / square_wave_gain(last.momentum) - 1).max()
assert filter_error < 0.05 and (passed.stable > 0.9).all()
swings = shares.sharp.isel(probe=-1).sel(vector="gradient").median("seed")
assert swings.sel(momentum=0.99) < swings.sel(momentum=0) / 20
quote("mech-filter", filter_error, ".2%")
quote("mech-whole", passed.stable.min(), ".0%")

# %% [markdown]
# **It holds.** At the end of every run up to $\beta=0.95$, the buffer's sharp part is $(1-\beta)/(1+\beta)$ times the gradient's, to
# within {eval}`quote("mech-filter")`. Its stable part is at least {eval}`quote("mech-whole")` of the gradient's.
#
# Unless we say otherwise, a run is NormGD on [the teacher–student network](edge_of_stability.py#edge-of-stability), with
# {eval}`quote("mech-samples")` samples, {eval}`quote("mech-steps")` full-batch steps and $\eta=$ {eval}`quote("mech-lr")`.
# We repeat it for {eval}`quote("mech-seeds")` seeds, each with its own teacher, data and start. A curve or a number is their
# median, and a band or a bracket is their whole range.
#
# The *gain* is the final loss without momentum, divided by the final loss with it. At a constant step, "final" is the mean over
# the last twentieth of the run.
#
# (mechanism-see)=
# ## 1. See it
#
# Every {eval}`quote("mech-every")` steps we take the last {eval}`quote("mech-window")` of them, and find the Hessian at their mean
# weights. Its top {eval}`quote("mech-sharp")` eigenvectors span the *sharp subspace*, and all other directions are *stable*.
# That number came from a pilot run on another seed, so it needs checking.
#
# **Prediction.** The sharp subspace holds over 90% of the oscillation, measured by the mean of $\|g_t-g_{t-1}\|^2$.

# %% tags=["hide-input"]
show(
    figures.spectrum(shares.isel(probe=-1).sel(momentum=[0, 0.9, 0.99]), SHARP),
    caption=r"""**Many sharp directions, but one oscillation**, at the end of the runs. Left: the eigenvalues fall off a cliff
    at the dotted line. Right: once a run oscillates, the top eigenvector alone holds the swing. At $\beta=0.99$
    the zigzag has yet to set in, and the gradient's small changes are spread out.""",
    alt=f"""Left: {SHARP} large eigenvalues, then a drop of about ten times. Right: for two momenta the share is 1 from the
    first eigenvector on; for the largest it climbs gradually.""",
)
recorded_note(shares)

late = shares.sel(probe=slice(setting["steps"] // 2 + 1, None))
held = late.captured.sel(rank=SHARP).min()
first = last.captured.sel(rank=1, momentum=slice(0, 0.9)).min()
cliff = last.eigenvalue.sel(rank=SHARP) / last.eigenvalue.sel(rank=SHARP + 1)
assert held > 0.9 and first > 0.99 and cliff.min() > 5
assert replicate(1, seed=0).inputs.shape[1] + 1 == SHARP
quote("mech-held", held, ".1%")
quote("mech-first", np.floor(1000 * first) / 1000, ".1%")
quote("mech-cliff", spread(cliff, ".0f"))
claim(
    "book-sharp-subspace",
    reproduced(held > 0.9),
    rf"At least {held:.1%} in the second half of every run. Up to $\beta=0.9$ the top one alone ends with over 99%.",
)

# %% [markdown]
# **It holds, with room to spare.** In the second half of every run the subspace holds at least {eval}`quote("mech-held")`. The
# eigenvalues drop by a factor of {eval}`quote("mech-cliff")` at its edge, so it is no arbitrary cut. It has one dimension for each
# input, and one more.
#
# Yet only one of those directions swings. Up to $\beta=0.9$, the top eigenvector ends with at least {eval}`quote("mech-first")` of the
# oscillation. The swing lengthens the buffer until the top direction is just stable, and then all the others are safe.
#
# Now for the step. Its *stable share* is the length of its stable part, over $\eta$. In the valley that is
# [the speed](speed_law.py#speed-law), $\min(1,\rho^*/\rho)$, with $\rho=\eta L/b$ and $\rho^*=2(1+\beta)/(1-\beta)$. Here $L$ is the top eigenvalue, and
# the slope $b$ is the length of the mean gradient's stable part.
#
# **Prediction.** Up to $\beta=0.9$, the stable share is within 10% of that, in the second half of the run. Nothing is fitted.

# %% tags=["hide-input"]
share = late.stable.sel(vector="step") / LR
rho_measured = LR * late.eigenvalue.sel(rank=1) / late.slope
law = xr.apply_ufunc(speed_law, rho_measured, late.momentum)
share_error = abs(share / law - 1).sel(momentum=slice(0, 0.9)).max()
show(
    figures.stable_shares(*(values.isel(probe=-1) for values in (share, law, late.slope))),
    caption=r"""**The valley predicts the network's steps**, here at the end of the runs. Left: the share rises only slowly
    with $\beta$, until that is large enough to put the oscillation off. Right: for the same slope, it rises steeply.""",
    alt="""The measured share lies on the predicted curve for every momentum. It is about a tenth without momentum, a fifth at
    0.95 and 1 at 0.99. Divided by the slope, it grows a hundredfold.""",
)
recorded_note(shares)

ends = xr.Dataset({"share": share, "slope": late.slope}).isel(probe=-1)
plain, heavy = ends.sel(momentum=0), ends.sel(momentum=0.9)
per_slope = (heavy.share / heavy.slope) / (plain.share / plain.slope)
assert share_error < 0.1 and (heavy.share < 0.3).all() and (abs(per_slope / 19 - 1) < 0.2).all()
quote("mech-share-error", share_error, ".1%")
quote("mech-share-plain", plain.share.median(), ".0%")
quote("mech-share-heavy", heavy.share.median(), ".0%")
quote("mech-flatter", (plain.slope / heavy.slope).median(), ".0f")
quote("mech-per-slope", spread(per_slope))
claim(
    "book-stable-share",
    reproduced(share_error < 0.1),
    f"Within {share_error:.1%}, at every probe in the second half of each seed's runs.",
)

# %% [markdown]
# **It holds, to within {eval}`quote("mech-share-error")`.** But notice how small the shares are: {eval}`quote("mech-share-plain")` without momentum,
# and {eval}`quote("mech-share-heavy")` at $\beta=0.9$. With momentum too, nearly the whole step goes back and forth.
#
# That is because the faster run has reached ground that is {eval}`quote("mech-flatter")` times flatter. For the same slope, its
# stable step is {eval}`quote("mech-per-slope")` times longer, against the valley's $(1+\beta)/(1-\beta)=19$ at equal sharpness.
#
# (mechanism-remove)=
# ## 2. Remove it
#
# So far we have only watched. The cancellation could be a side effect, with the gain coming from the memory of the *stable*
# directions. To tell, we average the gradient in some directions only.
#
# `filtered` is NormGD whose oracle is shown `seen(g)` in place of the gradient. These are the very lines that the recording ran:

# %% tags=["hide-input"]
display(Markdown(f"```python\n{inspect.getsource(averaged_in)}```"))

removal = current("mechanism_removal")
BETA = settings(removal)["beta"]
quote("mech-beta", BETA)
quote("mech-renewal", settings(removal)["every"])

# %% [markdown]
# We project onto the Hessian's top eigenvectors (*inside*), onto everything else (*outside*), or onto a *random* subspace of the
# same size. The momentum is {eval}`quote("mech-beta")`, and the eigenvectors are renewed every {eval}`quote("mech-renewal")` steps.
#
# The *gain kept* is the logarithm of a variant's gain, over the logarithm of full momentum's. It is 0 for no gain, and 100% for all of it.
#
# **Prediction.** Inside the sharp subspace, momentum keeps over 80% of the gain. Outside it, under 20%.

# %% tags=["hide-input"]
baseline = final(removal.whole.sel(momentum=0, drop=True))
full_gain = baseline / final(removal.whole.sel(momentum=BETA, drop=True))


def gain_kept(loss):
    return np.log(baseline / final(loss)) / np.log(full_gain)


kept = gain_kept(removal.partial)
show(
    figures.removal(removal, kept, SHARP),
    caption=rf"""**The gain lives in {SHARP} directions.** Left: momentum inside the sharp subspace follows full momentum,
    and momentum everywhere else follows none. Right: fewer directions keep only part of the gain. Outside and random
    subspaces both lie on zero.""",
    alt="""Left: the inside curve lies on the curve for full momentum, and the outside curve on the curve for none. Right: the
    gain kept inside rises with the dimensions to about 100%, and the other two stay at zero.""",
)
recorded_note(removal)

inside, outside, random = (kept.sel(subspace=name) for name in ("inside", "outside", "random"))
decisive = (inside.sel(dimensions=SHARP) > 0.8).all() & (outside.sel(dimensions=SHARP) < 0.2).all()
nothing = max(abs(outside).max(), abs(random).max())
assert decisive and nothing < 0.05
assert (inside.sel(dimensions=slice(SHARP)).diff("dimensions") > 0).all()
assert inside.median("seed").idxmax() == SHARP
size = sum(p.numel() for p in replicate(1, seed=0).model.parameters())
quote("mech-size", size)
quote("mech-full", spread(full_gain))
quote("mech-nothing", nothing, ".1%")
for name, dimensions in ("all", SHARP), ("one", 1), ("but-one", SHARP - 1):
    quote(f"mech-inside-{name}", spread(inside.sel(dimensions=dimensions), ".0%"))
claim(
    "book-sharp-momentum",
    reproduced(decisive),
    f"""Momentum in {SHARP} of {size:,} directions keeps {spread(inside.sel(dimensions=SHARP), ".0%")} of the gain, on a
    logarithmic scale. In all the others it is within {abs(outside.sel(dimensions=SHARP)).max():.1%} of keeping none.""",
)

# %% [markdown]
# **It holds, in every seed.** Full momentum gains a factor of {eval}`quote("mech-full")`. Momentum in
# {eval}`quote("mech-sharp")` of the {eval}`quote("mech-size")` directions keeps {eval}`quote("mech-inside-all")` of that.
# Outside them, or in random ones, it stays within {eval}`quote("mech-nothing")` of no gain at all.
#
# It is not enough to average the one direction that swings, which keeps {eval}`quote("mech-inside-one")`. The next sharpest
# direction is then the one that limits the step. Even with one sharp direction left out, only
# {eval}`quote("mech-inside-but-one")` is kept. A larger subspace adds nothing.
#
# ### A memory of one step
#
# If cancelling is all that matters, there is a better filter than the buffer. The mean of the last two gradients removes an
# alternation *exactly*. It is the case $c=\tfrac12$ of this mixture:

# %% tags=["hide-input"]
display(Markdown(f"```python\n{inspect.getsource(mixed)}```"))

# %% [markdown]
# But a filter also delays, and feedback with a delay can oscillate in a new way. Near the valley's floor, the position obeys
# $z_{t+1}=z_t-\rho\,\mathrm{seen}(z_t)$. Putting $z_t=\lambda^t$ into the code above gives a quadratic $P(\lambda,\rho,c)$, whose roots must lie inside the unit circle.

# %%
lam = sympy.Symbol("lambda")
rho, c = sympy.symbols("rho c", real=True)
P, half, quarter = sympy.Function("P"), sympy.S.Half, sympy.S.Half / 2
seen = mixed(c, past=[1])
names = {P: sympy.Lambda((lam, rho, c), lam**2 - lam + rho * seen(lam))}

display(
    identity(P(lam, 2, half), lam**2 + 1, where=names),
    identity(P(lam, 4, quarter), (lam + 1) ** 2, where=names),
)

# %% [markdown]
# At $c=\tfrac12$ the roots reach the circle at $\pm i$, which is a cycle of period four. They do so at $\rho=2$, *the same threshold as with no
# momentum*. The weaker filter $c=\tfrac14$ lasts until $\rho=4$, as the buffer does at $\beta=\tfrac13$
# ([Exercise 1](#mechanism-exercises)).
#
# **Two predictions, which disagree.** By cancellation alone, $c=\tfrac12$ keeps over 80% of the gain. By the threshold, it keeps
# none, and $c=\tfrac14$ does better.

# %% tags=["hide-input"]
short = current("mechanism_memory")
show(
    figures.short_memories(removal.whole, short),
    caption=r"""**Perfect cancellation gains nothing.** Left: the mean of two gradients, $c=\tfrac12$, ends at the loss of
    $\beta=0$. The broad lines are from the recording above. Right: one seed's gradient, along its main direction. At $c=\tfrac12$ it swings with period four instead of two.""",
    alt="""Left: the loss for the mean of two gradients joins the curve without momentum, and the weaker mixture lies a little
    below. Right: one zigzag repeats every two steps, and the other every four.""",
)
recorded_note(short)

kept_by_two, kept_by_quarter = (gain_kept(short.loss.sel(c=c)) for c in (0.5, 0.25))
twins = abs(final(short.loss.sel(c=0.25)) / final(removal.whole.sel(momentum=1 / 3)) - 1).max()
assert abs(kept_by_two).max() < 0.1 and (kept_by_quarter > kept_by_two).all() and twins < 0.02
for weight, half_period in (0.25, 1), (0.5, 2):
    swing = short.swing.sel(c=weight)
    assert abs(swing + swing.shift(offset=half_period)).max() < 0.1 * abs(swing).max()
quote("mech-two", spread(kept_by_two, ".1%"))
quote("mech-twins", twins, ".2%")
claim(
    "book-last-two",
    reproduced((kept_by_two > 0.8).all()),
    f"It keeps {spread(kept_by_two, '.1%')}. The run oscillates with period four, at the same threshold as without momentum.",
)

# %% [markdown]
# **Cancellation alone fails, and the threshold is right.** The mean of two gradients keeps {eval}`quote("mech-two")` of the gain.
# And $c=\tfrac14$ ends within {eval}`quote("mech-twins")` of the loss of $\beta=\tfrac13$, in every seed: two different filters, with one threshold
# and one result.
#
# So the slogan needs a second half. Momentum helps because it damps the sharp part *without setting off a slower oscillation*.
# The paper's {prf:ref}`nsd-9` has both halves, since it is about the threshold.
#
# (mechanism-rival)=
# ## 3. The obvious rival
#
# A smaller step also calms an oscillation, and a decaying step ends it. Perhaps momentum only makes up for a badly chosen $\eta$.
# So we tune it, for a step that is constant, or falls linearly to zero, or falls exponentially to a thousandth.
# ([A later chapter](two_mechanisms.py#two-mechanisms) tunes a constant step at several batch sizes, and for plain gradient descent too.)
#
# $\beta=0$ and $\beta=0.9$ get the same search, over first step sizes a factor of 2 apart, and the same number of gradients. The momentum
# itself is not tuned. We score the last hundredth of each run, and also the last weights on as many held-out samples.
#
# **Prediction.** If the rival is right, tuning leaves a gain of about 1. But in the valley, no step size lifts
# [the speed limit](normgd_valley.py#normgd-valley). So we predict that a gain of over 1.5 is left in the training loss, for NormGD and for Signum.

# %% tags=["hide-input"]
tuning = current("mechanism_schedules")
grids = settings(tuning)["grids"]
cases = {f"{name}, {kind}": (name, kind) for name in grids for kind in grids[name]["schedules"]}
explore(
    partial(figures.tuning_curves, tuning),
    case=Choice(cases, start=("NormGD", "linear"), label="optimiser and schedule"),
    caption="""**No step size or decay catches up with momentum** on the training loss. On held-out samples the gap is
    narrower, and for Muon it is reversed. Muon here is PyTorch's, as in the last stage of the next section.""",
    alt="""Training and held-out loss against the first step size, with and without momentum. The lowest training loss with
    momentum is several times below the lowest without.""",
)
recorded_note(tuning)

for name, kind in cases.values():  # no best training loss lies at an end of its grid
    curves = tuning.loss.sel(optimiser=name, schedule=kind).dropna("lr")
    assert not curves.idxmin("lr").isin(curves.lr[[0, -1]]).any()

by_schedule = tuning.min("lr")
tuned = by_schedule.min("schedule")


def gain_of(best):
    return best.sel(momentum=0, drop=True) / best.sel(momentum=0.9, drop=True)


def tuned_row(label, best):
    losses = (best.loss.sel(momentum=beta).median() for beta in (0, 0.9))
    return [label, *losses, *(spread(gain_of(best[name])) for name in ("loss", "validation_loss"))]


rows = [tuned_row(k, by_schedule.sel(optimiser=o, schedule=s)) for k, (o, s) in cases.items()]
rows.insert(3, tuned_row("NormGD, best of the three", tuned.sel(optimiser="NormGD")))
table(
    ["", r"loss, $\beta=0$", r"loss, $\beta=0.9$", "gain", "held-out gain"],
    rows,
    formats=["", ".5f", ".5f", "", ""],
    caption="After tuning, for each seed. The held-out gain takes the runs that are best on the held-out samples.",
)

left, held_out = gain_of(tuned.loss), gain_of(tuned.validation_loss)
survives = (left.sel(optimiser=["NormGD", "Signum"]) > 1.5).all()
normgd = by_schedule.loss.sel(optimiser="NormGD")
by_decay = (normgd.sel(schedule="constant") / normgd.min("schedule")).sel(momentum=0)
assert survives and (left > 2).all() and (held_out < left).all()
assert (normgd.sel(schedule="constant", momentum=0.9) < normgd.sel(momentum=0)).all()
assert (abs(held_out.drop_sel(optimiser="Muon").median("seed") - 2) < 0.5).all()
assert (held_out.sel(optimiser="Muon") < 1).all() and (left.idxmin("optimiser") == "Muon").all()
assert abs(left.sel(optimiser="NormGD").median() / full_gain.median() - 1) < 0.1
signs = tuning.loss.sel(optimiser="Signum", schedule="linear", momentum=0).dropna("lr")
assert (signs.isel(lr=-1) < signs.isel(lr=-2)).all()
unaided = tuned.loss.sel(momentum=0)
assert (5 * unaided.sel(optimiser="Muon") < unaided.drop_sel(optimiser="Muon")).all()
quote("mech-decay", spread(by_decay))
for name in grids:
    quote(f"mech-left-{name}", spread(left.sel(optimiser=name)))
    quote(f"mech-held-{name}", spread(held_out.sel(optimiser=name)))
    quote(f"mech-typical-{name}", left.sel(optimiser=name).median(), ".0f")
claim(
    "book-tuned-decay",
    reproduced(survives),
    "; ".join(
        f"{name} gains {spread(left.sel(optimiser=name))}, and {spread(held_out.sel(optimiser=name))} on held-out data"
        for name in grids
    )
    + ".",
)

# %% [markdown]
# **The rival fails.** Without momentum, the best decay lowers NormGD's loss by a factor of only {eval}`quote("mech-decay")`. With
# everything tuned, momentum still gains {eval}`quote("mech-left-NormGD")`, against {eval}`quote("mech-full")` at our fixed step. So the
# gain is essentially all still there. Momentum at a constant step beats every schedule without it.
#
# Signum keeps a gain of {eval}`quote("mech-left-Signum")`. Its curve without momentum dips again at the end of our grid, so a wider
# search might narrow that.
#
# **Less of it reaches new data.** The held-out gain is {eval}`quote("mech-held-NormGD")` for NormGD and
# {eval}`quote("mech-held-Signum")` for Signum. The network has nearly as many weights as samples, so part of the faster fit is
# probably overfitting. The mechanism is about optimisation, and promises nothing else.
#
# (mechanism-muon)=
# ## 4. Muon as people run it
#
# [Our Muon](signum_muon.py#signum-muon) takes the exact polar factor, and gains little from momentum. `torch.optim.Muon` differs in several ways. We add
# them one at a time, at the paper's constant $\eta=0.01$:
#
# | stage | what it adds |
# | --- | --- |
# | exact | nothing: it is `NSD(norm="spectral")`, with signs for the biases |
# | Newton–Schulz | five iterations in place of the exact factor, and PyTorch's longer step for a tall matrix |
# | Nesterov | the oracle sees $\beta m_{t+1}+(1-\beta)g_t$ |
# | weight decay | 0.1; with this, all of PyTorch's defaults are on |
# | AdamW | it trains the biases, with the same $\beta$ and a tenth of the step |
#
# **Prediction.** At every stage, the median gain stays below 2 for every $\beta$.

# %% tags=["hide-input"]
muon = current("mechanism_muon")
muon_loss = final(muon.loss)
muon_gain = muon_loss.sel(momentum=0, drop=True) / muon_loss
show(
    figures.against_momentum({"Final loss": muon_loss, "Gain": muon_gain}, "stage"),
    caption=r"""**Momentum helps Muon at every stage.** Newton–Schulz changes little. Nesterov's step and weight decay
    make a large momentum safer. With AdamW on the biases, the losses are lowest and the gains largest.""",
    alt="""Final loss and gain against momentum, for five stages. The gain rises to between two and five. At 0.99 it
    falls back for the early stages, and goes on rising with AdamW.""",
)
recorded_note(muon)

typical = muon_gain.median("seed")
usual = muon_gain.sel(momentum=0.95)
assert (usual.median("seed") > 2).all() and (usual > 1).all()
assert (muon_loss.median("seed").idxmin("stage") == "AdamW").all()
assert (typical.sel(momentum=0.99).diff("stage") > 0).all()
assert abs(usual.median("seed")[1] / usual.median("seed")[0] - 1) < 0.1
for key, stage in ("exact", "exact"), ("defaults", "weight decay"), ("adamw", "AdamW"):
    quote(f"mech-muon-{key}", spread(usual.sel(stage=stage)))
claim(
    "book-practical-muon",
    reproduced((typical < 2).all()),
    rf"""At $\beta=0.95$ the gain is {spread(usual.sel(stage="weight decay"))} with PyTorch's defaults. On these
    {setting["samples"]:,} samples it is {spread(usual.sel(stage="exact"))} with the exact oracle too.""",
)

# %% [markdown]
# **The prediction fails, at every stage.** At PyTorch's default of $\beta=0.95$, the gain is {eval}`quote("mech-muon-defaults")` with all its
# defaults, and {eval}`quote("mech-muon-adamw")` with AdamW. And with a tuned decay, in the last section, $\beta=0.9$ gained
# {eval}`quote("mech-left-Muon")`, though none of it on held-out data, where the gain was {eval}`quote("mech-held-Muon")`.
#
# It fails even for the exact oracle, which gains {eval}`quote("mech-muon-exact")`. The earlier chapter had twice the samples, and longer
# runs. To see which matters, we run one seed live, with its number of samples and our number of steps.

# %%
problem = replicate(samples=4096, seed=0)
trainer = Trainer(problem, setting["steps"])
updates = [nsd(trainer.objective, beta, "spectral") for beta in (0, 0.9)]
without, with_momentum = (final(trainer.run(u, lr=0.01)) for u in updates)

# %% tags=["remove-input"]
fewer = muon_gain.sel(stage="exact", momentum=0.9)
assert without / with_momentum < 1.5 < fewer.min()
quote("mech-muon-more", without / with_momentum, ".1f")
quote("mech-muon-fewer", spread(fewer))

# %% [markdown]
# At $\beta=0.9$ the gain drops from {eval}`quote("mech-muon-fewer")` to {eval}`quote("mech-muon-more")`. So "Muon gains little" depends on the
# problem, down to its number of samples. The paper's order does hold: after tuning, Muon gains less than NormGD or Signum, and without
# momentum it is already far ahead of both.

# %% [markdown]
# (mechanism-seeds)=
# ## 5. Other seeds, other problems
#
# [The main experiment](edge_of_stability.py#edge-of-stability) had one seed, and settings chosen to resemble the paper's losses. We sweep the momentum
# again on four problems.
#
# **Prediction.** In every seed and problem, $\beta=0.9$ at least halves the loss, the best momentum is below 0.999, and the
# [gradient starts to flip](edge_of_stability.py#edge-onsets) later with more momentum, up to 0.95.

# %% tags=["hide-input"]
others = current("mechanism_seeds")
problems = settings(others)["cases"]
gain = others.loss.sel(momentum=0, drop=True) / others.loss
best = others.loss.idxmin("momentum")
show(
    figures.against_momentum({"Gain": gain, "Step at which it flips": others.onset}, "case"),
    caption="""**The same shape on every problem.** The gain rises with momentum and then collapses, and the onset comes
    ever later. A curve on the right ends where some seed never starts to flip.""",
    alt="""Left: four curves of gain against momentum rise to peaks between three and twenty-five, and fall below 1 at 0.999.
    Right: four curves of the onset, all rising.""",
)
recorded_note(others)


def tally(momenta):
    counts = zip(*np.unique(momenta, return_counts=True), strict=True)
    return ", ".join(f"{beta:g} ({count})" for beta, count in counts)


table(
    [
        "problem",
        "samples",
        r"$\eta$",
        "steps",
        r"gain at $\beta=0.9$",
        "best gain",
        r"best $\beta$ (seeds)",
    ],
    [
        [
            name,
            *(problem[key] for key in ("samples", "lr", "steps")),
            spread(gain.sel(case=name, momentum=0.9)),
            spread(gain.sel(case=name).max("momentum")),
            tally(best.sel(case=name)),
        ]
        for name, problem in problems.items()
    ],
    caption="ReLU replaces tanh in both the teacher and the student. The other three use tanh.",
)

onset = others.onset.sel(momentum=slice(0, 0.95)).fillna(np.inf)
lighter, heavier = onset.shift(momentum=1, fill_value=-1), onset
in_order = ((lighter < heavier) | np.isinf(heavier)).all() & np.isfinite(
    onset.sel(momentum=0)
).all()
robust = (gain.sel(momentum=0.9) > 2).all() & (best < 0.999).all() & in_order
heaviest = gain.sel(momentum=0.999)
assert robust and (heaviest.median("seed") < 1).all() and heaviest.max() < 1.25
quote("mech-heaviest", spread(heaviest, ".2f"))
assert (best.sel(case="smaller step") == 0.9).all() and (best.sel(case="tanh") >= 0.99).all()
assert others.onset.sel(case="smaller step", momentum=0.95).isnull().all()
usual_range = f"{gain.sel(momentum=0.9).min():.0f} to {gain.sel(momentum=0.9).max():.0f}"
quote("mech-range", usual_range)
quote("mech-best", f"{best.min():g} to {best.max():g}")
quote("mech-count", best.size)
by_rule = others.momentum.where(others.flip_ratio > 0.9).max("momentum")
regret = others.loss.sel(momentum=by_rule) / others.loss.min("momentum")
assert regret.max() < 2
quote("mech-regret", spread(regret))
claim(
    "book-other-seeds",
    reproduced(robust),
    rf"""In all {best.size} sweeps. The gain at $\beta=0.9$ is {usual_range}, and the best momentum is {best.min():g} to
    {best.max():g}. A run that never flips counts as late.""",
)

# %% [markdown]
# **It holds in all {eval}`quote("mech-count")` sweeps**, if a run that never flips counts as late. But the size of the gain is no constant: at $\beta=0.9$ it runs from
# {eval}`quote("mech-range")`, and it depends much more on the problem than on the seed. The best momentum runs from
# {eval}`quote("mech-best")`, and at 0.999 the gain is gone: it is {eval}`quote("mech-heaviest")`.
#
# Here the best momentum *is* higher at the larger step, in every seed, as the paper says. [At full length](edge_of_stability.py#edge-of-stability) we found
# no such order. These runs are a fifth as long, on half the samples. At the smaller step $\beta=0.95$ has not begun to oscillate, so more momentum only adds lag.
#
# That suggests a rule, which we found only afterwards: take the largest momentum whose flip ratio still ends above 0.9. Its loss is
# {eval}`quote("mech-regret")` times the best.
#
# ## What this does not show
#
# Every problem here is one small regression network. Its few sharp directions stand well apart from the rest, which made it easy to
# remove the mechanism. A network with no such gap might not divide so cleanly.
#
# The first two experiments use only the Euclidean norm. We tried two shapes of decay and no warm-up, and for Signum and Muon only the
# linear one. Step sizes were chosen on the very runs that are scored. We tuned at one number of samples, and with more of them the gains may be
# smaller.
#
# ## What to take away
#
# - On this network the mechanism is real. Momentum in the sharp directions keeps most of the gain, and momentum in all the others keeps none.
# - What counts is the stability threshold, and not how well period two is cancelled.
# - No step size or decay that we tried replaces momentum.
# - Muon's small gain is not general.
#
# **When is momentum worth having at full batch?** When, without it, the gradient reverses at every step, which [a monitor](own_model.py#own-model) shows as a flip
# ratio near 1. Until then it has nothing to cancel. Start at $\beta=0.9$, and try up to 0.99 if the run is long and the gradient still flips. Keep your decay
# schedule as well. On this network, with the step size tuned, momentum lowered the training loss about
# {eval}`quote("mech-typical-NormGD")` times for NormGD, {eval}`quote("mech-typical-Signum")` times for Signum and
# {eval}`quote("mech-typical-Muon")` times for Muon. Expect much less on new data: a factor of about two for the first two, and nothing for Muon. The
# price is one more copy of the weights.
#
# (mechanism-exercises)=
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
#
# Show that no mixture of the last two gradients keeps the valley's floor stable beyond $\rho=4$.
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# Both roots of $P$ lie inside the unit circle exactly when $|P(0)|<1$, $P(1)>0$ and $P(-1)>0$. A larger $c$ helps the last
# condition and harms the first. The best compromise is $c=\tfrac14$, which meets all three for every $\rho$ below 4.
# :::


# %% tags=["solution"]
def stable(c):
    return [abs(P(0, rho, c)) < 1, P(1, rho, c) > 0, P(-1, rho, c) > 0]


display(
    inequality(rho < 4, given=stable(c), where=names),
    inequality(sympy.And(*stable(quarter)), given=[rho > 0, rho < 4], where=names),
)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
#
# A ratio of losses is hard to budget with. How many steps does $\beta=0.9$ need to reach the loss at which plain NormGD ends?
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# About a quarter as many. That is far less than the valley's factor of 19, because the two runs go at the same speed until the
# plain one starts to oscillate, and momentum cannot take a step longer than $\eta$.
# :::

# %% tags=["solution"]
target = removal.whole.sel(momentum=0).isel(step=-1, drop=True)
needed = removal.step.where(removal.whole.sel(momentum=0.9) <= target).min("step")
assert (abs(needed / setting["steps"] - 0.25) < 0.05).all()
print(f"{spread(needed, '.0f')} steps of {setting['steps']}")

# %% [markdown]
# :::{admonition} Exercise 3
# :class: exercise
#
# Write Nesterov's step, $\beta m_{t+1}+(1-\beta)g_t$, as a filter for `filtered`. At $\beta=0.9$, which plain momentum should it match?
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# It passes an alternation with the factor $\beta\frac{1-\beta}{1+\beta}+1-\beta$, which is nearly three times the buffer's. The buffer has that factor
# at $\beta\approx0.74$, and Nesterov's run ends much nearer to that one than to the buffer at 0.9. Put a filter of your own in this cell.
# :::


# %% tags=["solution"]
def nesterov(beta):
    return averaged_in(lambda change: beta * change, beta)  # g + β(m − g)


factor = 0.9 * square_wave_gain(0.9) + 0.1
twin = (1 - factor) / (1 + factor)
trainer = Trainer(replicate(256, seed=0), steps=1000)
updates = {
    "Nesterov at 0.9": filtered(trainer.objective, nesterov(0.9)),
    f"the buffer at {twin:.2f}": nsd(trainer.objective, twin),
    "the buffer at 0.9": nsd(trainer.objective, 0.9),
}
losses = [final(trainer.run(update, lr=2e-2)).item() for update in updates.values()]
for name, loss in zip(updates, losses, strict=True):
    print(f"{name:<20}{loss:.5f}")
to_twin, to_same = abs(np.log(np.array(losses[1:]) / losses[0]))
assert to_twin < to_same / 2
