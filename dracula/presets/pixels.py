"""What lines are fitted to: one spectrum's own pixels, in the rest frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dracula.core.arrays import Array
from dracula.data.noise import middle, pixel_noise
from dracula.data.units import LIGHT_SPEED

NOT_COVERED = "not covered"
NO_CONTINUUM = "the continuum is too faint"
Window = tuple[float, float]
Estimate = tuple[float, float] | str
"""A value and its 1σ, or the reason why there is none."""
FEWEST_PIXELS = 10
LEAST_ERROR = 1e-4
"""As a share of the median flux."""
_NOISE_BIN = 10.0
"""In Å."""
_LEAST_OF_A_BAND = 0.5
"""The share of a band's pixels that must be good."""


@dataclass
class RestPixels:
    """The good pixels alone, in order. Each array is (pixels,)."""

    wavelength: Array
    """In Å, in vacuum."""
    flux: Array
    """Per Å, over its median."""
    sigma: Array
    """Of a transient, the file's own, and all 0 if it has none: see `with_noise`."""
    redshift: float = np.nan
    """That was removed, if it is known. It says where the telluric bands lie."""

    def __getitem__(self, chosen: Array | slice) -> "RestPixels":
        return RestPixels(self.wavelength[chosen], self.flux[chosen], self.sigma[chosen], self.redshift)

    @cached_property
    def with_noise(self) -> "RestPixels":
        """With each σ borne out by the scatter, or estimated from it."""
        if len(self.flux) < FEWEST_PIXELS:
            return self
        sigma = pixel_noise(self.wavelength, self.flux, self.sigma, _NOISE_BIN)
        return replace(self, sigma=sigma.clip(LEAST_ERROR))

    def within(self, low: float, high: float) -> "RestPixels":
        return self[slice(*np.searchsorted(self.wavelength, (low, high)))]

    @cached_property
    def step(self) -> float:
        """The usual width of a pixel, in km/s."""
        return LIGHT_SPEED * middle(np.diff(self.wavelength) / self.wavelength[1:])

    def covers(self, low: float, high: float, share: float = _LEAST_OF_A_BAND) -> bool:
        """Whether good pixels fill that share of a band (Å)."""
        inside = self.within(low, high)
        return len(inside.flux) > 1 and len(inside.flux) * inside.step >= share * LIGHT_SPEED * np.log(high / low)

    def mean(self, low: float, high: float) -> tuple[float, float]:
        """The mean flux in a band (Å), and its 1σ."""
        inside = self.within(low, high)
        return float(inside.flux.mean()), float(np.linalg.norm(inside.sigma) / len(inside.flux))


FitLines = Callable[[Sequence[RestPixels]], list[dict[str, Estimate]]]
"""Gives each spectrum's measurements, by their keys."""


def each_alone(fit: Callable[[RestPixels], dict[str, Estimate]]) -> FitLines:
    return lambda spectra: list(map(fit, spectra))


def gaussians(wavelength: Array, centres: Array, widths: Array | float) -> Array:
    """(..., pixels) Profiles whose integral over wavelength is 1, at `centres` (Å) and with the σ `widths` (km/s)."""
    sigma = np.asarray(centres * widths / LIGHT_SPEED)[..., None]
    offsets = (wavelength - np.asarray(centres)[..., None]) / sigma
    return np.asarray(np.exp(-0.5 * np.minimum(offsets**2, 100)) / (np.sqrt(2 * np.pi) * sigma))
