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
_PER_FREQUENCY = re.compile(r"jy\b|jansky|hz|f_?nu\b|ν|maggies", re.IGNORECASE)
_MAGNITUDE = re.compile(r"\bab ?mag|mag ?[(_ ]?ab\b", re.IGNORECASE)
_JANSKY = {"": 1e-23, "m": 1e-26, "u": 1e-29, "µ": 1e-29, "μ": 1e-29, "n": 1e-32}


@lru_cache
def wavelength_unit(spelling: str) -> str | None:
    """The usual name of a wavelength unit, or None if this is not one."""
    plain = spelling.strip(" '\"[]()").lower()
    return next((unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, plain)), None)


def unit_from_range(low: float, high: float) -> str:
    """The one unit in which an observer would write this range."""
    readings = [unit for unit, (least, most) in _CUSTOMARY.items() if least <= low and high <= most]
    if len(readings) == 1:
        return readings[0]
    doubt = f"may be {' or '.join(readings)}" if readings else "fit none of Å, nm and µm"
    raise InputError(f"the wavelengths ({low:g} to {high:g}) {doubt}; set SPECTRA_WAVELENGTH_UNIT")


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
        raise InputError(f"{unit!r} is not a unit of wavelength; set SPECTRA_WAVELENGTH_UNIT") from None


def is_per_wavelength(unit: str) -> bool:
    """Whether flux in this unit needs no conversion."""
    return not (_PER_FREQUENCY.search(unit) or _MAGNITUDE.search(unit))


def to_flux_per_wavelength(
    wavelength: Array, flux: Array, error: Array | None, unit: str
) -> tuple[Array, Array | None]:
    """Flux per frequency or AB magnitudes, and their 1σ, as flux per Å. Jansky become erg/s/cm²/Å."""
    factor = LIGHT_SPEED * 1e13 / wavelength**2
    if _MAGNITUDE.search(unit):
        flux = 10 ** (-0.4 * (flux + 48.6))
        error = None if error is None else 0.4 * np.log(10) * flux * error
    elif jansky := re.search(r"([muµμn]?)Jy", unit):
        factor *= _JANSKY[jansky[1]]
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
