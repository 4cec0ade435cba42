"""The three shares, on signals that are built from known parts."""

import itertools

import numpy as np
import pytest
import torch
from torch import nn

from nsdm_lib import Monitor, shares, sweep, teacher_student, verdict
from nsdm_lib.plot import shares_over_time

MIXTURES = [(0.1, 0.8, 0.1), (0.3, 0.3, 0.4), (0.7, 0.2, 0.1), (0, 0.5, 0.5), (0.1, 0.1, 0.8)]


def recorded(gradients, **options):
    model = nn.ParameterList([torch.zeros(gradients.shape[1])])
    optimizer = torch.optim.SGD(model.parameters(), 0.0)
    with Monitor(model, optimizer, **options) as monitor:
        for model[0].grad in torch.from_numpy(gradients).float():
            optimizer.step()
    return monitor.history()


def signal(parts, waves, steps=400, size=100, seed=0):
    """A slowly turning drift, some waves of equal energy, and noise."""
    random, time = np.random.default_rng(seed), np.arange(steps)[:, None]
    a, b, *others = np.linalg.qr(random.normal(size=(size, 2 + len(waves))))[0].T
    drift = np.cos(time / 300) * a + np.sin(time / 300) * b
    swing = sum(wave(time) * direction for wave, direction in zip(waves, others, strict=True))
    pieces = drift, swing, random.normal(size=(steps, size))
    return sum(x * (s / (x**2).sum(1).mean()) ** 0.5 for s, x in zip(parts, pieces, strict=True))


def cosine(half):
    return lambda t: np.cos(np.pi * t / half)


def square(half):
    return lambda t: 1 - 2 * (t // half % 2)


WAVES = {f"cosine {half}": [cosine(half)] for half in (1, 1.5, 2, 3, 4.3, 6, 8, 12)}
WAVES |= {f"square {half}": [square(half)] for half in (2, 3, 4)}
WAVES |= {"two": [cosine(1), cosine(5)]}


@pytest.mark.parametrize("name", WAVES)
def test_shares_are_within_007_of_the_parts(name):
    for seed, parts in enumerate(MIXTURES):
        found = verdict(recorded(signal(parts, WAVES[name], 800, seed=seed))).shares
        assert sum(found.values()) == pytest.approx(1)
        assert list(found.values()) == pytest.approx(parts, abs=0.07)


@pytest.mark.parametrize("half", [20, 30])
def test_a_wave_far_longer_than_the_lags_is_found_by_the_pulse_of_the_norm(half):
    found = verdict(recorded(signal((0.1, 0.8, 0.1), [cosine(half)], 800)))
    assert (found.state, found.half_period) == ("oscillating", half)
    assert list(found.shares.values()) == pytest.approx((0.1, 0.8, 0.1), abs=0.07)


@pytest.mark.parametrize(
    "options", [{"max_lag": 2}, {"max_lag": 5}, {"max_lag": 40}, {"norm": "linf"}]
)
@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_shares_of_a_two_cycle_need_few_lags_and_any_norm_or_scale(options, scale):
    run = recorded(scale * signal((0.2, 0.5, 0.3), [cosine(1)], size=400), **options)
    assert list(verdict(run).shares.values()) == pytest.approx((0.2, 0.5, 0.3), abs=0.07)


@pytest.mark.parametrize("memory", [10, 30, 100])
def test_a_drift_that_wanders_is_no_oscillation(memory):
    kicks, keep = np.random.default_rng(0).normal(size=(700, 200)), 1 - 1 / memory
    drift = np.array(list(itertools.accumulate(kicks, lambda x, kick: keep * x + kick)))
    found = verdict(recorded(drift))
    assert found.state == "stable" and found.shares["drift"] > 0.93


@pytest.mark.parametrize("keep", [0.75, 0.8, 0.9])
def test_a_swing_that_keeps_losing_its_phase_is_no_noise(keep):
    """Each gradient undoes the share `keep` of the last, which neither noise nor drift can do."""
    kicks = np.random.default_rng(0).normal(size=(400, 50))
    swing = np.array(list(itertools.accumulate(kicks, lambda x, kick: kick - keep * x)))
    found = verdict(recorded(swing))
    assert (found.state, found.half_period) == ("oscillating", 1)
    assert found.shares["oscillation"] > keep - 0.15


@pytest.mark.parametrize(
    ("parts", "state"),
    [((0.1, 0.6, 0.3), "oscillating"), ((0.1, 0.1, 0.8), "noisy"), ((0.8, 0, 0.2), "stable")],
)
@pytest.mark.parametrize("half", [1, 3])
def test_the_state_follows_from_the_shares(parts, state, half):
    found = verdict(recorded(signal(parts, [cosine(half)])))
    assert (found.state, found.half_period) == (state, half if state == "oscillating" else None)


@pytest.mark.parametrize("half", [1, 4])
def test_the_onset_stays_put_and_the_shares_show_it(half):
    before, after = (
        signal((0.7, 0, 0.3), [cosine(1)], 300),
        signal((0.1, 0.6, 0.3), [cosine(half)], 3000),
    )
    run = recorded(np.r_[before, after])
    (since,) = {verdict(run.head(step=steps)).since for steps in range(500, 3300, 100)}
    assert since == pytest.approx(300, abs=2 * half + 1)
    found = shares(run)
    assert found.oscillation.sel(step=slice(100, 299)).max() < 0.07
    assert abs(found.oscillation.sel(step=slice(500, None)) - 0.6).max() < 0.07
    assert {name: x.item() for name, x in found.isel(step=-1).items()} == verdict(run).shares
    assert len(shares_over_time(run).axes[0].collections) == 3


@pytest.mark.parametrize(("batch_size", "state"), [(2, "noisy"), (768, "oscillating")])
def test_the_batch_decides_the_state_at_the_edge(batch_size, state):
    problem = teacher_student(4096, widths=(8, 16, 1))
    runs = sweep(problem, 0.2, [0], 300, every=0, batch_size=batch_size, seed=[0, 1, 2])
    assert {verdict(runs.sel(momentum=0, seed=seed)).state for seed in range(3)} == {state}
