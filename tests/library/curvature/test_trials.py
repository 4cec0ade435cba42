"""The general checks catch what hides a derivative, and refuse no sound model."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.autograd.function import once_differentiable
from torch.nn import functional
from torch.nn.utils import parametrizations

from nsdm_lib import NSD, Monitor, sharpness
from nsdm_lib.curvature.trials import check_derivatives
from nsdm_lib.geometry import flatten


def network(seed=0, examples=16, activation=nn.Tanh):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(3, 4), activation(), nn.Linear(4, 2))
    return model, torch.randn(examples, 3), torch.randn(examples, 2)


def dense(model, loss):
    gradient = flatten(torch.autograd.grad(loss, [*model.parameters()], create_graph=True))
    rows = [
        flatten(
            torch.autograd.grad(g, [*model.parameters()], retain_graph=True, materialize_grads=True)
        )
        for g in gradient
    ]
    return torch.linalg.eigvalsh(torch.stack(rows))[-1].item()


def square(backward):
    """x ↦ x², with this backward pass."""

    def forward(context, x):
        context.save_for_backward(x)
        context.slope = 2 * x
        return x**2

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Square", (torch.autograd.Function,), methods).apply


def sound(context, g):
    return 2 * context.saved_tensors[0] * g


def clamped(x):
    x.register_hook(lambda g: g.clamp(-0.01, 0.01))
    return x**2


HIDING = {
    "once differentiable": square(once_differentiable(sound)),
    "in NumPy": square(lambda c, g: torch.from_numpy(sound(c, g).detach().numpy())),
    "saved without a graph": square(lambda c, g: c.slope * g),
    "detached factor": lambda x: 2 * x * x.detach(),
    "straight through": lambda x: (x + (x.round() - x).detach()) ** 2,
    "hook on an activation": lambda x: clamped(x * 1) * 1 if x.requires_grad else x**2,
}


@pytest.mark.parametrize("name", HIDING)
@pytest.mark.parametrize("activation", [nn.Tanh, nn.ReLU])
def test_what_hides_a_derivative_is_refused(name, activation):
    for seed in range(5):
        model, x, y = network(seed, activation=activation)
        with pytest.raises(ValueError, match=r"(no|wrong) (first|second) derivative"):
            sharpness(model, lambda: HIDING[name](model(x) - y).mean())  # noqa: B023


def test_a_criterion_that_is_once_differentiable_is_refused_in_half_precision_too():
    model, x, _ = network()
    with pytest.raises(ValueError, match="once_differentiable"):
        sharpness(
            model.bfloat16(), lambda: HIDING["once differentiable"](model(x.bfloat16()).sum())
        )


def test_a_parametrization_that_holds_its_own_vectors_fixed_is_refused():
    model, x, y = network()
    parametrizations.spectral_norm(model[0])
    with pytest.raises(ValueError, match=r"wrong (first|second) derivative"):
        sharpness(model, lambda: functional.mse_loss(model(x), y))


def test_a_function_without_a_second_derivative_is_named():
    model, x, _ = network()

    def loss():
        return functional.ctc_loss(model(x).log_softmax(1), torch.tensor([1]), [16], [1])

    with pytest.raises(ValueError, match=r"no second derivative.*ctc"):
        sharpness(model, loss)


def test_a_sound_custom_function_and_hooks_on_gradients_leave_the_value():
    model, x, y = network()
    expected = dense(model, functional.mse_loss(model(x), y))
    for p in model.parameters():
        p.register_hook(lambda g: g.clamp(-0.1, 0.1))
    model[1].register_full_backward_hook(lambda _, given, __: (given[0] / 2,))
    found = sharpness(model, lambda: square(sound)(model(x) - y).mean())
    assert found.value == pytest.approx(expected, rel=1e-4)
    (100 * model(x)).sum().backward()
    assert flatten(p.grad for p in model.parameters()).abs().max() == pytest.approx(0.1)
    assert len(model[1]._backward_hooks) == 1


@pytest.mark.parametrize("factor", [1e-5, 1, 1e4])
def test_float16_neither_underflows_nor_overflows(factor):
    model, x, y = network(examples=4096)

    def loss():
        with torch.autocast("cpu", torch.float16):
            return factor * functional.mse_loss(model(x).float(), y)

    expected = factor * dense(model, functional.mse_loss(model(x), y))
    assert sharpness(model, loss).value == pytest.approx(expected, rel=0.02)


def test_a_warm_probe_under_bfloat16_converges():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64))
    x = torch.randn(32, 64)
    loss = torch.autocast("cpu")(lambda: model(x).float().square().mean())
    cold = sharpness(model, loss)
    warm = sharpness(model, loss, start=cold, max_products=2 * cold.products)
    assert warm.converged and warm.value == pytest.approx(cold.value, rel=0.02)


@pytest.mark.parametrize("running", [True, False])
def test_parts_through_batch_statistics_are_refused_and_their_sum_is_not(running):
    model, x, y = network(activation=lambda: nn.BatchNorm1d(4, track_running_stats=running))

    def parts():
        return (
            functional.mse_loss(model(a), b) / 2
            for a, b in zip(x.split(8), y.split(8), strict=True)
        )

    with pytest.raises(ValueError, match="BatchNorm1d treats each part as a batch"):
        sharpness(model, parts)
    found = sharpness(model, lambda: sum(parts()))
    assert found.value == pytest.approx(dense(model, sum(parts())), rel=1e-4)


def test_parts_may_pass_through_other_layers_with_buffers():
    class Shift(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x, by, *, times):
            return (x + by + self.calls.add_(1e-2)) * times

    model, x, _ = network()
    whole = nn.ModuleList([model, Shift()])
    found = sharpness(
        whole, lambda: (whole[1](model(a), 1, times=2).square().mean() for a in x.split(8))
    )
    assert found.converged


def test_a_shuffled_loader_in_the_loss_leaves_the_run_as_it_was():
    def run(watched):
        model, x, y = network()
        data, order = torch.utils.data.TensorDataset(x, y), torch.Generator().manual_seed(1)
        loader = torch.utils.data.DataLoader(data, 4, shuffle=True, generator=order)

        def loss():
            return (functional.mse_loss(model(a), b) / 4 for a, b in loader)

        optimizer = NSD(model.parameters(), 0.1)
        with Monitor(model, optimizer, loss if watched else None, every=3):
            for a, b in (batch for _ in range(3) for batch in loader):
                optimizer.zero_grad()
                functional.mse_loss(model(a), b).backward()
                optimizer.step()
        return flatten(model.parameters())

    assert torch.equal(run(True), run(False))


def test_a_loss_that_draws_from_a_stream_that_cannot_be_put_back_is_refused():
    model, x, y = network()
    stream = np.random.default_rng(0)

    def loss():
        rows = stream.choice(16, 4)
        return functional.mse_loss(model(x[rows]), y[rows])

    with pytest.raises(ValueError, match="two values at the same weights"):
        sharpness(model, loss)


def convolutional(width):
    layers = nn.Conv2d(3, width, 3), nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(9 * width, 2)), (3, 8, 8)


def attention(width):
    layer = nn.TransformerEncoderLayer(4, 2, width, 0.2, batch_first=True)
    return nn.Sequential(layer, nn.Flatten(), nn.Linear(20, 2)), (5, 4)


def layered(*middle, zero=False):
    def make(width):
        model = nn.Sequential(nn.Linear(3, width), *(m() for m in middle), nn.Linear(width, 2))
        for p in model.parameters() if zero else ():
            nn.init.zeros_(p)
        return model, (3,)

    return make


SOUND = {
    "ReLU": layered(nn.ReLU),
    "ReLU on its kink": layered(nn.ReLU, zero=True),
    "hard tanh and dropout": layered(nn.Hardtanh, nn.Dropout),
    "ELU": layered(nn.ELU),
    "max-pooling": convolutional,
    "attention": attention,
}
CRITERIA = [
    functional.mse_loss,
    functional.l1_loss,
    lambda out, y: functional.cross_entropy(out, y.argmax(1)),
    lambda out, y: functional.huber_loss(out, y) + 1e4,
]


@pytest.mark.parametrize("name", SOUND)
@pytest.mark.parametrize("precision", ["float64", "float32", "bfloat16", "float16", "autocast"])
def test_no_sound_model_is_refused(name, precision):
    dtype = getattr(torch, precision.replace("autocast", "float32"))
    for seed in range(8):
        torch.manual_seed(seed)
        width, examples = (4, 16) if seed < 4 else (32, 200)
        model, shape = SOUND[name](width)
        x, y, calls = torch.randn(examples, *shape).to(dtype), torch.randn(examples, 2), []

        @torch.autocast("cpu", enabled=precision == "autocast")
        def loss(model=model, x=x, y=y, calls=calls, criterion=CRITERIA[seed % 4]):
            calls.append(None)
            return criterion(
                model(x).to(torch.promote_types(dtype, y.dtype)),
                y.to(torch.promote_types(dtype, y.dtype)),
            )

        check_derivatives(model.to(dtype), loss, list(model.parameters()))
        assert len(calls) >= 2


def test_the_checks_run_once_for_a_monitor():
    model, x, y = network()
    optimizer, calls = NSD(model.parameters(), 0.1), []

    def loss():
        calls[-1] += 1
        return functional.mse_loss(model(x), y)

    with Monitor(model, optimizer, loss, every=1):
        for _ in range(4):
            calls.append(0)
            optimizer.zero_grad()
            functional.mse_loss(model(x), y).backward()
            optimizer.step()
    assert calls[0] > 1 and calls[1:] == [1, 1, 1]


def test_a_pretrained_transformer_is_not_refused():
    transformers = pytest.importorskip("transformers")
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    except OSError as error:
        pytest.skip(f"distilgpt2 could not be downloaded: {error}")
    model.train().requires_grad_(False).transformer.h[0].attn.requires_grad_(True)
    tokens = torch.arange(1000, 1008)[None]
    found = sharpness(model, lambda: model(tokens, labels=tokens).loss, tolerance=0.05)
    assert found.converged and found.value > 0
