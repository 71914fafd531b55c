"""Units of flux as people spell them, and their conversion to energy per wavelength. Astropy does the physics."""

import re
import warnings
from functools import lru_cache
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.spectrum import ErrorKind
from dracula.data.units import without_latex

# Each kind of flux density, in the unit that is assumed where a file names only the kind.
_USUAL_UNITS = {
    "flam": "erg / (s cm2 AA)",
    "fnu": "erg / (s cm2 Hz)",
    "nufnu": "erg / (s cm2)",
    "photlam": "ph / (s cm2 AA)",
    "photnu": "ph / (s cm2 Hz)",
}
# Words that settle the kind, whatever else the unit says. The first that matches counts.
_DECISIVE_WORDS = {
    "ABmag": r"\bab[-_ ]?mag|mag\w* ?[(_ ]?ab\b|^ab$",
    "STmag": r"\bst[-_ ]?mag|mag\w* ?[(_ ]?st\b|^st$",
    "mag": r"\bmag(s|nitudes?)?\b",
    "log": r"^(log|dex)",
    "nufnu": r"^(nu|lam|lambda) ?\*? ?f_?(nu|lam)",
    "photnu": r"photnu|\bph(ot|otons?)?\b.*(hz|ev\b)",
    "fnu": r"jy\b|jansky|hz|f_?nu\b|ν|magg(y|ies)|(erg|\bw\b).*\b[km]?ev\b",
}
# Words that tell the kind of a unit that astropy cannot read, or that lacks a part.
_TELLING_WORDS = {
    "photlam": r"photlam|\bph(ot|otons?)?\b.*(cm|\bm\b|m-?2|\bnm\b|\b(a|aa|ang\w*)\b)",
    "flam": r"erg|f_?lam|\bw(atts?)?\b|counts?|adu",
}
# Other spellings, and astropy's. They are applied in this order, in any letter case.
_RESPELT = {
    r"(?<![a-z])(a|aa|å|angs?|[aå]ngstr(o|ö|oe)ms?)(?![a-z])": "AA",
    r"(?<![a-z])ergs?(?![a-z])": "erg",
    r"(?<![a-z])(phot|photons?)(?![a-z])": "ph",
    r"(?<![a-z])(s|secs?|seconds?)(?![a-z])": "s",
    r"(?<![a-z])watts?(?![a-z])": "W",
    r"(?<![a-z])cm(?![a-z])": "cm",
    r"microns?|[µμ]m": "um",
    r"[µμ]|micro-?": "u",
    r"milli-?": "m",
    r"nano-?(?=j)": "n",
    r"janskys?|janskies": "Jy",
    r"hz": "Hz",
    r"\{(.*?)\}": r"(\1)",
    r"(?<=[a-z])\(([-+]?\d)\)": r"\1",
    r"(?<=\d)\s*[x×]\s+|^[x×]\s*": " ",
}
_POWERS: dict[ErrorKind, int] = {"sigma": 1, "variance": 2, "ivar": -2}


@lru_cache
def _parsed(spelling: str) -> Any:
    """Astropy's unit, without any solid angle, which changes no spectrum's shape. None if it cannot be read."""
    import astropy.units as u

    # In capitals, MJY is the usual mJy.
    plain = re.sub(r"[MU]?JY|jy", lambda match: match[0][:-2].lower() + "Jy", without_latex(spelling).strip("'\"[]"))
    for pattern, word in _RESPELT.items():
        plain = re.sub(pattern, word, plain, flags=re.IGNORECASE)
    with warnings.catch_warnings(action="ignore"):
        unit = u.Unit(plain.strip(), parse_strict="silent")
    if not plain.strip() or not isinstance(unit, u.UnitBase) or isinstance(unit, u.UnrecognizedUnit):
        return None
    for base, power in zip(unit.bases, unit.powers, strict=True):
        unit = unit / base**power if base.is_equivalent((u.rad, u.sr)) else unit
    return unit


def _as_flux_density(spelling: str, kind: str) -> Any:
    """Astropy's unit, if it is one of this kind. A luminosity has the shape of a flux, and is taken for one."""
    import astropy.units as u

    unit = _parsed(spelling)
    readings = () if unit is None else (unit, unit / u.cm**2)
    return next((one for one in readings if one.is_equivalent(_USUAL_UNITS[kind])), None)


@lru_cache
def flux_kind(unit: str) -> str | None:
    """What a flux in this unit is, such as "flam", "fnu" or "ABmag"; None if the unit says nothing of that."""
    plain = without_latex(unit).lower()

    def by_words(patterns: dict[str, str]) -> str | None:
        return next((kind for kind, pattern in patterns.items() if re.search(pattern, plain)), None)

    by_dimensions = (kind for kind in ("flam", "nufnu", "photlam") if _as_flux_density(unit, kind) is not None)
    return by_words(_DECISIVE_WORDS) or next(by_dimensions, None) or by_words(_TELLING_WORDS)


def _per_wavelength(wavelength: Array, unit: str, kind: str) -> Array:
    """What a flux density in this unit is multiplied by to give erg/s/cm²/Å, at each wavelength (Å)."""
    import astropy.units as u

    given = _as_flux_density(unit, kind) or u.Unit(_USUAL_UNITS[kind])
    return np.asarray(given.to(_USUAL_UNITS["flam"], 1.0, u.spectral_density(wavelength * u.AA)))


def to_flux_per_wavelength(
    wavelength: Array, flux: Array, error: Array | None, unit: str
) -> tuple[Array, Array | None]:
    """A flux of another kind, and its 1σ, in erg/s/cm²/Å."""
    kind = flux_kind(unit)
    if kind == "mag":
        raise InputError(
            "its flux is in magnitudes, which may be per frequency or per wavelength; "
            "set SPECTRA_FLUX_UNIT = 'ABmag', or 'STmag'"
        )
    if kind == "log":
        raise InputError("its flux is a logarithm; save the flux itself")
    if kind in {"ABmag", "STmag"}:
        # 0 and 99 stand for no measurement.
        magnitudes = np.where((flux == 0) | (np.abs(flux) >= 90), np.nan, flux)
        flux = 10 ** (-0.4 * (magnitudes + (48.6 if kind == "ABmag" else 21.1)))
        error = None if error is None else 0.4 * np.log(10) * flux * error
        unit, kind = "", "fnu" if kind == "ABmag" else "flam"
    factor = _per_wavelength(wavelength, unit, kind or "flam")
    return flux * factor, None if error is None else error * factor


def in_unit_of_flux(
    error: Array, kind: ErrorKind | None, *, unit: str, flux: Array, flux_unit: str, wavelength: Array
) -> tuple[Array, ErrorKind | None]:
    """An error column that has a unit of its own, in that of the flux; and what kind of error that unit makes it.

    `kind` is what the column's name says. A variance that merely repeats the flux's unit stays a variance.
    """
    if unit.strip().lower() in {"%", "percent"} and kind in {None, "sigma"}:
        return error * np.abs(flux) / 100, "sigma"
    if not unit or unit == flux_unit or (ours := _parsed(unit)) is None or (theirs := _parsed(flux_unit)) is None:
        return error, kind
    for reading, power in _POWERS.items():
        if kind in {None, "sigma", reading} and ours.is_equivalent(theirs**power):
            return error * ours.to(theirs**power), reading
    own_kind, other_kind = flux_kind(unit) or "", flux_kind(flux_unit) or ""
    if kind in {None, "sigma"} and own_kind != other_kind and {own_kind, other_kind} <= _USUAL_UNITS.keys():
        ratio = _per_wavelength(wavelength, unit, own_kind) / _per_wavelength(wavelength, flux_unit, other_kind)
        return error * ratio, "sigma"
    return error, kind
