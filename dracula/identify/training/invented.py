"""Simulated spectra of the types whose real ones are too few to show their variety.

Each function takes rest wavelengths in Å, and gives flux on any scale.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dracula.core.arrays import Array
from dracula.data.transient_types import FEATURELESS, UNKNOWN
from dracula.data.units import LIGHT_SPEED
from dracula.identify.grid import GRID

Generator = np.random.Generator
# Each line's usual strength beside the strongest.
_NEBULAR = {3727: 0.5, 4340: 0.1, 4861: 0.25, 4959: 0.1, 5007: 0.3, 6548: 0.1, 6583: 0.3, 6716: 0.2, 6731: 0.15}
_STELLAR = {3934: 0.45, 3969: 0.4, 4102: 0.15, 4304: 0.25, 4861: 0.15, 5175: 0.25, 5893: 0.25, 8542: 0.12}
_BALMER = {6563: 1.0, 4861: 0.6, 4340: 0.45, 4102: 0.35, 3970: 0.3, 3889: 0.25, 3835: 0.15}
_NEUTRAL_HELIUM = {3889: 0.6, 4026: 0.6, 4388: 0.5, 4471: 1.0, 4713: 0.3, 4922: 0.6, 5016: 0.4, 5876: 0.9, 6678: 0.5}
_BOWEN = {4640: 1.0, 4100: 0.6, 3760: 0.3}
_DEPTHS_OF_DA = {6563: 0.7, 4861: 1.0, 4340: 1.0, 4102: 0.95, 3970: 0.8, 3889: 0.55, 3835: 0.25}
_QUASAR = {1216: 3.0, 1400: 0.4, 1549: 1.5, 1909: 0.7, 2799: 0.8, 4341: 0.3, 4862: 0.9}


def _lines(rng: Generator, rest: Array, strengths: Mapping[int, float], velocity: float, scatter: float = 0.3) -> Array:
    """Gaussians whose σ is this `velocity` (km/s). Their strengths have a `scatter` in ln."""
    offsets = np.log(rest / np.array(list(strengths))[:, None]) * (LIGHT_SPEED / velocity)
    sizes = np.array(list(strengths.values())) * rng.lognormal(0, scatter, len(strengths))
    return np.asarray(sizes @ np.exp(-0.5 * np.minimum(offsets**2, 50)))


def _blackbody(rest: Array, kelvin: float) -> Array:
    flux = (rest / 5000) ** -5 / np.expm1(1.4388e8 / kelvin / rest)
    return np.asarray(flux / np.median(flux))


def _between(rng: Generator, low: float, high: float) -> float:
    """Evenly in the logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def noise(rng: Generator, rest: Array) -> Array:
    """Pure noise, over a flat continuum or over none."""
    return np.asarray((rng.random() > 0.3) + 10 ** rng.uniform(-1.6, 0.4) * rng.standard_normal(len(rest)))


def nebular_lines(rng: Generator, rest: Array) -> Array:
    """A star-forming galaxy's narrow lines, over its continuum."""
    velocity = LIGHT_SPEED * GRID.step * rng.uniform(0.4, 1.1)
    lines = _lines(rng, rest, {6563: 1}, velocity) + _lines(rng, rest, _NEBULAR, velocity, 0.6)
    return np.asarray(_between(rng, 0.1, 10) * lines)


def featureless(rng: Generator, rest: Array) -> Array:
    return _blackbody(rest, _between(rng, 8500, 50_000))


def tidal_disruption(rng: Generator, rest: Array) -> Array:
    """A hot continuum with very broad lines of hydrogen, of ionised helium, or of both."""
    velocity, kind, rest = _between(rng, 2000, 9000), rng.random(), rest * (1 + rng.normal(0.001, 0.003))
    hydrogen = _lines(rng, rest, {6563: 1.0, 4861: 0.3, 4340: 0.1, 5876: 0.15}, velocity, 0.4)
    helium = _lines(rng, rest, {4686: 0.6}, velocity * rng.uniform(0.8, 1.5), 0.5)
    helium += rng.random() * (rng.random() < 0.6) * 0.4 * _lines(rng, rest, _BOWEN, 0.8 * velocity)
    lines = hydrogen * (kind > 0.12) + helium * (kind < 0.72)
    return np.asarray(_blackbody(rest, _between(rng, 13_000, 50_000)) * (1 + _between(rng, 0.15, 0.9) * lines))


def cataclysmic_variable(rng: Generator, rest: Array) -> Array:
    """An accretion disc: lines in emission in quiescence, and shallow troughs with bright cores in outburst."""
    velocity, in_outburst = _between(rng, 300, 1100), rng.random() < 0.45
    emission = _lines(rng, rest, _BALMER, velocity, 0.2) + 0.15 * _lines(rng, rest, _NEUTRAL_HELIUM, velocity)
    emission += _between(rng, 0.02, 0.5) * _lines(rng, rest, {4686: 1}, velocity)
    if not in_outburst:
        return np.asarray((rest / 5000) ** rng.uniform(-2.2, 0) * (1 + _between(rng, 0.4, 6) * emission))
    troughs = _lines(rng, rest, _DEPTHS_OF_DA | {6563: 0.3, 4471: 0.25}, _between(rng, 900, 2000), 0.15)
    lines = _between(rng, 0.02, 0.3) * emission - rng.uniform(0.05, 0.25) * troughs
    return np.asarray((rest / 5000) ** rng.uniform(-3, -1.8) * (1 + lines))


def white_dwarf(rng: Generator, rest: Array) -> Array:
    """Of type DA, whose Balmer lines have wide Lorentzian wings; or, less often, DB."""
    kelvin, is_da = _between(rng, 7500, 50_000), rng.random() < 0.85
    strength = np.exp(-0.5 * (np.log(kelvin / 14_000) / (0.4 if kelvin < 14_000 else 0.8)) ** 2)
    width = (8 + 32 * strength if is_da else 9) * rng.lognormal(0, 0.25)
    depths = _DEPTHS_OF_DA if is_da else _NEUTRAL_HELIUM
    offsets = (rest - np.array(list(depths))[:, None]) / (width * np.array(list(depths.values()))[:, None] ** 0.5)
    opacity = np.array(list(depths.values())) @ (0.8 / (1 + offsets**2) + 0.3 / (1 + (6 * offsets) ** 2))
    depth = (0.2 + 0.7 * strength if is_da else 0.4) * rng.lognormal(0, 0.15)
    return np.asarray(_blackbody(rest, kelvin if is_da else max(kelvin, 14_000)) * np.exp(-depth * opacity))


def out_of_distribution(rng: Generator, rest: Array) -> Array:
    """Broad features that belong to nothing, or fringes."""
    if rng.random() < 0.75:
        smooth = gaussian_filter1d(rng.standard_normal(len(rest)), _between(rng, 0.0025, 0.02) * len(rest))
        return np.asarray(np.exp(rng.uniform(0.15, 0.6) * smooth / smooth.std()))
    return np.asarray(1 + rng.uniform(0.15, 0.8) * np.sin(rest / rng.uniform(20, 150) + 7 * rng.random()))


def distant_quasar(rng: Generator, rest: Array) -> Array:
    """One whose Hα has left the optical: for a typer that has no real ones to learn from."""
    shifted = rest / (1 + rng.uniform(0.6, 3.5))
    lines = _lines(rng, shifted, _QUASAR, rng.uniform(1200, 3600), 0.4)
    return np.asarray((rest / 5000) ** -1.5 * (1 + lines) * np.where(shifted < 1200, 0.6, 1))


SIMULATIONS: dict[str, tuple[Callable[[Generator, Array], Array], float]] = {
    "noise": (noise, 0),
    FEATURELESS: (featureless, 0),
    "TDE": (tidal_disruption, 0),
    "CV": (cataclysmic_variable, 0),
    "WD": (white_dwarf, 0.5),
    UNKNOWN: (out_of_distribution, 0.75),
}
"""By type: how one is made, and the share of its real spectra that are replaced by such when they are drawn."""


def plain_hosts(margin: int) -> Array:
    """Smooth galaxies at rest, from blue to red, with a 4000 Å break and the main lines, to stand in for real ones."""
    rest = GRID.wavelength[0] * np.exp(GRID.step * np.arange(-margin, GRID.n_bins))
    absorbed = _lines(np.random.default_rng(0), rest, _STELLAR, 600, 0)
    blue_side = 1 / (1 + np.exp((rest - 3980) / 30))
    hosts = [
        (1 - 0.55 * age * blue_side) * (1 - (0.3 + 0.7 * age) * absorbed) * (rest / 5500) ** (-1.5 + 1.7 * age)
        for age in np.linspace(0, 1, 6)
    ]
    return np.array([one / one[margin:].mean() for one in hosts], np.float32)
