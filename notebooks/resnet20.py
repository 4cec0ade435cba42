# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# (resnet20)=
# # A residual network, at the paper's own scale
#
# [The small MLP](edge_of_stability.py#edge-of-stability) is smooth, and was built for the purpose. Does the same story hold for a
# convolutional network, with ReLUs, a cross-entropy loss and real images?
#
# The paper {cite}`nsd2026` says that it does (Section B.5 and Figure 8). On ResNet-20, momentum lowers the training
# loss 700-fold, and *every* momentum $\beta$ ends on a two-cycle at the edge of stability. We ran its lightest and its heaviest momentum at its own
# setting, on a GPU.

# %% tags=["hide-input"]
import numpy as np

from nsdm_book.presentation.cache import cached
from nsdm_book.presentation.claims import claim, reproduced
from nsdm_book.presentation.figures.resnet20 import CHANCE, beside_the_paper, curves, lag_profiles
from nsdm_book.presentation.page import quote, show, table
from nsdm_book.presentation.recorded import current, live_note, recorded_note
from nsdm_book.presentation.sliders import Choice, explore
from nsdm_book.subjects.experiments.resnet20 import SCALES
from nsdm_book.subjects.figure8 import KEPT, MEMORISED, SETTLING, in_regime, on_two_cycle, regime
from nsdm_book.subjects.recording import run_live, settings
from nsdm_book.subjects.resnets import resnet20
from nsdm_lib.diagnostics.summaries import EDGE, tail

full, shrunk = current("resnet20", "paper"), current("resnet20")
paper, ours, small = settings(full), settings(shrunk), SCALES["live"]
plain = full.sel(momentum=0).dropna("step").dropna("probe")
heavy, stopped = full.sel(momentum=0.99), paper["cut_short"]["0"]
# The numbers in the paper's text.
their_losses, their_least, their_last = {0: 1.28, 0.9: 0.39, 0.95: 0.14, 0.99: 1.9e-3}, 1.5, 4.4


def scale_text(scale):
    return (
        f"{scale['images']:,} images of {scale['side']}×{scale['side']} pixels, and "
        f"{scale['steps']:,} steps of $\\eta$ = {scale['lr']:g}"
    )


show(
    beside_the_paper(
        full, {beta: their_losses[beta] for beta in paper["momenta"]}, {0.99: their_last}
    ),
    caption=f"""**Momentum fits the training images, and overfits them** (the paper's Figure 8, first panel). Stars are where the paper's runs end. The dotted line is a uniform guess.
    CIFAR-10 at the paper's setting: {scale_text(paper)}. The training loss is a median over {paper["window"]} steps.""",
    alt="Training and validation loss of ResNet-20. Without momentum both fall slowly. With momentum 0.99 the training loss falls a thousandfold and the validation loss climbs, and both end near the paper's values.",
)
recorded_note(full)

# %% tags=["hide-input"]
late_loss = heavy.late_loss
least, last = heavy.validation_loss.min(), heavy.validation_loss[-1]
# The run without momentum slows down, so its last slope gives a floor for where it would end.
slope = tail(plain.loss, 0.1).differentiate("step").mean()
would_end = plain.last_loss + slope * (paper["steps"] - stopped)
gain = would_end / late_loss
assert plain.loss.sel(step=slice(2000, None)).coarsen(step=30).mean().diff("step", 2).min() > 0
assert gain > 100 and heavy.last_loss < plain.last_loss / 100 and last > 2 * least
quote("resnet20-gain", round(gain.item(), -2), ".0f")
quote("resnet20-stopped", stopped, ",d")
quote("resnet20-spike", tail(heavy.worst_loss, 0.1).max(), ".2f")
table(
    ["", "the paper", "here"],
    [
        [r"$\beta=0$: training loss", f"{their_losses[0]}", f"{plain.last_loss:.2f} at step {stopped:,}"],
        [r"$\beta=0.99$: training loss", f"{their_losses[0.99]}", f"{heavy.last_loss:.4f}"],
        [f"the same, median of the last {paper['steps'] // 10:,} steps", None, f"{late_loss:.4f}"],
        [r"$\beta=0.99$: lowest validation loss", f"{their_least}", f"{least:.2f}"],
        [r"$\beta=0.99$: last validation loss", f"{their_last}", f"{last:.2f}"],
    ],
    caption=f"Recorded, from one start. We validate on the first {paper['held_out']:,} test images.",
)  # fmt: skip
claim(
    "nsd-fig8-gain",
    reproduced(gain > 100),
    rf"""At the paper's setting, $\beta=0.99$ ends near {late_loss:.4f}. Our run without momentum stops at step {stopped:,}, with {plain.last_loss:.2f}. At its last
    slope it would end at {would_end:.2f}, which makes the gain about {round(gain.item(), -2):.0f}.""",
)
claim(
    "nsd-fig8-heavy-loss",
    reproduced(np.isclose(late_loss, their_losses[0.99], rtol=0.25)),
    f"""The median of the last tenth of our run is {late_loss:.4f}. Single steps of it range widely: the last has {heavy.last_loss:.4f}, and the worst
    {tail(heavy.worst_loss, 0.1).max():.2f}.""",
)
claim(
    "nsd-resnet-overfits",
    reproduced(np.allclose([least, last], [their_least, their_last], rtol=0.25)),
    f"At the paper's setting, it rises from {least:.2f} to {last:.2f}.",
)

# %% [markdown]
# **The gain and the overfitting are the paper's.** Our run without momentum stops at step {eval}`quote("resnet20-stopped")`, and is slowing down. Even at its last
# slope it would end about {eval}`quote("resnet20-gain")` times above the run with momentum.
#
# The close match in the training loss is partly luck. Late in the run it comes and goes in bursts, and one step of the last tenth reaches {eval}`quote("resnet20-spike")`.

# %% [markdown]
# ## The experiment
#
# The network has three stages of three residual blocks, with 16, 32 and 64 channels. GroupNorm normalises each
# image by itself, so the loss is a plain mean over images and can be added up in chunks.
#
# The paper gives the number of parameters but not every layer. We reach that number if each convolution has a bias
# and the two 1×1 shortcuts have no normalisation.

# %%
parameters = sum(p.numel() for p in resnet20().parameters())
assert parameters == 273_066
print(f"{parameters:,} parameters")

# %% tags=["remove-input"]
claim(
    "nsd-resnet-size",
    reproduced(parameters == 273_066),
    f"Ours has {parameters:,}. We chose the layers that the paper leaves open so as to match it.",
)

# %% [markdown]
# Each run takes the full-batch gradient and the NormGD-M step of Eq. {eq}`eq-nsd-1`, from the same start. Every
# step has length $\eta$, so $T$ steps make a path of length $\eta T$. The paper does not give its initialisation or how it prepares the images. We take
# PyTorch's default, and standardise each colour. This chapter has runs at three scales.

# %% tags=["hide-input"]
rows = {
    "images": lambda s: {"cifar10": "CIFAR-10", "digits": "digits"}[s["dataset"]],
    "for training": lambda s: s["images"],
    "pixels": lambda s: f"{s['side']}×{s['side']}",
    r"step size $\eta$": lambda s: f"{s['lr']:g}",
    "steps $T$": lambda s: s["steps"],
    r"path length $\eta T$": lambda s: s["lr"] * s["steps"],
    "momenta": lambda s: len(s["momenta"]),
}
table(
    ["", "the paper's", "shrunk", "live"],
    [[name, *map(entry, (paper, ours, small))] for name, entry in rows.items()],
    caption="The first two are recorded, on a GPU and on a CPU.",
)

# %% [markdown]
# ## Does it settle on a two-cycle?
#
# We use the [same ratios](edge_of_stability.py#edge-diagnostics) as for the MLP. The sharpness ratio $S_t$ is 1 at the stability
# limit of a step without momentum. The flip ratio $R_t = R_{t,1}$ is 1 if the gradient reverses at every step. The buffer
# ratio $B_t$ is 1 if it does little else. The paper finds that all three tend to 1, for every $\beta$.

# %% tags=["hide-input"]
show(
    curves(
        full,
        "sharpness_ratio",
        "flip_ratio",
        "buffer_ratio",
        "stability_ratio",
        sharpness_ratio=(0.1, 10),
    ),
    caption=f"""**Without momentum all the ratios go to 1, and with it they do not stay there** (the paper's Figure 8, other panels, where all go to 1). The stability ratio $S^m_t = S_t B_t$
    allows for momentum. It and $S_t$ are known only at the dots. $R_t$ and $B_t$ are medians over {paper["window"]} steps. At the paper's setting.""",
    alt="Four ratios against the step. Without momentum each is at 1 from about step 2,000. With momentum 0.99 the flip ratio twice climbs to nearly 1 and falls back, and the buffer and stability ratios stay below 1.",
)
recorded_note(full)


# %% tags=["hide-input"]
def late_ratios(run):
    """The medians of S, R and B over the late half of a run."""
    values = run.sharpness_ratio, run.flip_ratio.sel(lag=1), run.buffer_ratio
    return np.array([tail(ratio).median() for ratio in values])


def near_one(ratios):
    return ((ratios >= EDGE[0]) & (ratios <= EDGE[1])).all()


without, with_momentum = late_ratios(plain), late_ratios(heavy)
flips = full.flip_ratio.sel(lag=1)
flips_from = full.step.where(flips > 0.5).min("step")
halves = slice(paper["steps"] / 2), slice(paper["steps"] / 2, None)
nearest = [flips.sel(momentum=0.99, step=half).idxmax().item() for half in halves]
overshoot = full.sharpness_ratio.max("probe")

assert near_one(without) and on_two_cycle(tail(plain.flip_ratio))
assert not on_two_cycle(tail(heavy.flip_ratio)) and with_momentum[1:].max() < 0.7
assert flips.sel(momentum=0.99, step=nearest).min() > 0.95 and overshoot.sel(momentum=0.99) > 2
quote("resnet20-nearest", " and ".join(f"{round(step, -2):,.0f}" for step in nearest))
quote("resnet20-overshoot", overshoot.sel(momentum=0.99), ".1f")
quote("resnet20-errors", f"{heavy.gradient_error.min():.1%} to {heavy.gradient_error.max():.0%}")
table(
    ["", "$S_t$", "$R_t$", "$B_t$"],
    [["the paper", "→ 1", "→ 1", "→ 1"], [r"$\beta=0$", *without], [r"$\beta=0.99$", *with_momentum]],
    formats=".2f",
    caption="Medians over the late half of each recorded run.",
)  # fmt: skip
claim(
    "nsd-fig8-plain-edge",
    reproduced(near_one(without)),
    "At the paper's setting, their late medians are {:.2f}, {:.2f} and {:.2f}.".format(*without),
)
claim(
    "nsd-fig8-edge",
    reproduced(near_one(with_momentum)),
    r"""At the paper's setting and $\beta=0.99$, their late medians are {:.2f}, {:.2f} and {:.2f}. That is one run, with gradients in half
    precision. A second run, to half as many steps, did not settle either, even with its last 1,000 steps in single precision. We ran the momenta between only on a shrunk problem, where they do settle on a two-cycle.""".format(*with_momentum),
)  # fmt: skip
claim(
    "nsd-resnet-monotone",
    reproduced((overshoot <= EDGE[1]).all() and near_one(np.array([without[0], with_momentum[0]]))),
    rf"""Without momentum it rises to 1, and is never above {overshoot.sel(momentum=0):.2f}. At $\beta=0.99$ it first climbs to {overshoot.sel(momentum=0.99):.1f},
    which the paper's own wider stable window allows. Our runs have at most {full.sizes["probe"]} probes.""",
)
claim(
    "nsd-fig8-delay",
    reproduced((flips_from.diff("momentum") > 0).all()),
    rf"""At the paper's setting, the flip ratio passes ½ near step {round(flips_from[0].item(), -2):,.0f} without momentum, and near
    {round(flips_from[-1].item(), -2):,.0f} at $\beta=0.99$.""",
)

# %% [markdown]
# **Without momentum, the picture is the paper's.** The run reaches the edge early, and stays on a two-cycle while the loss barely moves.
#
# **At $\beta=0.99$ it is not.** First $S_t$ climbs to {eval}`quote("resnet20-overshoot")`, where the paper has it rise steadily to 1. That is
# the [wider stable window](stable_window.py#stable-window) at work, as on the MLP. Twice, near steps {eval}`quote("resnet20-nearest")`, the gradient all but reverses at every
# step. Each time the run then breaks into bursts.
#
# To see what it does instead, compare each gradient with the one $k$ steps earlier. On a two-cycle the flip ratio $R_{t,k}$ is 1 at every odd lag and 0 at every even one.

# %% tags=["hide-input"]
ends = list(range(2000, paper["steps"] + 1, 2000))
explore(
    lambda end: lag_profiles(full.flip_ratio.sel(step=slice(end - 1000, end))),
    end=Choice(ends, start=12_000, label="the 1,000 steps before"),
    caption=f"""**With momentum the gradient swings, but over several steps.** Medians of the same recorded runs. The run without momentum ends at
    step {stopped:,}.""",
    alt="Flip ratio against the lag. Without momentum it alternates between 1 and 0. With momentum 0.99 it is a broad hump that never returns to 0.",
)
recorded_note(full)

# %% [markdown]
# Slower swings like these also catch [the MLP's heaviest runs](edge_of_stability.py#edge-of-stability). The buffer damps them too, only less than it damps a two-cycle.
#
# :::{admonition} How far to trust this
# It is one run, and a chaotic one. To be quick, it kept its activations in half precision, and at the probes its gradient differs from the plain
# network's by {eval}`quote("resnet20-errors")`. The run without momentum holds its two-cycle in the same arithmetic, but a heavy buffer may be easier to disturb.
# :::
#
# So we ran the first half again, and took its last 1,000 steps in both precisions. That is where the first run came nearest to a two-cycle.

# %% tags=["hide-input"]
again = current("resnet20", "paper_single")
stretch = again.repeated_flip_ratio.rename(repeated_step="step").tail(step=SETTLING)
returns = stretch.median("step").sel(lag=[1, 2, 4])
assert again.repeated_step[0] <= flips.sel(momentum=0.99).idxmax() <= again.repeated_step[-1]
assert not on_two_cycle(stretch).any()
assert (returns.sel(lag=2) > EDGE[0]).all() and (returns.sel(lag=4) < 0.5).all()
table(
    ["precision", "$R_{t,1}$", "$R_{t,2}$", "$R_{t,4}$"],
    [[name, *row] for name, row in zip(returns.precision.values, returns.values, strict=True)]
    + [["a two-cycle", 1.0, 0.0, 0.0]],
    formats=["", ".2f", ".2f", ".2f"],
    caption=f"**Neither precision settles on a two-cycle.** Medians of the flip ratio over the last {SETTLING} steps. The paper's flip ratio at lag 1 tends to 1.",
)
recorded_note(again)

# %% [markdown]
# In both, the gradient reverses after two steps and is back after four. So single precision does not bring the two-cycle within 1,000 steps. A whole run in it might still differ.
#
# ## The other momenta, on a shrunk problem
#
# For the momenta between, we have only a version that a CPU can run. It keeps the images whole but takes few of them, and makes fewer and longer steps.
#
# A smaller problem is of use only if it stays in the paper's *regime*. Without momentum the run must be at the edge and barely move, and no run may memorise its images early.
# We check that by one rule, on these runs and on the two above.

# %% tags=["hide-input"]
regimes = regime(full), regime(shrunk)
assert all(map(in_regime, regimes))
rows = {
    "sharpness_ratio": [r"$\beta=0$: late $S_t$", f"{EDGE[0]} to {EDGE[1]}"],
    "flip_ratio": [r"$\beta=0$: late $R_t$", f"over {EDGE[0]}"],
    "kept": [r"$\beta=0$: share of the first loss that is left", f"over {KEPT}"],
    "halfway": ["any run: lowest loss in the first half", f"over {MEMORISED}"],
}
table(
    ["", "the rule", "the paper's setting", "shrunk"],
    [[*row, *(each[name].item() for each in regimes)] for name, row in rows.items()],
    formats=".2f",
    caption="The rule was fixed before the shrunk runs were recorded, and after short trials without momentum had shown which problems get sharp.",
)  # fmt: skip

# %% tags=["hide-input"]
show(
    curves(shrunk, "loss", "flip_ratio", "sharpness_ratio", "stability_ratio"),
    caption=f"""**Up to $\\beta=0.95$, each run settles on a two-cycle, later and lower with more momentum.** There $R_t$ is 1 and $S^m_t$ is near 1. The run at $\\beta=0.99$
    is still inside its stable window at the end. CIFAR-10, with {scale_text(ours)}, which is {ours["lr"] / paper["lr"]:.0f} times the paper's step.""",
    alt="Loss and three ratios for five momenta. The flip ratio jumps to 1 one run after another, for momenta 0 to 0.95, and the stability ratio levels off just under 1. For 0.99 both stay low.",
)
recorded_note(shrunk)

# %% tags=["hide-input"]
S, R, B = np.transpose([late_ratios(shrunk.sel(momentum=beta)) for beta in ours["momenta"]])
stability = tail(shrunk.stability_ratio).median("probe")
begins = shrunk.step.where(shrunk.flip_ratio.sel(lag=1) > 0.5).min("step")
at_edge, lagging = shrunk.isel(momentum=begins.notnull().values), shrunk.sel(momentum=0.99)

assert (
    at_edge.momentum.values.tolist() == [0, 0.5, 0.9, 0.95]
    and on_two_cycle(tail(at_edge.flip_ratio)).all()
)
assert (begins.sel(momentum=at_edge.momentum).diff("momentum") > 0).all()
assert near_one(stability.sel(momentum=at_edge.momentum)) and S[3] > EDGE[1] and B[3] < EDGE[0]
assert (at_edge.late_loss.diff("momentum") < 0).all()
assert lagging.stability_ratio.max() < 0.5 and lagging.late_loss > at_edge.late_loss[-1]
quote("resnet20-shrunk-gain", at_edge.late_loss[0] / at_edge.late_loss[-1], ".0f")
quote("resnet20-their-gain", their_losses[0] / their_losses[0.95], ".0f")
quote("resnet20-shrunk-s", S[3], ".1f")
quote("resnet20-shrunk-b", B[3], ".1f")
quote("resnet20-shrunk-steps", ours["steps"], ",d")
onsets = ["never" if np.isnan(step) else f"{round(step, -1):.0f}" for step in begins.values]
table(
    [r"$\beta$", "the paper's loss", "our loss", "flips from step", "$S_t$", "$R_t$", "$B_t$", "$S^m_t$"],
    zip(ours["momenta"], map(their_losses.get, ours["momenta"]), shrunk.late_loss.values, onsets, S, R, B, stability.values, strict=True),
    formats=["g", "g", ".2f", "", ".2f", ".2f", ".2f", ".2f"],
    caption=r"""The shrunk runs, from one start. Our loss is the median of the last tenth. A run *flips* once $R_t$ passes ½. Ratios are medians over
    the late half.""",
)  # fmt: skip

# %% [markdown]
# **The paper's picture holds for the four runs that reach the edge.** Each settles on a two-cycle, and each ends lower than the one before. At $\beta=0.95$ the loss is
# {eval}`quote("resnet20-shrunk-gain")` times lower than without momentum, where the paper has {eval}`quote("resnet20-their-gain")`.
#
# One detail differs. At $\beta=0.95$ the ratios $S_t$ and $B_t$ stay near {eval}`quote("resnet20-shrunk-s")` and {eval}`quote("resnet20-shrunk-b")`, where the paper has both go to 1. Their product $S^m_t$ is
# near 1, as on [the valley's two-cycle](normgd_valley.py#normgd-valley).
#
# **The run at $\beta=0.99$ tests nothing.** Its buffer remembers 100 of the {eval}`quote("resnet20-shrunk-steps")` steps, so it falls behind at first, and it never reaches the edge.
# It ends above the run at 0.95, so the paper's order of all five remains untested.

# %% tags=["hide-input"]
probed = shrunk.sel(momentum=0)
S, R = (
    probed.sharpness_ratio,
    probed.flip_ratio.sel(lag=1, step=probed.probe, method="nearest"),
)
gap = probed.probe.where((R > 0.9) & (EDGE[0] > S)).min()
assert (S < R)[1:].all()
quote("resnet20-gap-step", gap, ".0f")
quote("resnet20-s", S.sel(probe=gap), ".2f")
quote("resnet20-r", R.sel(probe=gap), ".2f")
quote("resnet20-full-s", without[0], ".2f")
claim(
    "book-resnet-kinks",
    reproduced(gap.notnull(), smaller=True),
    f"""On the shrunk problem without momentum, at step {gap:.0f} the flip ratio is {R.sel(probe=gap):.2f} and the sharpness ratio {S.sel(probe=gap):.2f}. We ask for one probe with over 0.9 and under {EDGE[0]}.
    We chose that rule after seeing this run: its late median, {regimes[1].sharpness_ratio:.2f}, would not pass. At the paper's shorter step the ratio settles at {without[0]:.2f}. We did not test that the ReLUs are the cause.""",
)

# %% [markdown]
# ### With long steps, the Hessian misses some of the curvature
#
# Without momentum, the gradient already flips at step {eval}`quote("resnet20-gap-step")` ($R_t$ = {eval}`quote("resnet20-r")`) while $S_t$ is only
# {eval}`quote("resnet20-s")`, and some gap stays to the end. On a convex quadratic that could not happen. A step of length $\eta$ changes the gradient by at
# most $\eta$ times the sharpness, so $R_t \le S_t$ whenever the gradient keeps its size.
#
# The curvature *along* a step must therefore exceed what the Hessian shows at its ends. The likely cause is the
# ReLUs, whose kinks a Hessian does not see (Exercise 2). At the paper's setting the gap all but closes, with $S_t$ = {eval}`quote("resnet20-full-s")`.

# %% [markdown]
# ## The same network, live
#
# This cell trains the same network with the library's `sweep`, on a handful of scikit-learn's handwritten digits. It
# needs no download, and a few seconds.

# %%
live = cached(run_live, "resnet20")

# %% tags=["hide-input"]
plain_flips, helped_flips = tail(live.flip_ratio, 0.25).mean("step").values
live_gain = live.final_loss.sel(momentum=0) / live.final_loss.sel(momentum=0.9)
assert live_gain > 10 and plain_flips > 0.8 and helped_flips < 0.5
show(
    curves(live, "loss", "flip_ratio"),
    caption=f"""**Without momentum the run oscillates, and with it the run does not.** At $\\beta = 0.9$ the loss ends
    {live_gain:.0f} times lower than at $\\beta = 0$.""",
    alt="Loss and flip ratio on the digits. The flip ratio nears 1 without momentum, and stays low with it.",
)
live_note(f"the digits, {scale_text(small)}")

# %% [markdown]
# ## The useful range of step sizes
#
# The paper chose its $\eta$ between two failures. At $10^{-4}$ no run reached the edge, and the loss stayed flat.
# At $10^{-3}$, high momentum ruined the validation loss. We have not run either. But the two
# failures are easy to see on the digits, over a wider range.

# %%
ranged = current("resnet20", "digits")

# %% tags=["hide-input"]
explore(
    lambda lr: curves(
        ranged.sel(lr=lr),
        *("loss", "validation_loss", "sharpness_ratio", "flip_ratio"),
        loss=(1e-4, 5),
        validation_loss=(0, 6),
        sharpness_ratio=(5e-4, 50),
    ),
    lr=Choice(ranged.lr.values.tolist(), start=small["lr"], label=r"step size $\eta$"),
    caption=f"""**Too small, about right, too large.** At the smallest step the two curves coincide, since there is
    no oscillation for momentum to cancel. At the largest, the validation loss turns round and passes that of a
    uniform guess (dotted). {small["steps"]} steps on {small["images"]} digits.""",
    alt="Training loss, validation loss, sharpness ratio and flip ratio, with and without momentum, at three step sizes.",
)
recorded_note(ranged)

# %% tags=["hide-input"]
too_small, useful, too_large = (ranged.isel(lr=i) for i in range(3))
assert too_small.sharpness_ratio.max() < 0.01 and too_small.flip_ratio.max() < 0.1
assert too_small.final_loss.min() > 0.9 * too_small.loss.max()
assert (useful.validation_loss.diff("probe") < 0).all()
spared, ruined = too_large.validation_loss.isel(probe=-1).values
assert ruined > max(1.5 * CHANCE, spared) and too_large.final_loss.max() < 1e-4
quote("resnet20-small-s", too_small.sharpness_ratio.max(), ".4f")
quote("resnet20-ruined", ruined, ".1f")
quote("resnet20-ruined-plain", spared, ".1f")
quote("resnet20-useful", useful.validation_loss.isel(probe=-1).sel(momentum=0.9), ".1f")
claim(
    "nsd-resnet-large-step",
    reproduced(ruined > max(CHANCE, spared), smaller=True),
    rf"""On {small["images"]} digits at $\eta=0.1$, it ends at {ruined:.1f} with $\beta=0.9$ and at {spared:.1f} without momentum.
    A uniform guess scores {CHANCE:.1f}.""",
)

# %% [markdown]
# Both failures appear. At the smallest step $S_t$ never exceeds {eval}`quote("resnet20-small-s")`, and the loss
# hardly moves. At the largest, the validation loss with momentum ends at {eval}`quote("resnet20-ruined")`, against
# {eval}`quote("resnet20-ruined-plain")` without momentum and {eval}`quote("resnet20-useful")` at the middle step.
#
# The first is no test of the paper's claim, since so short a path could not get far on any loss.
# The second is not an instability: the training loss is all but zero. The network has memorised its
# images, and a normalised step keeps its full length however small the gradient has become.
#
# ## What to take away
#
# - The gain carries over. At the paper's setting, $\beta=0.99$ ends about {eval}`quote("resnet20-gain")` times lower than plain NormGD would.
# - Without momentum, the network settles on a two-cycle at the edge, and on a shrunk problem so does each momentum up to 0.95. Our one full run at $\beta=0.99$ comes close, and then
#   swings more slowly. The gain does not need the two-cycle.
# - With long steps, the gradient can flip while $S_t$ is well below 1.
# - The gain is in *training* loss. On few images, fitting faster means overfitting faster.
#
# [The ledger](../book/ledger.md#ledger-nsd) sets each of the paper's claims beside what we found.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
#
# What is the buffer ratio $B_t$ when the gradient does not oscillate at all? Check it on the smallest step size.
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# The buffer fills up to the gradient, so $\|m_t\| = \|g_t\|$ and $B_t = (1-\beta)/(1+\beta)$. Without momentum
# that is 1, so there $B_t = 1$ says nothing about the edge.
# :::

# %% tags=["solution"]
measured = tail(too_small.buffer_ratio).mean("step")
predicted = (1 - measured.momentum) / (1 + measured.momentum)
assert np.allclose(measured, predicted, rtol=0.05)
table([r"$\beta$", "predicted", "measured"], np.c_[measured.momentum, predicted, measured])

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
#
# Run NormGD on a valley with a kink, $f(x, y) = |x| - y/10$. What are $S_t$ and $R_t$?
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# Off the kink the Hessian is zero, so $S_t = 0$. Yet the iterate crosses the kink at every step, and the gradient
# $(\pm 1, -1/10)$ all but reverses: $R_t = 1/\sqrt{1.01}$. All the curvature is where the Hessian does not look.
# :::

# %% tags=["solution"]
point, gradients = np.array([0.33, 0.0]), []
for _ in range(20):
    gradients.append(np.array([np.sign(point[0]), -0.1]))
    point -= 0.1 * gradients[-1] / np.linalg.norm(gradients[-1])
last = np.array(gradients[-2:])
flip = np.linalg.norm(last[1] - last[0]) / np.linalg.norm(last, axis=1).sum()
assert np.isclose(flip, 1 / np.sqrt(1.01))
print(f"R = {flip:.3f}")
