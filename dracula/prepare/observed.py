"""Spectra as they were observed, on a fixed grid and over whatever part of it each covers."""

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.noise import middle
from dracula.data.spectrum import Spectrum
from dracula.prepare.continuum import level_of
from dracula.prepare.corrections import UNCORRECTED, Corrections
from dracula.prepare.one_spectrum import LEAST_BIN_COVERAGE
from dracula.prepare.rebin import mark_holes, rebin
from dracula.prepare.recipe import Window

_FEWEST_BINS = 60
_DISOWNING_ERROR = 1000
"""In units of the usual σ, or of a tenth of the flux if that is more."""


def _without_disowned(flux: Array, error: Array | None) -> Array:
    """Means over bins take no account of errors, so a pixel that a huge one disowns is left out."""
    if error is None or not len(stated := error[np.isfinite(error) & np.isfinite(flux)]):
        return flux
    usual = max(np.partition(stated, len(stated) // 4)[len(stated) // 4], middle(np.abs(flux[np.isfinite(flux)])) / 10)
    return np.where(error > _DISOWNING_ERROR * usual, np.nan, flux)


def _is_masked(spectrum: Spectrum, windows: list[Window]) -> bool:
    """Whether the user's masks, these or earlier ones, cover any of it."""
    start, end = spectrum.wavelength[[0, -1]]
    return bool(spectrum.meta.get("is_masked")) or any(low < end and high > start for low, high in windows)


def as_observed(spectrum: Spectrum, corrections: Corrections = UNCORRECTED) -> Spectrum:
    """With the `corrections`, and back in the observer's frame if it is at rest and its redshift is known."""
    wavelength, flux, error, windows = corrections(spectrum)
    meta = spectrum.meta | {"is_masked": _is_masked(spectrum, windows)}
    if meta.get("rest_frame") and np.isfinite(redshift := np.array(meta.get("redshift"), float)):
        wavelength, meta = wavelength * (1 + redshift), meta | {"rest_frame": False, "was_at_rest": True}
    return Spectrum(wavelength, _without_disowned(flux, error), error, meta)


def on_grid(spectrum: Spectrum, edges: Array, corrections: Corrections = UNCORRECTED) -> Array:
    """(bins,) The mean flux between the `edges` (Å) over its usual size, with NaN where there is none."""
    wavelength, flux, error, windows = corrections(spectrum)
    flux = flux if corrections.keeps_disowned else _without_disowned(flux, error)
    wavelength, flux, _ = mark_holes(wavelength, flux, flux)
    flux = np.where(np.isfinite(flux), flux, np.nan)
    binned = rebin(wavelength, flux / (np.fmax.reduce(np.abs(flux)) or 1), np.zeros(len(flux)), edges)
    values = np.where(binned.coverage[0] > LEAST_BIN_COVERAGE, binned.flux[0], np.nan)
    if (known := np.isfinite(values)).sum() < _FEWEST_BINS:
        span = f"{spectrum.wavelength[0]:.0f}–{spectrum.wavelength[-1]:.0f} Å"
        left = np.diff(edges)[known].sum()
        within = np.count_nonzero((edges > wavelength[0]) & (edges < wavelength[-1]))
        if within > _FEWEST_BINS and _is_masked(spectrum, windows):
            raise InputError(f"too little is left: of {span}, only {left:.0f} Å are not masked; mask less of it")
        raise InputError(
            f"range not covered: the data span {span}, and only {left:.0f} Å of good pixels lie within "
            f"{edges[0]:.0f}–{edges[-1]:.0f} Å"
        )
    level = level_of(values[None, known])[0]
    return np.asarray(np.clip(values / level, -1e4, 1e4), np.float32)
