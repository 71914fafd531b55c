"""Spectra in tables that name their columns: FITS, ECSV, IPAC, VOTable and CDS."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.data.spectrum import ColumnChoices
from dracula.io.checks import holds_several
from dracula.io.formats.named_columns import Named, filled
from dracula.io.formats.roles import Roles
from dracula.io.interpret import Columns


def named_table(table: Any, names: Sequence[str], stated: Sequence[str], rows: slice = slice(None)) -> Named:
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
    ids = [str(cell).strip() for cell in table[names[roles["spectrum"]]]] if "spectrum" in roles else []
    has_sources = len(set(ids)) > 1
    per_pixel = {role: index for role, index in roles.items() if role not in {"spectrum", "phase"}}

    def read(rows: slice) -> Columns:
        part = named_table(table, names, stated, rows)
        part.bad_bits = named.bad_bits
        return part.spectra(per_pixel, "mask" in choices)[0]

    if not has_sources:
        joined = read(slice(None))
        if len(flux) == 1 or not holds_several(joined.wavelength):
            return [joined]
    found = [read(slice(row, row + 1)) for row in range(len(flux))]
    for columns, name in zip(found, ids if has_sources else (), strict=False):
        columns.meta |= {"name": name, "ra": None, "dec": None}
    return found
