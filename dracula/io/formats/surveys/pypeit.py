"""PypeIt's spec1d files and coadds. A true mask is a good pixel. Vacuum wavelengths, as observed."""

from typing import Any

import numpy as np

from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_columns import column_names
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.named_columns import filled
from dracula.io.interpret import Columns

# The optimal extraction before the boxcar, and calibrated flux before counts.
_EXTRACTIONS = (("OPT", "FLAM"), ("BOX", "FLAM"), ("OPT", "COUNTS"), ("BOX", "COUNTS"))


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """Each object's spectrum; nothing if this is not such a file."""
    cards = Cards(hdus[0].header)
    meta = cards.common_meta() | {"format": "PypeIt", "medium": "vacuum", "name": cards.text("TARGET", "OBJECT")}
    objects: dict[str, list[tuple[Any, str, str]]] = {}
    for hdu in hdus[1:]:
        names = column_names(hdu)
        is_pypeit = cards.text("PYP_SPEC", "VERSPYP") or "WAVE_GRID_MID" in names
        if is_pypeit and {"WAVE", "FLUX", "IVAR", "MASK"} <= names:
            return [_spectrum([hdu.data], ("WAVE", "FLUX", "IVAR", "MASK"), meta)]
        for how, what in _EXTRACTIONS:
            if {f"{how}_{part}" for part in ("WAVE", what, f"{what}_IVAR", "MASK")} <= names:
                # An echelle's orders are one spectrum, once their blaze is calibrated out.
                echelle = Cards(hdu.header).text("ECH_OBJID", "OBJID") if "ORDER" in hdu.name and what == "FLAM" else ""
                objects.setdefault(echelle or hdu.name, []).append((hdu, how, what))
                break
    found = []
    for orders in objects.values():
        hdu, how, what = orders[0]
        own = Cards(hdu.header)
        if len({Cards(parts[0][0].header).text("ECH_OBJID") or key for key, parts in objects.items()}) > 1:
            # The header's target is only one of them, or the slit mask.
            name = own.text("MASKDEF_OBJNAME")
            meta = meta | {"name": None if name == "SERENDIP" else name} | own.position(("RA", "DEC"))
        names_used = tuple(f"{how}_{part}" for part in ("WAVE", what, f"{what}_IVAR", "MASK"))
        notes = ["not flux calibrated: it is in counts"] if what == "COUNTS" else []
        found.append(_spectrum([order.data for order, _, _ in orders], names_used, meta | {"notes": notes}))
    return found


def _spectrum(tables: list[Any], names: tuple[str, ...], meta: dict[str, Any]) -> Columns:
    wavelength, flux, ivar, good = (np.concatenate([filled(table[name]) for table in tables]) for name in names)
    columns = dict(zip(("wavelength", "flux", "ivar", "good"), names, strict=True))
    return Columns.in_angstrom(
        wavelength, flux, ivar, "ivar", good == 0, flux_unit="", meta=meta | {"columns": columns}
    )
