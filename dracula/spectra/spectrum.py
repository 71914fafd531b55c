"""One spectrum, and the options for reading one."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from dracula.core.arrays import Array, missing_as_nan
from dracula.core.errors import InputError

ErrorKind = Literal["sigma", "variance", "ivar", "none"]


@dataclass
class Spectrum:
    """Flux per unit wavelength. An unusable pixel stays in place, with NaN flux."""

    wavelength: Array
    """(pixels,) in Å, ascending, in the file's own frame and medium."""
    flux: Array
    """(pixels,) on the file's own scale."""
    error: Array | None = None
    """(pixels,) 1σ of `flux`, NaN where unknown; None if the file has no usable errors."""
    meta: dict[str, Any] = field(default_factory=dict)
    """What the file says, where it does: `format`, `name`, `redshift`, `rest_frame`, `medium` ("air" or
    "vacuum"), `label`, `subclass`, `snr`, `mjd`, `t_max`, `phase`, the units, and `notes`."""

    def __post_init__(self) -> None:
        self.wavelength, self.flux = (np.asarray(missing_as_nan(one), float) for one in (self.wavelength, self.flux))
        self.error = None if self.error is None else np.asarray(missing_as_nan(self.error), float)
        shapes = {array.shape for array in (self.wavelength, self.flux, self.error) if array is not None}
        if len(shapes) > 1 or self.wavelength.ndim != 1:
            raise InputError(f"wavelength, flux and error must be 1-D and of one length; got {sorted(shapes)}")
        if not (self.wavelength[1:] > self.wavelength[:-1]).all():
            raise InputError("wavelength must be strictly ascending; sort the pixels")


@dataclass(frozen=True)
class ReadOptions:
    """What to assume where a file does not say. None means: work it out."""

    format: str | None = None
    wavelength_unit: str | None = None
    flux_unit: str | None = None
    error_kind: ErrorKind | None = None
