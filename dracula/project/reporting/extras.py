"""The sections on results that the config need not call for. One that is out of date is named, and left out."""

from collections.abc import Callable
from json import loads

from astropy.table import Table

from dracula.analysis.checking import Check
from dracula.core.errors import InputError
from dracula.io.tables import read_table
from dracula.plots.results import residual_curves_of, sweep_curves
from dracula.project import contents, paths
from dracula.project.run import Run
from dracula.project.steps import som
from dracula.project.steps.comparison import sweep_of
from dracula.report import results
from dracula.report.page import Section, as_png

_MOST_LISTED_BYTES = 20_000_000


def sections_of(run: Run) -> list[Section]:
    makers: dict[str, Callable[[Run], Section | None]] = {
        paths.PREDICTIONS: _of_predictions,
        paths.APPLIED: _of_applied,
        paths.TYPES: lambda run: results.of_typing(contents.rows(run), _listed(run, paths.TYPES, "group")),
        paths.SOM_INDEX: _of_map,
        paths.RESIDUALS: _of_reconstruction,
        paths.COMPARISON_RESULTS: _of_sweep,
    }
    found, left_out = [], []
    for output, make in makers.items():
        if not run.locate(output).exists():
            found += [results.of_typing(contents.rows(run), None)] if output == paths.TYPES else []
            continue
        try:
            found.append(make(run))
        except _TooLong:
            left_out.append(f"{output} is too long to show.")
        except InputError:  # Its message may hold the paths of the user's files.
            command = run.maker(output).command.name.removesuffix("_RUN")
            left_out.append(
                f"{output} was edited, or made from other data, settings or models than this report. Run {command} "
                "again, and then DRAC_REPORT with the same settings."
            )
    return [*filter(None, found), *([Section("Not shown", text=left_out)] if left_out else [])]


class _TooLong(Exception):
    """A table of new spectra that would take long to read."""


def _listed(run: Run, output: str, heading: str) -> Table:
    if (path := run.locate(output)).stat().st_size > _MOST_LISTED_BYTES:
        raise _TooLong
    return read_table(path, heading)


def _require_made_by(run: Run, output: str, model: str) -> None:
    """Refuse answers for new spectra that came from another model than the folder's present one."""
    used = run.record(output).get("details", {}).get("model")
    if not (run.is_ours(output) and used and used == run.fingerprints.of(run.locate(model))):
        raise InputError(f"{output} is of another model")


def _of_applied(run: Run) -> Section:
    run.output(paths.WHOLE_MODEL)
    _require_made_by(run, paths.APPLIED, paths.WHOLE_MODEL)
    return results.of_applied(_listed(run, paths.APPLIED, "feature_1"))


def _of_predictions(run: Run) -> Section:
    _require_made_by(run, paths.SCORES, paths.CLASSIFIER)
    is_short = run.locate(paths.PREDICTIONS).stat().st_size <= _MOST_LISTED_BYTES
    check = Check(loads(run.locate(paths.SCORES).read_bytes()))
    return results.of_predictions(check, _listed(run, paths.PREDICTIONS, "flag") if is_short else None)


def _of_map(run: Run) -> Section:
    mapping = som.run_for_map(run)
    images = {
        title: as_png(one) for title, one in zip(("The cells", "Their distances"), som.figures(mapping), strict=True)
    }
    return results.of_map(contents.json(mapping, paths.SOM_QUALITY), images)


def _of_reconstruction(run: Run) -> Section:
    table = contents.table(run, paths.RESIDUALS, "residual")
    figure = residual_curves_of(table, run.record(paths.RESIDUALS)["details"]["split"])
    return results.of_reconstruction(table, {"The residual against the number of features": as_png(figure)})


def _of_sweep(run: Run) -> Section:
    sweep = sweep_of(run, contents.json(run, paths.COMPARISON_RESULTS))
    return results.of_sweep(sweep, {"Each index": as_png(sweep_curves(sweep, sweep.count_key))})
