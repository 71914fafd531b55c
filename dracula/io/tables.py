"""Table files: delimited text, .xlsx, FITS, ECSV, IPAC, CDS and VOTable in; CSV out."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError, located
from dracula.data.rows import as_text, cell_text, from_cells
from dracula.io.matrices import MAX_TEXT_BYTES, file_start
from dracula.io.standard_tables import read_standard_table, standard_format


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


MAX_UNPACKED_BYTES = 512 * 2**20
Rows = list[tuple[int, list[str]]]
"""Each row's number, from 1, and its cells."""


BATCH_ROWS = 50_000
_HEADER_WITHIN = 200
_COMMENT = re.compile(rf"\s*({text.HASH_COMMENT}|```)")
# A cell that starts with one of these is a spreadsheet formula or a comment, unless an apostrophe comes first.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "#")
Meaning = Callable[[str], str | None]
"""What a column with this heading holds, if that is known."""


def read_workbook(path: Path, is_heading: Callable[[str], bool]) -> Rows:
    """The one sheet that holds a table; or, among several, the one with the most headings that are known."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"a workbook may unpack to {MAX_UNPACKED_BYTES >> 20} MB at most; save it as CSV")
        values, formulas = (_sheets(path, data_only) for data_only in (True, False))
    except InputError:
        raise
    except Exception:  # openpyxl fails in every way.
        raise InputError("this is an archive, or a workbook that is damaged or not .xlsx; save it as CSV") from None
    known = {
        title: max((sum(map(is_heading, cells)) for _, cells in rows[:200]), default=0)
        for title, rows in values.items()
    }
    best = [title for title, rows in values.items() if rows and known[title] == max(known.values())]
    if not best:
        raise InputError("the workbook is empty")
    if len(best) > 1:
        raise InputError(f"sheets {best[0]!r} and {best[1]!r} could both be the table; save the right one as CSV")
    filled = dict(values[best[0]])
    for number, cells in formulas[best[0]]:
        # A formula that gives "" looks the same, so only a sheet with no results at all is refused.
        results = filled.get(number, [""] * len(cells))
        if any(cell.startswith("=") and result for cell, result in zip(cells, results, strict=True)):
            break
    else:
        if any(cell.startswith("=") for _, cells in formulas[best[0]] for cell in cells):
            raise InputError("its formulas have no stored results; open it in a spreadsheet program and save it again")
    return values[best[0]]


def _sheets(path: Path, data_only: bool) -> dict[str, Rows]:
    import openpyxl

    # From a stream, since openpyxl would otherwise go by the file's suffix.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        sheets = {}
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=data_only).worksheets:
            sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
            rows = [(number, list(map(_text, row))) for number, row in enumerate(sheet.values, 1)]
            width = max((len(cells) for _, cells in rows), default=0)
            sheets[sheet.title] = [
                (number, cells + [""] * (width - len(cells))) for number, cells in rows if any(cells)
            ]
    return sheets


def _text(value: Any) -> str:
    return value.isoformat() if hasattr(value, "isoformat") else cell_text(value).strip()


class NoRows(InputError):
    """A table is only its header."""


def read_table(path: Path, heading: str) -> Table:
    """A user's table that has this `heading`, with its columns named as they are."""
    return from_cells(read_cells(path, {heading: heading}.get).columns)


def read_cells(path: Path, meaning: Meaning = lambda name: None) -> Cells:
    """A table with its cells as text. `meaning` knows column names, and so finds the header under a title."""
    with located(path):
        start = file_start(path)
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"a table may be {MAX_TEXT_BYTES >> 30} GB at most; drop the columns that are not needed")
        if start.startswith(b"PK\x03\x04"):
            rows = read_workbook(path, lambda name: bool(meaning(name)))
            header_line, names = _find_header(rows[:_HEADER_WITHIN], rows[:_HEADER_WITHIN], meaning)
            return _from_rows(names, (row for row in rows if row[0] > header_line), header_line, pads=True)
        if start.startswith(b"SIMPLE  ="):
            return cells_of(_read_fits(path))
        data = text.as_utf8(path.read_bytes())
        if layout := standard_format(data):
            return cells_of(read_standard_table(data, layout))
        return _read_delimited(text.decode(data), meaning)


def _read_fits(path: Path) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return Table.read(path, format="fits")
    except (ValueError, TypeError, KeyError, OSError) as error:
        raise InputError(f"not a readable table ({str(error).splitlines()[0]})") from None


def cells_of(table: Table) -> Cells:
    """The cells of an astropy table."""
    if not len(table):
        raise NoRows("the table has a header but no rows")
    table = table.copy(copy_data=False)
    table.convert_bytestring_to_unicode()

    def heading(name: str, unit: Any) -> str:
        # "Age" in days may be a phase, and in Gyr is none.
        return f"{name} ({unit})" if unit and name.lower() in {"age", "epoch", "z"} else name

    return Cells(
        {
            heading(name, getattr(column, "unit", None)): np.strings.strip(as_text(column))
            for name, column in table.columns.items()
            if column.ndim == 1
        }
    )


def _find_header(rows: Rows, content: Rows, meaning: Meaning) -> tuple[int, list[str]]:
    """The line number and cells of the header, which may follow a title or be a comment. `content` has no comments."""
    if not content:
        raise InputError("the table is empty")
    width = text.usual_width(cells for _, cells in content)

    def known(cells: list[str]) -> int:
        return sum(bool(meaning(cell)) for cell in cells)

    best = max(rows, key=lambda row: (known(row[1]) * (2 if len(row[1]) >= width else 1), -row[0]))
    # A row with a cell such as "star" is no header, if the rows above it would be lost for that.
    above = [row for row in content if row[0] < best[0] and sum(map(bool, row[1])) >= max(width, 2)]
    if known(best[1]) and (known(best[1]) > 1 or not above):
        return best
    return next((row for row in content if sum(map(bool, row[1])) >= width), content[0])


def _read_delimited(lines: list[str], meaning: Meaning) -> Cells:
    bare = [re.sub(r'^("?)\s*#+ *', r"\1", line) for line in lines[:_HEADER_WITHIN]]

    def headings_found(separator: str) -> int:
        splits = (text.split_line(line, separator) for line in bare)
        return max(sum(bool(meaning(cell)) for cell in cells) for cells in splits)

    # Every row may hold a semicolon in its notes, so the header has the last word.
    separator = max([text.find_separator(lines), *",;\t"], key=headings_found)
    top = [(number, cells) for number, line in enumerate(bare, 1) if any(cells := text.split_line(line, separator))]
    header_line, names = _find_header(top, [row for row in top if not _COMMENT.match(lines[row[0] - 1])], meaning)
    if len(names) == 1 and separator == text.WHITESPACE:
        separator = "\t"  # One column, whose cells may hold spaces.
    commented: list[int] = []
    hashed: list[tuple[int, str]] = []

    def rows() -> Iterator[tuple[int, list[str]]]:
        for number, cells in text.split_rows(islice(lines, header_line, None), separator, header_line + 1):
            if not _COMMENT.match(lines[number - 1]):
                yield number, cells
            elif len(cells) == len(names) and re.match(r"#[^\s#]", cells[0]) and meaning(names[0]) in {"name", "label"}:
                hashed.append((number, cells[0]))
                yield number, cells
            elif len(cells) == len(names):
                commented.append(number)

    table = _from_rows(names, rows(), header_line, pads=separator != text.WHITESPACE)
    table.separator = separator
    if hashed:
        text.require_hashes_are_names(hashed, table.columns[names[0]].tolist())
    if commented:
        listed = ", ".join(map(str, commented[:10])) + (", ..." if len(commented) > 10 else "")
        table.notes.append(f"Rows that start with # are left out as comments: line {listed}.")
    return table


def _from_rows(names: list[str], rows: Iterable[tuple[int, list[str]]], header_line: int, *, pads: bool) -> Cells:
    """`pads` says whether a short row may be one whose last cells are empty."""
    rows = ((number, cells) for number, cells in rows if any(cells) and cells != names)
    blocks, numbers = [], []
    while batch := list(islice(rows, BATCH_ROWS)):
        for number, cells in batch:
            if len(cells) == len(names):
                continue
            if any(cells[len(names) :]) or not pads:
                raise InputError(
                    f"line {number} has {len(cells)} cells, but the header has {len(names)}; "
                    "quote cells that hold the separator, and give every empty cell its place"
                )
            cells[:] = [*cells, *[""] * len(names)][: len(names)]
        blocks.append(np.array([cells for _, cells in batch], text.TEXT))
        numbers.append(np.array([number for number, _ in batch]))
    if not blocks:
        raise NoRows("the table has a header but no rows")
    table = Cells({}, np.concatenate(numbers))
    for index, name in enumerate(names):
        column = without_apostrophes(np.concatenate([block[:, index] for block in blocks]))
        if name in table.columns and name:
            raise InputError(f"line {header_line}: two columns are named {name!r}; rename one")
        if name or (column != "").any():
            table.columns[name or f"column_{index + 1}"] = column
    return table


def without_apostrophes(column: Array) -> Array:
    """The cells, in place, without the apostrophe that keeps a spreadsheet from running one."""
    for row in np.flatnonzero(np.strings.startswith(column, "'")):
        column[row] = column[row][1:] if column[row].lstrip("'").startswith(FORMULA_STARTS) else column[row]
    return column
