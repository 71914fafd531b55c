"""A supernova's flux in bins of velocity, smoothed by local parabolas in which narrow lines count for little."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from dracula.core.arrays import Array, median_of_known
from dracula.data import sky
from dracula.data.lines import VACUUM_WAVELENGTH
from dracula.data.noise import scatter
from dracula.data.units import blueshifted
from dracula.measure.pixels import LEAST_ERROR, RestPixels

BIN = 300.0
"""In km/s."""
_FEWEST_BINS = 12
_DOUBT_OF_TELLURIC = 0.4
"""This share of a telluric band's usual depth is added to the error, since it may or may not have been removed."""
_DOUBT_OF_SODIUM = 0.1
_SODIUM_REACH = 20.0
"""In Å."""
_MEDIAN_SQUARE = 0.45
"""Of a Gaussian of σ 1."""
_QUIET = 0.03
"""The noise in a bin, as a share of the flux, above which the smoothing is widened."""
_WIDEST = 1.3
"""By this factor at most. Wider, it would move the minimum of a lopsided trough."""
_ROBUST_SIGMAS = 2.5


@dataclass
class Curves:
    """Each is (spectra, bins), from the reddest bin on, and over the spectrum's median there."""

    height: Array
    """Of the parabolas, and NaN where no pixel lies."""
    slope: Array
    height_error: Array
    slope_error: Array
    weights: Array
    """Of the bins, in the parabolas."""
    noise: Array
    """(spectra,) The usual σ of a bin."""

    @classmethod
    def of(cls, spectra: Sequence[RestPixels], rest: float, centres: Array, smoothing: float) -> Self:
        """In bins at those blueshifts from `rest` (Å). The parabolas' weights have the σ `smoothing`, in km/s."""
        edges, at_rest = blueshifted(rest, np.r_[centres[0] - BIN, centres] + BIN / 2), blueshifted(rest, centres)
        flux, variance = np.array([_binned(one, edges) for one in spectra]).swapaxes(0, 1)
        level = median_of_known(flux, axis=1)[:, None]
        level[~(level > 0)] = np.nan
        observed = np.outer([1 + one.redshift for one in spectra], at_rest)
        foreground = _DOUBT_OF_TELLURIC * np.nan_to_num(sky.telluric_depth(observed.ravel())).reshape(observed.shape)
        foreground += _DOUBT_OF_SODIUM * (np.abs(at_rest - VACUUM_WAVELENGTH["Na D"]) < _SODIUM_REACH)
        flux, variance = flux / level, variance / level**2 + foreground**2
        noise = np.nan_to_num(np.sqrt(median_of_known(variance, axis=1)))
        # In steps, so that the same few kernels serve every spectrum.
        widening = np.sqrt(noise / _QUIET).clip(1, _WIDEST).round(1)
        smoothed = np.empty((5, *flux.shape))
        for factor in np.unique(widening).tolist():
            rows = widening == factor
            smoothed[:, rows] = _smoothed(flux[rows], variance[rows], noise[rows], smoothing * factor)
        return cls(*smoothed, noise)  # type: ignore[call-arg]


def _binned(pixels: RestPixels, edges: Array) -> tuple[Array, Array]:
    """The mean flux in each bin of velocity, and its variance; NaN where no pixel lies."""
    near = pixels.within(edges[-1], edges[0])
    n_bins = len(edges) - 1
    bins = (n_bins - np.searchsorted(edges[::-1], near.wavelength, "right")).clip(0, n_bins - 1)
    counts = np.bincount(bins, minlength=n_bins)
    flux, variance = np.full((2, n_bins), np.nan)
    if (known := counts > 0).sum() < _FEWEST_BINS:
        return flux, variance
    has_errors = near.sigma.all()
    flux[known] = np.bincount(bins, near.flux, n_bins)[known] / counts[known]
    variance[known] = np.bincount(bins, near.sigma**2 if has_errors else None, n_bins)[known] / counts[known] ** 2
    # Errors are often too small, since resampling makes neighbouring pixels alike.
    variance *= max(scatter(flux[known], np.sqrt(variance[known])), 1 if has_errors else LEAST_ERROR) ** 2
    if near.step > 0.8 * BIN:  # A coarse pixel fills several bins, and is shared among them.
        is_reached = np.convolve(known, np.ones(2 * int(near.step / BIN) + 1), "same")[:n_bins] > 0
        places = np.where(is_reached, np.arange(n_bins), np.nan)
        flux, variance = (np.interp(places, places[known], one[known]) for one in (flux, variance * near.step / BIN))
    return flux, variance


def _smoothed(flux: Array, variance: Array, noise: Array, smoothing: float) -> tuple[Array, ...]:
    """Weighted local parabolas through rows of binned flux, whose usual σ is the `noise` (rows,)."""
    is_known = np.isfinite(flux)
    kernels, squared = _kernels(flux.shape[1], smoothing)
    plain = np.nan_to_num(1 / (variance + noise[:, None] ** 2 + 1e-5))
    weights = plain
    for is_last in (False, False, True):
        inverse = _first_rows_of_inverse(weights @ kernels)
        height, slope = (inverse * (weights * np.nan_to_num(flux) @ kernels[:3])).sum(axis=1)
        if not is_last:  # A narrow line counts for less the next time.
            misses = (flux - height) ** 2 * plain
            usual = np.maximum(median_of_known(misses, axis=1) / _MEDIAN_SQUARE, 0.5)[:, None]
            weights = plain / np.fmax(misses / usual / _ROBUST_SIGMAS**2, 1) ** 2
    of_noise = (weights**2 * np.nan_to_num(variance) @ squared)[np.add.outer(range(3), range(3))]
    height_error, slope_error = np.sqrt(np.einsum("tirb,ijrb,tjrb->trb", inverse, of_noise, inverse).clip(1e-30))
    return np.where(is_known, height, np.nan), slope, height_error, slope_error, weights


def _first_rows_of_inverse(moments: Array) -> Array:
    """(2, 3, ...) What gives a parabola's height and slope, from the five `moments` (5, ...) of its weights."""
    a, b, c, d, e = moments
    a, middle, e = a + 1e-6, c + 1e-6, e + 1e-6
    cofactors = np.array(
        [[middle * e - d * d, c * d - b * e, b * d - c * middle], [c * d - b * e, a * e - c * c, b * c - a * d]]
    )
    return np.asarray(cofactors / (a * cofactors[0, 0] + b * cofactors[0, 1] + c * cofactors[0, 2]))


@cache
def _kernels(n_bins: int, smoothing: float) -> tuple[Array, Array]:
    """(5, bins, centres) A Gaussian about each centre, times each power of the offset in bins; and so its square."""
    offsets = np.arange(n_bins)[:, None] - np.arange(n_bins)
    gaussian = np.exp(-0.5 * np.minimum((offsets * BIN / smoothing) ** 2, 60))
    kernels = np.array([gaussian * offsets**power for power in range(5)])
    return kernels, kernels * gaussian
