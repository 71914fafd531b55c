"""Figures of merit against a setting: sweeps, and residual variance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.plots.drawing.style import COLOURS, MARKERS, footnote, new_figure, styled

Points = list[tuple[Any, float | None]]


@styled
def sweep(key: str, values: Sequence[Any], panels: dict[str, tuple[bool, dict[str, Points]]], note: str) -> Figure:
    """Each titled index against the swept values: whether higher is better, and its named curves."""
    numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
    n_columns = 3 if len(panels) > 4 else min(len(panels), 2)
    n_rows = -(-len(panels) // n_columns)
    figure = new_figure(4.2 * n_columns, 3.1 * n_rows + 0.3)
    grid = figure.subplots(n_rows, n_columns, squeeze=False).ravel()
    for axes, (title, (higher_is_better, curves)) in zip(grid, panels.items(), strict=False):
        handles, found = [], []
        for index, points in enumerate(curves.values()):
            placed = sorted((x if numeric else values.index(x), np.nan if y is None else y) for x, y in points)
            style = {"marker": MARKERS[index % len(MARKERS)], "linestyle": "-" if numeric else "none"}
            handles += axes.plot(*zip(*placed, strict=True), **style)
            found += [point for point in placed if np.isfinite(point[1])]
        if found:
            best = (max if higher_is_better else min)(found, key=lambda point: point[1])
            axes.plot(*best, "o", ms=14, mfc="none", mec="black")
        else:
            axes.text(0.5, 0.5, "Undefined in every case", ha="center", transform=axes.transAxes)
        if not numeric:
            axes.set_xticks(range(len(values)), [str(value)[:24] for value in values], rotation=20, ha="right")
        elif all(isinstance(value, int) for value in values):
            axes.xaxis.get_major_locator().set_params(integer=True)
        axes.margins(0.08)
        axes.set(xlabel=key, ylabel=title, title="↑ higher is better" if higher_is_better else "↓ lower is better")
        if len(curves) > 1 and axes is grid[0]:
            figure.legend(handles, list(curves), loc="outside upper center", ncols=min(len(curves), 3))
    for axes in grid[len(panels) :]:
        axes.remove()
    footnote(figure, f"The best case is circled. {note}")
    return figure


@styled
def residual_curves(title: str, curves: dict[tuple[str, str], Points], note: str) -> Figure:
    """Residual variance against the number of features. A curve's key is its method and its variant."""
    figure = new_figure(6.8, 4.6)
    axes = figure.add_subplot()
    methods, variants = (list(dict.fromkeys(key[part] for key in curves)) for part in (0, 1))
    for (method, variant), points in curves.items():
        index, dashed = methods.index(method), variants.index(variant) > 0
        axes.plot(
            *zip(*sorted(points), strict=True),
            color=COLOURS[index],
            marker=MARKERS[index],
            ls="--" if dashed else "-",
            mfc="white" if dashed else COLOURS[index],
            label=f"{method}, {variant}" if variant else method,
        )
    axes.set(title=title, xlabel="Number of features", ylabel="Residual variance (fraction)", ylim=(0, None))
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.grid(color="#EEEEEE")
    figure.legend(loc="outside upper center", ncols=2)
    footnote(figure, note)
    return figure
