"""Write many plots of one kind quickly. Most of their words are the same, so each is rendered only once."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from PIL import Image

from dracula.core.arrays import Array
from dracula.plots.drawing.style import in_style, save

_DPI = 150
_MARGIN = 4
"""Pixels around a word's box, which a glyph may overhang."""


@lru_cache(5000)
def _size_of(words: str, font: Any) -> tuple[float, float, float]:
    """In pixels: their width, their height, and how much of that is under the baseline."""
    width, height, descent = RendererAgg(1, 1, _DPI).get_text_width_height_descent(words, font, False)
    return width, height, descent


@lru_cache(5000)
def _picture_of(words: str, font: Any, angle: float, colour: Any) -> tuple[Array, int, int]:
    """Its pixels (rows from the bottom, columns, RGBA), and where in them the words' baseline starts."""
    width, height, descent = _size_of(words, font)
    turn = np.exp(1j * np.radians(angle))
    corners = turn * (np.array([0, width])[:, None] + 1j * np.array([-descent, height - descent]))
    left, bottom = (int(_MARGIN - one.min()) for one in (corners.real, corners.imag))
    size = [int(np.ptp(one)) + 2 * _MARGIN for one in (corners.real, corners.imag)]
    renderer = RendererAgg(size[0], size[1], _DPI)
    (pen := renderer.new_gc()).set_foreground(colour)
    renderer.draw_text(pen, left, size[1] - bottom, words, font, angle)
    return np.array(renderer.buffer_rgba())[::-1], left, bottom


@lru_cache(5000)
def _advance(word: str, font: Any) -> float:
    """In pixels: from the start of a word to that of the next."""
    return float(_size_of(f"|{word} |", font)[0] - _size_of("||", font)[0])


class _Renderer(RendererAgg):
    def draw_text(self, gc: Any, x: float, y: float, *given: Any, **unused: Any) -> None:
        words, font, angle, colour = given[0], given[1].copy(), given[2], tuple(gc.get_rgb())
        for word in [words] if angle else words.split(" "):
            picture, left, bottom = _picture_of(word, font, angle, colour)
            self.draw_image(gc, round(x) - left, round(self.height - y) - bottom, picture)
            x += _advance(word, font)

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> tuple[float, float, float]:
        font, words = prop.copy(), s.split(" ")
        widths, heights, descents = np.transpose([_size_of(word, font) for word in words])
        width = sum(_advance(word, font) for word in words[:-1]) + widths[-1]
        return float(width), float((heights - descents).max() + descents.max()), float(descents.max())


class _Canvas(FigureCanvasAgg):
    @cached_property
    def _remembering(self) -> _Renderer:
        return _Renderer(*self.get_width_height(), _DPI)

    def get_renderer(self) -> _Renderer:
        return self._remembering


def save_one_of_many(figure: Figure, path: Path) -> None:
    """As `save`, for a figure that is drawn over and saved again and again. A PNG file gets 256 colours."""
    if path.suffix != ".png":
        save(figure, path)
        return
    figure.set_dpi(_DPI)
    canvas = figure.canvas if isinstance(figure.canvas, _Canvas) else _Canvas(figure)
    with in_style():
        canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).quantize(method=Image.Quantize.FASTOCTREE)
    # The colours are means of similar pixels, so the paper comes out just short of white.
    picture.putpalette([255 if level > 250 else level for level in picture.getpalette() or ()])
    picture.save(path, compress_level=3, dpi=(_DPI, _DPI))
