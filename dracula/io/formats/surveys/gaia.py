"""Gaia's sampled XP spectra and its RVS spectra, as CSV, ECSV, FITS or VOTable. Vacuum wavelengths."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_columns import column_names
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.header_values import sky_position
from dracula.io.formats.named_columns import filled
from dracula.io.interpret import Columns

# The wavelengths in Å, by their number. The archive leaves them out of its tables with a row for each source.
_XP = np.linspace(3360, 10200, 343)
_RVS = np.linspace(8460, 8700, 2401)
_GRIDS = {len(grid): grid for grid in (_XP, _RVS)}


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """Each source of a FITS file; nothing if this is not such a file."""
    if len(hdus) < 2 or hdus[0].header.get("TELESCOP") == "JWST" or not column_names(hdus[1]) >= {"FLUX", "FLUX_ERROR"}:
        return []
    cards = Cards(hdus[1].header, hdus[0].header)
    known = {
        "source_id": cards.text("SOURCEID"),
        "solution_id": cards.text("SOLUTION"),
        "spatialLocation": cards.text("POS"),
    }
    return read_table(hdus[1].data, hdus[1].columns.names, known)


def read_table(table: Any, names: list[str], known: Mapping[str, Any]) -> list[Columns]:
    """Each source of a FITS or astropy table; nothing if this is not such a table.

    A file of one source has its id and position among what is `known` of the whole table, and not in columns.
    """
    column = {name.upper(): table[name] for name in names}
    if known.get("source_id") and known.get("solution_id"):
        position = re.findall(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?", str(np.ravel(known.get("spatialLocation", "")).tolist()))
        constants = {"SOURCE_ID": known["source_id"], "SOLUTION_ID": ""} | dict(
            zip(("RA", "DEC"), position, strict=False)
        )
        column = {name: np.full(len(table), str(value)) for name, value in constants.items()} | column
    # The archive's other arrangement has a row for each wavelength, which it lists.
    by_pixel = "WAVELENGTH" in column
    if (
        not column.keys() >= {"SOURCE_ID", "FLUX", "FLUX_ERROR"}
        or not len(table)
        or (by_pixel and "SOLUTION_ID" not in column)
    ):
        return []
    ids, found = np.asarray(column["SOURCE_ID"]).astype(str), []
    starts = np.flatnonzero(np.r_[True, ids[1:] != ids[:-1]]) if by_pixel else np.arange(len(ids))
    for start, end in zip(starts, [*starts[1:], len(ids)], strict=True):
        rows = slice(start, end) if by_pixel else start
        flux, sigma = _array(column["FLUX"][rows]), _array(column["FLUX_ERROR"][rows])
        if not by_pixel and len(flux) not in _GRIDS:
            raise InputError(
                f"source {ids[start]} has {len(flux)} fluxes and no wavelengths, where Gaia's XP spectra have "
                f"{len(_XP)} and its RVS spectra {len(_RVS)}; save each spectrum with a wavelength column"
            )
        wavelength = 10 * _array(column["WAVELENGTH"][rows]) if by_pixel else _GRIDS[len(flux)]
        # RVS spectra have their radial velocities removed.
        is_rvs = bool(np.nanmin(wavelength) > _RVS[0] - 1 and np.nanmax(wavelength) < _RVS[-1] + 1)
        meta: dict[str, Any] = {
            "format": "Gaia",
            "name": f"Gaia {ids[start]}",
            "medium": "vacuum",
            "rest_frame": is_rvs,
        }
        ra, dec = (str(column[key][start]) if key in column else "" for key in ("RA", "DEC"))
        found.append(
            Columns.in_angstrom(wavelength, flux, sigma, "sigma", None, flux_unit="", meta=meta | sky_position(ra, dec))
        )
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
