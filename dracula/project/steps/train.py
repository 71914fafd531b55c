"""DRAC_TRAIN: train a classifier, a regressor or a typer, and measure it on held-out objects."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dracula.core.errors import InputError, located
from dracula.project import inputs, paths, sources
from dracula.project.step import Command, Listing, Sources, Step
from dracula.project.steps.preprocess import raw_spectra

if TYPE_CHECKING:
    from astropy.table import Table

    from dracula.project.outputs import Outputs
    from dracula.project.run import Run


def _matrix(run: Run) -> Sources:
    """A classifier's folder needs no DRAC_PREPROCESS the first time."""
    if run.config.reads_spectra and not run.locate(paths.MATRIX).exists():
        run.execute(run.maker(paths.MATRIX))
    return inputs.matrix(run)


def _is_typer(run: Run) -> bool:
    """By default, for a catalogue of supernovae in several groups."""
    config, preset = run.config, run.config.classify.preset
    has_own_labels = config.reads_spectra and not config.settings.KNOWN_LABELS_DATA
    if preset == "typer" and not has_own_labels:
        raise InputError(
            f"{config.place('CLASSIFY_preset')}: a typer learns from raw spectra; "
            "give a CATALOG of them with their labels, and no ORG_DATA or KNOWN_LABELS_DATA"
        )
    if (
        preset != "default"
        or config.classify.target
        or not has_own_labels
        or sources.preset_name(run) not in {"supernova", "transient"}
    ):
        return preset == "typer"
    from dracula.data.rows import texts
    from dracula.data.transient_types import span_several_groups
    from dracula.project import contents

    labels = texts(sources.listing(run).table, "label").tolist() + [one.label for one in contents.annotations(run)]
    return span_several_groups(config.classify.classes or labels)


def _as_observed(run: Run) -> Sources:
    """A typer also takes the spectra that the matrix cannot."""
    if not _is_typer(run):
        return {}
    from dracula.data.rows import texts
    from dracula.project.fingerprints import of_value

    facts = [texts(sources.listing(run).table, name).tolist() for name in ("label", "name", "phase", "mjd", "t_max")]
    own = inputs.given("ANNOTATIONS")(run)
    return {**raw_spectra(run), **own, "the catalogue's labels, names and dates": of_value(facts)}


def _target(run: Run) -> Sources:
    from dracula.predict.training.labelled import target_columns
    from dracula.project import contents

    if (target := run.config.classify.target) is None:
        return inputs.KNOWN_LABELS(run)
    with located(run.config.place("CLASSIFY_target")):
        columns = target_columns(contents.rows(run), target)
    return {f"the column {name}": contents.fingerprint_of_column(run, name) for name in columns}


def _train(run: Run, out: Outputs) -> None:
    from dracula import plots
    from dracula.predict.training.classifier import train_classifier
    from dracula.project import contents

    config, settings = run.config, run.config.classify
    settings = settings.model_copy(update={"seed": config.settings.SEED if settings.seed is None else settings.seed})
    spectra = None if _is_typer(run) else contents.spectra(run)
    with located(config.file("CATALOG") or config.file("ROWS_DATA") or config.path):
        if spectra is None:
            from dracula.identify.reading import Corrections
            from dracula.identify.training.own_spectra import train_on_listing

            out.details["typer"] = True
            how = config.read_options, config.workers, settings, run.terminal
            training = train_on_listing(
                sources.listing(run),
                *how,
                annotations=contents.annotations(run),
                corrections=Corrections.of(config.preprocess),
            )
        else:
            training = train_classifier(spectra, feedback=run.terminal, **settings.model_dump())
    out.model(paths.CLASSIFIER, training.model.classifier)
    out.json(paths.METRICS, training.metrics)
    out.table(paths.SPLIT, training.split)
    out.figures({f"plots/classifier_{name}.{{PLOT}}": one for name, one in plots.classifier_scores(training).items()})
    run.terminal.summary(training)


def _split(run: Run) -> Table:
    from dracula.data.rows import with_columns, without_ids
    from dracula.io.tables import read_table
    from dracula.project import contents

    split = read_table(run.locate(paths.SPLIT), "used_for")
    if run.record(paths.SPLIT)["details"].get("typer"):  # It has only columns that the typer depends on.
        return split
    return with_columns(without_ids(contents.rows(run)), used_for=split["used_for"])


TRAIN = Step(
    "train",
    Command("DRAC_TRAIN", "Train and test a classifier or a regressor, in class_data/."),
    _train,
    inputs=(_matrix, _as_observed, _target, inputs.OBJECTS, inputs.given("WAVELENGTH_DATA")),
    settings=lambda run: (
        run.config.keyed(run.config.classify) | run.config.picked("SEED") | inputs.layout_settings(run)
    ),
    outputs=(paths.CLASSIFIER, paths.METRICS, paths.SPLIT),
    listing=Listing(paths.SPLIT, (inputs.rows,), _split),
    in_all=sources.wants_classifier,
)
