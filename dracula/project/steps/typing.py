"""DRAC_TYPE: the type, redshift and age of each spectrum, with no config."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from dracula.project import paths
from dracula.project.step import OUT, Command, Step, between, flag, switch

if TYPE_CHECKING:
    from collections.abc import Iterator

    from astropy.table import Table

    from dracula.identify.sketch import Sketch
    from dracula.project.outputs import Outputs
    from dracula.project.run import Run

_PLOTS, _SHOWN_ON_SCREEN, _PLOTS_PER_WORKER = 200, 20, 3
_REJECTED = "typed/rejected.csv"


def _type(
    run: Run, out: Outputs, *, model: Path | None = None, plots: int = _PLOTS, redshift_range: Any = None, **flags: Any
) -> None:
    from collections import Counter

    from dracula.core.workers import Workers
    from dracula.data.rows import stacked, texts
    from dracula.identify import tables as typed
    from dracula.identify.answers import in_words
    from dracula.identify.model import shipped
    from dracula.io.tables import write_table_parts
    from dracula.prepare.describing import report_rejections
    from dracula.prepare.layout import Layout
    from dracula.project.request import Request, open_model

    request, limits = Request(run, out, **flags), typed.checked_limits(redshift_range, flags.get("redshift"))
    own = open_model(run, out, model).require_typer() if model else None
    out.record["settings"] = out.record["settings"] | {"redshift_range": limits}
    parts = request.parts(Layout.of_typer())
    run.release_folder()
    sketches: list[Sketch] = []
    counts: Counter[tuple[str, bool]] = Counter()
    first, rejected = [], []

    def tables() -> Iterator[Table]:
        # Lazily, so that parts are asked for no more sketches once there are enough.
        work = (typed.Typing(own, limits, plots - len(sketches)) for _ in parts)
        for part in request.on_workers(parts, work, "Typing"):
            sketches.extend(part.sketches[: plots - len(sketches)])
            rejected.append(part.rejected)
            if len(part.table):
                first.extend([part.table] if counts.total() <= _SHOWN_ON_SCREEN else [])
                counts.update(zip(part.table["group"].tolist(), texts(part.table, "flag") != "", strict=True))
            yield part.table

    write_table_parts(out.path(paths.TYPES), typed.columns_of(own or shipped()), tables())
    out.table(_REJECTED, refused := stacked(rejected))
    if counts.total() != 1 or len(refused):
        report_rejections(run.terminal, counts.total(), refused, run.shown(_REJECTED))
    if counts.total() == 1:
        run.terminal.say(f"{first[0]['file'][0]}: " + "\n".join(in_words(first[0][0])))
    elif counts.total() <= _SHOWN_ON_SCREEN:
        run.terminal.table(typed.overview(stacked(first)))
    else:
        groups = Counter(group for group, _ in counts.elements()).most_common()
        run.terminal.table((("group", "spectra", "of which flagged"), [(*one, counts[one[0], True]) for one in groups]))
    tasks = [(one, out.path(paths.plot_of_row("typed", row, one.title))) for row, one in enumerate(sketches)]
    with run.terminal.progress("Plotting") as progress:
        for done, _ in enumerate(Workers(run.config.workers.n_jobs).map(_draw, tasks, len(tasks) // _PLOTS_PER_WORKER)):
            progress((done + 1) / len(tasks))
    if 0 < len(sketches) < counts.total():
        run.terminal.say(f"Only the first {len(sketches):,} are plotted; --plots N gives more.")


def _draw(task: tuple[Sketch, Path]) -> None:
    from dracula.plots.drawing.style import save
    from dracula.plots.drawing.typed import report

    save(report(task[0]), task[1])


TYPE = Step(
    "type",
    Command(
        "DRAC_TYPE",
        "Find the type, redshift and age of supernovae, each from one spectrum, in typed/. It needs no config.",
        (
            flag("inputs", nargs="*", metavar="INPUT", help="spectrum files or folders"),
            flag("--catalog", metavar="FILE", help="a catalogue of the files, with any redshifts that are known"),
            flag("--redshift", type=between(-0.02, 1), metavar="Z", help="the redshift of every input"),
            flag(
                "--redshift-range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="where every redshift must lie"
            ),
            switch("--rest-frame", help="the inputs are already in the rest frame"),
            OUT,
            flag("--model", type=Path, metavar="FILE", help="a typer of your own, from DRAC_TRAIN"),
            flag(
                "--plots",
                type=between(0, 1e9, int),
                default=_PLOTS,
                metavar="N",
                help=f"plot the first N (default: {_PLOTS})",
            ),
        ),
        uses_models_only=True,
        needs_config=False,
    ),
    _type,
    inputs=(),
    outputs=(paths.TYPES, _REJECTED),
    scope="results",
)
