"""Train a classifier, and measure it on held-out objects beside simpler ones."""

from functools import partial
from typing import Any

from dracula.core.arrays import Array, Progress
from dracula.core.feedback import Feedback
from dracula.data.rows import has, numbers
from dracula.data.stellar_types import mk_places
from dracula.io.replacing import plain
from dracula.predict.heads import ClassHead
from dracula.predict.paper.voting import VotingClassifier, fit_as_published
from dracula.predict.parameters import FLAG_SCORE, LEAST_COVERAGE, NETWORKS, ClassifyParameters
from dracula.predict.predictors import Classifier
from dracula.predict.training import evaluation
from dracula.predict.training.held_out import LearningTask, Trained, Trial, split_table
from dracula.predict.training.labelled import class_warnings, labelled, target_columns
from dracula.predict.training_digests import digests_of
from dracula.prepare.spectrum_set import SpectrumSet

Voting = ClassHead | VotingClassifier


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
