"""NSD wherever a torch.optim optimizer is used."""

import copy
import io

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from nsdm_lib import NSD

NORMS = ["l2", "linf", "spectral"]


def step_of(gradients, norm, **settings):
    """The weights after one step from zero."""
    weights = [torch.zeros_like(g, requires_grad=True) for g in gradients]
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.grad = gradient.clone()
    NSD(weights, **{"lr": 1.0, **settings}, norm=norm).step()
    return [weight.detach() for weight in weights]


def network(dtype=torch.float32):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 2)).to(dtype)
    return model, torch.randn(8, 3).to(dtype)


def train(model, x, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        (model(x) - 1).square().mean().backward()
        optimizer.step()


def same_weights(one, other):
    return all(map(torch.equal, one.parameters(), other.parameters()))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_kernel_is_a_matrix_and_vectors_and_scalars_take_the_sign():
    kernel, bias, scalar = torch.randn(4, 3, 2, 2), torch.randn(4), torch.tensor(-0.3)
    left, _, right = torch.linalg.svd(kernel.reshape(4, 12), full_matrices=False)
    steps = step_of([kernel, bias, scalar], "spectral")
    torch.testing.assert_close(
        steps, [-(left @ right).view(4, 3, 2, 2), -bias.sign(), -scalar.sign()]
    )


@pytest.mark.parametrize("norm", NORMS)
def test_zero_gradient_takes_no_step(norm):
    assert not any(step.any() for step in step_of([torch.zeros(3, 4), torch.zeros(2)], norm))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
def test_rank_one_gradient_takes_a_rank_one_step(dtype):
    (step,) = step_of([torch.outer(*torch.randn(2, 30, dtype=torch.float64)).to(dtype)], "spectral")
    first, second = torch.linalg.svdvals(step.double())[:2]
    assert first == pytest.approx(1, abs=0.01)
    assert second < 10 * torch.finfo(dtype).eps


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("factor", [1e-25, 1e25])
def test_step_ignores_the_size_of_the_gradient(norm, factor):
    gradients = [torch.randn(5, 4), torch.randn(3)]
    scaled = step_of([factor * g for g in gradients], norm, momentum=0.9)
    torch.testing.assert_close(scaled, step_of(gradients, norm))


@pytest.mark.parametrize("entries", [5, 2**17])
def test_l2_normalises_over_all_parameters(entries):
    gradients = [torch.randn(entries), torch.randn(2, 3)]
    length = torch.cat([g.flatten() for g in gradients]).double().norm().item()
    torch.testing.assert_close(step_of(gradients, "l2"), [-g / length for g in gradients])


def test_groups_have_their_own_step_momentum_and_norm():
    a, b, c = (torch.zeros(2, requires_grad=True) for _ in range(3))
    groups = [{"params": [a], "norm": "linf", "lr": 0.5}, {"params": [b], "momentum": 0.25}]
    optimizer = NSD(groups, lr=1.0)
    optimizer.add_param_group({"params": [c], "lr": 10.0})
    a.grad, b.grad, c.grad = torch.tensor([[2.0, -7.0], [4.0, 0.0], [0.0, 4.0]])
    optimizer.step()  # the "l2" buffers are (3, 0) and (0, 4)
    expected = torch.tensor([[-0.5, 0.5], [-0.6, 0.0], [0.0, -8.0]])
    torch.testing.assert_close(torch.stack([a, b, c]), expected)


@pytest.mark.parametrize("norm", NORMS)
def test_frozen_and_unused_layers_are_skipped(norm):
    model, x = network()
    unused = nn.Linear(2, 2)
    model[0].requires_grad_(False)
    before = copy.deepcopy((model, unused))
    optimizer = NSD([*model.parameters(), *unused.parameters()], 0.1, 0.9, norm)
    train(model, x, optimizer, 2)
    assert same_weights(model[0], before[0][0]) and same_weights(unused, before[1])
    assert set(optimizer.state) == set(model[2].parameters())


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_checkpoint_and_deep_copy_continue_bit_for_bit(norm, dtype):
    model, x = network(dtype)
    optimizer = NSD(model.parameters(), 0.05, 0.9, norm)
    train(model, x, optimizer, 5)
    torch.save(optimizer.state_dict(), file := io.BytesIO())
    resumed, (twin, twin_optimizer) = copy.deepcopy(model), copy.deepcopy((model, optimizer))
    fresh = NSD(resumed.parameters(), 1.0)
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    for pair in ((model, optimizer), (resumed, fresh), (twin, twin_optimizer)):
        train(pair[0], x, pair[1], 5)
    assert same_weights(model, resumed) and same_weights(model, twin)
    assert {s["momentum_buffer"].dtype for s in fresh.state.values()} == {torch.float32}


def test_checkpoint_of_another_optimizer_is_refused():
    model, _ = network()
    with pytest.raises(ValueError, match="another kind"):
        NSD(model.parameters(), 0.1).load_state_dict(
            torch.optim.SGD(model.parameters()).state_dict()
        )


@pytest.mark.parametrize("bad", [torch.inf, torch.nan])
def test_bad_gradient_is_named_before_anything_changes(bad):
    model, x = network()
    optimizer = NSD(model.named_parameters(), 0.1, 0.9)
    train(model, x, optimizer, 1)
    before = copy.deepcopy((model.state_dict(), optimizer.state_dict()["state"]))
    model[2].bias.grad[0] = bad
    with pytest.raises(FloatingPointError, match=r"'2\.bias'"):
        optimizer.step()
    after = (model.state_dict(), optimizer.state_dict()["state"])
    torch.testing.assert_close(after, before, rtol=0, atol=0)


def test_gradient_whose_sum_overflows_is_accepted():
    (step,) = step_of([torch.full((4,), 6e4, dtype=torch.float16)], "l2")
    assert step.tolist() == [-0.5] * 4


def test_grad_scaler_skips_an_overflow():
    weight = torch.zeros(2, requires_grad=True)
    optimizer, scaler = NSD([weight], 1.0, 0.5, "linf"), torch.amp.GradScaler("cpu")
    for slope in (1e38, 1.0):
        optimizer.zero_grad()
        scaler.scale(slope * weight.sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert weight.tolist() == [-1, -1]
    assert optimizer.state[weight]["momentum_buffer"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lr": -1}, "lr must be .* 0 or more"),
        ({"momentum": 1}, r"momentum must be .*\[0, 1\)"),
        ({"norm": "L3"}, "norm must be one of 'l2', 'linf', 'spectral'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    weights = [torch.zeros(1, requires_grad=True)]
    with pytest.raises(ValueError, match=message):
        NSD(weights, **{"lr": 1, **settings})
    with pytest.raises(ValueError, match=message):
        NSD([{"params": weights, **settings}], lr=1)


def test_sparse_and_complex_gradients_are_refused():
    embedding = nn.Embedding(5, 2, sparse=True)
    embedding(torch.tensor([1])).sum().backward()
    with pytest.raises(ValueError, match=r"dense.*'weight' is sparse"):
        NSD(embedding.named_parameters(), 1.0).step()
    with pytest.raises(ValueError, match=r"real.*complex"):
        step_of([torch.ones(2, dtype=torch.complex64)], "l2")


@pytest.mark.parametrize("norm", NORMS)
def test_layout_makes_no_difference(norm):
    kernel, matrix = torch.randn(4, 3, 2, 2), torch.randn(3, 5)
    strided = [kernel.to(memory_format=torch.channels_last), matrix.T.contiguous().T]
    steps = step_of(strided, norm)
    torch.testing.assert_close(steps, step_of([kernel, matrix], norm))
    assert [step.stride() for step in steps] == [g.stride() for g in strided]


@pytest.mark.parametrize("norm", NORMS)
def test_mixed_precisions_share_one_step(norm):
    gradients = [
        torch.randn(3, 4).to(kind) for kind in (torch.bfloat16, torch.float32, torch.float64)
    ]
    exact = step_of([g.double() for g in gradients], norm)
    torch.testing.assert_close(
        [s.double() for s in step_of(gradients, norm)], exact, atol=5e-3, rtol=0
    )


@pytest.mark.parametrize("lr", [0.1, torch.tensor(0.1)])
def test_one_cycle_drives_step_and_momentum(lr):
    weight = torch.zeros((), dtype=torch.float64, requires_grad=True)
    optimizer = NSD([weight], lr)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=10)
    travelled, kept = 0.0, 1.0
    for _ in range(9):
        (group,) = optimizer.param_groups
        travelled, kept = travelled + float(group["lr"]), kept * group["momentum"]
        weight.grad = torch.ones_like(weight)
        optimizer.step()
        schedule.step()
    assert weight.item() == pytest.approx(-travelled)
    assert 0 < kept < 0.95**9
    assert optimizer.state[weight]["momentum_buffer"].item() == pytest.approx(1 - kept)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_the_mode_around_a_step_makes_no_difference(norm, mode):
    (model, x), (plain, _) = network(), network()
    optimizer = NSD(model.parameters(), 0.1, 0.9, norm)
    (model(x) - 1).square().mean().backward()
    with mode():
        optimizer.step()
    train(model, x, optimizer, 1)
    train(plain, x, NSD(plain.parameters(), 0.1, 0.9, norm), 2)
    assert same_weights(model, plain)


def test_closure_gives_the_gradient_and_the_loss():
    weight = torch.tensor([3.0, 4.0], requires_grad=True)

    def closure():
        (loss := weight.square().sum()).backward()
        return loss

    assert NSD([weight], 5.0).step(closure) == 25
    torch.testing.assert_close(weight.detach(), torch.zeros(2))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(("batches", "clipped"), [(1, False), (1, True), (3, True)])
def test_autocasts_rounding_takes_no_part_in_a_spectral_step(dtype, batches, clipped):
    layer = nn.Linear(64, 64, bias=False)
    optimizer, before = NSD(layer.parameters(), 1.0, norm="spectral"), layer.weight.detach().clone()
    for x in torch.randn(batches, 4, 64):
        with torch.autocast("cpu", dtype):
            (layer(x).float() - torch.randn(4, 64)).square().mean().backward()
    if clipped:
        nn.utils.clip_grad_norm_(layer.parameters(), 0.0123)
    optimizer.step()
    assert (torch.linalg.svdvals(layer.weight - before) > 0.5).sum() == 4 * batches


@pytest.mark.parametrize("values", [torch.logspace(0, -4, 64), 2.0 ** -(torch.arange(64) // 5)])
@pytest.mark.parametrize("turned", [False, True])
def test_a_single_precision_gradient_keeps_its_weak_directions(values, turned):
    left, right = torch.linalg.qr(torch.randn(2, 64, 64)).Q if turned else 2 * [torch.eye(64)]
    (step,) = step_of([left * values @ right], "spectral")
    assert torch.linalg.svdvals(step).min() > 0.99


def test_each_matrix_of_a_stack_takes_its_own_polar_factor():
    experts, bias = torch.randn(3, 5, 4), torch.randn(5)
    left, _, right = torch.linalg.svd(experts, full_matrices=False)
    torch.testing.assert_close(
        step_of([experts, bias], "spectral_stack"), [-left @ right, -bias.sign()]
    )


@pytest.mark.parametrize("in_a_group", [False, True])
def test_nesterov_weight_decay_and_maximize_follow_their_formulas(in_a_group):
    options = {"nesterov": True, "weight_decay": 0.3, "maximize": True}
    weight = torch.ones(3, dtype=torch.float64, requires_grad=True)
    group = {"params": [weight], **(options if in_a_group else {})}
    optimizer = NSD([group], 0.1, 0.8, **({} if in_a_group else options))
    theta, m = weight.detach().clone(), 0
    for weight.grad in torch.randn(5, 3, dtype=torch.float64):
        optimizer.step()
        m = 0.8 * m - 0.2 * weight.grad
        ahead = 0.8 * m - 0.2 * weight.grad
        theta = 0.97 * theta - 0.1 * ahead / ahead.norm()
    torch.testing.assert_close(weight.detach(), theta)


@pytest.mark.parametrize("setting", [{"dampening": 0.5}, {"betas": (0.9, 0.99)}])
def test_another_optimizers_setting_is_refused(setting):
    with pytest.raises(ValueError, match=f"no {next(iter(setting))}"):
        NSD([{"params": [torch.ones(1)], **setting}], 0.1)


def test_steps_below_a_half_precision_weights_last_digit_add_up():
    weight = torch.ones(100, dtype=torch.bfloat16, requires_grad=True)
    optimizer, weight.grad = NSD([weight], 1e-3), torch.ones_like(weight)
    for _ in range(1000):
        optimizer.step()
    torch.testing.assert_close(weight, torch.full_like(weight, 0.9), atol=2**-8, rtol=0)


def test_what_a_hook_changes_in_a_loaded_state_stays_changed():
    model, x = network()
    train(model, x, optimizer := NSD(model.parameters(), 0.1, 0.9), 2)

    def ones(_, saved):
        states = saved["state"].items()
        return saved | {
            "state": {k: {"momentum_buffer": s["momentum_buffer"] * 0 + 1} for k, s in states}
        }

    optimizer.register_load_state_dict_pre_hook(ones)
    optimizer.load_state_dict(optimizer.state_dict())
    assert [(s["momentum_buffer"] == 1).all() for s in optimizer.state.values()] == [True] * 4


def test_parameters_on_two_devices_are_refused():
    with pytest.raises(ValueError, match=r"one device.*cpu.*meta"):
        step_of([torch.ones(2), torch.ones(2, device="meta")], "l2")


def test_a_step_reads_one_number_back_however_many_parameters_it_has():
    class Reads(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            self.count += func is torch.ops.aten._local_scalar_dense.default
            return func(*args, **(kwargs or {}))

    weights = [torch.zeros(3, requires_grad=True) for _ in range(20)]
    for weight in weights:
        weight.grad = torch.ones(3)
    optimizer = NSD(weights, 0.1, 0.9, "linf")
    with Reads() as reads:
        optimizer.step()
    assert reads.count == 1


def test_a_step_inside_a_cuda_graph_is_refused(monkeypatch):
    for name in "is_initialized", "is_current_stream_capturing":
        monkeypatch.setattr(torch.cuda, name, lambda: True)
    with pytest.raises(ValueError, match="CUDA graph"):
        step_of([torch.ones(2)], "l2")


@pytest.mark.parametrize("norm", NORMS)
def test_a_compiled_step_is_the_same_step(norm):
    (model, x), (plain, _) = network(), network()
    optimizer = NSD(model.parameters(), 0.1, 0.9, norm)
    optimizer.step = torch.compile(optimizer.step, backend="eager")
    train(model, x, optimizer, 2)
    train(plain, x, NSD(plain.parameters(), 0.1, 0.9, norm), 2)
    torch.testing.assert_close(model.state_dict(), plain.state_dict())
