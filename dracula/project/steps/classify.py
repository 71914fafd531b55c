"""DRAC_CLASSIFY: new spectra through a saved classifier or regressor."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from dracula.project import paths
from dracula.project.step import Command, Step, flag
from dracula.project.steps.apply import INPUT

if TYPE_CHECKING:
    from astropy.table import Table

    from dracula.prepare.spectrum_set import SpectrumSet
    from dracula.project.outputs import Outputs
    from dracula.project.run import Run
    from dracula.search.likeness import Examples

_REJECTED, _LIKE = "class_data/rejected.csv", "class_data/like.csv"
_SHOWN_ON_SCREEN = 10


def _classify(run: Run, out: Outputs, *, model: Path | None = None, like: Any = None, **flags: Any) -> None:
    from functools import partial

    from dracula.analysis.checking import check_predictions
    from dracula.data.rows import grid_of, stacked
    from dracula.model import Model
    from dracula.prepare import new_spectra
    from dracula.prepare.describing import report_rejections
    from dracula.project import contents
    from dracula.project.request import Request, open_model
    from dracula.search import likeness

    given = like and Request(
        run,
        out,
        like,
        redshift=flags.get("redshift"),
        rest_frame=bool(flags.get("rest_frame")),
        has_folders_model=not model,
    )
    request = Request(run, out, **flags, has_folders_model=not model, wants_labels=True)
    found = (
        open_model(run, out, model)
        if model
        else Model(classifier=contents.model_part(run, paths.CLASSIFIER, check_inputs=False))
    )
    learner = found.require_classifier()
    out.details["model"] = run.fingerprints.of(Path(model or run.locate(paths.CLASSIFIER)))
    loaded = [part.load() for part in given.parts(learner.layout, takes_gaps=True)] if given else []
    examples = likeness.Examples.of(new_spectra.joined(loaded)) if loaded else None
    parts = request.parts(learner.layout, takes_gaps=learner.takes_gaps, groups=learner.supernova_groups)
    run.release_folder()
    tables, rejected, alike = zip(
        *request.process(parts, partial(_answer, learner, examples), "Classifying"), strict=True
    )
    table = stacked([one for one in tables if len(one)])
    report_rejections(run.terminal, len(table), stacked(rejected), run.shown(_REJECTED))
    out.table(paths.PREDICTIONS, table)
    out.table(_REJECTED, stacked(rejected))
    out.json(paths.SCORES, (check := check_predictions(found, table)).figures)
    run.terminal.summary(check)
    for warning in check.warnings:
        run.terminal.warn(warning)
    if examples:
        out.table(_LIKE, ranking := likeness.ranked(stacked([one for one in alike if len(one)])))
        names = [name for name in ("rank", "file", "row", "name", "label", "distance") if name in ranking.colnames]
        run.terminal.table(grid_of(ranking[:_SHOWN_ON_SCREEN], names))


def _answer(learner: Any, examples: Examples | None, spectra: SpectrumSet) -> tuple[Table, Table, Table | None]:
    table, rejected = learner.predict(spectra)
    return table, rejected, examples.table(spectra) if examples else None


CLASSIFY = Step(
    "classify",
    Command(
        "DRAC_CLASSIFY",
        "Classify or measure new spectra, in class_data/predictions.csv.",
        (
            *INPUT,
            flag("--like", nargs="+", metavar="FILE", help="also rank the input by likeness to these, in like.csv"),
        ),
        uses_models_only=True,
    ),
    _classify,
    inputs=(),
    outputs=(paths.PREDICTIONS, _REJECTED, paths.SCORES, _LIKE),
    scope="results",
)
