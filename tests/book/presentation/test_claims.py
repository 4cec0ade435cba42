import numpy as np
import pytest
import xarray as xr

from nsdm_book.presentation.claims import claim, reproduced


def test_the_verdict_follows_the_condition():
    assert reproduced(np.float64(2) > 1) == "reproduced"
    assert reproduced(xr.DataArray(2) > 1, smaller=True) == "reproduced at a smaller scale"
    assert reproduced(np.nan > 1) == reproduced(False, smaller=True) == "not reproduced"


@pytest.mark.parametrize("condition", [0.3, "no", None, np.array([True, False])])
def test_a_condition_is_one_truth_value(condition):
    with pytest.raises(TypeError, match="one truth value"):
        reproduced(condition)


def test_a_claim_needs_a_known_verdict_and_a_finding():
    with pytest.raises(ValueError, match="must be one of"):
        claim("a", "not tested", "It takes weeks.")
    with pytest.raises(ValueError, match="what was found"):
        claim("a", "proved", " ")
