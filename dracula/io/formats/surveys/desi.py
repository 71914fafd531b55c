"""DESI coadds. Vacuum wavelengths, as observed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dracula.core.errors import InputError
from dracula.core.on_demand import Numbered, OnDemand
from dracula.data.kinds import survey_label
from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_columns import column_names
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.named_columns import filled
from dracula.io.formats.surveys.doubts import doubted_redshift
from dracula.io.interpret import Columns

# EBV is on the scale of Schlegel et al. 1998, on which DESI takes the extinction at 1 µm to be 1.029 EBV.
# Fitzpatrick's law gives 1.168 E(B-V) there.
_TRUE_EBV = 1.029 / 1.168


def read(hdus: Any, options: ReadOptions) -> Numbered[Columns]:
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

    # The arms share one 0.8 Å grid; rounding makes their overlaps repeat exactly, and so be averaged.
    wavelength = np.concatenate([filled(hdus[f"{arm}_WAVELENGTH"].data) for arm in arms]).round(3)
    parts = ("FLUX", "IVAR", "MASK") if f"{arms[0]}_MASK" in names else ("FLUX", "IVAR")
    # A large file stays mapped, and only the rows that are asked for are read from it.
    images = {part: [hdus[f"{arm}_{part}"].data for arm in arms] for part in parts}
    if any(image.ndim != 2 or len(image) != len(fibres) for of_arms in images.values() for image in of_arms):
        raise InputError("the DESI coadd's images do not have one row for each line of its FIBERMAP")
    unit = Cards(hdus[f"{arms[0]}_FLUX"].header).text("BUNIT")
    target_ids, fit_of = fibres["TARGETID"].tolist(), _redshift_fits(hdus)
    ebv, ra, dec = (
        filled(fibres[name]) if name in fibres.names else np.full(len(fibres), np.nan)
        for name in ("EBV", "TARGET_RA", "TARGET_DEC")
    )

    def target(number: int) -> Columns:
        fibre = targets[number]
        pixels = {part: np.concatenate([image[fibre] for image in of_arms]) for part, of_arms in images.items()}
        masked = ~(pixels["IVAR"] > 0) | (pixels.get("MASK", 0) != 0)
        meta = {"format": "DESI", "medium": "vacuum", "rest_frame": False, "name": str(target_ids[fibre])}
        meta["targetid"] = int(target_ids[fibre])
        meta |= {"ebv": _TRUE_EBV * float(ebv[fibre]), "ra": float(ra[fibre]), "dec": float(dec[fibre])}
        meta |= fit_of(target_ids[fibre])
        return Columns.in_angstrom(
            wavelength, pixels["FLUX"], pixels["IVAR"], "ivar", masked, flux_unit=unit, meta=meta
        )

    return OnDemand(len(targets), target)


def _redshift_fits(hdus: Any) -> Callable[[int], dict[str, Any]]:
    """What gives redrock's class and redshift for a TARGETID, where the file carries its table."""
    tables = [hdu for hdu in hdus if hdu.name in {"REDSHIFTS", "ZBEST"} and {"TARGETID", "Z"} <= column_names(hdu)]
    if not tables:
        return lambda target_id: {}
    table, count = tables[0].data, len(tables[0].data)

    def column(name: str, blank: Any) -> Any:
        return table[name].tolist() if name in column_names(tables[0]) else [blank] * count

    warnings, kinds, subtypes = column("ZWARN", 0), column("SPECTYPE", ""), column("SUBTYPE", "")
    redshifts = table["Z"].tolist()
    row_of = {target_id: row for row, target_id in enumerate(table["TARGETID"].tolist())}

    def fit_of(target_id: int) -> dict[str, Any]:
        if (row := row_of.get(target_id)) is None:
            return {}
        meta = {"label": survey_label(kinds[row], subtypes[row]), "subclass": subtypes[row].strip()}
        if warnings[row]:
            return meta | doubted_redshift("DESI", f"ZWARN = {warnings[row]}")
        return meta | {"redshift": redshifts[row]}

    return fit_of
