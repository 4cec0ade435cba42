"""A user's own norm, through every interface, against closed forms."""

import io
import sys
from dataclasses import dataclass

import cloudpickle
import joblib
import numpy as np
import pytest
import torch
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from nsdm_lib import NSD, CheckpointError, Monitor, sharpness, sweep, teacher_student


@dataclass
class LayerWise:
    """max ‖vᵢ‖₂/radiusᵢ, as a newcomer writes it: unhashable, with floats, and with 0/0."""

    radii: tuple = (1, 1, 1, 1)

    def norm(self, v):
        return max(b.norm().item() / r for b, r in zip(v, self.radii, strict=True))

    def dual(self, v):
        return sum(b.norm() * r for b, r in zip(v, self.radii, strict=True))

    def oracle(self, v):
        return [-r * b / b.norm() for b, r in zip(v, self.radii, strict=True)]


cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import a test.


def problem():
    return teacher_student(16, widths=(3, 4, 2))


def train(problem, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        problem.loss().backward()
        optimizer.step()


@given(st.lists(st.lists(st.integers(1, 4), max_size=3), min_size=1, max_size=6))
def test_the_sharpness_of_a_round_bowl_is_the_number_of_blocks(shapes):
    model = nn.ParameterList([torch.ones(shape) for shape in shapes])
    norm = LayerWise((1,) * len(shapes))
    found = sharpness(model, lambda: sum(p.square().sum() for p in model) / 2, norm)
    assert found.value == pytest.approx(len(shapes), rel=1e-4) and found.lower_bound


def test_each_block_moves_by_its_radius_though_others_have_no_gradient_or_a_zero_one():
    weights = [torch.zeros(2, requires_grad=True) for _ in range(4)]
    weights[1].grad, weights[2].grad, weights[3].grad = torch.tensor([[3.0, 4], [0, 0], [0, -7]])
    optimizer = NSD(weights, 1.0, 0.5, LayerWise((1, 5, 3, 2)))
    optimizer.step()
    expected = torch.tensor([[0.0, 0], [-3, -4], [0, 0], [0, 2]])
    torch.testing.assert_close(torch.stack(weights), expected)
    assert weights[0] not in optimizer.state


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_sweep_and_a_monitor_measure_in_it(n_jobs):
    p, norm = problem(), LayerWise((1, 2, 3, 4))
    blocks = torch.autograd.grad(p.loss(), list(p.model.parameters()))
    with joblib.parallel_config(n_jobs=n_jobs):
        run = sweep(p, 0.01, [0, 0.5], 10, norm, every=5).sel(momentum=0.5)
    assert run.gradient_norm[0] == pytest.approx(norm.dual(blocks).item(), rel=1e-5)
    assert run.displacement[0] == pytest.approx(0.01 * 30**0.5, rel=1e-4)
    optimizer = NSD(p.model.parameters(), 0.01, 0.5, norm)
    monitor = Monitor(p.model, optimizer, p.loss, every=5)
    train(p, optimizer, 10)
    history, names = monitor.history(), ["flip_ratio", "buffer_ratio", "stability_ratio"]
    xr.testing.assert_allclose(history[names], run[names].drop_vars("lr"), rtol=1e-3)
    np.testing.assert_allclose(history.step_length, 0.01, rtol=1e-4)
    assert history.sharpness_lower_bound.all() and run.sharpness_lower_bound.all()


def test_an_optimizers_checkpoint_needs_no_pickle_and_knows_the_norm_again():
    p, resumed = problem(), problem()
    optimizer = NSD(p.model.parameters(), 0.01, 0.9, LayerWise())
    train(p, optimizer, 3)
    torch.save([p.model.state_dict(), optimizer.state_dict()], file := io.BytesIO())
    weights, state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    for other in "l2", LayerWise((1, 1, 1, 2)):
        with pytest.raises(ValueError, match=r"saved with the norm LayerWise.*Give the same"):
            NSD(resumed.model.parameters(), 1.0, norm=other).load_state_dict(state)
    resumed.model.load_state_dict(weights)
    again = NSD(resumed.model.parameters(), 1.0, norm=LayerWise())
    again.load_state_dict(state)
    train(p, optimizer, 3)
    train(resumed, again, 3)
    assert all(map(torch.equal, p.model.parameters(), resumed.model.parameters()))


def test_a_sweeps_checkpoint_knows_the_norm_again(tmp_path):
    def swept(norm):
        return sweep(problem(), 0.01, [0.5], 4, norm, every=0, out=tmp_path)

    xr.testing.assert_identical(swept(LayerWise()), swept(LayerWise()))
    for other in "l2", LayerWise((1, 1, 1, 2)):
        with pytest.raises(CheckpointError, match="norm"):
            swept(other)


def faulty(**methods):
    return type("Faulty", (LayerWise,), methods)()


def only_the_longest(self, v):
    longest = max(v, key=torch.norm)
    return [-b / b.norm() * (b is longest) for b in v]


FAULTS = {
    "lacks dual": faulty(dual=None),
    r"such as LayerWise\(\)": LayerWise,
    "oracle contradicts its dual": faulty(oracle=lambda _, v: [b / b.norm() for b in v]),
    "oracle contradicts its norm": faulty(norm=LayerWise.dual),
    "is no norm": faulty(dual=LayerWise.norm, oracle=only_the_longest),
    "one tensor like each": faulty(oracle=lambda _, v: [-b.flatten() / b.norm() for b in v]),
    "must give one number": faulty(dual=lambda _, v: torch.stack([b.norm() for b in v])),
    "must not change": faulty(oracle=lambda _, v: [b.div_(-b.norm()) for b in v]),
    "not entrywise": faulty(entrywise=True, dual=lambda _, v: sum(b.norm() for b in v)),
}


@pytest.mark.parametrize("cause", FAULTS)
@pytest.mark.parametrize(
    "use",
    [
        lambda p, norm: NSD(p.model.parameters(), 0.1, norm=norm),
        lambda p, norm: sharpness(p.model, p.loss, norm),
        lambda p, norm: Monitor(p.model, torch.optim.SGD(p.model.parameters()), norm=norm),
        lambda p, norm: sweep(p, 0.1, [0], 2, norm),
    ],
)
def test_a_faulty_norm_is_refused_at_once(use, cause):
    with pytest.raises(ValueError, match=cause):
        use(problem(), FAULTS[cause])
