"""One spectrum, how it is read, and many spectra on one wavelength grid."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from dracula.core.arrays import Array, missing_as_nan
from dracula.core.errors import InputError

ErrorKind = Literal["sigma", "variance", "ivar", "none"]
ROLES = (
    *("wavelength", "wavelength_min", "wavelength_max", "flux"),
    *("error", "sigma", "variance", "ivar", "mask", "good", "spectrum", "phase"),
)
ColumnChoice = str | int | list[str | int] | None
"""A column's name or its number from 1; a list of them, for files that differ; or None for no column."""
ColumnChoices = Mapping[str, ColumnChoice]
EVERY_ROW = "every row"
"""As the flux of an image: each of its rows is a spectrum."""


def as_list(choice: ColumnChoice) -> list[str | int]:
    """The columns that a choice names."""
    return choice if isinstance(choice, list) else [] if choice is None else [choice]


@dataclass
class Spectrum:
    """Flux per unit wavelength. An unusable pixel stays in place, with NaN flux.

    Attributes:
        wavelength: (pixels,) In Å, ascending, in the file's own frame and medium.
        flux: (pixels,) On the file's own scale.
        error: (pixels,) The 1σ of `flux`, NaN where unknown; None if the file has no usable errors. Infinity
            marks an unusable pixel.
        meta: What the file says, where it does: `format`, `name`, `redshift`, `rest_frame`, `medium` ("air" or
            "vacuum"), `label`, `subclass`, `snr`, `ra` and `dec` (degrees), `mjd`, `t_max`, `phase`, the units,
            `columns` (which was taken for what), and `notes`.
    """

    wavelength: Array
    flux: Array
    error: Array | None = None
    meta: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.wavelength, self.flux = (np.asarray(missing_as_nan(one), float) for one in (self.wavelength, self.flux))
        self.error = None if self.error is None else np.asarray(missing_as_nan(self.error), float)
        shapes = {array.shape for array in (self.wavelength, self.flux, self.error) if array is not None}
        if len(shapes) > 1 or self.wavelength.ndim != 1:
            raise InputError(f"wavelength, flux and error must be 1-D and of one length; got {sorted(shapes)}")
        if not (self.wavelength[1:] > self.wavelength[:-1]).all():
            raise InputError("wavelength must be strictly ascending; sort the pixels")
        if self.error is not None and (is_void := np.isposinf(self.error)).any():
            self.flux, self.error = (np.where(is_void, np.nan, values) for values in (self.flux, self.error))

    def with_meta(self, meta: dict[str, Any]) -> Self:
        other = copy(self)  # The pixels are shared, and are not checked again.
        other.meta = meta
        return other


@dataclass(frozen=True)
class ReadOptions:
    """What the user says of the files, which wins over what they say. None means: work it out."""

    format: str | None = None
    wavelength_unit: str | None = None
    flux_unit: str | None = None
    error_kind: ErrorKind | None = None
    columns: ColumnChoices = field(default_factory=dict)
    archive_units: tuple[str, str] = ("", "")
    """Of wavelength and flux, from an archive's index. It may only repeat a default, so the file's own come first."""
    path: Path | None = None
    """The file that is being read, for a format that keeps a part of its content beside it."""

    def __post_init__(self) -> None:
        for role, choice in self.columns.items():
            if role not in ROLES:
                raise InputError(f"SPECTRA_COLUMNS has no role {role!r}; the roles are {', '.join(ROLES)}")
            for one in as_list(choice):
                if not (isinstance(one, str) or (type(one) is int and one > 0)):
                    raise InputError(f"SPECTRA_COLUMNS gives the {role} as {one!r}; give a name, or a number from 1")


@dataclass
class SpectrumBlock:
    """The unit in which spectra are smoothed, transformed and typed. One spectrum is a block of one.

    A file's own pixels lie elsewhere in the rest frame for every redshift, so spectra join a block once they are
    rebinned.
    """

    flux: Array
    """(spectra, bins) The mean flux over the part of each bin that good pixels cover; NaN where they cover none."""
    coverage: Array
    """(spectra, bins) That part, from 0 to 1."""
    covariance: Array
    """(spectra, lags, bins) Of each bin with the one `lag` after it: bins that share a pixel share its noise."""

    @classmethod
    def stacked(cls, blocks: Sequence[Self]) -> Self:
        """Blocks on the same grid, as one."""
        flux, coverage = (np.concatenate([vars(one)[name] for one in blocks]) for name in ("flux", "coverage"))
        covariance = np.zeros((len(flux), max(one.covariance.shape[1] for one in blocks), flux.shape[1]))
        for whole, own in zip(covariance, (own for one in blocks for own in one.covariance), strict=True):
            whole[: len(own)] = own
        return cls(flux, coverage, covariance)

    @property
    def variance(self) -> Array:
        """(spectra, bins) A view of the covariance at lag 0."""
        return self.covariance[:, 0]
