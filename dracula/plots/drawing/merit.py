"""Figures of merit: how well a classifier does, and how a sweep or the residual variance goes with a setting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.plots.drawing.style import COLOURS, GREY, MARKERS, footnote, new_figure, styled

Points = list[tuple[Any, float | None]]


@styled
def confusion(metrics: dict[str, Any]) -> Figure:
    """The held-out spectra by true and predicted class."""
    counts, classes = np.array(metrics["confusion_matrix"]), metrics["classes"]
    side = float(np.clip(0.6 * len(classes) + 2, 4, 14))
    figure = new_figure(side + 1, side)
    axes = figure.add_subplot()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="Share of the true class", shrink=0.85)
    for (row, column), count in (cell for cell in np.ndenumerate(counts) if cell[1] or len(classes) <= 12):
        axes.text(
            column,
            row,
            str(count),
            ha="center",
            va="center",
            color="white" if shares[row, column] > 0.55 else "black",
        )
    axes.set_xticks(range(len(classes)), classes, rotation=90 if max(map(len, classes)) > 5 or len(classes) > 30 else 0)
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Predicted class", ylabel="True class", title="Held-out spectra")
    return figure


def _bars(scores: list[dict[str, Any]], key: str) -> tuple[Any, Any]:
    values = np.array([score[key] for score in scores])
    return values, np.abs(np.array([score[f"{key}_interval"] for score in scores]).T - values)


@styled
def accuracies(metrics: dict[str, Any]) -> Figure:
    """The vote beside its networks and the baselines."""
    scores = {"vote": metrics["vote"], **metrics["networks"], **metrics["baselines"]}
    figure = new_figure(6.5, 3.8)
    axes = figure.add_subplot()
    for index, key in enumerate(("accuracy", "balanced_accuracy")):
        values, errors = _bars(list(scores.values()), key)
        places = np.arange(len(scores)) + 0.24 * index - 0.12
        axes.errorbar(
            values,
            places,
            xerr=errors,
            fmt=MARKERS[index],
            capsize=2,
            label=key.replace("_", " ").capitalize(),
        )
    axes.set_yticks(range(len(scores)), [name.replace("_", " ") for name in scores])
    axes.invert_yaxis()
    axes.set_xlabel("On held-out spectra, with 95% intervals")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


@styled
def training_curves(metrics: dict[str, Any]) -> Figure:
    """Each network's loss and accuracy as it trains."""
    figure = new_figure(9, 3.6)
    loss, accuracy = figure.subplots(1, 2)
    for name, curve in metrics["training_curves"].items():
        loss.plot(curve["step"], curve["loss"], ".-", label=name)
        accuracy.plot(curve["step"], curve.get("accuracy") or curve["miss"], ".-")
    score = "Mean miss over the scatter" if "targets" in metrics else "Accuracy"
    loss.set(xlabel="Step", ylabel="Training loss", ylim=(0, None))
    accuracy.set(xlabel="Step", ylabel=f"{score} on {metrics['training_curves_on']} rows")
    figure.legend(loc="outside upper center", ncols=5)
    return figure


@styled
def accuracy_by_snr(metrics: dict[str, Any]) -> Figure:
    """Accuracy against S/N, as observed and with simulated noise added."""
    figure = new_figure(6.5, 4)
    axes = figure.add_subplot()
    titles = {
        "observed": f"As observed (S/N from {metrics['snr_from']})",
        "noise_added": "With simulated noise added",
    }
    for index, (key, title) in enumerate(titles.items()):
        if bins := metrics["accuracy_by_snr"][key]:
            values, errors = _bars(bins, "accuracy")
            style: dict[str, Any] = {"marker": MARKERS[index], "color": COLOURS[index], "ls": "--" if index else "-"}
            axes.errorbar([one["snr"] for one in bins], values, errors, capsize=2, label=title, **style)
    axes.set(xscale="log", xlabel="S/N per pixel", ylabel="Accuracy, with 95% intervals")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else "")
    if axes.containers:
        figure.legend(loc="outside upper center", ncols=2)
    return figure


@styled
def against_truth(metrics: dict[str, Any]) -> Figure:
    """A regressor's answers for the held-out spectra, against the known values."""
    targets, held = metrics["targets"], {name: np.array(one, float) for name, one in metrics["held_out"].items()}
    columns = min(len(targets), 3)
    figure = new_figure(3.7 * columns, 3.8 * -(-len(targets) // columns))
    for number, (name, scores) in enumerate(targets.items()):
        axes, truth = figure.add_subplot(-(-len(targets) // columns), columns, number + 1), held["truth"][number]
        axes.errorbar(truth, held["vote"][number], held["error"][number], fmt=".", ms=4, ecolor=GREY, elinewidth=0.6)
        axes.set(xlabel=f"Known {name}", ylabel="Predicted")
        if scores["vote"]["spectra"]:
            axes.axline((np.nanmin(truth),) * 2, slope=1, color="black", lw=0.7)
            axes.set_title(
                "Median error {median_error:.3g}; {within_error:.0%} within 1σ".format(**scores["vote"]), size=10
            )
    return figure


FIGURES = {
    "accuracy": accuracies,
    "confusion": confusion,
    "training": training_curves,
    "snr": accuracy_by_snr,
}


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
