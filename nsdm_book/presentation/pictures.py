"""A figure as the page shows it: checked, and drawn once for a wide screen and once for a phone."""

import base64
import io
from dataclasses import dataclass
from html import escape

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from PIL import Image

from nsdm_book.presentation import phone
from nsdm_book.presentation.canvas import Canvas
from nsdm_book.presentation.clipping import ClippingError, hidden_data, unreadable_labels

_PIXELS_PER_INCH = 108  # On the page, where a figure of the default width fills the column.


@dataclass(frozen=True)
class Picture:
    """A WebP data URI, its size on the page, and where its panels and their axis labels lie."""

    uri: str
    width: int
    height: int
    layout: list[tuple[Bbox, np.ndarray]]
    stacked: bool


def pictures(
    figure: Figure, dpi: float, *, for_site: bool, like: list[Picture] | None = None
) -> list[Picture]:
    """The figure at its own width and then, for the site, at a phone's. That rearranges it.

    Laying it out `like` earlier pictures halves the cost, and keeps a slider's axes still.
    A reader who explores gets the first alone, and no complaint about what leaves the axes.
    """
    if not isinstance(figure, Figure):
        raise TypeError(f"expected a matplotlib Figure, not {type(figure).__name__}")
    figure.set_dpi(dpi)
    drawn = [_draw(figure, like[0] if like else None)]
    if not for_site:
        return drawn
    faults = [*hidden_data(figure), *unreadable_labels(figure)]
    if figure.get_figwidth() > phone.WIDTH:
        stacked = phone.narrow(figure)
        drawn.append(_draw(figure, like[-1] if like else None, stacked))
        faults += [
            f"on a phone, {each}" for each in unreadable_labels(figure) if each not in faults
        ]
    if faults:
        error = ClippingError("; ".join(dict.fromkeys(faults)))
        error.add_note("If a curve is meant to leave its axes, say so with `runs_off`.")
        raise error
    return drawn


def _draw(figure: Figure, like: Picture | None, stacked: bool = False) -> Picture:
    if like and len(like.layout) == len(figure.axes):
        figure.set_layout_engine("none")
        for axes, (position, labels) in zip(figure.axes, like.layout, strict=True):
            axes.set_position(position)
            for axis, (x, y) in zip((axes.xaxis, axes.yaxis), labels, strict=True):
                axis.set_label_coords(x, y, figure.transFigure)
    canvas = Canvas(figure)
    canvas.draw()
    file = io.BytesIO()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.save(file, "webp", quality=80, method=2)
    uri = "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()
    width, height = (round(inches * _PIXELS_PER_INCH) for inches in figure.get_size_inches())
    return Picture(uri, width, height, _layout(figure), stacked)


def _layout(figure: Figure) -> list[tuple[Bbox, np.ndarray]]:
    layout = []
    for axes in figure.axes:
        labels = axes.xaxis.label, axes.yaxis.label
        pixels = [label.get_transform().transform(label.get_position()) for label in labels]
        places = figure.transFigure.inverted().transform(pixels)
        layout.append((axes.get_position(original=True), places))
    return layout


def picture_html(drawn: list[Picture], alt: str) -> str:
    """The pictures of one figure, for the browser to choose from. Alt text is required."""
    if not alt.strip():
        raise ValueError("alt must describe the figure for readers who cannot see it")
    wide, *narrow = drawn
    sources = "".join(
        f'<source media="{phone.MEDIA}" srcset="{each.uri}" width="{each.width}" '
        f'height="{each.height}">'
        for each in narrow
    )
    return (
        f"<picture{' class="stacked"' * drawn[-1].stacked}>{sources}"
        f'<img src="{wide.uri}" alt="{escape(" ".join(alt.split()))}" width="{wide.width}" '
        f'height="{wide.height}" style="max-width: 100%; height: auto"></picture>'
    )
