"""Train a classifier or a regressor, and measure it on held-out objects beside simpler ones."""

from functools import partial
from typing import Any

import numpy as np

from dracula.core.arrays import Array, Progress, sample_rows
from dracula.core.errors import InputError
from dracula.core.feedback import Feedback
from dracula.data.rows import has, numbers
from dracula.data.stellar_types import mk_places
from dracula.io.replacing import plain
from dracula.predict.feature_extractor import FeatureExtractor
from dracula.predict.heads import ClassHead, NumberHead
from dracula.predict.paper import VotingClassifier, fit_as_published
from dracula.predict.parameters import FLAG_SCORE, LEAST_COVERAGE, MEASURING, NETWORKS, ClassifyParameters
from dracula.predict.predictors import Classifier, Regressor, digests_of
from dracula.predict.training import evaluation
from dracula.predict.training.held_out import LearningTask, Trained, Trial, split_table
from dracula.predict.training.labelled import Labelled, class_warnings, labelled, measured, target_columns
from dracula.prepare.spectrum_set import SpectrumSet

Voting = ClassHead | VotingClassifier


_COMPONENTS = 40  # That the baselines see.
_MOST_IN_A_KERNEL = 2000  # Rows: kernel ridge takes the cube of their number.
_MOST_PLOTTED = 2000  # Held-out rows in metrics.json.


def trained_classifier(spectra: SpectrumSet, settings: ClassifyParameters, feedback: Feedback) -> Trained:
    seed, is_published = settings.seed or 0, settings.preset == "paper"
    sample = labelled(spectra, settings, seed, feedback, 1 if is_published else LEAST_COVERAGE)
    places = mk_places(sample.classes)

    def fit(used: Array, progress: Progress) -> Voting:
        rows, labels, steps = sample.rows[used], sample.labels[used], settings.steps
        if is_published:
            return fit_as_published(rows, labels, seed, steps, progress)
        return ClassHead.fit(rows, labels, sample.objects[used], progress, seed=seed, steps=steps, places=places)

    def trial(voting: Voting, used: Array) -> Trial:
        baselines = evaluation.baseline_predictions(sample.rows[used], sample.labels[used], sample.rows[~used], seed)
        known = {"truth": sample.labels[~used], "objects": sample.objects[~used]}
        found = vars(voting.predict(sample.rows[~used]))
        return known | {name: found[name] for name in ("predicted", "probabilities", "votes", "novelty")} | baselines

    def scores(found: Trial) -> dict[str, Any]:
        truth, predicted = found["truth"], found["predicted"]
        scored = partial(evaluation.scores, truth, objects=found["objects"])
        networks = dict(zip(NETWORKS, map(scored, found["votes"].T), strict=True))
        baselines = {name: found[name] for name in ("linear", "dense_raw_flux")}
        return {
            **evaluation.vote_and_networks(scored(predicted), networks),
            **evaluation.calibration(truth, predicted, found["probabilities"]),
            **evaluation.subtype_error(truth, predicted, places),
            "baselines": {
                name: scored(one) | evaluation.subtype_error(truth, one, places) for name, one in baselines.items()
            },
        }

    task = LearningTask(sample, f"of classes {', '.join(sample.classes)}", fit, trial, scores)
    voting, held, found, metrics = task.run(spectra, settings, feedback)
    rows, has_snr = sample.rows[held], has(spectra.rows, "snr")
    snr = numbers(spectra.rows, "snr")[sample.places[held]] if has_snr else evaluation.measured_snr(rows)
    metrics |= {
        "classes": sample.classes,
        "network_weights": dict(zip(NETWORKS, voting.weights, strict=True)),
        "flagged_unfamiliar": (found["novelty"] > FLAG_SCORE).mean(),
        "snr_from": "the rows' table" if has_snr else "the scatter",
        "accuracy_by_snr": evaluation.by_snr(
            voting, rows, found["truth"], found["predicted"], objects=found["objects"], snr=snr, seed=seed
        ),
        "training_curves": evaluation.training_curves(voting.curves, "accuracy"),
        "training_curves_on": "training" if is_published else "validation",
        "warnings": class_warnings(sample, held, metrics["confusion_matrix"]),
    }
    for warning in metrics["warnings"]:
        feedback.warn(warning)
    (target,) = target_columns(spectra.rows, settings.target)
    trained_on = digests_of(spectra[sample.places[~held]])
    classifier = Classifier(voting, sample.classes, spectra.layout, target, spectra.checked_groups(), trained_on)
    return Trained(classifier, plain(metrics), split_table(spectra, sample, held))


def trained_regressor(spectra: SpectrumSet, settings: ClassifyParameters, feedback: Feedback) -> Trained:
    if settings.preset not in {"default", "vote"} or settings.classes:
        raise InputError("the target is numeric, so leave CLASSIFY_preset and CLASSIFY_classes unset")
    seed = settings.seed or 0
    sample = measured(spectra, settings, seed, feedback)

    def fit(used: Array, progress: Progress) -> NumberHead:
        rows, values = sample.rows[used], sample.labels[used]
        return NumberHead.fit(rows, values, sample.objects[used], progress, seed=seed, steps=settings.steps)

    def trial(head: NumberHead, used: Array) -> Trial:
        found = head.predict(sample.rows[~used])
        answers = {"truth": sample.labels[~used], "vote": found.values, "error": found.errors, "novelty": found.novelty}
        answers |= dict(zip(NETWORKS, found.by_network, strict=True))
        return answers | baselines(sample.rows[used], sample.labels[used], sample.rows[~used])

    subject, strata = f"for {', '.join(sample.classes)}", _rarest_known(sample.labels)
    task = LearningTask(sample, subject, fit, trial, lambda found: {"targets": _by_target(sample, found)}, strata)
    head, held, answers, metrics = task.run(spectra, settings, feedback)
    shown = sample_rows(int(held.sum()), _MOST_PLOTTED)
    metrics |= {
        "flagged_unfamiliar": (answers["novelty"] > FLAG_SCORE).mean(),
        "held_out": {name: answers[name][shown].T for name in ("truth", "vote", "error")},
        "training_curves": evaluation.training_curves(head.curves, "miss"),
        "training_curves_on": "validation",
    }
    trained_on = digests_of(spectra[sample.places[~held]])
    regressor = Regressor(head, sample.classes, spectra.layout, spectra.checked_groups(), trained_on)
    return Trained(regressor, plain(metrics), split_table(spectra, sample, held))


def _rarest_known(values: Array) -> Array:
    """Splits are stratified by this, so that each number has rows on both sides."""
    known = np.isfinite(values)
    return np.asarray(np.where(known, known.sum(axis=0), np.inf).argmin(axis=1))


def baselines(train: Array, values: Array, test: Array) -> dict[str, Array]:
    """Ridge and kernel ridge on 40 components of the flux over its continuum, each tuned on the training rows."""
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import GridSearchCV, KFold

    extractor = FeatureExtractor.fit(train[sample_rows(len(train), _MOST_IN_A_KERNEL)], MEASURING)
    inputs, asked = (
        extractor.scaled(extractor.features_of(extractor.binned(rows)))[:, :_COMPONENTS] for rows in (train, test)
    )
    grid = {"alpha": [1e-3, 1e-2, 1e-1], "gamma": np.array([0.01, 0.04, 0.15, 0.5]) / inputs.var(axis=0).sum()}
    kernel = GridSearchCV(
        KernelRidge(kernel="rbf"), grid, scoring="neg_median_absolute_error", cv=KFold(3, shuffle=True, random_state=0)
    )
    found: dict[str, list[Array]] = {"linear": [], "kernel_ridge": []}
    for column in values.T:
        known = np.flatnonzero(np.isfinite(column))
        known, centre = known[sample_rows(len(known), _MOST_IN_A_KERNEL)], np.nanmedian(column)
        for name, method in zip(found, (RidgeCV(np.geomspace(1e-3, 1e3, 7)), kernel), strict=True):
            found[name].append(centre + method.fit(inputs[known].astype(float), column[known] - centre).predict(asked))
    return {name: np.transpose(columns) for name, columns in found.items()}


def _by_target(sample: Labelled, answers: dict[str, Array]) -> dict[str, Any]:
    def of(number: int, *names: str) -> dict[str, Any]:
        return {name: evaluation.number_scores(answers["truth"][:, number], answers[name][:, number]) for name in names}

    return {
        target: {
            "vote": evaluation.number_scores(*(answers[name][:, number] for name in ("truth", "vote", "error"))),
            "networks": of(number, *NETWORKS),
            "baselines": of(number, "linear", "kernel_ridge"),
        }
        for number, target in enumerate(sample.classes)
    }
