"""DRAC_TRAIN: train the stellar classifier, and measure it on held-out objects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dracula.classification import evaluation
from dracula.classification.novelty import FLAG_SCORE
from dracula.classification.parameters import DESIGNS, NETWORKS
from dracula.classification.splits import assign_folds, hold_out
from dracula.classification.voting import Prediction, VotingClassifier, fit_classifier
from dracula.core import text
from dracula.core.arrays import Array, chunks, take
from dracula.core.errors import InputError
from dracula.steps import preprocess, stages
from dracula.steps.dataset import Dataset
from dracula.steps.run import Run
from dracula.steps.saved import Saved
from dracula.workspace import paths
from dracula.workspace.atomic import plain, write_json
from dracula.workspace.models import save_model
from dracula.workspace.tables import write_table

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


def main(run: Run) -> None:
    """Train on most objects and test on the rest. The model that is saved is the one that was tested."""
    if stages.reads_spectra(run) and not run.prepared.locate(stages.preprocessing(run), paths.MATRIX).exists():
        preprocess.main(run)
    try:
        stage, data, settings = stages.training(run), Dataset(run), run.config.group("CLASSIFY")
    except InputError as error:
        star = "PREPROCESS_preset was 'supernova'" in str(error)
        raise InputError(f"{error}" + " with PREPROCESS_preset = 'star' in the config" * star) from None
    seed = run.config.seed() if settings.seed is None else settings.seed
    recipe, sample = data.recipe, _labelled(run, data, seed)
    held = hold_out(sample.labels, sample.objects, settings.test_fraction, seed)
    run.terminal.say(
        f"Training on {(~held).sum():,} spectra and testing on {held.sum():,}, of classes {', '.join(sample.classes)}."
    )
    if not data.rows.has("name"):
        run.terminal.say("There are no names, so the split is by row: spectra of one star may fall on both sides.")

    with run.out.publish(stage) as out:
        model = _fit(run, sample, ~held, seed, "Training")
        metrics = _test(run, data, sample, held, model, seed)
        if settings.folds:
            metrics["cross_validation"] = _cross_validate(run, sample, settings.folds, seed)
        metrics = plain(metrics)
        write_json(out.path(paths.METRICS), metrics)
        save_model(
            out.path(paths.CLASSIFIER),
            vars(Saved(model, data.matrix.shape[1], recipe)) | {"classes": sample.classes},
        )
        roles = sample.left_out.copy()
        roles[sample.places] = np.where(held, "test", "train")
        write_table(out.path("class_data/split.csv"), data.identity(np.arange(len(data))).adding(used_for=roles))
        _draw(run, metrics, out)
    run.terminal.table(*score_table(metrics))
    for line in findings(metrics):
        run.terminal.say(line)
    run.terminal.say("Wrote class_data/ and plots/classifier_*.")


def _labelled(run: Run, data: Dataset, seed: int) -> _Sample:
    settings, names = run.config.group("CLASSIFY"), data.rows["label"]
    present = np.unique(names[names != ""]).tolist()
    if not present:
        raise InputError(
            f"{stages.rows_file(run) or run.config.path}: no row has a label; "
            "add a 'label' column, or set KNOWN_LABELS_DATA"
        )
    classes = list(dict.fromkeys(map(str, settings.classes))) if settings.classes else present
    if absent := [name for name in classes if name not in present]:
        raise InputError(
            f"{run.config.place('CLASSIFY_classes')}: no row is labelled {absent[0]!r}; "
            f"the labels are {', '.join(present[:30])}"
        )
    if not 2 <= len(classes) <= _MOST_CLASSES:
        count = f"only one class ({classes[0]})" if len(classes) == 1 else f"{len(classes)} classes"
        raise InputError(
            f"the labels hold {count}; a classifier takes 2 to {_MOST_CLASSES}. Check them and CLASSIFY_classes"
        )
    number = {name: index for index, name in enumerate(classes)}
    labels = np.array([number.get(name, -1) for name in names.tolist()])
    spans = np.concatenate([np.ptp(rows, axis=1) for rows, _ in chunks(data.matrix)])
    left_out = np.zeros(len(data), text.TEXT)
    left_out[spans == 0] = "left out: constant spectrum"
    left_out[~np.isfinite(spans)] = "left out: missing values"
    left_out[labels < 0] = "left out: not in CLASSIFY_classes"
    left_out[names == ""] = "left out: no label"
    share = _MOST_VALUES // data.matrix.shape[1] // len(classes)
    if (left_out == "").sum() > share * len(classes):
        for label in range(len(classes)):
            surplus = np.random.default_rng(seed).permutation(np.flatnonzero((labels == label) & (left_out == "")))[
                share:
            ]
            left_out[surplus] = f"left out: {share:,} rows of each class are drawn"
    for reason, count_left in zip(*np.unique(left_out[left_out != ""], return_counts=True), strict=True):
        run.terminal.say(f"{count_left:,} {reason} (see class_data/split.csv).")

    places = np.flatnonzero(left_out == "")
    labels, objects = labels[places], data.objects[places]
    sizes = np.bincount(labels[np.unique(objects, return_index=True)[1]], minlength=len(classes))
    if sizes.min() < (needed := max(_FEWEST_OBJECTS, settings.folds or 0)):
        raise InputError(
            f"class {classes[sizes.argmin()]!r} is too small to split: it has "
            f"{sizes.min()} of the {needed} objects needed. "
            "Add spectra, or leave it out of CLASSIFY_classes"
        )
    return _Sample(places, take(data.matrix, places), labels, objects, classes, left_out)


def _fit(run: Run, sample: _Sample, chosen: Array, seed: int, title: str) -> VotingClassifier:
    settings = run.config.group("CLASSIFY")
    with run.terminal.progress(title) as progress:
        training = (sample.rows[chosen], sample.labels[chosen], sample.objects[chosen])
        return fit_classifier(*training, DESIGNS[settings.preset], seed, settings.steps, progress)


def _test(run: Run, data: Dataset, sample: _Sample, held: Array, model: VotingClassifier, seed: int) -> dict[str, Any]:
    rows, truth, objects = sample.rows[held], sample.labels[held], sample.objects[held]
    prediction = model.predict(rows)
    baselines = evaluation.baseline_predictions(sample.rows[~held], sample.labels[~held], rows, seed)
    snr = data.rows.numbers("snr")[sample.places[held]] if data.rows.has("snr") else evaluation.measured_snr(rows)
    curves = zip(NETWORKS, model.curves, strict=True)
    return {
        "preset": run.config.group("CLASSIFY").preset,
        "classes": sample.classes,
        "split_by": "name" if data.rows.has("name") else "row",
        "train_spectra": (~held).sum(),
        "test_spectra": held.sum(),
        **evaluation.vote_and_networks(truth, prediction, objects),
        "baselines": {name: evaluation.scores(truth, predicted, objects) for name, predicted in baselines.items()},
        "network_weights": dict(zip(NETWORKS, model.weights, strict=True)),
        "flagged_unfamiliar": (model.novelty.scores(rows) > FLAG_SCORE).mean(),
        "snr_from": "the rows' table" if data.rows.has("snr") else "the scatter",
        "accuracy_by_snr": evaluation.by_snr(model, rows, truth, prediction.predicted, objects, snr, seed),
        "training_curves": {
            name: dict(zip(("step", "loss", "accuracy"), curve.T, strict=True)) for name, curve in curves
        },
        "training_curves_on": "training" if model.views.as_published else "validation",
    }


def _cross_validate(run: Run, sample: _Sample, n_folds: int, seed: int) -> dict[str, Any]:
    folds = assign_folds(sample.labels, sample.objects, n_folds, seed)
    parts, baselines = [], []
    for fold in range(n_folds):
        held = folds == fold
        parts.append(_fit(run, sample, ~held, seed, f"Fold {fold + 1} of {n_folds}").predict(sample.rows[held]))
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


def _draw(run: Run, metrics: dict[str, Any], out: Any) -> None:
    from dracula.plotting.classifier import FIGURES
    from dracula.plotting.style import save

    for name, draw in FIGURES.items():
        save(draw(metrics), out.path(f"plots/classifier_{name}{run.config.settings.PLOT_EXT}"))


def score_table(metrics: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Headings and rows of the held-out scores."""
    scores = {"vote": metrics["vote"], **metrics["networks"]} | {
        f"baseline: {k}": v for k, v in metrics["baselines"].items()
    }
    return ["classifier", "accuracy (95% interval)", "balanced accuracy"], [
        [
            name,
            *(
                "{:.3f} ({:.3f}–{:.3f})".format(score[key], *score[f"{key}_interval"])
                for key in ("accuracy", "balanced_accuracy")
            ),
        ]
        for name, score in scores.items()
    ]


def findings(metrics: dict[str, Any]) -> list[str]:
    """The conclusions, as sentences."""
    verb = "beats" if metrics["vote_beats_best_network"] else "does not beat"
    lines = [f"On the held-out spectra, the vote {verb} its best network ({metrics['best_network']})."]
    if folded := metrics.get("cross_validation"):
        lines.append(
            f"Over {folded['folds']} folds: accuracy {folded['vote']['accuracy']:.3f}, "
            f"balanced {folded['vote']['balanced_accuracy']:.3f}."
        )
    return lines
