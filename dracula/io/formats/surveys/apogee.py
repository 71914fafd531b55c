"""APOGEE's apStar, aspcapStar and apVisit: flux in extension 1 and σ in 2. Vacuum wavelengths."""

from typing import Any

import numpy as np

from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_axes import read_axis
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.named_columns import filled
from dracula.io.interpret import Columns

_GRID = (4.179, 6e-6)
"""Every combined spectrum's first log10 wavelength, and its step."""
_NO_DATA = 1e9
"""σ is 1e10 where there is none."""
# Of APOGEE_PIXMASK: bad, cosmic ray, saturated, unfixable, bad dark, flat or error, no sky; and not enough PSF.
BAD_BITS = 0x40FF


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """The spectrum; nothing if this is not such a file."""
    shapes = [hdu.shape if hdu.is_image else () for hdu in hdus[1:5]]
    images = [hdu for hdu, shape in zip(hdus[1:5], shapes, strict=True) if shape and shape == shapes[0]]
    if len(images) < 2 or images[1] is not hdus[2]:
        return []
    cards = Cards(hdus[1].header, hdus[0].header)
    meta = cards.common_meta() | {"format": "APOGEE", "name": cards.text("OBJID", "OBJ"), "medium": "vacuum"}
    if np.allclose([cards.number(key) or 0 for key in ("CRVAL1", "CDELT1")], _GRID, rtol=1e-4, atol=0):
        # Rows 1 and 2 combine the visits, which follow. The mask's second row is what all visits agree on.
        flux, sigma, *others = (np.atleast_2d(hdu.data) for hdu in images)
        has_mask = others and others[0].dtype.kind in "iu"  # aspcapStar has its model there.
        mask = others[0][min(1, len(flux) - 1)] if has_mask else np.zeros(flux.shape[1], int)
        wavelength, flux, sigma = read_axis(hdus, hdus[1]).values, filled(flux[0]), filled(sigma[0])
        meta["rest_frame"] = True
    elif cards.text("TELESCOP").lower() in {"apo25m", "lco25m", "apo1m"} and len(images) == 4:
        flux, sigma, mask, wavelength = (filled(hdu.data) for hdu in images)  # One row for each of three chips.
    else:
        return []
    masked = ~((sigma > 0) & (sigma < _NO_DATA)) | ((mask.astype(np.int64) & BAD_BITS) != 0)
    return [Columns.in_angstrom(wavelength, flux, sigma, "sigma", masked, flux_unit="", meta=meta)]
