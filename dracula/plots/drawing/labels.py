"""Words beside curves and lines, moved apart so that none lies on another."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from dracula.core.arrays import Array

_LINE_SPACING = 1.25
"""In units of the font's size."""


def moved_apart(places: Array, gap: float, limits: tuple[float, float] = (-np.inf, np.inf)) -> Array:
    """The nearest places, in the same order, that are at least `gap` apart and within the `limits`."""
    order, steps = np.argsort(places, kind="stable"), gap * np.arange(len(places))
    wanted, found = np.asarray(places, float)[order] - steps, np.empty(len(places))
    # Halfway between pushing each up past the one before, and pushing each down past the one after.
    middle = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    found[order] = middle.clip(limits[0], max(limits[1] - steps.max(initial=0), limits[0])) + steps
    return found


def line_height(axes: Any, size: float, along: str) -> float:
    """The room that a line of text of `size` points takes along "x" or "y", as a share of the axes."""
    box, (width, height) = axes.get_position(), axes.get_figure(root=True).get_size_inches()
    return float(_LINE_SPACING * size / 72 / (box.width * width if along == "x" else box.height * height))


def name_lines(axes: Any, lines: Mapping[str, float], top: float, colours: Mapping[str, str], size: float = 8) -> None:
    """Write each line's name upright beside its wavelength, hanging from `top` as a share of the axes' height."""
    (low, high), gap = axes.get_xlim(), line_height(axes, size, "x")
    gap *= high - low
    places = moved_apart(np.array(list(lines.values())) - gap / 2, gap, (low + gap / 2, high - gap / 2))
    style = {"transform": axes.get_xaxis_transform(), "rotation": 90, "ha": "center", "va": "top", "size": size}
    for name, place in zip(lines, places, strict=True):
        axes.text(place, top, name, color=colours[name], **style)


def width_of(words: str, size: float) -> float:
    """In inches, of some words in the usual font at `size` points."""
    return float(text_to_path.get_text_width_height_descent(words, FontProperties(size=size), False)[0] / 72)


def rows_for(shares: Array, widths: Array) -> list[int]:
    """For labels that are centred at some ascending `shares` of an axis: the lowest row in which each has room."""
    ends: list[float] = []
    rows = []
    for start, end in zip(shares - widths / 2, shares + widths / 2, strict=True):
        rows.append(next((row for row, last in enumerate(ends) if last < start), len(ends)))
        ends[rows[-1] : rows[-1] + 1] = [end]
    return rows


def wrapped(words: str, inches: float, size: float) -> str:
    """In as many lines as it takes to fit that width."""
    lines = (
        textwrap.fill(line, max(int(len(line) * inches / (width_of(line, size) + 0.01)), 10))
        for line in words.split("\n")
    )
    return "\n".join(lines)


def name_curves(axes: Any, names: Sequence[str], heights: Array, colours: Sequence[str], size: float = 9) -> None:
    """Write each curve's name to the right of the axes, as near to its `heights` as the others allow."""
    low, high = axes.get_ylim()
    gap = line_height(axes, size, "y") * (high - low)
    style = {"transform": axes.get_yaxis_transform(), "va": "center", "size": size}
    for name, height, colour in zip(names, moved_apart(heights, gap, (low + gap, high - gap)), colours, strict=True):
        axes.text(1.01, height, name, color=colour, **style)
