"""The numbers in a user's table, as people type them: decimal commas, thousands, limits, and -999 for a blank."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from dracula.core import text
from dracula.core.arrays import MISSING, Array
from dracula.core.errors import InputError
from dracula.io.tables import Cells

_NINES = re.compile(r"-?(9{2,}\.(9+|0)|9\.9{2,})")
_GAP = 3
"""How many times the size of any real value a stand-in must be, where its sign does not give it away."""


_NUMBER = r"[-+−]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?"
_LIMIT = re.compile(rf"(?:[<>≤≥≲≳]=?|\\[lg]t)\s*{_NUMBER}")
# A value that is rough, or has its error beside it: ~1.2, 1.2:, 1.2 ± 0.1, 1.23(4).
_QUALIFIED = re.compile(rf"[~≈]?\s*({_NUMBER})\s*(?:[:?*]|(?:±|\+/?-)\s*{_NUMBER}|\({_NUMBER}\))?")
# By the mark: a number in which it may part thousands, and any number that has it.
_GROUPED = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_MARKED = {mark: re.compile(rf"[-+−]?\d*\{mark}\d+([eE][-+]?\d+)?") for mark in ".,"}
# Numbers whose thousands are parted beyond doubt: by spaces, or by one mark with the other after it.
_PLAINLY_GROUPED = re.compile(
    r"[-+−]?[1-9]\d{0,2}(?P<mark>[.,\u00a0\u202f\u2009 ])\d{3}(?:(?P=mark)\d{3})*"
    r"(?:(?!(?P=mark))[.,](?P<decimals>\d+)|(?<=\s\d{3}))"
)
_MOST_STRAY = 0.2
"""The share of a column of measurements that may be words, such as "see note"."""
_SAMPLED = 2000


def stand_ins(values: Array) -> Array:
    """Which values of a column are no measurements. A run of nines is one only if it lies apart from the others.

    So 9999 may be a temperature, and -99 a radial velocity.
    """
    large = np.unique(values[np.isfinite(values) & (np.abs(values) > 9.9)])
    # Only a value that is just under a power of ten needs to be spelt out.
    large = large[10 ** np.ceil(np.log10(np.abs(large))) - np.abs(large) <= 1]
    nines = np.array([value for value in large.tolist() if _NINES.fullmatch(repr(value))])
    others = values[np.isfinite(values) & ~np.isin(values, nines)]
    if not len(others):
        return np.isin(values, nines[nines < 0])
    is_apart = (np.abs(nines) > _GAP * np.abs(others).max()) | ((nines < 0) & (others.min() >= 0)) | (nines <= MISSING)
    return np.isin(values, nines[is_apart])


def settle_marks(table: Cells, columns: Collection[str]) -> None:
    """Rewrite, in place, numbers such as 10.500 and 10,500, by the decimal mark that the table's other cells use."""
    if not table.separator:  # The format has types of its own.
        return
    samples = {name: set(table.columns[name][:_SAMPLED].tolist()) for name in columns}
    decimal = _decimal_mark(set().union(*samples.values()), table.separator)
    for name in columns:
        if _is_plainly_grouped(samples[name]):
            _ungroup(table, name)
            del samples[name]
    for name, mark in ((name, mark) for name in samples for mark in ".,"):
        marked = [cell for cell in samples[name] if mark in cell and text.is_number(cell)]
        if not marked or not all(map(_GROUPED[mark].fullmatch, marked)) or mark == decimal == ".":
            continue
        column = table.columns[name]
        is_grouped = np.array([_GROUPED[mark].fullmatch(cell) is not None for cell in column.tolist()])
        if decimal:
            is_decimal = mark == decimal
            column[is_grouped] = np.strings.replace(column[is_grouped], mark, "." if is_decimal else "")
            if not is_decimal:
                table.notes.append(f"Column {name}: the {mark!r} in {marked[0]} is taken to part thousands.")
        elif mark == ".":  # A comma that is not settled is refused where its column is used.
            raise InputError(
                f"{table.place(int(is_grouped.argmax()))}, column {name}: the point in {column[is_grouped][0]} may "
                "mark decimals or thousands; write the numbers with no separator of thousands, or with one more decimal"
            )


def _is_plainly_grouped(cells: set[str]) -> bool:
    """Whether they are numbers, and some such as 10,250.5. Whole numbers with plain spaces may be names: "12 345"."""
    grouped = {cell: match for cell in cells if (match := _PLAINLY_GROUPED.fullmatch(cell))}
    is_certain = any(match["decimals"] or match["mark"] != " " for match in grouped.values())
    return is_certain and all(text.is_number(cell) or text.is_blank(cell) for cell in cells - grouped.keys())


def _ungroup(table: Cells, name: str) -> None:
    cells = table.columns[name].tolist()
    mark = next(match["mark"] for cell in cells if (match := _PLAINLY_GROUPED.fullmatch(cell)))
    grouped = re.compile(rf"[-+−]?[1-9]\d{{0,2}}({re.escape(mark)}\d{{3}})+([.,]\d+)?")
    plain = [cell.replace(mark, "") if grouped.fullmatch(cell) else cell for cell in cells]
    table.columns[name] = np.strings.replace(np.array(plain, text.TEXT), ",", ".")


def _decimal_mark(cells: set[str], separator: str) -> str | None:
    """None where the cells leave it open. Files with decimal commas have semicolons, but so do some others."""
    plain = [
        mark
        for mark in ".,"
        if any(_MARKED[mark].fullmatch(cell) and not _GROUPED[mark].fullmatch(cell) for cell in cells)
    ]
    if "." in plain and not (separator == ";" and "," in plain):
        return "."
    if plain == [","]:
        return None if separator == "," else ","
    return "." if separator != ";" and any(map(_GROUPED["."].fullmatch, cells)) else None


def clean_measurements(table: Cells, columns: Collection[str]) -> None:
    """In those `columns` that hold measurements, blank what is none, in place, and note it.

    Cells that are more than a number are kept whole in a column NAME_as_given.
    """
    for name in columns:
        if (values := _numbers(table, name)) is not None and (is_blank := stand_ins(values)).any():
            listed = ", ".join(f"{value:g}" for value in np.unique(values[is_blank]))
            table.notes.append(f"Column {name}: {listed} is taken as blank, in {is_blank.sum():,} of its cells.")
            table.columns[name] = np.where(is_blank, "", table.columns[name])


def _numbers(table: Cells, name: str) -> Array | None:
    """The column's values, once limits and stray words are out of it; None if it is not one of numbers."""
    column = table.columns[name]
    sample = [cell for cell in column[:_SAMPLED].tolist() if not text.is_blank(cell)]
    if sample and not any(map(text.is_number, sample)):
        return None
    with suppress(text.BadCell):
        return text.to_numbers(column)
    cells = set(column.tolist())
    odd = {cell for cell in cells if not (text.is_blank(cell) or text.is_number(cell))}
    rewritten = {cell: match[1] if (match := _QUALIFIED.fullmatch(cell)) else "" for cell in odd}
    is_odd = np.array([cell in odd for cell in column.tolist()])
    words = {cell for cell in odd if not rewritten[cell] and not _LIMIT.fullmatch(cell)}
    # Whole numbers beside words may be ids or classes.
    has_decimals = any(_MARKED[mark].fullmatch(cell) for cell in cells for mark in ".,")
    n_words = sum(cell in words for cell in column.tolist())
    if not odd or (words and (not has_decimals or n_words > _MOST_STRAY * np.count_nonzero(column != ""))):
        return None
    cleaned = np.array([rewritten.get(cell, cell) for cell in column.tolist()], text.TEXT)
    try:
        values = text.to_numbers(cleaned)
    except text.BadCell:
        return None
    table.columns[name], table.columns[f"{name}_as_given"] = cleaned, np.where(is_odd, column, "")
    first = int(is_odd.argmax())
    table.notes.append(
        f"Column {name}: {is_odd.sum():,} of its cells are more than a number, such as {column[first][:30]!r} in "
        f"{table.place(first)}. Limits and words are taken as blank; {name}_as_given keeps them."
    )
    return values
