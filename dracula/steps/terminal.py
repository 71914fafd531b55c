"""What a step shows while it runs. Users' text is never read as markup."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dracula.core.arrays import Progress, no_progress

_SECONDS_BETWEEN_LOG_LINES = 15
_UNDER_WAY = 0.01


def printable(text: object) -> str:
    """Text without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text))


class Terminal:
    """Messages, tables and progress bars. Quiet, it shows warnings only."""

    def __init__(self, quiet: bool = False, warnings: bool = True) -> None:
        self.quiet = quiet
        self._warnings = warnings
        self._said: set[str] = set()

    def say(self, message: str) -> None:
        if not self.quiet:
            print(printable(message), flush=True)

    def say_once(self, *messages: str) -> None:
        """Say what several steps of one command would each say."""
        for message in messages:
            if message not in self._said:
                self._said.add(message)
                self.say(message)

    def warn(self, message: str) -> None:
        if self._warnings:
            print(f"Warning: {printable(message)}", file=sys.stderr if self.quiet else sys.stdout, flush=True)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        if self.quiet:
            return
        from rich import box
        from rich.console import Console
        from rich.table import Table

        table = Table(*map(printable, headings), box=box.SIMPLE_HEAD, show_edge=False)
        for column in table.columns:
            column.overflow = "fold"
        for row in rows:
            table.add_row(
                *(
                    "–" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else printable(cell)
                    for cell in row
                )
            )
        Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160).print(table)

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
