"""The starlight under a galaxy's emission lines. scripts/train_starlight.py learns its shapes."""

from functools import cache
from pathlib import Path

import numpy as np

from dracula.core.arrays import Array
from dracula.data.lines import BALMER, wavelengths_of
from dracula.presets.pixels import RestPixels

SHIPPED = Path(__file__).with_name("starlight.npz")
SMOOTH_OVER = 0.04
"""The width in ln λ of the running mean that takes up dust and the flux calibration."""
_MISMATCH = 0.015
"""What the shapes miss in a galaxy with no noise, as a share of its flux."""
_LINE_REACH = 0.0017
"""In ln λ: 500 km/s on each side of an emission line are left out of the fit."""
_EMISSION = np.sort(
    wavelengths_of(
        *(*BALMER, "Hδ", "Hε", "Hζ", "He I 5876", "He I 6678", "Na I 5890", "Na I 5896", "[N I] 5199"),
        *(
            "[O II] 3726",
            "[O II] 3729",
            "[Ne III] 3869",
            "[Ne III] 3967",
            "[O III] 4363",
            "[O III] 4959",
            "[O III] 5007",
        ),
        *("[O I] 6300", "[O I] 6364", "[N II] 6548", "[N II] 6583", "[S II] 6716", "[S II] 6731"),
    )
)
"""In Å, in vacuum. Sodium is among them, since gas absorbs there too."""


@cache
def _shapes() -> tuple[Array, Array]:
    """The ln λ of a grid, and on it (1 + components, grid) the mean and the components, of flux over its continuum."""
    with np.load(SHIPPED) as stored:
        return np.log(stored["wavelength"]), stored["shapes"].astype(float)


def is_free_of_lines(wavelength: Array) -> Array:
    """True for each pixel (Å, in vacuum) that no narrow emission line reaches."""
    edges = np.log(_EMISSION)[:, None] + [-_LINE_REACH, _LINE_REACH]
    started, ended = (np.searchsorted(side, np.log(wavelength)) for side in edges.T)
    return np.asarray(started == ended)


def smooth_ratio(wavelength: Array, flux: Array, model: Array, weights: Array) -> Array:
    """What `model` must be multiplied by to follow the flux, by least squares in a running window."""
    logarithm = np.log(wavelength)
    first, last = (np.searchsorted(logarithm, logarithm + side * SMOOTH_OVER / 2) for side in (-1, 1))
    totals = np.zeros((2, len(flux) + 1))
    np.cumsum([weights * model * flux, weights * model**2], axis=1, out=totals[:, 1:])
    top, bottom = totals[:, last] - totals[:, first]
    return np.asarray(top / np.maximum(bottom, 1e-12 * totals[1, -1] + 1e-300))


def starlight(pixels: RestPixels) -> tuple[Array, Array]:
    """At each pixel: the starlight with its absorption lines, and its smooth level, which widths are measured by."""
    grid, shapes = _shapes()
    wavelength, flux = pixels.wavelength, pixels.flux
    place = ((np.log(wavelength) - grid[0]) / (grid[1] - grid[0])).clip(0, len(grid) - 1.001)
    before = place.astype(int)
    shapes = shapes[:, before] + (place - before) * (shapes[:, before + 1] - shapes[:, before])
    mean, components = shapes[0], shapes[1:]
    weights = is_free_of_lines(wavelength) / (pixels.sigma**2 + _MISMATCH**2)
    model, level = mean, smooth_ratio(wavelength, flux, mean, weights)
    for _ in range(2):
        # A broad line or a bad pixel must not lift the level.
        used = weights / np.maximum((flux - level * model) ** 2 * weights / 9, 1)
        weighted = components * (used * level)
        normal = (weighted * level) @ components.T + np.eye(len(components))
        model = mean + np.linalg.solve(normal, weighted @ (flux - level * mean)) @ components
        level = smooth_ratio(wavelength, flux, model, used)
    return level * model, level
