"""DRAC_TYPE: the kind, type, redshift and age of each spectrum, with no config."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from astropy.table import Table

from dracula.core.workers import Workers
from dracula.data.rows import grid_of, stacked, texts
from dracula.identify.sketch import Sketch
from dracula.identify.tables import checked_limits, headings_of, intake_of, main_columns, own_typer, type_spectra
from dracula.identify.words import in_words
from dracula.io.table_writing import write_table_parts
from dracula.prepare.rejections import report_rejections
from dracula.project import commands, paths
from dracula.project.commands import TYPED_PLOTS
from dracula.project.outputs import Outputs
from dracula.project.request import Request, open_model
from dracula.project.run import Run
from dracula.project.step import Step

_SHOWN_ON_SCREEN = 20
_PLOTTING_TASKS = 8
_FEWEST_PLOTS_IN_A_TASK = 3
_REJECTED = "typed/rejected.csv"


def _type(
    run: Run,
    out: Outputs,
    *,
    model: Path | None = None,
    plots: int = TYPED_PLOTS,
    redshift_range: Any = None,
    **flags: Any,
) -> None:

    request, own = Request(run, out, **flags), own_typer(open_model(run, out, model).classifier) if model else None
    limits = checked_limits(redshift_range, flags.get("redshift"), own)
    out.record["settings"] = out.record["settings"] | {"redshift_range": limits}
    spectra = request.spectra(intake_of(own))
    run.release_folder()
    sketches: list[Sketch] = []
    counts: Counter[tuple[str, bool]] = Counter()
    first, rejected = [], []

    def tables() -> Iterator[Table]:
        # Lazily, so that parts are asked for no more sketches once there are enough.
        work = (partial(type_spectra, own=own, limits=limits, n_sketches=plots - len(sketches)) for _ in spectra.parts)
        for table, refused, drawn in spectra.on_workers(work, "Typing"):
            sketches.extend(drawn[: plots - len(sketches)])
            rejected.append(refused)
            if len(table):
                first.extend([table] if counts.total() <= _SHOWN_ON_SCREEN else [])
                counts.update(zip(headings_of(table).tolist(), texts(table, "flag") != "", strict=True))
                yield table

    write_table_parts(out.path(paths.TYPES), tables())
    out.table(_REJECTED, refused := stacked(rejected))
    if counts.total() != 1 or len(refused):
        report_rejections(run.terminal, counts.total(), refused, run.shown(_REJECTED))
    if counts.total() == 1:
        run.terminal.say(f"{first[0]['file'][0]}: " + "\n".join(in_words(first[0][0])))
    elif counts.total() <= _SHOWN_ON_SCREEN:
        run.terminal.table(grid_of(lines := stacked(first), main_columns(lines)))
    else:
        groups = Counter(group for group, _ in counts.elements()).most_common()
        run.terminal.table(
            (("kind or group", "spectra", "of which flagged"), [(*one, counts[one[0], True]) for one in groups])
        )
    tasks = [(one, out.path(paths.plot_of_row("typed", row, one.title))) for row, one in enumerate(sketches)]
    size = max(len(tasks) // _PLOTTING_TASKS, _FEWEST_PLOTS_IN_A_TASK)  # Each task makes one figure, and reuses it.
    batches = [tasks[start : start + size] for start in range(0, len(tasks), size)]
    with run.terminal.progress("Plotting") as progress:
        for done, _ in enumerate(Workers(run.config.workers.n_jobs).map(_draw, batches, len(batches)), 1):
            progress(done / len(batches))
    if 0 < len(sketches) < counts.total():
        run.terminal.say(f"Only the first {len(sketches):,} are plotted; --plots N gives more.")


def _draw(tasks: list[tuple[Sketch, Path]]) -> None:
    from dracula.plots.drawing.series import save_one_of_many
    from dracula.plots.drawing.typed import report

    figure = None
    for sketch, path in tasks:
        save_one_of_many(figure := report(sketch, figure), path)


TYPE = Step(
    "type",
    commands.TYPE,
    _type,
    inputs=(),
    outputs=(paths.TYPES, _REJECTED),
    scope="results",
)
