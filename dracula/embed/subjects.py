"""What the rows of features are of: spectra, or whole objects."""

from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError


@dataclass
class Subjects:
    """The rows of features that some spectra give."""

    rows: Table
    """A line for each row of features."""
    owners: Array
    """(spectra,) The row of features that each spectrum goes into; -1 if it is left out."""
    reasons: Array
    """(spectra,) Why it is left out, or ''."""

    @classmethod
    def each_spectrum(cls, rows: Table) -> "Subjects":
        return cls(rows, np.arange(len(rows)), np.zeros(len(rows), text.TEXT))

    @property
    def places(self) -> Array:
        """The indices of the spectra that are used."""
        return np.flatnonzero(self.owners >= 0)

    def with_any(self, flags: Array) -> Array:
        """Which rows of features have a spectrum that is True in `flags`, which has one for every spectrum."""
        found = np.bincount(self.owners[self.places], flags[self.places]) > 0
        if not found.any():
            raise InputError("the mask selects no spectrum that the reducer can use; widen it, or the reducer's phases")
        return found
