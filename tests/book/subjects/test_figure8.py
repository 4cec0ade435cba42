"""The quick path for ResNet-20, against the plain model and the library's own sweep."""

import numpy as np
import pytest
import torch
import xarray as xr
from torch.nn.functional import cross_entropy

from nsdm_book.subjects import resnet_descent
from nsdm_book.subjects.experiments import resnet20 as experiment
from nsdm_book.subjects.figure8 import in_regime, on_two_cycle, regime
from nsdm_book.subjects.images import Images, image_sets
from nsdm_book.subjects.packed_resnet import packable, packed_logits
from nsdm_book.subjects.resnet_descent import Descent, Run
from nsdm_book.subjects.resnet_loss import ForwardHessian, ResNetLoss
from nsdm_book.subjects.resnets import resnet20
from nsdm_book.subjects.workspace import Workspace
from nsdm_lib import CheckpointError, Problem, sharpness, sweep
from nsdm_lib.geometry import flatten

TINY = (
    experiment.SCALES["paper_all"]
    | {"momenta": [0.99, 0.9]}
    | {"dataset": "digits", "images": 6, "held_out": 4, "side": 8, "chunk_size": 4}
    | {"steps": 8, "cut_short": {"0.9": 6}, "window": 2, "probes": [5]}
    | {"repeated": {"momentum": 0.99, "start": 4, "stop": 6}}
)


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


def trained():
    """In double precision, and with norms whose gains and shifts are not the same everywhere."""
    model = resnet20().double()
    with torch.no_grad():
        for p in model.parameters():
            p += 0.03 * noise(*p.shape)
    return model


def double_loss(model, dtype=torch.float64):
    images = Images(noise(6, 3, 8, 8), torch.arange(6))
    loss = ResNetLoss(model, images, images, chunk_size=4)
    loss.packed = packable(images.inputs, dtype)
    return loss


def distance(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize("side", [4, 12, 32])
def test_the_packed_network_is_the_plain_one(side):
    model, inputs = trained(), noise(2, 3, side, side)
    packed, plain = packed_logits(model, packable(inputs, torch.float64)), model(inputs)
    assert distance(packed, plain) < 1e-12
    found, expected = (
        flatten(torch.autograd.grad(logits.square().sum(), model.parameters()))
        for logits in (packed, plain)
    )
    assert distance(found, expected) < 1e-12


def test_a_side_that_cannot_be_packed_is_refused():
    with pytest.raises(ValueError, match="multiple of 4, not 6"):
        packable(torch.zeros(1, 3, 6, 6), torch.float32)


def test_a_hessian_product_is_the_change_of_the_gradient():
    loss, size = double_loss(trained()), 1e-9
    weights = flatten(loss.parameters).detach()
    direction = noise(len(weights))
    product, gradients = ForwardHessian(loss)(direction), []
    for sign in (1, -1):
        loss.move_to(weights + sign * size * direction)
        gradients.append(loss.single()[1])
    assert distance(product, (gradients[0] - gradients[1]) / (2 * size)) < 1e-5


@pytest.mark.parametrize("single", [False, True])
def test_a_run_is_the_librarys_sweep(single):
    model = trained()
    loss = double_loss(model)
    problem = Problem(model, *loss.training, cross_entropy, loss.validation)
    expected = sweep(problem, 0.05, [0.5], 10, every=0, compiled=False, progress=False).squeeze()
    descent = Descent(loss, 0.05, 0.5, single=single)
    found = descent.measured(descent(Run.at_start(loss), 10))
    for name in ("loss", "gradient_norm", "momentum_norm", "flip_ratio", "buffer_ratio"):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-8)
    assert found.validation_loss[-1].item() == pytest.approx(expected.final_validation_loss.item())


def test_a_probe_finds_the_librarys_sharpness():
    loss = double_loss(model := trained())
    descent = Descent(loss, 0.05, 0.5, probes=[3])
    before = descent(Run.at_start(loss), 3)
    expected = sharpness(model, lambda: cross_entropy(model(loss.training[0]), loss.training[1]))
    found = descent.measured(descent(before, 4)).sel(step=3, probe=3)
    assert found.sharpness.item() == pytest.approx(expected.value, rel=0.02)
    assert found.sharpness_ratio == pytest.approx(0.05 * found.sharpness / found.gradient_norm / 2)
    assert found.stability_ratio == pytest.approx(found.sharpness_ratio * found.buffer_ratio)


def test_half_precision_recovers_from_an_overflow(monkeypatch):
    def first_step(*scaled_lengths):
        monkeypatch.setattr(resnet_descent, "SCALED_LENGTHS", scaled_lengths)
        loss = double_loss(trained().float(), torch.float16)
        loss.validation = Images(loss.validation.inputs.float(), loss.validation.labels)
        return Descent(loss, 0.05, 0)(Run.at_start(loss), 1).buffer

    with pytest.raises(FloatingPointError, match="diverged by step 1"):
        first_step(2.0**20)
    assert 1e-5 < distance(first_step(2.0**20, 2.0**9), double_loss(trained()).single()[1]) < 0.2


def test_the_stretch_is_repeated_from_the_same_weights_and_buffer():
    runs = experiment.run(Workspace(), **TINY)
    assert runs.momentum.values.tolist() == [0.9, 0.99]
    assert runs.loss.count("step").values.tolist() == [3, 4]
    assert runs.repeated_step.values.tolist() == [4, 5]
    for name in ("repeated_loss", "repeated_momentum_norm"):
        np.testing.assert_allclose(*runs[name], rtol=0.01)
    half = runs.repeated_loss.sel(precision="half")
    assert half.median() == runs.loss.sel(momentum=0.99, step=4.5)
    assert half.max() == runs.worst_loss.sel(momentum=0.99, step=4.5)


def test_an_interrupted_recording_resumes_to_the_same_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(resnet_descent, "BLOCK", 2)
    settings, workspace = TINY | {"probes": []}, Workspace(checkpoints=tmp_path)
    whole, quick = experiment.run(Workspace(), **settings), ResNetLoss.quick

    def allow(steps):
        left = iter(range(steps))

        def counted(*arguments):
            if next(left, None) is None:
                raise InterruptedError
            return quick(*arguments)

        monkeypatch.setattr(ResNetLoss, "quick", counted)

    for steps in (3, 5, 5):  # Each loses one step, of the block that it is in.
        allow(steps)
        with pytest.raises(InterruptedError):
            experiment.run(workspace, **settings)
    allow(4)
    xr.testing.assert_identical(experiment.run(workspace, **settings), whole)
    with pytest.raises(CheckpointError, match="other images"):
        experiment.run(workspace, **settings | {"images": 5})


@pytest.mark.parametrize(("period", "expected"), [(2, True), (2.4, False), (4, False), (99, False)])
def test_only_a_period_of_two_is_a_two_cycle(period, expected):
    lags = xr.DataArray([1, 2], {"lag": [1, 2]})
    turning = abs(np.sin(np.pi * lags / period))  # the flip ratio of a gradient that rotates
    assert on_two_cycle(turning.expand_dims(step=5)).item() == expected


@pytest.mark.parametrize(
    ("sharp", "flips", "plain_end", "heavy_end", "expected"),
    [
        (1.0, 1.0, 1.3, 1e-3, True),
        (0.7, 1.0, 1.3, 1e-3, False),  # short of the edge
        (1.0, 0.5, 1.3, 1e-3, False),  # not reversing
        (1.0, 1.0, 0.6, 1e-3, False),  # getting far without momentum
        (1.0, 1.0, 1.3, 1e-6, False),  # under 0.01 by half time
    ],
)
def test_the_regime_needs_each_of_its_conditions(sharp, flips, plain_end, heavy_end, expected):
    losses = np.geomspace(2.3, [plain_end, heavy_end], 100).T
    runs = xr.Dataset(
        {
            "loss": (("momentum", "step"), losses),
            "late_loss": ("momentum", losses[:, -1]),
            "flip_ratio": (("momentum", "step", "lag"), np.full((2, 100, 1), flips)),
            "sharpness_ratio": (("momentum", "probe"), np.full((2, 4), sharp)),
        },
        {"momentum": [0, 0.99], "lag": [1]},
    )
    assert in_regime(regime(runs)) == expected


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_the_compiled_gradient_is_the_plain_one_on_a_gpu():
    sets = (part.to("cuda") for part in image_sets("digits", 200, 4, 32))
    loss = ResNetLoss(resnet20().cuda(), *sets, chunk_size=100)
    assert distance(loss.quick(torch.tensor(2.0**10).cuda())[1], loss.single()[1]) < 0.05
