"""One drawing function as live widgets in a notebook, and as stored frames on the site."""

import itertools
import json
import math
import traceback
import uuid
from collections.abc import Callable, Iterable, Mapping
from html import escape
from numbers import Real
from typing import Any

import numpy as np
from IPython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from nsdm_book.presentation.markup import (
    figure_html,
    image_html,
    image_uri,
    inline_html,
    number_text,
)

MAX_FRAMES = 200
_DPI = 130


class Choice:
    """A control over the given `options`: a slider if all are numbers, otherwise radio buttons.

    A mapping gives each option the name to show. `start` is one of the options (by default the
    first), and `label` is Markdown with `$maths$` (by default the argument's name).
    """

    def __init__(
        self,
        options: Iterable[Any] | Mapping[str, Any],
        *,
        start: Any = None,
        label: str = "",
        format: str = "",
    ) -> None:
        if isinstance(options, Mapping):
            self.names, self.values = list(options), list(options.values())
            self.slides = False
        else:
            self.values = list(options)
            self.names = [number_text(value, format) for value in self.values]
            self.slides = all(isinstance(v, Real) and not isinstance(v, bool) for v in self.values)
        if len(self.names) < 2 or len(set(self.names)) < len(self.names):
            raise ValueError(f"a control needs two or more positions that read apart: {self.names}")
        self.label = label
        self.start = 0 if start is None else self._position(start)

    def _position(self, value: Any) -> int:
        if value not in self.values:
            raise ValueError(f"start must be one of {self.values}, not {value!r}")
        return self.values.index(value)


class Linear(Choice):
    """A slider over `count` evenly spaced values. It opens at the one nearest to `start`."""

    def __init__(self, low: float, high: float, count: int = 11, **options: Any) -> None:
        if not low < high:
            raise ValueError(f"low must lie below high, but they are {low} and {high}")
        # Twelve digits drop the rounding noise, so that 0.1 + 0.2 is drawn as 0.3.
        super().__init__([float(f"{v:.12g}") for v in self._grid(low, high, count)], **options)

    def _grid(self, low: float, high: float, count: int) -> np.ndarray:
        grid = np.linspace(low, high, count)
        return np.where(abs(grid) < 1e-12 * (high - low), 0.0, grid)

    def _position(self, value: float) -> int:
        if not self.values[0] <= float(f"{value:.12g}") <= self.values[-1]:
            raise ValueError(f"start must lie in [{self.values[0]}, {self.values[-1]}]: {value}")
        return int(np.argmin(abs(np.array(self.values) - value)))


class Log(Linear):
    """A slider over `count` values in constant ratio. It opens at the one nearest to `start`."""

    def _grid(self, low: float, high: float, count: int) -> np.ndarray:
        if low <= 0:
            raise ValueError(f"a logarithmic slider needs low > 0, not {low}")
        return np.geomspace(low, high, count)


class _Frames:
    """The images of `draw`, by the controls' positions, all laid out like the opening one.

    Laying out once halves a frame's cost, and keeps the axes still while a slider moves.
    """

    def __init__(self, draw: Callable[..., Figure], controls: dict[str, Choice]) -> None:
        self.draw, self.controls = draw, controls
        self.start = tuple(control.start for control in controls.values())
        self.opening = self._figure(self.start)
        self.images = {self.start: _frame_uri(self.opening)}

    def _figure(self, positions: tuple[int, ...]) -> Figure:
        pairs = zip(self.controls.items(), positions, strict=True)
        values = {name: control.values[position] for (name, control), position in pairs}
        try:
            figure = self.draw(**values)
        except Exception as error:
            error.add_note(f"while drawing the frame for {values}")
            raise
        if not isinstance(figure, Figure):
            raise TypeError(f"draw must return a matplotlib Figure, not {type(figure).__name__}")
        return figure

    def __getitem__(self, positions: tuple[int, ...]) -> str:
        if positions not in self.images:
            self.images[positions] = _frame_uri(self._align(self._figure(positions)))
        return self.images[positions]

    def _align(self, figure: Figure) -> Figure:
        if len(figure.axes) == len(self.opening.axes):
            figure.set_layout_engine("none")
            for axes, model in zip(figure.axes, self.opening.axes, strict=True):
                axes.set_position(model.get_position(original=True))
                for axis, fixed in (axes.xaxis, model.xaxis), (axes.yaxis, model.yaxis):
                    to_figure = fixed.label.get_transform() - self.opening.transFigure
                    x, y = to_figure.transform(fixed.label.get_position())
                    axis.set_label_coords(x, y, figure.transFigure)
        return figure


def _frame_uri(figure: Figure) -> str:
    """The frame's image, without the minor ticks of long log axes, which double its cost."""
    for axes in figure.axes:
        for axis in axes.xaxis, axes.yaxis:
            if axis.get_scale() == "log" and np.ptp(np.log10(axis.get_view_interval())) >= 2:
                axis.set_minor_locator(NullLocator())
    return image_uri(figure, _DPI)


def explore(draw: Callable[..., Figure], *, caption: str, alt: str, **controls: Choice) -> None:
    """Display `draw(**values)` with one control for each of its named arguments.

    With a reader at the notebook, widgets redraw it on demand. In a build or a test, every
    combination of positions is drawn and stored in the page, so an exception at any of them
    fails the cell.
    """
    if not controls or not all(isinstance(control, Choice) for control in controls.values()):
        raise TypeError("give explore one or more controls, as name=Linear(...), Log or Choice")
    if _has_reader():
        display(_widgets(_Frames(draw, controls), caption, alt))
        return
    count = math.prod(len(control.values) for control in controls.values())
    if count > MAX_FRAMES:
        raise ValueError(f"these controls need {count} frames; a page stores {MAX_FRAMES} at most")
    html = _stored(_Frames(draw, controls), caption, alt)
    display({"text/html": html, "text/plain": alt}, raw=True)


def _has_reader() -> bool:
    """Whether a person ran this cell: notebook editors accept input, and batch runners do not."""
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel is not None and kernel.get_parent().get("content", {}).get("allow_stdin", False)


def _stored(frames: _Frames, caption: str, alt: str) -> str:
    """All frames, the last control varying fastest, and the inputs that figures.js connects."""
    grid = itertools.product(*(range(len(control.values)) for control in frames.controls.values()))
    images = json.dumps([frames[positions] for positions in grid])
    inputs = "".join(_input(name, control) for name, control in frames.controls.items())
    content = (
        f'<form class="controls" autocomplete="off">{inputs}</form>'
        f"{image_html(frames.opening, frames[frames.start], alt)}"
        f'<script type="application/json">{images}</script>'
    )
    return figure_html(content, caption, "book-figure explorer")


def _input(name: str, control: Choice) -> str:
    label_id, shown = f"control-{uuid.uuid4().hex[:8]}", escape(control.names[control.start])
    if control.slides:
        field = (
            f'<input type="range" name="{escape(name)}" max="{len(control.names) - 1}" '
            f'value="{control.start}" aria-labelledby="{label_id}" aria-valuetext="{shown}">'
            f"<output>{shown}</output>"
        )
    else:
        buttons = "".join(
            f'<label><input type="radio" name="{escape(name)}" value="{position}"'
            f"{' checked' * (position == control.start)}>{escape(option)}</label>"
            for position, option in enumerate(control.names)
        )
        field = f'<span role="radiogroup" aria-labelledby="{label_id}">{buttons}</span>'
    return (
        f'<div class="control" data-names="{escape(json.dumps(control.names))}">'
        f'<span id="{label_id}">{inline_html(control.label or name)}</span>{field}</div>'
    )


def _widgets(frames: _Frames, caption: str, alt: str) -> Any:
    import ipywidgets  # Only here: a build needs none of it.

    inputs, rows = [], []
    for name, control in frames.controls.items():
        kind = ipywidgets.SelectionSlider if control.slides else ipywidgets.Dropdown
        inputs.append(kind(options=control.names, index=control.start))
        label = ipywidgets.HTMLMath(inline_html(control.label or name), layout={"width": "14em"})
        rows.append(ipywidgets.HBox([label, inputs[-1]]))
    picture = ipywidgets.HTML(image_html(frames.opening, frames[frames.start], alt))

    def redraw(_: object) -> None:
        try:
            image = frames[tuple(widget.index for widget in inputs)]
            picture.value = image_html(frames.opening, image, alt)
        except Exception:  # The widget machinery would only log it, out of the reader's sight.
            picture.value = f'<pre role="alert">{escape(traceback.format_exc())}</pre>'

    for widget in inputs:
        widget.observe(redraw, "index")
    return ipywidgets.VBox([*rows, picture, ipywidgets.HTMLMath(inline_html(caption))])
