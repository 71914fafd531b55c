"""DRAC_TRAIN: train the stellar classifier, and measure it on held-out objects."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dracula.core.errors import located
from dracula.project import inputs, paths, sources
from dracula.project.step import Command, Listing, Sources, Step

if TYPE_CHECKING:
    from astropy.table import Table

    from dracula.project.outputs import Outputs
    from dracula.project.run import Run


def _matrix(run: Run) -> Sources:
    """A classifier's folder needs no DRAC_PREPROCESS the first time."""
    if run.config.reads_spectra and not run.locate(paths.MATRIX).exists():
        run.execute(run.maker(paths.MATRIX))
    return inputs.matrix(run)


def _train(run: Run, out: Outputs) -> None:
    from dracula import plots
    from dracula.analysis.training import train_classifier
    from dracula.project import contents

    config, spectra = run.config, contents.spectra(run)
    seed = config.settings.SEED if config.classify.seed is None else config.classify.seed
    with located(config.file("CATALOG") or config.file("ROWS_DATA") or config.path):
        training = train_classifier(spectra, feedback=run.terminal, **config.classify.model_dump() | {"seed": seed})
    out.model(paths.CLASSIFIER, training.model.classifier)
    out.json(paths.METRICS, training.metrics)
    out.table(paths.SPLIT, training.split)
    out.figures({f"plots/classifier_{name}.{{PLOT}}": one for name, one in plots.classifier_scores(training).items()})
    run.terminal.summary(training)


def _split(run: Run) -> Table:
    from dracula.data.rows import with_columns, without_ids
    from dracula.io.tables import read_table
    from dracula.project import contents

    return with_columns(
        without_ids(contents.rows(run)), used_for=read_table(run.locate(paths.SPLIT), "used_for")["used_for"]
    )


TRAIN = Step(
    "train",
    Command("DRAC_TRAIN", "Train and test the stellar classifier, in class_data/."),
    _train,
    inputs=(_matrix, inputs.KNOWN_LABELS, inputs.OBJECTS, inputs.given("WAVELENGTH_DATA")),
    settings=lambda run: (
        run.config.keyed(run.config.classify) | run.config.picked("SEED") | inputs.layout_settings(run)
    ),
    outputs=(paths.CLASSIFIER, paths.METRICS, paths.SPLIT),
    listing=Listing(paths.SPLIT, (inputs.rows,), _split),
    in_all=sources.wants_classifier,
)
