"""GALAH: one camera's flux, then its σ as a share of the flux. Air wavelengths."""

from typing import Any

import numpy as np

from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_axes import read_axis
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.named_columns import filled
from dracula.io.interpret import Columns


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """The spectrum; nothing if this is not such a file."""
    cards = Cards(hdus[0].header)
    relative = [hdu for hdu in hdus[1:] if hdu.name.lower() in {"input_sigma", "relative_error"}]
    if not relative or len(hdus[0].shape) != 1 or relative[0].shape != hdus[0].shape:
        return []
    flux, axis = filled(hdus[0].data), read_axis(hdus, hdus[0])
    # OBJECT names the field, and would make one object of all its stars.
    meta = cards.common_meta() | {"format": "GALAH", "name": None, "medium": "air"}
    sigma = filled(relative[0].data) * np.abs(flux)
    return [axis.give_to(Columns(axis.values, flux, sigma, "sigma", meta=meta))]
