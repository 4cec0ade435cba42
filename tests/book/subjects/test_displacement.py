"""The readings of a displacement, on paths whose shape is known."""

import numpy as np
import pytest
import xarray as xr

from nsdm_book.subjects.displacement import dips, growth_exponent

LAGS = xr.DataArray(lags := [*range(1, 9), 128, 1024], {"tau": lags})


def test_a_zigzag_dips_only_while_it_is_wide_beside_its_drift():
    widths = xr.DataArray([0, 3, 10], dims="run")  # 3 is enough for a dip at lag 2 alone
    assert dips(np.hypot(LAGS, widths * (LAGS % 2))).values.tolist() == [False, False, True]


@pytest.mark.parametrize("power", [0.5, 1])
def test_the_exponent_is_that_of_the_long_lags(power):
    displacement = (3 * LAGS**power).where(LAGS > 8, 1)
    assert growth_exponent(displacement).item() == pytest.approx(power)
