"""The spectra that Evolution takes, and what it gives for their objects."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, take_with_errors
from dracula.core.errors import InputError
from dracula.data.census import first_copies_by_object
from dracula.data.objects import table_of_objects
from dracula.data.rows import OF_OBJECTS, has, numbers, object_numbers, with_columns
from dracula.embed.base import Subjects

_ROWS_AT_ONCE = 500


@dataclass
class SpectralSeries:
    """Spectra of objects, each with its phase."""

    matrix: Array
    errors: Array | None
    phases: Array
    """(rows,) In rest-frame days."""
    objects: Array
    """(rows,) Numbered from 0, with no gap."""

    def __getitem__(self, rows: Array) -> Self:
        """Some rows, in memory, with their objects numbered anew in the same order."""
        objects = np.unique(self.objects[rows], return_inverse=True)[1]
        return type(self)(*take_with_errors(self.matrix, self.errors, rows), self.phases[rows], objects)

    def originals(self) -> Array:
        """(rows,) False for an exact copy of an earlier spectrum of the same object."""
        return first_copies_by_object(self.matrix, self.objects)

    def batches(self) -> Iterator[Array]:
        """The rows in order of object, a few whole objects at a time."""
        order = np.argsort(self.objects, kind="stable")
        # Following an object through every knot takes about as much memory as fitting a few more spectra.
        batch = (np.cumsum(np.bincount(self.objects) + 3) // _ROWS_AT_ONCE)[self.objects[order]]
        yield from np.split(order, np.flatnonzero(np.diff(batch)) + 1)


@dataclass
class ObjectFeatures:
    """The features of some objects, with their errors."""

    features: Array
    covariance: Array
    """(objects, features, features), from noise and from missing pixels and epochs."""
    by_shift: Array
    """The features' change with a shift of all the object's rows in ln λ."""
    misfit: Array
    """For each spectrum: about 1 where it is fitted as well as is usual for an object that the model has not seen."""

    def covariance_with(self, shift_errors: Array) -> Array:
        """The covariance, with each object's error in ln λ added."""
        changes = self.by_shift * shift_errors[:, None]
        return np.asarray(self.covariance + changes[:, :, None] * changes[:, None])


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
