"""A table of text columns: the identity of each row."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError


def cell_text(value: Any) -> str:
    """A value as a cell; unknown values are blank."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float | np.floating) and math.isnan(value)):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    return str(value)


@dataclass
class Table:
    """Columns of text. Cells stay as written (`007` is not 7); `numbers` converts on request."""

    length: int
    columns: dict[str, Array] = field(default_factory=dict)
    lines: Array | None = None
    """Each row's line in the file that it came from."""
    notes: list[str] = field(default_factory=list)
    """How that file was understood, for the user."""

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, Any]], first: Iterable[str] = ()) -> Self:
        """A table with every key of the rows; the columns in `first` lead and are always there."""
        names = dict.fromkeys([*first, *(name for row in rows for name in row)])
        columns = {name: np.array([cell_text(row.get(name)) for row in rows], text.TEXT) for name in names}
        return cls(len(rows), columns)

    def __len__(self) -> int:
        return self.length

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Array:
        """A column; blanks where the table has no such column."""
        return self.columns[name] if name in self.columns else np.zeros(self.length, text.TEXT)

    def has(self, name: str) -> bool:
        """Whether a column has at least one value."""
        return name in self.columns and bool((self.columns[name] != "").any())

    def place(self, index: int) -> str:
        """Where a row is, for a message."""
        return f"row {index + 1}" if self.lines is None else f"line {self.lines[index]}"

    def numbers(self, name: str) -> Array:
        """A column as floats, with NaN for blanks."""
        if name not in self.columns:
            return np.full(self.length, np.nan)
        try:
            return text.to_numbers(self[name])
        except text.BadCell as error:
            raise InputError(f"{self.place(error.index)}, column {name}: {error}") from None

    def take(self, rows: Array | slice) -> "Table":
        """Some of the rows."""
        columns = {name: column[rows] for name, column in self.columns.items()}
        length = len(range(self.length)[rows]) if isinstance(rows, slice) else len(np.arange(self.length)[rows])
        return Table(length, columns, None if self.lines is None else self.lines[rows])

    def adding(self, **columns: Array | Sequence[Any]) -> "Table":
        """The table with more columns, or new values in those that it has."""
        added = {name: _column(values) for name, values in columns.items()}
        return Table(self.length, self.columns | added, self.lines)

    def rows(self) -> list[dict[str, str]]:
        """Each row by column name."""
        columns = {name: column.tolist() for name, column in self.columns.items()}
        return [{name: cells[index] for name, cells in columns.items()} for index in range(self.length)]

    def objects(self) -> Array:
        """One integer per object, for each row. A row with no name is an object of its own."""
        if not self.has("name"):
            return np.arange(self.length)
        seen: dict[str | int, int] = {}
        names = (object_key(name) or index for index, name in enumerate(self["name"].tolist()))
        return np.array([seen.setdefault(name, len(seen)) for name in names], int)


def object_key(name: str) -> str:
    """What two spellings of one object's name share: `SN 2011fe`, `sn2011FE` and `2011fe` are one."""
    key = name.casefold().replace(" ", "").replace("_", "")
    return key[2:] if key.startswith("sn") and key[2:6].isdigit() else key


def label_key(label: str) -> str:
    """What two spellings of one class share. Case means nothing, but that dC is a red dwarf and DC a white one."""
    return label.casefold() + "*" * bool(re.match("d[A-Z]", label))


def _column(values: Array | Sequence[Any]) -> Array:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuT":
        return values.astype(text.TEXT)
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return np.where(np.isnan(values), "", values.astype(text.TEXT)).astype(text.TEXT)
    return np.array([cell_text(value) for value in values], text.TEXT)
