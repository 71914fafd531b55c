"""2dFGRS, 6dFGS and GAMA: images whose rows are one spectrum's flux, variance or error, and sky."""

from typing import Any

import numpy as np

from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.fits_images import read_parts
from dracula.io.formats.surveys.doubts import doubted_redshift
from dracula.io.interpret import Columns

_ROWS = ("spectrum", "variance", "sky", "wavelength")
# Each survey rates a redshift 3 to 5 if it is reliable. 6dFGS gives 6 to stars and nebulae of the Milky Way.
_RELIABLE = 3


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """Each observation; nothing if this is not such a file. The full files begin with pictures of the galaxy."""
    images = [hdu for hdu in hdus if hdu.is_image and len(hdu.shape) == 2 and _survey(hdu)]
    # 6dFGS has its V and R arms apart as well as spliced.
    spliced = [hdu for hdu in images if hdu.name.endswith(" VR")]
    return [columns for hdu in spliced or images for columns in _observation(hdus, hdu, options)]


def _survey(hdu: Any) -> str | None:
    cards = Cards(hdu.header)
    if cards.text("ROW1") and cards.text("GAMANAME", "NQ"):
        return "GAMA"
    if hdu.shape[0] in {3, 4} and (hdu.name.startswith("SPECTRUM ") or cards.text("NAME_V", "NAME_R")):
        return "6dFGS"
    return "2dFGRS" if hdu.shape[0] == 3 and hdu.name == "SPECTRUM" and cards.text("OBSRA", "ABEMMA") else None


def _observation(hdus: Any, hdu: Any, options: ReadOptions) -> list[Columns]:
    cards, survey = Cards(hdu.header, hdus[0].header), _survey(hdu)
    names = [cards.text(f"ROW{row + 1}") for row in range(hdu.shape[0])] if survey == "GAMA" else list(_ROWS)
    if survey != "GAMA" and cards.text("DOPCOR01"):
        names[3] = "index"  # IRAF shifted the header's wavelengths, and left this row as observed.
    name = cards.text("GAMANAME", "TARGET", "NAME")
    meta = cards.common_meta() | {"format": survey, "name": None if name.startswith("not_") else name}
    if survey != "GAMA" and (ra := cards.number("OBSRA")) is not None and (dec := cards.number("OBSDEC")) is not None:
        degrees = np.degrees(1) if survey == "2dFGRS" else 1
        meta |= {"ra": round(ra * degrees, 6), "dec": round(dec * degrees, 6)}
    is_reliable = (cards.number("NQ", "QUALITY") or 0) >= _RELIABLE
    meta |= {"rest_frame": False, "unused_redshift": None, "redshift": cards.number("Z") if is_reliable else None}
    found = read_parts(hdus, hdu, names[: hdu.shape[0]], options)
    for columns in found:
        notes = [note for note in columns.meta.get("notes", ()) if not note.startswith("not used")]
        doubt = {} if is_reliable else doubted_redshift(survey or "")
        columns.meta = meta | columns.meta | doubt | {"notes": notes + doubt.get("notes", [])}
    return found
