"""A preset's measurements on each spectrum's own pixels, as the columns of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data.noise import middle
from dracula.data.rows import table_of
from dracula.data.spectrum import Spectrum
from dracula.data.units import convert_medium
from dracula.presets.base import Preset
from dracula.presets.pixels import FEWEST_PIXELS, LEAST_ERROR, NOT_COVERED, Estimate, RestPixels

_LARGEST = 1e6
"""As a multiple of the median flux."""
_MARK = "line:"
"""Before their names, while they travel among what else was found of a spectrum."""


def rest_pixels(pixels: tuple[Array, Array, Array], medium: str, redshift: float = np.nan) -> RestPixels:
    """From wavelengths in Å of the rest frame, the flux and its σ. The `redshift` is that which was removed."""
    wavelength, flux, sigma = pixels
    good = np.isfinite(flux) & np.isfinite(sigma)
    in_vacuum = convert_medium(wavelength[good], medium, "vacuum")
    return RestPixels(
        in_vacuum, flux[good].clip(-_LARGEST, _LARGEST), sigma[good].clip(LEAST_ERROR, _LARGEST), redshift
    )


def transient_at_rest(spectrum: Spectrum, redshift: float) -> RestPixels:
    """All the pixels of one that is `as_observed`. Wavelengths of a medium that is not known are taken to be in air."""
    good = np.isfinite(spectrum.flux)
    flux = spectrum.flux[good]
    level = middle(np.abs(flux)) or 1.0
    has_errors = spectrum.error is not None and bool((spectrum.error[good] > 0).all())
    sigma = spectrum.error[good] / level if has_errors and spectrum.error is not None else np.zeros(len(flux))
    wavelength = convert_medium(spectrum.wavelength[good], spectrum.meta.get("medium") or "air", "vacuum")
    if spectrum.meta.get("rest_frame"):
        return RestPixels(wavelength, flux / level, sigma)
    return RestPixels(wavelength / (1 + redshift), flux / level, sigma, redshift)


def measured_on(preset: Preset, spectra: Sequence[RestPixels]) -> list[dict[str, Any]]:
    """For each spectrum, each fitted measurement's value and `_error`, or the `_note` that says why it has none."""
    assert preset.fit_lines is not None
    fitted = iter(preset.fit_lines([one for one in spectra if len(one.flux) >= FEWEST_PIXELS]))
    nothing: dict[str, Estimate] = {one.key: NOT_COVERED for one in preset.measurements if one.measure is None}
    return [_cells(next(fitted) if len(one.flux) >= FEWEST_PIXELS else nothing) for one in spectra]


def _cells(found: dict[str, Estimate]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for key, estimate in found.items():
        value, error = (None, None) if isinstance(estimate, str) else (float(f"{one:.6g}") for one in estimate)
        cells |= {key: value, f"{key}_error": error, f"{key}_note": estimate if isinstance(estimate, str) else ""}
    return cells


def marked(cells: dict[str, Any]) -> dict[str, Any]:
    return {_MARK + name: cell for name, cell in cells.items()}


def apart_from_lines(found: Table) -> tuple[Table, Table | None]:
    """What was found of some spectra without the `marked` columns, and those with each row's `catalog_row`, if any."""
    lines = {name.removeprefix(_MARK): found[name] for name in found.colnames if name.startswith(_MARK)}
    if not lines:
        return found, None
    others = table_of({name: found[name] for name in found.colnames if not name.startswith(_MARK)})
    return others, table_of({"catalog_row": found["catalog_row"]} | lines)
