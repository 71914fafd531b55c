"""DESI coadds. Vacuum wavelengths, as observed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from dracula.core.errors import InputError, LeftOut
from dracula.core.on_demand import Numbered, OnDemand
from dracula.data.kinds import survey_label
from dracula.data.spectrum import ReadOptions
from dracula.io.formats.fits_columns import column_names
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.named_columns import filled
from dracula.io.formats.surveys.doubts import doubted_redshift
from dracula.io.interpret import Columns
from dracula.io.listing import redshift_file_of

# EBV is on the scale of Schlegel et al. 1998, on which DESI takes the extinction at 1 µm to be 1.029 EBV.
# Fitzpatrick's law gives 1.168 E(B-V) there.
_TRUE_EBV = 1.029 / 1.168


# The bits of COADD_FIBERSTATUS, by desispec's `fibermask`. With any of the first, the light is not the target's, or
# cannot be calibrated. The second only remark on the positioner. Any other bit leaves a spectrum, but a doubtful one.
_UNUSABLE = {0: "unassigned", 2: "broken", 8: "at an unknown place", 9: "off its target", 16: "unusable"}
_UNUSABLE |= {17: "badly traced", 18: "badly flat-fielded", 19: "badly calibrated in wavelength"}
_HARMLESS = 1 << 1 | 1 << 3


def read(hdus: Any, options: ReadOptions) -> Numbered[Columns | InputError]:
    """Each row of a DESI coadd's FIBERMAP, with its arms joined; nothing if this is not one."""
    names = [hdu.name for hdu in hdus]
    arms = [name.removesuffix("_WAVELENGTH") for name in names if name.endswith("_WAVELENGTH")]
    if "FIBERMAP" in names and not arms and _redshift_tables(hdus):
        raise LeftOut(
            "DESI's redshifts, with no spectra; give the coadd that lies beside it, which takes them from here"
        )
    if "FIBERMAP" not in names or not arms:
        return []
    fibres = hdus["FIBERMAP"].data
    # Without that column, only the negative ids of positioners that are stuck on the sky tell.
    uses = np.where(fibres["TARGETID"] > 0, "TGT", "SKY")
    uses = np.char.strip(np.asarray(fibres["OBJTYPE"], str)) if "OBJTYPE" in fibres.names else uses
    statuses = fibres["COADD_FIBERSTATUS"].tolist() if "COADD_FIBERSTATUS" in fibres.names else [0] * len(fibres)
    if "TGT" not in uses:
        raise InputError("the DESI coadd holds no targets, only sky and unused fibres")

    # The arms share one 0.8 Å grid; rounding makes their overlaps repeat exactly, and so be averaged.
    wavelength = np.concatenate([filled(hdus[f"{arm}_WAVELENGTH"].data) for arm in arms]).round(3)
    parts = ("FLUX", "IVAR", "MASK") if f"{arms[0]}_MASK" in names else ("FLUX", "IVAR")
    # A large file stays mapped, and only the rows that are asked for are read from it.
    images = {part: [hdus[f"{arm}_{part}"].data for arm in arms] for part in parts}
    if any(image.ndim != 2 or len(image) != len(fibres) for of_arms in images.values() for image in of_arms):
        raise InputError("the DESI coadd's images do not have one row for each line of its FIBERMAP")
    unit = Cards(hdus[f"{arms[0]}_FLUX"].header).text("BUNIT")
    target_ids = fibres["TARGETID"].tolist()
    fit_of = _redshift_fits(_redshift_tables(hdus) or _tables_beside(options.path))
    ebv, ra, dec = (
        filled(fibres[name]) if name in fibres.names else np.full(len(fibres), np.nan)
        for name in ("EBV", "TARGET_RA", "TARGET_DEC")
    )

    def target(fibre: int) -> Columns | InputError:
        status = f"COADD_FIBERSTATUS = {statuses[fibre]}"
        if uses[fibre] != "TGT":
            return LeftOut(f"{'a sky' if uses[fibre] == 'SKY' else 'an unused'} fibre: it holds no target")
        if faults := [fault for bit, fault in _UNUSABLE.items() if statuses[fibre] >> bit & 1]:
            return LeftOut(f"a bad fibre: DESI marks it as {' and '.join(faults)} ({status})")
        pixels = {part: np.concatenate([image[fibre] for image in of_arms]) for part, of_arms in images.items()}
        masked = ~(pixels["IVAR"] > 0) | (pixels.get("MASK", 0) != 0)
        meta = {"format": "DESI", "medium": "vacuum", "rest_frame": False, "name": str(target_ids[fibre])}
        meta["targetid"] = int(target_ids[fibre])
        meta |= {"ebv": _TRUE_EBV * float(ebv[fibre]), "ra": float(ra[fibre]), "dec": float(dec[fibre])}
        meta |= fit_of(target_ids[fibre])
        if statuses[fibre] & ~_HARMLESS:
            meta |= {"redshift": None} | doubted_redshift("DESI", status)
        return Columns.in_angstrom(
            wavelength, pixels["FLUX"], pixels["IVAR"], "ivar", masked, flux_unit=unit, meta=meta
        )

    return OnDemand(len(fibres), target)


def _redshift_tables(hdus: Any) -> list[Any]:
    return [hdu.data for hdu in hdus if hdu.name in {"REDSHIFTS", "ZBEST"} and {"TARGETID", "Z"} <= column_names(hdu)]


def _tables_beside(coadd: Path | None) -> list[Any]:
    """Those of the redrock file that DESI ships with each coadd."""
    if not (name := coadd and redshift_file_of(coadd.as_posix())):
        return []
    try:
        with fits.open(name, memmap=False) as hdus:
            return _redshift_tables(hdus)
    except (OSError, ValueError, TypeError):
        raise InputError(
            f"its redshifts, {Path(name).name}, cannot be read; download that again, or remove it"
        ) from None


def _redshift_fits(tables: list[Any]) -> Callable[[int], dict[str, Any]]:
    """What gives redrock's class and redshift for a TARGETID, from the first of these tables, if there is any."""
    if not tables:
        return lambda target_id: {}
    table = tables[0]

    def column(name: str, blank: Any) -> Any:
        return table[name].tolist() if name in map(str.upper, table.names) else [blank] * len(table)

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
