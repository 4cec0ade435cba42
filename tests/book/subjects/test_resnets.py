"""The residual networks, their images, and the poster's training run."""

import numpy as np
import pytest
import torch
import xarray as xr
from torch import nn
from torch.nn.functional import cross_entropy

from nsdm_book.subjects import heavy_ball
from nsdm_book.subjects.experiments.resnet9 import lead
from nsdm_book.subjects.heavy_ball import train, triangular_schedule
from nsdm_book.subjects.images import crop_and_flip, image_sets
from nsdm_book.subjects.resnets import resnet9, resnet20

RECIPE = {"epochs": 4, "rising_epochs": 1, "weight_decay": 0.01, "seed": 1}


@pytest.fixture(scope="module")
def sets():
    return image_sets("digits", 20, 10, 8)


def linear():
    model = nn.Sequential(nn.Flatten(), nn.Linear(192, 10, bias=False))
    nn.init.zeros_(model[1].weight)
    return model


def test_resnet20_has_the_papers_parameters_and_treats_images_apart():
    model, images = resnet20(), torch.randn(3, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    assert sum(p.numel() for p in model.parameters()) == 273_066
    torch.testing.assert_close(model(images)[:1], model(images[:1]))


def test_resnet9_has_nine_layers():
    model = resnet9(2)
    assert sum(isinstance(layer, nn.Conv2d | nn.Linear) for layer in model.modules()) == 9
    assert model(torch.zeros(2, 3, 32, 32)).shape == (2, 10)


def test_a_seed_fixes_the_start_and_leaves_the_callers_random_state():
    state = torch.get_rng_state()
    first, again, other = (next(resnet9(2, seed).parameters()) for seed in (0, 0, 1))
    assert first.equal(again) and not first.equal(other)
    assert torch.get_rng_state().equal(state)


def test_images_are_standardised_and_never_in_both_sets(sets):
    training, validation = sets
    assert abs(training.inputs.mean()) < 1e-6 and abs(training.inputs.std() - 1) < 1e-3
    assert torch.cdist(training.inputs.flatten(1), validation.inputs.flatten(1)).min() > 1
    with pytest.raises(ValueError, match="there are 1,797"):
        image_sets("digits", 1_000, 798, 8)
    with pytest.raises(ValueError, match="'mnist'"):
        image_sets("mnist", 1, 1, 8)


def test_augmentation_gives_every_shift_and_mirror_image_and_nothing_else():
    image = np.arange(3 * 16.0).reshape(3, 4, 4)
    padded = np.pad(image, [(0, 0), (1, 1), (1, 1)], mode="reflect")
    crops = [padded[:, i : i + 4, j : j + 4] for i in range(3) for j in range(3)]
    expected = {crop[..., ::way].tobytes() for crop in crops for way in (1, -1)}
    copies = torch.tensor(image).expand(500, -1, -1, -1)
    found = crop_and_flip(copies, torch.Generator().manual_seed(0), margin=1)
    assert {crop.tobytes() for crop in found.numpy()} == expected


def test_the_schedule_is_a_triangle():
    np.testing.assert_allclose(triangular_schedule(8, 2, 6), [2, 6, 7, 5, 3, 1])
    with pytest.raises(ValueError, match="rise"):
        triangular_schedule(1, 6, 6)


@pytest.mark.parametrize("mu", [0, 0.9])
def test_training_takes_the_posters_update(sets, mu):
    model = linear()
    history = train(model, *sets, peak=0.1, mu=mu, batch_size=20, augment=False, **RECIPE)
    inputs, labels = sets[0].inputs.flatten(1), sets[0].labels
    now = before = torch.zeros(10, 192)
    for eta in 0.1 * np.array([1 / 2, 5 / 6, 1 / 2, 1 / 6]):
        error = (inputs @ now.T).softmax(1) - torch.eye(10)[labels]
        gradient = error.T @ inputs / 20 + 0.01 * now
        now, before = now - eta * gradient + mu * (now - before), now
    torch.testing.assert_close(model[1].weight.detach(), now)
    held_out = cross_entropy(sets[1].inputs.flatten(1) @ now.T, sets[1].labels)
    assert history.validation_loss[-1].item() == pytest.approx(held_out.item(), rel=1e-5)


def test_a_run_that_diverges_is_nan_from_then_on(sets):
    history = train(linear(), *sets, peak=1e20, mu=0, batch_size=20, augment=False, **RECIPE)
    assert history.sizes["epoch"] == 4
    assert history.isel(epoch=0).notnull().to_dataarray().all()
    assert history.isel(epoch=-1).isnull().to_dataarray().all()


def test_batches_must_divide_the_images(sets):
    with pytest.raises(ValueError, match="must divide"):
        train(linear(), *sets, peak=1, mu=0, batch_size=7, augment=False, **RECIPE)


@pytest.mark.parametrize("mu", [0, 0.9])
def test_an_interrupted_run_resumes_to_the_same_numbers(sets, tmp_path, monkeypatch, mu):
    def run(sets=sets, checkpoint=tmp_path / "run.safetensors"):
        model = resnet9(2).to(memory_format=torch.channels_last)
        options = {"peak": 0.3, "mu": mu, "batch_size": 10, "augment": True, **RECIPE}
        return train(model, *sets, checkpoint=checkpoint, **options)

    def allow(batches):
        left = iter(range(batches))

        def augment(*arguments):
            if next(left, None) is None:
                raise InterruptedError
            return crop_and_flip(*arguments)

        monkeypatch.setattr(heavy_ball, "crop_and_flip", augment)

    whole = run(checkpoint=None)
    allow(5)
    with pytest.raises(InterruptedError):
        run()
    allow(4)  # Enough for the last two epochs only.
    xr.testing.assert_identical(run(), whole)

    with pytest.raises(ValueError, match="other images"):
        run(image_sets("digits", 20, 20, 8))
    file = tmp_path / "run.safetensors"
    file.write_bytes(file.read_bytes()[:-8])
    with pytest.raises(ValueError, match=r"run\.safetensors is damaged"):
        run()


def test_the_lead_is_paired_by_seed_and_taken_at_the_last_epoch():
    plain = np.array([0.5, 0.7, 0.9])
    last = np.stack([plain, plain + np.array([0.01, 0.02, 0.03])])
    accuracy = ("epoch", "optimiser", "seed"), np.stack([0 * last, last])
    runs = xr.Dataset({"validation_accuracy": accuracy}, {"optimiser": ["plain", "momentum"]})
    assert lead(runs, over="plain") == pytest.approx((2, 4.3027 / 3**0.5), rel=1e-4)  # t, 2 degrees
