"""Simulated observations: a spectrum as any of many spectrographs, nights and reductions might have given it."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dracula.core.arrays import Array
from dracula.data import sky
from dracula.data.spectrum import Spectrum
from dracula.identify import line_spectra
from dracula.nn.augmentation import calibration_errors
from dracula.prepare.continuum import continuum_of
from training.at_rest import REST_STEP, REST_WAVELENGTH

WAVELENGTH = REST_WAVELENGTH[line_spectra.EDGES[0] < REST_WAVELENGTH]
"""Observed, in bins of 125 km/s."""
_TELLURIC = sky.telluric_depth(WAVELENGTH)
_BRIGHT_SKY = np.exp(-0.5 * np.minimum(((WAVELENGTH - sky.BRIGHT_LINES[2:, None]) / 2.5) ** 2, 50))
_WAVES = {5: 0.05, 9: 0.04, 14: 0.025, 25: 0.01}
_FEWEST_PIXELS = 800


def observed_part(rest: Array, redshift: float) -> Array:
    """A row on REST_WAVELENGTH at this redshift, on WAVELENGTH."""
    return np.asarray(np.interp(WAVELENGTH / (1 + redshift), REST_WAVELENGTH, rest))


@dataclass
class Instruments:
    """Call it with a spectrum on WAVELENGTH, the variance of the noise that it has, and the S/N that it is to have."""

    sky_variance: Array
    """As `LineSpectra` takes it."""
    rng: np.random.Generator

    def __call__(self, flux: Array, own_variance: Array | float, snr: float) -> Spectrum:
        rng, known = self.rng, self._coverage(np.isfinite(flux))
        flux = np.interp(WAVELENGTH, WAVELENGTH[known], flux[known])
        own_variance = own_variance / (level := np.median(np.abs(flux[known])) + 1e-30) ** 2
        # Half are as sharp as SDSS. The rest have a resolution from 250 to 1,200, or a few as low as 100.
        blur = (0, 0.36 / REST_STEP / 10 ** rng.uniform(2.4, 3.1), 10)[rng.choice(3, p=(0.5, 0.45, 0.05))]
        flux = gaussian_filter1d(flux / level, blur) if blur else flux / level
        flux *= 1 - (rng.random() < 0.3) * rng.uniform(-0.3, 1.1) * _TELLURIC
        sigma, of_sky = self._noise(known, blur)
        sigma = np.sqrt(sigma**2 / snr**2 + flux.clip(0) * min(0.1 / snr, 0.3 / snr**2))
        noise = self._correlated(np.sqrt((sigma**2 - own_variance / (1 + 3 * blur)).clip(0)), blur)
        flux += noise + self._artefacts(sigma, of_sky, blur)
        return self._reduced(
            np.where(known, flux, np.nan), np.sqrt(np.maximum(sigma**2, own_variance / (1 + 3 * blur)))
        )

    def _coverage(self, known: Array) -> Array:
        rng = self.rng
        low, high = rng.uniform(3500, 4000), rng.choice([9200, 9800, 10400])
        if rng.random() < 0.5:
            low, high = 3300 + rng.exponential(700), 9600 - rng.exponential(1000)
        kept = known & (low < WAVELENGTH) & (high > WAVELENGTH)
        for _ in range(rng.poisson(0.5)):
            kept &= np.abs(WAVELENGTH - rng.uniform(4000, 9000)) > rng.exponential(30)
        return np.asarray(kept if kept.sum() > _FEWEST_PIXELS else known)

    def _noise(self, known: Array, blur: float) -> tuple[Array, Array]:
        """The σ of each pixel, near 1; and the share of its variance that comes from the sky's lines."""
        rng, ends = self.rng, np.flatnonzero(known)[[0, -1]]
        place = np.interp(np.arange(len(known)), ends, [-1, 1])
        between = 1 + rng.exponential(1.2) * place.clip(None, 0) ** 4 + rng.exponential(0.7) * place.clip(0) ** 4
        lines = np.interp(WAVELENGTH, line_spectra.WAVELENGTH, self.sky_variance) * rng.lognormal(0, 0.9)
        lines = gaussian_filter1d(lines, blur) if blur else lines
        return between * np.sqrt(1 + lines), lines / (1 + lines)

    def _correlated(self, sigma: Array, blur: float) -> Array:
        """Noise that resampling may have made alike in neighbouring pixels."""
        noise = sigma * self.rng.standard_normal(len(sigma))
        return np.asarray(
            gaussian_filter1d(noise, width) if (width := blur * self.rng.uniform(0, 0.6)) > 0.3 else noise
        )

    def _artefacts(self, sigma: Array, of_sky: Array, blur: float) -> Array:
        """Residuals of the sky, fringes, and cosmic rays."""
        rng, count = self.rng, len(sigma)
        pattern = gaussian_filter1d(rng.standard_normal(count), 1 + blur) * np.sqrt(3.5 * (1 + blur)) + rng.normal(
            0, 0.4
        )
        found = (rng.random() < 0.4) * rng.exponential(0.7) * of_sky * pattern
        found += (rng.random() < 0.4) * rng.normal(0, 5, len(_BRIGHT_SKY)) @ _BRIGHT_SKY
        for _ in range(rng.poisson(0.5)):
            found[(place := rng.integers(count)) : place + rng.integers(1, 3)] += rng.exponential(8) * rng.choice(
                [1, 1, -1]
            )
        found += (
            (rng.random() < 0.3)
            * rng.exponential(2)
            * gaussian_filter1d(rng.standard_normal(count), rng.uniform(10, 50))
        )
        return np.asarray(sigma * (gaussian_filter1d(found, blur / 2) if blur else found))

    def _reduced(self, flux: Array, sigma: Array) -> Spectrum:
        """With an error of calibration or none at all; perhaps with no continuum, smoothed, or binned."""
        rng, draw, wavelength = self.rng, self.rng.random(), WAVELENGTH
        response = calibration_errors(rng, (1, len(flux)), _WAVES, tilt=(0.45, 0.3), share=0.6)[0]
        if draw < 0.1:
            response *= np.exp(-0.5 * (np.log(WAVELENGTH / rng.uniform(5000, 7500)) / rng.uniform(0.17, 0.35)) ** 2)
        elif draw < 0.17:
            continuum = continuum_of(flux[None], int(rng.integers(150, 600)))[0]
            flux, response = (flux - continuum, response) if draw < 0.125 else (flux, 1 / continuum)
        flux, sigma, draw = flux * response, sigma * response, rng.random()
        if draw < 0.12:
            flux = gaussian_filter1d(np.nan_to_num(flux), rng.uniform(0.8, 5)) + 0 * flux
        elif draw < 0.3:
            size = rng.choice([2, 3, 3, 3, 8])
            wavelength, flux, sigma = (one.reshape(-1, size).mean(axis=1) for one in (wavelength, flux, sigma))
        return Spectrum(wavelength, flux, sigma if rng.random() < 0.35 else None)
