"""Spectra as the shipped factor models see them: the lines alone, in the observed frame, with each bin's noise.

The continuum is left out, so that dust, a poor flux calibration and a continuum that was already removed do no harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array, mean_of_known
from dracula.data import sky
from dracula.data.spectrum import Spectrum
from dracula.prepare.continuum import running_mean, usual_size
from dracula.prepare.corrections import Corrections
from dracula.prepare.one_spectrum import LEAST_BIN_COVERAGE
from dracula.prepare.rebin import mark_holes, rebin

EDGES = np.geomspace(3000, 10500, 1501)
"""In Å, in vacuum."""
WAVELENGTH = np.sqrt(EDGES[1:] * EDGES[:-1])
N_BINS = len(WAVELENGTH)
STEP = float(np.log(EDGES[1] / EDGES[0]))
"""A bin's width in ln λ: 250 km/s."""
CONTINUUM_WIDTH = 181 * STEP
"""In ln λ. It is wide enough to leave a supernova's lines and the 4000 Å break."""
_KNEE = 2.0
"""Beyond this multiple of the continuum, a line counts by its logarithm."""
_NOISE_LAG = 3
_NOISE_BINS = 101
_MEAN_ROOT = 0.822
"""The mean of the square root of the size of a Gaussian of σ 1."""
_LEAST_NOISE = 1e-4
_SKY_STRENGTHS = (0.0, 0.4, 1.5, 5.0)
"""Tried for a spectrum with no errors: how much the sky's lines add to its variance, against what they do in SDSS."""
_BRIGHT_SKY = (
    np.exp(-0.5 * ((WAVELENGTH - sky.BRIGHT_LINES[2:, None]) / 6) ** 2).sum(axis=0).round(3).astype(np.float32)
)
_TELLURIC = sky.telluric_depth(WAVELENGTH).round(3).astype(np.float32)
_IN_VACUUM = Corrections(medium="vacuum")


def place_of(wavelengths: Sequence[float]) -> Array:
    """Where each wavelength (Å) lies, in bins from the first one's centre."""
    return np.asarray(np.log(np.array(wavelengths) / WAVELENGTH[0]) / STEP)


def compressed(excess: Array) -> Array:
    """Of flux over its continuum, less 1."""
    return np.asarray(_KNEE * np.arcsinh(excess / _KNEE))


def uncompressed(lines: Array) -> Array:
    return np.asarray(_KNEE * np.sinh(lines / _KNEE))


def mean_under_lines(flux: Array, step: float = STEP) -> Array:
    """The running mean of rows (rows, bins) that are near 1 in size, in which emission lines count for little."""
    rough = running_mean(flux.clip(-8, 8), CONTINUUM_WIDTH / step)
    return running_mean(
        flux.clip(rough - np.abs(rough) - 3, rough + np.maximum(np.abs(rough), 1.5)), CONTINUUM_WIDTH / step
    )


@dataclass
class LineSpectra:
    """Each array is (spectra, N_BINS) in single precision, but for the `level`. Flux is in units of that."""

    lines: Array
    """The flux less its `mean`, over the `continuum`, and `compressed`. It is 0 where there is none."""
    variance: Array
    """Of the noise in the lines; infinite where there is no flux."""
    flux: Array
    """NaN where there is none."""
    mean: Array
    continuum: Array
    """The running `mean`, but never much under the noise."""
    level: Array
    """(spectra, 1) On the file's own scale."""

    @classmethod
    def of(cls, spectra: Sequence[Spectrum], sky_variance: Array) -> Self:
        """`sky_variance` (N_BINS,) is what the sky's lines usually add to the variance between them."""
        flux, variance, level = (np.array(one) for one in zip(*map(_binned, spectra), strict=True))
        size = usual_size(flux)
        flux, variance = (flux / size).clip(-1e4, 1e4), variance / size / size
        mean = mean_under_lines(flux)
        noise = _noise_variance(flux - mean, variance, sky_variance)
        usual = running_mean(noise**0.25 + 0 * flux, _NOISE_BINS) ** 2
        # Where the whole continuum is lost in the noise, it was subtracted, or the object shows only emission lines.
        floor = np.interp(mean_of_known(np.abs(mean) / (usual + 1e-9) + 0 * flux), [0.15, 0.5], [6, 1.5]).astype(
            np.float32
        )
        continuum = np.maximum(mean, floor * usual + 1e-3)
        noise = noise * (1 + 6 * _BRIGHT_SKY) + (0.4 * _TELLURIC * mean) ** 2
        known = np.isfinite(flux)
        lines = np.where(known, compressed((flux - mean) / continuum), 0)
        return cls(lines, np.where(known, noise / continuum**2, np.inf), flux, mean, continuum, level[:, None] * size)

    def as_flux(self, lines: Array) -> Array:
        """A model of each spectrum's lines, on that spectrum's own continuum; NaN where it has no data."""
        return np.asarray(self.mean + self.continuum * uncompressed(lines) + 0 * self.flux)


def in_vacuum(spectrum: Spectrum) -> tuple[Array, Array, Array]:
    """Its wavelengths (Å), flux and σ. Every σ is 0 unless the file gives nearly all of them."""
    wavelength, flux, error, _ = _IN_VACUUM(spectrum)
    flux = np.where(np.isfinite(flux), flux, np.nan)
    if error is None or np.count_nonzero(error > 0) < 0.8 * np.isfinite(flux).sum():
        return wavelength, flux, np.zeros(len(flux))
    return wavelength, np.where(error > 0, flux, np.nan), error


def binned_flux(spectrum: Spectrum) -> Array:
    """(N_BINS,) On the file's own scale, with NaN where there is none."""
    flux, _, level = _binned(spectrum)
    return np.asarray(flux.astype(float) * level)


def _binned(spectrum: Spectrum) -> tuple[Array, Array, float]:
    """The flux and the variance that its errors give, in units of the third."""
    wavelength, flux, error = mark_holes(*in_vacuum(spectrum))
    level = float(np.fmax.reduce(np.abs(flux))) or 1.0
    block = rebin(wavelength, flux / level, np.minimum(error / level, 1e3), EDGES)
    flux = np.where(block.coverage[0] > LEAST_BIN_COVERAGE, block.flux[0], np.nan)
    return flux.astype(np.float32), block.variance[0].astype(np.float32), level


def _noise_variance(excess: Array, stated: Array, sky_variance: Array) -> Array:
    """The stated variance, or else the sky's pattern, scaled all along to the scatter between nearby bins.

    So errors that are wrong, or that resampling has made alike, do no harm.
    """
    lag, bends = _NOISE_LAG, np.full_like(excess, np.nan)
    bends[:, lag:-lag] = (2 * excess[:, lag:-lag] - excess[:, : -2 * lag] - excess[:, 2 * lag :]) ** 2 / 6

    def scaled(squares: Array, shape: Array) -> tuple[Array, Array]:
        """The variance of this shape, and that which it gives the `squares`."""
        of_bends = (4 * shape + np.roll(shape, lag, -1) + np.roll(shape, -lag, -1)) / 6
        roots = np.sqrt(np.sqrt(squares / of_bends))
        local = running_mean(roots, _NOISE_BINS)
        scale = np.square(np.square(np.where(local > 0, local, mean_of_known(roots)) / _MEAN_ROOT))
        return scale * shape + _LEAST_NOISE**2, scale * of_bends + _LEAST_NOISE**2

    has_errors, variance = stated.any(axis=1), np.empty_like(excess)
    variance[has_errors] = scaled(bends[has_errors], stated[has_errors] + 1e-20)[0]
    if len(squares := bends[~has_errors]):
        tried, expected = zip(
            *(scaled(squares, 1 + strength * sky_variance) for strength in _SKY_STRENGTHS), strict=True
        )
        # As for a Student's t, since real lines stand out too.
        misfits = [np.nansum(np.log(one) + 5 * np.log(1 + squares / one / 4), axis=1) for one in expected]
        variance[~has_errors] = np.array(tried)[np.argmin(misfits, axis=0), np.arange(len(squares))]
    return variance
