"""Simulated spectra of what is no supernova, on the typer's grid. Real ones are too few to show their variety."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dracula.core.arrays import Array
from dracula.identify.grid import GRID

_QUASAR_LINES = {1216: 3.0, 1400: 0.4, 1549: 1.5, 1909: 0.7, 2799: 0.8, 4341: 0.3, 4862: 0.9}
# Their usual strengths beside Hα.
_NEBULAR_LINES = {3727: 0.5, 4340: 0.1, 4861: 0.25, 4959: 0.1, 5007: 0.3, 6548: 0.1, 6583: 0.3, 6716: 0.2, 6731: 0.15}
_STELLAR_LINES = {3934: 0.45, 3969: 0.4, 4102: 0.15, 4304: 0.25, 4861: 0.15, 5175: 0.25, 5893: 0.25, 8542: 0.12}


def _line(wavelength: Array, centre: float, width: float) -> Array:
    return np.asarray(np.exp(-0.5 * (np.log(wavelength / centre) / width) ** 2))


def noise(rng: np.random.Generator) -> Array:
    """(bins,) Pure noise, over a flat continuum or over none."""
    return np.asarray((rng.random() > 0.3) + 10 ** rng.uniform(-1.6, 0.4) * rng.standard_normal(GRID.n_bins))


def nebular_lines(rng: np.random.Generator, shift: float) -> Array:
    """A star-forming galaxy's narrow lines over its continuum, at a redshift in bins."""
    rest, width = GRID.wavelength * np.exp(-GRID.step * shift), GRID.step * rng.uniform(0.4, 1.1)
    others = sum(size * rng.lognormal(0, 0.6) * _line(rest, centre, width) for centre, size in _NEBULAR_LINES.items())
    return np.asarray(10 ** rng.uniform(-1, 1) * (_line(rest, 6563, width) + others))


def out_of_distribution(rng: np.random.Generator) -> Array:
    """(bins,) Broad features that belong to nothing, fringes, or a quasar whose Hα has left the optical."""
    if (draw := rng.random()) < 0.5:
        smooth = gaussian_filter1d(rng.standard_normal(GRID.n_bins), 10 ** rng.uniform(0.4, 1.3))
        return np.asarray(np.exp(rng.uniform(0.15, 0.6) * smooth / smooth.std()))
    if draw < 0.65:
        return np.asarray(
            1 + rng.uniform(0.15, 0.8) * np.sin(GRID.wavelength / rng.uniform(20, 150) + 7 * rng.random())
        )
    rest, width = GRID.wavelength / (1 + rng.uniform(0.6, 3.5)), rng.uniform(0.004, 0.012)
    lines = sum(size * rng.lognormal(0, 0.4) * _line(rest, centre, width) for centre, size in _QUASAR_LINES.items())
    return np.asarray((GRID.wavelength / 5000) ** -1.5 * (1 + lines) * np.where(rest < 1200, 0.6, 1))


def galaxies(rng: np.random.Generator, templates: Array, stars: Array, count: int) -> Array:
    """Templates, most with the lines of a few stars in place of their own: else their flaws would mark a galaxy.

    The templates (rows, bins) are at rest, and end with the typer's grid; the stars (rows, GRID.n_bins) are on it.
    """
    own_lines, continua, _ = GRID.split(templates[:, -GRID.n_bins :])
    star_lines, star_continua, covered = GRID.split(stars)
    # Cool giants give most of a galaxy's light.
    redness = (
        star_continua[:, GRID.wavelength.searchsorted(6800)] / star_continua[:, GRID.wavelength.searchsorted(4200)]
    )
    chances = np.minimum(redness.astype(float), 2.5) ** 3
    made = templates[(chosen := rng.integers(len(templates), size=count))]
    for row, template in enumerate(chosen[: count * 3 // 4]):
        few = rng.choice(len(stars), 6, p=chances / chances.sum())
        lines = gaussian_filter1d(star_lines[few].sum(axis=0) / np.maximum(covered[few].sum(axis=0), 1), 0.6)
        share = np.minimum(rng.uniform(0.3, 1.3), 1) * covered[few].any(axis=0)
        mixed = share * rng.uniform(0.6, 1.3) * lines + (1 - share) * rng.uniform(0.6, 1) * own_lines[template]
        made[row, -GRID.n_bins :] = continua[template] * (1 + mixed)
    return np.asarray(made)


def plain_hosts(margin: int) -> Array:
    """Smooth galaxies at rest, from blue to red, with a 4000 Å break and the main lines: for want of templates."""
    rest = GRID.wavelength[0] * np.exp(GRID.step * np.arange(-margin, GRID.n_bins))
    absorbed = sum(depth * _line(rest, centre, 0.002) for centre, depth in _STELLAR_LINES.items())
    blue_side = 1 / (1 + np.exp((rest - 3980) / 30))
    hosts = [
        (1 - 0.55 * age * blue_side) * (1 - (0.3 + 0.7 * age) * absorbed) * (rest / 5500) ** (-1.5 + 1.7 * age)
        for age in np.linspace(0, 1, 6)
    ]
    return np.array([one / one[margin:].mean() for one in hosts], np.float32)
