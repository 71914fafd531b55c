"""Wavelengths: to Å, between air and vacuum, and by the Doppler effect."""

import re
from collections.abc import Iterable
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


def is_customary(unit: str, low: float, high: float) -> bool:
    """Whether an observer would write this range of wavelengths in this unit."""
    least, most = _CUSTOMARY.get(wavelength_unit(unit) or "", (0, np.inf))
    return least <= low and high <= most


def unit_from_range(low: float, high: float) -> str:
    """The one unit in which an observer would write this range."""
    readings = [unit for unit in _CUSTOMARY if is_customary(unit, low, high)]
    if len(readings) == 1:
        return readings[0]
    if readings:
        raise InputError(
            f"the wavelengths ({low:g} to {high:g}) may be {' or '.join(readings)}; {choose_unit(readings)}"
        )
    raise InputError(
        f"the wavelengths ({low:g} to {high:g}) fit none of Å, nm and µm; "
        "set SPECTRA_WAVELENGTH_UNIT, or SPECTRA_COLUMNS if another column has them"
    )


def choose_unit(readings: Iterable[str] = _CUSTOMARY) -> str:
    """Advice that names every possible unit, since an example would be followed, right or wrong."""
    return f"set SPECTRA_WAVELENGTH_UNIT to the right one of {', '.join(map(repr, readings))}"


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
        raise InputError(f"{unit!r} is not a unit of wavelength; {choose_unit()}") from None


def medium_named(text: str) -> str | None:
    """ "air" or "vacuum", if a header's or a catalogue's text says which."""
    return {"air": "air", "vac": "vacuum"}.get(text.strip().lower()[:3])


def _refractive_index(vacuum: Array) -> Array:
    """Of standard air (Ciddor 1996). Below 2000 Å wavelengths are always quoted in vacuum."""
    wavenumber2 = 1e8 / np.maximum(vacuum * vacuum, 2000.0**2)
    excess = 5.792105e-2 / (238.0185 - wavenumber2) + 1.67917e-3 / (57.362 - wavenumber2)
    # Eased in over 10 Å, so that ascending wavelengths stay ascending.
    return np.asarray(1 + excess * np.minimum(np.maximum(vacuum / 10.0 - 199.0, 0), 1))


def convert_medium(wavelength: Array, given: str | None, wanted: str) -> Array:
    """Wavelengths in Å from air to vacuum or back; unchanged where the medium is not known."""
    if given is None or given == wanted:
        return wavelength
    if wanted == "air":
        return wavelength / _refractive_index(wavelength)
    return wavelength * _refractive_index(wavelength * _refractive_index(wavelength))


def velocity_of(observed: float | Array, rest: float) -> Array:
    """The speed in km/s at which gas approaches, if a line (Å) absorbs at `observed`. The inverse of `blueshifted`."""
    ratio = (np.asarray(observed) / rest) ** 2
    return np.asarray(LIGHT_SPEED * (1 - ratio) / (1 + ratio))


def blueshifted(rest: float | Array, velocity: float | Array) -> Array:
    """Where a line absorbs (Å) in gas that approaches at `velocity` km/s."""
    beta = np.asarray(velocity) / LIGHT_SPEED
    return np.asarray(rest * np.sqrt((1 - beta) / (1 + beta)))
