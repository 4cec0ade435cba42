"""The four-panel figure draws the run's own values, and shows in a notebook."""

import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

from nsdm_lib import sweep, teacher_student
from nsdm_lib.plot import four_panels


@pytest.fixture(scope="module")
def runs():
    return sweep(teacher_student(16), [0.01, 0.02], [0, 0.5], 30, every=10)


def test_each_panel_holds_its_variable(runs):
    run = runs.sel(lr=0.01, momentum=0.5, lag=1)
    names = ["loss", "sharpness_ratio", "flip_ratio", "buffer_ratio"]
    for axes, name in zip(four_panels(runs.sel(lr=0.01)).axes, names, strict=True):
        np.testing.assert_array_equal(axes.lines[1].get_ydata(), run[name])


def test_a_notebook_shows_it_without_pyplot(runs):
    shown, _ = DisplayFormatter().format(four_panels(runs.sel(lr=0.01, momentum=0)))
    assert "image/png" in shown


def test_importing_it_leaves_matplotlibs_defaults_alone():
    code = (
        "from matplotlib import rcParams as rc; rc['font.size'] = 7; "
        "import nsdm_lib.plot; assert rc['font.size'] == 7"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_it_has_the_books_look_and_leaves_the_callers_alone(runs):
    with mpl.rc_context({"axes.spines.top": True}):
        before = dict(mpl.rcParams)
        figure = four_panels(runs.sel(lr=0.01))
        assert dict(mpl.rcParams) == before
    assert not figure.axes[0].spines["top"].get_visible()


def test_several_step_sizes_are_refused(runs):
    with pytest.raises(ValueError, match="pick one"):
        four_panels(runs)
