"""What every kind of measurement has in common: its quantities, each with a value, an error and a note."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.data.columns import definition_of
from dracula.measure.pixels import FEWEST_PIXELS, RestPixels

Estimate = tuple[float, float] | str
"""A value and its 1σ, or the reason why there is none."""
NOT_COVERED = "not covered"
NO_CONTINUUM = "the continuum is too faint"
MASKED = "its pixels are masked"
TELLURIC = "in a telluric band"
OF_OTHER_TYPES = "not measured for "
LEAST_SIGMAS = 3.0
"""A ratio or a velocity needs its lines this sure, and an equivalent width its continuum."""
_MOST_PIXELS_AT_ONCE = 250_000
"""Of the spectra in a block, which is measured in one set of arrays."""


@dataclass(frozen=True)
class Quantity:
    """A number that is read off each spectrum."""

    key: str
    """Its name in the tables."""
    name: str
    decimals: int | None
    """To round to; negative for tens. None for a flux, whose scale is the file's."""
    is_detail: bool = False
    """Whether it stands only in the tables, and is not set against the features."""
    needs_continuum: bool = False
    """Whether it means nothing on flux whose continuum was divided out."""
    moves_with_redshift: bool = False
    """Whether it is a velocity that an error of the redshift shifts."""
    latest: float = np.inf
    """The phase in days after which a transient's line is another's, or is gone."""
    line: float = 0.0
    """For a transient's velocity or width, which its plot marks: the line's rest wavelength in Å."""
    method: str = ""
    """Where types of transient differ in how it is measured, this comes before its key until the type is known."""

    @property
    def title(self) -> str:
        definition = definition_of(self.key)
        assert definition is not None
        return f"{self.name} ({definition.unit.replace('Angstrom', 'Å')})" if definition.unit else self.name

    @property
    def columns(self) -> tuple[str, str, str]:
        return self.key, f"{self.key}_error", f"{self.key}_note"

    @property
    def stored_columns(self) -> list[str]:
        return [self.method + name for name in self.columns]


class Estimates(NamedTuple):
    """One quantity of some spectra. Each array is (spectra,)."""

    value: Array
    error: Array
    """The 1σ, without what the redshift's error adds."""
    note: Array
    """Why the value is NaN, or why it is to be doubted."""

    @classmethod
    def of(cls, value: Array, error: Array) -> Self:
        return cls(value, error, np.zeros(len(value), text.TEXT))

    @classmethod
    def of_each(cls, each: Sequence[Estimate]) -> Self:
        value, error = np.reshape([(np.nan, np.nan) if isinstance(one, str) else one for one in each], (-1, 2)).T
        return cls(value, error, np.array([one if isinstance(one, str) else "" for one in each], text.TEXT))

    def unless(self, is_bad: Array, reason: str | Array) -> Self:
        """Blank where it `is_bad`. The last reason that is given stands."""
        if not is_bad.any():
            return self
        value, error = np.where(is_bad, np.nan, (self.value, self.error))
        return type(self)(value, error, np.where(is_bad, reason, self.note))

    def put(self, rows: Array | list[int], others: "Estimates") -> None:
        for own, theirs in zip(self, others, strict=True):
            own[rows] = theirs


class Measurement(Protocol):
    """A `Blend` of emission lines, a `Trough`, or an index between bands."""

    @property
    def quantities(self) -> tuple[Quantity, ...]: ...

    def measure(self, spectra: Sequence[RestPixels]) -> dict[str, Estimates]:
        """Of a block of spectra, by the key of each quantity. No spectrum's depend on the others."""


def measure(measurement: Measurement, spectra: Sequence[RestPixels]) -> dict[str, Estimates]:
    """As `Measurement.measure`, for any number of spectra of any size."""
    found = {one.key: Estimates.of_each([NOT_COVERED] * len(spectra)) for one in measurement.quantities}
    sizes = np.array([len(one.flux) for one in spectra], int)
    order = np.argsort(sizes, kind="stable")[(sizes < FEWEST_PIXELS).sum() :]
    blocks = np.cumsum(sizes[order]) // _MOST_PIXELS_AT_ONCE
    for rows in (order[blocks == block] for block in np.unique(blocks)):
        for key, estimates in measurement.measure([spectra[row] for row in rows]).items():
            found[key].put(rows, estimates)
    return found
