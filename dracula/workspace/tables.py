"""Table files: CSV, TSV, whitespace, ECSV and FITS in; CSV out."""

import csv
import re
import warnings
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from dracula.core import text
from dracula.core.errors import InputError, located
from dracula.core.table import Table, cell_text
from dracula.workspace.matrices import MAX_TEXT_BYTES, file_start

_BATCH = 50_000
_COMMENT = re.compile(rf"\s*{text.HASH_COMMENT}")
# A cell that starts with one of these is a spreadsheet formula or a comment, unless an apostrophe comes first.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "#")


def read_table(path: Path, is_heading: Callable[[str], bool] = lambda name: False) -> Table:
    """A table with its cells as text. `is_heading` knows column names, and so finds the header under a title."""
    with located(path):
        start = file_start(path)
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"a table may be {MAX_TEXT_BYTES >> 30} GB at most; drop the columns that are not needed")
        if start.startswith(b"PK\x03\x04"):
            raise InputError("this is a spreadsheet workbook or an archive; save the sheet as CSV")
        if start.startswith(b"SIMPLE  ="):
            return _read_with_astropy(path, "fits")
        lines = text.decode(path.read_bytes())
        if "%ECSV" in lines[0]:
            return _read_with_astropy(lines, "ascii.ecsv")
        return _read_delimited(lines, is_heading)


def _read_with_astropy(source: Path | list[str], layout: str) -> Table:
    from astropy.table import Table as AstropyTable

    try:
        with warnings.catch_warnings(action="ignore"):
            table = AstropyTable.read(source, format=layout)
    except (ValueError, TypeError, KeyError, OSError) as error:
        raise InputError(f"not a readable table ({str(error).splitlines()[0]})") from None
    table.convert_bytestring_to_unicode()
    columns = {
        name: np.array(["" if cell is np.ma.masked else cell_text(cell).strip() for cell in column], text.TEXT)
        for name, column in table.columns.items()
        if column.ndim == 1
    }
    return Table(len(table), columns)


def _find_header(lines: list[str], separator: str, is_heading: Callable[[str], bool]) -> tuple[int, list[str]]:
    """The line number and cells of the header, which may follow a title or be a comment."""
    top = [re.sub(r'^("?)\s*#+ *', r"\1", line) for line in lines[:200]]
    rows = [(number, cells) for number, cells in text.split_rows(top, separator) if any(cells)]
    content = [(number, cells) for number, cells in rows if not _COMMENT.match(lines[number - 1])]
    if not content:
        raise InputError("the table is empty")
    width = text.usual_width(cells for _, cells in content)
    known = max(rows, key=lambda row: (sum(map(is_heading, row[1])) * (2 if len(row[1]) >= width else 1), -row[0]))
    if any(map(is_heading, known[1])):
        return known
    return next((row for row in content if sum(map(bool, row[1])) >= width), content[0])


def _read_delimited(lines: list[str], is_heading: Callable[[str], bool]) -> Table:
    separator = text.find_separator(lines)
    header_line, names = _find_header(lines, separator, is_heading)
    if len(names) == 1 and separator == text.WHITESPACE:
        separator = "\t"  # One column, whose cells may hold spaces.
    rows = (
        (number + header_line, cells)
        for number, cells in text.split_rows(islice(lines, header_line, None), separator)
        if any(cells) and not _COMMENT.match(lines[number + header_line - 1]) and cells != names
    )
    blocks, numbers = [], []
    while batch := list(islice(rows, _BATCH)):
        for number, cells in batch:
            if len(cells) == len(names):
                continue
            if any(cells[len(names) :]) or separator == text.WHITESPACE:
                raise InputError(
                    f"line {number} has {len(cells)} cells, but the header has {len(names)}; "
                    "quote cells that hold the separator, and give every empty cell its place"
                )
            cells[:] = [*cells, *[""] * len(names)][: len(names)]
        blocks.append(np.array([cells for _, cells in batch], text.TEXT))
        numbers.append(np.array([number for number, _ in batch]))
    if not blocks:
        raise InputError("the table has a header but no rows")
    table = Table(sum(map(len, blocks)), lines=np.concatenate(numbers))
    for index, name in enumerate(names):
        column = np.concatenate([block[:, index] for block in blocks])
        for row in np.flatnonzero(np.strings.startswith(column, "'")):
            column[row] = column[row][1:] if column[row][1:].startswith(_FORMULA_STARTS) else column[row]
        if name in table and name:
            raise InputError(f"line {header_line}: two columns are named {name!r}; rename one")
        if name or (column != "").any():
            table.columns[name or f"column_{index + 1}"] = column
    return table


def _as_text(cell: str) -> str:
    return "'" + cell if cell.startswith(_FORMULA_STARTS) and not text.is_number(cell) else cell


def write_table(path: Path, table: Table) -> None:
    """Write CSV in which no cell can run as a spreadsheet formula."""
    parts = (table.take(slice(start, start + _BATCH)) for start in range(0, len(table), _BATCH))
    write_table_parts(path, list(table.columns), parts)


def write_table_parts(path: Path, names: list[str], parts: Iterable[Table]) -> None:
    """Write the named columns of a table that arrives in parts."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_as_text, names))
        for part in parts:
            writer.writerows(zip(*(map(_as_text, part[name].tolist()) for name in names), strict=True))


def read_own_table(path: Path) -> Table:
    """A table that `write_table` wrote, which may have no rows."""
    with path.open("rb") as file:
        if not (file.readline() and file.readline()):
            return Table(0)
    return read_table(path, lambda name: name in {"file", "method"})
