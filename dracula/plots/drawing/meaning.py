"""Features beside spectra and beside known quantities."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.plots.drawing.spectra import Frame
from dracula.plots.drawing.style import COLOURS, GREY, PlotGroup, footnote, legend, new_figure, scatter, styled
from dracula.presets.base import Diagram


@styled
def effects(frame: Frame, flux: dict[str, Array], percentiles: Sequence[int], note: str) -> Figure:
    """A column for each title in `flux`, whose arrays are (features, percentiles, wavelengths)."""
    count = len(next(iter(flux.values())))
    figure = new_figure(8 if len(flux) == 1 else 4.4 * len(flux), 1.3 + 1.55 * count)
    grid = figure.subplots(count, len(flux), sharex=True, squeeze=False)
    colours = ["#2166AC", "#67A9CF", "black", "#EF8A62", "#B2182B"]
    for column, (title, curves) in zip(grid.T, flux.items(), strict=True):
        for axes, own in zip(column, curves, strict=True):
            lines = [
                axes.plot(frame.x, curve, color=colour, lw=1.1)[0] for curve, colour in zip(own, colours, strict=True)
            ]
            frame.dress(axes, name_lines=axes is column[0] and len(flux) == 1)
        column[0].set_title(title)
        column[-1].set_xlabel(frame.x_label)
    for number, axes in enumerate(grid[:, 0], 1):
        axes.set_ylabel(f"Feature {number}")
    figure.supylabel(frame.y_label, fontsize=10)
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
            f"{rank:+z.2f}",
            ha="center",
            va="center",
            size=8,
            color="white" if abs(rank) > 0.6 else "black",
        )
    left.set_xticks(range(ranks.shape[1]), range(1, ranks.shape[1] + 1))
    left.set_yticks(range(len(names)), names)
    left.set(xlabel="Feature", ylabel="Quantity (objects)", title="Rank correlation")
    bars = right.barh(range(len(names)), explained.clip(0), color=COLOURS[0])
    right.bar_label(bars, [f"{value:z.2f}" for value in explained], padding=2, size=8)
    right.tick_params(left=False)
    right.set(xlim=(0, 1.18), xticks=(0, 0.5, 1), xlabel="R² on held-out objects", title="From all the features")
    return figure


@styled
def diagram(kind: Diagram, x_label: str, y_label: str, points: list[Array], series: list[PlotGroup]) -> Figure:
    """`points` are x, y and their errors. The borders of the classes are drawn under them."""
    figure = new_figure(7.5, 5.6)
    axes, (x, y, x_error, y_error) = figure.add_subplot(), points
    axes.errorbar(x, y, y_error, x_error, fmt="none", color=GREY, lw=0.5, zorder=0)
    legend(figure, scatter(axes, x, y, series), series, loc="outside right upper")
    limits = [(min(0, values.min()), 1.1 * values.max()) for values in (x, y)]
    if kind.limits:
        limits = [
            (min(low, one.min() - 0.1), max(high, one.max() + 0.1))
            for (low, high), one in zip(kind.limits, (x, y), strict=True)
        ]
    across, up = np.meshgrid(*(np.linspace(*ends, 400) for ends in limits))
    classes = kind.classify(across, up)
    for name in np.unique(classes).tolist():
        inside = classes == name
        if not inside.all():
            axes.contour(across, up, inside, [0.5], colors="#555555", linewidths=0.6)
        axes.annotate(
            name,
            kind.name_places.get(name) or (across[inside].min(), up[inside].max()),
            (5, -5),
            textcoords="offset points",
            va="top",
            weight="bold",
            bbox={"color": "white", "alpha": 0.7, "pad": 1},
        )
    axes.set(title=kind.title, xlabel=x_label, ylabel=y_label, xlim=limits[0], ylim=limits[1])
    return figure
