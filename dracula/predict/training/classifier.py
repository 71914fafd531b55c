"""Train the stellar classifier, and measure it on held-out objects."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dracula.analysis.training import Training
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback
from dracula.core.parameters import checked
from dracula.data.rows import has, numbers, with_columns, without_ids
from dracula.data.splits import assign_folds, hold_out
from dracula.data.stellar_types import mk_places
from dracula.identify.tables import groups_of
from dracula.io.replacing import plain
from dracula.model import Model
from dracula.predict.heads import ClassHead
from dracula.predict.paper.voting import Prediction, VotingClassifier, fit_as_published
from dracula.predict.parameters import FLAG_SCORE, LEAST_COVERAGE, NETWORKS, ClassifyParameters
from dracula.predict.predictors import Classifier
from dracula.predict.training import evaluation
from dracula.predict.training.labelled import Labelled, class_warnings, is_numeric, labelled, target_columns
from dracula.predict.training.regressor import train_regressor
from dracula.predict.training_digests import digests_of
from dracula.prepare.spectrum_set import SpectrumSet

Voting = ClassHead | VotingClassifier


def train_classifier(spectra: SpectrumSet, *, feedback: Feedback = QUIET, **settings: Any) -> Training:
    """Train on most objects and test on the rest, as DRAC_TRAIN does. The model is the one that was tested.

    Args:
        spectra: With a `label` column in their rows, or the `target`. Numbers there give a regressor.
        feedback: Where progress is shown. By default, nowhere.
        **settings: The CLASSIFY_ keys without the prefix.
    """
    chosen = checked(ClassifyParameters, settings)
    if chosen.preset == "typer":
        raise InputError("a typer learns from spectra as they were observed, not from prepared ones; use train_typer")
    if is_numeric(spectra.rows, chosen):
        return train_regressor(spectra, chosen, feedback)
    seed, is_published = chosen.seed or 0, chosen.preset == "paper"
    sample = labelled(spectra, chosen, seed, feedback, 1 if is_published else LEAST_COVERAGE)
    held = hold_out(sample.labels, sample.objects, chosen.test_fraction, seed)
    feedback.say(
        f"Training on {(~held).sum():,} spectra and testing on {held.sum():,}, of classes {', '.join(sample.classes)}."
    )
    if not has(spectra.rows, "name"):
        feedback.say("There are no names, so the split is by row: spectra of one star may fall on both sides.")

    def fit(used: Array, title: str) -> Voting:
        rows, labels = sample.rows[used], sample.labels[used]
        with feedback.progress(title) as progress:
            if is_published:
                return fit_as_published(rows, labels, seed, chosen.steps, progress)
            places = mk_places(sample.classes)
            return ClassHead.fit(rows, labels, sample.objects[used], seed, chosen.steps, progress, places=places)

    voting = fit(~held, "Training")
    metrics: dict[str, Any] = {"preset": chosen.preset} | _test(spectra, sample, held, voting, seed)
    if chosen.folds:
        metrics["cross_validation"] = _cross_validate(sample, chosen.folds, seed, fit)
    metrics["warnings"] = class_warnings(sample, held, metrics["confusion_matrix"])
    for warning in metrics["warnings"]:
        feedback.warn(warning)
    (target,) = target_columns(spectra.rows, chosen.target)
    trained_on = digests_of(spectra[sample.places[~held]])
    model = Model(classifier=Classifier(voting, sample.classes, spectra.layout, target, groups_of(spectra), trained_on))
    return Training(plain(metrics), model, with_columns(without_ids(spectra.rows), used_for=sample.roles(held)))


def _test(spectra: SpectrumSet, sample: Labelled, held: Array, model: Voting, seed: int) -> dict[str, Any]:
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
        **evaluation.subtype_error(truth, prediction.predicted, places := mk_places(sample.classes)),
        "baselines": {
            name: evaluation.scores(truth, predicted, objects) | evaluation.subtype_error(truth, predicted, places)
            for name, predicted in baselines.items()
        },
        "network_weights": dict(zip(NETWORKS, model.weights, strict=True)),
        "flagged_unfamiliar": (prediction.novelty > FLAG_SCORE).mean(),
        "snr_from": "the rows' table" if has(spectra.rows, "snr") else "the scatter",
        "accuracy_by_snr": evaluation.by_snr(model, rows, truth, prediction.predicted, objects, snr, seed),
        "training_curves": {
            name: dict(zip(("step", "loss", "accuracy"), curve.T, strict=True)) for name, curve in curves
        },
        "training_curves_on": "validation" if isinstance(model, ClassHead) else "training",
    }


def _cross_validate(sample: Labelled, n_folds: int, seed: int, fit: Callable[[Array, str], Voting]) -> dict[str, Any]:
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
        **evaluation.subtype_error(truth, pooled.predicted, mk_places(sample.classes)),
        "baselines": {
            name: evaluation.scores(truth, np.concatenate([fold[name] for fold in baselines]), objects)
            for name in baselines[0]
        },
    }
