"""Euclid's slitless spectra: a table for each source. Vacuum wavelengths, as observed."""

from typing import Any

import numpy as np

from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_columns import column_names
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.named_columns import filled
from dracula.io.interpret import Columns

_NAMES = {"WAVELENGTH", "SIGNAL", "MASK", "QUALITY", "VAR"}
# A pixel is unusable if its MASK is odd, or 64 and over. The other bits are cautions.
_BAD_BITS = ~0b11_1110


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """Each source's combined spectrum, or else its single dithers; nothing if this is not such a file."""
    combined: list[Columns] = []
    dithers: list[Columns] = []
    about_source = hdus[0].header
    for hdu in hdus[1:]:
        about_source = hdu.header if hdu.name.endswith("META") else about_source
        if not column_names(hdu) >= _NAMES:
            continue
        cards = Cards(hdu.header, about_source)
        source = cards.text("OBJ_ID") or (hdu.name if hdu.name.lstrip("-").isdecimal() else "")
        meta = {"format": "Euclid", "name": source and f"Euclid {source}", "medium": "vacuum", "rest_frame": False}
        meta |= cards.position(("RA_OBJ", "DEC_OBJ"), ("RA", "DEC"))
        wavelength, flux, variance, mask = (filled(hdu.data[name]) for name in ("WAVELENGTH", "SIGNAL", "VAR", "MASK"))
        masked, unit = (mask.astype(np.int64) & _BAD_BITS) != 0, f"{cards.number('FSCALE') or 1:g} erg/s/cm2/Angstrom"
        spectrum = Columns.in_angstrom(wavelength, flux, variance, "variance", masked, flux_unit=unit, meta=meta)
        (dithers if "DITH" in hdu.name else combined).append(spectrum)
    return combined or dithers
