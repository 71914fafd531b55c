"""Catalogues: what their values may be. `catalog_columns` says which column is which."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from dracula.core import dates, text
from dracula.core.arrays import Array
from dracula.core.errors import InputError, located
from dracula.core.table import Table, label_key
from dracula.spectra.spectrum import ColumnChoices, as_list
from dracula.workspace.catalog_columns import KNOWN, advice, assign, plain, rename
from dracula.workspace.tables import read_table

_YES_NO = dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y"), "1") | dict.fromkeys(
    ("0", "0.0", "0,0", "false", "f", "no", "n"), "0"
)
_DITTO = ('"', '""', "''", "〃", "”", "″", "ditto", "Ditto")
_SHORT_DATE = re.compile(r"\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([.,]\d*)?")


def read_catalog(path: Path, *, needs_files: bool = True, columns: ColumnChoices | None = None) -> Table:
    """A catalogue with the standard column names, its values checked, and phases from dates where it can.

    `columns` is CATALOG_COLUMNS. The table's `notes` say which column was taken for what.
    """
    choices = columns or {}
    meanings = KNOWN | {plain(str(one)): role for role, choice in choices.items() for one in as_list(choice)}
    table = read_table(path, lambda heading: meanings.get(plain(heading)))
    with located(path):
        notes = table.notes
        table = _without_units_line(table, meanings, notes) if needs_files else table
        roles, doubts = assign(table, choices, needs_files)
        if needs_files and "file" not in roles:
            raise InputError(
                f"no 'file' column among: {', '.join(table.columns)}. "
                f"Say which holds the file names, as in {advice('file', next(iter(table.columns), None))}"
            )
        _refuse_doubtful_dates(table, {role: column for role, column in roles.items() if role not in choices})
        origins = _phase_origins(table) if "phase" not in choices else None
        rename(table, roles)
        _refuse_dittos(table, roles)
        _check_numbers(table)
        _map_cells(table, "rest_frame", lambda cell: _choice(cell, _YES_NO, "0 or 1"))
        _map_cells(table, "medium", lambda cell: {"air": "air", "vac": "vacuum"}.get(cell.lower()[:3], ""))
        _map_cells(table, "name", lambda cell: cell)
        spellings = {label_key(label): label for label, _ in Counter(table["label"].tolist()).most_common()[::-1]}
        _map_cells(table, "label", lambda cell: spellings[label_key(cell)])
        _map_cells(table, "file", lambda cell: cell.replace("\\", "/"))
        doubts += _keep_phases_from_maximum(table, origins)
        _add_phases(table)
        _clear_hosts(table)
        if needs_files:
            _refuse_two_redshifts(table)
    taken = [role if column == role else f"{role} from {column!r}" for role, column in roles.items()]
    taken += ["phase from the dates"] * ("phase" in table and "phase" not in roles)
    table.notes = [f"{path.name}: took {', '.join(taken) or 'no column'}.", *notes, *doubts]
    return table


def _without_units_line(table: Table, meanings: dict[str, str], notes: list[str]) -> Table:
    files = [column for column in table.columns if meanings.get(plain(column)) == "file"]
    first = table.take(slice(1)).rows()[0]
    if (
        len(table) == 1
        or not files
        or any(first[column] for column in files)
        or re.search(r"\d", "".join(first.values()))
    ):
        return table
    notes.append(f"{table.place(0).capitalize()} names no file and has no number, so it is taken for a line of units.")
    return table.take(slice(1, None))


def _refuse_doubtful_dates(table: Table, roles: dict[str, str]) -> None:
    """Under the heading "date", five digits need not be an MJD."""
    for role, column in roles.items():
        if "date" not in plain(column):
            continue
        cells = [cell for cell in set(table[column].tolist()) if not text.is_blank(cell)]
        # A spreadsheet's day numbers for 2009 to 2036 look like the MJDs of 1968 to 1995.
        for pattern, reading in ((r"[34]\d{4}([.,]\d*)?", "a spreadsheet's day number"), (_SHORT_DATE, "YYMMDD")):
            if cells and all(re.fullmatch(pattern, cell) for cell in cells):
                raise InputError(
                    f"column {column}: {min(cells)} may be {reading} or an MJD; write the dates as YYYY-MM-DD, "
                    f"or, if they are MJDs, set {advice(role, column)}"
                )


def _refuse_dittos(table: Table, roles: dict[str, str]) -> None:
    for role in roles:
        if dittos := set(_DITTO) & set(table[role].tolist()):
            row = table[role].tolist().index(dittos.pop())
            raise InputError(f"{table.place(row)}, column {role}: write out the value that the ditto mark stands for")


def _phase_origins(table: Table) -> Array | None:
    """WISeREP's `From` column: what each phase counts from."""
    names = {plain(column): column for column in table.columns}
    origins = table[names.get("from", "")]
    tells = any(re.search("(?i)disc|explo|max|peak|detect|first", cell) for cell in set(origins.tolist()))
    return origins if "from" in names and (tells or "asciifile" in names) else None


def _keep_phases_from_maximum(table: Table, origins: Array | None) -> list[str]:
    if origins is None or "phase" not in table:
        return []
    other = np.array([not re.search("(?i)max|peak", cell) for cell in origins.tolist()]) & (table["phase"] != "")
    if not other.any():
        return []
    table.columns["catalog_phase"] = table["phase"].copy()
    table["phase"][other] = ""
    return [f"Phases that do not count from maximum light, by column From, are left blank: {other.sum():,}."]


def _clear_hosts(table: Table) -> None:
    """WISeREP files a host's spectrum under its supernova, whose type and age it does not have."""
    is_host = np.strings.lower(table["spectrum_type"]) == "host"
    for name, value in (("label", "Host"), ("phase", ""), ("t_max", "")):
        table[name][is_host] = value


def _refuse_two_redshifts(table: Table) -> None:
    paths = [posixpath.normpath(file) if "./" in file or "//" in file else file for file in table["file"].tolist()]
    if len(set(paths)) == len(paths):
        return
    for name in ("redshift", "rest_frame"):
        first: dict[tuple[str, str], int] = {}
        cells = table[name].tolist()
        for row, key in enumerate(zip(paths, table["spectrum"].tolist(), strict=True)):
            if key[0] and cells[row] and cells[earlier := first.setdefault(key, row)] != cells[row]:
                raise InputError(
                    f"{table.place(earlier)} and {table.place(row)} both list {key[0]}, with {name} {cells[earlier]} "
                    f"and {cells[row]}; remove the wrong one"
                )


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
