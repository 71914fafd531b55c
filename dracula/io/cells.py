"""A user's table as it was typed, before its columns are understood."""

from dataclasses import dataclass, field

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError


@dataclass
class Cells:
    """Columns of text, and where each row stood."""

    columns: dict[str, Array]
    lines: Array | None = None
    """Each row's line in the file."""
    notes: list[str] = field(default_factory=list)
    """How the file was understood, for the user."""

    separator: str = ""
    """Of a text file."""

    def place(self, index: int) -> str:
        """Where a row is, for a message."""
        return f"row {index + 1}" if self.lines is None else f"line {self.lines[index]}"

    def numbers(self, name: str) -> Array:
        """A column as floats, with NaN for blanks."""
        try:
            return text.to_numbers(self.columns[name])
        except text.BadCell as error:
            raise InputError(f"{self.place(error.index)}, column {name}: {error}") from None

    def drop_first_row(self) -> None:
        self.columns = {name: cells[1:] for name, cells in self.columns.items()}
        self.lines = None if self.lines is None else np.array(self.lines[1:])
