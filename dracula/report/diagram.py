"""The preset's diagram, as a view of the scatter plot."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dracula.core import text
from dracula.plots.drawing.meaning import class_borders, diagram_limits
from dracula.presets.base import Preset
from dracula.report import packing

_POINTS_SKIPPED = 8
"""Of a border's, which are finer than a screen needs."""


def diagram_of(preset: Preset | None, cells: Mapping[str, list[str]]) -> dict[str, Any] | None:
    """Its axes, borders and classes' names; None unless some row has both of its measurements among the `cells`."""
    if not (preset and (kind := preset.diagram) and kind.x in cells and kind.y in cells):
        return None
    x, y = text.to_numbers(cells[kind.x]), text.to_numbers(cells[kind.y])
    if not (known := np.isfinite(x + y)).any():
        return None
    borders, names = class_borders(kind, limits := diagram_limits(kind, x[known], y[known]))
    points = np.concatenate(
        [np.r_[one[::_POINTS_SKIPPED], one[-1:], [[np.nan] * 2]] for one in borders] or [np.empty((0, 2))]
    )
    borders_x, borders_y = map(packing.rounded, points.T)
    return {
        "title": kind.title.partition(",")[0],
        "x": kind.x,
        "y": kind.y,
        "borders": {"x": borders_x, "y": borders_y},
        "names": names,
        "limits": {"x": [*map(float, limits[0])], "y": [*map(float, limits[1])]},
    }
