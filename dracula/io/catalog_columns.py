"""Which column of a catalogue is which: by the user's word, then by name, if the values bear the name out."""

import re
from collections.abc import Callable

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.columns import ALIASES, plain
from dracula.data.spectrum import ColumnChoices, as_list
from dracula.data.units import medium_named
from dracula.io.tables import Cells

_BANDS = {"u", "g", "r", "i", "y"}
# Few redshifts are higher, and few stars are brighter.
_FAINTEST_REDSHIFT = 7.0
_LATEST_EPOCH = 1500.0


def advice(role: str, column: str | None) -> str:
    return f"CATALOG_COLUMNS = {{{role!r}: {column!r}}}"


def assign(table: Cells, choices: ColumnChoices, needs_files: bool) -> tuple[dict[str, str], list[str]]:
    """The column that has each role, and a sentence on each that has a role's name but not its values."""
    roles = {role: _chosen(table, role, as_list(choice)) for role, choice in choices.items() if as_list(choice)}
    notes = []
    for role, groups in ALIASES.items():
        for group in groups.split(";") if role not in choices else ():
            found = [
                column for column in table.columns if plain(column) in group.split() and column not in roles.values()
            ]
            doubts = {column: _DOUBTS.get(plain(column), lambda *_: "")(table, column, roles) for column in found}
            notes += [
                f"{column!r} is not taken as the {role}: {doubt}. If it is, set {advice(role, column)}."
                for column, doubt in doubts.items()
                if doubt and role != "spectrum_type" and plain(column) != "medium"
            ]
            found = [column for column in found if not doubts[column]]
            if len(found) > 1 and role not in found:
                raise InputError(
                    f"both {found[0]!r} and {found[1]!r} could be the {role}; "
                    f"choose one, as in {advice(role, found[0])}"
                )
            if found:
                roles[role] = role if role in found else found[0]
                break
    if "spectrum" in roles and "spectrum" not in choices:
        cells = table.columns[roles["spectrum"]]
        if needs_files and "file" not in roles:
            roles["file"] = roles.pop("spectrum")
        elif not np.strings.isdigit(cells[cells != ""]).all():
            del roles["spectrum"]
    return roles, notes


def rename(table: Cells, roles: dict[str, str]) -> None:
    """Give the columns their roles' names. One that has such a name but not the role is set apart by a prefix."""
    names = {column: f"catalog_{column}" for column in table.columns if column in {*ALIASES, "cluster"}}
    names |= {column: role for role, column in roles.items()}
    renamed = {names.get(column, column): cells for column, cells in table.columns.items()}
    table.columns = renamed | {role: table.columns[column] for role, column in roles.items()}


def _chosen(table: Cells, role: str, options: list[str | int]) -> str:
    names = list(table.columns)
    for option in options:
        if isinstance(option, int):
            found = names[option - 1 : option] if option > 0 else []
        else:
            found = [option] if option in names else [name for name in names if plain(name) == plain(option)]
        if found:
            return found[0]
    raise InputError(
        f"CATALOG_COLUMNS takes the {role} from {' or '.join(map(repr, options))}, but the columns are "
        f"{', '.join(names)}; correct it"
    )


def _values(table: Cells, column: str) -> Array | None:
    """Those that are known; None if the column is not numbers."""
    try:
        values = text.to_numbers(table.columns[column], decimal_comma=True)
    except text.BadCell:
        return None
    return np.asarray(values[np.isfinite(values) & ~np.isin(np.abs(values), (99, 99.9, 99.99, 999, 9999, 99999.9))])


def _doubt_name(table: Cells, column: str, roles: dict[str, str]) -> str:
    """SN is a supernova, or a signal-to-noise ratio. 2004e1 reads as a number, but is no plain one."""
    cells = [cell for cell in set(table.columns[column].tolist()) if not text.is_blank(cell)]
    return "it holds numbers" if cells and all(re.fullmatch(r"-?\d*[.,]?\d+", cell) for cell in cells) else ""


def _doubt_redshift(table: Cells, column: str, roles: dict[str, str]) -> str:
    """z is a redshift, or a band."""
    values = _values(table, column)
    if "mag" in column.lower():
        return "it is a magnitude"
    if values is None or not len(values) or not _FAINTEST_REDSHIFT < np.median(values) < 35:
        return ""
    if _BANDS.isdisjoint(map(plain, table.columns)):
        raise InputError(
            f"column {column}: its median, {np.median(values):g}, may be a redshift or a z-band magnitude; "
            f"set {advice('redshift', column)}, or {advice('redshift', None)}"
        )
    return "it is a magnitude, like the columns beside it"


def _doubt_phase(table: Cells, column: str, roles: dict[str, str]) -> str:
    """An epoch or an age may be a counter, an equinox, a date or a star's age. Of those, only a phase is negative."""
    values = _values(table, column)
    if {"mjd", "t_max"} <= roles.keys():
        return "the dates give it"
    if values is None or np.abs(values).max(initial=0) > _LATEST_EPOCH or re.search(r"(?i)[\[(].*yr|year", column):
        return "it is not in days from maximum light"
    is_phase = (values < 0).any() or re.search(r"(?i)[\[(]d(ays?)?[\])]", column)
    return "" if is_phase else "nothing shows that it counts days from maximum light"


def _doubt_type(table: Cells, column: str, roles: dict[str, str]) -> str:
    """WISeREP's says whose spectrum it is; elsewhere that name is a star's class."""
    kinds = {"", "object", "host", "sky", "arc", "arcs", "synthetic"}
    return "" if {cell.lower() for cell in set(table.columns[column].tolist())} <= kinds else "it holds classes"


def _doubt_medium(table: Cells, column: str, roles: dict[str, str]) -> str:
    return "" if any(map(medium_named, set(table.columns[column].tolist()))) else "it is not air"


_DOUBTS: dict[str, Callable[[Cells, str, dict[str, str]], str]] = {
    "sn": _doubt_name,
    "z": _doubt_redshift,
    "epoch": _doubt_phase,
    "age": _doubt_phase,
    "spectype": _doubt_type,
    "spectrumtype": _doubt_type,
    "medium": _doubt_medium,
}
