"""Results as small tables and sentences, for a terminal, a notebook or the report."""

import io
from collections.abc import Iterable, Sequence
from textwrap import TextWrapper
from typing import Any

Grid = tuple[Sequence[str], Iterable[Sequence[Any]]]
"""A table's headings, and its rows."""


_NEVER_BROKEN = ("file", "name")
_BETWEEN_COLUMNS = 3
_NARROWEST_COLUMN = 30


def as_lines(table: Grid, width: int = 160) -> str:
    """A table as plain text. Users' text in it is never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    headings = list(table[0])
    rows = [
        ["–" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in table[1]
    ]
    widths = sorted(max(map(len, cells)) + _BETWEEN_COLUMNS for cells in zip(headings, *rows, strict=False))
    # The widest columns share what the others leave. A line breaks between words alone, and never in a file's name.
    room = (
        max((width - sum(widths[:count])) // (len(widths) - count) for count in range(len(widths))) - _BETWEEN_COLUMNS
    )
    wrapper = TextWrapper(max(room, _NARROWEST_COLUMN), break_long_words=False, break_on_hyphens=False)
    drawn = Table(*map(wrapper.fill, headings), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        pairs = zip(headings, row, strict=False)
        drawn.add_row(*(cell if heading in _NEVER_BROKEN else wrapper.fill(cell) for heading, cell in pairs))
    text = io.StringIO()
    Console(file=text, markup=False, emoji=False, highlight=False, color_system=None, width=sum(widths) * 2).print(
        drawn
    )
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip("\n").split("\n"))


class Summary:
    """A result that shows itself as its tables, and then its findings."""

    def tables(self) -> list[Grid]:
        raise NotImplementedError

    def findings(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        return "\n".join([*map(as_lines, self.tables()), *self.findings()])
