"""Text spectra: WISeREP, TNS, CfA, CSP, BSNIP, spreadsheets, and the tables that describe themselves."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dracula.core import text
from dracula.core.errors import InputError
from dracula.data import units
from dracula.data.dates import to_mjd
from dracula.data.flux_units import flux_kind
from dracula.data.spectrum import ColumnChoices, as_list
from dracula.io.checks import looks_like_wavelength
from dracula.io.formats.header_values import sky_position, stated_medium, target_name
from dracula.io.formats.headings import understand, without_remarks
from dracula.io.formats.named_columns import Named
from dracula.io.formats.roles import ERROR_ROLES, Roles, advice, by_position, find_roles, has_role, listing
from dracula.io.formats.tables import named_table, table_spectra
from dracula.io.formats.text_headings import find_titles
from dracula.io.grid import NumberGrid, parse_grid
from dracula.io.interpret import Columns
from dracula.io.standard_tables import format_title, read_standard_table, standard_format

_MAY_STATE_A_UNIT = re.compile(r"(?i)unit|wav|lam|flux|\bin\b")
_LIST_OF_UNITS = re.compile(r"(?i)(?:column )?units?(?: are)?\s*[:=]\s*(.*)")
_CLAUSE_END = re.compile(r"[,;|](?![^(\[]*[)\]])|\band\b|\.\s|\.$")
# A subject, and then "in UNIT", "units: UNIT", ": UNIT" or "[UNIT]".
_STATEMENT = re.compile(
    r"(?i)(?:the |all )?(.*?)(?:(?: is| are)?(?: given| expressed| measured)? in (?:units of )?"
    r"| units?(?: is | are |\s*[:=]\s*)|\s*[:=]\s*(?:in )?|\s*(?=[\[(]))(.+)"
)


_CARD = re.compile(r"[#%!;\\\s]*([A-Za-z][\w\- ]{0,30}?)\s*[:=]\s*(?:'([^']*)'|(.*?)(?:\s+/\s.*)?\s*$)")
_SNID_HEADER = re.compile(rb"\s*\d+ +\d+ +\d+\.\d+ +\d+\.\d+ +\d+ +[A-Za-z\d]\S* +-?\d+\.\d+ +[A-Za-z]")
_MOST_IDS = 20
_GAIA_CSV = re.compile(rb'"?source_id"?,.*\bflux_error\b')


@dataclass
class Remarks:
    """What the comments state."""

    units: dict[str, str] = field(default_factory=dict)
    """By role: "wavelength", "flux" or "error"."""
    medium: str | None = None

    def give_to(self, columns: Columns) -> None:
        """Fill in what the headings and the cards have left open. A heading such as FNU names a kind, and no unit."""
        columns.wavelength_unit = columns.wavelength_unit or self.units.get("wavelength", "")
        if (unit := self.units.get("flux")) and columns.flux_unit in {"", "mag", flux_kind(unit)}:
            columns.flux_unit = unit
        columns.error_unit = columns.error_unit or self.units.get("error", "")
        columns.meta["medium"] = columns.meta.get("medium") or self.medium


def stated_in_remarks(header: list[str], names: Mapping[str, str]) -> Remarks:
    """`names` are the headings of the columns that are used, by role."""
    found, roles = Remarks(), {name.casefold(): role for role, name in names.items()}
    for line in filter(_MAY_STATE_A_UNIT.search, (line[:300].strip("#%!;/\\ \t\"',") for line in header)):
        listed = _LIST_OF_UNITS.fullmatch(line)
        for clause in map(str.strip, _CLAUSE_END.split(listed[1] if listed else line)):
            if (statement := _STATEMENT.fullmatch(clause)) and (role := _role(statement[1], roles)):
                _take(found, role, statement[2])
            elif listed:
                first, _, rest = clause.partition(" ")
                if _take(found, "wavelength", first) and "wavelength" in found.units:
                    clause = rest
                _take(found, "error" if "flux" in found.units else "flux", clause)
    return found


def _role(subject: str, roles: Mapping[str, str]) -> str | None:
    """Of the words before a unit. "Peak flux" and "wavelength step" are not about a column."""
    heading = understand(subject)
    role = roles.get(subject.casefold()) or (None if heading.qualifiers else heading.role)
    return "error" if role in ERROR_ROLES else role if role in {"wavelength", "flux"} else None


def _take(found: Remarks, role: str, stated: str) -> bool:
    """Keep a unit if it is one for this role, and the first that is stated."""
    stated = stated.strip()
    unit, words = without_remarks(stated[1:-1] if re.fullmatch(r"\[.*\]|\([^()]*\)", stated) else stated)
    if role == "wavelength":
        found.medium = found.medium or next(filter(None, map(units.medium_named, words)), None)
    # "Peak in Jy = 3" gives a value, and "flux: 3 mJy" too.
    is_value = re.search(r"[:=]|^(?!10?\b|1(\.0*)?e)[-+]?\d", unit, re.IGNORECASE)
    is_unit = units.wavelength_unit(unit) if role == "wavelength" else flux_kind(unit) and not is_value
    if is_unit and role not in found.units:
        found.units[role] = unit
        return True
    return False


def read_text(data: bytes, choices: ColumnChoices) -> list[Columns]:
    """The spectra in a text file."""
    if _SNID_HEADER.match(data):
        raise InputError("this is a SNID template (.lnw), with its continuum removed; use the original spectrum")
    if layout := standard_format(data) or (_GAIA_CSV.match(data) and "ascii.csv"):
        return read_astropy_table(read_standard_table(data, layout), format_title(layout), choices)
    grid = parse_grid(data)
    if grid.values.shape[1] < 2:
        raise InputError("there is one column of numbers; a spectrum needs wavelength and flux")
    found = _read_grid(grid, choices)
    remarks = stated_in_remarks(grid.header, found[0].meta.get("columns", {}))
    cards = {
        re.sub(r"[\W_]", "", match[1].lower()): (match[2] or match[3] or "").strip(" ,;\t")
        for match in map(_CARD.match, grid.header)
        if match
    }
    for columns in found:
        _add_header(columns, cards)
        remarks.give_to(columns)
        if grid.overflows:
            columns.meta.setdefault("notes", []).append("numbers written as **** are unusable")
    return found


def _add_header(columns: Columns, cards: dict[str, str]) -> None:
    if cards:
        stated = _first(cards, "wavelengthunit", "wavelengthunits", "waveunit", "wlunits", "xunit", "xunits")
        columns.wavelength_unit = columns.wavelength_unit or units.wavelength_unit(stated) or ""
        stated = _first(cards, "fluxunit", "fluxunits", "bunit", "yunit", "yunits")
        columns.flux_unit = stated if stated and columns.flux_unit in {"", "mag"} else columns.flux_unit
    columns.meta = (_header_meta(cards) if cards else {"format": "text"}) | columns.meta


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

    name = target_name(*(cards.get(key, "") for key in ("object", "objname", "targname")))
    meta: dict[str, Any] = {
        "format": "text",
        "name": name,
        "header_name": name,
        "snr": number("snr"),
        "medium": stated_medium(_first(cards, "vacuum"), _first(cards, "wlmedium", "airorvac", "medium")),
        "mjd": date("jdateofobservation", "mjdobs", "mjd", "jd", "dateobs"),
        **sky_position(_first(cards, "ra", "objra"), _first(cards, "dec", "objdec")),
    }
    if {"redshift", "jdateofobservation"} <= cards.keys():
        csp = {"redshift": number("redshift"), "t_max": date("jdateofmax"), "phase": number("epoch")}
        return meta | csp | {"format": "CSP text", "rest_frame": True}
    # Other files do not say whether their redshift was already removed.
    return meta | {"unused_redshift": number("redshift") if "redshift" in cards else number("z")}


def _read_grid(grid: NumberGrid, choices: ColumnChoices) -> list[Columns]:
    values, width = grid.values, grid.values.shape[1]
    asked_for = {str(one).casefold() for choice in choices.values() for one in as_list(choice)}
    titles = find_titles(grid.header, grid.separator, width, asked_for)
    named = Named.of(titles.names, titles.units, lambda index: values[:, index])
    roles = find_roles(named.headings, choices)
    notes: list[str] = []
    if any(titles.names) and not _by_elimination(named, roles, notes):
        titles.names = [""] * width  # A remark such as "Flux calibrated", not names.
        named = Named.of(titles.names, titles.units, named.values)
        roles = find_roles(named.headings, choices)
    if not any(titles.names) and width > max(len(values), 20):
        raise InputError(
            f"{len(values)} lines of {width} numbers are not wavelength and flux columns; "
            "a ready matrix goes in ORG_DATA, or after --matrix"
        )
    by_position(named.headings, roles, choices)
    found = named.spectra(roles, "mask" in choices)
    for columns in found:
        columns.meta["notes"] = [*notes, *columns.meta.get("notes", ())]
        if titles.unknown and not any(titles.names) and "flux" not in choices:
            unknown = Named.of(titles.unknown, titles.units, named.values).headings
            columns.doubt = (
                f"the headings ({listing(unknown)}) are not understood, and the third column is not the second's "
                f"error; say which is the flux, as in {advice(unknown, wavelength=0, flux=1)}"
            )
    return found


def _by_elimination(named: Named, roles: Roles, notes: list[str]) -> bool:
    """Give a missing role to the one column that can have it. False if no column runs as wavelengths do."""
    free = [index for index in range(len(named.headings)) if index not in roles.values()]
    if not has_role(roles, "wavelength") and roles.keys().isdisjoint({"wavelength_min", "wavelength_max"}):
        axes = [i for i in free if not named.headings[i].role and looks_like_wavelength(named.values(i))]
        if not axes:
            return False
        if len(axes) == 1:
            roles["wavelength"] = free.pop(free.index(axes[0]))
            notes.append(f"{named.headings[axes[0]].text} taken as the wavelength")
    # Beside the sky, "object" is the object's flux.
    objects = [i for i, one in enumerate(named.headings) if one.words in {("obj",), ("object",), ("target",)}]
    if "flux" not in roles and len(objects) == 1 and len(np.unique(named.values(objects[0]))) > _MOST_IDS:
        roles["flux"] = objects[0]
        if roles.get("spectrum") == objects[0]:
            del roles["spectrum"]
    if "flux" not in roles and len(free) == 1 and not named.headings[free[0]].role:
        roles["flux"] = free[0]
        notes.append(f"{named.headings[free[0]].text or 'the other column'} taken as the flux")
    return True


def read_astropy_table(table: Any, title: str, choices: ColumnChoices) -> list[Columns]:
    """The spectra in a table. `title` is the name of its format."""
    from dracula.io.formats.surveys import gaia

    if found := gaia.read_table(table, table.colnames, table.meta):
        return found
    named = named_table(table, table.colnames, [str(column.unit or "") for column in table.columns.values()])
    found = table_spectra(table, named, find_roles(named.headings, choices), choices)
    keywords = {key: entry["value"] for key, entry in table.meta["keywords"].items()} if title == "IPAC" else table.meta
    for columns in found:
        _add_header(columns, {re.sub(r"[\W_]", "", str(key).lower()): str(value) for key, value in keywords.items()})
        columns.meta["format"] = title
    return found
