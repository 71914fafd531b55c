"""SDSS-V's mwmStar and mwmVisit: a table for each spectrograph and site. Vacuum wavelengths, in the star's frame."""

from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_columns import column_names
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.named_columns import filled
from dracula.io.formats.surveys import apogee
from dracula.io.interpret import Columns


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """Each row's spectrum; nothing if this is not such a file."""
    if not Cards(hdus[0].header).text("V_ASTRA"):
        return []
    found = []
    for hdu in (hdu for hdu in hdus[1:] if {"FLUX", "IVAR"} <= column_names(hdu)):
        cards, names = Cards(hdu.header, hdus[0].header), column_names(hdu)
        start, step = cards.number("CRVAL"), cards.number("CDELT")
        for row in hdu.data:
            flux, ivar = filled(row["FLUX"]), filled(row["IVAR"])
            if "WAVELENGTH" in names:
                wavelength = filled(row["WAVELENGTH"])
            elif start and step:
                wavelength = 10 ** (start + step * np.arange(len(flux)))
            else:
                return []
            star = row["SDSS_ID"] if "SDSS_ID" in names else cards.text("SDSS_ID")
            meta = cards.common_meta() | {"format": "SDSS-V", "name": star and f"SDSS-V {star}"}
            meta |= {"medium": "vacuum", "rest_frame": True}
            meta |= {key: float(row[key]) for key in ("snr", "mjd") if key.upper() in names}
            masked = ~(ivar > 0)
            if "PIXEL_FLAGS" in names:
                masked |= _flagged(filled(row["PIXEL_FLAGS"]).astype(np.int64), hdu.name)
            found.append(Columns.in_angstrom(wavelength, flux, ivar, "ivar", masked, flux_unit="", meta=meta))
    return found


def _flagged(flags: Array, spectrograph: str) -> Array:
    """In BOSS's flags, a bit that is set for most pixels describes the whole fibre."""
    if spectrograph.startswith("APOGEE"):
        return np.asarray(flags & apogee.BAD_BITS != 0)
    of_fibre = sum(1 << bit for bit in range(32) if np.count_nonzero(flags & (1 << bit)) > len(flags) / 2)
    return np.asarray(flags & ~of_fibre != 0)
