"""DRAC_TRAIN: train a classifier, a regressor or a typer, and measure it on held-out objects."""

from typing import Any

from astropy.table import Table

from dracula.core.errors import InputError, located
from dracula.data.rows import texts, with_columns, without_ids
from dracula.data.transient_types import span_several_groups
from dracula.io.tables import read_table
from dracula.predict.training.labelled import target_columns
from dracula.prepare.corrections import Corrections
from dracula.project import commands, contents, inputs, paths, sources
from dracula.project.fingerprints import of_value
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Origins, RowTable, Step
from dracula.project.steps.preprocess import raw_spectra


def _matrix(run: Run) -> Origins:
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

    labels = texts(sources.source(run).table, "label").tolist() + [one.label for one in contents.annotations(run)]
    return span_several_groups(config.classify.classes or labels)


def _as_observed(run: Run) -> Origins:
    """A typer also takes the spectra that the matrix cannot."""
    if not _is_typer(run):
        return {}

    facts = [texts(sources.source(run).table, name).tolist() for name in ("label", "name", "phase", "mjd", "t_max")]
    own = inputs.given("ANNOTATIONS")(run)
    return {**raw_spectra(run), **own, "the catalogue's labels, names and dates": of_value(facts)}


def _target(run: Run) -> Origins:

    if (target := run.config.classify.target) is None:
        return inputs.KNOWN_LABELS(run)
    with located(run.config.place("CLASSIFY_target")):
        columns = target_columns(contents.rows(run), target)
    return {f"the column {name}": contents.fingerprint_of_column(run, name) for name in columns}


def _train(run: Run, out: Outputs) -> None:
    from dracula import plots
    from dracula.analysis.training import train_classifier
    from dracula.analysis.training_summary import Training

    config, settings = run.config, run.config.classify
    settings = settings.model_copy(update={"seed": config.settings.SEED if settings.seed is None else settings.seed})
    spectra = None if _is_typer(run) else contents.spectra(run)
    with located(config.file("CATALOG") or config.file("ROWS_DATA") or config.path):
        if spectra is None:
            from dracula.identify.training.own_spectra import trained_typer

            out.details["typer"] = True
            own: dict[str, Any] = {
                "annotations": contents.annotations(run),
                "corrections": Corrections.of(config.preprocess),
            }
            training = Training.of(trained_typer(sources.source(run), config.workers, settings, run.terminal, **own))
        else:
            training = train_classifier(spectra, feedback=run.terminal, **settings.model_dump())
    out.model(paths.CLASSIFIER, training.model.classifier)
    out.json(paths.METRICS, training.metrics)
    out.table(paths.SPLIT, training.split)
    out.figures({f"plots/classifier_{name}.{{PLOT}}": one for name, one in plots.classifier_scores(training).items()})
    run.terminal.summary(training)


def _split(run: Run) -> Table:

    split = read_table(run.locate(paths.SPLIT), "used_for")
    if run.record(paths.SPLIT)["details"].get("typer"):  # It has only columns that the typer depends on.
        return split
    return with_columns(without_ids(contents.rows(run)), used_for=split["used_for"])


TRAIN = Step(
    "train",
    commands.TRAIN,
    _train,
    inputs=(_matrix, _as_observed, _target, inputs.OBJECTS, inputs.given("WAVELENGTH_DATA")),
    settings=lambda run: (
        run.config.keyed(run.config.classify) | run.config.picked("SEED") | inputs.layout_settings(run)
    ),
    outputs=(paths.CLASSIFIER, paths.METRICS, paths.SPLIT),
    row_table=RowTable(paths.SPLIT, (inputs.rows,), _split),
    in_all=sources.wants_classifier,
)
