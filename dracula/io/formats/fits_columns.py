"""A FITS table's column names and values, without astropy's column objects.

Those take about 40 ms to build for the 126 or more columns of SDSS's one-row table, which is five times the rest of
the file's reading.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np
from astropy.io import fits

from dracula.core.arrays import Array

_CARD_LENGTH = 80
_COLUMN_CARD = re.compile(r"(TTYPE|TFORM|TSCAL|TZERO)(\d+) *= *(?:'((?:[^']|'')*)'|([^/ ]+))")


def column_names(hdu: Any) -> set[str]:
    """Of a table, in capitals; none for an image."""
    if not isinstance(hdu, fits.BinTableHDU | fits.TableHDU):
        return set()
    return {column.get("TTYPE", "").upper() for column in _column_cards(hdu)}


def column_values(hdu: Any, names: Collection[str]) -> dict[str, Array]:
    """Those columns of a binary table that have these `names` in capitals. They must hold numbers or text."""
    columns, place, values, start = _column_cards(hdu), hdu.fileinfo(), {}, 0
    n_rows, row_length = hdu.header["NAXIS2"], hdu.header["NAXIS1"]
    place["file"].seek(place["datLoc"])
    rows = np.frombuffer(place["file"].read(n_rows * row_length), np.uint8).reshape(n_rows, row_length)
    for column in columns:
        cell_type = _cell_type(column["TFORM"])
        if (name := column.get("TTYPE", "").upper()) in names and cell_type.itemsize:
            cells = np.frombuffer(rows[:, start : start + cell_type.itemsize].tobytes(), cell_type)
            values[name] = _decoded(cells, column)
        start += cell_type.itemsize
    return values


def _decoded(cells: Array, cards: dict[str, str]) -> Array:
    """Text without its padding, and numbers on their true scale."""
    if cells.dtype.kind == "S":
        return np.array([cell.partition(b"\0")[0].decode("latin-1").rstrip() for cell in cells.tolist()])
    if "TSCAL" not in cards and "TZERO" not in cards:
        return cells
    # As Python's own numbers, since an unsigned column's offset does not fit its stored type.
    scaled = cells.astype(object) * _number(cards.get("TSCAL", "1")) + _number(cards.get("TZERO", "0"))
    return np.array(scaled.tolist(), np.uint64 if cards.get("TZERO") == str(2**63) else None)


def _number(text: str) -> float:
    """An offset of 2⁶³ must stay a whole number."""
    return int(text) if text.lstrip("+-").isdecimal() else float(text.upper().replace("D", "E"))


@lru_cache(1024)
def _cell_type(fits_format: str) -> np.dtype[Any]:
    cell_type: np.dtype[Any] = fits.ColDefs([fits.Column("cell", fits_format)]).dtype["cell"].newbyteorder(">")
    return cell_type


def _column_cards(hdu: Any) -> list[dict[str, str]]:
    place = hdu.fileinfo()
    place["file"].seek(place["hdrLoc"])
    return _cards_by_column(place["file"].read(place["datLoc"] - place["hdrLoc"]))


@lru_cache(16)
def _cards_by_column(header: bytes) -> list[dict[str, str]]:
    """For each column in order, the values of its cards by their keywords without the number."""
    text, columns = header.decode("latin-1"), dict[int, dict[str, str]]()
    for start in range(0, len(text), _CARD_LENGTH):
        if card := _COLUMN_CARD.match(text, start, start + _CARD_LENGTH):
            columns.setdefault(int(card[2]), {})[card[1]] = (card[3] or card[4] or "").replace("''", "'").strip()
    return [columns[number] for number in sorted(columns) if "TFORM" in columns[number]]
