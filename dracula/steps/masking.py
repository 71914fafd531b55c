"""The rows that the MASK_ keys choose."""

from typing import Any

import numpy as np

from dracula.config.values import Config
from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError, located
from dracula.core.table import Table, label_key, object_key
from dracula.workspace.catalog_columns import column_named

_CONTINUOUS = {"phase", "redshift", "snr", "ebv", "mjd"}


def as_range(column: str, condition: Any) -> tuple[float, float] | None:
    """The ends of a condition that is a range: a tuple, or a list of two for a quantity such as phase."""
    if not (isinstance(condition, tuple) or (isinstance(condition, list) and column in _CONTINUOUS)):
        return None
    if len(condition) != 2 or not all(end is None or isinstance(end, int | float) for end in condition):
        return None
    low, high = condition
    return -np.inf if low is None else low, np.inf if high is None else high


def phase_range(config: Config, table: Table) -> tuple[float, float] | None:
    """The phases that MASK_WHERE allows."""
    conditions = (value for name, value in config.settings.MASK_WHERE.items() if column_named(table, name) == "phase")
    return as_range("phase", next(conditions, None))


def _matching(table: Table, name: str, condition: Any) -> Array:
    column = column_named(table, name)
    if column is None:
        known = ", ".join(table.columns) or "none; set ROWS_DATA"
        raise InputError(f"MASK_WHERE asks for {name!r}, but the rows' columns are: {known}")
    if ends := as_range(column, condition):
        if ends[0] > ends[1]:
            raise InputError(f"MASK_WHERE gives {name} the range {condition}; put the lower end first")
        values = table.numbers(column)
        return np.asarray((values >= ends[0]) & (values <= ends[1]))
    key = object_key if column == "name" else _comparable
    cells = table[column].tolist()
    keys = {cell: key(cell) for cell in set(cells)}
    wanted = {
        key(str(int(v) if isinstance(v, bool) else v)): v
        for v in (condition if isinstance(condition, list | tuple) else [condition])
    }
    if absent := wanted.keys() - keys.values():
        examples = ", ".join(sorted(filter(None, keys))[:8])
        raise InputError(
            f"MASK_WHERE selects no rows with {name} {wanted[absent.pop()]!r}; its values include: {examples}"
        )
    return np.array([keys[cell] in wanted for cell in cells])


def _comparable(cell: str) -> str:
    whole = cell.removesuffix(".0")
    return label_key(whole if text.is_number(whole) else cell)


def choose_rows(config: Config, table: Table, given: Array | None) -> Array:
    """Which rows pass MASK_DATA (`given`), MASK_WHERE and MASK_ONE_PER_OBJECT."""
    mask = np.ones(len(table), bool) if given is None else given.copy()
    if not mask.any():
        raise InputError(f"{config.file('MASK_DATA')}: the mask selects no rows; put 1 on the rows to cluster")
    with located(config.place("MASK_WHERE")):
        for name, condition in config.settings.MASK_WHERE.items():
            mask &= _matching(table, name, condition)
            if not mask.any():
                raise InputError(f"the mask selects no rows once {name} must be {condition!r}; widen MASK_WHERE")
    if not config.settings.MASK_ONE_PER_OBJECT:
        return mask
    if not table.has("name"):
        raise InputError(f"{config.place('MASK_ONE_PER_OBJECT')}: MASK_ONE_PER_OBJECT needs a 'name' column")
    ends = phase_range(config, table) or (0, 0)
    middle = np.mean(ends) if np.isfinite(ends).all() else np.clip(0, *ends)
    rows = np.flatnonzero(mask)
    rows = rows[np.argsort(np.abs(table.numbers("phase")[rows] - middle), kind="stable")]
    mask[:] = False
    mask[rows[np.unique(table.objects()[rows], return_index=True)[1]]] = True
    return mask
