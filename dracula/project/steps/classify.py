"""DRAC_CLASSIFY: new spectra through a saved classifier or regressor."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from astropy.table import Table

from dracula.data.rows import grid_of, stacked
from dracula.io.table_writing import write_table_parts
from dracula.model import predicted_lines
from dracula.predict.predictors import Predictor
from dracula.prepare.new_spectra import Intake
from dracula.prepare.rejections import report_rejections
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.project import commands, contents, paths
from dracula.project.outputs import Outputs
from dracula.project.request import Request, open_model
from dracula.project.run import Run
from dracula.project.step import Step
from dracula.search.likeness import Exemplars, most_alike_first

_REJECTED = "class_data/rejected.csv"
_LIKE = "class_data/like.csv"
_SHOWN_ON_SCREEN = 10


def _classify(run: Run, out: Outputs, *, model: Path | None = None, like: Any = None, **flags: Any) -> None:
    from dracula.analysis.checking import Tally

    frame = {name: flags[name] for name in ("redshift", "rest_frame") if name in flags}
    examples = like and Request(run, out, inputs=like, **frame, has_folders_model=not model)
    request = Request(run, out, **flags, has_folders_model=not model, wants_labels=True)
    if model:
        predictor = open_model(run, out, model).require_classifier()
    else:
        predictor = contents.model_part(run, paths.CLASSIFIER, check_inputs=False)
    out.details["model"] = run.fingerprints.of(Path(model or run.locate(paths.CLASSIFIER)))
    exemplars = Exemplars.of(examples.spectra(Intake(predictor.intake.layout)).whole()) if examples else None
    spectra = request.spectra(predictor.intake)
    run.release_folder()
    tally, rejected, alike = Tally(predictor), [], []

    def tables() -> Iterator[Table]:
        for table, refused, likeness in spectra.through_network(partial(_answer, predictor, exemplars), "Classifying"):
            rejected.append(refused)
            alike.append(likeness)
            if len(table):
                tally.add(table)
                yield table

    write_table_parts(out.path(paths.PREDICTIONS), tables())
    report_rejections(run.terminal, tally.counts["spectra"], stacked(rejected), run.shown(_REJECTED))
    out.table(_REJECTED, stacked(rejected))
    out.json(paths.SCORES, (check := tally.check()).figures)
    run.terminal.summary(check)
    for warning in check.warnings:
        run.terminal.warn(warning)
    if exemplars:
        out.table(_LIKE, ranking := most_alike_first(stacked(alike)))
        names = [name for name in ("rank", "file", "row", "name", "label", "distance") if name in ranking.colnames]
        run.terminal.table(grid_of(ranking[:_SHOWN_ON_SCREEN], names))


def _answer(predictor: Predictor, exemplars: Exemplars | None, spectra: SpectrumSet) -> tuple[Table, Table, Table]:
    return *predicted_lines(predictor, spectra), exemplars.table(spectra)[0] if exemplars else Table()


CLASSIFY = Step(
    "classify",
    commands.CLASSIFY,
    _classify,
    inputs=(),
    outputs=(paths.PREDICTIONS, _REJECTED, paths.SCORES, _LIKE),
    scope="results",
)
