"""DRAC_REPORT: everything on one page."""

from dracula.core.private_paths import PrivatePaths
from dracula.data.rows import texts
from dracula.project import commands, contents, inputs, paths, sources
from dracula.project.outputs import Outputs
from dracula.project.run import Run
from dracula.project.step import Origins, Step

_OPTIONAL = (
    *(paths.TYPES, paths.APPLIED, paths.PREDICTIONS, paths.SCORES),
    *(paths.SOM_INDEX, paths.RESIDUALS, paths.COMPARISON_RESULTS),
)


def _results(run: Run) -> Origins:
    found = {"the rejected spectra": sources.prepared(run, paths.REJECTED), **inputs.rows(run), **inputs.flux(run)}
    if sources.wants_clusters(run):
        found |= {**inputs.clusters(run), **inputs.binned(run), "the quality": run.output(paths.QUALITY)}
        found["the outliers"] = run.output(paths.OUTLIERS) if sources.has_reducer(run) else None
        found["the tables"] = run.output(paths.SPECTRA_TABLE)
    found["the classifier's metrics"] = run.output(paths.METRICS) if sources.wants_classifier(run) else None
    return found | {name: path for name in _OPTIONAL if (path := run.locate(name)).exists()}


def _write(run: Run, out: Outputs) -> None:
    from dracula.project.reporting.sections import sections_of
    from dracula.report import page

    private = PrivatePaths(texts(contents.rows(run), "spectrum_id").tolist())
    html = page.render(f"DRACULA report: {run.config.folder.resolve().name}", sections_of(run), private)
    out.path(paths.REPORT).write_text(html, encoding="utf-8", errors="replace")


REPORT = Step(
    "report",
    commands.REPORT,
    _write,
    inputs=(_results,),
    settings=lambda run: {"keys": repr(run.config.values)},
    outputs=(paths.REPORT,),
    in_all=lambda run: True,
)
