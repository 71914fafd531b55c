"""DRAC_APPLY: new spectra through a saved model, with no refit."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from astropy.table import Table

from dracula.data.rows import texts
from dracula.io.table_writing import write_table_parts
from dracula.model import Model, applied_lines, model_file, place
from dracula.prepare.describing import count_fitted
from dracula.prepare.rejections import report_rejections
from dracula.project import commands, paths
from dracula.project.commands import APPLIED_PLOTS
from dracula.project.outputs import Outputs
from dracula.project.request import Request, folder_matrix, open_model
from dracula.project.run import Run
from dracula.project.step import Step
from dracula.project.steps.clustering import whole_model
from dracula.search.placing import Placement, overview

_SHOWN_ON_SCREEN = 20
_PART_ROWS = 200_000
_APPLY_REJECTED = "applied/rejected.csv"
_APPLIED_SPECTRA = "applied/spectra.csv"


def _apply(run: Run, out: Outputs, *, model: Path | None = None, plots: int = APPLIED_PLOTS, **flags: Any) -> None:
    request = Request(run, out, **flags, has_folders_model=not model)
    found = open_model(run, out, model) if model else whole_model(run)
    reduction = found.require_reduction()
    out.details["model"] = run.fingerprints.of(model_file(model) if model else run.locate(paths.WHOLE_MODEL))
    spectra = request.spectra(found.model_input, needs_errors=reduction.uses_errors)
    run.release_folder()
    placed = place(found, spectra, plots)
    flagged = []
    used = placed.of_spectra or placed.rows
    count = len(placed.rows)
    report_rejections(run.terminal, len(used), placed.rejected, run.shown(_APPLY_REJECTED))
    if request.fit_redshift or (found.is_atlas and count_fitted(used)):
        run.terminal.say(f"  {count_fitted(used):,} have a fitted redshift, marked so and with its error.")

    def tables() -> Iterator[Table]:
        for start in range(0, count, _PART_ROWS):
            yield (table := applied_lines(found, placed, slice(start, start + _PART_ROWS)))
            flagged.append((texts(table, "flag") != "").sum() if found.grouping else 0)

    write_table_parts(out.path(paths.APPLIED), tables())
    out.table(_APPLY_REJECTED, placed.rejected)
    if placed.of_spectra:
        out.table(_APPLIED_SPECTRA, placed.of_spectra)
    if placed.strangest:
        if not (model or reduction.reducer.reconstructs):
            found.training_matrix = folder_matrix(run)
        _plot(out, found, placed)
    run.terminal.table(overview(applied_lines(found, placed, slice(_SHOWN_ON_SCREEN))))
    some = f" Only the {len(placed.strangest)} strangest are plotted." if 0 < len(placed.strangest) < count else ""
    run.terminal.say(f"{sum(flagged):,} of {count:,}{' objects' if placed.of_spectra else ''} flagged.{some}")


def _plot(out: Outputs, model: Model, placed: Placement) -> None:
    from dracula.plots.evolution import placed_object
    from dracula.plots.flux import applied_row

    lines = applied_lines(model, placed, list(placed.strangest))
    for (row, (matrix, phases)), line in zip(placed.strangest.items(), lines, strict=True):
        if placed.of_spectra:
            name = f"{line['name']}."
            figure = placed_object(model, line, matrix, phases)
        else:
            name = line["file"]
            figure = applied_row(model, line, matrix[0])
        out.figures({paths.plot_of_row("applied", row, name): figure})


APPLY = Step(
    "apply",
    commands.APPLY,
    _apply,
    inputs=(),
    outputs=(paths.APPLIED, _APPLY_REJECTED, _APPLIED_SPECTRA),
    scope="results",
)
