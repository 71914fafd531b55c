"""Catalogues: what their values may be. `catalog_columns` says which column is which."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError, located
from dracula.core.text import TRUTH
from dracula.data import dates
from dracula.data.columns import ALIASES, KNOWN, plain
from dracula.data.rows import IDS, TEXT_COLUMNS, as_text, from_cells, label_key
from dracula.data.spectrum import ColumnChoices, as_list
from dracula.data.units import medium_named
from dracula.io.catalog_columns import advice, assign, rename
from dracula.io.table_numbers import clean_measurements, settle_marks
from dracula.io.tables import Cells, cells_of, read_cells

_DITTO = ('"', '""', "''", "〃", "”", "″", "ditto", "Ditto")
_NOT_NUMBERS = {"file", "name", "label"}
_SHORT_DATE = re.compile(r"\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([.,]\d*)?")


def read_catalog(
    source: Path | Table,
    *,
    needs_files: bool = True,
    columns: ColumnChoices | None = None,
    has_all_columns: bool = True,
) -> Table:
    """A catalogue with the standard column names, its values checked, and phases from dates where it can.

    `columns` is CATALOG_COLUMNS. Unless the table `has_all_columns` that they name, as one of objects need not, only
    the choices that fit it count. The table's `meta["notes"]` say which column was taken for what.
    """
    choices = columns or {}
    meanings = KNOWN | {plain(str(one)): role for role, choice in choices.items() for one in as_list(choice)}
    is_file = isinstance(source, Path)
    table = read_cells(source, lambda heading: meanings.get(plain(heading))) if is_file else cells_of(source)
    table.columns = {name: cells for name, cells in table.columns.items() if name not in IDS}
    if not has_all_columns:
        present = set(map(plain, table.columns))
        choices = {
            role: one
            for role, one in choices.items()
            if any(isinstance(name, str) and plain(name) in present for name in as_list(one))
        }
    with located(source if is_file else "the table"):
        if needs_files:
            _drop_units_line(table, meanings)
        settle_marks(table, [name for name in table.columns if meanings.get(plain(name)) not in _NOT_NUMBERS])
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
        clean_measurements(table, [name for name in table.columns if name not in {*ALIASES, *TEXT_COLUMNS}])
        _map_cells(
            table,
            "rest_frame",
            lambda cell: _choice(cell, {word: str(int(truth)) for word, truth in TRUTH.items()}, "0 or 1"),
        )
        _map_cells(table, "medium", lambda cell: medium_named(cell) or "")
        _map_cells(table, "name", lambda cell: cell)
        labels = Counter(table.columns["label"].tolist() if "label" in table.columns else ())
        spellings = {label_key(label): label for label, _ in labels.most_common()[::-1]}
        _map_cells(table, "label", lambda cell: spellings[label_key(cell)])
        _map_cells(table, "file", lambda cell: cell.replace("\\", "/"))
        doubts += _keep_phases_from_maximum(table, origins)
        _add_phases(table)
        _clear_hosts(table)
        if needs_files:
            _refuse_two_redshifts(table)
    taken = [role if column == role else f"{role} from {column!r}" for role, column in roles.items()]
    if "phase" in table.columns and "phase" not in roles:
        taken.append("phase from the dates")
    rows, title = from_cells(table.columns), source.name if is_file else "The table"
    rows.meta["notes"] = [f"{title}: took {', '.join(taken) or 'no column'}.", *table.notes, *doubts]
    return rows


def _drop_units_line(table: Cells, meanings: dict[str, str]) -> None:
    files = [cells for name, cells in table.columns.items() if meanings.get(plain(name)) == "file"]
    first_row = "".join(cells[0] for cells in table.columns.values())
    if files and len(files[0]) > 1 and not any(cells[0] for cells in files) and not re.search(r"\d", first_row):
        table.notes.append(
            f"{table.place(0).capitalize()} names no file and has no number, so it is taken for a line of units."
        )
        table.drop_first_row()


def _refuse_doubtful_dates(table: Cells, roles: dict[str, str]) -> None:
    """Under the heading "date", five digits need not be an MJD."""
    for role, column in roles.items():
        if "date" not in plain(column) and role != "t_max":
            continue
        cells = [cell for cell in set(table.columns[column].tolist()) if not text.is_blank(cell)]
        if "date" not in plain(column):
            if "jd" not in plain(column) and cells and all(re.fullmatch(r"[34]\d{4}", cell) for cell in cells):
                table.notes.append(
                    f"Column {column}: {min(cells)} is taken as an MJD, which is before 1996. If it is a "
                    "spreadsheet's day number, write the dates as YYYY-MM-DD."
                )
            continue
        # A spreadsheet's day numbers for 2009 to 2036 look like the MJDs of 1968 to 1995.
        for pattern, reading in ((r"[34]\d{4}([.,]\d*)?", "a spreadsheet's day number"), (_SHORT_DATE, "YYMMDD")):
            if cells and all(re.fullmatch(pattern, cell) for cell in cells):
                raise InputError(
                    f"column {column}: {min(cells)} may be {reading} or an MJD; write the dates as YYYY-MM-DD, "
                    f"or, if they are MJDs, set {advice(role, column)}"
                )


def _refuse_dittos(table: Cells, roles: dict[str, str]) -> None:
    for role in roles:
        if dittos := set(_DITTO) & set(table.columns[role].tolist()):
            row = table.columns[role].tolist().index(dittos.pop())
            raise InputError(f"{table.place(row)}, column {role}: write out the value that the ditto mark stands for")


def _phase_origins(table: Cells) -> Array | None:
    """WISeREP's `From` column: what each phase counts from."""
    names = {plain(column): column for column in table.columns}
    if "from" not in names:
        return None
    origins = table.columns[names["from"]]
    tells = any(re.search("(?i)disc|explo|max|peak|detect|first", cell) for cell in set(origins.tolist()))
    return origins if tells or "asciifile" in names else None


def _keep_phases_from_maximum(table: Cells, origins: Array | None) -> list[str]:
    if origins is None or "phase" not in table.columns:
        return []
    other = np.array([not re.search("(?i)max|peak", cell) for cell in origins.tolist()]) & (
        table.columns["phase"] != ""
    )
    if not other.any():
        return []
    table.columns["catalog_phase"] = table.columns["phase"].copy()
    table.columns["phase"][other] = ""
    return [f"Phases that do not count from maximum light, by column From, are left blank: {other.sum():,}."]


def _clear_hosts(table: Cells) -> None:
    """WISeREP files a host's spectrum under its supernova, whose type and age it does not have."""
    if "spectrum_type" not in table.columns:
        return
    is_host = np.strings.lower(table.columns["spectrum_type"]) == "host"
    for name, value in (("label", "Host"), ("phase", ""), ("t_max", "")):
        if name in table.columns:
            table.columns[name][is_host] = value


def _refuse_two_redshifts(table: Cells) -> None:
    paths = [
        posixpath.normpath(file) if "./" in file or "//" in file else file for file in table.columns["file"].tolist()
    ]
    if len(set(paths)) == len(paths):
        return
    within = table.columns["spectrum"].tolist() if "spectrum" in table.columns else [""] * len(paths)
    for name in filter(table.columns.__contains__, ("redshift", "rest_frame")):
        first: dict[tuple[str, str], int] = {}
        cells = table.columns[name].tolist()
        for row, key in enumerate(zip(paths, within, strict=True)):
            if key[0] and cells[row] and cells[earlier := first.setdefault(key, row)] != cells[row]:
                raise InputError(
                    f"{table.place(earlier)} and {table.place(row)} both list {key[0]}, with {name} {cells[earlier]} "
                    f"and {cells[row]}; remove the wrong one"
                )


def _choice(cell: str, choices: dict[str, str], expected: str) -> str:
    if cell.lower() not in choices:
        raise InputError(f"{cell!r} should be {expected}")
    return choices[cell.lower()]


def _map_cells(table: Cells, name: str, convert: Callable[[str], str]) -> None:
    """Convert each distinct cell of a column; blanks stay blank."""
    if name not in table.columns:
        return
    cells = table.columns[name].tolist()
    converted = {}
    for cell in dict.fromkeys(cells):
        try:
            converted[cell] = "" if text.is_blank(cell) else convert(cell)
        except InputError as error:
            raise InputError(f"{table.place(cells.index(cell))}, column {name}: {error}") from None
    table.columns[name] = np.array([converted[cell] for cell in cells], text.TEXT)


def _check_numbers(table: Cells) -> None:
    # Each column's range, what else stands for "unknown" in it, and the advice for a value outside the range.
    rules = {
        "redshift": (
            -0.02,
            15,
            (-1, -9, -9.9, -9.99, 9.99, 9.999, 99, 99.9, 99.99),
            "give z, not a velocity",
        ),
        "redshift_error": (0, 15, (-1, -2, -3, -4, -5, -6, -9, -9.9, -9.99), "give the 1σ of z, not of a velocity"),
        "phase": (-1e4, 1e4, (), "that looks like a date; name the column 'mjd' and add 't_max'"),
        "ebv": (0, 9, (-1, -9, -9.9, -9.99, 9.99, 99, 99.9, 99.99), "give E(B-V) in magnitudes"),
        "snr": (-1e3, 1e6, (), "give the signal to noise per pixel"),
    }
    for name, (low, high, sentinels, remedy) in rules.items():
        if name not in table.columns:
            continue
        values = table.numbers(name)
        unknown = [*sentinels, *filter(dates.is_sentinel, np.unique(values[np.abs(values) >= 99]))]
        values[np.isin(values, unknown)] = np.nan
        if len(wrong := np.flatnonzero((values < low) | (values > high))):
            raise InputError(f"{table.place(wrong[0])}, column {name}: {values[wrong[0]]:g} is not a {name}; {remedy}")
        table.columns[name] = as_text(values)


def _add_phases(table: Cells) -> None:
    dated = [table.columns[name].tolist() for name in ("mjd", "t_max") if name in table.columns]
    day_first = dates.days_come_first({cell for cells in dated for cell in cells})

    def as_mjd(cell: str) -> str:
        mjd = dates.to_mjd(cell, day_first)
        return "" if np.isnan(mjd) else repr(round(mjd, 6))

    for name in ("mjd", "t_max"):
        _map_cells(table, name, as_mjd)
    if len(dated) == 2:
        given, redshift = (
            table.numbers(name) if name in table.columns else np.full(len(dated[0]), np.nan)
            for name in ("phase", "redshift")
        )
        derived = dates.rest_frame_phase(table.numbers("mjd"), table.numbers("t_max"), redshift)
        if len(wrong := np.flatnonzero(np.isnan(given) & (np.abs(derived) > 1e4))):
            raise InputError(f"{table.place(wrong[0])}: the date and t_max are decades apart; give both as MJDs")
        table.columns["phase"] = as_text(np.where(np.isnan(given), derived.round(4), given))
