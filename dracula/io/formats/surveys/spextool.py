"""Spextool (SpeX, iSHELL, TripleSpec, FIRE): rows of wavelength, flux and σ for each order and aperture."""

from typing import Any

import numpy as np

from dracula.data.spectrum import ReadOptions
from dracula.io.checks import looks_like_wavelength
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.named_columns import filled
from dracula.io.interpret import Columns


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """Each aperture, with its orders joined; nothing if this is not such a file."""
    cards, shape = Cards(hdus[0].header), hdus[0].shape
    # A fourth row holds flags for pixels that were mended, which are usable.
    if not cards.text("XUNITS") or len(shape) not in {2, 3} or shape[-2] not in {3, 4}:
        return []
    planes, n_apertures = hdus[0].data.reshape(-1, *shape[-2:]), int(cards.number("NAPS") or 1)
    if not looks_like_wavelength(filled(planes[0, 0])) or len(planes) % n_apertures:
        return []
    found = []
    for aperture in range(n_apertures):
        wavelength, flux, sigma = (filled(np.asarray(planes[aperture::n_apertures, row])) for row in range(3))
        meta = cards.common_meta() | {"format": "Spextool"}
        found.append(Columns(wavelength, flux, sigma, "sigma", None, cards.text("XUNITS"), cards.text("YUNITS"), meta))
    return found
