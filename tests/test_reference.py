"""The reference values are those that their script makes."""

import runpy
from pathlib import Path

SCRIPT = Path(__file__).with_name("reference.py")


def test_the_reference_values_can_be_made_again():
    assert runpy.run_path(str(SCRIPT))["made"]() == SCRIPT.with_suffix(".json").read_text()
