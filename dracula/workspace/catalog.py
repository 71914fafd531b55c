"""Catalogues: the usual column names, and what their values may be."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from dracula.core import dates, text
from dracula.core.arrays import Array
from dracula.core.errors import InputError, located
from dracula.core.table import Table
from dracula.workspace.tables import read_table

# Compared without case, spaces, punctuation or a unit in brackets. Groups set apart by ";" are in
# order of preference; two columns from one group are ambiguous.
ALIASES = {
    "file": "file; filename asciifile; path filepath fname specfile spectrumfile; fitsfile",
    "name": "name; iauname; object objectname objname sn snname supernova target targetname star designation",
    "redshift": "redshift; zhel zhelio zheliocentric; z",
    "rest_frame": "restframe; deredshifted isrestframe",
    "phase": "phase; epoch age phasedays",
    "label": "label; type objtype class subtype sptype spectraltype",
    "snr": "snr; signaltonoise s2n",
    "mjd": "mjd; mjdobs obsmjd; jd jdobs; dateobs obsdate; date",
    "t_max": "tmax; mjdmax maxmjd; jdmax; maxdate",
    "ebv": "ebv; mwebv ebvmw",
    "medium": "wlmedium",
    "wavelength_unit": "wavelengthunit; wlunits",
    "flux_unit": "fluxunit; specunits",
    "spectrum": "spectrum",
}
_YES_NO = dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y"), "1") | dict.fromkeys(
    ("0", "0.0", "0,0", "false", "f", "no", "n"), "0"
)
_KNOWN = {alias: name for name, groups in ALIASES.items() for alias in groups.replace(";", "").split()}


def _plain(heading: str) -> str:
    spelt_out = re.sub(r"(?i)^s/n$", "snr", re.sub(r"(?i)e\(b-v\)", "ebv", heading))
    return re.sub(r"[\W_]", "", re.sub(r"[\[(].*[\])]$", "", spelt_out.lower()))


def column_named(table: Table, name: str) -> str | None:
    """The table's column that a user means by `name`."""
    by_spelling = {_plain(column): column for column in table.columns}
    found = name if name in table else by_spelling.get(_plain(name)) or _KNOWN.get(_plain(name))
    return found if found in table.columns else None


def read_catalog(path: Path, *, needs_files: bool = True) -> Table:
    """A catalogue with the standard column names, its values checked, and phases from dates where it can."""
    table = read_table(path, lambda heading: _plain(heading) in _KNOWN)
    with located(path):
        _refuse_spreadsheet_dates(table)
        _rename(table, needs_files)
        if (
            needs_files
            and not table["file"][0]
            and not re.search(r"\d", "".join(table.take(slice(1)).rows()[0].values()))
        ):
            table = table.take(slice(1, None))  # A line of units.
        if needs_files and "file" not in table:
            raise InputError(
                f"no 'file' column among: {', '.join(table.columns)}. Name the column of file names 'file'"
            )
        _check_numbers(table)
        _map_cells(table, "rest_frame", lambda cell: _choice(cell, _YES_NO, "0 or 1"))
        _map_cells(table, "medium", lambda cell: {"air": "air", "vac": "vacuum"}.get(cell.lower()[:3], ""))
        _map_cells(table, "name", lambda cell: cell)
        spellings = {label.casefold(): label for label, _ in Counter(table["label"].tolist()).most_common()[::-1]}
        _map_cells(table, "label", lambda cell: spellings[cell.casefold()])
        _map_cells(table, "file", lambda cell: cell.replace("\\", "/"))
        _add_phases(table)
    return table


def _refuse_spreadsheet_dates(table: Table) -> None:
    """A spreadsheet's day numbers for 2009 to 2036 look like the MJDs of 1968 to 1995."""
    for name in (name for name in table.columns if "date" in _plain(name) and _plain(name) in _KNOWN):
        cells = [cell for cell in set(table[name].tolist()) if not text.is_blank(cell)]
        if cells and all(re.fullmatch(r"[34]\d{4}([.,]\d*)?", cell) for cell in cells):
            raise InputError(
                f"column {name}: {min(cells)} may be a spreadsheet's day number or an MJD; "
                "format the dates as YYYY-MM-DD, or name the column 'mjd' or 't_max'"
            )


def _rename(table: Table, needs_files: bool) -> None:
    renamed = {"cluster": "catalog_cluster"}
    for name, groups in ALIASES.items():
        for group in groups.split(";"):
            found = [column for column in table.columns if _plain(column) in group.split()]
            if len(found) > 1 and name not in found:
                raise InputError(f"both {found[0]!r} and {found[1]!r} could be the {name}; name the right one {name!r}")
            if found:
                renamed[name if name in found else found[0]] = name
                break
    spectrum = next((column for column, name in renamed.items() if name == "spectrum"), None)
    if spectrum and needs_files and "file" not in renamed.values():
        renamed[spectrum] = "file"
    elif spectrum and not np.strings.isdigit(table[spectrum][table[spectrum] != ""]).all():
        renamed[spectrum] = "catalog_spectrum"
    table.columns = {renamed.get(column, column): cells for column, cells in table.columns.items()}


def _choice(cell: str, choices: dict[str, str], expected: str) -> str:
    if cell.lower() not in choices:
        raise InputError(f"{cell!r} should be {expected}")
    return choices[cell.lower()]


def _map_cells(table: Table, name: str, convert: Callable[[str], str]) -> None:
    """Convert each distinct cell of a column; blanks stay blank."""
    if name not in table:
        return
    cells = table[name].tolist()
    converted = {}
    for cell in dict.fromkeys(cells):
        try:
            converted[cell] = "" if text.is_blank(cell) else convert(cell)
        except InputError as error:
            raise InputError(f"{table.place(cells.index(cell))}, column {name}: {error}") from None
    table.columns[name] = np.array([converted[cell] for cell in cells], text.TEXT)


def _store(table: Table, name: str, values: Array) -> None:
    table.columns = table.adding(**{name: values}).columns


def _check_numbers(table: Table) -> None:
    # Each column's range, what else stands for "unknown" in it, and the mend for a value outside the range.
    rules = {
        "redshift": (
            -0.02,
            15,
            (-1, -9, -9.9, -9.99, 9.99, 9.999, 99, 99.9, 99.99),
            "give z, not a velocity",
        ),
        "phase": (-1e4, 1e4, (), "that looks like a date; name the column 'mjd' and add 't_max'"),
        "ebv": (0, 9, (-1, -9, -9.9, -9.99, 9.99, 99, 99.9, 99.99), "give E(B-V) in magnitudes"),
        "snr": (-1e3, 1e6, (), "give the signal to noise per pixel"),
    }
    for name, (low, high, sentinels, mend) in rules.items():
        if name not in table:
            continue
        values = table.numbers(name)
        unknown = [*sentinels, *filter(dates.is_sentinel, np.unique(values[np.abs(values) >= 99]))]
        values[np.isin(values, unknown)] = np.nan
        if len(wrong := np.flatnonzero((values < low) | (values > high))):
            raise InputError(f"{table.place(wrong[0])}, column {name}: {values[wrong[0]]:g} is not a {name}; {mend}")
        _store(table, name, values)


def _add_phases(table: Table) -> None:
    day_first = dates.days_come_first({cell for name in ("mjd", "t_max") for cell in table[name].tolist()})

    def as_mjd(cell: str) -> str:
        mjd = dates.to_mjd(cell, day_first)
        return "" if np.isnan(mjd) else repr(round(mjd, 6))

    for name in ("mjd", "t_max"):
        _map_cells(table, name, as_mjd)
    if "mjd" in table and "t_max" in table:
        given = table.numbers("phase")
        derived = dates.rest_frame_phase(*(table.numbers(name) for name in ("mjd", "t_max", "redshift")))
        if len(wrong := np.flatnonzero(np.isnan(given) & (np.abs(derived) > 1e4))):
            raise InputError(f"{table.place(wrong[0])}: the date and t_max are decades apart; give both as MJDs")
        _store(table, "phase", np.where(np.isnan(given), derived.round(4), given))
