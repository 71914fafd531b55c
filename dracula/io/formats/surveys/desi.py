"""DESI coadds. Vacuum wavelengths, as observed."""

from typing import Any

import numpy as np

from dracula.core.errors import InputError
from dracula.data.kinds import survey_label
from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_header import Cards, column_names
from dracula.io.formats.named_columns import filled
from dracula.io.formats.surveys.doubts import doubted_redshift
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
    has_types = "OBJTYPE" in fibres.names
    # Without that column, only the negative ids of positioners that are stuck on the sky tell.
    targets = np.flatnonzero(
        np.char.strip(np.asarray(fibres["OBJTYPE"], str)) == "TGT" if has_types else fibres["TARGETID"] > 0
    )
    if not len(targets):
        raise InputError("the DESI coadd holds no targets, only sky and unused fibres")

    def joined(part: str) -> Any:
        return np.hstack([hdus[f"{arm}_{part}"].data[targets] for arm in arms])

    # The arms share one 0.8 Å grid; rounding makes their overlaps repeat exactly, and so be averaged.
    wavelength = np.concatenate([filled(hdus[f"{arm}_WAVELENGTH"].data) for arm in arms]).round(3)
    flux, ivar = joined("FLUX"), joined("IVAR")
    masked = ~(ivar > 0) | (joined("MASK") != 0 if f"{arms[0]}_MASK" in names else False)
    unit = Cards(hdus[f"{arms[0]}_FLUX"].header).text("BUNIT")
    found, fits = [], _redshift_fits(hdus)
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
        meta |= fits.get(int(fibres["TARGETID"][fibre]), {})
        found.append(Columns.in_angstrom(wavelength, flux[row], ivar[row], "ivar", masked[row], unit, meta))
    return found


def _redshift_fits(hdus: Any) -> dict[int, dict[str, Any]]:
    """Redrock's class and redshift by TARGETID, where the file carries its table."""
    tables = [hdu for hdu in hdus if hdu.name in {"REDSHIFTS", "ZBEST"} and {"TARGETID", "Z"} <= column_names(hdu)]
    if not tables:
        return {}
    table, count = tables[0].data, len(tables[0].data)

    def column(name: str, blank: Any) -> Any:
        return table[name].tolist() if name in column_names(tables[0]) else [blank] * count

    warnings, kinds, subtypes = column("ZWARN", 0), column("SPECTYPE", ""), column("SUBTYPE", "")
    return {
        target: {"label": survey_label(kind, subtype), "subclass": subtype.strip()}
        | (doubted_redshift("DESI", f"ZWARN = {warning}") if warning else {"redshift": redshift})
        for target, redshift, warning, kind, subtype in zip(
            table["TARGETID"].tolist(), table["Z"].tolist(), warnings, kinds, subtypes, strict=True
        )
    }
