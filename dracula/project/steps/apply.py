"""DRAC_APPLY: new spectra through a saved model, with no refit."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from dracula.project import paths
from dracula.project.step import OUT, Command, Step, between, flag, switch
from dracula.project.steps.clustering import whole_model

if TYPE_CHECKING:
    from dracula.model import Model
    from dracula.prepare.spectrum_set import SpectrumSet
    from dracula.project.outputs import Outputs
    from dracula.project.run import Run


_SHOWN_ON_SCREEN = 20
_PART_ROWS = 200_000
_APPLY_REJECTED = "applied/rejected.csv"
_APPLIED_SPECTRA = "applied/spectra.csv"
INPUT = (
    flag("inputs", nargs="*", metavar="INPUT", help="spectrum files or folders"),
    flag("--model", type=Path, metavar="FILE", help="a model from DRAC_EXPORT; no config is then needed"),
    flag("--catalog", metavar="FILE", help="a catalogue of the files, with their redshifts"),
    flag("--matrix", metavar="FILE", help="a ready matrix on the model's grid"),
    flag("--rows", metavar="FILE", help="a table with a line for each row of that matrix"),
    flag("--redshift", type=between(-0.02, 15), metavar="Z", help="the redshift of every input"),
    switch("--rest-frame", help="the inputs are already in the rest frame"),
    OUT,
)


def _apply(run: Run, out: Outputs, *, model: Path | None = None, plots: int = 50, **flags: Any) -> None:
    from dataclasses import replace
    from functools import partial

    from dracula.data.rows import texts
    from dracula.io.tables import write_table_parts
    from dracula.prepare.describing import count_fitted, report_rejections
    from dracula.project.request import Request, folder_matrix, open_model
    from dracula.search import placing

    request = Request(run, out, **flags, has_folders_model=not model)
    found = open_model(run, out, model) if model else whole_model(run)
    reduction = found.require_reduction()
    out.details["model"] = run.fingerprints.of(Path(model or run.locate(paths.WHOLE_MODEL)))
    work = partial(placing.reduce_new, reduction, found.outlier_scale, found.scatter, plots)
    parts = request.parts(
        reduction.layout,
        takes_gaps=reduction.reducer.weighted,
        needs_errors=reduction.uses_errors,
        groups=found.supernova_groups,
    )
    run.release_folder()
    if found.is_by_object:
        _apply_to_objects(run, out, found, list(request.process(parts, replace, "Reading")), plots)
        return
    reduced = placing.gathered(request.process(parts, work, "Applying"), plots)
    report_rejections(run.terminal, count := len(reduced.rows), reduced.rejected, run.shown(_APPLY_REJECTED))
    if request.fit_redshift:
        run.terminal.say(f"  {count_fitted(reduced.rows):,} have a fitted redshift, marked so and with its error.")
    lines = partial(placing.applied_table, reduction, found.grouping, reduced)
    first, flags_given = lines(slice(_SHOWN_ON_SCREEN)), []

    def tables() -> Any:
        for start in range(0, count, _PART_ROWS):
            yield (table := lines(slice(start, start + _PART_ROWS)))
            flags_given.append((texts(table, "flag") != "").sum() if found.grouping else 0)

    write_table_parts(out.path(paths.APPLIED), first.colnames, tables())
    out.table(_APPLY_REJECTED, reduced.rejected)
    if reduced.strangest:
        from dracula.plots.flux import applied_row

        if not (model or reduction.reducer.reconstructs):
            found.training_matrix = folder_matrix(run)
        for (row, values), line in zip(reduced.strangest.items(), lines(list(reduced.strangest)), strict=True):
            out.figures({paths.plot_of_row("applied", row, line["file"]): applied_row(found, line, values)})
    run.terminal.table(placing.overview(first))
    some = f" Only the {len(reduced.strangest)} strangest are plotted." if 0 < len(reduced.strangest) < count else ""
    run.terminal.say(f"{sum(flags_given):,} of {count:,} flagged.{some}")


def _apply_to_objects(run: Run, out: Outputs, model: Model, parts: list[SpectrumSet], plots: int) -> None:
    from dracula.data.rows import texts, without_ids
    from dracula.embed.evolution.new_objects import place_objects
    from dracula.plots.evolution import placed_object
    from dracula.prepare.describing import report_rejections
    from dracula.prepare.new_spectra import joined
    from dracula.search.placing import overview

    found = place_objects(model.require_reduction(), model.grouping, model.outlier_scale, joined(parts))
    report_rejections(run.terminal, len(found.spectra), found.rejected, run.shown(_APPLY_REJECTED))
    out.table(paths.APPLIED, found.table)
    out.table(_APPLIED_SPECTRA, without_ids(found.spectra.rows))
    out.table(_APPLY_REJECTED, found.rejected)
    for line in (-found.strangeness).argsort(kind="stable")[:plots].tolist():
        name = paths.plot_of_row("applied", line, f"{found.table['name'][line]}.")
        out.figures({name: placed_object(model, found, line)})
    run.terminal.table(overview(found.table[:_SHOWN_ON_SCREEN]))
    flagged = (texts(found.table, "flag") != "").sum() if model.grouping else 0
    some = f" Only the {plots} strangest are plotted." if 0 < plots < len(found.table) else ""
    run.terminal.say(f"{flagged:,} of {len(found.table):,} objects flagged.{some}")


APPLY = Step(
    "apply",
    Command(
        "DRAC_APPLY",
        "Put new spectra through the saved preprocessing, reducer and clusters, in applied/.",
        (
            *INPUT,
            switch("--fit-redshift", help="fit the redshift of supernovae that have none"),
            flag("--name", help="the object that every input is of"),
            flag("--errors", metavar="FILE", help="the σ of that matrix"),
            flag("--phase", type=between(-1e4, 1e4), metavar="DAYS", help="the phase of every input, if it is known"),
            flag(
                "--plots", type=between(0, 1e9, int), default=50, metavar="N", help="plot the N strangest (default: 50)"
            ),
        ),
        uses_models_only=True,
    ),
    _apply,
    inputs=(),
    outputs=(paths.APPLIED, _APPLY_REJECTED, _APPLIED_SPECTRA),
    scope="results",
)
