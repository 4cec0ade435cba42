# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# (resnet9)=
# # ResNet-9: is momentum only a larger step?
#
# In [streaming PCA](pca_landscape.py#pca-landscape), momentum $\mu$ does to first order what a step size $1/(1-\mu)$ times
# larger would do. The poster {cite}`liu_poster` ends with a deep network, on which its best run with momentum
# gets going much faster than its best run of plain SGD, and finishes ahead.
#
# In both runs the step size rises to a *peak* $\eta$ and falls again. But their *effective* peaks $\eta/(1-\mu)$ differ: 3.6 with
# momentum, and 2 without. So we add a *control*, plain SGD with a peak of 3.6. If momentum is only a larger step, it should match the control.

# %% tags=["hide-input"]
import numpy as np
import sympy
import torch

from nsdm_book.presentation.cache import cached
from nsdm_book.presentation.claims import claim, reproduced
from nsdm_book.presentation.figures.resnet9 import NAMES, training_curves, two_updates
from nsdm_book.presentation.markup import spread
from nsdm_book.presentation.page import quote, show, table
from nsdm_book.presentation.proofs import identity
from nsdm_book.presentation.recorded import current, live_note, recorded_note
from nsdm_book.presentation.sliders import Choice, explore
from nsdm_book.subjects.experiments.resnet9 import SCALES, lead
from nsdm_book.subjects.heavy_ball import heavy_ball_settings, triangular_schedule
from nsdm_book.subjects.recording import run_live, settings
from nsdm_book.subjects.resnets import resnet9

recorded = current("resnet9")
ours, full = settings(recorded), SCALES["paper"]
show(
    training_curves(recorded, log_epochs=True),
    caption=f"""**Momentum starts faster than both, and all three end level.** Lines are means over {ours["seeds"]} seeds, and bands are
    their range. The epochs are on a logarithmic axis. We train on all of CIFAR-10, at {ours["side"]}×{ours["side"]} pixels and width {ours["width"]}; the usual
    ResNet-9 has {full["side"]}×{full["side"]} pixels and width {full["width"]}. The poster's text gives no number to set beside ours.""",
    alt="Training loss and validation accuracy over 100 epochs for plain SGD, momentum and the control. The loss with momentum is lowest for most of the first twenty epochs. At the end the three losses meet, and so do the accuracies.",
)
recorded_note(recorded)

# %% [markdown]
# ## What the poster says, and what it leaves open
#
# Its method is the heavy ball. With weights $\theta_k$, the gradient $g_k$ of one batch and step size $\eta_k$,
#
# $$
# \begin{aligned}
# \theta_{k+1} = \theta_k &- \eta_k\, g_k \\
# &+ \mu\,(\theta_k - \theta_{k-1}).
# \end{aligned}
# $$ (resnet9-heavy-ball)
#
# The step size rises linearly from 0 to a peak over 20 epochs (passes through the data), and falls back to 0
# over 80 more. The peak is 2 for plain SGD, where $\mu = 0$, and 0.36 for $\mu = 0.9$.
#
# That is nearly all we are told, and a step size means little without the scale of the loss. A peak of 0.36 is close
# to the 0.4 of David Page's fast ResNet-9 {cite}`page_cifar10_fast`, so we fill the gaps from that recipe.
# This is a guess at what the poster's authors ran.


# %% tags=["hide-input"]
def described(scale):
    parameters = sum(p.numel() for p in resnet9(scale["width"]).parameters())
    steps = scale["epochs"] * scale["images"] // scale["batch_size"]
    return [scale["images"], scale["side"], scale["width"], parameters, steps, scale["seeds"]]


table(
    ["left open", "our choice"],
    [
        ["the network", "eight 3×3 convolutions with BatchNorm and ReLU, two residual blocks and a linear classifier; we pool before BatchNorm, which is cheaper"],
        ["loss scaling", "the *mean* cross-entropy of a batch, with the logits multiplied by 1/8"],
        ["batch size", f"{ours['batch_size']}, near the recipe's 512 and a divisor of the number of images"],
        ["weight decay", f"{ours['weight_decay']:g}, as part of the gradient"],
        ["augmentation", "random shifts of up to an eighth of the side, and mirror images"],
        ["seeds", "each gives all three methods the same start and the same batches"],
    ],
)  # fmt: skip
table(
    ["", "recorded here", "full scale"],
    zip(
        ["training images", "their side, in pixels", "width (first layer's channels)", "parameters", "steps", "seeds"],
        described(ours),
        described(full),
        strict=True,
    ),
    caption="The full scale is `nsdm record resnet9 --scale paper --device cuda`. We have not run it.",
)  # fmt: skip

# %% [markdown]
# ## A quicker start, and the same finish
#
# The poster makes two claims, with no numbers in its text: momentum escapes much faster, and it ends better. We read
# the first as the number of epochs that it takes the training loss to fall below 1, from about 2.3. We read the second as a
# lead in final validation accuracy whose 95% interval lies above zero. Both rules were fixed before this run.

# %%
escape = recorded.epoch.where(recorded.training_loss < 1).min("epoch")
final = recorded.isel(epoch=-1)
others = {"optimiser": ["plain", "control"]}

assert recorded.training_loss.notnull().all()  # nothing diverged
assert escape.sel(optimiser="momentum").max() < escape.sel(others).min()
early, middle = (recorded.training_loss.sel(epoch=n).mean("seed").to_series() for n in (3, 50))
assert early.control - early.momentum < early.plain - early.control
assert middle.plain < middle.momentum

# Momentum's lead in accuracy over plain SGD, paired by seed, with its 95% Student margin.
accuracy = 100 * final.validation_accuracy
ahead, margin = lead(recorded, over="plain")
assert abs(ahead) < margin
assert np.ptp(final.training_loss.values) < 0.03


# %% tags=["hide-input"]
rows = {
    "epochs to a loss of 1": (escape, ".0f"),
    "final training loss": (final.training_loss, ".2f"),
    "final validation loss": (final.validation_loss, ".2f"),
    "final validation accuracy (%)": (accuracy, ".1f"),
}
table(
    ["", *NAMES.values()],
    [
        [name, *(spread(values.sel(optimiser=method), format, np.mean) for method in NAMES)]
        for name, (values, format) in rows.items()
    ],
    caption="The recorded run: means over the seeds, with their range.",
)
for method in NAMES:
    quote(f"resnet9-escape-{method}", escape.sel(optimiser=method).mean(), ".0f")
quote("resnet9-lead", ahead, ".1f")
quote("resnet9-margin", margin, ".1f")
quote("resnet9-fitted", 100 * final.training_accuracy.mean(), ".0f")
quote("resnet9-accuracy", accuracy.mean(), ".0f")

epochs = escape.mean("seed").to_series()
sooner = (escape.sel(optimiser="momentum") < escape).all("seed").to_series()
claim(
    "poster-resnet9-faster",
    reproduced(sooner.plain, smaller=True),
    f"""At width {ours["width"]} and half the resolution, the training loss falls below 1 after {epochs.momentum:.0f} epochs
    with momentum, and {epochs.plain:.0f} without (means over {ours["seeds"]} seeds). It is sooner on every seed, but not by much.""",
)
claim(
    "book-resnet9-control",
    reproduced(sooner.control, smaller=True),
    f"It needs {epochs.control:.0f} epochs to reach a training loss of 1, where momentum needs {epochs.momentum:.0f}.",
)

# %% [markdown]
# **Momentum starts faster, as the poster says.** It needs {eval}`quote("resnet9-escape-momentum")` epochs where plain SGD
# needs {eval}`quote("resnet9-escape-plain")`, and every seed agrees. The lead is modest, and by epoch 50 plain SGD has the lower loss. We measured no Hessians, so we cannot say that what it
# escapes is a saddle.
#
# **A larger step buys only the first part of that.** The control keeps near momentum for three epochs, and then falls back. It needs {eval}`quote("resnet9-escape-control")` epochs, much
# like plain SGD at 2. So the rule $\eta \to \eta/(1-\mu)$, which holds as $\eta \to 0$, fails as the step size rises, and
# the PCA theory does not explain the whole gain.
#
# A likely reason is stability. Along a direction of curvature $L$, plain SGD is stable while $\eta L < 2$. The heavy ball
# is stable while $\eta L < 2(1+\mu)$, which allows an effective step $(1+\mu)/(1-\mu) = 19$ times as large.
# That is the factor of [the stable window](stable_window.py#stable-window), and [the next chapter](two_mechanisms.py#two-mechanisms) follows it up.
#
# **Here it does not end better.** Its lead over plain SGD in validation accuracy is
# {eval}`quote("resnet9-lead")` ± {eval}`quote("resnet9-margin")` percentage points (95% interval), and the training losses end level too.
#
# That is weak evidence against the poster. We have its data and its schedule, but our network is too small for them. It gets only {eval}`quote("resnet9-fitted")`% of its training images right,
# and {eval}`quote("resnet9-accuracy")`% of the held-out ones, so its size may set the finish whatever the method. The poster's peaks were also tuned for its own network. So [the ledger](../book/ledger.md#ledger-poster) lists this claim as not tested.

# %% [markdown]
# ## A small run, live
#
# The same code runs here in seconds, on a narrower network and scikit-learn's 8×8 digits, with the schedule
# shortened to a quarter. We also multiply all three peaks by a common factor.

# %%
live = {
    factor: cached(
        run_live,
        "resnet9",
        methods={name: m | {"peak": factor * m["peak"]} for name, m in ours["methods"].items()},
    )
    for factor in (0.05, 1, 8)
}

# %% tags=["hide-input"]
small = live[0.05].training_loss.isel(epoch=-1).mean("seed").to_series()
assert small.control < small.momentum < small.plain
assert small.momentum - small.control < small.plain - small.momentum
assert (live[1].validation_accuracy.isel(epoch=-1).mean("seed") > 0.75).all()
assert live[8].training_loss.notnull().all()
explore(
    lambda factor: training_curves(live[factor], losses=(1.4, 2.4) if factor < 1 else (5e-3, 4)),
    factor=Choice(list(live), start=0.05, label="factor on every peak"),
    caption=f"""**With small steps the effective step size sets the order.** At the factor 0.05 (with the loss axis magnified), momentum ends
    nearer the control than plain SGD, a little behind because its buffer takes time to fill. At the poster's
    peaks all three learn the digits, and {SCALES["live"]["seeds"]} short runs of each are too few to rank them. Even at 8 times
    those peaks nothing diverges (see Exercise 2). Run live, at width {SCALES["live"]["width"]} on {SCALES["live"]["images"]} digits.""",
    alt="Training loss and validation accuracy on the digits for the three methods, at a chosen step size.",
)
live_note("500 of the digits, 25 epochs, 2 seeds")

# %% [markdown]
# ## PyTorch's momentum is not quite the poster's
#
# Anyone who repeats this experiment meets one more detail. `torch.optim.SGD` keeps a buffer $b_k = \mu b_{k-1} + g_k$ and moves by $-\eta_k b_k$. Its previous move was
# $d = \theta_k - \theta_{k-1} = -\eta_{k-1} b_{k-1}$, so in terms of $d$ the next one is:

# %%
now, before, mu = sympy.symbols(r"eta_k \eta_{k-1} mu", positive=True)
g, d = sympy.symbols("g_k d", real=True)
buffer = sympy.Symbol("b_k")
identity(-now * buffer, -now * g + mu * now / before * d, where={buffer: mu * (-d / before) + g})

# %% [markdown]
# It repeats the share $\mu\,\eta_k/\eta_{k-1}$ of the last move, where Eq. {eq}`resnet9-heavy-ball` repeats $\mu$.
# The two agree only while the step size is constant.

# %% tags=["hide-input"]
batches = ours["images"] // ours["batch_size"]
step_sizes = triangular_schedule(0.36, ours["rising_epochs"] * batches, ours["epochs"] * batches)
show(
    two_updates(step_sizes, 0.9),
    caption="""**PyTorch has more momentum than the poster while the step size rises, and less while it falls.**
    The gap is large only near the two ends, where the steps are small. This is the recorded run's schedule.""",
    alt="Left, a triangular step size. Right, PyTorch's share starts far above 0.9, stays near it, and drops at the end.",
)

# %% [markdown]
# **We run the poster's update.** `torch.optim.SGD` takes it exactly if step $k$ is given the momentum
# $\mu\,\eta_{k-1}/\eta_k$, which `heavy_ball_settings` works out. Here are both forms on the loss
# $\theta^2/200$, against Eq. {eq}`resnet9-heavy-ball` written by hand.


# %%
def by_torch(schedule):
    theta, path = torch.ones((), dtype=torch.float64), []
    optimizer = torch.optim.SGD([theta])
    for options in schedule:
        theta.grad = theta / 100
        optimizer.param_groups[0].update(options)
        optimizer.step()
        path.append(theta.item())
    return np.array(path)


by_hand = [1.0, 1.0]
for eta in step_sizes:
    by_hand.append(by_hand[-1] - eta * by_hand[-1] / 100 + 0.9 * (by_hand[-1] - by_hand[-2]))

fixed = abs(by_torch({"lr": eta, "momentum": 0.9} for eta in step_sizes) - by_hand[2:]).max()
corrected = abs(by_torch(heavy_ball_settings(step_sizes, 0.9)) - by_hand[2:]).max()
assert corrected < 1e-12 and fixed > 0.01

# %% tags=["remove-cell"]
quote("resnet9-fixed", fixed, ".2f")

# %% [markdown]
# From $\theta_0 = 1$, PyTorch with a fixed momentum strays by up to {eval}`quote("resnet9-fixed")`. With the
# correction it agrees to rounding.
#
# ## What to take away
#
# - The poster's faster start with momentum reproduces at our scale, modestly. Its better finish does not appear, and needs the full width to test.
# - Plain SGD at the same effective step size does not match that start: at large steps, momentum is more than a larger step.
# - `torch.optim.SGD` is the heavy ball only while the step size is constant.
# - Our network is narrow, sees CIFAR-10 at half its resolution and has three seeds. The full scale is
#   [one command](../book/manual/record.md#manual-record).
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
#
# Suppose the gradient is the constant 1. How far does Eq. {eq}`resnet9-heavy-ball` travel over the recorded
# schedule, compared with the control? And at the top of the schedule, how many steps behind is it?
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# Each gradient moves the weights by $\eta_k(1 + \mu + \mu^2 + \dots) = \eta_k/(1-\mu)$ in the end, so the two
# distances are almost equal. The move arrives late, by $\mu/(1-\mu) = 9$ steps on average.
# :::

# %% tags=["solution"]
moves = [0.0]
for eta in step_sizes:
    moves.append(eta + 0.9 * moves[-1])
heavy, control = np.cumsum(moves[1:]), np.cumsum(step_sizes / (1 - 0.9))
top = step_sizes.argmax()
delay = top - np.interp(heavy[top], control, np.arange(len(control)))
assert abs(heavy[-1] / control[-1] - 1) < 1e-3 and abs(delay - 9) < 0.5
print(f"it goes {heavy[-1] / control[-1]:.2%} as far, and is {delay:.1f} steps behind")

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
#
# At the factor 8, the control's peak is 29. Why does that not blow the network up? Double the weights of the first convolution, and see what
# happens to the loss and to their gradient.
# :::
#
# :::{admonition} Solution
# :class: solution dropdown
#
# BatchNorm undoes the doubling, so the loss stays the same and the gradient halves. Relative to the weights, a
# step is then a quarter as large. Steps that are too large inflate the weights, and so shrink themselves.
# :::

# %% tags=["solution"]
model, measured = resnet9(width=4), []
weights = next(model.parameters())
images = torch.randn(20, 3, 8, 8, generator=torch.Generator().manual_seed(0))
for _ in range(2):
    loss = torch.nn.functional.cross_entropy(model(images), torch.arange(20) % 10)
    measured.append([loss.item(), torch.autograd.grad(loss, weights)[0].norm().item()])
    weights.data *= 2
ratios = np.divide(measured[1], measured[0])
assert np.allclose(ratios, [1, 0.5], atol=0.01)
print("the loss changes by the factor {:.3f}, and the gradient by {:.3f}".format(*ratios))
