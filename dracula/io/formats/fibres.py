"""Whose each row is, in an image from a multi-fibre or multi-slit spectrograph."""

import re
from typing import Any

import numpy as np

from dracula.core.errors import LeftOut
from dracula.io.formats.fits_columns import column_names
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.header_values import target_name
from dracula.io.interpret import Columns

_NAME_COLUMNS = ("NAME", "OBJECT", "OBJNAME", "TARGNAME", "TARGID", "TARGETID")
_USE_COLUMNS = ("OBJTYPE", "TARGUSE", "TYPE")
_NO_TARGET = {"sky": "a sky fibre", "parked": "an unused fibre", "unused": "an unused fibre", "na": "an unused fibre"}
# The letters of 2dfdr's FIBRES table and of WEAVE's TARGUSE. In any other table an S may be a star.
_LETTERS = {
    "s": "a sky fibre",
    "n": "an unused fibre",
    "u": "an unused fibre",
    "f": "a guide fibre",
    "g": "a guide fibre",
}


def with_fibres(hdus: Any, header: Any, spectra: list[Columns]) -> list[Columns | LeftOut]:
    """Each row's spectrum with its own name; or, for a fibre with no target, that reason in its place."""
    tables = [
        hdu for hdu in hdus if column_names(hdu) & {*_NAME_COLUMNS, *_USE_COLUMNS} and len(hdu.data) == len(spectra)
    ]
    names = [Cards(header).text(f"APID{row}") for row in range(1, len(spectra) + 1)]
    uses, meanings = [""] * len(spectra), _NO_TARGET
    if tables:
        table = tables[0]
        names, uses = _cells(table, _NAME_COLUMNS) or names, _cells(table, _USE_COLUMNS) or uses
        meanings = _NO_TARGET | (_LETTERS if table.name == "FIBRES" or "TARGUSE" in column_names(table) else {})
        if table.name == "FIBRES" and {"RA", "DEC"} <= column_names(table):  # In radians.
            for columns, ra, dec in zip(
                spectra, np.degrees(table.data["RA"]), np.degrees(table.data["DEC"]), strict=True
            ):
                columns.meta |= {"ra": round(float(ra), 7), "dec": round(float(dec), 7)}
    found: list[Columns | LeftOut] = []
    for columns, name, use in zip(spectra, names, uses, strict=True):
        if what := meanings.get(use.lower()) or _NO_TARGET.get(re.sub(r"[\W\d_]", "", name.lower())):
            found.append(LeftOut(f"{what}: it holds no target"))
        else:
            columns.meta |= {"name": name} if tables and (name := target_name(name)) else {}
            found.append(columns)
    return found


def _cells(table: Any, headings: tuple[str, ...]) -> list[str]:
    """The first of these columns that the table has; nothing if it has none."""
    heading = next((one for one in headings if one in column_names(table)), None)
    return [str(cell).strip() for cell in table.data[heading]] if heading else []
