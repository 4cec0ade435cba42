# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# (resnet20)=
# # A residual network: the gain is there, the edge only in part
#
# [The small MLP](edge_of_stability.py#edge-of-stability) is smooth, and was built for the purpose. Does the same story hold for a
# convolutional network, with ReLUs, a cross-entropy loss and real images?
#
# The paper {cite}`nsd2026` says that it does (Section B.5 and Figure 8). On ResNet-20, momentum lowers the training
# loss 700-fold, and *every* momentum $\beta$ ends at the edge of stability. We can afford that network, but only on
# fewer and smaller images.

# %% tags=["hide-input"]
import numpy as np

from nsdm_book.presentation.cache import cached
from nsdm_book.presentation.claims import claim, reproduced
from nsdm_book.presentation.figures.resnet20 import CHANCE, curves
from nsdm_book.presentation.page import quote, show, table
from nsdm_book.presentation.recorded import current, recorded_note
from nsdm_book.presentation.sliders import Choice, explore
from nsdm_book.subjects.experiments.resnet20 import SCALES
from nsdm_book.subjects.recording import run_live, settings
from nsdm_book.subjects.resnets import resnet20
from nsdm_lib.diagnostics.summaries import tail

recorded = current("resnet20")
ours, paper, small = settings(recorded), SCALES["paper"], SCALES["live"]
# Follow each run until its loss first falls below 1e-6, near the rounding of single precision.
floor = recorded.step.where(recorded.loss < 1e-6).min("step").fillna(np.inf)
learning = recorded.map(lambda v: v.where(v[v.dims[-1]] <= floor) if v.ndim == 2 else v)


def scale_text(scale):
    return (
        f"{scale['images']:,} images of {scale['side']}×{scale['side']} pixels, and "
        f"{scale['steps']:,} steps of $\\eta$ = {scale['lr']:g}"
    )


show(
    curves(learning, "loss", "validation_loss", loss=(1e-6, 5)),
    caption=f"""**Momentum fits the training images far sooner, and overfits them sooner too.** The dotted line is a uniform guess, which training on so few images hardly beats. A curve ends early if its training loss reaches $10^{{-6}}$.
    CIFAR-10, with {scale_text(ours)}; the paper has {scale_text(paper)}.""",
    alt="Training and validation loss of ResNet-20 for five momenta. With momentum the training loss plunges and the validation loss climbs; without, both change slowly.",
)
recorded_note(recorded)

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
# step has length $\eta$, so $T$ steps make a path of length $\eta T$. The recorded run keeps the paper's path
# length, in fewer and longer steps.

# %% tags=["hide-input"]
rows = {
    "images": lambda s: {"cifar10": "CIFAR-10", "digits": "digits"}[s["dataset"]],
    "for training": lambda s: s["images"],
    "pixels": lambda s: f"{s['side']}×{s['side']}",
    r"step size $\eta$": lambda s: f"{s['lr']:g}",
    "steps $T$": lambda s: s["steps"],
    r"path length $\eta T$": lambda s: s["lr"] * s["steps"],
}
table(
    ["", "live", "recorded", "the paper"],
    [[name, *map(entry, (small, ours, paper))] for name, entry in rows.items()],
    caption=f"""The last column is `nsdm record resnet20 --scale paper --device cuda`, which we have not run.
    The recorded run validates on {ours["held_out"]:,} test images.""",
)

# %% [markdown]
# ## Is every run at the edge?
#
# We use the [same three ratios](edge_of_stability.py#edge-diagnostics) as for the MLP. The sharpness ratio $S_t$ is 1 at the stability
# limit of a step without momentum. The flip ratio $R_t = R_{t,1}$ is 1 if the gradient reverses at every step. The buffer
# ratio $B_t$ is 1 if it does little else. The paper finds that all three tend to 1, for every $\beta$.
#
# The runs with heavy momentum drive the loss down to single precision's rounding, where the ratios mean nothing. So we follow a
# run only until its loss first falls below $10^{-6}$.

# %% tags=["hide-input"]
show(
    curves(learning, "sharpness_ratio", "flip_ratio", "buffer_ratio", "stability_ratio"),
    caption=f"""**Three of the five runs oscillate.** Up to $\\beta=0.9$ the flip ratio rises to 1, and later with more momentum. For the
    other two it stays low, although their $S_t$ is far above 1. The stability ratio $S^m_t = S_t B_t$, which allows for momentum, shows why: they are
    still inside their stable window. $R_t$ and $B_t$ are medians over {ours["window"]} steps. The run has
    {scale_text(ours)}, against the paper's {scale_text(paper)}.""",
    alt="Four ratios against the step. The flip ratio nears 1 for momenta 0, 0.5 and 0.9. For 0.95 and 0.99, the flip, buffer and stability ratios stay well below 1.",
)
recorded_note(recorded)

# %% tags=["hide-input"]
end = np.minimum(floor, ours["steps"])
S, R, B, stability = (
    values.where(values[values.dims[-1]] >= end / 2).median(values.dims[-1])
    for values in (learning[f"{x}_ratio"] for x in ("sharpness", "flip", "buffer", "stability"))
)
final, plain = recorded.final_loss, {"momentum": 0}
flips_from = learning.step.where(learning.flip_ratio > 0.5).min("step")
catches_up = recorded.step.where(recorded.loss <= recorded.loss.sel(plain)[-1]).min("step")
speed_up = catches_up.sel(plain) / catches_up
validation = recorded.validation_loss
low, heavy = {"momentum": [0, 0.5]}, {"momentum": [0.95, 0.99]}

assert R.drop_sel(heavy).min() > 0.9 and B.sel(low).min() > 0.9 and 0.1 < B.sel(momentum=0.9) < 0.6
assert (abs(stability.drop_sel(heavy) - 1) < 0.25).all()
assert R.sel(heavy).max() < 0.3 and stability.sel(heavy).max() < 0.6 and S.sel(heavy).min() > 4
assert S.sel(plain) < 0.85 * R.sel(plain) and abs(S.sel(momentum=0.5) - 1) < 0.15
assert speed_up.idxmax() == 0.9 and speed_up.sel(momentum=0.99) > 2
assert final.sel(momentum=[0.9, 0.95, 0.99]).max() < 1e-3 * final.sel(plain)
assert validation.isel(probe=-1).idxmin() == 0
quote("resnet20-s", S.sel(plain), ".2f")
quote("resnet20-r", R.sel(plain), ".2f")
quote("resnet20-b", B.sel(momentum=0.9), ".2f")
quote("resnet20-speed-up", speed_up.max(), ".1f")
onsets = ["never" if np.isnan(step) else f"{step:.0f}" for step in flips_from.values]
table(
    [r"$\beta$", "steps to catch up", "flips from step", "$S_t$", "$R_t$", "$B_t$", "$S^m_t$"],
    zip(recorded.momentum.values, catches_up.values, onsets, S.values, R.values, B.values, stability.values, strict=True),
    formats=["g", ",.0f", "", ".2f", ".2f", ".2f", ".2f"],
    caption=r"""A run has *caught up* when it reaches the loss at which $\beta=0$ ends, and *flips* once $R_t$ passes ½. Ratios are medians over
    the second half of the steps that we follow. Steps are good to about ten, and each run has one start.""",
)  # fmt: skip

# %% tags=["remove-input"]
at_scale = f"With {scale_text(ours)},"
claim(
    "nsd-fig8-gain",
    reproduced(final.sel(momentum=0.99) < final.sel(plain) / 100, smaller=True),
    rf"""{at_scale} it ends at {final.sel(plain):.2f} for $\beta=0$ and {final.sel(momentum=0.5):.2g} for 0.5. From 0.9 up it falls
    to about $10^{{{np.log10(recorded.loss.min("step").sel(momentum=[0.9, 0.95, 0.99]).max()):.0f}}}$ or less.""",
)
claim(
    "nsd-fig8-order",
    reproduced((catches_up.diff("momentum") < 0).all(), smaller=True),
    rf"""$\beta={speed_up.idxmax():g}$ is the first to reach the final loss of $\beta=0$, {speed_up.max():.1f} times sooner. $\beta=0.99$ is
    {speed_up.sel(momentum=0.99):.1f} times sooner. Our steps are {ours["lr"] / paper["lr"]:.0f} times longer, so the same memory lags further behind.""",
)
claim(
    "nsd-fig8-edge",
    reproduced(all((abs(ratio - 1) < 0.25).all() for ratio in (S, R, B)), smaller=True),
    rf"""{at_scale} the gradient flips up to $\beta=0.9$. At 0.95 and 0.99 the flip ratio stays near {R.sel(heavy).max():.1f} until the images are
    memorised. The paper's runs never fit their images that closely.""",
)
claim(
    "nsd-fig8-delay",
    reproduced((flips_from.fillna(ours["steps"]).diff("momentum") >= 0).all(), smaller=True),
    rf"The gradient starts to flip near step {onsets[0]} for $\beta=0$, {onsets[1]} for 0.5 and {onsets[2]} for 0.9. At 0.95 and 0.99 it has not begun when the loss nears $10^{{-6}}$.",
)
least, last = validation.sel(momentum=0.99).min(), validation.sel(momentum=0.99)[-1]
claim(
    "nsd-resnet-overfits",
    reproduced(last > 2 * least, smaller=True),
    f"{at_scale} it rises from {least:.1f} to {last:.1f}.",
)
claim(
    "book-resnet-kinks",
    reproduced((R.sel(plain) > 0.9) & (S.sel(plain) < 0.85), smaller=True),
    f"Without momentum, the late flip ratio is {R.sel(plain):.2f} and the sharpness ratio {S.sel(plain):.2f}. We did not test that the ReLUs are the cause.",
)

# %% [markdown]
# At $\beta = 0.5$ we see the paper's picture: the oscillation goes on, and the buffer cancels most of it. At 0.9 the gradient flips too,
# and the stability ratio is near 1. But $B_t$ stays near {eval}`quote("resnet20-b")`, so the buffer holds more than the zigzag. At 0.95 and 0.99, momentum wins by the
# paper's *other* mechanism, the [wider stable window](stable_window.py#stable-window), and the oscillation never begins.
#
# This does not refute Figure 8. Our heavy runs memorise their images within several hundred steps. The paper's have twice
# the images, at full size, and never fit them so closely. That leaves longer for the sharpness to catch up. [The ledger](../book/ledger.md#ledger-nsd) sets each of its claims beside what we found.
#
# ### The Hessian misses some of the curvature
#
# Without momentum the gradient flips ($R_t$ = {eval}`quote("resnet20-r")`) while $S_t$ is only
# {eval}`quote("resnet20-s")`. On a convex quadratic that could not happen. A step of length $\eta$ changes the gradient by at
# most $\eta$ times the sharpness, so $R_t \le S_t$ whenever the gradient keeps its size.
#
# The curvature *along* a step must therefore exceed what the Hessian shows at its ends. The likely cause is the
# ReLUs, whose kinks a Hessian does not see (Exercise 2). On such a network, trust $R_t$ before $S_t$.

# %% [markdown]
# ## The same network, live
#
# This cell trains the same network through the same code, on a handful of scikit-learn's handwritten digits. It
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
    {live_gain:.0f} times lower than at $\\beta = 0$. Digits, with {scale_text(small)}.""",
    alt="Loss and flip ratio on the digits. The flip ratio nears 1 without momentum, and stays low with it.",
)

# %% [markdown]
# ## The useful range of step sizes
#
# The paper chose its $\eta$ between two failures. At $10^{-4}$ no run reached the edge, and the loss stayed flat.
# At $10^{-3}$, high momentum ruined the validation loss. Our run on the digits is far shorter, so we look for the same two
# failures over a wider range.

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
    caption="""**Too small, about right, too large.** At the smallest step the two curves coincide, since there is
    no oscillation for momentum to cancel. At the largest, the validation loss turns round and passes that of a
    uniform guess (dotted).""",
    alt="Training loss, validation loss, sharpness ratio and flip ratio, with and without momentum, at three step sizes.",
)
recorded_note(ranged)

# %% tags=["hide-input"]
too_small, useful, too_large = (ranged.isel(lr=i) for i in range(3))
assert too_small.sharpness_ratio.max() < 0.01 and too_small.flip_ratio.max() < 0.1
assert too_small.final_loss.min() > 0.9 * too_small.loss.max()
assert (useful.validation_loss.diff("probe") < 0).all()
without, with_momentum = too_large.validation_loss.isel(probe=-1).values
assert with_momentum > max(1.5 * CHANCE, without) and too_large.final_loss.max() < 1e-4
quote("resnet20-small-s", too_small.sharpness_ratio.max(), ".4f")
quote("resnet20-ruined", with_momentum, ".1f")
quote("resnet20-ruined-plain", without, ".1f")
quote("resnet20-useful", useful.validation_loss.isel(probe=-1).sel(momentum=0.9), ".1f")
claim(
    "nsd-resnet-small-step",
    reproduced(too_small.sharpness_ratio.max() < 1, smaller=True),
    rf"""On {small["images"]} digits, {small["steps"]} steps of $\eta=10^{{-4}}$ lower the loss from {too_small.loss.max():.2f} to
    {too_small.final_loss.min():.2f}, and the sharpness ratio peaks at {too_small.sharpness_ratio.max():.1g}.""",
)
claim(
    "nsd-resnet-large-step",
    reproduced(with_momentum > max(CHANCE, without), smaller=True),
    rf"""On the same digits at $\eta=0.1$, it ends at {with_momentum:.1f} with $\beta=0.9$ and at {without:.1f} without momentum.
    A uniform guess scores {CHANCE:.1f}.""",
)

# %% [markdown]
# Both failures appear. At the smallest step $S_t$ never exceeds {eval}`quote("resnet20-small-s")`, and the loss
# hardly moves. At the largest, the validation loss with momentum ends at {eval}`quote("resnet20-ruined")`, against
# {eval}`quote("resnet20-ruined-plain")` without momentum and {eval}`quote("resnet20-useful")` at the middle step.
#
# The second failure is not an instability: the training loss is all but zero. The network has memorised its
# images, and a normalised step keeps its full length however small the gradient has become.
#
# ## What to take away
#
# - The gain carries over: on ResNet-20, momentum reaches plain NormGD's final training loss up to
#   {eval}`quote("resnet20-speed-up")` times sooner.
# - At our scale the momenta up to 0.9 oscillate. Whether every momentum reaches the edge takes the paper's scale to
#   check, which is [one command](../book/manual/record.md#manual-record) on a GPU.
# - On this network the gradient can flip while $S_t$ is well below 1.
# - The gain is in *training* loss. On few images, fitting faster means overfitting faster.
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
