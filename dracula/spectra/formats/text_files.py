"""Text spectra: WISeREP, TNS, CfA, CSP, BSNIP, spreadsheets and ECSV."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from dracula.core import text
from dracula.core.dates import to_mjd
from dracula.core.errors import InputError
from dracula.core.grid import Grid, parse_grid
from dracula.spectra import units
from dracula.spectra.formats.named_columns import filled, find_roles, from_named
from dracula.spectra.interpret import Columns

_CARD = re.compile(r"[#%!\s]*([A-Za-z][\w\- ]{0,30}?)\s*[:=]\s*(?:'([^']*)'|(.*?)(?:\s+/\s.*)?\s*$)")
_SNID_HEADER = re.compile(rb"\s*\d+ +\d+ +\d+\.\d+ +\d+\.\d+ +\d+ +[A-Za-z\d]\S* +-?\d+\.\d+ +[A-Za-z]")
_LENGTHS = {"Angstrom", "nm", "um"}
_UNITLESS = {"", "-", "--", "none", "unknown", "pixel", "pixels"}


def read_text(data: bytes) -> Columns:
    """The spectrum in a text file."""
    if _SNID_HEADER.match(data):
        raise InputError("this is a SNID template (.lnw), with its continuum removed; use the original spectrum")
    if b"%ECSV" in data[:20]:
        return _read_ecsv(data)
    grid = parse_grid(data)
    if grid.values.shape[1] < 2:
        raise InputError("there is one column of numbers; a spectrum needs wavelength and flux")
    columns = (_by_heading(grid) if grid.header else None) or _by_position(grid)
    if not grid.header:
        columns.meta["format"] = "text"
        return columns
    cards = {
        re.sub(r"[\W_]", "", match[1].lower()): (match[2] or match[3] or "").strip(" ,;\t")
        for match in map(_CARD.match, grid.header)
        if match
    }
    stated = _first(cards, "wavelengthunit", "wavelengthunits", "waveunit", "wlunits", "xunit", "xunits")
    columns.wavelength_unit = columns.wavelength_unit or units.wavelength_unit(stated) or ""
    columns.flux_unit = columns.flux_unit or _first(cards, "fluxunit", "fluxunits", "bunit", "yunit", "yunits")
    columns.meta = _header_meta(cards) | columns.meta
    return columns


def _first(cards: dict[str, str], *keys: str) -> str:
    return next((cards[key] for key in keys if cards.get(key)), "")


def _header_meta(cards: dict[str, str]) -> dict[str, Any]:
    def number(key: str) -> float | None:
        return (
            float(text.to_numbers([cards[key]], decimal_comma=True)[0]) if text.is_number(cards.get(key, "")) else None
        )

    def date(*keys: str) -> float | None:
        with suppress(InputError):
            return to_mjd(_first(cards, *keys))
        return None

    meta: dict[str, Any] = {
        "format": "text",
        "name": _first(cards, "object", "objname", "targname"),
        "snr": number("snr"),
        "mjd": date("jdateofobservation", "mjdobs", "mjd", "jd", "dateobs"),
    }
    if (medium := _first(cards, "wlmedium", "airorvac", "medium").lower()[:3]) in {"air", "vac"}:
        meta["medium"] = "air" if medium == "air" else "vacuum"
    if {"redshift", "jdateofobservation"} <= cards.keys():
        csp = {"redshift": number("redshift"), "t_max": date("jdateofmax"), "phase": number("epoch")}
        return meta | csp | {"format": "CSP text", "rest_frame": True}
    # Other files do not say whether their redshift was already removed.
    return meta | {"unused_redshift": number("redshift") if "redshift" in cards else number("z")}


def _cells(line: str, separator: str, width: int) -> list[str]:
    """A header line as one cell per column, or nothing if it does not split that way."""
    line = line.strip().lstrip("#%!").strip(" ")
    splits = [
        next(text.split_rows([line], separator))[1],
        re.findall(r"[^\s,;\[(]+(?:\s*[\[(].*?[\])](?=[\s,;]|$))?", line),
        re.findall(r"[\[(].*?[\])](?=[\s,;]|$)", line),
        re.split(r"\t|\s{2,}|,\s*", line),
    ]
    return next((cells[:width] for cells in splits if len(cells) >= width and not any(cells[width:])), [])


def _by_heading(grid: Grid) -> Columns | None:
    """Use a line of column names, a line of units, or both, from just above the numbers."""
    width = grid.values.shape[1]
    above = [line for line in grid.header if re.search(r"\w", line)][-3:]
    headings: list[str] = []
    stated = [""] * width
    roles: dict[str, int] = {}
    for line in above:
        cells = _cells(line, grid.separator, width)
        found = find_roles(cells)
        if "wavelength" in found:
            headings, roles = cells, found
            continue
        axis, words = roles.get("wavelength", 0), line.lstrip("#%! ").split(None, 1)
        if cells and units.wavelength_unit(cells[axis]):
            stated = ["" if cell.lower() in _UNITLESS else cell.strip("[]") for cell in cells]
        elif axis == 0 and len(words) == 2 and len(words[0]) > 1 and units.wavelength_unit(words[0]) in _LENGTHS:
            # Units such as "erg / (s cm2 Hz)" hold spaces, so the rest of the line is the flux's.
            stated = [words[0], words[1], *stated[2:]]
    if not headings and not stated[0]:
        return None
    if not headings:
        columns = _by_position(grid)
        columns.wavelength_unit, columns.flux_unit = stated[0], stated[1]
        return columns
    if "flux" not in roles:
        unclaimed = [index for index in range(width) if index not in roles.values()]
        if not unclaimed:
            raise InputError(f"none of the columns ({', '.join(headings)}) is a flux")
        roles["flux"] = unclaimed[0]
    return from_named(headings, stated, lambda index: grid.values[:, index], roles)


def _by_position(grid: Grid) -> Columns:
    values = grid.values
    if values.shape[1] > max(len(values), 20):
        raise InputError(
            f"{len(values)} lines of {values.shape[1]} numbers are not wavelength and flux columns; "
            "a ready matrix goes in ORG_DATA, or after --matrix"
        )
    first, second = values[:21, 0], values[:, 1]
    if (
        len(values) > 20
        and 3 < np.count_nonzero(first[1:] < first[:-1]) < 17
        and len(set(np.sign(np.diff(second)))) == 1
    ):
        raise InputError("the second column looks like the wavelength; add a line of column names")
    return Columns(values[:, 0], values[:, 1], values[:, 2] if values.shape[1] > 2 else None)


def _read_ecsv(data: bytes) -> Columns:
    from astropy.table import Table

    try:
        table = Table.read(text.decode(data), format="ascii.ecsv")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the ECSV file is damaged: {str(error).splitlines()[0]}") from None
    roles = find_roles(table.colnames)
    if not {"wavelength", "flux"} <= roles.keys():
        raise InputError(f"no wavelength and flux among the columns ({', '.join(table.colnames)}); rename them")
    stated = [str(column.unit or "") for column in table.columns.values()]
    columns = from_named(table.colnames, stated, lambda index: filled(table.columns[index]), roles)
    cards = {re.sub(r"[\W_]", "", str(key).lower()): str(value) for key, value in table.meta.items()}
    columns.meta = _header_meta(cards) | columns.meta | {"format": "ECSV"}
    return columns
