"""DESI coadds. Vacuum wavelengths, as observed."""

from typing import Any

import numpy as np

from dracula.core.errors import InputError
from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.named_columns import filled
from dracula.io.interpret import Columns

# EBV is on the scale of Schlegel et al. 1998, on which DESI takes the extinction at 1 µm to be 1.029 EBV.
# Fitzpatrick's law gives 1.168 E(B-V) there.
_TRUE_EBV = 1.029 / 1.168


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """Each target of a DESI coadd, with its arms joined; nothing if this is not one."""
    names = [hdu.name for hdu in hdus]
    arms = [name.removesuffix("_WAVELENGTH") for name in names if name.endswith("_WAVELENGTH")]
    if "FIBERMAP" not in names or not arms:
        return []
    fibres = hdus["FIBERMAP"].data
    targets = np.flatnonzero(np.char.strip(np.asarray(fibres["OBJTYPE"], str)) == "TGT")
    if not len(targets):
        raise InputError("the DESI coadd holds no targets, only sky and unused fibres")

    def joined(part: str) -> Any:
        return np.hstack([hdus[f"{arm}_{part}"].data[targets] for arm in arms])

    # The arms share one 0.8 Å grid; rounding makes their overlaps repeat exactly, and so be averaged.
    wavelength = np.concatenate([filled(hdus[f"{arm}_WAVELENGTH"].data) for arm in arms]).round(3)
    flux, ivar = joined("FLUX"), joined("IVAR")
    masked = ~(ivar > 0) | (joined("MASK") != 0 if f"{arms[0]}_MASK" in names else False)
    unit = Cards(hdus[f"{arms[0]}_FLUX"].header).text("BUNIT")
    found = []
    for row, fibre in enumerate(targets):
        known = {
            name: float(fibres[name][fibre]) for name in ("EBV", "TARGET_RA", "TARGET_DEC") if name in fibres.names
        }
        meta = {"format": "DESI", "medium": "vacuum", "rest_frame": False, "name": str(fibres["TARGETID"][fibre])}
        meta |= {
            "ebv": _TRUE_EBV * known.get("EBV", np.nan),
            "ra": known.get("TARGET_RA"),
            "dec": known.get("TARGET_DEC"),
        }
        found.append(Columns.in_angstrom(wavelength, flux[row], ivar[row], "ivar", masked[row], unit, meta))
    return found
