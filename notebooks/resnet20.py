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
# [The small MLP](#edge-of-stability) is smooth, and was built for the purpose. Does the same story hold for a
# convolutional network, with ReLUs, a cross-entropy loss and real images?
#
# The paper {cite}`nsd2026` says that it does (Section B.5 and Figure 8). On ResNet-20, momentum lowers the training
# loss 700-fold, and *every* momentum $\beta$ ends at the edge of stability. We can afford that network, but only on
# fewer and smaller images.

# %% tags=["hide-input"]
import numpy as np
import xarray as xr

from nsdm_lib.core.summaries import tail
from nsdm_lib.presentation.cache import cached
from nsdm_lib.presentation.figures.resnet20 import CHANCE, curves
from nsdm_lib.presentation.page import quote, show, table
from nsdm_lib.presentation.recorded import recorded_note
from nsdm_lib.presentation.sliders import Choice, explore
from nsdm_lib.subjects.experiments.resnet20 import SCALES
from nsdm_lib.subjects.recording import load, run_live, settings
from nsdm_lib.subjects.resnets import resnet20

recorded = load("resnet20")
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
    caption=f"""**Momentum fits the training images far sooner, and overfits them sooner too.** The dotted line is a uniform guess, which training on so few images hardly beats. Each curve ends where its training loss reaches $10^{{-6}}$.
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
# We use the [same three ratios](#edge-diagnostics) as for the MLP. The sharpness ratio $S_t$ is 1 at the stability
# limit of a step without momentum. The flip ratio $R_t = R_{t,1}$ is 1 if the gradient reverses at every step. The buffer
# ratio $B_t$ is 1 if it does little else. The paper finds that all three tend to 1, for every $\beta$.
#
# With so few images, every run with momentum drives the loss down to single precision's rounding, and then it jumps
# about. So we follow a run only until its loss first falls below $10^{-6}$.

# %% tags=["hide-input"]
show(
    curves(learning, "sharpness_ratio", "flip_ratio", "buffer_ratio", "stability_ratio"),
    caption=f"""**Only the two lowest momenta oscillate.** For the others $R_t$ and $B_t$ stay far below 1, even where
    $S_t$ is above it. The stability ratio $S^m_t = S_t B_t$, which allows for momentum, shows why: they are well
    inside their stable window. $R_t$ and $B_t$ are medians over {ours["window"]} steps. The run has
    {scale_text(ours)}, against the paper's {scale_text(paper)}.""",
    alt="Four ratios against the step. The flip ratio nears 1 for momenta 0 and 0.5. For 0.9 and above, the flip, buffer and stability ratios stay far below 1.",
)
recorded_note(recorded)

# %% tags=["hide-input"]
# Each run's stretch from a loss of 1 to a loss of 0.1, by which its start is forgotten.
start, end = (recorded.step.where(recorded.loss < level).min("step") for level in (1, 0.1))
typical = {
    name: values.where((start <= values[time]) & (values[time] <= end)).median(time)
    for name, values in learning.items()
    if name.endswith("ratio")
    for time in values.dims[-1:]
}
S, R, B, stability = (
    typical[f"{name}_ratio"] for name in ("sharpness", "flip", "buffer", "stability")
)
low, high = {"momentum": [0, 0.5]}, {"momentum": [0.9, 0.95, 0.99]}
speed_up = end.sel(momentum=0) / end
last_S = learning.sharpness_ratio.sel(
    probe=learning.probe.where(learning.probe <= floor).max("probe")
)
final_validation = recorded.validation_loss.isel(probe=-1)

assert R.sel(low).min() > 0.9 and B.sel(low).min() > 0.75
assert R.sel(high).max() < 0.3 and B.sel(high).max() < 0.1 and stability.sel(high).max() < 0.3
assert S.sel(momentum=0.9) > 1 and S.sel(momentum=0) < 0.8 * R.sel(momentum=0)
assert (abs(last_S.sel(low) - 1) < 0.25).all() and last_S.sel(high).min() > 4
assert speed_up.idxmax() == 0.9 and speed_up.sel(momentum=0.99) > 2
assert recorded.final_loss.drop_sel(momentum=0).max() < 1e-6 < 1e-3 < recorded.final_loss[0]
assert final_validation.sel(high).min() > 2 * final_validation.sel(momentum=0)
quote("resnet20-s", S.sel(momentum=0), ".2f")
quote("resnet20-last-s", last_S.sel(momentum=0), ".2f")
quote("resnet20-r", R.sel(momentum=0), ".2f")
quote("resnet20-speed-up", speed_up.max(), ".1f")
table(
    [r"$\beta$", "steps to a loss of 0.1", "$S_t$", "$R_t$", "$B_t$", "$S^m_t$"],
    np.c_[recorded.momentum, end, S, R, B, stability],
    formats=["g", ",.0f", ".2f", ".2f", ".2f", ".2f"],
    caption="Ratios are medians over the steps in which the run's loss falls from 1 to 0.1. Steps are good to about ten.",
)

# %% [markdown]
# At $\beta = 0.5$ we see the paper's picture: the oscillation goes on, and the buffer cancels much of it. From
# $\beta = 0.9$ up, momentum wins by the paper's *other* mechanism, the [wider stable window](#stable-window), and the
# oscillation never begins.
#
# This does not refute Figure 8. Our runs memorise their images within a few hundred steps, and the paper's have ten
# times the images and thousands of steps in which to grow sharper.
#
# ### The Hessian misses some of the curvature
#
# Without momentum the gradient flips ($R_t$ = {eval}`quote("resnet20-r")`) while $S_t$ is only
# {eval}`quote("resnet20-s")`; it creeps up to {eval}`quote("resnet20-last-s")` by the end. On a convex quadratic that could not happen. A step of length $\eta$ changes the gradient by at
# most $\eta$ times the sharpness, so $R_t \le S_t$ whenever the gradient keeps its size.
#
# The curvature *along* a step must therefore exceed what the Hessian shows at its ends. The likely cause is the
# ReLUs, whose kinks a Hessian does not see (Exercise 2). On such a network, trust $R_t$ before $S_t$.
#
# ### The claims, side by side

# %% tags=["hide-input"]
final = recorded.final_loss
table(
    ["claim", "the paper", "recorded here", "holds here"],
    [
        ["momentum lowers the final training loss", "1.28 at β = 0; 0.0019 at 0.99", f"{final.sel(momentum=0):.2g} at β = 0; below 10⁻⁶ for all the others", "yes"],
        ["more momentum is faster", "0.39, 0.14 and 0.0019 at β = 0.9, 0.95 and 0.99", f"β = {speed_up.idxmax():g} is first to a loss of 0.1", "up to 0.9"],
        ["$R_t$ and $B_t$ tend to 1", "for every β", "near 1 for β = 0 and 0.5 only", "in part"],
        ["$S_t$ tends to 1", "for every β", f"ends at {last_S[0]:.1f} and {last_S[1]:.1f} for β = 0 and 0.5, but at {last_S.sel(high).min():.0f} or more for the rest", "in part"],
        ["high momentum overfits", "validation loss from 1.5 to 4.4 at β = 0.99", f"from {recorded.validation_loss.sel(momentum=0.99).min():.1f} to {final_validation.sel(momentum=0.99):.1f}", "yes"],
    ],
    caption="One start for each run.",
)  # fmt: skip

# %% [markdown]
# ## The same network, live
#
# This cell trains the same network through the same code, on a handful of scikit-learn's handwritten digits. It
# needs no download, and about a minute of one core.

# %%
live = cached(run_live, "resnet20")

# %% tags=["hide-input"]
live_late = tail(live.flip_ratio, 0.25).mean("step")
live_gain = live.final_loss.sel(momentum=0) / live.final_loss.sel(momentum=0.9)
assert live_gain > 10
assert live_late.sel(momentum=[0, 0.5]).min() > 0.8
assert live_late.sel(momentum=[0.9, 0.95, 0.99]).max() < 0.5
assert live.final_loss.sel(momentum=0.99) > live.final_loss.sel(momentum=0.9)
show(
    curves(
        live, "loss", "sharpness_ratio", "flip_ratio", "buffer_ratio", sharpness_ratio=(0.05, 12)
    ),
    caption=f"""**The two lowest momenta oscillate, and the others do not.** At $\\beta = 0.9$ the loss ends
    {live_gain:.0f} times lower than at $\\beta = 0$. At $\\beta = 0.99$ the buffer remembers most of this short run,
    and is too stale to win. Digits, with {scale_text(small)}.""",
    alt="Loss and three ratios on the digits. The flip ratio nears 1 for momenta 0 and 0.5, and stays low for the rest.",
)

# %% [markdown]
# ## The useful range of step sizes
#
# The paper chose its $\eta$ between two failures. At $10^{-4}$ no run reached the edge, and the loss stayed flat.
# At $10^{-3}$, high momentum ruined the validation loss. Our live run is far shorter, so we look for the same two
# failures over a wider range.

# %%
extremes = cached(run_live, "resnet20", lr=[1e-4, 1e-1], momenta=[0, 0.9])
ranged = xr.concat([extremes, live.sel(momentum=[0, 0.9])], "lr").sortby("lr")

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

# %%
too_small, useful, too_large = (ranged.isel(lr=i) for i in range(3))
assert too_small.sharpness_ratio.max() < 0.01 and too_small.flip_ratio.max() < 0.1
assert too_small.final_loss.min() > 0.9 * too_small.loss.max()
assert (useful.validation_loss.diff("probe") < 0).all()
without, with_momentum = too_large.validation_loss.isel(probe=-1).values
assert with_momentum > max(1.5 * CHANCE, without) and too_large.final_loss.max() < 1e-4

# %% tags=["remove-cell"]
quote("resnet20-small-s", too_small.sharpness_ratio.max(), ".4f")
quote("resnet20-ruined", with_momentum, ".1f")
quote("resnet20-ruined-plain", without, ".1f")
quote("resnet20-useful", useful.validation_loss.isel(probe=-1).sel(momentum=0.9), ".1f")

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
# - The gain carries over: on ResNet-20, momentum reaches a training loss of 0.1 up to
#   {eval}`quote("resnet20-speed-up")` times sooner.
# - At our scale only low momenta oscillate. Whether every momentum reaches the edge takes the paper's scale to
#   check, which is [one command](#manual-record) on a GPU.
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
