"""Wavelengths to Å and flux to flux per wavelength, once, as a file is read."""

import re
from functools import lru_cache

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError

LIGHT_SPEED = 299792.458
"""km/s"""

_SPELLINGS = {
    "Angstrom": r"a|aa|å|ang|angs|[aå]ngstr(o|ö|oe)ms?|0\.1 ?nm",
    "nm": r"nm|nanomet(er|re)s?",
    "um": r"um|[µμ]m|mum|microns?|micromet(er|re)s?",
    "m": r"m|met(er|re)s?",
    "log10": r"log10|log|loglam",
}
_IN_ANGSTROM = {"Angstrom": 1.0, "nm": 10.0, "um": 1e4, "m": 1e10}
# The ranges in which observers write each unit.
_CUSTOMARY = {
    "Angstrom": (850.0, 3e5),
    "nm": (90.0, 2600.0),
    "um": (0.09, 40.0),
    "m": (9e-9, 4e-5),
    "log10": (3.4, 4.1),
}
# The first that a unit matches is its kind.
_FLUX_KINDS = {
    "ABmag": r"\bab[-_ ]?mag|mag\w* ?[(_ ]?ab\b|^ab$",
    "STmag": r"\bst[-_ ]?mag|mag\w* ?[(_ ]?st\b|^st$",
    "mag": r"\bmag(s|nitudes?)?\b",
    "log": r"^(log|dex)",
    "nufnu": r"^(nu|lam|lambda) ?\*? ?f_?(nu|lam)",
    "photnu": r"photnu|\bph(otons?)?\b.*hz",
    "fnu": r"jy\b|jansky|hz|f_?nu\b|ν|magg(y|ies)",
    "photlam": r"photlam|\bph(otons?)?\b.*cm",
    "flam": r"erg|f_?lam|\bw(atts?)?\b|counts?|adu",
}
_JANSKY = {"": 1e-23, "M": 1e-17, "k": 1e-20, "m": 1e-26, "u": 1e-29, "µ": 1e-29, "μ": 1e-29, "n": 1e-32}
_PHOTON_ENERGY = 1.98644586e-8
"""hc, in erg Å."""


def without_latex(unit: str) -> str:
    """A unit such as `$\\mu$Jy` or `\\AA` in plain letters."""
    if "\\" not in unit and "$" not in unit:
        return unit.strip()
    plain = re.sub(r"\\(mathring ?\{?A\}?|AA|overset\{\\circ\}\{A\})", "Angstrom", unit)
    plain = re.sub(r"\\(mathrm|rm|text|mbox)\s*|[${}]", "", plain)
    return re.sub(r"\\[,; ]|~|\\", " ", re.sub(r"\\(up)?mu\s*", "u", plain)).strip()


@lru_cache
def wavelength_unit(spelling: str) -> str | None:
    """The usual name of a wavelength unit, or None if this is not one."""
    plain = without_latex(spelling).strip(" '\"[]()").lower()
    return next((unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, plain)), None)


def is_spectral(unit: str) -> bool:
    """Whether this is a unit of wavelength, frequency or energy."""
    try:
        to_angstrom(np.ones(1), unit)
    except InputError:
        return False
    return True


def unit_from_range(low: float, high: float) -> str:
    """The one unit in which an observer would write this range."""
    readings = [unit for unit, (least, most) in _CUSTOMARY.items() if least <= low and high <= most]
    if len(readings) == 1:
        return readings[0]
    doubt = f"may be {' or '.join(readings)}" if readings else "fit none of Å, nm and µm"
    advice = f" = {readings[0]!r}, or the other" if readings else ", or SPECTRA_COLUMNS if another column has them"
    raise InputError(f"the wavelengths ({low:g} to {high:g}) {doubt}; set SPECTRA_WAVELENGTH_UNIT{advice}")


def to_angstrom(values: Array, unit: str) -> Array:
    """A spectral axis in Å. Frequencies and energies are converted too."""
    known = wavelength_unit(unit)
    if known == "log10":
        return np.asarray(10.0**values)
    if known:
        return values * _IN_ANGSTROM[known]
    import astropy.units as u

    try:
        return np.asarray(u.Quantity(values, unit).to_value(u.AA, u.spectral()))
    except (ValueError, TypeError):
        raise InputError(
            f"{unit!r} is not one unit of wavelength; set it, as in SPECTRA_WAVELENGTH_UNIT = 'Angstrom'"
        ) from None


@lru_cache
def flux_kind(unit: str) -> str | None:
    """What a flux in this unit is, as a key of _FLUX_KINDS; None if the unit says nothing of that."""
    plain = without_latex(unit).lower()
    return next((kind for kind, pattern in _FLUX_KINDS.items() if re.search(pattern, plain)), None)


def _janskys(unit: str) -> float | None:
    """The unit in erg/s/cm²/Hz, if it is a multiple of the jansky. In capitals, MJY is the usual mJy."""
    match = re.search(r"(?<![A-Za-z])([Mkmuµμn]?)Jy", re.sub(r"[MU]?JY|jy", lambda m: m[0][:-2].lower() + "Jy", unit))
    return _JANSKY[match[1]] if match else None


def ratio(unit: str, other: str) -> float:
    """How many of the other unit make one of this: for errors in mJy beside a flux in Jy. 1 if it cannot be told."""
    ours, theirs = _janskys(unit), _janskys(other)
    return ours / theirs if ours and theirs else 1.0


def to_flux_per_wavelength(
    wavelength: Array, flux: Array, error: Array | None, unit: str
) -> tuple[Array, Array | None]:
    """A flux of another kind, and its 1σ, as energy per Å. Jansky and magnitudes become erg/s/cm²/Å."""
    kind, per_frequency = flux_kind(unit), LIGHT_SPEED * 1e13 / wavelength**2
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
    factor = per_frequency * (_janskys(without_latex(unit)) or 1) if kind in {"ABmag", "fnu", "photnu"} else 1.0
    if kind in {"nufnu", "photlam", "photnu"}:
        factor = factor * (1 if kind == "nufnu" else _PHOTON_ENERGY) / wavelength
    return flux * factor, None if error is None else error * factor


def _refractive_index(vacuum: Array) -> Array:
    """Of standard air (Ciddor 1996). Below 2000 Å wavelengths are always quoted in vacuum."""
    wavenumber2 = (1e4 / np.maximum(vacuum, 2000.0)) ** 2
    index = 1 + 5.792105e-2 / (238.0185 - wavenumber2) + 1.67917e-3 / (57.362 - wavenumber2)
    # Eased in over 10 Å, so that ascending wavelengths stay ascending.
    return np.asarray(1 + (index - 1) * np.clip((vacuum - 1990.0) / 10.0, 0, 1))


def convert_medium(wavelength: Array, given: str | None, wanted: str) -> Array:
    """Wavelengths in Å from air to vacuum or back; unchanged where the medium is not known."""
    if given is None or given == wanted:
        return wavelength
    if wanted == "air":
        return wavelength / _refractive_index(wavelength)
    return wavelength * _refractive_index(wavelength * _refractive_index(wavelength))


def blueshifted(rest: float | Array, velocity: float | Array) -> Array:
    """Where a line absorbs (Å) in gas that approaches at `velocity` km/s."""
    beta = np.asarray(velocity) / LIGHT_SPEED
    return np.asarray(rest * np.sqrt((1 - beta) / (1 + beta)))
