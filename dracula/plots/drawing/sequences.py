"""Spectra stacked by phase, the earliest on top."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array, median_of_known
from dracula.plots.drawing.labels import name_curves, wrapped
from dracula.plots.drawing.spectra import Frame, draw_within, usual_span
from dracula.plots.drawing.style import COLOURS, PlotGroup, footnote, new_figure, styled
from dracula.prepare.composites import FEWEST_SPECTRA

_FAINT = {"lw": 0.7, "alpha": 0.6, "zorder": 1}
_TALLEST = 1.6
"""In steps between phases. A curve is cut off this far from its phase's middle."""


def _stack(frame: Frame, phases: Array, curves: Array) -> tuple[Figure, Callable[..., Any]]:
    """The figure, and what draws a curve at the phase of some number. `curves` is (phases, ..., wavelengths)."""
    figure = new_figure(9, 2.2 + 0.95 * len(phases))
    axes, step = figure.add_subplot(), 1.1 * usual_span(list(curves.reshape(-1, len(frame.x))))
    each = curves.reshape(len(phases), -1, len(frame.x))
    middles = median_of_known(each.reshape(len(phases), -1), axis=1)
    places = -step * np.argsort(np.argsort(phases, kind="stable"))
    low, high = np.nanquantile((each - middles[:, None, None] + places[:, None, None]), [0.002, 0.998])
    axes.set_ylim(max(low, places.min() - step) - 0.1 * step, min(high, _TALLEST * step) + 0.2 * step)
    frame.dress(axes, name_lines=True)
    ends = [np.median(own[:, np.isfinite(own).all(axis=0)][:, -10:]) for own in each]
    name_curves(axes, [f"{phase:+z.0f} d" for phase in phases], ends - middles + places, ["black"] * len(phases), 10)
    axes.set(xlabel=frame.x_label, ylabel=f"{frame.y_label}, with offsets", yticks=[])

    def draw(number: int, curve: Array, **style: Any) -> Any:
        band = places[number] - _TALLEST * step, places[number] + _TALLEST * step
        return draw_within(axes, frame.x, curve - middles[number] + places[number], band, **style)

    return figure, draw


@styled
def clusters_through_time(
    frame: Frame, phases: list[float], clusters: Sequence[PlotGroup], means: list[list[Array]]
) -> Figure:
    """`means` has each cluster's at each phase."""
    if not clusters:
        footnote(figure := new_figure(6, 2), "Every object is noise, so there is no cluster to draw.")
        return figure
    figure, draw = _stack(frame, np.array(phases), np.array(means))
    # A cluster of one or two objects may be of odd ones, and must not hide the others.
    styles = [{"lw": 1.3} if np.count_nonzero(one.members) >= FEWEST_SPECTRA else _FAINT for one in clusters]
    for number, curves in enumerate(means):
        lines = [
            draw(number, curve, color=one.colour, **style)
            for one, curve, style in zip(clusters, curves, styles, strict=True)
        ]
    figure.legend(lines, [one.title for one in clusters], loc="outside upper center", ncols=4)
    footnote(figure, f"Means of the model's spectra of each object. {frame.lines_note}".strip())
    return figure


@styled
def one_object(frame: Frame, title: str, phases: Array, observed: Array, modelled: Array, *, note: str) -> Figure:
    """The first rows of `modelled` go with the `observed` ones; the rest are at phases with no spectrum."""
    (figure, draw), handles = _stack(frame, phases, modelled), {}
    for row, curve in enumerate(modelled):
        if row < len(observed):
            handles[frame.flux_name] = draw(row, observed[row], color="black", lw=1.3)
            handles["Model"] = draw(row, curve, color=COLOURS[5], lw=1.1)
        else:
            handles["Model, at a phase with no spectrum"] = draw(row, curve, color=COLOURS[0], lw=1.1, ls="--")
    figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=3, title=note, title_fontsize=8)
    figure.suptitle(wrapped(title, 8.5, 11), fontsize=11)
    return figure
