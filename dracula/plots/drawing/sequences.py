"""Spectra stacked by phase, the earliest on top."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.plots.drawing.spectra import Frame
from dracula.plots.drawing.style import COLOURS, PlotGroup, footnote, new_figure, styled


def _stack(frame: Frame, phases: Array, curves: Array) -> tuple[Figure, Any, Array]:
    """The figure, its axes, and what to add to the curves of each phase. `curves` is (phases, ..., wavelengths)."""
    figure = new_figure(9, 2.2 + 0.8 * len(phases))
    axes, step = figure.add_subplot(), 0.75 * np.median(np.nanmax(curves, axis=-1) - np.nanmin(curves, axis=-1))
    offsets = -step * np.argsort(np.argsort(phases, kind="stable"))
    frame.dress(axes, name_lines=True)
    for phase, offset, own in zip(phases, offsets, curves, strict=True):
        last = own[..., np.isfinite(own).reshape(-1, len(frame.x)).all(axis=0)][..., -10:].mean()
        axes.text(1.01, offset + last, f"{phase:+z.0f} d", transform=axes.get_yaxis_transform(), va="center")
    axes.set(xlabel=frame.x_label, ylabel=f"{frame.y_label}, with offsets", yticks=[])
    return figure, axes, offsets


@styled
def clusters_through_time(
    frame: Frame, phases: list[float], clusters: Sequence[PlotGroup], means: list[list[Array]]
) -> Figure:
    """`means` has each cluster's at each phase."""
    if not clusters:
        footnote(figure := new_figure(6, 2), "Every object is noise, so there is no cluster to draw.")
        return figure
    figure, axes, offsets = _stack(frame, np.array(phases), np.array(means))
    for offset, curves in zip(offsets, means, strict=True):
        lines = [
            axes.plot(frame.x, curve + offset, color=one.colour, lw=1.3)[0]
            for one, curve in zip(clusters, curves, strict=True)
        ]
    figure.legend(lines, [one.title for one in clusters], loc="outside upper center", ncols=4)
    footnote(figure, f"Means of the model's spectra of each object. {frame.lines_note}".strip())
    return figure


@styled
def one_object(frame: Frame, title: str, phases: Array, observed: Array, modelled: Array, *, note: str) -> Figure:
    """The first rows of `modelled` go with the `observed` ones; the rest are at phases with no spectrum."""
    figure, axes, offsets = _stack(frame, phases, modelled)
    handles = {}
    for row, (offset, curve) in enumerate(zip(offsets, modelled, strict=True)):
        if row < len(observed):
            (handles[frame.flux_name],) = axes.plot(frame.x, observed[row] + offset, color="black", lw=1.3)
            (handles["Model"],) = axes.plot(frame.x, curve + offset, color=COLOURS[5], lw=1.1)
        else:
            (handles["Model, at a phase with no spectrum"],) = axes.plot(
                frame.x, curve + offset, color=COLOURS[0], lw=1.1, ls="--"
            )
    axes.legend(handles.values(), handles.keys(), loc="upper right")
    figure.suptitle(title, fontsize=11)
    footnote(figure, note)
    return figure
