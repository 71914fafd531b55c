"""DRAC_REPORT: everything on one page."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dracula.project import inputs, paths, sources
from dracula.project.step import Command, Sources, Step

if TYPE_CHECKING:
    from dracula.project.outputs import Outputs
    from dracula.project.run import Run


def _results(run: Run) -> Sources:
    found = {"the rejected spectra": sources.prepared(run, paths.REJECTED), **inputs.rows(run)}
    if sources.wants_clusters(run):
        found |= {**inputs.clusters(run), **inputs.flux(run), "the quality": run.output(paths.QUALITY)}
        found["the outliers"] = run.output(paths.OUTLIERS) if sources.has_reducer(run) else None
    return found | {"the classifier's metrics": run.output(paths.METRICS) if sources.wants_classifier(run) else None}


def _write(run: Run, out: Outputs) -> None:
    from dracula.analysis.quality_summary import Quality
    from dracula.analysis.training_summary import Training
    from dracula.project import contents
    from dracula.project.provenance import versions
    from dracula.report import page, sections

    config = run.config
    rejected = contents.table(run, paths.REJECTED, "reason") if sources.prepared(run, paths.REJECTED) else None
    parts = [sections.of_input(contents.rows(run), rejected, contents.preset(run))]
    fitted = [paths.MATRIX] if config.reads_spectra else []
    if sources.wants_clusters(run):
        model, shown = contents.model(run), contents.drawn_spectra(run)
        warnings = run.record(paths.FEATURES)["details"].get("warnings", ()) if model.reduction else ()
        parts += sections.of_clusters(model, Quality(contents.json(run, paths.QUALITY)), shown, warnings)
        parts += [sections.of_outliers(contents.table(run, paths.OUTLIERS, "outlier_score"))] if model.reduction else []
        fitted += [paths.FEATURES] if model.reduction else []
        fitted += [] if config.has_own_clusters else [paths.LABELS]
    if sources.wants_classifier(run):
        parts.append(sections.of_classifier(Training(contents.json(run, paths.METRICS))))
        fitted.append(paths.CLASSIFIER)
    parts.append(sections.of_settings(config.fit_to_share(), list(filter(None, map(run.record, fitted))), versions()))
    html = page.render(f"DRACULA report: {config.folder.resolve().name}", parts)
    out.path(paths.REPORT).write_text(html, encoding="utf-8", errors="replace")


REPORT = Step(
    "report",
    Command("DRAC_REPORT", "Write report.html, one file that works offline."),
    _write,
    inputs=(_results,),
    settings=lambda run: {"keys": repr(run.config.values)},
    outputs=(paths.REPORT,),
    in_all=lambda run: True,
)
