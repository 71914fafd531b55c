"""The rows of an Excel workbook, as text."""

import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dracula.core.errors import InputError
from dracula.data.rows import cell_text

MAX_UNPACKED_BYTES = 512 * 2**20
Rows = list[tuple[int, list[str]]]
"""Each row's number, from 1, and its cells."""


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
