"""What a command shows while it runs."""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, TextIO

from dracula.core.arrays import Progress, no_progress
from dracula.core.feedback import Feedback
from dracula.core.summary import Grid, Summary, as_lines

_SECONDS_BETWEEN_LOG_LINES = 15
_UNDER_WAY = 0.01
_MOST_NAMED = 8


def write_line(stream: TextIO, text: object) -> None:
    """Print without the control characters that a terminal would obey. If nobody reads any more, the work goes on."""
    try:
        print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text)), file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Terminal(Feedback):
    """Messages, tables and progress bars. Quiet, it shows warnings only."""

    def __init__(self, quiet: bool = False, warnings: bool = True) -> None:
        self.quiet = quiet
        self.written: list[str] = []
        """The outputs that this command has replaced so far."""
        self._warnings = warnings
        self._said: set[str] = set()

    def say(self, message: str) -> None:
        if not self.quiet:
            write_line(sys.stdout, message)

    def say_once(self, *messages: str, as_warnings: bool = False) -> None:
        """Say what several steps of one command would each say."""
        for message in messages:
            if message not in self._said:
                self._said.add(message)
                (self.warn if as_warnings else self.say)(message)

    def warn(self, message: str) -> None:
        if self._warnings:
            write_line(sys.stderr if self.quiet else sys.stdout, f"Warning: {message}")

    def table(self, table: Grid) -> None:
        if not self.quiet:
            self.say(as_lines(table, shutil.get_terminal_size().columns if sys.stdout.isatty() else 160))

    def summary(self, result: Summary) -> None:
        for table in result.tables():
            self.table(table)
        for line in result.findings():
            self.say(line)

    def wrote(self, names: Sequence[str]) -> None:
        self.written += names
        self.say(f"Wrote {in_brief(names)}.")

    def show(self, figures: Sequence[Any]) -> None:
        """Open figures in windows, as --window asks."""
        from dracula.plots.drawing.style import show

        if not show(figures):
            self.warn("there is no display, so --window shows nothing. The plots are saved.")

    @contextmanager
    def progress(self, title: str) -> Iterator[Progress]:
        """A bar with the time left, or an occasional line where the output is a log."""
        if self.quiet:
            yield no_progress
        elif sys.stdout.isatty():
            from rich import progress as bars

            columns = (
                bars.TextColumn(title, markup=False),
                bars.BarColumn(),
                bars.TaskProgressColumn(),
                bars.TextColumn("{task.fields[left]}", markup=False),
            )
            # Refreshed by hand: a refresh thread must not be running when workers are forked.
            with bars.Progress(*columns, transient=True, auto_refresh=False) as bar:
                task = bar.add_task(title, total=1, left="")
                yield _every(0.1, lambda fraction, left: bar.update(task, completed=fraction, left=left, refresh=True))
        else:
            yield _every(
                _SECONDS_BETWEEN_LOG_LINES,
                lambda fraction, left: self.say(f"{title}: {fraction:.0%}" + (left and f", {left}")),
            )


def _every(seconds: float, show: Callable[[float, str], None]) -> Progress:
    """Show the fraction done and the time left, if that can be told yet."""
    shown = time.monotonic()
    first: tuple[float, float] | None = None

    def update(fraction: float) -> None:
        nonlocal shown, first
        now = time.monotonic()
        # The pace is timed from when the work is under way: starting a server or compiling says nothing of it.
        if first is None and fraction >= _UNDER_WAY:
            first = now, fraction
        if now - shown >= seconds and fraction > 0:
            shown, left = now, ""
            if first and fraction - first[1] >= _UNDER_WAY:
                left = f"about {(now - first[0]) * (1 - fraction) / (fraction - first[1]):.0f} s left"
            show(fraction, left)

    return update


def shown_path(path: Path) -> str:
    """A path for a message: from the current folder, if it lies there."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def in_brief(names: Sequence[str]) -> str:
    """Files by name, or by their folder where it has many."""
    folders: dict[str, list[str]] = {}
    for name in names:
        folders.setdefault(str(PurePath(name).parent), []).append(name)
    briefs = []
    for folder, inside in folders.items():
        listed = (
            ", ".join(PurePath(name).name for name in inside)
            if len(inside) <= _MOST_NAMED
            else f"{len(inside):,} files"
        )
        briefs.append(", ".join(inside) if len(inside) == 1 or folder == "." else f"{folder}/ ({listed})")
    return ", ".join(briefs)
