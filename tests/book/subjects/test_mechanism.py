"""Each experiment on the mechanism, run at its live scale through the code that records it."""

import numpy as np
import torch

from nsdm_book.subjects.recording import run_live, settings
from nsdm_book.subjects.replicates import replicate
from nsdm_lib import sweep, teacher_student


def late(loss):
    return loss.tail(step=5).mean("step")


def swept(live, momenta, **options):
    """The same problem through `sweep`, which shares no loop with the experiments."""
    chosen = settings(live)
    problem = replicate(chosen["samples"], seed=0)
    return sweep(
        problem, chosen["lr"], momenta, chosen["steps"], every=0, progress=False, **options
    )


def test_a_replicate_holds_out_other_samples_of_the_same_teacher():
    problem, both = replicate(8, seed=3), teacher_student(16, seed=3)
    assert torch.equal(torch.cat([problem.inputs, problem.validation[0]]), both.inputs)
    assert torch.equal(torch.cat([problem.targets, problem.validation[1]]), both.targets)
    assert len(problem.inputs) == 8


def test_the_buffer_shrinks_the_sharp_part_and_keeps_the_stable_one():
    last = run_live("mechanism_shares").isel(seed=0, probe=-1)
    parts = last[["sharp", "stable"]]
    kept = parts.sel(vector="buffer") / parts.sel(vector="gradient")
    np.testing.assert_allclose(kept.sharp, [1, 1 / 3], rtol=0.02)
    np.testing.assert_allclose(kept.stable, 1, rtol=0.02)
    np.testing.assert_allclose(np.hypot(last.sharp, last.stable).sel(vector="step"), 2e-2, 1e-3)


def test_momentum_helps_only_inside_the_sharp_subspace():
    live = run_live("mechanism_removal").isel(seed=0, dimensions=0)
    plain = late(live.whole.sel(momentum=0))
    inside, outside, random = plain / late(live.partial)
    assert inside > 2 and abs(outside - 1) < 0.2 and abs(random - 1) < 0.2
    np.testing.assert_allclose(plain, swept(live, [0]).loss.tail(step=30).mean(), rtol=0.02)


def test_the_mean_of_two_gradients_swings_with_period_four_and_gains_less():
    live = run_live("mechanism_memory").isel(seed=0)
    weak, even = late(live.loss)
    assert weak < even
    for swing, half_period in zip(live.swing, (1, 2), strict=True):
        assert abs(swing + swing.shift(offset=half_period)).max() < 0.1 * abs(swing).max()


def test_momentum_beats_a_decaying_step_on_the_training_loss():
    live = run_live("mechanism_schedules").squeeze()
    assert live.lr.values.tolist() == [1 / 32, 1 / 16, 1 / 8]
    plain, heavy = live.loss.min("lr")
    assert plain > 2 * heavy and (live.validation_loss > live.loss).all()


def test_muons_stages_all_train_and_differ_and_the_first_is_equation_1():
    live = run_live("mechanism_muon")
    loss = live.loss.isel(seed=0)
    assert (late(loss) < loss.isel(step=0) / 5).all()
    assert len(set(late(loss).sel(momentum=0.9).values)) == loss.sizes["stage"]
    exact = swept(live, [0.9], norm="spectral").loss.squeeze()
    np.testing.assert_allclose(loss.sel(stage="exact", momentum=0.9)[:5], exact[:5], rtol=1e-2)


def test_momentum_puts_the_onset_off_with_either_activation():
    live = run_live("mechanism_seeds").isel(seed=0)
    plain, heavy = live.sel(momentum=0), live.sel(momentum=0.9)
    assert (plain.loss > 2 * heavy.loss).all() and (plain.flip_ratio > 0.9).all()
    assert (plain.onset < heavy.onset).all() and plain.loss[0] != plain.loss[1]
