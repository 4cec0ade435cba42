import numpy as np
import pytest
from matplotlib.colors import to_rgb

from nsdm_book.presentation.style import beta_colour


def test_more_momentum_is_lighter_so_that_the_order_survives_colour_blindness():
    momenta = [0, 0.5, 0.8, 0.9, 0.95, 0.99, 0.995, 0.999]
    luminance = [np.dot(to_rgb(beta_colour(beta)), [0.21, 0.72, 0.07]) for beta in momenta]
    assert (np.diff(luminance) > 0.01).all()


@pytest.mark.parametrize("beta", [-0.1, 1, float("nan")])
def test_a_momentum_out_of_range_has_no_colour(beta):
    with pytest.raises(ValueError, match="beta must lie"):
        beta_colour(beta)
