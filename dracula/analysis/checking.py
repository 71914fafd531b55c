"""What a batch of predictions comes to: its classes, its doubts, and its scores against any known labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.summary import Grid, Summary
from dracula.data.rows import has, label_key, numbers, object_numbers, texts, with_ids
from dracula.data.stellar_types import mk_letter, mk_places
from dracula.io.replacing import plain
from dracula.model import Model
from dracula.predict import training_digests
from dracula.predict.predictors import Classifier, Regressor
from dracula.predict.training import evaluation
from dracula.predict.training import regressor as regression
from dracula.predict.training.labelled import labels_of

_FEWEST_IN_A_BATCH, _MOSTLY = 10, 0.5
_MOST_IN_A_MATRIX = 20


@dataclass(repr=False)
class Check(Summary):
    """What `check_predictions` found. Print it for what DRAC_CLASSIFY shows.

    Attributes:
        figures: The content of scores.json.
    """

    figures: dict[str, Any]

    def tables(self) -> list[Grid]:
        found, tables = self.figures, []
        if "classes" in found:
            counts = zip(found["classes"], found["predicted"], found["flagged_by_class"], strict=True)
            tables.append((["class", "spectra", "of which flagged"], [list(line) for line in counts]))
        if (known := found.get("known_labels")) and len(found["classes"]) <= _MOST_IN_A_MATRIX:
            lines = [[name, *counts] for name, counts in zip(found["classes"], known["confusion_matrix"], strict=True)]
            tables.append((["known \\ predicted", *found["classes"]], lines))
        if known := found.get("known_values"):
            lines = [
                [name, one["spectra"], one["median_error"], one["bias"], f"{one['within_error']:.0%}"]
                for name, one in known.items()
            ]
            tables.append((["known", "spectra", "median error", "bias", "within 1σ"], lines))
        return list(tables)

    def findings(self) -> list[str]:
        lines, count = [], self.figures.get("trained_on", 0)
        if count:
            lines.append(f"{count:,} are training spectra, or of training objects, and are left out of the scores.")
        elif count is None and (self.figures.get("known_labels") or self.figures.get("known_values")):
            lines.append(
                "This model cannot tell its own training spectra. If any are among these, the scores flatter it."
            )
        if not (known := self.figures.get("known_labels")):
            return lines
        lines += [
            "Against {spectra:,} known labels: accuracy {accuracy:.3f} ({accuracy_interval[0]:.3f}–"
            "{accuracy_interval[1]:.3f}), at a mean probability of {mean_probability:.3f}; calibration error "
            "{calibration_error:.3f}. {sure_and_wrong:,} are wrong at over 0.9 with no flag.".format(**known)
        ]
        if "subtype_error" in known:
            lines.append(f"The mean error is {known['subtype_error']:.2f} subtypes.")
        if known["other_labels"]:
            lines.append(
                f"{known['other_labels']:,} more have labels that the model does not know, and are not scored."
            )
        return lines

    @property
    def warnings(self) -> list[str]:
        found, lines = self.figures, []
        if found["flagged"]:
            lines.append(f"{found['flagged']:,} of {found['spectra']:,} are flagged; their answers mean little.")
        if found["differs_from_training"]:
            lines.append(
                f"this batch differs from the training set: {found['other_instrument']:.0%} look like another "
                "instrument's. Their doubt is raised, but the training scores do not hold; check some known labels."
            )
        return lines


def check_predictions(model: Model, predictions: Table) -> Check:
    """Count a batch's classes and flags, say whether it is like the training set, and score it against known labels.

    Training spectra, and other spectra of their objects, are left out of the scores.

    Args:
        model: A model with a classifier or a regressor.
        predictions: What its `classify` gave.
    """
    learner, flagged = model.require_classifier(), texts(predictions, "flag") != ""
    elsewhere = (numbers(predictions, "other_instrument") > 0.5).mean() if has(predictions, "other_instrument") else 0
    figures: dict[str, Any] = {"spectra": len(predictions), "flagged": flagged.sum(), "other_instrument": elsewhere}
    figures["differs_from_training"] = len(predictions) >= _FEWEST_IN_A_BATCH and elsewhere > _MOSTLY
    is_known = training_digests.COLUMN in predictions.colnames
    is_new = numbers(predictions, training_digests.COLUMN) != 1 if is_known else np.ones(len(predictions), bool)
    figures["trained_on"], unseen = (~is_new).sum() if is_known else None, predictions[is_new]
    if isinstance(learner, Regressor):
        known = {}
        for name in (name for name in learner.targets if has(unseen, name)):
            ours = (numbers(unseen, f"predicted_{name}{suffix}") for suffix in ("", "_error"))
            known[name] = regression.scores(numbers(unseen, name), *ours)
        return Check(plain(figures | {"known_values": known}))
    number = {name: place for place, name in enumerate(learner.classes)}
    predicted = np.array([number[name] for name in texts(predictions, "predicted").tolist()])
    figures |= {"classes": learner.classes, "predicted": np.bincount(predicted, minlength=len(number))}
    figures["flagged_by_class"] = np.bincount(predicted[flagged], minlength=len(number))
    target = learner.target if isinstance(learner, Classifier) else "label"
    if has(unseen, target):
        figures["known_labels"] = _against_labels(unseen, labels_of(unseen, target), learner.classes, predicted[is_new])
    return Check(plain(figures))


def _against_labels(
    table: Table, labels: np.ndarray, classes: list[str], predicted: np.ndarray
) -> dict[str, Any] | None:
    number = {label_key(name): place for place, name in enumerate(classes)}
    # G2V is a G star.
    places = {
        one: number.get(label_key(one), number.get(label_key(mk_letter(one) or ""), -1)) for one in set(labels.tolist())
    }
    truth = np.array([places[label] for label in labels.tolist()])
    if not (known := truth >= 0).any():
        return None
    table, others = table[known], int((~known & (labels != "")).sum())
    truth, predicted, objects = (
        truth[known],
        predicted[known],
        object_numbers(with_ids(table["file", "name"], len(table))),
    )
    probabilities = np.transpose([numbers(table, f"p_{name}") for name in classes])
    chosen = probabilities[np.arange(len(table)), predicted]
    return {
        **evaluation.scores(truth, predicted, objects),
        **evaluation.calibration(truth, predicted, probabilities),
        **evaluation.subtype_error(truth, predicted, mk_places(classes)),
        "mean_probability": chosen.mean(),
        "sure_and_wrong": ((predicted != truth) & (chosen > 0.9) & (texts(table, "flag") == "")).sum(),
        "other_labels": others,
    }
