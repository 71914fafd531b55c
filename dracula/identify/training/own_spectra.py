"""Train a typer on the user's own supernovae, and measure it on held-out objects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.analysis.training import Training
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback
from dracula.core.parameters import checked
from dracula.core.workers import Workers
from dracula.data.annotations import Annotation, annotated
from dracula.data.rows import has, numbers, stacked, with_columns
from dracula.data.spectrum import ReadOptions
from dracula.data.splits import assign_folds, hold_out
from dracula.data.transient_types import UNKNOWN, group_of, is_transient, types_of
from dracula.identify.model import Typer
from dracula.identify.reading import UNCORRECTED, Corrections
from dracula.identify.tables import TypeClassifier
from dracula.identify.training import scores as typer_scores
from dracula.identify.training.augmentation import HOST_MARGIN
from dracula.identify.training.examples import Examples, redshift_errors
from dracula.identify.training.fitting import Plan, fit_typer
from dracula.identify.training.invented import plain_hosts
from dracula.io.replacing import plain
from dracula.io.source import Listing
from dracula.model import Model
from dracula.predict.parameters import ClassifyParameters
from dracula.predict.training.labelled import Labelled, labelled
from dracula.predict.training_digests import digests_of
from dracula.prepare import new_spectra
from dracula.prepare.layout import Layout
from dracula.prepare.sources import PathLike, Sources, listing_of
from dracula.prepare.spectrum_set import SpectrumSet

_STEPS, _MEMBERS, _FEWEST_REDSHIFTS = 1500, 4, 10


def train_typer(
    spectra: Sources | None = None,
    *,
    catalog: PathLike | Table | None = None,
    read_options: Mapping[str, Any] | None = None,
    n_jobs: int = -1,
    feedback: Feedback = QUIET,
    **settings: Any,
) -> Training:
    """Train the design behind `type_supernova` on most objects and test it on the rest, as DRAC_TRAIN does.

    Args:
        spectra: Files, folders, globs, or spectra in memory, as observed. Unset: all in the catalogue.
        catalog: A catalogue's file or table, with each `label` and `redshift`, and any `name` and `phase`.
        read_options: The options of `read_spectra`.
        n_jobs: Worker processes that read the files; -1 for one per core.
        feedback: Where progress is shown. By default, nowhere.
        **settings: The CLASSIFY_ keys without the prefix, but for `preset`.
    """
    chosen, options = checked(ClassifyParameters, settings), ReadOptions(**(read_options or {}))
    if chosen.preset not in {"default", "typer"}:
        raise InputError(f"the preset {chosen.preset!r} is not a typer's; use train_classifier")
    return train_on_listing(listing_of(spectra, catalog, options=options), options, Workers(n_jobs), chosen, feedback)


def train_on_listing(
    listing: Listing,
    options: ReadOptions,
    workers: Workers,
    settings: ClassifyParameters,
    feedback: Feedback,
    *,
    annotations: list[Annotation] | None = None,
    corrections: Corrections = UNCORRECTED,
) -> Training:
    parts = new_spectra.files_in_parts(listing, Layout.of_typer(), options, corrections=corrections)
    spectra = new_spectra.joined(list(workers.map(new_spectra.load, parts, new_spectra.most_workers(parts))))
    spectra.rows = annotated(spectra.rows, annotations) if annotations and len(spectra) else spectra.rows
    seed = settings.seed or 0
    sample = labelled(spectra.unless_empty(), settings, seed, feedback, least_coverage=0)
    examples, held = _examples(spectra, sample), hold_out(sample.labels, sample.objects, settings.test_fraction, seed)
    feedback.say(
        f"Training a typer on {(~held).sum():,} spectra and testing on {held.sum():,}, "
        f"of types {', '.join(examples.types)}."
    )
    if sample.too_small:
        feedback.warn(f"too small to learn, and set aside: {', '.join(sample.too_small)}.")
    if len(spectra.rejected):
        feedback.say(f"{len(spectra.rejected):,} spectra cannot be used; the split lists them.")
    if not has(spectra.rows, "name"):
        feedback.say("There are no names, so the split is by row: spectra of one supernova may fall on both sides.")

    def fit(used: Array, title: str) -> Typer:
        training = examples[used]
        if (count := (training.is_transient & np.isfinite(training.redshift)).sum()) < _FEWEST_REDSHIFTS:
            raise InputError(f"a typer needs {_FEWEST_REDSHIFTS} training spectra with a redshift, and has {count}")
        with feedback.progress(title) as progress:
            plan = Plan(settings.steps or _STEPS, _MEMBERS)
            training = training.with_invented("galaxy", "noise", UNKNOWN)
            return fit_typer(training, plain_hosts(HOST_MARGIN), plan, seed, progress)

    typer = fit(~held, "Training")
    metrics = {
        "preset": "typer",
        "classes": typer.types,
        "split_by": "name" if has(spectra.rows, "name") else "row",
        "train_spectra": (~held).sum(),
        "test_spectra": held.sum(),
        **typer_scores.scores([typer_scores.trial(typer, examples[~held], examples[held], seed)]),
    }
    if settings.folds:
        folds, trials = assign_folds(sample.labels, sample.objects, settings.folds, seed), []
        for fold in range(settings.folds):
            fitted = fit(used := folds != fold, f"Fold {fold + 1} of {settings.folds}")
            trials.append(typer_scores.trial(fitted, examples[used], examples[~used], seed))
        metrics["cross_validation"] = {"folds": settings.folds, **typer_scores.scores(trials)}
    learner = TypeClassifier(typer, digests_of(spectra[sample.places[~held]]))
    return Training(plain(metrics), Model(classifier=learner), _split(spectra, sample, held))


def _examples(spectra: SpectrumSet, sample: Labelled) -> Examples:
    """Each label is a type, spelt as the user has it; but "Ib/c" beside "Ib" and "Ic" only says that it is either."""
    meant = {label: types_of(label) for label in sample.classes}
    exact = {next(iter(chances)) for chances in meant.values() if len(chances) == 1}
    coarse = {
        label
        for label, chances in meant.items()
        if len(chances) > 1 and exact >= {name for name in chances if chances[name] == 1}
    }
    names = {label: label if is_transient(group_of(label)) else next(iter(meant[label])) for label in meant}
    types = list(dict.fromkeys(names[label] for label in sample.classes if label not in coarse))

    def chance(label: str, name: str) -> float:
        if label in coarse and len(types_of(name)) == 1:
            return meant[label].get(next(iter(types_of(name))), 0)
        return names[label] == name

    labels = np.array([[chance(label, name) for name in types] for label in sample.classes], np.float32)[sample.labels]
    rows = spectra.rows[sample.places]
    redshift = np.where(numbers(rows, "rest_frame") == 1, 0, numbers(rows, "redshift"))
    errors = redshift_errors((redshift.round(2) == redshift) & (redshift != 0))
    redshift[(redshift > 1) | np.isin(np.array(types)[labels.argmax(axis=1)], ["star", "noise", UNKNOWN])] = np.nan
    return Examples(sample.rows, redshift, errors, numbers(rows, "phase"), labels, sample.objects, types)


def _split(spectra: SpectrumSet, sample: Labelled, held: Array) -> Table:
    listed = [name for name in ("file", "spectrum", "name", "label", "redshift") if name in spectra.rows.colnames]
    split, rejected = with_columns(spectra.rows[listed], used_for=sample.roles(held)), spectra.rejected.copy()
    rejected["used_for"] = [f"left out: {reason}" for reason in rejected["reason"]]
    rejected.remove_column("reason")
    return stacked([split, rejected]) if len(rejected) else split
