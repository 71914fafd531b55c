"""SDSS, LAMOST and DESI. All three give vacuum wavelengths in the observed frame."""

from typing import Any

import numpy as np

from dracula.core.errors import InputError
from dracula.spectra.formats.fits_header import Cards
from dracula.spectra.formats.named_columns import filled
from dracula.spectra.interpret import Columns
from dracula.spectra.stellar_types import survey_label

_FRAME = {"medium": "vacuum", "rest_frame": False}
# SDSS mask bits 0 to 15 describe the whole fibre; the later ones mark single pixels.
_SDSS_PIXEL_BITS = ~0xFFFF
# This warning marks bright spectra and says nothing against the redshift.
_SDSS_MANY_OUTLIERS = 16


def _names(hdu: Any) -> set[str]:
    return set() if hdu.is_image else {name.upper() for name in hdu.columns.names}


def read_sdss(hdus: Any) -> list[Columns]:
    """An SDSS or BOSS `spec-` file; nothing if this is not one."""
    if len(hdus) < 2 or not {"FLUX", "LOGLAM", "IVAR"} <= _names(hdus[1]):
        return []
    cards, table = Cards(hdus[0].header), hdus[1].data
    meta = cards.common_meta() | _FRAME | {"format": "SDSS", "unused_redshift": None}
    ra, dec = cards.number("PLUG_RA"), cards.number("PLUG_DEC")
    if ra is not None and dec is not None:
        meta["name"] = "SDSS " + _designation(ra, dec)
    if len(hdus) > 2 and {"CLASS", "SUBCLASS", "Z"} <= (names := _names(hdus[2])):
        row = hdus[2].data[0]
        meta |= {"subclass": row["SUBCLASS"].strip(), "label": survey_label(row["CLASS"], row["SUBCLASS"])}
        meta["snr"] = round(float(row["SN_MEDIAN_ALL"]), 2) if "SN_MEDIAN_ALL" in names else None
        if "ZWARNING" in names and int(row["ZWARNING"]) & ~_SDSS_MANY_OUTLIERS:
            meta["notes"] = [f"SDSS doubts its redshift (ZWARNING = {row['ZWARNING']}), so it is not used"]
        else:
            meta["redshift"] = float(row["Z"])
    ivar = filled(table["IVAR"])
    masked = ~(ivar > 0)
    if "AND_MASK" in _names(hdus[1]):
        masked |= (table["AND_MASK"].astype(np.int64).ravel() & _SDSS_PIXEL_BITS) != 0
    wavelength, flux = 10 ** filled(table["LOGLAM"]), filled(table["FLUX"])
    return [Columns(wavelength, flux, ivar, "ivar", masked, "Angstrom", cards.text("BUNIT"), meta)]


def _designation(ra: float, dec: float) -> str:
    """The IAU name of a position, so that repeated spectra of one object share a name."""
    time, arc = int(ra / 15 * 360000), int(abs(dec) * 36000)
    sign = "-" if dec < 0 else "+"
    return (
        f"J{time // 360000:02}{time // 6000 % 60:02}{time % 6000 / 100:05.2f}"
        f"{sign}{arc // 36000:02}{arc // 600 % 60:02}{arc % 600 / 10:04.1f}"
    )


def read_lamost(hdus: Any) -> list[Columns]:
    """A LAMOST low-resolution spectrum in any of its three layouts; nothing if this is not one."""
    cards = Cards(hdus[0].header)
    if "LAMOST" not in cards.text("TELESCOP", "DATA_V").upper():
        return []
    if len(hdus[0].shape) == 2 and hdus[0].shape[0] >= 4:
        flux, ivar, wavelength, mask = map(filled, hdus[0].data[:4])
        # Early releases keep a continuum-normalised flux where later ones keep the wavelength.
        if not (wavelength.min() > 1000 and (np.diff(wavelength) > 0).all()):
            start, step = cards.number("COEFF0", "CRVAL1"), cards.number("COEFF1", "CD1_1")
            if start is None or step is None:
                raise InputError("the LAMOST header has no wavelength axis (COEFF0 and COEFF1)")
            wavelength = 10 ** (start + step * np.arange(len(flux)))
    elif len(hdus) == 2 and {"FLUX", "IVAR", "WAVELENGTH", "ANDMASK"} <= _names(hdus[1]):
        flux, ivar, wavelength, mask = (filled(hdus[1].data[n]) for n in ("FLUX", "IVAR", "WAVELENGTH", "ANDMASK"))
    else:
        return []
    subclass = cards.text("SUBCLASS")
    meta = cards.common_meta() | _FRAME | {"format": "LAMOST", "unused_redshift": None}
    meta |= {"redshift": cards.number("Z"), "snr": cards.number("SNRR", "SN_R"), "subclass": subclass}
    meta["label"] = survey_label(cards.text("CLASS"), subclass)
    return [Columns(wavelength, flux, ivar, "ivar", ~(ivar > 0) | (mask != 0), "Angstrom", "", meta)]


def read_desi(hdus: Any) -> list[Columns]:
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
        meta = _FRAME | {"format": "DESI", "name": str(fibres["TARGETID"][fibre])}
        meta["ebv"] = float(fibres["EBV"][fibre]) if "EBV" in fibres.names else None
        found.append(Columns(wavelength, flux[row], ivar[row], "ivar", masked[row], "Angstrom", unit, meta))
    return found
