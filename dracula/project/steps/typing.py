"""DRAC_TYPE: the kind, type, redshift and age of each spectrum, with its evidence. It needs no config."""

import json as json_format
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

import numpy as np

from dracula.core.private_paths import PrivatePaths
from dracula.core.workers import Workers
from dracula.data.objects import DISAGREE
from dracula.data.rows import grid_of, has, texts
from dracula.identify.choices import Choices, checked_masks
from dracula.identify.objects import MAY_BE_ARMS, named_groups
from dracula.identify.results import TypingResults
from dracula.identify.tables import headings_of, main_columns, own_typer
from dracula.identify.typed_plot import TypedPlot
from dracula.identify.words import evidence_in_words, in_words
from dracula.io.source import Source
from dracula.prepare.new_spectra import NewSpectra
from dracula.prepare.rejections import report_rejections
from dracula.project import commands, paths
from dracula.project.commands import TYPED_PLOTS
from dracula.project.outputs import Outputs
from dracula.project.request import Request, open_model
from dracula.project.run import Run
from dracula.project.step import Step
from dracula.project.terminal import write_line

_SHOWN_ON_SCREEN = 50
_OF_OBJECTS = (
    *("name", "n_spectra", "group", "probability", "type"),
    *("redshift", "redshift_error", "t_max", "t_max_error"),
)
"""The columns of objects.csv that the screen shows."""
_FEWEST_ON_THE_PAGE = 50
"""The spectra that the page draws, however few are plotted."""
_MOST_WARNINGS = 10
_PLOTTING_TASKS = 8
_FEWEST_PLOTS_IN_A_TASK = 3
_REJECTED = "typed/rejected.csv"
_MATCHES = "typed/matches.csv"
_OBJECTS = "typed/objects.csv"
_PAGE = "typed/report.html"


def _type(
    run: Run,
    out: Outputs,
    *,
    model: Path | None = None,
    plots: int = TYPED_PLOTS,
    redshift_range: Any = None,
    type: str | None = None,
    mask: Any = None,
    host: str | None = None,
    library: str | None = None,
    json: bool = False,
    **flags: Any,
) -> None:
    config, run.terminal.quiet = run.config, run.terminal.quiet or json
    request = Request(run, out, **flags, masks=checked_masks(mask), own_keys=("LINES",))
    for name in filter(None, (host, library)):
        request.note_input(name)
    choices = Choices.of(
        own_typer(open_model(run, out, model).classifier) if model else None,
        partial(NewSpectra, workers=config.workers, feedback=run.terminal),
        redshift=flags.get("redshift"),
        redshift_range=redshift_range,
        type=type,
        host=Source.of(host, options=config.read_options) if host else None,
        library=Source.of(catalog=library, options=config.read_options) if library else None,
        lines=config.settings.LINES,
    )
    out.record["settings"] = out.record["settings"] | {"redshift_range": choices.limits}
    out.record["settings"] |= {
        name: value for name, value in (("type", type), ("mask", request.masks), ("LINES", choices.lines)) if value
    }
    spectra = request.spectra(choices.model_input)
    run.release_folder()
    found = TypingResults.of(spectra, choices, max(plots, _FEWEST_ON_THE_PAGE))
    for name, table in (
        (paths.TYPES, found.table),
        (_MATCHES, found.matches),
        (_OBJECTS, found.objects),
        (_REJECTED, found.rejected),
    ):
        out.table(name, table)
    _show(run, found)
    for record in found.records() if json else ():
        write_line(sys.stdout, json_format.dumps(record))
    _write_evidence(run, out, found, plots)


def _show(run: Run, found: TypingResults) -> None:
    terminal, table, objects = run.terminal, found.table, found.objects
    if len(table) != 1 or len(found.rejected):
        report_rejections(terminal, len(table), found.rejected, run.shown(_REJECTED))
    if len(table) == 1:
        sentences = [*in_words(table[0]), *evidence_in_words(found.typed_plots[0])]
        terminal.say(f"{table['file'][0]}: " + "\n".join(sentences))
    elif len(table) <= _SHOWN_ON_SCREEN:
        terminal.table(grid_of(table, main_columns(table)))
    else:
        headings = headings_of(table)
        is_flagged = texts(table, "flag") != ""
        counts = [(*one, int(is_flagged[headings == one[0]].sum())) for one in Counter(headings.tolist()).most_common()]
        terminal.table((("kind or group", "spectra", "of which flagged"), counts))
    if len(table) <= _SHOWN_ON_SCREEN and len(objects) and len(several := objects[objects["n_spectra"] > 1]):
        terminal.table(grid_of(several, [name for name in _OF_OBJECTS if has(several, name)]))
    doubts = [
        f"{one['name']}: {one['flag']}." for one in objects if DISAGREE in one["flag"] or MAY_BE_ARMS in one["flag"]
    ]
    for doubt in doubts[:_MOST_WARNINGS]:
        terminal.warn(doubt)
    if len(doubts) > _MOST_WARNINGS:
        terminal.warn(f"{len(doubts) - _MOST_WARNINGS:,} more objects have such flags; see {run.shown(_OBJECTS)}.")


def _write_evidence(run: Run, out: Outputs, found: TypingResults, plots: int) -> None:
    """The plots, the spectra without their hosts, and the page."""
    from dracula.report.night import night_page

    typed_plots = found.typed_plots[:plots]
    tasks = list[Callable[[], None]]()
    spectra = []
    for row, one in enumerate(typed_plots):
        removed = out.path(f"typed/host_removed/{paths.file_of_row(row, one.title)}.dat") if one.host_removed else None
        spectra.append((one, out.path(paths.plot_of_row("typed", row, one.title)), removed))
    size = max(len(spectra) // _PLOTTING_TASKS, _FEWEST_PLOTS_IN_A_TASK)  # Each task makes one figure, and reuses it.
    tasks += [partial(_draw, spectra[start : start + size]) for start in range(0, len(spectra), size)]
    for number, (own, line) in enumerate(zip(named_groups(found.table), found.objects, strict=True)):
        if len(own) > 1 and own.max() < len(typed_plots) and line["kind"] == "transient":
            path = out.path(f"typed/objects/{paths.file_of_row(number, line['name'] + '.')}.{{PLOT}}")
            tasks.append(partial(_draw_object, dict(line), [typed_plots[row] for row in own], path))
    with run.terminal.progress("Plotting") as progress:
        for done, _ in enumerate(Workers(run.config.workers.n_jobs).map(call, tasks, len(tasks)), 1):
            progress(done / len(tasks))
    if 0 < len(typed_plots) < len(found.table):
        run.terminal.say(f"Only the first {len(typed_plots):,} are plotted; --plots N gives more.")
    private = PrivatePaths(texts(found.table, "file").tolist())
    out.path(_PAGE).write_text(night_page(found, private), encoding="utf-8", errors="replace")


def _draw(tasks: list[tuple[TypedPlot, Path, Path | None]]) -> None:
    """Each spectrum's plot, and any spectrum without its host."""
    from dracula.plots.drawing.series import save_one_of_many
    from dracula.plots.drawing.typed import report

    figure = None
    for typed_plot, path, removed_path in tasks:
        save_one_of_many(figure := report(typed_plot, figure), path)
        if removed_path and (spectrum := typed_plot.host_removed):
            columns = {"wavelength": spectrum.wavelength, "flux": spectrum.flux, "error": spectrum.error}
            columns = {name: values for name, values in columns.items() if values is not None}
            np.savetxt(removed_path, np.transpose(list(columns.values())), "%.7g", header=" ".join(columns))


def _draw_object(line: dict[str, Any], typed_plots: list[TypedPlot], path: Path) -> None:
    from dracula.plots.drawing.style import save
    from dracula.plots.drawing.typed import sequence

    save(sequence(line, typed_plots), path)


TYPE = Step(
    "type",
    commands.TYPE,
    _type,
    inputs=(),
    outputs=(paths.TYPES, _REJECTED, _MATCHES, _OBJECTS, _PAGE),
    scope="results",
)
