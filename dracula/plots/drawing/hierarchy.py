"""How groups nest: the dendrogram, and mean spectra as the number of clusters grows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array
from dracula.plots.drawing.spectra import Frame, usual_label
from dracula.plots.drawing.style import (
    COLOURS,
    GREY,
    MOST_NAMED,
    PlotGroup,
    by_cluster,
    footnote,
    legend_above,
    new_figure,
    styled,
)
from dracula.prepare.composites import Stack

_LEAVES = 50


@styled
def dendrogram(tree: Array, labels: Array) -> Figure:
    """The last merges of a SciPy linkage matrix, in the clusters' colours."""
    from scipy.cluster import hierarchy

    owners = labels.tolist()
    for left, right in tree[:, :2].astype(int):
        owners.append(owners[left] if owners[left] == owners[right] else -1)
    figure = new_figure(10, 4.5)
    axes = figure.add_subplot()
    hierarchy.dendrogram(
        tree,
        _LEAVES,
        "lastp",
        ax=axes,
        leaf_font_size=7,
        leaf_rotation=90,
        leaf_label_func=lambda node: f"{tree[node - len(labels), 3]:.0f}" if node >= len(labels) else "1",
        link_color_func=lambda node: COLOURS[owners[node] % len(COLOURS)] if owners[node] >= 0 else "#444444",
    )
    series = by_cluster(labels)[:MOST_NAMED]
    legend_above(
        axes, [axes.plot([], [], color=one.colour)[0] for one in series], [one.title for one in series], ncols=6
    )
    axes.set(xlabel="Leaves in each branch", ylabel="Distance at the merge")
    return figure


@styled
def splitting(
    frame: Frame | None,
    stack: Stack | None,
    labelings: Sequence[Array],
    known: list[PlotGroup],
    *,
    note: str,
) -> Figure:
    """Mean spectra for each clustering of the same rows, beside bands that show which groups split."""
    counts = [len(np.unique(labels[labels >= 0])) for labels in labelings]
    figure = new_figure(12.5 if frame else 6, max(2.0 * len(labelings), 4.5))
    grid = figure.add_gridspec(len(labelings), 2 if frame else 1, width_ratios=[2.4, 1] if frame else [1])
    for row, labels in enumerate(labelings if frame and stack else ()):
        assert frame is not None and stack is not None
        axes = figure.add_subplot(grid[row, 0])
        series = [one for one in by_cluster(labels) if one.is_group][:MOST_NAMED]
        lines = [axes.plot(frame.x, stack.composite(one.members).flux, color=one.colour)[0] for one in series]
        axes.legend(
            lines,
            [_with_usual_label(one, known, stack.shares) for one in series],
            title=f"k = {counts[row]}",
            fontsize=8,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            alignment="left",
            handlelength=1,
        )
        frame.dress(axes, name_lines=row == 0)
        axes.set(ylabel=frame.y_label, xlabel=frame.x_label if row == len(labelings) - 1 else "")

    axes = figure.add_subplot(grid[:, -1])
    starts = _stack(labelings)
    for row, labels in enumerate(labelings):
        for label, start in starts[row].items():
            size = np.count_nonzero(labels == label)
            axes.barh(row, size, 0.16, start, color=_colour(label))
            axes.text(start + size / 2, row, str(label), ha="center", va="center", fontsize=8, color="white")
        if row:
            _draw_flows(axes, row, labelings[row - 1], labels, tops=dict(starts[row - 1]), bottoms=dict(starts[row]))
    axes.set_yticks(range(len(labelings)), [f"k = {count}" for count in counts])
    axes.set(
        ylim=(len(labelings) - 0.5, -0.5),
        xticks=[],
        xlabel="Width: share of the sample",
        title="Which groups split",
    )
    footnote(figure, note)
    return figure


def _colour(label: int) -> str:
    return COLOURS[label % len(COLOURS)] if label >= 0 else GREY


def _with_usual_label(cluster: PlotGroup, known: list[PlotGroup], weights: Array) -> str:
    usual = usual_label(cluster, known, weights)
    return f"{cluster.title}, {usual[1]:.0%} {usual[0].name[:14]}" if usual else cluster.title


def _stack(labelings: Sequence[Array]) -> list[dict[int, float]]:
    """Where each cluster's bar starts. Clusters sit under the place that their rows came from."""
    position, starts = np.zeros(len(labelings[0])), []
    for labels in labelings:
        order = sorted(np.unique(labels).tolist(), key=lambda label: position[labels == label].mean())
        gap, edge, level = 0.15 * len(labels) / (len(order) + 1), 0.0, {}
        for label in order:
            size = np.count_nonzero(labels == label)
            level[label], edge = edge + gap, edge + gap + size
            position[labels == label] = level[label] + size / 2
        starts.append(level)
    return starts


def _draw_flows(
    axes: Any, row: int, above: Array, below: Array, *, tops: dict[int, float], bottoms: dict[int, float]
) -> None:
    heights = np.linspace(row - 0.92, row - 0.08, 20)
    ease = 0.5 - 0.5 * np.cos(np.linspace(0, np.pi, 20))
    for parent in tops:
        for child in bottoms:
            if size := np.count_nonzero((above == parent) & (below == child)):
                left = tops[parent] + (bottoms[child] - tops[parent]) * ease
                axes.fill_betweenx(heights, left, left + size, color=_colour(child), alpha=0.35, lw=0)
                tops[parent] += size
                bottoms[child] += size
