"""Spectra that are given to a Python call as arrays, Quantities, an astropy table or a specutils spectrum."""

from numbers import Real
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.spectrum import ReadOptions
from dracula.io.interpret import Columns


def is_in_memory(source: Any) -> bool:
    """Whether `columns_of` takes it whole, so that it is not a list of several inputs."""
    return isinstance(source, Table) or hasattr(source, "spectral_axis") or _is_arrays(source)


def columns_of(source: Any, options: ReadOptions) -> list[Columns]:
    """Each spectrum that it holds."""
    if hasattr(source, "spectral_axis"):
        from dracula.io.formats.specutils_files import from_specutils

        return from_specutils(source)
    if isinstance(source, Table):
        from dracula.io.formats.text_files import read_astropy_table

        if "file" in source.colnames and not options.columns:
            raise InputError("a table with a column 'file' is a catalogue; give it as catalog=")
        return read_astropy_table(source, "table", options.columns)
    if _is_arrays(source):
        return _of_arrays(*source)
    raise InputError(
        "expected a path, (wavelength, flux), (wavelength, flux, sigma), an astropy table or a specutils spectrum, "
        f"not {type(source).__name__}"
    )


def _is_arrays(source: Any) -> bool:
    """Whether it is two or three things, of which the first is a row of numbers."""
    if not isinstance(source, tuple | list) or len(source) not in {2, 3}:
        return False
    if hasattr(wavelength := source[0], "dtype"):
        return np.ndim(wavelength) == 1 and wavelength.dtype.kind in "fiu"
    return isinstance(wavelength, tuple | list) and all(isinstance(value, Real) for value in wavelength)


def _of_arrays(wavelength: Any, flux: Any, sigma: Any = None) -> list[Columns]:
    """`wavelength` is (pixels,). `flux` and `sigma` are (pixels,), or (spectra, pixels)."""
    axis, fluxes = _values(wavelength), np.atleast_2d(_values(flux))
    if fluxes.ndim > 2 or fluxes.shape[1] != len(axis) or not len(fluxes):
        raise InputError(
            f"the flux has shape {np.shape(flux)}, and there are {len(axis)} wavelengths; "
            "give one value for each, in a row for each spectrum"
        )
    if sigma is not None and np.shape(sigma) not in {(), axis.shape, fluxes.shape}:
        raise InputError(f"sigma has shape {np.shape(sigma)}, and the flux {np.shape(flux)}; give them one shape")
    sigmas = None if sigma is None else np.broadcast_to(_values(sigma), fluxes.shape)
    wavelength_unit, flux_unit, error_unit = map(_unit, (wavelength, flux, sigma))
    return [
        Columns(
            axis,
            row,
            error=None if sigmas is None else sigmas[number],
            error_kind="sigma",
            wavelength_unit=wavelength_unit,
            flux_unit=flux_unit,
            error_unit=error_unit,
            meta={"format": "arrays"},
        )
        for number, row in enumerate(fluxes)
    ]


def _values(given: Any) -> Array:
    """Plain floats, with NaN where they are masked."""
    try:
        values = np.asarray(getattr(given, "unmasked", given), float)
    except (TypeError, ValueError):
        raise InputError("the wavelength, flux and sigma must each be an array of numbers") from None
    is_masked = getattr(given, "mask", False)
    return np.where(is_masked, np.nan, values) if isinstance(is_masked, np.ndarray) else values


def _unit(given: Any) -> str:
    return str(getattr(given, "unit", None) or "")
