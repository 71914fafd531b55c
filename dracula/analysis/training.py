"""Train the stellar classifier, and measure it on held-out objects."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dracula.analysis import evaluation
from dracula.analysis.training_summary import Training
from dracula.core import text
from dracula.core.arrays import Array, chunks, take
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback
from dracula.core.parameters import checked
from dracula.data.rows import has, numbers, texts, with_columns, without_ids
from dracula.data.splits import assign_folds, hold_out
from dracula.io.replacing import plain
from dracula.models.classifier import Classifier
from dracula.models.classifiers.parameters import DESIGNS, FLAG_SCORE, NETWORKS, ClassifyParameters
from dracula.models.classifiers.voting import Prediction, VotingClassifier, fit_classifier
from dracula.models.model import Model
from dracula.sets.spectrum_set import SpectrumSet

_MOST_VALUES = 50_000_000
_FEWEST_OBJECTS = 3
_MOST_CLASSES = 200


@dataclass
class _Sample:
    """The labelled rows."""

    places: Array
    rows: Array
    labels: Array
    objects: Array
    classes: list[str]
    left_out: Array
    """For every row of the matrix, why it is not among them, or ''."""


def train_classifier(spectra: SpectrumSet, *, feedback: Feedback = QUIET, **settings: Any) -> Training:
    """Train on most objects and test on the rest, as DRAC_TRAIN does. The model is the one that was tested.

    Args:
        spectra: With a `label` column in their rows.
        feedback: Where progress is shown. By default, nowhere.
        **settings: The CLASSIFY_ keys without the prefix.
    """
    chosen = checked(ClassifyParameters, settings)
    seed = chosen.seed or 0
    sample = _labelled(spectra, chosen, seed, feedback)
    held = hold_out(sample.labels, sample.objects, chosen.test_fraction, seed)
    feedback.say(
        f"Training on {(~held).sum():,} spectra and testing on {held.sum():,}, of classes {', '.join(sample.classes)}."
    )
    if not has(spectra.rows, "name"):
        feedback.say("There are no names, so the split is by row: spectra of one star may fall on both sides.")

    def fit(used: Array, title: str) -> VotingClassifier:
        with feedback.progress(title) as progress:
            training = (sample.rows[used], sample.labels[used], sample.objects[used])
            return fit_classifier(*training, DESIGNS[chosen.preset], seed, chosen.steps, progress)

    voting = fit(~held, "Training")
    metrics = {"preset": chosen.preset} | _test(spectra, sample, held, voting, seed)
    if chosen.folds:
        metrics["cross_validation"] = _cross_validate(sample, chosen.folds, seed, fit)
    roles = sample.left_out.copy()
    roles[sample.places] = np.where(held, "test", "train")
    model = Model(classifier=Classifier(voting, sample.classes, spectra.layout))
    return Training(plain(metrics), model, with_columns(without_ids(spectra.rows), used_for=roles))


def _labelled(spectra: SpectrumSet, settings: ClassifyParameters, seed: int, feedback: Feedback) -> _Sample:
    names = texts(spectra.rows, "label")
    present = np.unique(names[names != ""]).tolist()
    if not present:
        raise InputError("no row has a label; add a 'label' column, or set KNOWN_LABELS_DATA")
    classes = list(dict.fromkeys(map(str, settings.classes))) if settings.classes else present
    if absent := [name for name in classes if name not in present]:
        raise InputError(
            f"CLASSIFY_classes has {absent[0]!r}, but no row is labelled {absent[0]!r}; "
            f"the labels are {', '.join(present[:30])}"
        )
    if not 2 <= len(classes) <= _MOST_CLASSES:
        count = f"only one class ({classes[0]})" if len(classes) == 1 else f"{len(classes)} classes"
        raise InputError(
            f"the labels hold {count}; a classifier takes 2 to {_MOST_CLASSES}. Check them and CLASSIFY_classes"
        )
    number = {name: index for index, name in enumerate(classes)}
    labels = np.array([number.get(name, -1) for name in names.tolist()])
    spans = np.concatenate([np.ptp(rows, axis=1) for rows, _ in chunks(spectra.matrix)])
    left_out = np.zeros(len(spectra), text.TEXT)
    left_out[spans == 0] = "left out: constant spectrum"
    left_out[~np.isfinite(spans)] = "left out: missing values"
    left_out[labels < 0] = "left out: not in CLASSIFY_classes"
    left_out[names == ""] = "left out: no label"
    share = _MOST_VALUES // spectra.matrix.shape[1] // len(classes)
    if (left_out == "").sum() > share * len(classes):
        for label in range(len(classes)):
            surplus = np.random.default_rng(seed).permutation(np.flatnonzero((labels == label) & (left_out == "")))[
                share:
            ]
            left_out[surplus] = f"left out: {share:,} rows of each class are drawn"
    for reason, count_left in zip(*np.unique(left_out[left_out != ""], return_counts=True), strict=True):
        feedback.say(f"{count_left:,} {reason}.")

    places = np.flatnonzero(left_out == "")
    labels, objects = labels[places], spectra.objects[places]
    sizes = np.bincount(labels[np.unique(objects, return_index=True)[1]], minlength=len(classes))
    if sizes.min() < (needed := max(_FEWEST_OBJECTS, settings.folds or 0)):
        raise InputError(
            f"class {classes[sizes.argmin()]!r} is too small to split: it has "
            f"{sizes.min()} of the {needed} objects needed. "
            "Add spectra, or leave it out of CLASSIFY_classes"
        )
    return _Sample(places, take(spectra.matrix, places), labels, objects, classes, left_out)


def _test(spectra: SpectrumSet, sample: _Sample, held: Array, model: VotingClassifier, seed: int) -> dict[str, Any]:
    rows, truth, objects = sample.rows[held], sample.labels[held], sample.objects[held]
    prediction = model.predict(rows)
    baselines = evaluation.baseline_predictions(sample.rows[~held], sample.labels[~held], rows, seed)
    snr = (
        numbers(spectra.rows, "snr")[sample.places[held]] if has(spectra.rows, "snr") else evaluation.measured_snr(rows)
    )
    curves = zip(NETWORKS, model.curves, strict=True)
    return {
        "classes": sample.classes,
        "split_by": "name" if has(spectra.rows, "name") else "row",
        "train_spectra": (~held).sum(),
        "test_spectra": held.sum(),
        **evaluation.vote_and_networks(truth, prediction, objects),
        "baselines": {name: evaluation.scores(truth, predicted, objects) for name, predicted in baselines.items()},
        "network_weights": dict(zip(NETWORKS, model.weights, strict=True)),
        "flagged_unfamiliar": (model.novelty.scores(rows) > FLAG_SCORE).mean(),
        "snr_from": "the rows' table" if has(spectra.rows, "snr") else "the scatter",
        "accuracy_by_snr": evaluation.by_snr(model, rows, truth, prediction.predicted, objects, snr, seed),
        "training_curves": {
            name: dict(zip(("step", "loss", "accuracy"), curve.T, strict=True)) for name, curve in curves
        },
        "training_curves_on": "training" if model.views.as_published else "validation",
    }


def _cross_validate(
    sample: _Sample, n_folds: int, seed: int, fit: Callable[[Array, str], VotingClassifier]
) -> dict[str, Any]:
    folds = assign_folds(sample.labels, sample.objects, n_folds, seed)
    parts, baselines = [], []
    for fold in range(n_folds):
        held = folds == fold
        parts.append(fit(~held, f"Fold {fold + 1} of {n_folds}").predict(sample.rows[held]))
        baselines.append(
            evaluation.baseline_predictions(sample.rows[~held], sample.labels[~held], sample.rows[held], seed)
        )
    order = np.argsort(folds, kind="stable")
    truth, objects = sample.labels[order], sample.objects[order]
    pooled = Prediction(
        *(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True))
    )
    return {
        "folds": n_folds,
        **evaluation.vote_and_networks(truth, pooled, objects),
        "baselines": {
            name: evaluation.scores(truth, np.concatenate([fold[name] for fold in baselines]), objects)
            for name in baselines[0]
        },
    }
