"""Text and numbers as HTML that reads the same on the site and in JupyterLab."""

import re
from collections.abc import Callable
from html import escape
from typing import Any

import numpy as np
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from numpy.typing import ArrayLike

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False})
    .disable("image")
    .use(dollarmath_plugin, renderer=lambda tex, _: rf"\({escape(tex)}\)")
)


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
    array = np.asarray(values)
    if np.isnan(array).any():
        raise ValueError("some of these numbers are NaN; select those that the range should cover")
    ends = (number_text(end(array), format) for end in (np.min, np.max))
    return " to ".join(dict.fromkeys(ends))


def figure_html(content: str, caption: str, kind: str) -> str:
    """`content`, which is HTML, above its caption, in a figure of CSS class `kind`."""
    below = f"<figcaption>{inline_html(caption)}</figcaption>" if caption else ""
    return f'<figure class="{kind}" style="margin-inline: 0">{content}{below}</figure>'
