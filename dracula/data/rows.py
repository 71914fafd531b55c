"""The table of rows: an astropy Table, in which unknown numbers are NaN or masked, and unknown text is empty."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.summary import Grid
from dracula.data.columns import ALIASES, column_named

IDS = ("spectrum_id", "object_id")
ANOTHER_TYPE = "another type than the training spectra"
UNLIKE = "unlike the training spectra"
"""The `flag` of a new row that a model cannot speak for."""
OF_OBJECTS = "of_objects"
"""True in the `meta` of rows that are objects, and not spectra."""
DRAWN_AT = "drawn_at"
"""In the `meta` of the rows of spectra that a model made: their phase, in days."""
CHECK = "type_check"
"""The column in which a preset's checks say what is wrong with a new spectrum, or nothing."""
SURVEY_IDS = ("plate", "fibre", "targetid", "obsid")
"""With the `mjd`, they find a spectrum in the archive of SDSS, DESI or LAMOST."""
FLOAT_COLUMNS = frozenset({"redshift", "redshift_error", "phase", "mjd", "t_max", "snr", "ebv"})
_CLASSES = ("predicted", "vote_partial", "vote_general", "vote_cnn")
NOTE = "user_note"
ORIGINAL_LABEL = "original_label"
"""The columns of rows that were annotated: the user's note, and the catalogue's label, which theirs replaced."""
TEXT_COLUMNS = frozenset(
    {*IDS, "file", "name", "label", "subclass", "read_notes", "reason", *_CLASSES, NOTE, ORIGINAL_LABEL}
)
_IN_ANY_SPELLING = frozenset({"subclass", "split", "simulated", "reference", "ra", "dec"})
"""A catalogue's columns that are read, but keep the headings that the user gave them, such as `Reference` or `RA`."""
_OPTIONAL = frozenset({*ALIASES, *_IN_ANY_SPELLING, "read_notes", "redshift_from", "name_from", ORIGINAL_LABEL, CHECK})
_NEARLY_ALL = 0.9
# 007 and 2004e1 are names.
_WHOLE = re.compile(r"0|-?[1-9]\d{0,18}")
_DECIMAL = re.compile(r"(?i)[-+]?((0|[1-9]\d{0,15})([.,]\d*)?|\.\d+)(e[-+]\d+)?|[-+]?\d\.\d+e\d+")
_MOST_PADDED_CHARACTERS = 8_000_000
_NARROW = 16
"""Text of up to this many characters takes less room padded than as Python's strings."""
_LISTED = 5


def cell_text(value: Any) -> str:
    """A value as a cell; unknown values are blank."""
    if isinstance(value, str):
        return value
    if value is None or value is np.ma.masked or (isinstance(value, float | np.floating) and math.isnan(value)):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    return str(value)


def as_text(column: Any) -> Array:
    """Any column as cells."""
    values = np.asarray(column)
    if values.dtype.kind == "O":
        cells = np.array([cell_text(value) for value in values.tolist()], text.TEXT)
    else:
        cells = (values.astype(int) if values.dtype.kind == "b" else values).astype(text.TEXT)
    cells[np.ma.getmaskarray(column) | (np.isnan(values) if values.dtype.kind == "f" else False)] = ""
    return cells


def _text_column(cells: Array) -> Array:
    """Astropy joins, groups and writes text of a fixed width. Where that would waste memory, Python's strings do."""
    width = int(np.strings.str_len(cells).max(initial=1))
    if width <= _NARROW or width * len(cells) <= _MOST_PADDED_CHARACTERS:
        return cells.astype(f"U{width}")
    shared: dict[str, str] = {}
    return np.array([shared.setdefault(cell, cell) for cell in cells.tolist()], object)


def typed(name: str, cells: Array) -> Any:
    """A column of cells as numbers, if it holds nothing else and no two of its spellings would become one."""
    if name in FLOAT_COLUMNS:
        return text.to_numbers(cells)
    if name in TEXT_COLUMNS:
        return cells
    distinct = set(cells.tolist())
    blanks = {cell for cell in distinct if text.is_blank(cell)}
    if not (spellings := distinct - blanks):
        return cells
    if all(_WHOLE.fullmatch(cell) and abs(int(cell)) < 2**63 for cell in spellings):
        unknown = np.isin(cells, np.array(list(blanks), text.TEXT))
        values = np.where(unknown, "0", cells).astype(np.int64)
        return MaskedColumn(values, mask=unknown) if blanks else values
    if not all(map(_DECIMAL.fullmatch, spellings)):
        return cells
    try:
        values = text.to_numbers(cells)
    except text.BadCell:
        return cells
    # As plate.fibre, 51.1 and 51.10 are two. But -0.0 is 0.
    written = {"0" if not cell.strip("+-0.,") else cell.removesuffix(".0") for cell in spellings}
    return cells if len(np.unique(values[~np.isnan(values)])) < len(written) else values


def table_of(columns: Mapping[str, Any]) -> Table:
    """A table of these columns, which are not copied."""
    is_cells = {name for name, values in columns.items() if getattr(values, "dtype", None) == text.TEXT}
    return Table({name: _text_column(one) if name in is_cells else one for name, one in columns.items()}, copy=False)


def from_cells(columns: Mapping[str, Array]) -> Table:
    """A table of columns of text, each with the type that its cells have."""
    return table_of({name: typed(name, cells) for name, cells in columns.items()})


def from_records(records: Sequence[Mapping[str, Any]], first: Iterable[str] = ()) -> Table:
    """A table with every key of the records; the columns in `first` lead and are always there."""
    names = dict.fromkeys([*first, *(name for record in records for name in record)])
    return from_cells({name: np.array([cell_text(one.get(name)) for one in records], text.TEXT) for name in names})


def by_line(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Columns as records, one for each of their lines."""
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def as_records(rows: Table, without: Container[str] = ()) -> list[dict[str, Any]]:
    """Each row as plain Python values, which `json.dumps` takes. What is unknown is None."""
    cells = {name: rows[name].tolist() for name in rows.colnames if name not in without}
    return by_line({name: [None if one == "" or one != one else one for one in each] for name, each in cells.items()})


def stacked(tables: Sequence[Table]) -> Table:
    """Tables one under another. A column that one of them lacks is unknown there."""
    tables = [table for table in tables if table.colnames]
    if len(tables) == 1:
        return tables[0]
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table.colnames):
        parts = [table[name] if name in table.colnames else np.zeros(len(table), text.TEXT) for table in tables]
        if len({part.dtype for part in parts}) == 1 and parts[0].dtype.kind in "fi":
            is_masked = any(isinstance(part, MaskedColumn) for part in parts)
            columns[name] = np.ma.concatenate(parts) if is_masked else np.concatenate(parts)
        else:
            columns[name] = typed(name, np.concatenate([as_text(part) for part in parts]))
    return table_of(columns)


def with_columns(rows: Table, **columns: Any) -> Table:
    """The table with more columns, or new values in those that it has."""
    return table_of({**rows.columns, **columns})


def carried(rows: Table, ours: Container[str], without: Container[str] = ()) -> dict[str, Any]:
    """The rows' columns, to go beside `ours`. One that has the name of one of those gets the prefix catalog_."""
    kept = (name for name in rows.colnames if name not in without)
    return {f"catalog_{name}" if name in ours else name: rows[name] for name in kept}


def grid_of(rows: Table, names: Sequence[str]) -> Grid:
    """Some columns as cells, to show. A number that has an `_error` is given to the precision of that."""
    return list(names), list(zip(*(_shown(rows, name) for name in names), strict=True))


def _shown(rows: Table, name: str) -> list[str]:
    if name not in rows.colnames or rows[name].dtype.kind != "f":
        return list(texts(rows, name).tolist())
    of_errors = f"{name.removesuffix('_error')}_error"
    errors = numbers(rows, of_errors) if of_errors in rows.colnames else np.full(len(rows), np.nan)
    return list(map(to_precision, numbers(rows, name).tolist(), errors.tolist()))


def to_precision(value: float, error: float) -> str:
    """A value with the decimals of two digits of its error; with none, to five digits. NaN is blank."""
    if math.isnan(value):
        return ""
    if 0 < error < math.inf:
        return f"{value:z.{max(1 - math.floor(math.log10(error)), 0)}f}"
    return f"{value:z.5g}" if abs(value) < 1e4 else f"{value:.1f}"


def without_ids(rows: Table) -> Table:
    """The table as files hold it: the ids follow from its other columns."""
    return table_of({name: column for name, column in rows.columns.items() if name not in IDS})


def _heading(rows: Table, name: str) -> str:
    return (column_named(rows.colnames, name) if name in _IN_ANY_SPELLING else None) or name


def _column(rows: Table, name: str) -> Any:
    name = _heading(rows, name)
    if name not in rows.colnames and name not in _OPTIONAL:
        raise InputError(f"there is no column {name!r}; the columns are {', '.join(rows.colnames)}")
    return rows.columns.get(name)


def texts(rows: Table, name: str) -> Array:
    """A column as cells. A standard column that the rows lack, such as `label`, is blank; any other is an error."""
    column = _column(rows, name)
    return np.zeros(len(rows), text.TEXT) if column is None else as_text(column)


def numbers(rows: Table, name: str) -> Array:
    """A column as floats, with NaN where it is unknown. As in `texts`, only a standard column may be absent."""
    if (column := _column(rows, name)) is None:
        return np.full(len(rows), np.nan)
    if column.dtype.kind in "fiub":
        return np.where(np.ma.getmaskarray(column), np.nan, np.asarray(column, float))
    try:
        return text.to_numbers(as_text(column))
    except text.BadCell as error:
        raise InputError(f"row {error.index + 1}, column {name}: {error}") from None


def has(rows: Table, name: str) -> bool:
    """Whether there is such a column, with at least one value."""
    if (name := _heading(rows, name)) not in rows.colnames:
        return False
    return bool((~np.isnan(numbers(rows, name)) if rows[name].dtype.kind == "f" else texts(rows, name) != "").any())


def with_ids(rows: Table | None, length: int) -> Table:
    """The rows with a `spectrum_id` and an `object_id`, which stay with them through any selection.

    Rows with no file to go by also get their `row` number, from 1.
    """
    counts = np.arange(1, length + 1)
    columns = {} if rows is None else dict(rows.columns)
    rows = table_of(columns if "file" in columns else {"row": counts} | columns)
    ids = "row " + counts.astype(text.TEXT)
    names = texts(rows, "name")
    if has_names := has(rows, "name"):
        ids = np.where(names == "", ids, names + " (" + ids + ")")
    if has(rows, "file"):
        files, within = texts(rows, "file"), texts(rows, "spectrum")
        files = np.where(within == "", files, files + "[" + within + "]")
        is_first = np.diff(np.maximum.accumulate(_numbered(files)), prepend=-1) > 0
        ids = np.where(files == "", ids, np.where(is_first, files, files + " (row " + counts.astype(text.TEXT) + ")"))
    spectra = objects = _text_column(ids)
    if has_names:
        keys = {name: object_key(name) for name in set(names.tolist())}
        pairs = zip(names.tolist(), ids.tolist(), strict=True)
        objects = np.array([keys[name] or own for name, own in pairs], text.TEXT)
    return with_columns(rows, spectrum_id=spectra, object_id=objects)


def _numbered(keys: Any) -> Array:
    seen: dict[str, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys.tolist()], int)


def object_numbers(rows: Table) -> Array:
    """One integer per object, for each row, in order of appearance. A row with no name is an object of its own."""
    return _numbered(rows["object_id"]) if "name" in rows.colnames else np.arange(len(rows))


def first_few(rows: Table, chosen: Array) -> str:
    """The ids of the first of the `chosen` rows, for a message."""
    more = f" and {len(chosen) - _LISTED:,} more" if len(chosen) > _LISTED else ""
    return ", ".join(rows["spectrum_id"][chosen[:_LISTED]].tolist()) + more


def object_key(name: str) -> str:
    """What two spellings of one object's name share: `SN 2011fe`, `sn2011FE` and `2011fe` are one."""
    key = "".join(name.casefold().split()).replace("_", "")
    return key[2:] if key.startswith("sn") and key[2:6].isdigit() else key


def known_labels(rows: Table) -> Array:
    """What clusters are compared with: the `label`, or the survey's `subclass` under a label that nearly all have.

    That is judged by the catalogue's labels, so the user's own change only the rows that they were given to.
    """
    labels = texts(rows, "label")
    if not has(rows, "subclass"):
        return labels
    catalogued = texts(rows, ORIGINAL_LABEL) if NOTE in rows.colnames else labels
    counts = Counter(filter(None, catalogued.tolist()))
    usual = max(counts, key=counts.__getitem__, default="")
    if counts[usual] < _NEARLY_ALL * counts.total():
        return labels
    # SDSS leaves it blank for a galaxy with no emission lines, which is a class too.
    subclasses = texts(rows, "subclass")
    subclasses[(subclasses == "") & (labels != "")] = "no subclass"
    return np.where((labels == usual) | (labels == ""), subclasses, labels)


def label_key(label: str) -> str:
    """What two spellings of one class share. Case means nothing, but that dC is a red dwarf and DC a white one."""
    return label.casefold() + ("*" if re.match("d[A-Z]", label) else "")


def are_objects(rows: Table) -> bool:
    """Whether each row stands for a whole object, and not for one spectrum."""
    return bool(rows.meta.get(OF_OBJECTS))
