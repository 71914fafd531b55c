"""What is measured of each type of transient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dracula.data.rows import by_line
from dracula.data.transient_types import group_of, standard_name
from dracula.presets.emission_widths import broad_width, narrow_width
from dracula.presets.pixels import NO_CONTINUUM, NOT_COVERED, Estimate, RestPixels
from dracula.presets.troughs import AbsorptionLine

LATEST_SILICON = 15.0
"""Days from maximum light. Later, the trough is a blend with iron."""
_LATEST_TROUGH = 130.0
"""Days from maximum light. The lines are then in emission."""


@dataclass(frozen=True)
class TransientLine:
    """A velocity in km/s that is read off one line."""

    name: str
    line: str
    """Its name in the table of lines."""
    measure: Callable[[Sequence[RestPixels]], list[Estimate]]
    is_width: bool = False
    """If not, it is the blueshift of a trough."""


def _trough(line: AbsorptionLine) -> TransientLine:
    return TransientLine(line.name, line.name, line.measure)


def _width(adjective: str, line: str, measure: Callable[[RestPixels, str], Estimate]) -> TransientLine:
    return TransientLine(
        f"{adjective} {line} FWHM", line, lambda spectra: [measure(one, line) for one in spectra], True
    )


LINES = {
    "si_velocity": _trough(AbsorptionLine("Si II 6355", (2000, 26000), 950)),
    "fe_velocity": _trough(AbsorptionLine("Fe II 5169", (1000, 12000), 700, has_bluer_neighbours=True)),
    "h_alpha_velocity": _trough(AbsorptionLine("Hα", (2000, 20000), 1000, has_bluer_neighbours=True)),
    "he_velocity": _trough(AbsorptionLine("He I 5876", (3000, 20000), 1200)),
    "o_velocity": _trough(AbsorptionLine("O I 7774", (3000, 22000), 1400)),
    "narrow_width": _width("narrow", "Hα", narrow_width),
    "he_width": _width("narrow", "He I 5876", narrow_width),
    "broad_width": _width("broad", "Hα", broad_width),
}
"""By their names in the tables."""
# For a type, or else for its group, the main one first. In a type Ic the trough at He I 5876 is sodium's.
_KEYS = {
    "Ia": ("si_velocity",),
    "Ia-CSM": ("narrow_width", "h_alpha"),
    "II": ("fe_velocity", "h_alpha_velocity", "h_alpha"),
    "IIn": ("narrow_width", "h_alpha"),
    "stripped": ("he_velocity", "o_velocity"),
    "IIb": ("he_velocity", "h_alpha_velocity", "o_velocity", "h_alpha"),
    "Ic": ("o_velocity",),
    "Ic-BL": ("o_velocity",),
    "Ibn": ("he_width",),
    "SLSN-I": ("o_velocity",),
    "SLSN-II": ("narrow_width", "h_alpha"),
    "TDE": ("broad_width", "h_alpha"),
}


@cache
def _keys_of(label: str) -> tuple[str, ...]:
    return _KEYS.get(standard_name(label), _KEYS.get(group_of(label), ()))


def keys_for(label: str, phase: float) -> tuple[str, ...]:
    """The measurements that mean something for a type, at a phase in days that may be NaN. The main one is first."""
    latest = {key: _LATEST_TROUGH for key, line in LINES.items() if not line.is_width} | {"si_velocity": LATEST_SILICON}
    return tuple(key for key in _keys_of(label) if not phase > latest.get(key, np.inf))


def _hydrogen_emission(pixels: RestPixels) -> Estimate:
    """The equivalent width of Hα in Å, against a straight continuum between two bands."""
    line, *sides = bands = (6450, 6700), (6000, 6080), (6850, 6950)
    if not all(pixels.covers(*band) for band in bands):
        return NOT_COVERED
    (inside, error), (blue, blue_error), (red, red_error) = (pixels.with_noise.mean(*band) for band in bands)
    share = (sum(line) - sum(sides[0])) / (sum(sides[1]) - sum(sides[0]))
    continuum, its_error = (1 - share) * blue + share * red, np.hypot((1 - share) * blue_error, share * red_error)
    if continuum < 3 * its_error:
        return NO_CONTINUUM
    per_flux = (line[1] - line[0]) / continuum
    return per_flux * (inside - continuum), per_flux * np.hypot(error, its_error * inside / continuum)


def fit_lines(spectra: Sequence[RestPixels], keys: Sequence[str] = (*LINES, "h_alpha")) -> list[dict[str, Estimate]]:
    """Every measurement, whatever the type. `keys_for` says which of them hold."""
    return by_line(
        {key: LINES[key].measure(spectra) if key in LINES else list(map(_hydrogen_emission, spectra)) for key in keys}
    )
