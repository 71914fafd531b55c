"""The features: corner plots, the Isomap view, and the masked rows among all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dracula.core.arrays import Array
from dracula.plots.drawing.style import PlotGroup, footnote, legend, new_figure, scatter, styled


@dataclass(frozen=True)
class CornerLayout:
    """The original DRACULA's plot flags."""

    diagonal: bool = True
    labels: bool = True
    shared_axes: bool = True
    horizontal_space: float | None = None
    vertical_space: float | None = None


@styled
def corner(
    features: Array,
    numbers: Sequence[int],
    panels: dict[str, list[PlotGroup]],
    layout: CornerLayout,
    note: str = "",
) -> Figure:
    """Each pair of features, once for each titled way of colouring them. `numbers` name the columns."""
    skip = int(not layout.diagonal and len(numbers) > 1)
    size = len(numbers) - skip
    side = float(np.clip(1.55 * size + 0.6, 4.5, 11))
    # Laid out by hand: matplotlib's own layout of this many panels takes longer than drawing them.
    # The legend stands in the empty upper corner, or beside a single panel.
    beside = 2.4 if size == 1 else 0
    width, height = side + beside, side + 0.3
    figure = new_figure(width * len(panels), height, layout=None)
    parts = figure.subfigures(1, len(panels), squeeze=False)[0]
    gap = 0.07 if layout.shared_axes else 0.4
    spaces = {"wspace": gap + (layout.horizontal_space or 0), "hspace": gap + (layout.vertical_space or 0)}
    margins = {"left": 0.8 / width, "right": (side - 0.15) / width, "bottom": 0.75 / height, "top": 1 - 0.4 / height}
    for part, (title, series) in zip(parts, panels.items(), strict=True):
        grid = part.add_gridspec(size, size, **spaces, **margins)
        handles: list[Any] = []
        for row, column in np.transpose(np.tril_indices(size)).tolist():
            axes = part.add_subplot(grid[row, column])
            x, y = features[:, column], features[:, row + skip]
            if column == row + skip:
                bars = _histograms(axes, x, series)
                handles = handles or bars
            else:
                handles = scatter(axes, x, y, series)
                if layout.shared_axes:
                    axes.set_ylim(_limits(y))
            if layout.shared_axes:
                axes.set_xlim(_limits(x))
            y_name = "Number" if column == row + skip else f"Feature {numbers[row + skip]}"
            _label(axes, f"Feature {numbers[column]}", y_name, bottom=row == size - 1, left=column == 0, layout=layout)
        part.suptitle(title, x=(margins["left"] + margins["right"]) / 2)
        if size > 1:
            legend(part, handles, series, loc="upper right", bbox_to_anchor=(0.98, 0.94))
        else:
            legend(part, handles, series, loc="upper left", bbox_to_anchor=(margins["right"], margins["top"]))
    footnote(figure, note)
    return figure


def _limits(values: Array) -> tuple[float, float]:
    margin = 0.05 * np.ptp(values) or 1
    return values.min() - margin, values.max() + margin


def _histograms(axes: Any, values: Array, series: list[PlotGroup]) -> list[Any]:
    edges = np.linspace(*_limits(values), 26)
    return [axes.stairs(np.histogram(values[one.members], edges)[0], edges, color=one.colour, lw=1.3) for one in series]


def _label(axes: Any, x_name: str, y_name: str, *, bottom: bool, left: bool, layout: CornerLayout) -> None:
    low, high = axes.get_xlim()
    # A number at the very edge would run into the next panel's.
    inner = 0.08 * (high - low)
    axes.set_xticks([tick for tick in MaxNLocator(4).tick_values(low, high) if low + inner < tick < high - inner])
    axes.yaxis.set_major_locator(MaxNLocator(4, prune="upper"))
    own = not layout.shared_axes
    axes.tick_params(
        labelbottom=layout.labels and (bottom or own), labelleft=layout.labels and (left or own), labelsize=8
    )
    if layout.labels:
        axes.set(xlabel=x_name if bottom else "", ylabel=y_name if left else "")


@dataclass
class Highlight:
    """An object to mark."""

    name: str
    points: Array
    """(its spectra, 2): the first is the one whose flux is inset."""
    flux: Array | None


@styled
def isomap_panels(
    points: Array,
    panels: dict[str, list[PlotGroup]],
    highlights: Sequence[Highlight],
    axis: tuple[Array, str] | None,
    note: str,
) -> Figure:
    """Rows in two Isomap dimensions, once for each way of colouring them, with the highlighted spectra below."""
    inset = [one for one in highlights if one.flux is not None] if axis else []
    n_rows = -(-len(inset) // 4)
    figure = new_figure(max(5.6 * len(panels), 2.8 * min(len(inset), 4)), 5 + 1.8 * n_rows)
    heights = [5, 1.8 * n_rows] if inset else [5]
    parts = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    grid = parts[0].subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, series) in zip(grid, panels.items(), strict=True):
        handles = scatter(axes, points[:, 0], points[:, 1], series)
        legend(axes, handles, series, loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=2, columnspacing=1)
        for index, one in enumerate(highlights):
            axes.scatter(*one.points.T, s=70, facecolors="none", edgecolors="black", linewidths=1.1, zorder=3)
            box = {"facecolor": "white", "alpha": 0.75, "lw": 0, "pad": 1}
            # Each name points another way, so that neighbours do not overlap.
            offset = 48 * np.array([np.cos(0.8 + 2.4 * index), np.sin(0.8 + 2.4 * index)])
            style = {"ha": "center", "fontsize": 9, "bbox": box, "arrowprops": {"arrowstyle": "-", "lw": 0.7}}
            axes.annotate(one.name, one.points[0], offset, textcoords="offset points", **style)
        axes.set(title=title, xlabel="Isomap dimension 1")
    grid[0].set_ylabel("Isomap dimension 2")
    if inset and axis:
        boxes = parts[1].subplots(n_rows, min(len(inset), 4), squeeze=False).ravel()
        for axes, one in zip(boxes, inset, strict=False):
            axes.plot(axis[0], one.flux, color="black", lw=1)
            axes.set(title=one.name, xlabel=axis[1])
            axes.tick_params(labelsize=8)
        boxes[0].set_ylabel("Flux / median")
        for axes in boxes[len(inset) :]:
            axes.remove()
    footnote(figure, note)
    return figure
