"""DRAC_CLASSIFY: new spectra through a saved classifier or regressor; and the search for spectra like some examples."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from astropy.table import Table

from dracula.data.rows import stacked
from dracula.io.table_writing import write_table_parts
from dracula.model import predicted_lines
from dracula.predict.predictors import Predictor
from dracula.prepare.new_spectra import NewSpectra
from dracula.prepare.rejections import report_rejections
from dracula.project import commands, contents, paths
from dracula.project.outputs import Outputs
from dracula.project.request import Request, open_model
from dracula.project.run import Run
from dracula.project.searching import planned_search, show_ranking
from dracula.project.step import Step

_REJECTED = "class_data/rejected.csv"
_LIKE = "class_data/like.csv"


def _classify(
    run: Run, out: Outputs, *, model: Path | None = None, like: Any = None, unlike: Any = None, **flags: Any
) -> None:
    given = open_model(run, out, model) if model else None
    has_input = any(flags.get(name) for name in ("inputs", "catalog", "matrix"))
    search = planned_search(run, out, given, (like, unlike), flags) if like or unlike else None
    has_classifier = given.classifier if given else run.record(paths.CLASSIFIER)
    if classifies := not search or bool(has_classifier and has_input):
        request = Request(run, out, **flags, has_folders_model=not model, wants_labels=True)
        predictor = (
            given.require_classifier() if given else contents.model_part(run, paths.CLASSIFIER, check_inputs=False)
        )
        out.details["model"] = run.fingerprints.of(Path(model or run.locate(paths.CLASSIFIER)))
        spectra = request.spectra(predictor.intake)
    run.release_folder()
    if classifies:
        _predict(run, out, predictor, spectra)
    if search:
        ranking, rejected = search()
        if has_input and not classifies:
            report_rejections(run.terminal, len(ranking), rejected, run.shown(_REJECTED))
            out.table(_REJECTED, rejected)
        out.table(_LIKE, ranking)
        show_ranking(run, ranking)


def _predict(run: Run, out: Outputs, predictor: Predictor, spectra: NewSpectra) -> None:
    from dracula.analysis.checking import Tally

    tally = Tally(predictor)
    rejected: list[Table] = []

    def tables() -> Iterator[Table]:
        for table in predicted_lines(predictor, spectra, rejected, out.path(paths.PREDICTIONS).parent):
            tally.add(table)
            yield table

    write_table_parts(out.path(paths.PREDICTIONS), tables())
    report_rejections(run.terminal, tally.counts["spectra"], stacked(rejected), run.shown(_REJECTED))
    out.table(_REJECTED, stacked(rejected))
    out.json(paths.SCORES, (check := tally.check()).figures)
    run.terminal.summary(check)
    for warning in check.warnings:
        run.terminal.warn(warning)


CLASSIFY = Step(
    "classify",
    commands.CLASSIFY,
    _classify,
    inputs=(),
    outputs=(paths.PREDICTIONS, _REJECTED, paths.SCORES, _LIKE),
    scope="results",
)
