"""Spectra from a listing, on the typer's grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dracula.core.errors import InputError
from dracula.data.spectrum import ReadOptions, Spectrum
from dracula.identify.observed import N_BINS, on_grid
from dracula.io.source import Entry
from dracula.prepare.batch import Batch, header_facts, read_in_blocks, readable, rejection
from dracula.prepare.corrections import dereddening, masked_windows, without_windows
from dracula.prepare.recipe import PreprocessParameters, Recipe, Window


@dataclass(frozen=True)
class Corrections:
    """Those PREPROCESS_ keys that mean something for a spectrum as it was observed."""

    range: Window | None = None
    """The wavelengths to keep, in Å, as the file has them."""
    mask_observed: tuple[Window, ...] = ()
    mask_rest: tuple[Window, ...] = ()
    deredden: bool = False
    r_v: float = 3.1

    @classmethod
    def of(cls, settings: PreprocessParameters | Recipe, kept: Window | None = None) -> Self:
        """The masks and the dust of some settings, with the range that is to be `kept`."""
        return cls(kept, tuple(settings.mask_observed), tuple(settings.mask_rest), settings.deredden, settings.r_v)

    def __call__(self, spectrum: Spectrum) -> Spectrum:
        """InputError if it lacks the redshift or the E(B-V) that they need."""
        if self == UNCORRECTED:
            return spectrum
        wavelength, flux, error = spectrum.wavelength, spectrum.flux, spectrum.error
        if self.deredden:
            factor = dereddening(wavelength, spectrum.meta, self.r_v)
            flux, error = flux * factor, None if error is None else error * factor
        windows = masked_windows(
            spectrum.meta, self.mask_observed, self.mask_rest, at_rest=bool(spectrum.meta.get("rest_frame"))
        )
        windows += [(0, self.range[0]), (self.range[1], np.inf)] if self.range else []
        return replace(spectrum, flux=without_windows(wavelength, flux, windows), error=error)


UNCORRECTED = Corrections()


def grid_entries(entries: Sequence[Entry], options: ReadOptions, corrections: Corrections = UNCORRECTED) -> Batch:
    """As `prepare_entries`, but in the observed frame and with whatever range each has. It gives no errors or flux."""
    rows, found, rejected = [], [], []
    for identity, read in (one for block in read_in_blocks(entries, options) for one in block):
        try:
            rows.append(on_grid(corrections(spectrum := readable(read))))
            found.append(header_facts(identity, spectrum) | {"read_notes": "; ".join(spectrum.meta["notes"])})
        except InputError as error:
            rejected.append(rejection(identity, error))
    matrix = np.array(rows, np.float32).reshape(-1, N_BINS)
    return Batch(matrix, matrix[:, :0], matrix[:, :0], matrix[:, :0], found, rejected)
