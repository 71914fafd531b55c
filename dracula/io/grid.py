"""A block of numbers in a text file, with whatever stands above it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError

_BLOCK_BYTES = 1 << 23
_HEAD_BYTES = 1 << 16
_OVERFLOW = re.compile(r"\*{3,}")
NAME_HEADINGS = {"name", "object", "id", "file", "filename", "sn", "index"}
_COMMENT_LINES = re.compile(rf"(?:[ \t\r]*(?:{text.HASH_COMMENT}[^\r\n]*\r?)?\n)*".encode())


@dataclass
class NumberGrid:
    """Numbers from a text file."""

    values: Array
    """(rows, columns)"""
    header: list[str]
    """The lines above the numbers."""
    separator: str = text.WHITESPACE
    names: list[str] | None = None
    """A first column of text, where one was allowed and found."""
    overflows: int = 0
    """Numbers that Fortran wrote as asterisks, which are NaN here."""


def parse_grid(data: bytes, *, allow_names: bool = False) -> NumberGrid:
    """Read the numbers in a text file. Errors name the line; the caller names the file."""
    comments = _COMMENT_LINES.match(data := text.as_utf8(data))
    start = comments.end() if comments else 0
    values = _parse_clean(data, start)
    if values is not None:
        return NumberGrid(values, data[:start].decode().splitlines())
    return _parse_under_header(data, allow_names) or _parse_any(text.decode(data), allow_names)


def _parse_under_header(data: bytes, allow_names: bool) -> NumberGrid | None:
    """A long file whose top alone needs care: the rest is then read quickly."""
    head = data[: data.find(b"\n", _HEAD_BYTES) + 1]
    if not head or b"\0" in head or head.count(b"\r") not in {0, head.count(b"\n")}:
        return None
    with suppress(InputError):
        top = _parse_any(text.decode(head), allow_names)
        start = sum(map(len, head.split(b"\n")[: len(top.header)])) + len(top.header)
        values = None if top.names else _parse_clean(data, start)
        if values is not None and np.array_equal(values[: len(top.values)], top.values, equal_nan=True):
            return replace(top, values=values)
    return None


def _parse_clean(data: bytes, start: int) -> Array | None:
    """Nothing but numbers between spaces or commas, at Arrow's speed; None for anything else."""
    has_commas, blocks = b"," in data[start : start + 200], []
    # Two whole numbers around a comma may be one number with a decimal comma.
    if (has_commas and b"." not in data[start : start + 2000]) or (b"\r" in data and b"\n" not in data):
        return None
    while start < len(data):
        end = data.find(b"\n", start + _BLOCK_BYTES) + 1 or len(data)
        blocks.append(_parse_block(data[start:end].strip(), has_commas))
        if blocks[-1] is None or blocks[-1].shape[1] != blocks[0].shape[1]:
            return None
        start = end
    return np.concatenate(blocks) if len(blocks) > 1 else next(iter(blocks), None)


def _parse_block(data: bytes, has_commas: bool) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([data], pa.string()), "\n").values)
        rows = pc.split_pattern(lines, ",") if has_commas else pc.ascii_split_whitespace(lines)
        cells = pc.ascii_trim_whitespace(rows.values) if has_commas else rows.values
        values, widths = cells.cast(pa.float64()).to_numpy(), np.diff(rows.offsets.to_numpy())
    except pa.ArrowInvalid:
        return None
    return values.reshape(len(widths), -1) if (widths == widths[0]).all() else None


def _is_numeric(cells: list[str]) -> bool:
    return any(cells) and all(text.is_number(cell) or text.is_blank(cell) for cell in cells)


def _parse_any(lines: list[str], allow_names: bool) -> NumberGrid:
    # IDL starts a comment with a semicolon, and a spreadsheet an empty first cell.
    others = [line for line in lines[:5000] if not line.lstrip().startswith(";")]
    has_idl_comments = 2 * len(others) > len(lines[:5000]) and text.find_separator(others) != ";"
    content = ["" if has_idl_comments and line.lstrip().startswith(";") else line for line in lines]
    separator = text.find_separator(content)
    content = ["" if text.is_comment(line) else re.sub(rf"\s+{text.HASH_COMMENT}.*", "", line) for line in content]
    rows = [(number, cells) for number, cells in text.split_rows(content, separator) if any(cells)]
    overflows = 0 if allow_names else _blank_overflows(rows)
    if not rows:
        raise InputError("the file holds no numbers: it is empty, or all comments")
    width = text.usual_width(cells for _, cells in rows)
    named = allow_names and width > 1 and _starts_with_names([cells for _, cells in rows], width)
    if named:
        rows = sorted([*rows, *_named_with_a_hash(lines, rows, separator, width)])
    _blank_text_columns(rows, int(named), width, refuse=allow_names)
    first = _first_data_row(rows, int(named), width)
    heading = rows[first - 1][1] if first and len(rows[first - 1][1]) == width else []
    rows = rows[first:]
    width = text.usual_width(cells for _, cells in rows)
    for number, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"line {number} has {len(cells)} values where the others have {width}; correct or remove it"
            )
    # Empty columns at the sides are a spreadsheet's margins; one in between, or with a heading, keeps its place.
    used = [c for c in range(int(named), width) if any(heading[c : c + 1]) or any(cells[c] for _, cells in rows)]
    columns = range(used[0], used[-1] + 1)
    try:
        flat = [cells[column] for _, cells in rows for column in columns]
        values = text.to_numbers(flat, decimal_comma=separator == ";")
    except text.BadCell as error:
        row, column = divmod(error.index, len(columns))
        raise InputError(f"line {rows[row][0]}, column {columns[column] + 1}: {error}") from None
    names = [re.sub("^'(?=#)", "", cells[0]) for _, cells in rows] if named else None
    return NumberGrid(values.reshape(len(rows), -1), lines[: rows[0][0] - 1], separator, names, overflows)


def _blank_overflows(rows: list[tuple[int, list[str]]]) -> int:
    """Fortran writes asterisks for a number that is too wide. A line with nothing else is a rule under a title."""
    count = 0
    for _, cells in (row for row in rows if "***" in "".join(row[1])):
        if any(map(text.is_number, cells)):
            count += sum(bool(_OVERFLOW.fullmatch(cell)) for cell in cells)
            cells[:] = ["nan" if _OVERFLOW.fullmatch(cell) else cell for cell in cells]
    return count


def _named_with_a_hash(
    lines: list[str], rows: list[tuple[int, list[str]]], separator: str, width: int
) -> list[tuple[int, list[str]]]:
    """The rows that look like comments, but have names such as #1."""
    found = []
    for number, line in enumerate(lines, 1):
        cells = text.split_line(line, separator) if re.match(r"\s*#[^\s#]", line) else []
        if len(cells) == width and _is_numeric(cells[1:]) and cells[0][1:].lower() not in NAME_HEADINGS:
            found.append((number, cells))
    text.require_hashes_are_names(((number, cells[0]) for number, cells in found), (cells[0] for _, cells in rows))
    return found


def _blank_text_columns(rows: list[tuple[int, list[str]]], skip: int, width: int, *, refuse: bool) -> None:
    """Empty any column of remarks beside the numbers. In a matrix, where every column counts, refuse it."""
    data = [cells for _, cells in rows if len(cells) == width and any(map(text.is_number, cells))]
    for column in range(skip, width) if len(data) > 3 else ():
        if any(text.is_number(cells[column]) for cells in data) or all(text.is_blank(cells[column]) for cells in data):
            continue
        if refuse:
            raise InputError(f"column {column + 1} is text, not numbers; remove it (only the first may hold names)")
        for cells in data:
            cells[column] = ""


def _starts_with_names(rows: list[list[str]], width: int) -> bool:
    """Whether the first column is names: most of it is text, or its heading says so (`007` is a name too)."""
    if any(len(cells) == width and cells[0].lower() in NAME_HEADINGS for cells in rows[:5]):
        return True
    if rows[0][0] == "" and (not any(map(text.is_number, rows[0])) or rows[0][1:3] == ["0", "1"]):
        return True  # The index column of a pandas or R table has no heading.
    later = [cells[0] for cells in rows[len(rows) // 2 :][:50]]
    return 2 * sum(not text.is_number(cell) and not text.is_blank(cell) for cell in later) > len(later)


def _first_data_row(rows: list[tuple[int, list[str]]], skip: int, width: int) -> int:
    """Index of the first row of data. A row of numbers with one typo is data, not a header to drop."""
    for index, (_, cells) in enumerate(rows):
        # A line of dashes under the headings is no row of blanks.
        if not _is_numeric(cells[skip:]) or not any(cell.strip("-.?") for cell in cells[skip:]):
            continue
        above = rows[index - 1][1][skip:] if index else []
        numeric = sum(re.match(r"[-+.]?\d|#[A-Z/0]+[!?]", cell) is not None for cell in above)
        return index - 1 if len(above) == width - skip and 2 * numeric > len(above) else index
    raise InputError(f"no line of numbers found (line {rows[0][0]} reads {' '.join(rows[0][1])[:40]!r})")
