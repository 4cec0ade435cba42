"""Text, numbers and figures as HTML that reads the same on the site and in JupyterLab."""

import base64
import io
import re
from collections.abc import Callable
from html import escape
from typing import Any

import numpy as np
from markdown_it import MarkdownIt
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from mdit_py_plugins.dollarmath import dollarmath_plugin
from numpy.typing import ArrayLike
from PIL import Image

_PIXELS_PER_INCH = 108  # On the page, where a figure of the default width fills the column.
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False})
    .disable("image")
    .use(dollarmath_plugin, renderer=lambda tex, _: rf"\({escape(tex)}\)")
)
# A parser remembers its formulae, but matplotlib makes a new one for each figure.
_MATHTEXT = MathTextParser("path")


def inline_html(text: str) -> str:
    """A line of Markdown, with `$maths$`, as HTML. Any HTML in `text` stays text."""
    return _MARKDOWN.renderInline(" ".join(text.split()))


def number_text(value: object, format: str) -> str:
    """`value` in Python's `format`, set as in print: -3.8e-03 becomes −3.8 × 10⁻³.

    Strings pass unchanged. With an empty format, a float keeps three digits and an integer all.
    """
    if isinstance(value, str):
        return value
    number = np.asarray(value)
    if number.size != 1:
        raise ValueError(f"expected one number, not an array of shape {number.shape}")
    item = number.item()
    if isinstance(item, bool):
        return "yes" if item else "no"
    if not format and isinstance(item, int | float):
        format = "," if isinstance(item, int) else ",.0f" if 999.5 <= abs(item) < 1e6 else ".3g"
    text = re.sub(
        r"(?<=\d)e([+-]\d+)",
        lambda power: "\u00a0×\u00a010" + str(int(power[1])).translate(_SUPERSCRIPTS),
        f"{item:{format}}",
    )
    return text.replace("-", "−")


def spread(values: ArrayLike, format: str = ".1f", centre: Callable[..., Any] = np.median) -> str:
    """The median or another `centre` of `values`, and in brackets their range."""
    array = np.asarray(values)
    middle, low, high = (number_text(of(array), format) for of in (centre, np.min, np.max))
    to = " to " if low.startswith("−") else "–\u2060"  # which keeps the range on one line
    return f"{middle} ({low}{to}{high})"


def span(values: ArrayLike, format: str) -> str:
    """The range of some numbers, as "2 to 3", or one number if all look alike in `format`."""
    ends = (number_text(end(np.asarray(values)), format) for end in (np.min, np.max))
    return " to ".join(dict.fromkeys(ends))


def image_uri(figure: Figure, dpi: float) -> str:
    """The figure, drawn at `dpi`, as a WebP data URI."""
    if not isinstance(figure, Figure):
        raise TypeError(f"expected a matplotlib Figure, not {type(figure).__name__}")
    figure.set_dpi(dpi)
    canvas = FigureCanvasAgg(figure)
    canvas.get_renderer().mathtext_parser = _MATHTEXT
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    file = io.BytesIO()
    image.save(file, "webp", quality=80, method=2)
    return "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()


def image_html(figure: Figure, uri: str, alt: str) -> str:
    """An image at the size that `figure` has on the page, with alt text, which is required."""
    if not alt.strip():
        raise ValueError("alt must describe the figure for readers who cannot see it")
    width, height = (round(inches * _PIXELS_PER_INCH) for inches in figure.get_size_inches())
    return (
        f'<img src="{uri}" alt="{escape(" ".join(alt.split()))}" width="{width}" '
        f'height="{height}" style="max-width: 100%; height: auto">'
    )


def figure_html(content: str, caption: str, kind: str) -> str:
    """`content`, which is HTML, above its caption, in a figure of CSS class `kind`."""
    below = f"<figcaption>{inline_html(caption)}</figcaption>" if caption else ""
    return f'<figure class="{kind}" style="margin-inline: 0">{content}{below}</figure>'
