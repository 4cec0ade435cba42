# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# (settings)=
# # Does it depend on the setting?
#
# The last three chapters repeat the paper's Figures 2 to 7 on one data set. But the paper {cite}`nsd2026` does not say how much data it used, or which seed. Would another choice have changed our verdicts?
#
# We repeat those figures in fifteen *settings*: with 512, 1,024 and 4,096 samples, and five seeds, each of which draws a new teacher, new data and a new start. Here are two of the paper's numbers.

# %% tags=["hide-input"]
import numpy as np
import xarray as xr

from nsdm_book.presentation.claims import across_settings, claim, corrected
from nsdm_book.presentation.figures.settings import spreads
from nsdm_book.presentation.markup import span
from nsdm_book.presentation.page import show, table
from nsdm_book.presentation.recorded import current, recorded_note
from nsdm_book.subjects.displacement import dips, growth_exponent
from nsdm_lib import onset, sweep, tail, teacher_student


def near(ours, theirs):
    return abs(ours / theirs - 1) <= 0.25


def judge(rules, only=None, mended=()):
    """Settle each claim by its (name, condition, finding), and show in how many seeds it holds.

    `only` has, for some claims, the settings that can test them. A chapter says what holds in
    place of the `mended` claims, so one of those that fails is corrected.
    """
    rows = []
    for key, (name, holds, found) in rules.items():
        tested = (only or {}).get(key, True)
        judgement = across_settings(holds, tested)
        if key in mended and (fails := judgement.verdict == "not reproduced"):
            judgement = corrected(fails)._replace(evidence=judgement.evidence)
        claim(key, judgement, found)
        held, tried = (each.where(tested).sum("seed").values for each in (holds, holds | True))
        counts = [f"{a:.0f}/{b:.0f}" if b else None for a, b in zip(held, tried, strict=True)]
        rows.append([name, *counts, judgement.verdict])
    caption = (
        "**In how many seeds each claim holds**, of those that test it, at each number of samples."
    )
    sizes = [f"{size:,}" for size in holds.samples.values]
    table(["the paper's claim", *sizes, "verdict"], rows, caption=caption)


others = current("settings_signum_muon")
ends = tail(others.loss, 0.1).mean("step")
gains = ends.sel(momentum=0, drop=True) / ends
signum_gain = gains.sel(optimiser="Signum", momentum=0.99, drop=True)
muon_gain = gains.sel(optimiser="Muon", drop=True).sel(momentum=slice(0.5, None)).max("momentum")
show(
    spreads({"Signum's gain at β = 0.99": (signum_gain, 28), "Muon's best gain": (muon_gain, 1.2)}),
    caption="**The size of the data set matters.** Left: with 512 or 1,024 samples, Signum's gain scatters around the paper's 28. With the 4,096 of our other chapters it is about half that. Right: Muon gains little in every setting, though always more than the paper's 1.2.",
    alt="Two panels of fifteen dots in three columns, with a dashed line at the paper's value.",
)
recorded_note(others)

# %% tags=["hide-input"]
typical = signum_gain.median("seed")
assert near(typical.sel(samples=1024), 28) and 0.35 < typical.sel(samples=4096) / 28 < 0.65
assert (signum_gain.sel(samples=[512, 1024]).min("seed") < 28).all() and (muon_gain > 1.2).all()

# %% [markdown]
# Each claim below has a rule, which we fixed before seeing its result, though after seeing our first setting. The folded code above each table has the exact form. A number counts if ours is within 25% of it.
#
# A claim is **reproduced** if its rule fails in at most one setting, and **not reproduced** if it holds in at most one. Otherwise it **depends on the setting**, and the paper's own run may well be one in which it holds.
#
# ## Signum and Muon: Figures 6 and 7

# %% tags=["hide-input"]
k = others.half_period
signum_k, muon_k = (k.sel(optimiser=name, drop=True) for name in ("Signum", "Muon"))
flips = tail(others.flip_ratio).mean("step")
heavy_k = signum_k.sel(momentum=0.99, drop=True)
third = flips.sel(optimiser="Signum", momentum=0.99, lag=3, drop=True)
middle, top = (muon_k.sel(momentum=beta, drop=True) for beta in (0.9, 0.99))
high = k.sel(momentum=[0.95, 0.99])
period = flips.lag.where(flips < 0.2).min("lag")
least, _, most = others.late_buffer_ratio.transpose("quantile", ...)
swing = (most / least).where(k > 1)
each_run = ["optimiser", "momentum"]
at_half = flips.where((period > 2) & (2 * flips.lag == period)).min("lag")
halfway, doubled = at_half.min(each_run), at_half <= 0.85

judge(
    {
        "nsd-signum-gain": (
            "Signum gains an order of magnitude",
            signum_gain > 10**0.5,
            rf"At $\beta=0.99$ the late loss is {span(signum_gain, '.0f')} times lower. We ask for more than $\sqrt{{10}}$.",
        ),
        "nsd-fig6-gain": (
            "That gain is 28",
            near(signum_gain, 28),
            f"Ours is {span(signum_gain, '.0f')}, with a median of {signum_gain.median():.0f}.",
        ),
        "nsd-muon-gain": (
            "Muon gains much less",
            muon_gain < signum_gain / 3,
            f"Its best gain is {span(muon_gain, '.1f')}. We ask for under a third of Signum's.",
        ),
        "nsd-fig7-gain": (
            "Muon's gain is 1.2",
            near(muon_gain - 1, 0.2),
            f"The paper does not say at which momentum. Our best is {span(muon_gain, '.2f')}. We compare the excess over 1, which is no gain. At 0.99 our gain is {span(gains.sel(optimiser='Muon', momentum=0.99), '.2f')}.",
        ),
        "nsd-longer-waves": (
            "High momentum lengthens the wave",
            (high > 1).all(each_run),
            rf"At $\beta=0.95$ and 0.99, $k^*$ is {span(high, 'g')}. We ask that all four runs exceed 1.",
        ),
        "nsd-limit-cycles": (
            "Some longer waves are cycles",
            (period > 2).any(each_run),
            "We ask for a run whose flip ratio first returns below 0.2 at a lag from 3 to 12. Not every longer wave does.",
        ),
        "nsd-eq3": (
            "Halfway round a cycle, $R$ is near 1",
            halfway > 0.85,
            f"Where Signum or Muon nearly repeats with an even period above 2, we ask for a mean flip ratio above 0.85 at half that period. {(at_half > 0.85).sum():d} of {at_half.count():d} such runs have it. The others, as low as {halfway.min():.2f}, are cycles of period 4 on which Muon's gradient still reverses at every step.",
        ),
        "nsd-fig6-lag": (
            r"Signum has $k^*=3$, and $R = 0.92$",
            (heavy_k == 3) & near(1 - third, 0.08),
            f"Our $k^*$ is {span(heavy_k, 'g')}, and the mean flip ratio at lag 3 is {span(third, '.2f')}. We compare its distance from 1.",
        ),
        "nsd-fig7-lags": (
            "Muon's wave lengthens from 0.9 to 0.99",
            (middle > 1) & (top > middle),
            f"Our $k^*$ is {span(middle, 'g')} at 0.9, and {span(top, 'g')} at 0.99. We test the direction, and not the values.",
        ),
        "nsd-buffer-limit": (
            "The buffer ratio settles on longer waves",
            swing.max(each_run) < 1.15 / 0.85,
            f"Where $k^*>1$, the middle 80% of its late values span a factor of {swing.min():.1f} to {swing.max():.1f}. We ask that they fit within 15% of one value.",
        ),
    },
    only={"nsd-eq3": halfway.notnull()},
)
recorded_note(others)

# %% tags=["remove-cell"]
both = near(signum_gain, 28) & (heavy_k == 3) & near(1 - third, 0.08)
assert ((period == 4) & (flips.optimiser == "Muon") & (flips.sel(lag=1) > 0.85) | ~doubled).all()
assert not both.any() and (heavy_k == 3).sel(samples=4096).all()
assert (muon_gain < signum_gain / 3).all() and (~(high > 1).all(each_run)).sum() <= 1

# %% [markdown]
# The directions hold nearly everywhere: Signum gains much, Muon little, and the waves lengthen. The numbers move with the setting. Signum's gain matches the paper's with fewer samples, and its wave matches with 4,096. None of our settings gives both, so the paper's probably differs from ours in something else, such as its activation.
#
# ## NormGD: Figures 2 to 4

# %% tags=["hide-input"]
runs = current("settings_normgd")
small, large = (runs.sel(lr=lr, drop=True) for lr in (1e-3, 8e-3))
late = tail(runs.loss, 0.05).mean("step")
gain = late.sel(momentum=0, drop=True) / late.sel(momentum=0.95, drop=True)
best_small, best_large = (late.sel(lr=lr, drop=True).idxmin("momentum") for lr in (1e-3, 8e-3))

D = runs.displacement
dipping = dips(D).sel(lr=8e-3, momentum=[0, 0.5]).all("momentum")
short = D.sel(tau=slice(128))
line = xr.polyval(short.tau, short.polyfit("tau", 1).polyfit_coefficients)
bend = (abs(short - line) / short.max("tau")).max(["tau", "momentum"])
bend_small, bend_large = (bend.sel(lr=lr, drop=True) for lr in (1e-3, 8e-3))
near_lag, far_lag = (D.sel(tau=tau, momentum=slice(0.99), drop=True) for tau in (128, 1024))
exponents = growth_exponent(D.sel(momentum=slice(0.99)))
slopes = (far_lag - near_lag).sel(lr=8e-3, drop=True)
steeper = slopes.sel(momentum=0.99, drop=True) / slopes.sel(momentum=0, drop=True)

begins = runs.flipping.fillna(np.inf).sel(momentum=slice(0.99))
later = ((begins.diff("momentum") > 0) | np.isinf(begins)).all(["lr", "momentum"])
by_5000 = large.sel(momentum=slice(0.995), step=slice(0.225, 0.25)).median("step")
flip_miss, buffer_miss = (
    abs(by_5000[f"{x}_ratio"] - 1).max("momentum") for x in ("flip", "buffer")
)
last = runs[["flip_ratio", "sharpness_ratio"]].sel(step=slice(0.9, 1), probe=slice(0.9, 1))
R, S = last.flip_ratio.median("step"), last.sharpness_ratio.median("probe")
misses = (abs(S - 1) >= 0.15) & (R > 0.95)
first_miss = misses.momentum.where(misses).min()
lowest = R.sel(momentum=slice(0.95)).min(["lr", "momentum"])
dominance = lowest / np.sqrt(1 - lowest**2)  # the parallelogram law, for equal lengths
slower = (runs.half_period > 1).any("lr")
entered, arrived = (each.flipping.sel(momentum=slice(0.995)) for each in (small, large))
memories = (runs.buffer_onset * (1 - runs.momentum)).sel(momentum=slice(0.5, 0.95))

judge(
    {
        "nsd-mlp-gain": (
            "Momentum lowers the loss",
            (gain > 2).all("lr"),
            rf"At $\beta=0.95$ the late loss is {span(gain[0], '.0f')} times lower at the smaller step, and {span(gain[1], '.1f')} times at the larger. We ask for 2 at both.",
        ),
        "nsd-fig2-best": (
            "A larger step wants more momentum",
            best_large > best_small,
            f"The best is {span(best_small, 'g')} at the smaller step, and {span(best_large, 'g')} at the larger.",
        ),
        "nsd-fig2-dips": (
            "The displacement dips at even lags",
            dipping,
            r"We ask for a dip at all three lags, at $\beta=0$ and 0.5.",
        ),
        "nsd-fig2-straight": (
            "It is nearly straight at the small step",
            bend_small < np.minimum(0.1, bend_large),
            rf"Up to $\tau=128$, the worst curve strays from a line by {span(bend_small, '.0%')} of its height. We ask for under 10%, and for less than at the larger step.",
        ),
        "nsd-fig2-drift": (
            "Momentum steepens it",
            steeper > 2,
            rf"From $\tau=128$ to 1,024, its slope at $\beta=0.99$ is {span(steeper, '.0f')} times that without momentum. We ask for 2.",
        ),
        "nsd-linear-drift": (
            "At long lags it is linear",
            near(exponents, 1).all(["lr", "momentum"]),
            rf"For $\beta\le0.99$, from $\tau=128$ to 1,024, it grows as a power of $\tau$ with the exponent {span(exponents, '.2f')}.",
        ),
        "nsd-fig3-delay": (
            "Momentum delays the onset",
            later,
            "We ask that each larger momentum up to 0.99 starts to flip later, at both step sizes.",
        ),
        "nsd-fig3-flip": (
            "The flip ratio reaches 1",
            flip_miss < 0.15,
            rf"At $\eta=0.008$ and step 5,000, the furthest run with $\beta\le0.995$ is {span(flip_miss, '.0%')} from 1. We ask for 15%.",
        ),
        "nsd-fig3-buffer": (
            "The buffer ratio reaches 1",
            buffer_miss < 0.15,
            rf"At $\eta=0.008$ and step 5,000, the furthest run with $\beta\le0.995$ is {span(buffer_miss, '.0%')} from 1. We ask for 15%.",
        ),
        "nsd-eq2": (
            "The sharpness ratio ends at 1",
            ~misses.any(["lr", "momentum"]),
            rf"We ask that it ends within 15% of 1 in every run whose flip ratio ends above 0.95. It does for all $\beta<{first_miss:g}$. Heavier runs can be far off at their last two probes. The word *saturated* matters: where the oscillation begins, the valley has $S=(1+\beta)/(1-\beta)$.",
        ),
        "nsd-dominance": (
            "The oscillation dominates",
            dominance > 5,
            rf"For $\beta\le0.95$, the part that reverses ends at least {dominance.min():.0f} times as long as the rest. We ask for 5.",
        ),
        "nsd-period-two": (
            "The period is always two",
            ~slower.any("momentum"),
            rf"A slower oscillation occurs only from $\beta={slower.momentum.where(slower).min():g}$ on.",
        ),
        "nsd-fig4-small": (
            "At the small step, all reach the edge",
            entered.notnull().all("momentum"),
            r"The paper plots only some of its momenta. We ask that every run with $\beta\le0.995$ begins to flip.",
        ),
        "nsd-fig4-large": (
            "At the large step, all do so early",
            (arrived < 5000).all("momentum"),
            r"The paper plots only some of its momenta. We ask that every run with $\beta\le0.995$ flips by step 5,000.",
        ),
        "nsd-warm-up": (
            "The delay is the buffer's warm-up",
            (memories < 10).all(["lr", "momentum"]),
            rf"For $\beta$ from 0.5 to 0.95, the buffer ratio takes {memories.min():,.0f} to {memories.max():,.0f} times $1/(1-\beta)$ steps to near 1. We ask for under 10.",
        ),
    },
)
recorded_note(runs)

# %% tags=["remove-cell"]
assert (
    (abs(by_5000[["flip_ratio", "buffer_ratio"]].to_dataarray() - 1) < 0.15)
    .sel(momentum=slice(0.95))
    .all()
)
assert first_miss >= 0.95 and not slower.sel(momentum=slice(0.9)).any()
assert (best_large <= best_small).all() and near(exponents, 1).sel(lr=1e-3).all()
main = (gain > 2).all("lr"), later, dipping, steeper > 2
assert all((~holds).sum() <= 1 for holds in main)

# %% [markdown]
# The paper's main findings hold in every setting, or in all but one: momentum lowers the loss and delays the onset, and the weights go back and forth while they drift.
#
# What varies is the fate of the *heaviest* runs. Up to $\beta = 0.9$, every run in every setting settles on a two-cycle. Above that, a run can fall into a slower oscillation, above all with few samples. So the claims that a ratio reaches 1 for *every* momentum depend on the setting. It may also be why the larger step never preferred more momentum.
#
# (settings-onsets)=
# ## The onset, and who leads
#
# The paper's [onset $t_\text{sat}$](edge_of_stability.py#edge-onsets) is the first probe at which the sharpness ratio $S_t$ is near 1. The runs above have too few probes to find it. So we repeat their start at $\eta=0.001$, with a probe every 200 steps, as in the paper.

# %% tags=["hide-input"]
starts = current("settings_normgd", "onsets")
early = starts.squeeze("lr", drop=True)
early["probe"] = (early.probe * early.steps).round()
assert abs(early.flipping / small.flipping - 1).max() < 0.01  # They are the same runs.
t_sat = onset(early.sharpness_ratio).fillna(np.inf)  # which is after they end
share = (t_sat / small.flipping).sel(momentum=slice(0.995))
shift = t_sat - t_sat.sel(momentum=0, drop=True)
heavier, lighter = t_sat.isel(momentum=slice(1, None)), t_sat.shift(momentum=1)

flips_there = runs.flip_ratio.sel(step=runs.probe, method="backfill")
calm_peak = runs.sharpness_ratio.where(flips_there < 0.1).max(["lr", "momentum", "probe"])

# Losses are means over blocks of steps. We take the last block that ends before a run's onset,
# or the first block if the onset lies inside it.
light = runs.sel(momentum=slice(0.95))
behind = light.loss > runs.loss.sel(momentum=0.99, drop=True)
own_onset = light.flipping / runs.steps
block = ((own_onset * runs.sizes["step"]).astype(int) - 1).clip(min=0)
leads = ~behind.isel(step=block).drop_vars("step")
overtaken = runs.step.where(behind & (runs.step > own_onset)).min("step") / own_onset

judge(
    {
        "nsd-t-sat": (
            r"$t_\text{sat}$ marks the onset",
            ~(share < 0.7).any("momentum"),
            rf"At $\eta=0.001$ it fires as $S_t$ passes through 1, which at $\beta=0.95$ is after only {span(share.sel(momentum=0.95), '.0%')} of the steps to the first flips. We ask for 70% in every run. In our first setting, the same rule on the stability ratio $S^m_t$ finds the onset.",
        ),
        "nsd-fig4-shift": (
            r"Momentum delays $t_\text{sat}$",
            (heavier >= lighter).all("momentum") & (heavier > lighter).any("momentum"),
            rf"Mostly at the largest momenta: it is {span(shift.sel(momentum=0.95), ',.0f')} steps later at $\beta=0.95$ than without momentum, and {span(shift.sel(momentum=0.995), ',.0f')} at 0.995. We ask that a larger momentum never brings it forward, and sometimes delays it.",
        ),
        "nsd-tracks": (
            "The flip ratio tracks the sharpness ratio",
            calm_peak <= 1.15,
            f"With momentum, $S_t$ climbs far above 1 before anything flips. While the flip ratio is below 0.1, each setting's highest $S_t$ is {span(calm_peak, '.0f')}. We ask for at most 1.15.",
        ),
        "nsd-fig3-lead": (
            "Less momentum leads, and then trails",
            (leads & overtaken.notnull()).all(["lr", "momentum"]),
            rf"We ask that each run with $\beta\le0.95$ leads that with 0.99 at its own onset, at both step sizes, and is overtaken later. That takes {span(overtaken, '.1f')} times as many steps as the onset.",
        ),
    },
    only={"nsd-fig4-shift": np.isinf(t_sat).sum("momentum") <= 1},  # or their order is unknown
    mended=["nsd-t-sat"],
)
recorded_note(starts)

# %% tags=["remove-cell"]
assert (leads & overtaken.notnull()).all() and (calm_peak > 10).all()
assert (share.sel(momentum=0) > 0.8).all() and (share.sel(momentum=slice(0.8, None)) < 0.7).all()
assert (shift.sel(momentum=0.95) <= 200).all() and (shift.sel(momentum=0.995) > 0).all()

# %% [markdown]
# Every setting tells the same story. A run with little momentum leads until its onset, and is overtaken after it. Without momentum, $t_\text{sat}$ comes shortly before the first flips. With it, $S_t$ passes through 1 at nearly the same step and climbs on, so $t_\text{sat}$ understates the delay. That claim is **corrected**: [a ratio that allows for momentum](edge_of_stability.py#edge-onsets) marks the onset in our first setting.
#
# The losses are stored as means over blocks of steps, so we judge who leads in the last block before the onset. Where the onset lies inside the first block, we take that one. We added this case after seeing that the rule could not measure those runs.
#
# ## The flow: Figure 5
#
# We solve the flow at the two ends of the paper's band, $\tau = 0.008$ and 0.16, and at its two long memories. The band's width needs the three costly memories between, which we solve only for the first two seeds at 4,096 samples. Elsewhere its two ends can show that it is too wide, but not that it is narrow, so that row counts failures more readily than successes.
#
# With 512 samples, and for two seeds with 1,024, the buffer all but vanishes before the end, and the solver stalls. The paper's flows end far above that point, so those settings do not count. Having seen that, we added two seeds with 8,192 samples.

# %% tags=["hide-input"]
usual, larger = current("settings_flow"), current("settings_flow", "large")
flows = xr.concat([usual, larger], "samples", join="outer").squeeze("lr", drop=True)
solved = flows.solved == 1
assert not solved.sel(samples=512).any() and solved.sel(samples=4096).all()
final = flows.isel(time=-1, drop=True)
band, stepped = (loss.sel(tau=[0.008, 0.16]) for loss in (final.loss, final.stepped_loss))
plain_gap, best_gap = ((stepped / band).sel(tau=tau, drop=True) for tau in (0.008, 0.16))
long = final.loss.sel(tau=[0.8, 1.6]) / np.sqrt(band.prod("tau"))
flow_gain, step_gain = (loss.isel(tau=0) / loss.isel(tau=1) for loss in (band, stepped))
lengths = flows.gradient_norm / flows.momentum_norm
calmest = lengths.rolling(time=lengths.sizes["time"] // 10).median().min("time")
unsettled = calmest.sel(tau=[0.8, 1.6])
show(
    spreads(
        {"Steps over flow, β = 0": (plain_gap, 16), "Steps over flow, β = 0.95": (best_gap, 3)}
    ),
    caption=r"**What steps cost, as the loss with them over the flow's.** With 1,024 samples the flow fits the data almost exactly, and both gaps are huge. With 4,096, the gap at $\beta = 0.95$ is near the paper's 3. That at $\beta = 0$ is always above its 16.",
    alt="Two panels of ten dots in three columns, with a dashed line at the paper's value.",
)
recorded_note(usual)
recorded_note(larger)
assert solved.sel(samples=1024).sum() == 3 and band.sel(samples=1024, tau=0.008).max() < 1e-7
assert plain_gap.min() > 16 and near(best_gap.sel(samples=4096).median(), 3)


# %% tags=["hide-input"]
def solved_span(values, format):
    return span(values.stack(setting=["samples", "seed"]).dropna("setting", how="all"), format)


between = {0: current("flow"), 1: current("flow", "second_seed")}
five = final.loss.reindex(tau=[0.008, 0.016, 0.04, 0.08, 0.16])
for seed, run in between.items():
    inner = run.loss.isel(time=-1).sel(tau=[0.016, 0.04, 0.08])
    five.loc[{"samples": 4096, "seed": seed, "tau": inner.tau.values}] = inner.values
width, whole = five.max("tau") / five.min("tau"), five.notnull().all("tau")
narrow = width - 1 <= 1.25 * 0.4
decided = whole | (solved & ~narrow)  # The two ends alone can refute it, but not confirm it.

rules = {
    "nsd-fig5": (
        "The band spans a factor of 1.4",
        narrow,
        f"We ask for at most 1.5. In the {whole.sum():d} settings where we solved all five, they span {solved_span(width.where(whole), '.2f')}. In {(decided & ~whole).sum():d} others, the two ends alone span {solved_span(width.where(decided & ~whole), '.1f')}, with the shortest memory lower. {(solved & ~decided).sum():d} more have close ends, and do not count. Part of each width is the solver's error.",
    ),
    "nsd-flow-no-gain": (
        "Momentum does not help the flow",
        (flow_gain < 1.25) & (step_gain > 2),
        rf"From $\tau=0.008$ to 0.16, momentum divides the loss by {solved_span(step_gain, '.1f')} with steps, and by {solved_span(flow_gain, '.2f')} without. We ask for over 2, and under 1.25.",
    ),
    "nsd-flow-above": (
        "Steps end above the flows",
        final.stepped_loss.min("tau") > band.max("tau"),
        f"The best of our four runs ends at least {(final.stepped_loss.min('tau') / band.max('tau')).min():.1f} times as high as the higher end of the band.",
    ),
    "nsd-flow-gaps": (
        "The gaps are 16 and 3",
        near(plain_gap, 16) & near(best_gap, 3),
        f"With 4,096 samples or more, ours are {solved_span(plain_gap[2:], '.0f')} and {solved_span(best_gap[2:], '.1f')}. With 1,024 they are far wider. We ask for both at once.",
    ),
    "nsd-flow-long": (
        "Long memories end ten times higher",
        (np.log10(long).round() == 1).all("tau"),
        rf"They end {solved_span(long.isel(tau=0), ',.0f')} and {solved_span(long.isel(tau=1), ',.0f')} times above the middle of the band. We ask for 10, to within a factor of $\sqrt{{10}}$.",
    ),
    "nsd-flow-settling": (
        "Their buffers do not settle",
        (calmest.sel(tau=[0.008, 0.16]) < 1.25).all("tau") & (unsettled > 1.25).all("tau"),
        f"In their calmest tenth of the run, the gradient is {solved_span(unsettled, '.1f')} times as long as the buffer. We ask for over 1.25, where the short memories are under it. The cause is overshoot.",
    ),
}
judge(rules, only=dict.fromkeys(rules, solved) | {"nsd-fig5": decided})
for recording in usual, larger, between[1]:
    recorded_note(recording)
assert (((flow_gain < 1) & (step_gain > 2)) == solved).all()

# %% [markdown]
# The paper's conclusion holds wherever we could solve the flow: momentum helps the steps, and not the flow. The sizes depend on how nearly the flow fits the data, which the number of samples decides.
#
# ## Try a setting
#
# This cell finds Signum's gain live, in an eighth of the paper's steps. Change the samples or the seed.

# %%
loss_only = {"every": 0, "max_lag": 1, "taus": [1], "progress": False}
live = sweep(teacher_student(512, seed=7), 1e-3, [0, 0.99], 1000, "linf", **loss_only)
plain, heavy = tail(live.loss, 0.1).mean("step").values
assert plain > 2 * heavy
print(f"gain: {plain / heavy:.0f}")

# %% [markdown]
# ## What to take away
#
# - The paper's directions hold across seeds and sizes. Several of its numbers hold only in some settings, so one run can neither confirm nor refute them.
# - For Signum's gain and the flow's gaps, the size of the data set matters more than the seed.
# - Fifteen settings are still one network, one activation and one kind of teacher.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
#
# The other chapters use 4,096 samples. Would more seeds at that size have revealed that Signum's gain can be 28?
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# Hardly. Every seed at that size gains less than any seed at the smaller sizes, so more of them would only have made us surer of "not reproduced".
# :::

# %% tags=["solution"]
assert signum_gain.sel(samples=4096).max() < signum_gain.sel(samples=[512, 1024]).min()
for samples in signum_gain.samples.values:
    print(f"{samples:5,} samples: {span(signum_gain.sel(samples=samples), '.0f')}")
