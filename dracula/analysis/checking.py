"""What a batch of predictions comes to: its classes, its doubts, and its scores against any known labels."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.summary import Grid, Summary
from dracula.data.rows import has, label_key, numbers, object_numbers, stacked, texts, with_ids
from dracula.data.stellar_types import mk_letter, mk_places
from dracula.io.replacing import plain
from dracula.model import Model
from dracula.predict import predictors
from dracula.predict.predictors import Predictor, Regressor, batch_differs, count_foreign
from dracula.predict.training import evaluation
from dracula.predict.training.labelled import labels_of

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
        if found["flagged"] and not found["differs_from_training"]:
            lines.append(f"{found['flagged']:,} of {found['spectra']:,} are flagged; their answers mean little.")
        if found["differs_from_training"]:
            lines.append(
                f"this batch differs from the training set: {found['other_instrument']:.0%} look like another "
                "instrument's. So all are flagged, and their answers are more cautious; check some known labels."
            )
        return lines


def check_predictions(model: Model, predictions: Table) -> Check:
    """Count a batch's classes and flags, say whether it is like the training set, and score it against known labels.

    Training spectra, and other spectra of their objects, are left out of the scores.

    Args:
        model: A model with a classifier or a regressor.
        predictions: What its `classify` gave.
    """
    tally = Tally(model.require_classifier())
    tally.add(predictions)
    return tally.check()


@dataclass
class Tally:
    """Predictions that arrive in parts. Only the lines that have a known answer are kept."""

    predictor: Predictor
    counts: Counter[Any] = field(default_factory=Counter)
    """By name; and by each class, with whether it was flagged."""
    known: list[Table] = field(default_factory=list)

    @property
    def _targets(self) -> list[str]:
        return self.predictor.targets if isinstance(self.predictor, Regressor) else [self.predictor.target]

    def add(self, table: Table) -> None:
        def column(name: str) -> Array:
            return numbers(table, name) if name in table.colnames else np.full(len(table), np.nan)

        flagged, trained_on = texts(table, "flag") != "", column(predictors.COLUMN)
        self.counts.update(spectra=len(table), flagged=flagged.sum(), **count_foreign(table))
        self.counts.update(trained_on=(trained_on == 1).sum(), cannot_tell=np.isnan(trained_on).sum())
        if not isinstance(self.predictor, Regressor):
            self.counts.update(zip(texts(table, "predicted").tolist(), flagged.tolist(), strict=True))
        if any(has(table, name) for name in self._targets):
            wanted = (*self._targets, "file", "name", "flag", "predicted", "p_")
            self.known.append(table[[name for name in table.colnames if name.startswith(wanted)]][trained_on != 1])

    def check(self) -> Check:
        counts, predictor, unseen = self.counts, self.predictor, stacked(self.known)
        elsewhere = counts["foreign"] / max(counts["spectra"], 1)
        figures = {"spectra": counts["spectra"], "flagged": counts["flagged"], "other_instrument": elsewhere}
        found: dict[str, Any] = figures | {"trained_on": None if counts["cannot_tell"] else counts["trained_on"]}
        found["differs_from_training"] = batch_differs(counts)
        if isinstance(predictor, Regressor):
            found["known_values"] = {}
            for name in (name for name in predictor.targets if has(unseen, name)):
                ours = (numbers(unseen, f"predicted_{name}{suffix}") for suffix in ("", "_error"))
                found["known_values"][name] = evaluation.number_scores(numbers(unseen, name), *ours)
            return Check(plain(found))
        found["classes"] = classes = predictor.classes
        found["predicted"] = [counts[name, True] + counts[name, False] for name in classes]
        found["flagged_by_class"] = [counts[name, True] for name in classes]
        if has(unseen, predictor.target):
            found["known_labels"] = _against_labels(unseen, labels_of(unseen, predictor.target), classes)
        return Check(plain(found))


def _against_labels(table: Table, labels: Array, classes: list[str]) -> dict[str, Any] | None:
    number = {label_key(name): place for place, name in enumerate(classes)}
    # G2V is a G star.
    places = {
        one: number.get(label_key(one), number.get(label_key(mk_letter(one) or ""), -1)) for one in set(labels.tolist())
    }
    truth = np.array([places[label] for label in labels.tolist()])
    if not (known := truth >= 0).any():
        return None
    table, others = table[known], int((~known & (labels != "")).sum())
    truth, predicted = truth[known], np.array([classes.index(name) for name in texts(table, "predicted").tolist()])
    objects = object_numbers(with_ids(table["file", "name"], len(table)))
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
