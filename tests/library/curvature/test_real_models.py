"""`sharpness` and `Monitor` on the layers, precisions and wrappers that real models have."""

import copy
import random
import weakref

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils import parametrizations
from torch.utils.checkpoint import checkpoint

from nsdm_lib import NSD, Monitor, sharpness


class Apply(nn.Module):
    """`function(self, x)`, with named layers."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, x):
        return self.function(self, x)


def mlp(*middle):
    return nn.Sequential(nn.Linear(3, 4), *middle, nn.Tanh(), nn.Linear(4, 2))


def attention():
    return nn.TransformerEncoderLayer(4, 2, 4, 0.0, "gelu", batch_first=True, norm_first=True)


def frozen_and_unused():
    model = Apply(lambda m, x: m.used(x), used=mlp(), unused=nn.Linear(2, 2))
    model.used[0].requires_grad_(False)
    return model


def tied():
    model = nn.Sequential(nn.Embedding(5, 3), nn.Tanh(), nn.Linear(3, 5))
    model[2].weight = model[0].weight
    return model


def transposed():
    model = mlp()
    model[0].weight = nn.Parameter(torch.randn(3, 4).T)
    return model


def checkpointed(reentrant=False):
    inner = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout(0.3), attention())
    return Apply(
        lambda m, x: checkpoint(m.inner, m.first(x), use_reentrant=reentrant),
        first=nn.Linear(4, 4),
        inner=inner,
    )


def restless():
    """It counts its calls, makes a buffer on the way, and draws from NumPy and Python."""

    def forward(module, x):
        module.calls += 1
        module.register_buffer(f"seen_{module.calls}", x.mean())
        return module.net(x) * (1 + random.random() + np.random.rand())

    return Apply(forward, net=mlp(), calls=0)


ROWS, SEQUENCES, IMAGES, TOKENS = (6, 3), (2, 3, 4), (2, 2, 4, 4), None
MODELS = {
    "frozen and unused": (frozen_and_unused, ROWS),
    "transformer layer": (attention, SEQUENCES),
    "transformer layer in eval mode": (lambda: attention().eval(), SEQUENCES),
    "dropout and batch norm": (lambda: mlp(nn.BatchNorm1d(4), nn.Dropout(0.3)), ROWS),
    "tied weights": (tied, TOKENS),
    "sparse embedding": (lambda: nn.Sequential(nn.Embedding(5, 3, sparse=True), mlp()), TOKENS),
    "max norm": (lambda: nn.Sequential(nn.Embedding(5, 3, max_norm=9.0), mlp()), TOKENS),
    "lstm": (lambda: Apply(lambda m, x: m.rnn(x)[0], rnn=nn.LSTM(4, 2)), SEQUENCES),
    "channels last": (lambda: nn.Conv2d(2, 2, 2).to(memory_format=torch.channels_last), IMAGES),
    "not contiguous": (transposed, ROWS),
    "activation checkpointing": (checkpointed, SEQUENCES),
    "weight norm": (lambda: mlp(parametrizations.weight_norm(nn.Linear(4, 4))), ROWS),
    "spectral norm, fixed": (
        lambda: mlp(parametrizations.spectral_norm(nn.Linear(4, 4))).eval(),
        ROWS,
    ),
    "restless": (restless, ROWS),
}


def seed():
    torch.manual_seed(0)
    np.random.seed(0)
    random.seed(0)


def built(name):
    seed()
    make, shape = MODELS[name]
    model, x = make(), torch.tensor([0, 1, 3, 1]) if shape is TOKENS else torch.randn(shape)
    return model, x, lambda: (model(x) - 1).square().mean()


def top_eigenvalue(model, x):
    """By central differences of the gradient, which take no second derivative from autograd."""
    model, x = copy.deepcopy(model).double(), x.double() if x.is_floating_point() else x
    weights = [p for p in model.parameters() if p.requires_grad]
    start = torch.cat([p.detach().flatten() for p in weights])
    buffers = [(buffer, buffer.clone()) for buffer in model.buffers()]

    def gradient(point):
        seed()
        for buffer, saved in buffers:
            buffer.copy_(saved)
        nn.utils.vector_to_parameters(point, weights)
        with sdpa_kernel(SDPBackend.MATH):
            loss = (model(x) - 1).square().mean()
            parts = torch.autograd.grad(loss, weights, materialize_grads=True)
        return torch.cat([part.to_dense().flatten() for part in parts])

    shifts = 1e-6 * torch.eye(len(start), dtype=torch.float64)
    hessian = torch.stack([gradient(start + h) - gradient(start - h) for h in shifts]) / 2e-6
    return torch.linalg.eigvalsh(hessian)[-1].item()


@pytest.mark.parametrize("name", MODELS)
def test_sharpness_is_the_top_eigenvalue(name):
    model, x, loss = built(name)
    expected = top_eigenvalue(model, x)
    seed()
    found = sharpness(model, loss)
    assert found.converged and not found.lower_bound
    assert found.value == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_watched_run_ends_bit_for_bit_like_an_unwatched_one(name):
    def run(watched):
        model, _, loss = built(name)
        sparse = name == "sparse embedding"
        optimizer = (torch.optim.SGD if sparse else NSD)(model.parameters(), 0.05, 0.5)
        monitor = Monitor(model, optimizer, loss, every=2) if watched else None
        for _ in range(3):
            optimizer.zero_grad()
            loss().backward()
            optimizer.step()
        assert not watched or np.isfinite(monitor.history().sharpness).sum() == 2
        return {
            "state": model.state_dict(),
            "gradients": [p.grad for p in model.parameters()],
            "modes": [(m.training, getattr(m, "sparse", False)) for m in model.modules()],
            "random": [torch.get_rng_state(), np.random.rand(), random.random()],
        }

    torch.testing.assert_close(run(True), run(False), rtol=0, atol=0)


def test_loss_that_changes_modes_gradients_and_embeddings_leaves_no_trace():
    model = nn.Sequential(nn.Embedding(5, 3, max_norm=0.1), mlp())
    model[0].weight.grad = gradient = torch.ones(5, 3)
    before = model[0].weight.detach().clone()

    def loss():
        model.eval().zero_grad(set_to_none=False)
        return model(torch.arange(5)).square().mean()

    sharpness(model, loss)
    assert model.training and model[0].weight.grad is gradient and gradient.all()
    assert torch.equal(model[0].weight, before)


@pytest.mark.parametrize(("diagonal", "expected"), [((1.0, -5.0), 1), ((-1.0, -1.0), 0)])
@pytest.mark.parametrize("norm", ["l2", "linf", "spectral"])
def test_negative_curvature_is_not_sharp(diagonal, expected, norm):
    model = nn.ParameterList([torch.ones(2)])
    found = sharpness(model, lambda: torch.tensor(diagonal) @ model[0] ** 2 / 2, norm)
    assert found.value == pytest.approx(expected, abs=1e-3)


def test_parts_give_the_whole_with_one_graph_at_a_time():
    seed()
    model, x, graphs = mlp(), torch.randn(10, 3), []

    def part(rows):
        assert not any(graph() for graph in graphs)
        outputs = model(rows)
        # The graph holds this marker for as long as it lives.
        outputs.grad_fn.metadata["marker"] = marker = torch.zeros(())
        graphs.append(weakref.ref(marker))
        return outputs.square().sum() / 10

    found = sharpness(model, lambda: map(part, x.split(4)))
    assert len(graphs) >= 3 * found.products
    whole = sharpness(model, lambda: model(x).square().sum() / 10)
    assert found.value == pytest.approx(whole.value, rel=1e-5)


def test_parts_see_one_dropout_mask():
    seed()
    model, x = mlp(nn.Dropout(0.3)), torch.randn(ROWS)

    def parts():
        return (model(rows).square().mean() for rows in x.split(3))

    whole = sharpness(model, lambda: sum(parts()))
    assert sharpness(model, parts).value == pytest.approx(whole.value, rel=1e-5)


@pytest.mark.parametrize(
    ("norm", "dtype", "autocast"),
    [
        ("l2", torch.bfloat16, False),
        ("l2", torch.float16, False),
        ("l2", torch.bfloat16, True),
        ("linf", torch.float16, True),
        ("spectral", torch.bfloat16, False),
    ],
)
def test_half_precision_is_right_to_its_rounding(norm, dtype, autocast):
    seed()
    model, x = nn.Sequential(nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 8)), torch.randn(32, 16)
    expected = sharpness(model, lambda: model(x).square().mean(), norm).value
    if not autocast:
        model, x = model.to(dtype), x.to(dtype)

    @torch.autocast("cpu", dtype, enabled=autocast)
    def loss():
        return model(x).float().square().mean()

    optimizer = NSD(model.parameters(), 0.01, norm=norm)
    monitor = Monitor(model, optimizer, loss)
    loss().backward()
    optimizer.step()
    assert monitor.latest["sharpness"] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_the_mode_around_a_call_makes_no_difference(mode):
    model, _, loss = built("dropout and batch norm")
    with mode():
        found = sharpness(model, loss)
    assert found.value == sharpness(model, loss).value


def test_compiled_model_is_measured_without_compiling_again():
    model, x, loss = built("frozen and unused")
    compiled = torch.compile(model, backend="aot_eager")  # which has no second derivative
    compiled(x)
    found = sharpness(compiled, lambda: (compiled(x) - 1).square().mean())
    assert found.value == sharpness(model, loss).value


def test_graph_that_would_hide_second_derivatives_is_refused():
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x**2

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(context, gradient):
            return 2 * context.saved_tensors[0] * gradient

    model, x = checkpointed(reentrant=True), torch.randn(SEQUENCES)
    with pytest.raises(ValueError, match="use_reentrant=False"):
        sharpness(model, lambda: model(x).square().mean())
    with pytest.raises(ValueError, match="once_differentiable"):
        sharpness(model, lambda: Square.apply(model.first(x)).square().mean())


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda model: lambda: model.weight**2, "loss must give a real scalar"),
        (lambda model: lambda: 1.0, "loss must give a scalar tensor, not a float"),
        (lambda model: lambda: {"loss": model.weight.sum()}, "pick the loss out"),
        (lambda model: model.weight.sum(), "loss must be a function"),
        (lambda model: lambda: model.weight.detach().sum(), "loss does not depend"),
    ],
)
def test_bad_loss_is_named(loss, message):
    model = nn.Linear(2, 2)
    with pytest.raises((TypeError, ValueError), match=message):
        sharpness(model, loss(model))


def test_unconverged_and_local_values_say_so():
    model, _, loss = built("transformer layer")
    cut_short = sharpness(model, loss, max_products=2)
    assert not cut_short.converged and cut_short.lower_bound
    assert sharpness(model, loss, "linf", restarts=0).lower_bound
