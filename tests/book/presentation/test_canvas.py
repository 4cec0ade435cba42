"""The canvas that remembers its labels, against matplotlib's own."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from nsdm_book.presentation.canvas import Canvas
from nsdm_book.presentation.style import panels

CHANGES = [
    {},
    {"color": "red"},
    {"alpha": 0.5},
    {"fontsize": 14},
    {"fontweight": "bold"},
    {"rotation": 30, "rotation_mode": "anchor"},
    {"x": 0.501},
    {"text": r"$\frac{a}{c}$ each"},
    {"parse_math": False},
    {"clip_on": True},
    {},
]


def pixels(kind, change):
    figure, axes = panels(width=3, height=2)
    figure.set_layout_engine("none")
    axes.text(0.5, 0.98, r"$\frac{a}{b}$ each").set(**change)
    canvas = kind(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


def test_every_frame_has_the_pixels_that_matplotlib_gives_it():
    expected = [pixels(FigureCanvasAgg, change) for change in CHANGES]
    assert len({each.tobytes() for each in expected}) == len(CHANGES) - 1
    for change, theirs in zip(CHANGES, expected, strict=True):
        assert np.array_equal(pixels(Canvas, change), theirs), change
