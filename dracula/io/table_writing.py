"""Tables as CSV; and with their units as ECSV, FITS, VOTable or Parquet."""

import pickle
import re
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from astropy.table import Column, MaskedColumn, Table

from dracula.core import text
from dracula.core.arrays import MISSING
from dracula.data.rows import as_text
from dracula.io.tables import BATCH_ROWS, FORMULA_STARTS

TableFormat = Literal["fits", "votable", "parquet"]
SUFFIXES = {"fits": ".fits", "votable": ".vot", "parquet": ".parquet"}


def write_table(path: Path, table: Table) -> None:
    """Write CSV in which no cell can run as a spreadsheet formula."""
    _write_parts(path, table.colnames, [table])


def write_table_parts(path: Path, parts: Iterable[Table]) -> None:
    """Write a table that arrives in parts. A column that a part lacks is blank there.

    The columns are known only at the end, so the parts wait on disk beside the file, and not in memory.
    """
    names: dict[str, None] = {}
    with spooled(parts, lambda part: names.update(dict.fromkeys(part.colnames)), path.parent) as again:
        _write_parts(path, list(names), again)


@contextmanager
def spooled(parts: Iterable[Table], look_at: Callable[[Table], None], folder: Path | None) -> Iterator[Iterator[Table]]:
    """The parts once more, after all have been looked at. They wait in a temporary file in the `folder`."""
    count = 0
    with tempfile.TemporaryFile(dir=folder) as waiting:
        for part in parts:
            look_at(part)
            pickle.dump(part, waiting)
            count += 1
        waiting.seek(0)
        yield (pickle.load(waiting) for _ in range(count))


def _inert(cell: str) -> str:
    cell = cell.replace("\r", "\n")  # Some readers would end the row at it, even between quotes.
    could_run = cell.lstrip("'").startswith(FORMULA_STARTS) and (cell[0] == "'" or not text.is_number(cell))
    return "'" + cell if could_run else cell


def _write_parts(path: Path, names: list[str], parts: Iterable[Table]) -> None:
    """Arrow does the work. Its own writer would quote every cell of text, so the lines are joined here."""
    import pyarrow as arrow
    from pyarrow import compute

    def cells(column: Any) -> Any:
        values = _as_arrow(column, nan_is_blank=True).cast(arrow.string())
        if column.dtype.kind == "f":  # A whole number keeps its point, so that its column reads back as it was.
            is_whole = compute.ascii_is_decimal(compute.ascii_ltrim(values, "-"))
            values = compute.if_else(is_whole, compute.binary_join_element_wise(values, ".0", ""), values)
        elif column.dtype.kind not in "iu":
            needs_care = compute.match_substring_regex(values, f"^['{re.escape(''.join(FORMULA_STARTS))}]|[,\"\r\n]")
            quoted = [_quoted(_inert(cell)) for cell in values.filter(needs_care).to_pylist()]
            values = compute.replace_with_mask(values, needs_care, arrow.array(quoted, arrow.string()))
        return values.fill_null("")

    with path.open("wb") as file:
        file.write((",".join(_quoted(_inert(name)) for name in names) + "\n").encode())
        for rows in (part[start : start + BATCH_ROWS] for part in parts for start in range(0, len(part), BATCH_ROWS)):
            columns = [cells(rows[name]) if name in rows.colnames else "" for name in names]
            lines = compute.binary_join_element_wise(*columns, ",")
            # A lone blank cell would be taken for an empty line.
            lines = compute.if_else(compute.equal(lines, ""), '""', lines)
            file.write(compute.binary_join(arrow.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
            file.write(b"\n")


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if re.search('[,"\n]', cell) else cell


def _as_arrow(column: Any, *, nan_is_blank: bool = False) -> Any:
    import pyarrow as arrow

    if column.dtype.kind not in "fiu":
        is_plain_text = not isinstance(column, MaskedColumn) and set(map(type, cells := column.tolist())) == {str}
        return arrow.array(cells if is_plain_text else as_text(column).tolist(), arrow.string())
    values = np.asarray(column, column.dtype.newbyteorder("="))
    return arrow.array(values, mask=np.ma.getmaskarray(column) | (np.isnan(values) & nan_is_blank))


def write_ecsv(path: Path, table: Table) -> None:
    """With its units. Astropy writes the header alone: it would hold the whole text, at many times the table's size."""
    import pyarrow as arrow
    from pyarrow import csv as arrow_csv

    header = table[:0]
    for name in (name for name in table.colnames if table[name].dtype.kind not in "fiu"):
        header[name] = Column([], dtype=str, description=table[name].description, meta=table[name].meta)
    header.write(path, format="ascii.ecsv", delimiter=",", overwrite=True)
    with path.open("ab") as file:
        for start in range(0, len(table), BATCH_ROWS):
            part = [_as_arrow(column) for column in table[start : start + BATCH_ROWS].itercols()]
            arrow_csv.write_csv(arrow.table(part, table.colnames), file, arrow_csv.WriteOptions(include_header=False))


def write_as(path: Path, table: Table, file_format: TableFormat) -> None:
    """With its units, and with blanks where values are unknown."""
    plain = Table()
    for number, (name, column) in enumerate(table.columns.items(), 1):
        values = (
            _with_plain_blanks(column) if isinstance(column, MaskedColumn) and column.dtype.kind in "fiu" else column
        )
        if column.dtype.kind not in "fiu":
            cells = as_text(column).tolist()
            # FITS holds ASCII alone, so other letters are written as Python's escapes.
            values = np.array([_in_ascii(cell) for cell in cells] if file_format == "fits" else cells, str)
        plain[name := _in_ascii(name) if file_format == "fits" else name] = values
        plain[name].description, plain[name].meta = (
            (None, {}) if file_format == "fits" else (column.description, column.meta)
        )
        if file_format == "fits" and "ucd" in column.meta:
            plain.meta |= {f"TCOMM{number}": column.description, f"TUCD{number}": column.meta["ucd"]}
    options = {"tabledata_format": "binary2"} if file_format == "votable" else {}
    with warnings.catch_warnings(action="ignore"):  # Astropy remarks on each heading that is no identifier.
        plain.write(path, format=file_format, overwrite=True, **options)


def _with_plain_blanks(column: MaskedColumn) -> MaskedColumn:
    """With a value under each blank that no other cell has, and that a reader which knows no masks cannot mistake."""
    blank = np.nan if column.dtype.kind == "f" else min(int(MISSING), int(column.filled(0).min(initial=0)) - 1)
    values = np.where(column.mask, blank, np.asarray(column, float if column.dtype.kind == "f" else np.int64))
    return MaskedColumn(values, mask=column.mask, fill_value=blank, unit=column.unit)


def _in_ascii(cell: str) -> str:
    return cell if cell.isascii() and cell.isprintable() else cell.encode("unicode_escape").decode()
