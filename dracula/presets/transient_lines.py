"""What is measured of each type of transient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dracula.core.arrays import Array
from dracula.data.lines import VACUUM_WAVELENGTH
from dracula.data.rows import by_line
from dracula.data.transient_types import group_of, standard_name
from dracula.data.units import LIGHT_SPEED
from dracula.presets.pixels import NO_CONTINUUM, NOT_COVERED, Estimate, RestPixels
from dracula.presets.troughs import AbsorptionLine

NO_LINE = "no such line"
UNRESOLVED = "not resolved: under 1.5 pixels"
_FWHM = 2.355
"""Of a Gaussian, in units of its σ."""
_LEAST_SIGMAS = 5.0
_CORE_WIDTHS = np.geomspace(60, 4000, 24)
_WING_WIDTHS = np.geomspace(3500, 12000, 4)
_BROAD_WIDTHS = np.geomspace(2000, 30000, 24)
"""Those that are tried, as FWHM in km/s."""
_LEAST_SHARE = 0.04
"""Of a width, for its error, since no real line is a Gaussian."""


LATEST_SILICON = 15.0
"""Days from maximum light. Later, the trough is a blend with iron."""
_LATEST_TROUGH = 130.0
"""Days from maximum light. The lines are then in emission."""


def _pixels_around(pixels: RestPixels, line: str, reach: float) -> tuple[Array, RestPixels] | None:
    """The pixels within `reach` km/s, and their velocities."""
    rest = VACUUM_WAVELENGTH[line]
    low, high = rest * np.exp(np.array([-reach, reach]) / LIGHT_SPEED)
    near = pixels.with_noise.within(low, high)
    return (
        (LIGHT_SPEED * np.log(near.wavelength / rest), near)
        if len(near.flux) > 12 and pixels.covers(low, high, 0.7)
        else None
    )


def _best_width(near: RestPixels, widths: Array, offsets: Array, backgrounds: Array) -> Estimate:
    """A Gaussian of each of some `widths`, at each set of `offsets` (centres, pixels) from its centre in km/s, over
    each of some `backgrounds` (trials, pixels, terms). All but the width is then fitted away.
    """
    flux = near.flux / near.sigma
    bases = np.linalg.qr(backgrounds / near.sigma[:, None])[0]
    profiles = np.exp(-0.5 * np.minimum((_FWHM * offsets / widths[:, None, None]) ** 2, 60)) / near.sigma
    profiles = profiles.reshape(-1, len(flux))
    shares = flux @ bases
    along = profiles @ bases
    overlaps = profiles @ flux - (along @ shares[:, :, None])[:, :, 0]
    gains = overlaps.clip(0) ** 2 / ((profiles**2).sum(axis=1) - (along**2).sum(axis=2) + 1e-9)
    left = flux @ flux - (shares**2).sum(axis=1)
    misfits = (left[:, None] - gains).reshape(len(bases), len(widths), -1).min(axis=(0, 2))
    best = int(misfits.argmin())
    scale = max(misfits.min() / (len(flux) - 6), 1)
    if (left.min() - misfits[best]) / scale < _LEAST_SIGMAS**2 or best == len(widths) - 1:
        return NO_LINE
    if best == 0 or widths[best] < 1.5 * near.step:
        return UNRESOLVED
    before, least, after = misfits[best - 1 : best + 2]
    bend = max(before + after - 2 * least, 1e-9)
    step = np.log(widths[1] / widths[0])
    width = widths[best] * np.exp(step * (before - after) / (2 * bend))
    return round(float(width), -1), round(float(width * np.hypot(step * np.sqrt(2 * scale / bend), _LEAST_SHARE)), -1)


def narrow_width(pixels: RestPixels, line: str) -> Estimate:
    """The FWHM in km/s of a Gaussian core over a broad one. The spectrograph's own width is in it."""
    if not (found := _pixels_around(pixels, line, 7000)):
        return NOT_COVERED
    velocities, near = found
    # A redshift that was fitted may be off, so the core is looked for.
    peak = velocities[np.where(np.abs(velocities) < 1500, np.convolve(near.flux, [1, 2, 1], "same"), -np.inf).argmax()]
    offsets = velocities - peak - near.step * np.linspace(-1, 1, 7)[:, None]
    wings = np.exp(-0.5 * (_FWHM * (velocities - peak) / _WING_WIDTHS[:, None]) ** 2)
    terms = np.broadcast_arrays(1.0, velocities / 7000, wings, wings * (velocities - peak) / 7000)
    return _best_width(near, _CORE_WIDTHS, offsets, np.stack(terms, axis=2))


def broad_width(pixels: RestPixels, line: str) -> Estimate:
    """The FWHM in km/s of one Gaussian over a straight continuum."""
    if not (found := _pixels_around(pixels, line, 25000)):
        return NOT_COVERED
    velocities, near = found
    offsets = velocities - np.linspace(-4000, 4000, 9)[:, None]
    estimate = _best_width(near, _BROAD_WIDTHS, offsets, np.vander(velocities / 25000, 2)[None])
    return NO_LINE if estimate == UNRESOLVED else estimate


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
    continuum = (1 - share) * blue + share * red
    its_error = np.hypot((1 - share) * blue_error, share * red_error)
    if continuum < 3 * its_error:
        return NO_CONTINUUM
    per_flux = (line[1] - line[0]) / continuum
    return per_flux * (inside - continuum), per_flux * np.hypot(error, its_error * inside / continuum)


def fit_lines(spectra: Sequence[RestPixels], keys: Sequence[str] = (*LINES, "h_alpha")) -> list[dict[str, Estimate]]:
    """Every measurement, whatever the type. `keys_for` says which of them hold."""
    return by_line(
        {key: LINES[key].measure(spectra) if key in LINES else list(map(_hydrogen_emission, spectra)) for key in keys}
    )
