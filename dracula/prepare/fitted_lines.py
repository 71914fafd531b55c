"""From spectra to the engine that measures lines, and from its answers to the columns of a table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data.noise import middle
from dracula.data.rows import numbers, table_of, texts
from dracula.data.spectrum import Spectrum
from dracula.data.units import LIGHT_SPEED, convert_medium
from dracula.measure.pixels import RestPixels
from dracula.measure.quantities import Estimates, Measurement, Quantity, measure

LARGEST_FLUX = 1e6
"""As a multiple of the median."""
_STORED_FIGURES = 6
_FIGURES_OF_A_FLUX = 4
_MARK = "line:"
"""Before their names, while they travel among what else was found of a spectrum."""


def at_rest(spectrum: Spectrum, redshift: float, error: float, medium: str, *, masks_spikes: bool = True) -> RestPixels:
    """All the pixels of one that is `as_observed`. The `medium` is that of wavelengths whose own is not known."""
    meta, good = spectrum.meta, np.isfinite(spectrum.flux)
    level = middle(np.abs(spectrum.flux[good])) or 1.0
    flux = (spectrum.flux[good] / level).clip(-LARGEST_FLUX, LARGEST_FLUX)
    sigma = 0 * flux if spectrum.error is None else np.fmax(spectrum.error[good] / level, 0).clip(0, LARGEST_FLUX)
    wavelength = convert_medium(spectrum.wavelength[good], meta.get("medium") or medium, "vacuum")
    redshift = np.nan if meta.get("rest_frame") else redshift
    stretch = 1 + np.nan_to_num(redshift)
    velocity_error = LIGHT_SPEED * np.nan_to_num(error) / stretch
    flux_unit = level * (1 if meta.get("was_at_rest") else stretch)
    return RestPixels(wavelength / stretch, flux, sigma, redshift, velocity_error, flux_unit, masks_spikes)


def measured_on(measurements: Iterable[Measurement], spectra: Sequence[RestPixels]) -> dict[str, Array]:
    """The columns of lines.csv: each quantity's value, `_error` and `_note`, whatever the spectra's types."""
    columns: dict[str, Array] = {}
    for measurement in measurements:
        found = measure(measurement, spectra)
        for one in measurement.quantities:
            value, error, note = found[one.key]
            stored = _to_figures(value, _STORED_FIGURES), _to_figures(error, _STORED_FIGURES), note
            columns |= dict(zip(one.stored_columns, stored, strict=True))
    return columns


def _to_figures(values: Array, count: int) -> Array:
    return np.array([f"{one:.{count}g}" for one in values.tolist()], float)


def as_reported(quantity: Quantity, columns: Mapping[str, Array], phases: Array, velocity_errors: Array) -> Estimates:
    """From those columns: blank where it is too late, and with what the redshifts' errors (km/s) add."""
    value, error, note = (columns[name] for name in quantity.stored_columns)
    found = Estimates(value, np.hypot(error, velocity_errors * quantity.moves_with_redshift), note)
    return found.unless(phases > quantity.latest, f"too late: past +{quantity.latest:.0f} d")


def rounded(quantity: Quantity, estimates: Estimates) -> dict[str, Array]:
    """Its three columns, as every table gives them."""
    value, error, note = estimates
    if (decimals := quantity.decimals) is None:
        value, error = (_to_figures(one, _FIGURES_OF_A_FLUX) for one in (value, error))
    else:
        value, error = value.round(decimals), np.maximum(error.round(decimals), 10.0**-decimals)
    return dict(zip(quantity.columns, (value, error, note), strict=True))


def column_of(lines: Table, name: str) -> Array:
    """Text for a note, and otherwise numbers, even if all are blank."""
    return texts(lines, name) if name.endswith("_note") else numbers(lines, name)


def marked(cells: dict[str, Any]) -> dict[str, Any]:
    return {_MARK + name: cell for name, cell in cells.items()}


def apart_from_lines(found: Table) -> tuple[Table, Table | None]:
    """What was found of some spectra without the `marked` columns, and those with each row's `catalog_row`, if any."""
    names = (name for name in found.colnames if name.startswith(_MARK))
    lines = {name.removeprefix(_MARK): column_of(found, name) for name in names}
    if not lines:
        return found, None
    others = table_of({name: found[name] for name in found.colnames if not name.startswith(_MARK)})
    return others, table_of({"catalog_row": found["catalog_row"]} | lines)
