"""What a fit misses at each place and width of a spectrum, against how much the sample's fits miss there.

A window's miss is the weighted mean of the residuals in it, less that in its two flanks. The narrowest windows are two
columns wide, each next width is twice the last, and neighbours of one width overlap by half.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from dracula.core.arrays import Array, median_of_known, row_slices
from dracula.embed.factors.learning import TrainingRows, learn
from dracula.embed.factors.likelihood import Likelihood, RowFits

_WIDEST_SHARE = 1 / 8
"""Of the range. Anything wider is left to the other measures."""
_CHUNK_FACTOR = 8
"""So many times fewer rows than usual are taken at once, so that the sums stay in the processor's cache."""
_LINE_ACCURACY = 0.3
"""A fit is expected to miss by this share of its own departure from the mean row, so a strong line is not strange."""
_CLIPPED_SQUARE = 2.5**2
_MEAN_CLIPPED_SQUARE = 0.9776
"""Of a Gaussian whose squares are cut off there."""
_MEDIAN_SQUARE = 0.455
_SCATTER_STEPS = 5
_MOST_SCATTER_VALUES = 1_500_000
_RARE_SIGMAS = 3.5
_COMMON_QUANTILE = 0.9
_RARE_OVER_COMMON = 1.75
"""A miss is rare if it is over _RARE_SIGMAS, and this many times the _COMMON_QUANTILE of the misses in its window."""


def _steps(n_columns: int) -> list[int]:
    """Half of each width, in columns."""
    return [2**power for power in range(20) if power == 0 or 2 ** (power + 1) <= _WIDEST_SHARE * n_columns]


@cache
def windows_of(n_columns: int) -> tuple[Array, Array]:
    """(windows,) The first column of each, and its width. The last of each width reaches past the end."""
    starts = [np.arange(0, n_columns, step) for step in _steps(n_columns)]
    widths = [np.full(len(one), 2 * step) for one, step in zip(starts, _steps(n_columns), strict=True)]
    return np.concatenate(starts), np.concatenate(widths)


@dataclass
class WindowMisses:
    """Each array is (rows, windows)."""

    values: Array
    variances: Array
    """From the noise and the model's scatter between pixels; infinite where a window holds no value."""

    @classmethod
    def of(cls, residuals: Array, weights: Array, departures: Array, correlated: float = 1.0) -> Self:
        """From (rows, columns): what the fits miss, one over its variance, and the fits' departures from the mean.

        After smoothing, so many `correlated` columns hold only one independent value.
        """
        n_rows, n_columns = residuals.shape
        self = cls(*np.empty((2, n_rows, len(windows_of(n_columns)[0])), np.float32))
        for rows in row_slices(n_rows, _CHUNK_FACTOR * n_columns):
            powers = (np.float32(_LINE_ACCURACY) * departures[rows]) ** 2
            trusted = weights[rows] / (1 + weights[rows] * powers)
            cells = np.array([(residuals[rows] * trusted).T, trusted.T, powers.T], np.float32)
            done = 0
            for step in _steps(n_columns):
                count = cells.shape[1]
                padded = np.pad(cells, ((0, 0), (5, 6), (0, 0)))
                sums = padded[:, :-1] + padded[:, 1:]
                # These are the sums in each window's neighbours, from five steps before it to five steps after it.
                beside = [sums[:, offset : offset + count] for offset in range(11)]
                total, weight, _ = beside[5]
                flank_total, flank_weight = beside[0][:2] + beside[2][:2] + beside[8][:2] + beside[10][:2]
                power = (beside[3][2] + beside[5][2] + beside[7][2]) / np.float32(6 * step)
                with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                    flank_variance = np.where(flank_weight > 0, 1 / flank_weight, 0)
                    misses = np.where(weight > 0, total / weight - flank_total * flank_variance, 0)
                    of_noise = (1 / weight + flank_variance) * np.float32(min(2 * step, correlated))
                    self.variances[rows, done : done + count] = (of_noise + power).T
                self.values[rows, done : done + count] = misses.T
                cells = beside[5][:, ::2]
                done += count
        return self

    @classmethod
    def of_fits(cls, fits: RowFits, model: Likelihood, correlated: float) -> Self:
        departures = fits.coefficients[:, 1:].astype(np.float32) @ model.design[1:]
        return cls.of(fits.residuals, fits.weights, departures, correlated)

    def sigmas(self, scatter: Array | float) -> Array:
        """(rows, windows) The signed misses over their expected size, given the sample's `scatter`."""
        return np.asarray(self.values / np.sqrt(self.variances + scatter))

    def scatter(self) -> Array:
        """(windows,) The variance that the rows' misses have beyond their own. A few rows hardly change it."""
        some = slice(max(_MOST_SCATTER_VALUES // self.values.shape[1], 300))
        squares, variances = self.values[some].astype(float) ** 2, self.variances[some]
        middle = median_of_known(np.where(np.isfinite(variances), squares, np.nan), axis=0)
        scatter = np.nan_to_num(middle) / _MEDIAN_SQUARE
        for _ in range(_SCATTER_STEPS):  # Of Fisher scoring.
            weights = 1 / (variances + scatter)
            excess = np.minimum(squares * weights, _CLIPPED_SQUARE) / _MEAN_CLIPPED_SQUARE - 1
            step = (weights * excess).sum(axis=0) / ((weights**2).sum(axis=0) + 1e-300)
            scatter = np.maximum(scatter + step, scatter / 3)
        return np.asarray(scatter, np.float32)


def without_rare_features(rows: TrainingRows, correlated: float) -> TrainingRows:
    """With no values where a row stands out from nine tenths of the rest, so that no model learns what a few share.

    They are found with one component, since a model with more would already have learnt them.
    """
    pixels = rows.pixels
    n_rows, n_columns = pixels.values.shape
    model = learn(rows, 1, most_iterations=2).likelihood
    misses = WindowMisses.of_fits(model.fit(pixels)[0], model, correlated)
    sizes = np.abs(misses.sigmas(misses.scatter()))
    is_covered = np.isfinite(misses.variances)
    ranks = n_rows - 1 - ((1 - _COMMON_QUANTILE) * is_covered.sum(axis=0)).astype(int)
    common = np.take_along_axis(np.sort(sizes, axis=0), ranks[None], 0)
    row, window = np.nonzero(sizes > np.maximum(_RARE_SIGMAS, _RARE_OVER_COMMON * common))
    starts, widths = (one[window] for one in windows_of(n_columns))
    # Half a width more goes on each side.
    changes = np.zeros((n_rows, n_columns + 1), np.int32)
    np.add.at(changes, (row, (starts - widths // 2).clip(0)), 1)
    np.add.at(changes, (row, (starts + 3 * widths // 2).clip(max=n_columns)), -1)
    return replace(rows, pixels=pixels.without(changes.cumsum(axis=1)[:, :-1] > 0))
