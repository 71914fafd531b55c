"""Gaia's sampled XP spectra, a source in each row, as CSV, ECSV, FITS or VOTable. Vacuum wavelengths."""

from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_header import column_names
from dracula.io.formats.named_columns import filled
from dracula.io.formats.positions import sky_position
from dracula.io.interpret import Columns

_WAVELENGTH = np.arange(3360.0, 10201, 20)
_NAMES = {"SOURCE_ID", "FLUX", "FLUX_ERROR"}


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """Each source of a FITS file; nothing if this is not such a file."""
    if len(hdus) < 2 or hdus[0].header.get("TELESCOP") == "JWST" or not column_names(hdus[1]) >= _NAMES:
        return []
    return read_table(hdus[1].data, hdus[1].columns.names)


def read_table(table: Any, names: list[str]) -> list[Columns]:
    """Each source of a FITS or astropy table; nothing if this is not such a table."""
    column = {name.upper(): table[name] for name in names}
    # The archive's other arrangement has a row for each wavelength, which it lists.
    by_pixel = "WAVELENGTH" in column
    if not column.keys() >= _NAMES or not len(table) or (by_pixel and "SOLUTION_ID" not in column):
        return []
    ids, found = np.asarray(column["SOURCE_ID"]).astype(str), []
    starts = np.flatnonzero(np.r_[True, ids[1:] != ids[:-1]]) if by_pixel else np.arange(len(ids))
    for start, end in zip(starts, [*starts[1:], len(ids)], strict=True):
        rows = slice(start, end) if by_pixel else start
        flux, sigma = _array(column["FLUX"][rows]), _array(column["FLUX_ERROR"][rows])
        if not by_pixel and len(flux) != len(_WAVELENGTH):
            raise InputError(
                f"source {ids[start]} has {len(flux)} fluxes and no wavelengths, where Gaia's XP spectra have "
                f"{len(_WAVELENGTH)}; save each spectrum with a wavelength column"
            )
        meta: dict[str, Any] = {"format": "Gaia", "name": f"Gaia {ids[start]}", "medium": "vacuum", "rest_frame": False}
        ra, dec = (str(column[key][start]) if key in column else "" for key in ("RA", "DEC"))
        meta |= sky_position(ra, dec)
        wavelength = 10 * _array(column["WAVELENGTH"][rows]) if by_pixel else _WAVELENGTH
        found.append(Columns.in_angstrom(wavelength, flux, sigma, "sigma", None, "", meta))
    return found


def _array(cell: Any) -> Array:
    """CSV holds an array as "(1.0, 2.0)"."""
    if not isinstance(cell, str):
        return filled(cell)
    words = cell.strip("()[] ").replace(",", " ").replace("null", "nan").split()
    try:
        return np.array(words, float)
    except ValueError:
        raise InputError(f"{cell[:30]!r} is not a list of fluxes; download the file again") from None
