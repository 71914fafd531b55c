"""The wavelengths that a FITS header gives to an image's pixels.

Where IRAF's help page on multispec axes and its source (wfmspec.x) disagree, files follow the source.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data import units
from dracula.io.formats.fits_header import Cards
from dracula.io.formats.header_values import is_set
from dracula.io.interpret import Columns

_LINEAR = 0
_LOG = 1
_FUNCTIONS = 2
_CHEBYSHEV, _LEGENDRE, _CUBIC_SPLINE, _LINEAR_SPLINE, _EACH_PIXEL, _SAMPLED = range(1, 7)
_DAMAGED = "the multispec dispersion function is damaged or unknown; linearise it with IRAF's dispcor"


_STANDARD_KIND = re.compile(r"(WAVE|AWAV|FREQ|ENER|WAVN|VRAD|VOPT|VELO|ZOPT|BETA)(-[A-Z0-9]{3})?")
_LENGTHS = ("WAVE", "AWAV")
_SKY_KINDS = ("RA--", "DEC-", "GLON", "GLAT")
# A smaller Doppler correction is for the Earth's motion, and leaves the redshift in.
_LEAST_REDSHIFT = 0.001


def multispec_axis(cards: Cards, n_pixels: int, line: int) -> tuple[Array, float]:
    """The wavelengths of an image line (from 0), NaN past its valid pixels, and the redshift that was removed.

    Its entry reads specN = "aperture beam type start step count redshift low high [functions]".
    """
    # A section of an image keeps the whole image's entries, and the mapping to its "physical" pixels and lines.
    mapping = cards.text("WAXMAP01").split()
    logical = int(mapping[3]) + 1 if mapping[2:3] == ["0"] else line + 1
    number = round((logical - (cards.number("LTV2") or 0)) / (cards.number("LTM2_2") or 1))
    pixel = (np.arange(1, n_pixels + 1) - (cards.number("LTV1") or 0)) / (cards.number("LTM1_1") or 1)
    entry = re.search(rf'spec{number}\s*=\s*"([^"]*)"', cards.iraf_attributes(2))
    if entry is None:
        raise InputError(f"the multispec header has no entry for aperture {number}")
    try:
        fields = [float(field) for field in entry[1].upper().replace("D", "E").split()]
        kind, start, step, count, redshift = fields[2:7]
        if kind not in {_LINEAR, _LOG, _FUNCTIONS}:
            raise InputError("the multispec aperture has no wavelength calibration")
        linear = start + step * (pixel - 1)
        wavelength = _weighted_mean(fields[9:], pixel) if kind == _FUNCTIONS else 10**linear if kind else linear
    except InputError:
        raise
    except (ValueError, IndexError, ZeroDivisionError):
        raise InputError(_DAMAGED) from None
    return np.where((pixel >= 0.5) & (pixel <= count + 0.5), wavelength / (1 + redshift), np.nan), redshift


def _weighted_mean(fields: list[float], pixel: Array) -> Array:
    """Of the functions, each given as its weight, offset, type, order and parameters."""
    values, weights = [], []
    while fields:
        weight, offset, kind, order, *rest = fields
        n_parameters = int(order) + {_CUBIC_SPLINE: 5, _LINEAR_SPLINE: 3, _EACH_PIXEL: 0, _SAMPLED: 1}.get(int(kind), 2)
        if len(rest) < n_parameters or order < 1:
            raise InputError(_DAMAGED)
        values.append(offset + _function(kind, int(order), rest[:n_parameters], pixel))
        weights.append(weight)
        fields = rest[n_parameters:]
    return np.asarray(np.average(values, axis=0, weights=weights))


def _function(kind: float, order: int, parameters: list[float], pixel: Array) -> Array:
    if kind in {_CHEBYSHEV, _LEGENDRE}:
        series = np.polynomial.Chebyshev if kind == _CHEBYSHEV else np.polynomial.Legendre
        return np.asarray(series(parameters[2:], domain=parameters[:2])(pixel))
    from scipy.interpolate import BSpline, make_interp_spline

    if kind in {_CUBIC_SPLINE, _LINEAR_SPLINE}:
        # Uniform B-splines in `order` pieces. IRAF's cubic ones add up to 6, not 1.
        degree, total = (3, 6) if kind == _CUBIC_SPLINE else (1, 1)
        spline = BSpline(np.arange(-degree, order + degree + 1.0), total * np.array(parameters[2:]), degree)
        return np.asarray(spline((pixel - parameters[0]) / (parameters[1] - parameters[0]) * order))
    if kind == _EACH_PIXEL:
        return np.asarray(make_interp_spline(np.arange(1, order + 1), parameters, 1)(pixel))
    if kind == _SAMPLED:
        return np.asarray(make_interp_spline(parameters[1::2], parameters[2::2], 1)(pixel))
    raise InputError(_DAMAGED)


class NoAxis(InputError):
    """The header gives no wavelengths."""


@dataclass
class Axis:
    """Each pixel's wavelength."""

    values: Array
    unit: str
    """'' where the header does not say."""
    unit_is_certain: bool = False
    meta: dict[str, Any] = field(default_factory=dict)

    def give_to(self, columns: Columns) -> Columns:
        """The spectrum, on this axis."""
        columns.wavelength, columns.wavelength_unit = self.values, self.unit
        columns.unit_is_certain = self.unit_is_certain
        notes = [*columns.meta.get("notes", ()), *self.meta.get("notes", ())]
        columns.meta |= self.meta | {"notes": notes}
        return columns


def read_axis(hdus: Any, hdu: Any, line: int = 0, given_unit: str | None = None) -> Axis:
    """Of a line (from 0) of an image. `given_unit` is the user's, which wins over the header's."""
    either, own, n_pixels = Cards(hdu.header, hdus[0].header), Cards(hdu.header), hdu.shape[-1]
    # An axis is described in one header. The primary one may hold the sky coordinates of the acquisition image.
    cards = own if own.number("CRVAL1") is not None or own.text("CTYPE1").startswith("MULTISPE") else either
    kind, (unit, notes) = cards.text("CTYPE1").upper(), _stated_unit(cards, given_unit)
    if is_set(either.text("LOGSCALE")) and (cards.number("CRVAL1") or np.inf) < 10:
        unit = "log10"
    if kind.startswith("MULTISPE"):
        values, removed = multispec_axis(cards, n_pixels, line)
        axis = Axis(values, unit)
    else:
        axis, removed = _regular_axis(hdus, hdu, cards, kind, unit=unit, given_unit=given_unit), 0.0
    # Only the standard's WAVE means vacuum, and WAVE-LIN is not the standard's.
    if kind != "WAVE-LIN" and (medium := {"AWAV": "air", "WAVE": "vacuum"}.get(kind.split("-")[0])):
        axis.meta["medium"] = either.common_meta()["medium"] or medium
    if (removed := removed or _doppler_corrections(either)) > _LEAST_REDSHIFT:
        axis.meta |= {"rest_frame": True, "redshift": removed}
        notes.append("IRAF has already removed a redshift")
    axis.meta["notes"] = notes
    return axis


def _stated_unit(cards: Cards, given_unit: str | None) -> tuple[str, list[str]]:
    """IRAF keeps the unit in WAT1, and leaves whatever CUNIT1 the image had before it was a spectrum."""
    card, iraf = cards.text("CUNIT1"), re.search(r"\bunits=(\S+)", cards.iraf_attributes(1))
    spectral = [unit for unit in (card, iraf[1] if iraf else "") if unit and units.is_spectral(unit)]
    if len(rivals := list(dict.fromkeys(filter(None, map(units.wavelength_unit, spectral))))) > 1 and not given_unit:
        start, conflict = cards.number("CRVAL1") or 0, f"CUNIT1 says {rivals[0]} and WAT1 says {rivals[1]}"
        if len(fitting := [unit for unit in rivals if units.is_customary(unit, start, start)]) != 1:
            raise InputError(f"{conflict}; {units.choose_unit(rivals)}")
        return fitting[0], [f"{conflict}, and the range is that of {fitting[0]}"]
    if spectral:
        is_stale = card not in {"", spectral[0]}
        return spectral[0], [f"CUNIT1 = {card!r} is passed over for WAT1's unit"] if is_stale else []
    return "" if card.lower().startswith("pix") else card, []


def _doppler_corrections(cards: Cards) -> float:
    """The redshift that IRAF's dopcor has removed, in all."""
    one_plus_z = 1.0
    for number in range(1, 10):
        if match := re.match(r"([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*(km)?", cards.text(f"DOPCOR{number:02}")):
            # No redshift is over 20, so that is a velocity.
            one_plus_z *= 1 + float(match[1]) / (units.LIGHT_SPEED if match[2] or abs(float(match[1])) > 20 else 1)
    return round(one_plus_z - 1, 8)


def _regular_axis(hdus: Any, hdu: Any, cards: Cards, kind: str, *, unit: str, given_unit: str | None) -> Axis:
    pixel = np.arange(hdu.shape[-1])
    start = cards.number("CRVAL1")
    if start is None and (first := cards.number("COEFF0")) and (log_step := cards.number("COEFF1")):
        return Axis(10 ** (first + log_step * pixel), "Angstrom", True)
    if kind.endswith("-TAB"):
        return _by_wcslib(hdu.header, pixel, hdus)
    scales = ("CD1_1",) if cards.number("CD1_1") else ("CDELT1", "PC1_1")
    steps = {key: value for key in scales if (value := cards.number(key))}
    counts_pixels = np.prod(list(steps.values())) == 1 and start in {0, 1}
    if start is None or not steps or counts_pixels or cards.number("DC-FLAG") == -1 or kind.startswith(_SKY_KINDS):
        raise NoAxis("the image has no wavelength axis (CRVAL1 with CDELT1 or CD1_1); it is no calibrated spectrum")
    header: dict[str, Any] = {"CRVAL1": start, "CRPIX1": cards.number("CRPIX1") or 0.0, **steps}
    # Some pipelines keep DC-FLAG = 1 after writing a linear axis, and some write logarithms under WAVE-LOG.
    in_angstrom = units.wavelength_unit(unit or "A") in {"Angstrom", "log10"}
    holds_logs = (cards.number("DC-FLAG") == 1 and start < 10) or ("LOG" in kind and 2.9 < start < 5 and in_angstrom)
    standard = None if kind.endswith("-LIN") else _STANDARD_KIND.fullmatch(kind)
    if holds_logs or not standard or kind in _LENGTHS:
        linear = _world(header).pixel_to_world_values(pixel)
        if holds_logs and "log10" not in {units.wavelength_unit(unit), units.wavelength_unit(given_unit or "")}:
            return Axis(10**linear, unit)
        return Axis(linear, unit)
    unit = given_unit or unit or (units.unit_from_range(start, start) if standard[1] in _LENGTHS else "")
    header |= {"CTYPE1": kind, "CUNIT1": units.wavelength_unit(unit) or unit}
    extras = ("RESTFRQ", "RESTFREQ", "RESTWAV", *(f"PV1_{number}" for number in range(7)))
    return _by_wcslib(header | {key: value for key in extras if (value := cards.number(key)) is not None}, pixel)


def _world(header: Any, hdus: Any = None) -> Any:
    from astropy.wcs import WCS

    return WCS(header, fobj=hdus, naxis=1)


def _by_wcslib(header: Any, pixel: Array, hdus: Any = None) -> Axis:
    try:
        world = _world(header, hdus)
        if not header["CTYPE1"].startswith(_LENGTHS):
            world.wcs.sptr("WAVE-???")
        return Axis(units.to_angstrom(world.pixel_to_world_values(pixel), str(world.wcs.cunit[0])), "Angstrom", True)
    except (ValueError, KeyError, MemoryError) as error:
        cause = str(error).strip().splitlines()[-1]
        raise InputError(f"its {header['CTYPE1']} axis gives no wavelengths ({cause}); correct the header") from None
