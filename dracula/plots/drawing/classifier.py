"""How well the classifier does. Each figure is drawn from metrics.json."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.plots.drawing.style import COLOURS, GREY, MARKERS, new_figure, styled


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
