"""LAMOST: low resolution in its three layouts, and medium resolution. Vacuum wavelengths, as observed."""

from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.kinds import survey_label
from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_columns import column_names
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.named_columns import filled
from dracula.io.formats.surveys.doubts import sky_fibre
from dracula.io.interpret import Columns


def read(hdus: Any, options: ReadOptions) -> list[Columns]:
    """The spectrum; nothing if this is not such a file."""
    cards = Cards(hdus[0].header)
    if "LAMOST" not in cards.text("TELESCOP", "DATA_V").upper():
        return []
    meta = cards.common_meta() | {"format": "LAMOST", "medium": "vacuum", "rest_frame": False, "unused_redshift": None}
    meta |= cards.whole_numbers(obsid=("OBSID",), fibre=("FIBERID",))
    if "SKY" in {cards.text(key).upper() for key in ("OBJTYPE", "FIBERTYP")}:
        meta |= sky_fibre()
    else:
        meta |= {"redshift": cards.number("Z"), "snr": cards.number("SNRR", "SN_R"), "subclass": cards.text("SUBCLASS")}
        meta["label"] = survey_label(cards.text("CLASS"), cards.text("SUBCLASS"))
    if len(hdus[0].shape) == 2 and hdus[0].shape[0] >= 4:
        groups = [[_from_image(hdus[0].data, cards)]]
    else:
        tables = [hdu for hdu in hdus[1:] if {"FLUX", "IVAR"} <= column_names(hdu)]
        groups = [[_from_table(hdu) for hdu in arms] for arms in _arms(tables)]
    found = []
    for arms in groups:
        wavelength, flux, ivar, mask = map(np.concatenate, zip(*arms, strict=True))
        found.append(
            Columns.in_angstrom(
                wavelength, flux, ivar, "ivar", ~(ivar > 0) | (mask != 0), flux_unit="", meta=dict(meta)
            )
        )
    return found


def _arms(tables: list[Any]) -> list[list[Any]]:
    """The tables of each spectrum. Medium resolution has COADD_B and COADD_R, or else B-n and R-n for each exposure."""
    if coadds := [hdu for hdu in tables if hdu.name.startswith("COADD") and len(hdu.data)]:
        return [coadds]
    exposures: dict[str, list[Any]] = {}
    for hdu in tables:
        exposures.setdefault(hdu.name[2:] if hdu.name[:2] in {"B-", "R-"} else hdu.name, []).append(hdu)
    return list(exposures.values())


def _from_table(hdu: Any) -> tuple[Array, ...]:
    table, names = hdu.data, column_names(hdu)
    wavelength = filled(table["WAVELENGTH"]) if "WAVELENGTH" in names else 10 ** filled(table["LOGLAM"])
    mask = next((filled(table[name]) for name in ("ANDMASK", "PIXMASK") if name in names), 0 * wavelength)
    return wavelength, filled(table["FLUX"]), filled(table["IVAR"]), mask


def _from_image(rows: Array, cards: Cards) -> tuple[Array, ...]:
    flux, ivar, wavelength, mask = map(filled, rows[:4])
    # Early releases keep a continuum-normalised flux where later ones keep the wavelength.
    if not (wavelength.min() > 1000 and (np.diff(wavelength) > 0).all()):
        start, step = cards.number("COEFF0", "CRVAL1"), cards.number("COEFF1", "CD1_1")
        if start is None or step is None:
            raise InputError("the LAMOST header has no wavelength axis (COEFF0 and COEFF1)")
        wavelength = 10 ** (start + step * np.arange(len(flux)))
    return wavelength, flux, ivar, mask
