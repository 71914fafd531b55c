"""Train a regressor, and measure it on held-out objects beside simpler ones."""

from typing import Any

import numpy as np

from dracula.analysis.training import Training
from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.feedback import Feedback
from dracula.data.rows import has, with_columns, without_ids
from dracula.data.splits import assign_folds, hold_out
from dracula.identify.tables import groups_of
from dracula.io.replacing import plain
from dracula.model import Model
from dracula.predict.feature_extractor import FeatureExtractor
from dracula.predict.heads import NumberHead
from dracula.predict.parameters import FLAG_SCORE, MEASURING, NETWORKS, ClassifyParameters
from dracula.predict.predictors import Regressor
from dracula.predict.training.labelled import Labelled, measured
from dracula.predict.training_digests import digests_of
from dracula.prepare.spectrum_set import SpectrumSet

_COMPONENTS, _MOST_IN_A_KERNEL, _MOST_PLOTTED = 40, 2000, 2000


def train_regressor(spectra: SpectrumSet, settings: ClassifyParameters, feedback: Feedback) -> Training:
    if settings.preset not in {"default", "vote"} or settings.classes:
        raise InputError("the target is numeric, so leave CLASSIFY_preset and CLASSIFY_classes unset")
    seed = settings.seed or 0
    sample = measured(spectra, settings, seed, feedback)
    held = hold_out(_rarest_known(sample.labels), sample.objects, settings.test_fraction, seed)
    feedback.say(
        f"Training on {(~held).sum():,} spectra and testing on {held.sum():,}, for {', '.join(sample.classes)}."
    )

    def trial(used: Array, title: str) -> tuple[NumberHead, dict[str, Array]]:
        with feedback.progress(title) as progress:
            head = NumberHead.fit(
                sample.rows[used], sample.labels[used], sample.objects[used], seed, settings.steps, progress
            )
        found = head.predict(sample.rows[~used])
        answers = {"truth": sample.labels[~used], "vote": found.values, "error": found.errors, "novelty": found.novelty}
        answers |= dict(zip(NETWORKS, found.by_network, strict=True))
        return head, answers | baselines(sample.rows[used], sample.labels[used], sample.rows[~used])

    head, answers = trial(~held, "Training")
    shown, curves = sample_rows(int(held.sum()), _MOST_PLOTTED), zip(NETWORKS, head.curves, strict=True)
    metrics = {
        "preset": settings.preset,
        "split_by": "name" if has(spectra.rows, "name") else "row",
        "train_spectra": (~held).sum(),
        "test_spectra": held.sum(),
        "targets": _by_target(sample, answers),
        "flagged_unfamiliar": (answers["novelty"] > FLAG_SCORE).mean(),
        "held_out": {name: answers[name][shown].T for name in ("truth", "vote", "error")},
        "training_curves": {name: dict(zip(("step", "loss", "miss"), curve.T, strict=True)) for name, curve in curves},
        "training_curves_on": "validation",
    }
    if settings.folds:
        folds = assign_folds(_rarest_known(sample.labels), sample.objects, settings.folds, seed)
        parts = [trial(folds != fold, f"Fold {fold + 1} of {settings.folds}")[1] for fold in np.unique(folds)]
        pooled = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        metrics["cross_validation"] = {"folds": settings.folds, "targets": _by_target(sample, pooled)}
    trained_on = digests_of(spectra[sample.places[~held]])
    model = Model(classifier=Regressor(head, sample.classes, spectra.layout, groups_of(spectra), trained_on))
    return Training(plain(metrics), model, with_columns(without_ids(spectra.rows), used_for=sample.roles(held)))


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


def scores(truth: Array, values: Array, errors: Array | None = None) -> dict[str, Any]:
    """Of one number, over the rows where it is known."""
    misses = (values - truth)[known := np.isfinite(truth)]
    if not known.any():
        return {"spectra": 0}
    found = {"spectra": known.sum(), "median_error": np.median(np.abs(misses)), "rms": np.sqrt((misses**2).mean())}
    found["bias"] = np.median(misses)
    return found | ({} if errors is None else {"within_error": (np.abs(misses) <= errors[known]).mean()})


def _by_target(sample: Labelled, answers: dict[str, Array]) -> dict[str, Any]:
    def of(number: int, *names: str) -> dict[str, Any]:
        return {name: scores(answers["truth"][:, number], answers[name][:, number]) for name in names}

    return {
        target: {
            "vote": scores(*(answers[name][:, number] for name in ("truth", "vote", "error"))),
            "networks": of(number, *NETWORKS),
            "baselines": of(number, "linear", "kernel_ridge"),
        }
        for number, target in enumerate(sample.classes)
    }
