"""What emission lines stand on: a galaxy's starlight, a power law through bands, or a straight line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from dracula.core.arrays import Array
from dracula.data.lines import NEBULAR, VACUUM_WAVELENGTH, wavelengths_of
from dracula.data.noise import middle
from dracula.measure.pixels import RestPixels, Window
from dracula.measure.quantities import LEAST_SIGMAS, NO_CONTINUUM, NOT_COVERED

Continuum = Callable[[RestPixels, Array, Window], tuple[Array, Array] | str]
"""From a spectrum, the pixels that are fitted, and the Å that a broad line is known to fill: the continuum at those
pixels and its 1σ, or why there is none."""
STARLIGHT = Path(__file__).with_name("starlight.npz")
"""scripts/train_starlight.py learns it."""
SMOOTH_OVER = 0.04
"""The width in ln λ of the running mean that takes up dust and the flux calibration."""
_STARLIGHT_MISMATCH = 0.015
"""What its shapes miss in a galaxy with no noise, as a share of the flux."""
_FINER = 6
"""Pixels take the nearest point of a table that is this many times finer than the stored one."""
_DILUTION = 0.2
"""The 1σ of the share of the light that has no lines."""
_LINE_REACH = 0.0017
"""In ln λ: 500 km/s on each side of an emission line are left out of its fit. So is sodium, which gas absorbs too."""
_LEFT_OUT = np.sort(np.log(wavelengths_of(*NEBULAR, "Na I 5890", "Na I 5896"))) + np.c_[[-_LINE_REACH, _LINE_REACH]]
_BAND_MISMATCH = 0.04
"""How far a band may lie from the power law in a spectrum with no noise, as a share of its flux."""
_ABSORBED_SIGMAS = 2.5
_SILICON = (1370.0, 1415.0)
_SILICON_EMISSION = 1.3
_USUAL_RISE = 1.5
"""Si IV may be all that two troughs leave. Its flux, over that factor for its emission, then stands for the continuum,
as long as that rises to the blue no faster than this power of the wavelength."""


def straight(pixels: RestPixels, near: Array, filled: Window) -> tuple[Array, Array]:
    """Nothing is known of it, so it is fitted with the lines."""
    return np.zeros(near.sum()), np.full(near.sum(), 10 * np.abs(pixels.flux[near]).mean() + 1)


@cache
def _shapes() -> tuple[Array, Array]:
    """The ln λ of a fine grid, and on it (grid, 1 + components) the mean and components of flux over its continuum.

    Its ends, which serve for all beyond them, have no lines.
    """
    with np.load(STARLIGHT) as stored:
        own, (mean, *components) = np.log(stored["wavelength"]), stored["shapes"]
    grid = np.linspace(own[0], own[-1], _FINER * len(own))
    # Light that has no lines, such as a nucleus's, weakens them all.
    shapes = np.array([np.interp(grid, own, one) for one in (mean, *components, _DILUTION * (1 - mean))], np.float32).T
    shapes[[0, -1]] = np.arange(shapes.shape[1]) == 0
    return grid, np.ascontiguousarray(shapes)


def is_free_of_lines(logarithm: Array) -> Array:
    """True for each pixel, given by its ln λ, that no narrow emission line reaches."""
    return np.asarray(_LEFT_OUT[0].searchsorted(logarithm) == _LEFT_OUT[1].searchsorted(logarithm))


def running_ratio(logarithm: Array, flux: Array) -> Callable[[Array, Array], Array]:
    """What a model must be multiplied by to follow the flux, by weighted least squares in a running window."""
    first, last = (logarithm.searchsorted(logarithm + side * SMOOTH_OVER / 2) for side in (-1, 1))

    def ratio(model: Array, weights: Array) -> Array:
        top, bottom = (np.cumulative_sum(weights * model * one, include_initial=True) for one in (flux, model))
        return np.asarray(
            (top[last] - top[first]) / np.maximum(bottom[last] - bottom[first], 1e-12 * bottom[-1] + 1e-99)
        )

    return ratio


def starlight(pixels: RestPixels, near: Array, filled: Window) -> tuple[Array, Array]:
    """With its absorption lines, which the rest of the spectrum predicts."""
    grid, shapes = _shapes()
    logarithm, flux = np.log(pixels.wavelength), pixels.flux
    shapes = shapes.take(np.rint((logarithm - grid[0]) / (grid[1] - grid[0])).astype(int), axis=0, mode="clip")
    mean, components = shapes[:, 0].astype(float), np.ascontiguousarray(shapes[:, 1:].T)
    weights = is_free_of_lines(logarithm) / (pixels.sigma**2 + _STARLIGHT_MISMATCH**2)
    ratio, model = running_ratio(logarithm, flux), mean
    level = ratio(mean, weights)
    for _ in range(2):
        # A broad line or a bad pixel must not lift the level.
        used = weights / np.maximum((flux - level * model) ** 2 * weights / 9, 1)
        root = np.sqrt(used)
        design = components * (root * level).astype(np.float32)
        normal = design @ design.T + np.eye(len(components))
        found = np.linalg.solve(normal, design @ (root * (flux - level * mean)).astype(np.float32))
        model = mean + found.astype(np.float32) @ components
        level = ratio(model, used)
    from_noise = middle(pixels.sigma[near]) * np.sqrt(middle(np.diff(logarithm)) / SMOOTH_OVER)
    return (level * model)[near], np.hypot(2 * _STARLIGHT_MISMATCH * level[near], from_noise)


@dataclass
class PowerLaw:
    """ln flux as a straight line in ln λ."""

    coefficients: Array
    """The intercept at 1 Å, and the slope."""
    covariance: Array
    span: float
    """The ratio of the longest wavelength that it rests on to the shortest."""

    @classmethod
    def through(cls, pixels: RestPixels, bands: Sequence[Window]) -> Self | str:
        """Of the bands (Å) that are covered, bright enough and not in a trough; or the reason why there is none."""
        covered = [pixels.within(*band) for band in bands if pixels.covers(*band)]
        if len(covered) < 2:
            return NOT_COVERED
        centres, flux, error = np.transpose([_clipped_mean(band) for band in covered])
        is_bright = flux > LEAST_SIGMAS * error
        design, logarithm = np.vander(np.log(centres[is_bright]), 2, increasing=True), np.log(flux[is_bright])
        variance = (error[is_bright] / flux[is_bright]) ** 2 + _BAND_MISMATCH**2

        if (is_used := ~_are_absorbed(pixels, design[:, 1], logarithm, variance)).sum() < 2:
            return NO_CONTINUUM if len(is_used) < 2 else "its continuum's bands are absorbed"
        weighted = design[is_used].T / variance[is_used]
        covariance = np.linalg.inv(weighted @ design[is_used])
        return cls(covariance @ weighted @ logarithm[is_used], covariance, float(np.exp(np.ptp(design[is_used, 1]))))

    def at(self, wavelength: Array) -> tuple[Array, Array]:
        """The continuum, and its 1σ."""
        design = np.vander(np.log(wavelength), 2, increasing=True)
        level = np.exp(design @ self.coefficients)
        return level, level * np.sqrt((design @ self.covariance * design).sum(axis=1))


def _are_absorbed(pixels: RestPixels, places: Array, heights: Array, variance: Array) -> Array:
    """Which bands lie in an outflow's trough, to the blue of C IV. They are given as ln λ, ln flux and its variance.

    A trough has two sides. So such a band lies far under the line from the first red band to the highest blue one.
    """
    is_blue = places < np.log(VACUUM_WAVELENGTH["C IV"])
    if is_blue.all() or not is_blue.any():
        return np.zeros(len(places), bool)
    red = np.flatnonzero(~is_blue)
    distances, rises = places[red[0]] - places, heights - heights[red[0]]
    noise = np.sqrt(variance + variance[red[0]])
    slopes = list((rises - noise / 2)[is_blue] / distances[is_blue])
    if pixels.covers(*_SILICON) and (level := middle(pixels.within(*_SILICON).flux)) > 0:
        rise = np.log(level / _SILICON_EMISSION) - heights[red[0]]
        slopes.append(min(rise / (places[red[0]] - np.log(np.mean(_SILICON))), _USUAL_RISE))
    return np.asarray(is_blue & (rises < max(slopes) * distances - _ABSORBED_SIGMAS * noise))


def _clipped_mean(band: RestPixels) -> tuple[float, float, float]:
    """Its wavelength, its flux and the 1σ of that, without what is sharp and far from its median."""
    distance = np.abs(band.flux - middle(band.flux)) / band.sigma
    kept = band[distance <= LEAST_SIGMAS * max(1.48 * middle(distance), 1)]
    return float(kept.wavelength.mean()), *kept.mean(0, np.inf)


@dataclass(frozen=True)
class LocalPowerLaw:
    """Through the nearest band on each side that a broad line leaves clear; or through all, if one is absorbed."""

    blue: tuple[Window, ...]
    red: tuple[Window, ...]
    """In Å, the nearest first."""
    n_blue: int = 1
    """How many of the blue ones are taken. It takes several to tell that one is absorbed."""

    def __call__(self, pixels: RestPixels, near: Array, filled: Window) -> tuple[Array, Array] | str:
        sides = [
            [band for band in side if not filled[0] < np.mean(band) < filled[1] and pixels.covers(*band)]
            for side in (self.blue, self.red)
        ]
        if not all(sides):
            return NOT_COVERED
        law = PowerLaw.through(pixels, sides[0][: self.n_blue] + sides[1][:1])
        law = PowerLaw.through(pixels, sides[0] + sides[1]) if isinstance(law, str) else law
        return law if isinstance(law, str) else law.at(pixels.wavelength[near])
