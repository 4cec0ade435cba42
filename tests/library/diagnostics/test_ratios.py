"""The diagnostics against the valley's closed forms, and the summaries on waves that we know."""

from array import array

import numpy as np
import pytest
import torch
import xarray as xr
from torch import nn

from nsdm_lib import Problem, buffer_equilibrium, half_period, onset, sweep, tail
from nsdm_lib.diagnostics.log import Log
from nsdm_lib.diagnostics.ratios import square_wave_gain
from nsdm_lib.diagnostics.summaries import swing_onset


def valley(rho, z0):
    """ρx²/2 − y as a problem: the outputs of a bias-only layer are (x, y)."""
    model = nn.Linear(1, 2, dtype=torch.float64).requires_grad_(False)
    model.bias = nn.Parameter(torch.tensor([z0 / rho, 0.0], dtype=torch.float64))
    nothing = torch.zeros(1, 1, dtype=torch.float64)
    return Problem(model, nothing, nothing, lambda out, _: rho * out[0, 0] ** 2 / 2 - out[0, 1])


def test_ratios_on_the_two_cycle_are_the_closed_forms(reference):
    checked = 0
    for entry in reference("two_cycle"):
        rho, beta = float(entry["inputs"]["rho"]), float(entry["inputs"]["beta"])
        if beta > 0.5:  # from m = 0, this one ends on a longer cycle
            continue
        run = sweep(valley(rho, 1.0), 1.0, [beta], 301, every=300, progress=False)
        last = run.squeeze("momentum").isel(step=-1, probe=-1).sel(lag=1)
        found = [last.sharpness_ratio, last.flip_ratio, last.buffer_ratio, last.stability_ratio]
        expected = [*(float(entry["values"][name]) for name in "SRB"), 1.0]
        assert [value.item() for value in found] == pytest.approx(expected, rel=1e-9)
        assert half_period(run).item() == 1
        checked += 1
    assert checked == 2


def test_on_the_fixed_point_only_the_stability_ratio_stays_below_one():
    run = sweep(valley(4.0, 0.01), 1.0, [0.5], 201, every=200, progress=False).isel(probe=-1)
    assert run.sharpness_ratio.item() == pytest.approx(4 / 2)
    assert run.stability_ratio.item() == pytest.approx(4 / 6)


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_a_square_wave_gives_its_half_period_and_a_buffer_at_equilibrium(k):
    beta, g = 0.8, np.where(np.arange(120 * k) // k % 2, -1.0, 1.0)
    m = np.convolve(g, (1 - beta) * beta ** np.arange(len(g)))[: len(g)]
    differences = np.stack([abs(g - np.roll(g, lag)) for lag in range(1, 9)], axis=1)
    rows = np.column_stack([np.full((len(g), 3), beta), abs(g), abs(m), differences])
    run = Log(8, array("d", rows.flat)).dataset(len(g), []).drop_vars("momentum")
    assert half_period(run) == k
    assert buffer_equilibrium(run, beta)[-1].item() == pytest.approx(1)
    with pytest.raises(ValueError, match="momentum"):
        buffer_equilibrium(run)


def test_square_wave_gain(reference):
    for entry in reference("shrink"):
        found = square_wave_gain(float(entry["inputs"]["beta"]), entry["inputs"]["k"])
        assert found == pytest.approx(float(entry["values"]["square_peak"]))


def test_onset_is_the_first_probe_in_the_band_from_step_fifty():
    values = [[1.0, 0.5, 1.2, 0.85, 1.0], [1.0, 0.1, 0.2, np.nan, 3.0]]
    ratio = xr.DataArray(values, {"momentum": [0, 0.9], "probe": [0, 50, 100, 150, 200]})
    np.testing.assert_array_equal(onset(ratio), [150, np.nan])
    assert tail(ratio, 0.4).probe.values.tolist() == [150, 200]


def test_a_swing_sets_in_where_it_lasts_and_not_at_a_spike():
    flips = np.zeros((2, 200))
    flips[:, 30:35] = flips[0, 120:] = 1
    swing = xr.DataArray(flips, {"momentum": [0, 0.9], "step": range(200)})
    np.testing.assert_array_equal(swing_onset(swing), [120, np.nan])


def test_nothing_reverses_in_a_stable_run_and_misuse_is_named():
    runs = sweep(valley(1.0, 0.5), 1.0, [0, 0.5], 100, every=50, progress=False)
    assert half_period(runs).isnull().all()
    for misuse, cause in [
        (lambda: onset(runs), "one ratio"),
        (lambda: half_period(runs.flip_ratio), "whole result"),
        (lambda: tail(runs.final_loss), "over `step` or `probe`"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            misuse()
