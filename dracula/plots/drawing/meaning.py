"""Features beside spectra and beside known quantities."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from contourpy import contour_generator
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.plots.drawing.spectra import Frame, limit_to
from dracula.plots.drawing.style import COLOURS, GREY, PlotGroup, footnote, legend, new_figure, scatter, styled
from dracula.presets.base import Diagram

_SLIGHT = 0.5
"""Where the usual feature changes a spectrum by less than this share of its own structure, the changes are drawn."""


@styled
def effects(frame: Frame, flux: dict[str, Array], percentiles: Sequence[int], note: str) -> Figure:
    """A column for each title in `flux`, whose arrays are (features, percentiles, wavelengths)."""
    first, middle, y_label = next(iter(flux.values())), len(percentiles) // 2, frame.y_label
    count, usual_change = len(first), np.nanmedian(np.nanstd(first[:, -1] - first[:, 0], axis=1))
    if usual_change < _SLIGHT * np.nanstd(first[0, middle]):
        flux = {title: curves - curves[:, [middle]] for title, curves in flux.items()}
        y_label += ", less that at the 50th percentile"
    figure = new_figure(8 if len(flux) == 1 else 4.4 * len(flux), 1.3 + 1.55 * count)
    grid = figure.subplots(count, len(flux), sharex=True, squeeze=False)
    colours = ["#2166AC", "#67A9CF", "black", "#EF8A62", "#B2182B"]
    for column, (title, curves) in zip(grid.T, flux.items(), strict=True):
        for axes, own in zip(column, curves, strict=True):
            lines = [
                axes.plot(frame.x, curve, color=colour, lw=1.1)[0] for curve, colour in zip(own, colours, strict=True)
            ]
            frame.dress(axes, name_lines=axes is column[0] and len(flux) == 1)
            limit_to(axes, own)
        column[0].set_title(title)
        column[-1].set_xlabel(frame.x_label)
    for number, axes in enumerate(grid[:, 0], 1):
        axes.set_ylabel(f"Feature {number}")
    figure.supylabel(y_label, fontsize=10)
    names = [f"{one}%" for one in percentiles]
    figure.legend(lines, names, loc="outside upper center", ncols=5, title="Percentile of the one feature that varies")
    footnote(figure, note)
    return figure


@styled
def correlations(names: list[str], ranks: Array, explained: Array) -> Figure:
    """The rank correlations (quantities, features) as a grid, beside each quantity's held-out R²."""
    figure = new_figure(5.2 + 0.55 * ranks.shape[1], 1.4 + 0.3 * len(names))
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[0.55 * max(ranks.shape[1], 4), 2.4])
    left.imshow(ranks, cmap=mpl.colormaps["RdBu_r"], vmin=-1, vmax=1, aspect="auto")
    for (row, column), rank in np.ndenumerate(ranks):
        left.text(
            column,
            row,
            f"{rank:+z.2f}".replace("-", "−"),
            ha="center",
            va="center",
            size=8,
            color="white" if abs(rank) > 0.6 else "black",
        )
    left.set_xticks(range(ranks.shape[1]), range(1, ranks.shape[1] + 1))
    left.set_yticks(range(len(names)), names)
    left.set(xlabel="Feature", ylabel="Quantity (objects)", title="Rank correlation")
    bars = right.barh(range(len(names)), explained.clip(0), color=COLOURS[0])
    right.bar_label(bars, [f"{value:z.2f}".replace("-", "−") for value in explained], padding=2, size=8)
    right.tick_params(left=False)
    right.set(xlim=(0, 1.18), xticks=(0, 0.5, 1), xlabel="R² on held-out objects", title="From all the features")
    return figure


def diagram_limits(kind: Diagram, x: Array, y: Array) -> list[tuple[float, float]]:
    """Of both axes, for some points."""
    if not kind.limits:
        return [(min(0, values.min()), 1.1 * values.max()) for values in (x, y)]
    pairs = zip(kind.limits, (x, y), strict=True)
    return [(min(low, one.min() - 0.1), max(high, one.max() + 0.1)) for (low, high), one in pairs]


def class_borders(
    kind: Diagram, limits: list[tuple[float, float]]
) -> tuple[list[Array], dict[str, tuple[float, float]]]:
    """The lines (points, 2) between its classes within some limits, and where each class's name is written."""
    across, up = np.meshgrid(*(np.linspace(*ends, 400) for ends in limits))
    classes, names = kind.classify(across, up), {}
    borders: list[Any] = []
    for name in np.unique(classes).tolist():
        inside = classes == name
        borders += contour_generator(across, up, inside.astype(float), line_type="Separate").lines(0.5)
        names[name] = kind.name_places.get(name) or (float(across[inside].min()), float(up[inside].max()))
    return borders, names


@styled
def diagram(kind: Diagram, x_label: str, y_label: str, points: list[Array], series: list[PlotGroup]) -> Figure:
    """`points` are x, y and their errors. The borders of the classes are drawn under them."""
    figure = new_figure(7.5, 5.6)
    axes, (x, y, x_error, y_error) = figure.add_subplot(), points
    axes.errorbar(x, y, y_error, x_error, fmt="none", color=GREY, lw=0.5, zorder=0)
    legend(figure, scatter(axes, x, y, series), series, loc="outside right upper")
    limits = diagram_limits(kind, x, y)
    borders, names = class_borders(kind, limits)
    for border in borders:
        axes.plot(*border.T, color="#555555", lw=0.6)
    for name, place in names.items():
        style: Any = {"textcoords": "offset points", "va": "top", "weight": "bold"}
        axes.annotate(name, place, (5, -5), bbox={"color": "white", "alpha": 0.7, "pad": 1}, **style)
    axes.set(title=kind.title, xlabel=x_label, ylabel=y_label, xlim=limits[0], ylim=limits[1])
    return figure
