"""What lines are measured on: one spectrum's own pixels, in the rest frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dracula.core.arrays import Array
from dracula.data import sky
from dracula.data.noise import middle, pixel_noise
from dracula.data.spikes import find_spikes
from dracula.data.units import LIGHT_SPEED

Window = tuple[float, float]
FEWEST_PIXELS = 10
LEAST_ERROR = 1e-4
"""As a share of the median flux."""
_NOISE_BIN = 10.0
"""In Å."""
_A_BAND = ((7540.0, 7585.0), (7597.0, 7645.0), (7680.0, 7725.0))
"""As observed, in Å: beside the deepest telluric band, its core, and beside it again."""
_UNCORRECTED_DEPTH = 0.25
"""With its core this much darker than both sides, and four times the noise, the telluric bands were not removed."""


@dataclass
class RestPixels:
    """The good pixels alone, in order. Each array is (pixels,)."""

    wavelength: Array
    """In Å, in vacuum."""
    flux: Array
    """Per Å, over its median."""
    sigma: Array
    """The file's own, and all 0 if it has none: see `cleaned`."""
    redshift: float = np.nan
    """That was removed, if it is known. It says where the telluric bands lie."""
    velocity_error: float = 0.0
    """The 1σ of that redshift, in km/s."""
    flux_unit: float = np.nan
    """What an integral of `flux` over `wavelength` is multiplied by to be in the file's units, if that is known."""
    masks_spikes: bool = True

    def __getitem__(self, chosen: Array | slice) -> Self:
        arrays = self.wavelength[chosen], self.flux[chosen], self.sigma[chosen]
        return type(self)(*arrays, self.redshift, self.velocity_error, self.flux_unit, self.masks_spikes)

    @cached_property
    def cleaned(self) -> Self:
        """With each σ borne out by the scatter, or estimated from it; and without spikes or uncorrected bands."""
        sigma = pixel_noise(self.wavelength, self.flux, self.sigma, _NOISE_BIN).clip(LEAST_ERROR)
        is_kept = np.ones(len(sigma), bool)
        if self.masks_spikes:
            is_kept[find_spikes(self.wavelength, self.flux, sigma, 1.0)] = False
        if self.has_telluric_bands:
            is_kept &= ~sky.is_in_deep_band(self.wavelength * (1 + self.redshift))
        return replace(self, sigma=sigma)[is_kept]

    @cached_property
    def has_telluric_bands(self) -> bool:
        """Whether the air's absorption is plainly still in the flux."""
        places = self.wavelength.searchsorted(np.divide(_A_BAND, 1 + self.redshift))
        if (np.diff(places) < 2).any():
            return False
        blue, core, red = (self.flux[start:end] for start, end in places)
        level = min(middle(blue), middle(red))
        noise = np.hypot(blue.std(), red.std()) / np.sqrt(len(core))
        return bool(level - middle(core) > max(_UNCORRECTED_DEPTH * level, 4 * noise))

    def within(self, low: float, high: float) -> Self:
        return self[slice(*self.wavelength.searchsorted((low, high)))]

    def moved(self, velocity: float) -> Self:
        """In the frame of something that recedes at that many km/s."""
        factor = np.exp(velocity / LIGHT_SPEED)
        redshift = (1 + self.redshift) * factor - 1
        return replace(self, wavelength=self.wavelength / factor, redshift=redshift, flux_unit=self.flux_unit * factor)

    @cached_property
    def step(self) -> float:
        """The usual width of a pixel, in km/s."""
        return LIGHT_SPEED * middle(np.diff(self.wavelength) / self.wavelength[1:])

    def covers(self, low: float, high: float, share: float = 0.5) -> bool:
        """Whether good pixels fill that share of a band (Å), give or take one."""
        inside = self.within(low, high)
        count = len(inside.flux)
        return count > 1 and (count + 1) * inside.step >= share * LIGHT_SPEED * np.log(high / low)

    def mean(self, low: float, high: float) -> tuple[float, float]:
        """The mean flux in a band (Å), and its 1σ."""
        inside = self.within(low, high)
        return float(inside.flux.mean()), float(np.linalg.norm(inside.sigma) / len(inside.flux))
