"""FITS images with a wavelength axis in the header, IRAF cubes among them."""

import re
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.spectra import units
from dracula.spectra.formats.fits_header import Cards
from dracula.spectra.formats.named_columns import filled, find_roles, from_named
from dracula.spectra.interpret import Columns
from dracula.spectra.spectrum import ErrorKind

_BAND_KINDS: dict[str, ErrorKind] = {"sigma": "sigma", "error": "sigma", "varia": "variance"}


def read_image(hdus: Any) -> list[Columns]:
    """The spectra in the file's flux image: one, or one per IRAF aperture."""
    images = [hdu for hdu in hdus if hdu.is_image and hdu.shape]
    if not images:
        return []
    roles = find_roles([hdu.name for hdu in images])
    unclaimed = [index for index in range(len(images)) if index not in roles.values()]
    flux = images[roles.setdefault("flux", (unclaimed or [0])[0])]
    cards = Cards(flux.header, hdus[0].header)
    meta = cards.common_meta() | {"format": "FITS image"}
    if medium := {"AWAV": "air", "WAVE": "vacuum"}.get(cards.text("CTYPE1").split("-")[0]):
        meta["medium"] = meta["medium"] or medium
    if np.prod(flux.shape) != flux.shape[-1]:
        return _read_stack(flux.data, cards, meta)

    roles = {role: index for role, index in roles.items() if images[index].shape == flux.shape}
    names = [hdu.name for hdu in images]
    stated = [Cards(hdu.header).text("BUNIT") for hdu in images]
    values = {index: filled(images[index].data) for index in roles.values()}
    if "wavelength" not in roles:
        roles["wavelength"] = len(images)
        values[len(images)], unit = _axis(cards, flux.shape[-1], 0)
        names, stated = [*names, "wavelength"], [*stated, unit]
    columns = from_named(names, stated, values.__getitem__, roles)
    columns.meta = meta | columns.meta
    return [columns]


def _read_stack(data: Array, cards: Cards, meta: dict[str, Any]) -> list[Columns]:
    """IRAF's layout is (bands, apertures, pixels); BANDIDn names the bands and APNUMn the apertures."""
    bands = [cards.text(f"BANDID{band + 1}").lower() for band in range(len(data))]
    if data.ndim == 2 and bands[1]:
        data = data[:, None]
    elif data.ndim == 2 and (cards.text(f"APNUM{len(data)}") or cards.text("CTYPE1").startswith("MULTISPE")):
        data = data[None]
    if data.ndim != 3 or not (bands[0] or len(data) == 1 or (data.shape[1] == 1 and len(data) <= 5)):
        raise InputError(
            f"this is a {' × '.join(map(str, data.shape[::-1]))} image, not an extracted spectrum; "
            "if specutils reads its layout, set SPECTRA_FORMAT"
        )
    if len(data) == 4 and not any(bands):
        bands[3] = "sigma"  # The order in which IRAF's apall writes its extras.
    error_band = next((band for band, name in enumerate(bands[: len(data)]) if name[:5] in _BAND_KINDS), None)
    found = []
    for aperture in range(data.shape[1]):
        wavelength, unit = _axis(cards, data.shape[2], aperture)
        columns = Columns(wavelength, filled(data[0, aperture]), wavelength_unit=unit)
        columns.flux_unit, columns.meta = cards.text("BUNIT"), meta | {"format": "IRAF cube"}
        if error_band is not None:
            columns.error, columns.error_kind = (
                filled(data[error_band, aperture]),
                _BAND_KINDS[bands[error_band][:5]],
            )
        found.append(columns)
    return found


def _axis(cards: Cards, n_pixels: int, aperture: int) -> tuple[Array, str]:
    """Each pixel's wavelength, and its unit if the header gives one."""
    pixel = np.arange(1.0, n_pixels + 1)
    iraf_unit = re.search(r"units=(\S+)", cards.iraf_attributes(1))
    unit = cards.text("CUNIT1") or (iraf_unit[1] if iraf_unit else "")
    unit = "" if unit.lower().startswith("pix") else unit
    kind = cards.text("CTYPE1").upper()
    if kind.startswith("MULTISPE"):
        return _multispec_axis(cards, pixel, aperture), unit
    start, step = cards.number("CRVAL1"), cards.number("CD1_1")
    if not step and (delta := cards.number("CDELT1")):
        step = delta * (cards.number("PC1_1") or 1)
    if start is None and (first := cards.number("COEFF0")) and (log_step := cards.number("COEFF1")):
        return 10 ** (first + log_step * (pixel - 1)), "Angstrom"
    uncalibrated = cards.number("DC-FLAG") == -1 or (step == 1 and start in {0, 1})
    if start is None or not step or uncalibrated or kind.startswith(("RA--", "DEC-", "GLON")):
        raise InputError("the image has no wavelength axis (CRVAL1 with CDELT1 or CD1_1); it is no calibrated spectrum")
    if kind[4:] in {"-TAB", "-GRA", "-GRI", "-F2W", "-V2W"}:
        raise InputError(f"the wavelength axis is of type {kind}; set SPECTRA_FORMAT = 'wcs1d-fits'")
    reference = cards.number("CRPIX1")
    offset = step * (pixel - (1 if reference is None else reference))
    if cards.number("DC-FLAG") == 1 or (
        "LOG" in kind and start < 5 and units.wavelength_unit(unit or "A") == "Angstrom"
    ):
        # Some pipelines keep DC-FLAG = 1 after writing a linear axis.
        return (10 ** (start + offset) if start < 10 else start + offset), unit
    return (start * np.exp(offset / start) if kind.endswith("-LOG") else start + offset), unit


def _multispec_axis(cards: Cards, pixel: Array, aperture: int) -> Array:
    """IRAF's specN = "ap beam type w1 dw nw z low high [weight offset function order pmin pmax coefficients]"."""
    entry = re.search(rf'spec{aperture + 1}\s*=\s*"([^"]*)"', cards.iraf_attributes(2))
    if entry is None:
        raise InputError(f"the multispec header has no entry for aperture {aperture + 1}")
    fields = [float(field) for field in entry[1].upper().replace("D", "E").split()]
    kind, start, step, doppler = fields[2], fields[3], fields[4], 1 + fields[6]
    pixel = (pixel - (cards.number("LTV1") or 0)) / (cards.number("LTM1_1") or 1)
    if kind in {0, 1}:
        linear = (start + step * (pixel - 1)) / doppler
        return np.asarray(10**linear if kind else linear)
    if kind != 2 or fields[11] not in {1, 2} or len(fields) != 15 + fields[12]:
        raise InputError("this multispec dispersion function is not supported; linearise it with IRAF's dispcor")
    series = np.polynomial.Chebyshev if fields[11] == 1 else np.polynomial.Legendre
    return np.asarray(fields[9] * (fields[10] + series(fields[15:], domain=fields[13:15])(pixel)) / doppler)
