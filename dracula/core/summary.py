"""Results as small tables and sentences, for a terminal, a notebook or the report."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

Grid = tuple[Sequence[str], Iterable[Sequence[Any]]]
"""A table's headings, and its rows."""


def as_lines(table: Grid, width: int = 160) -> str:
    """A table as plain text. Users' text in it is never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    drawn = Table(*table[0], box=box.SIMPLE_HEAD, show_edge=False)
    for column in drawn.columns:
        column.overflow = "fold"
    for row in table[1]:
        drawn.add_row(
            *("–" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        )
    text = io.StringIO()
    Console(file=text, markup=False, emoji=False, highlight=False, color_system=None, width=width).print(drawn)
    return text.getvalue().rstrip("\n")


class Summary:
    """A result that shows itself as its tables, and then its findings."""

    def tables(self) -> list[Grid]:
        raise NotImplementedError

    def findings(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        return "\n".join([*map(as_lines, self.tables()), *self.findings()])
