"""The spectra that Evolution can use, by object."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.objects import table_of_objects
from dracula.data.rows import OF_OBJECTS, has, numbers, object_numbers, with_columns
from dracula.embed.subjects import Subjects


@dataclass
class Dated(Subjects):
    """Objects, each with those of its spectra that have a phase within some limits."""

    phases: Array
    """Of the spectra that are used, in days."""

    @classmethod
    def of(cls, rows: Table, limits: Any) -> Self:
        """`limits` are the first and last phase, in days."""
        for column, meaning in (("name", "which spectra are of one object"), ("phase", "days from maximum light")):
            if not has(rows, column):
                also = ", or 'mjd' and 't_max'" if column == "phase" else ""
                raise InputError(f"Evolution needs {meaning}; give the catalogue a {column!r} column{also}")
        phases, span = numbers(rows, "phase"), f"{limits[0]:g} to {limits[1]:g} days"
        reasons = np.zeros(len(rows), text.TEXT)
        reasons[(phases < limits[0]) | (phases > limits[1])] = f"phase outside the model's: {span}"
        reasons[np.isnan(phases)] = "no phase"
        if not len(places := np.flatnonzero(reasons == "")):
            known = f"{np.nanmin(phases):g} to {np.nanmax(phases):g}"
            raise InputError(f"no spectrum has a phase from {span}; theirs run from {known}. Correct Evolution_phases")
        used, phases = rows[places], phases[places]
        objects, table = object_numbers(used), table_of_objects(used)
        ends = {"first_phase": np.minimum, "last_phase": np.maximum}
        order, starts = np.argsort(objects, kind="stable"), np.cumsum(sizes := np.bincount(objects)) - sizes
        table = with_columns(table, **{name: end.reduceat(phases[order], starts) for name, end in ends.items()})
        table.meta[OF_OBJECTS] = True
        owners = np.full(len(rows), -1)
        owners[places] = objects
        return cls(table, owners, reasons, phases)

    @property
    def objects(self) -> Array:
        """Each used spectrum's line in `rows`."""
        return np.asarray(self.owners[self.places])
