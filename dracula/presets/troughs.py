"""The velocity at which a supernova's broad absorption line is deepest, with its error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dracula.core.arrays import Array, median_of_known
from dracula.data import sky
from dracula.data.lines import VACUUM_WAVELENGTH
from dracula.data.noise import scatter
from dracula.data.units import blueshifted
from dracula.presets.pixels import LEAST_ERROR, NOT_COVERED, Estimate, RestPixels

NO_TROUGH = "no trough there"
_BIN = 300.0
"""In km/s."""
_SHOULDERS = 7000.0
"""In km/s: how far beyond its range of velocities a trough's sides are looked for."""
_REACH = int(_SHOULDERS / _BIN)
_FEWEST_BINS = 12
_LEAST_COVERAGE = 0.6
"""Of the range of velocities."""
_DOUBT_OF_TELLURIC = 0.4
"""This share of a telluric band's usual depth is added to the error, since it may or may not have been removed."""
_DOUBT_OF_SODIUM = 0.1
_SODIUM_REACH = 20.0
"""In Å."""
_MEDIAN_SQUARE = 0.45
"""Of a Gaussian of σ 1."""
_LEAST_DEPTH = 0.05
"""As a share of the flux at its lower side."""
_LEAST_SIGMAS = 5.2
"""Of its depth, which in pure noise is already the span from the lowest to the highest of many bins."""
_QUIET = 0.03
"""The noise in a bin, as a share of the flux, above which the smoothing is widened."""
_WIDEST = 1.3
"""By this factor at most. Wider, it would move the minimum of a lopsided trough."""
_ROBUST_SIGMAS = 2.5
_LEAST_ERROR = 80.0
"""In km/s, for the wavelength's calibration."""
_FLAT_FACTOR = 0.4
"""So that two in three training spectra, with noise added, lie within their errors."""
_LARGEST_ERROR = 2000.0
_WORTH_A_LOOK = 0.4
"""A trough with this share of the deepest one's depth may be the slowest line of a blend."""


@dataclass(frozen=True)
class AbsorptionLine:
    """A line, and where it may absorb."""

    name: str
    velocities: tuple[float, float]
    """The lowest and the highest, in km/s."""
    smoothing: float
    """The σ of the weights of a local parabola, in km/s."""
    has_bluer_neighbours: bool = False
    """If so, it is the slowest trough, and otherwise the deepest."""

    @cached_property
    def _centres(self) -> Array:
        """Of the bins, in km/s."""
        return np.arange(self.velocities[0] - _SHOULDERS, self.velocities[1] + _SHOULDERS - _BIN, _BIN) + _BIN / 2

    @cached_property
    def _edges(self) -> Array:
        """Of the bins, in Å, from the reddest."""
        return blueshifted(VACUUM_WAVELENGTH[self.name], np.r_[self._centres[0] - _BIN, self._centres] + _BIN / 2)

    @cached_property
    def _in_range(self) -> Array:
        return (self._centres > self.velocities[0]) & (self._centres < self.velocities[1])

    def measure(self, spectra: Sequence[RestPixels]) -> list[Estimate]:
        """Each spectrum's velocity of the flux minimum, in km/s and positive, with its 1σ."""
        flux, variance = np.reshape(
            [_binned(one, self._edges) for one in spectra], (-1, 2, len(self._centres))
        ).swapaxes(0, 1)
        level = median_of_known(flux, axis=1)[:, None]
        variance += (self._foreground([one.redshift for one in spectra]) * level) ** 2
        is_covered = (np.isfinite(flux[:, self._in_range]).mean(axis=1) >= _LEAST_COVERAGE) & (level[:, 0] > 0)
        level[~is_covered] = 1
        flux, variance = flux / level, variance / level**2
        noise = np.sqrt(median_of_known(variance, axis=1))
        # In steps, so that the same few kernels serve every spectrum.
        widening = np.sqrt(noise / _QUIET).clip(1, _WIDEST).round(1)
        found: list[Estimate] = [NOT_COVERED] * len(spectra)
        for factor in np.unique(widening[is_covered]).tolist():
            rows = np.flatnonzero(is_covered & (widening == factor))
            curves = _smoothed(flux[rows], variance[rows], noise[rows], self.smoothing * factor)
            for row, velocity, error in zip(rows, *self._minima(curves), strict=True):
                found[row] = (round(velocity, -1), round(error, -1)) if error < _LARGEST_ERROR else NO_TROUGH
        return found

    def _foreground(self, redshifts: list[float]) -> Array:
        """(spectra, bins) The 1σ, as a share of the flux, of what the air and the host's sodium may have absorbed."""
        at_rest = blueshifted(VACUUM_WAVELENGTH[self.name], self._centres)
        observed = np.outer(1 + np.array(redshifts), at_rest)
        telluric = np.nan_to_num(sky.telluric_depth(observed.ravel())).reshape(observed.shape)
        sodium = np.abs(at_rest - VACUUM_WAVELENGTH["Na D"]) < _SODIUM_REACH
        return np.asarray(_DOUBT_OF_TELLURIC * telluric + _DOUBT_OF_SODIUM * sodium)

    def _minima(self, curves: "_Curves") -> tuple[list[float], list[float]]:
        """Each row's velocity and its error, which is infinite where it has no trough."""
        depths = _depths(curves, self._in_range)
        least = depths.max(axis=1, keepdims=True) * (_WORTH_A_LOOK if self.has_bluer_neighbours else 1)
        rows = np.arange(len(depths))
        place = ((depths >= least) & self._in_range).argmax(axis=1)
        slope = curves.slope
        # The noise that made this dip also sharpens it, so its curvature is taken over the smoothing's whole width.
        half = max(int(self.smoothing / _BIN), 1)
        curvature = (slope[rows, place + 1 + half] - slope[rows, place - half]) / (2 * half + 1)
        error = np.hypot(_BIN * curves.slope_error[rows, place] / np.maximum(curvature, 1e-9), _LEAST_ERROR)
        # In a flat trough the minimum could be anywhere that the flux is as low, to within its noise.
        offsets = np.arange(-(_REACH // 2), _REACH // 2)
        rise = (curves.height[rows[:, None], place[:, None] + offsets] - curves.height[rows, place, None]).clip(0)
        chances = np.nan_to_num(np.exp(-0.5 * (rise / curves.height_error[rows, place, None]) ** 2)) + 1e-12
        error = np.maximum(error, _FLAT_FACTOR * _BIN * np.sqrt(chances @ (offsets - 0.5) ** 2 / chances.sum(axis=1)))
        before, after = slope[rows, place], slope[rows, place + 1]
        velocity = self._centres[place] + _BIN * before / np.minimum(before - after, -1e-30)
        return velocity.tolist(), np.where(depths.any(axis=1), error, np.inf).tolist()


class _Curves(NamedTuple):
    """Each is (spectra, bins), of the local parabolas."""

    height: Array
    """NaN where no pixel lies."""
    slope: Array
    height_error: Array
    slope_error: Array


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
    if near.step > 0.8 * _BIN:  # A coarse pixel fills several bins, and is shared among them.
        is_reached = np.convolve(known, np.ones(2 * int(near.step / _BIN) + 1), "same")[:n_bins] > 0
        places = np.where(is_reached, np.arange(n_bins), np.nan)
        flux, variance = (np.interp(places, places[known], one[known]) for one in (flux, variance * near.step / _BIN))
    return flux, variance


def _smoothed(flux: Array, variance: Array, noise: Array, smoothing: float) -> _Curves:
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
    return _Curves(np.where(is_known, height, np.nan), slope, height_error, slope_error)


def _first_rows_of_inverse(moments: Array) -> Array:
    """(2, 3, ...) What gives a parabola's height and slope, from the five `moments` (5, ...) of its weights."""
    a, b, c, d, e = moments
    a, middle, e = a + 1e-6, c + 1e-6, e + 1e-6
    cofactors = np.array(
        [[middle * e - d * d, c * d - b * e, b * d - c * middle], [c * d - b * e, a * e - c * c, b * c - a * d]]
    )
    return np.asarray(cofactors / (a * cofactors[0, 0] + b * cofactors[0, 1] + c * cofactors[0, 2]))


def _depths(curves: _Curves, in_range: Array) -> Array:
    """(spectra, bins) The depth of each minimum under its lower side, if it is significant; 0 everywhere else."""
    rows, places = np.nonzero((curves.slope[:, :-1] < 0) & (curves.slope[:, 1:] >= 0) & in_range[:-1])
    padded = np.pad(curves.height, ((0, 0), (_REACH, _REACH)), constant_values=np.nan)
    around = sliding_window_view(padded, 2 * _REACH + 1, axis=1)[rows, places]
    bottom = np.fmin.reduce(around[:, _REACH - 3 : _REACH + 5], axis=1, keepdims=True)
    sides = around[:, _REACH - 1 :: -1], around[:, _REACH + 1 : -1]
    # How high the flux gets on each side, from the nearest bin on, before it falls under the bottom.
    rises = (np.where(np.cumsum(side < bottom, axis=1) == 0, side - bottom, 0) for side in sides)
    depth = np.minimum(*(np.fmax.reduce(rise, axis=1, initial=0) for rise in rises))
    is_seen = np.all([np.isfinite(side[:, :5]).any(axis=1) for side in sides], axis=0)
    least = np.maximum(_LEAST_DEPTH * (bottom[:, 0] + depth), _LEAST_SIGMAS * curves.height_error[rows, places])
    depths = np.zeros(curves.slope.shape)
    depths[rows, places] = depth * (is_seen & (depth > least))
    return depths


@cache
def _kernels(n_bins: int, smoothing: float) -> tuple[Array, Array]:
    """(5, bins, centres) A Gaussian about each centre, times each power of the offset in bins; and so its square."""
    offsets = np.arange(n_bins)[:, None] - np.arange(n_bins)
    gaussian = np.exp(-0.5 * np.minimum((offsets * _BIN / smoothing) ** 2, 60))
    kernels = np.array([gaussian * offsets**power for power in range(5)])
    return kernels, kernels * gaussian
