"""Spectra in tables that name their columns: FITS, ECSV, IPAC, VOTable and CDS."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.data.spectrum import ColumnChoices
from dracula.io.checks import are_orders, holds_several
from dracula.io.formats.named_columns import Named, filled
from dracula.io.formats.roles import Roles
from dracula.io.interpret import Columns


def named_table(table: Any, names: Sequence[str], stated: Sequence[str], rows: slice | Array = slice(None)) -> Named:
    """Some rows of a FITS or astropy table. Cells that are arrays are joined end to end."""
    return Named.of(names, stated, lambda index: _numbers(table[names[index]][rows]))


def _numbers(column: Any) -> Array:
    if column.dtype == object and len(column) and np.ndim(column[0]):
        return np.concatenate([filled(cell) for cell in column])
    if column.dtype.kind in "USO":  # Names: all that matters is where they change.
        return np.unique(np.asarray(column, str), return_inverse=True)[1].ravel().astype(float)
    return filled(column)


def table_spectra(table: Any, named: Named, roles: Roles, choices: ColumnChoices) -> list[Columns]:
    """A table by column, or by rows of arrays. Those are the segments of one spectrum, or each a spectrum."""
    named.require(roles)
    names, stated = [one.text for one in named.headings], [one.unit for one in named.headings]
    flux = table[names[roles["flux"]]]
    if len(flux) == 0 or np.ndim(flux[0]) == 0:
        return named.spectra(roles, "mask" in choices)
    axis = table[names[roles.get("wavelength", roles.get("wavelength_min", 0))]]
    if np.ndim(axis[0]) == 0:
        return _one_row_for_each_pixel(table, named, roles, choices)
    ids = [str(cell).strip() for cell in table[names[roles["spectrum"]]]] if "spectrum" in roles else []
    has_sources = len(set(ids)) > 1
    per_pixel = {role: index for role, index in roles.items() if role not in {"spectrum", "phase"}}

    def read(rows: slice | Array) -> Columns:
        part = named_table(table, names, stated, rows)
        part.bad_bits = named.bad_bits
        return part.spectra(per_pixel, "mask" in choices)[0]

    if not has_sources:
        joined = read(slice(None))
        if len(flux) == 1 or not holds_several(joined.wavelength):
            return [joined]
        if len(readings := _readings_of_orders([filled(cell) for cell in axis])) > 1:
            return [read(rows) for rows in readings]
    found = [read(slice(row, row + 1)) for row in range(len(flux))]
    for columns, name in zip(found, ids if has_sources else (), strict=False):
        columns.meta |= {"name": name, "ra": None, "dec": None}
    return found


def _readings_of_orders(axes: list[Array]) -> list[Array]:
    """The rows of each exposure, where the table lists the same echelle orders several times. Otherwise nothing."""
    for count in (count for count in range(2, len(axes) // 2 + 1) if len(axes) % count == 0):
        rows = np.arange(len(axes))
        for readings in (rows.reshape(count, -1), rows.reshape(-1, count).T):
            if all(are_orders([axes[row] for row in reading]) for reading in readings):
                return list(readings)
    return []


def _one_row_for_each_pixel(table: Any, named: Named, roles: Roles, choices: ColumnChoices) -> list[Columns]:
    """Several spectra on one axis, as specutils writes them: each cell holds that pixel's value in every spectrum."""
    whole = {index: named.values(index).reshape(len(table), -1) for index in roles.values()}

    def spectrum(number: int) -> Columns:
        one = Named(named.headings, lambda index: whole[index][:, number % whole[index].shape[1]], named.bad_bits)
        return one.spectra(roles, "mask" in choices)[0]

    return [spectrum(number) for number in range(whole[roles["flux"]].shape[1])]
