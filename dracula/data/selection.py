"""The rows that some conditions choose."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.columns import column_named
from dracula.data.rows import IDS, has, label_key, numbers, object_key, object_numbers, texts

Where = Mapping[str, Any]
"""For each column: a tuple is a range with its ends included and None for open; anything else, the values to keep."""

_CONTINUOUS = {"phase", "redshift", "snr", "ebv", "mjd"}


def as_range(column: str, condition: Any) -> tuple[float, float] | None:
    """The ends of a condition that is a range: a tuple, or a list of two for a quantity such as phase."""
    if not (isinstance(condition, tuple) or (isinstance(condition, list) and column in _CONTINUOUS)):
        return None
    if len(condition) != 2 or not all(end is None or isinstance(end, int | float | np.number) for end in condition):
        return None
    low, high = condition
    return -np.inf if low is None else low, np.inf if high is None else high


def phase_range(rows: Table, where: Where) -> tuple[float, float] | None:
    """The phases, in days, that the conditions allow."""
    conditions = (value for name, value in where.items() if column_named(rows.colnames, name) == "phase")
    return as_range("phase", next(conditions, None))


def days_from_middle(rows: Table, phases: tuple[float, float] | None) -> Array:
    """How far each row's phase is from the middle of a range; with an open one, or none, from maximum light."""
    ends = phases or (0, 0)
    return np.asarray(
        np.abs(numbers(rows, "phase") - (np.mean(ends) if np.isfinite(ends).all() else np.clip(0, *ends)))
    )


def _matching(rows: Table, name: str, condition: Any) -> Array:
    column = column_named(rows.colnames, name)
    if column is None:
        known = ", ".join(name for name in rows.colnames if name not in {*IDS, "row"}) or "none; set ROWS_DATA"
        raise InputError(f"MASK_WHERE asks for {name!r}, but the rows' columns are: {known}")
    if ends := as_range(column, condition):
        if ends[0] > ends[1]:
            raise InputError(f"MASK_WHERE gives {name} the range {condition}; put the lower end first")
        values = numbers(rows, column)
        return np.asarray((values >= ends[0]) & (values <= ends[1]))
    key = object_key if column == "name" else _comparable
    cells = texts(rows, column).tolist()
    keys = {cell: key(cell) for cell in set(cells)}
    listed = condition if isinstance(condition, list | tuple | set | np.ndarray) else [condition]
    wanted = {key(str(int(value) if isinstance(value, bool) else value)): value for value in listed}
    if absent := wanted.keys() - keys.values():
        examples = ", ".join(sorted(filter(None, keys))[:8])
        raise InputError(
            f"MASK_WHERE selects no rows with {name} {wanted[absent.pop()]!r}; its values include: {examples}"
        )
    return np.array([keys[cell] in wanted for cell in cells])


def _comparable(cell: str) -> str:
    # Numbers are held as numbers, so "1.50" in a config must find 1.5.
    is_decimal = text.is_number(cell) and cell.count(".") == 1 and cell[-1].isdigit() and "e" not in cell.lower()
    return cell.rstrip("0").removesuffix(".") if is_decimal else label_key(cell)


def choose_rows(rows: Table, where: Where, *, one_per_object: bool = False, among: Array | None = None) -> Array:
    """Which rows are `among` (True) and meet every condition.

    With `one_per_object`, each object keeps the row that is nearest the middle of the range of phases.
    """
    mask = np.ones(len(rows), bool) if among is None else among.copy()
    for name, condition in where.items():
        mask &= _matching(rows, name, condition)
        if not mask.any():
            raise InputError(f"the mask selects no rows once {name} must be {condition!r}; widen MASK_WHERE")
    if not one_per_object:
        return mask
    if not has(rows, "name"):
        raise InputError("MASK_ONE_PER_OBJECT needs a 'name' column")
    chosen = np.flatnonzero(mask)
    chosen = chosen[np.argsort(days_from_middle(rows, phase_range(rows, where))[chosen], kind="stable")]
    mask[:] = False
    mask[chosen[np.unique(object_numbers(rows)[chosen], return_index=True)[1]]] = True
    return mask


def rows_of_objects(rows: Table, names: list[str]) -> dict[str, Array]:
    """The places of each named object's rows, however the name is spelt."""
    found = {name: np.flatnonzero(np.asarray(rows["object_id"]) == object_key(name)) for name in names}
    if absent := [name for name, places in found.items() if not len(places)]:
        raise InputError(f"no row is named {absent[0]!r}")
    return found


def allowed_phases(rows: Table, where: Where, flagged: Array | None) -> tuple[float, float] | None:
    """The phases, in days, that a mask allows: by its conditions, or else by the rows that it has `flagged` (True)."""
    if (ends := phase_range(rows, where)) or flagged is None:
        return ends
    selected = numbers(rows, "phase")[flagged]
    return None if np.isnan(selected).all() else (np.floor(np.nanmin(selected)), np.ceil(np.nanmax(selected)))
