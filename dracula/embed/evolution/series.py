"""The spectra that Evolution takes, and what it gives for their objects."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array, take_with_errors
from dracula.data.census import first_copies_by_object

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
