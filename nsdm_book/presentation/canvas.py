"""Matplotlib's own pixels, sooner: a slider's frames repeat their labels, which are set once."""

from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.mathtext import MathTextParser

# A parser remembers its formulae, but matplotlib makes a new one for each renderer.
_MATHTEXT = MathTextParser("path")
_MOST_LABELS = 2000


class Canvas(FigureCanvasAgg):
    """Figures of one size share a renderer, and so its pixels: copy them before the next draw."""

    def get_renderer(self) -> RendererAgg:
        return _shared_renderer(*self.get_width_height(physical=True), self.figure.dpi)


class _Label:
    """Stands in for Agg while a label is set, and keeps its glyphs and its fractions' bars."""

    def __init__(self) -> None:
        self.glyphs: list[tuple[np.ndarray, int, int, float]] = []
        self.bars: list[tuple[Any, ...]] = []

    def draw_text_image(self, glyph: np.ndarray, x: int, y: int, angle: float, _: Any) -> None:
        self.glyphs.append((np.array(glyph), x, y, angle))

    def draw_path(self, *bar: Any) -> None:
        self.bars.append(bar)


class _Renderer(RendererAgg):
    _renderer: Any

    def __init__(self, width: int, height: int, dpi: float) -> None:
        super().__init__(width, height, dpi)
        self.mathtext_parser = _MATHTEXT
        self.labels: dict[tuple[Any, ...], _Label] = {}

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        ink = tuple(gc.get_rgb()), gc.get_antialiased(), gc.get_snap()
        key = s, x, y, angle, prop.copy(), ismath, ink
        if key not in self.labels:
            if len(self.labels) >= _MOST_LABELS:
                self.labels.clear()
            agg, self._renderer = self._renderer, _Label()
            try:
                super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
                self.labels[key] = self._renderer
            finally:
                self._renderer = agg
        label = self.labels[key]
        for glyph in label.glyphs:
            self._renderer.draw_text_image(*glyph, gc)
        for bar in label.bars:
            self._renderer.draw_path(*bar)


_shared_renderer = lru_cache(maxsize=4)(_Renderer)
