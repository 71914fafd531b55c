"""A preset's measurements on each spectrum's own pixels, as the columns of a table."""

from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data.rows import table_of
from dracula.data.units import convert_medium
from dracula.presets.base import Preset
from dracula.presets.pixels import NOT_COVERED, Estimate, RestPixels

_MARK = "line:"
"""Before their names, while they travel among what else was found of a spectrum."""
_FEWEST_PIXELS = 10
_LEAST_ERROR = 1e-4
"""As a share of the median flux."""


def measured_on(
    preset: Preset, pixels: tuple[Array, Array, Array], medium: str, redshift: float = np.nan
) -> dict[str, Any]:
    """Each measurement's value and `_error`, or the `_note` that says why it has none.

    `pixels` are the wavelengths in Å of the rest frame, the flux and its σ. The `redshift` is that which was removed.
    """
    wavelength, flux, sigma = pixels
    assert preset.fit_lines is not None
    good = np.isfinite(flux) & np.isfinite(sigma)
    found: dict[str, Estimate] = {one.key: NOT_COVERED for one in preset.measurements}
    if good.sum() >= _FEWEST_PIXELS:
        in_vacuum = convert_medium(wavelength[good], medium, "vacuum")
        flux, sigma = flux[good].clip(-1e6, 1e6), sigma[good].clip(_LEAST_ERROR, 1e6)
        found = preset.fit_lines(RestPixels(in_vacuum, flux, sigma, redshift))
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
