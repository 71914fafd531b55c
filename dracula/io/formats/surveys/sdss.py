"""SDSS and BOSS: `spec-` tables, and the `spSpec-` images of SDSS-I and II. Vacuum wavelengths, as observed."""

from typing import Any

import numpy as np

from dracula.data.kinds import survey_label
from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_columns import column_names, column_values
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.named_columns import filled
from dracula.io.formats.surveys.doubts import doubted_redshift, sky_fibre
from dracula.io.interpret import Columns

# Mask bits 0 to 15 describe the whole fibre; the later ones mark single pixels. Those marked NEARBADPIXEL (16) or
# BRIGHTSKY (23) lie as near the pipeline's model, for their errors, as any others, and so are kept.
_PIXEL_BITS = ~(0xFFFF | 1 << 16 | 1 << 23)
# Of ZWARNING. The second marks bright spectra and says nothing against the redshift.
_SKY = 1
_MANY_OUTLIERS = 16
# Of BOSS_TARGET1: LOWZ, and the four kinds of CMASS.
_GALAXY_TARGETS = 0b1000_1111
_REDSHIFT_COLUMNS = ("CLASS", "SUBCLASS", "Z", "ZWARNING")
_FIT_COLUMNS = {
    *_REDSHIFT_COLUMNS,
    *(f"{name}_NOQSO" for name in _REDSHIFT_COLUMNS),
    *("OBJTYPE", "SOURCETYPE", "TARGETTYPE", "BOSS_TARGET1", "SN_MEDIAN_ALL"),
}
# spSpec's SPEC_CLN, Z_STATUS from which a redshift was measured, and the usual least Z_CONF.
_OLD_CLASSES = {1: "STAR", 2: "GALAXY", 3: "QSO", 4: "QSO", 6: "STAR", 7: "GALAXY"}
_OLD_SKY = 5
_OLD_MEASURED = 3
_OLD_CONFIDENCE = 0.35


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """The spectrum; nothing if this is not such a file."""
    cards = Cards(hdus[0].header)
    is_sdss = cards.text("TELESCOP").upper().startswith("SDSS")
    if is_sdss and cards.text("ARRAY3") == "ERROR" and len(hdus[0].shape) == 2 and cards.number("COEFF1"):
        return [_read_image(hdus, cards)]
    coadds = [{"FLUX", "LOGLAM", "IVAR"} <= column_names(hdu) for hdu in hdus[1:]]
    has_fit = len(hdus) > 2 and {"CLASS", "SUBCLASS", "Z"} <= column_names(hdus[2])
    # Other pipelines use those three names too, for one arm each.
    if not any(coadds[:1]) or not (is_sdss or has_fit or (sum(coadds) == 1 and "AND_MASK" in column_names(hdus[1]))):
        return []
    table, meta = column_values(hdus[1], ("FLUX", "LOGLAM", "IVAR", "AND_MASK")), _meta(cards, "PLUG_RA", "PLUG_DEC")
    if has_fit:
        meta |= _fit({name: cells.item(0) for name, cells in column_values(hdus[2], _FIT_COLUMNS).items()})
    ivar = filled(table["IVAR"])
    masked = ~(ivar > 0) | (_flagged(table["AND_MASK"]) if "AND_MASK" in table else False)
    wavelength, flux = 10 ** filled(table["LOGLAM"]), filled(table["FLUX"])
    return [Columns.in_angstrom(wavelength, flux, ivar, "ivar", masked, flux_unit=cards.text("BUNIT"), meta=meta)]


def _flagged(mask: Any) -> Any:
    return (mask.astype(np.int64).ravel() & _PIXEL_BITS) != 0


def _meta(cards: Cards, ra: str, dec: str) -> dict[str, Any]:
    """The header's RA and DEC are the plate's."""
    meta: dict[str, Any] = cards.common_meta() | cards.position((ra, dec))
    meta |= {"format": "SDSS", "medium": "vacuum", "rest_frame": False, "unused_redshift": None}
    meta |= cards.whole_numbers(plate=("PLATEID", "PLATE"), fibre=("FIBERID",))
    return meta | {"name": None if meta["ra"] is None else "SDSS " + _designation(meta["ra"], meta["dec"])}


def _fit(row: dict[str, Any]) -> dict[str, Any]:
    """The pipeline's class and redshift."""
    kinds = {str(row.get(name, "")).strip().upper() for name in ("OBJTYPE", "SOURCETYPE", "TARGETTYPE")}
    if "SKY" in kinds or int(row.get("ZWARNING", 0)) & _SKY:
        return sky_fibre()
    # Quasar templates can mimic BOSS's faint galaxies, so those have a fit without them. Older files leave it blank.
    is_galaxy = kinds & {"GALAXY", "LRG"} or int(row.get("BOSS_TARGET1", 0)) & _GALAXY_TARGETS
    if is_galaxy and str(row.get("CLASS_NOQSO", "")).strip():
        row |= {name: row.get(f"{name}_NOQSO", row.get(name, 0)) for name in _REDSHIFT_COLUMNS}
    meta: dict[str, Any] = {"subclass": row["SUBCLASS"].strip(), "label": survey_label(row["CLASS"], row["SUBCLASS"])}
    meta["snr"] = round(float(row["SN_MEDIAN_ALL"]), 2) if "SN_MEDIAN_ALL" in row else None
    if int(row.get("ZWARNING", 0)) & ~_MANY_OUTLIERS:
        return meta | doubted_redshift("SDSS", f"ZWARNING = {row['ZWARNING']}")
    return meta | {"redshift": float(row["Z"])}


def _read_image(hdus: Any, cards: Cards) -> Columns:
    """Its own mask row also marks emission lines, so the mask comes from the table of pixels, where there is one."""
    flux, _, sigma = map(filled, hdus[0].data[:3])
    meta, kind = _meta(cards, "RAOBJ", "DECOBJ") | {"snr": cards.number("SN_R")}, int(cards.number("SPEC_CLN") or 0)
    is_sure = (cards.number("Z_STATUS") or 0) >= _OLD_MEASURED and (cards.number("Z_CONF") or 0) > _OLD_CONFIDENCE
    if kind == _OLD_SKY or cards.text("OBJTYPE") == "SKY":
        meta |= sky_fibre()
    else:
        meta |= {"redshift": cards.number("Z")} if is_sure else doubted_redshift("SDSS")
        meta["label"] = _OLD_CLASSES.get(kind)
    masked = ~(sigma > 0)
    for hdu in hdus[1:]:
        if "ANDMASK" in column_names(hdu) and len(hdu.data) == len(flux):
            masked |= _flagged(hdu.data["ANDMASK"])
    wavelength = 10 ** ((cards.number("COEFF0") or 0) + (cards.number("COEFF1") or 0) * np.arange(len(flux)))
    return Columns.in_angstrom(wavelength, flux, sigma, "sigma", masked, flux_unit="", meta=meta)


def _designation(ra: float, dec: float) -> str:
    """The IAU name of a position, so that repeated spectra of one object share a name."""
    time, arc = int(ra / 15 * 360000), int(abs(dec) * 36000)
    sign = "-" if dec < 0 else "+"
    return (
        f"J{time // 360000:02}{time // 6000 % 60:02}{time % 6000 / 100:05.2f}"
        f"{sign}{arc // 36000:02}{arc // 600 % 60:02}{arc % 600 / 10:04.1f}"
    )
