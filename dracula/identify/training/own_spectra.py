"""Train a typer on the user's own supernovae, and measure it on held-out objects."""

from collections.abc import Sequence

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, Progress
from dracula.core.errors import InputError
from dracula.core.feedback import Feedback
from dracula.core.workers import Workers
from dracula.data.annotations import Annotation, annotated
from dracula.data.redshifts import has_two_decimals
from dracula.data.rows import numbers, stacked, with_columns
from dracula.data.transient_types import UNKNOWN, standard_name, types_of
from dracula.identify.grid import GRID
from dracula.identify.model import Typer
from dracula.identify.tables import TyperAsClassifier
from dracula.identify.training import scores
from dracula.identify.training.augmentation import HOST_MARGIN
from dracula.identify.training.examples import TyperExamples, redshift_errors
from dracula.identify.training.fitting import Plan, fit_typer
from dracula.identify.training.invented import plain_hosts
from dracula.io.replacing import plain
from dracula.io.source import Source
from dracula.predict.parameters import ClassifyParameters
from dracula.predict.predictors import digests_of
from dracula.predict.training.held_out import LearningTask, Trained, Trial
from dracula.predict.training.labelled import Labelled, labelled
from dracula.prepare.corrections import UNCORRECTED, Corrections
from dracula.prepare.new_spectra import ModelInput, NewSpectra
from dracula.prepare.spectrum_set import SpectrumSet

_STEPS = 1500  # Of each network, unless CLASSIFY_steps is set.
_MEMBERS = 4  # Networks.
_INVENTED = ("galaxy", "noise", UNKNOWN)  # Simulated, and added to the user's types.
_FEWEST_REDSHIFTS = 10  # Training spectra that must have one.


def trained_typer(
    source: Source,
    workers: Workers,
    settings: ClassifyParameters,
    feedback: Feedback,
    *,
    annotations: Sequence[Annotation] = (),
    corrections: Corrections = UNCORRECTED,
) -> Trained:
    """From the source's spectra as they were observed, with the `annotations` over their labels."""
    spectra = NewSpectra(ModelInput(GRID.layout), workers).add_files(source, corrections=corrections).whole()
    spectra.rows = annotated(spectra.rows, list(annotations)) if annotations and len(spectra) else spectra.rows
    seed = settings.seed or 0
    sample = labelled(spectra.unless_empty(), settings, seed, feedback, least_coverage=0)
    examples = _examples(spectra, sample)
    if sample.too_small:
        feedback.warn(f"too small to learn, and set aside: {', '.join(sample.too_small)}.")
    if len(spectra.rejected):
        feedback.say(f"{len(spectra.rejected):,} spectra cannot be used; the split lists them.")

    def fit(used: Array, progress: Progress) -> Typer:
        training = examples[used]
        if (count := (training.is_transient & np.isfinite(training.redshift)).sum()) < _FEWEST_REDSHIFTS:
            raise InputError(f"a typer needs {_FEWEST_REDSHIFTS} training spectra with a redshift, and has {count}")
        training, plan = training.with_invented(*_INVENTED), Plan(settings.steps or _STEPS, _MEMBERS)
        return fit_typer(training, plain_hosts(HOST_MARGIN), plan, seed, progress)

    def trial(typer: Typer, used: Array) -> Trial:
        return scores.trial(typer, examples[used], examples[~used], seed)

    task = LearningTask(sample, f"for a typer of the types {', '.join(examples.types)}", fit, trial, scores.scores)
    typer, held, _, metrics = task.run(spectra, settings, feedback)
    predictor = TyperAsClassifier(typer, digests_of(spectra[sample.places[~held]]))
    metrics |= {"preset": "typer", "classes": typer.types}
    return Trained(predictor, plain(metrics), _split(spectra, sample, held))


def _examples(spectra: SpectrumSet, sample: Labelled) -> TyperExamples:
    """Each label is a type, spelt as the user has it; but "Ib/c" beside "Ib" and "Ic" only says that it is either."""
    meant = {label: types_of(label) for label in sample.classes}
    exact = {next(iter(chances)) for chances in meant.values() if len(chances) == 1}
    coarse = {
        label
        for label, chances in meant.items()
        if len(chances) > 1 and exact >= {name for name in chances if chances[name] == 1}
    }
    names = {label: name if (name := standard_name(label)) in ("star", *_INVENTED) else label for label in meant}
    types = list(dict.fromkeys(names[label] for label in sample.classes if label not in coarse))

    def chance(label: str, name: str) -> float:
        if label in coarse and len(types_of(name)) == 1:
            return meant[label].get(next(iter(types_of(name))), 0)
        return names[label] == name

    labels = np.array([[chance(label, name) for name in types] for label in sample.classes], np.float32)[sample.labels]
    rows = spectra.rows[sample.places]
    redshift = np.where(numbers(rows, "rest_frame") == 1, 0, numbers(rows, "redshift"))
    errors = redshift_errors(has_two_decimals(redshift))
    of_rows = np.array([standard_name(name) for name in types])[labels.argmax(axis=1)]
    redshift[(redshift > 1) | np.isin(of_rows, ["star", "noise", "quasar", UNKNOWN])] = np.nan
    return TyperExamples(sample.rows, redshift, errors, numbers(rows, "phase"), labels, sample.objects, types)


def _split(spectra: SpectrumSet, sample: Labelled, held: Array) -> Table:
    listed = [name for name in ("file", "spectrum", "name", "label", "redshift") if name in spectra.rows.colnames]
    split, rejected = with_columns(spectra.rows[listed], used_for=sample.roles(held)), spectra.rejected.copy()
    rejected["used_for"] = [f"left out: {reason}" for reason in rejected["reason"]]
    rejected.remove_column("reason")
    return stacked([split, rejected]) if len(rejected) else split
