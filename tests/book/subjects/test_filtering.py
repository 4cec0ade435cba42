import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import freqz

from nsdm_book.subjects.filtering import (
    moving_average,
    sine_wave,
    sine_wave_gain,
    square_wave,
    stable_share,
)
from nsdm_lib import NSD


def test_moving_average_is_the_optimizers_buffer():
    gradients = np.random.default_rng(0).normal(size=(20, 3))
    theta = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    optimizer = NSD([theta], lr=1.0, momentum=0.8)
    for gradient, buffer in zip(gradients, moving_average(gradients, 0.8), strict=True):
        theta.grad = torch.tensor(gradient)
        optimizer.step()
        assert optimizer.state[theta]["momentum_buffer"].numpy() == pytest.approx(buffer)


def test_waves():
    assert square_wave(2, 6).tolist() == [1, 1, -1, -1, 1, 1]
    assert sine_wave(2, 5) == pytest.approx([1, 0, -1, 0, 1])


@given(beta=st.floats(0, 0.999), omega=st.floats(0, np.pi))
def test_sine_gain_is_the_frequency_response(beta, omega):
    _, response = freqz([1 - beta], [1, -beta], worN=[omega])
    assert sine_wave_gain(beta, np.cos(omega)) == pytest.approx(abs(response[0]))


@given(ratio=st.floats(0, 1e3))
def test_stable_share_is_a_cosine(ratio):
    assert stable_share(ratio) == pytest.approx(np.cos(np.arctan(ratio)))
