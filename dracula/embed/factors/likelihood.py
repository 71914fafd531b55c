"""The factor model's likelihood, and what it makes of some rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dracula.core.arrays import Array, median_of_known, usable
from dracula.core.stored import Stored
from dracula.data.noise import FEWEST_FOR_NOISE, estimated_errors
from dracula.prepare.continuum import level_of

_LARGEST_VALUE = 1e6
"""In units of the usual one. Its square must fit into single precision many times over."""
_ROBUST_SIGMAS = 4.0
"""A pixel that the fit misses by more counts as if its error were larger."""
_SCALE_VARIANCE = 1.0
"""Of the scale about its first guess, as a share of it: wide enough to leave it to the data."""
# A row's errors are believed while its scatter is within the first factor of what they imply, and not past the second.
_BELIEVED_WITHIN = 1.3
_REPLACED_BEYOND = 1.8


@dataclass
class Pixels:
    """Rows (rows, columns) in the model's units, in single precision."""

    values: Array
    """0 where there is none."""
    variance: Array
    """Of the noise; infinite where there is no value."""
    level: Array
    """(rows, 1) What each row was divided by."""

    @classmethod
    def of(cls, rows: Array, errors: Array | None, zero: Array, unit: float | None) -> Self:
        """Rows less `zero` (columns,), over `unit`; or, if that is None, each over its own median size."""
        good = usable(rows, errors)
        rows = rows if good.all() else np.where(good, rows, np.nan)
        level = level_of(rows) if unit is None else np.full((len(rows), 1), unit)
        with np.errstate(over="ignore"):
            values = ((rows - zero) / level).clip(-_LARGEST_VALUE, _LARGEST_VALUE).astype(np.float32)
            sigma = estimated_errors(values) if errors is None else np.minimum(errors / level, _LARGEST_VALUE)
        variance = np.square(sigma, dtype=np.float32)
        values[~good], variance[~good] = 0, np.inf
        return cls(values, variance, level)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.values[rows], self.variance[rows], self.level[rows])

    def without(self, hidden: Array) -> Self:
        """With no value where `hidden` (rows, columns) is True, unless a row would then have none."""
        hidden = hidden & (self.known & ~hidden).any(axis=1, keepdims=True)
        return type(self)(np.where(hidden, 0, self.values), np.where(hidden, np.inf, self.variance), self.level)

    @cached_property
    def known(self) -> Array:
        return np.asarray(np.isfinite(self.variance))


@dataclass
class RowFits:
    """The best fit to each of some rows. The pixels' arrays are (rows, columns), in units of each row's `unit`."""

    coefficients: Array
    """(rows, 1 + features) Of the mean, and then of each component."""
    covariance: Array
    """(rows, 1 + features, 1 + features) Theirs."""
    residuals: Array
    weights: Array
    """One over the variance that each pixel should have, from its noise and the scatter; 0 where it has no value."""
    unit: Array
    """(rows, 1) The first guess at each row's scale, in units of its `Pixels.level`."""

    @property
    def scale(self) -> Array:
        """(rows, 1) Against the first guess. Noise can make it negative, which would turn the features over."""
        return np.asarray(np.maximum(self.coefficients[:, :1], 0.3))

    @property
    def features(self) -> Array:
        """(rows, features) In units of their spread among the training rows."""
        return np.asarray(self.coefficients[:, 1:] / self.scale)

    @cached_property
    def misses(self) -> Array:
        """The residuals in units of their expected size; 0 where there is no value."""
        return np.asarray(self.residuals * np.sqrt(self.weights))

    def robust_weights(self) -> Array:
        return np.asarray(self.weights * _ROBUST_SIGMAS**2 / np.maximum(self.misses**2, _ROBUST_SIGMAS**2))


@dataclass
class Likelihood(Stored):
    """A row is scale × (mean + features · basis), with the variance σ² + scatter. The features are unit Gaussians."""

    mean: Array
    """(columns,)"""
    basis: Array
    """(features, columns)"""
    scatter: Array
    """(columns,) The variance that the basis leaves; infinite where no training row had a value."""
    zero: Array
    """(columns,) What is taken from every row first."""
    unit: float | None
    """What every row is then divided by. None if the scale is free."""
    noise_factor: float = 1.0
    """What the squares of the errors are multiplied by, to match the training rows' residuals."""
    usual_roughness: float = 0.0
    """The median `roughness` of the training rows; 0 if it is not known."""

    def pixels(self, rows: Array, errors: Array | None) -> Pixels:
        return Pixels.of(rows, errors, self.zero, self.unit)

    @cached_property
    def design(self) -> Array:
        """(1 + features, columns) The mean over the basis."""
        return np.vstack([self.mean, self.basis]).astype(np.float32)

    @cached_property
    def products(self) -> Array:
        """(pairs, columns) The product of each pair of the design's rows, in the order of `pairs_of`."""
        first, second = np.triu_indices(len(self.design))
        return np.asarray(self.design[first] * self.design[second])

    @cached_property
    def prior_precision(self) -> Array:
        """(1 + features,)"""
        return np.append(1 / _SCALE_VARIANCE if self.unit is None else 1e12, np.ones(len(self.basis)))

    def first_scale(self, pixels: Pixels) -> Array:
        """(rows, 1) A row that covers only where the mean is faint has a larger scale than its own median."""
        if self.unit is not None:
            return np.ones((len(pixels.values), 1), np.float32)
        size = np.abs(self.design[0]) * (is_learnt := np.isfinite(self.scatter))
        covered = (pixels.known @ size + 1e-6) / (pixels.known @ is_learnt.astype(np.float32) + 1e-6)
        return np.asarray(size[is_learnt].mean() / np.maximum(covered, 1e-3), np.float32)[:, None]

    def fit_once(self, pixels: Pixels, earlier: RowFits | None = None) -> RowFits:
        """The most probable features. Pixels that an `earlier` fit missed by far count for less."""
        unit = self.first_scale(pixels) if earlier is None else earlier.unit
        weights = 1 / (pixels.variance * np.float32(self.noise_factor / unit**2) + self.scatter.astype(np.float32))
        offsets, used = pixels.values / unit - self.design[0], weights
        if earlier is not None:
            used = replace(earlier, weights=weights).robust_weights()
        normal = symmetric_from_pairs(used @ self.products.T)
        # Single precision leaves the sums uncertain in their seventh digit.
        np.einsum("rkk->rk", normal)[:] += 1e-6 * np.einsum("rkk->rk", normal) + self.prior_precision
        covariance = np.linalg.inv(normal)
        found = (covariance @ ((used * offsets) @ self.design.T)[:, :, None])[:, :, 0]
        offsets -= found.astype(np.float32) @ self.design
        found[:, 0] += 1
        return RowFits(found, covariance, offsets, weights, unit)

    def fit(self, pixels: Pixels) -> tuple[RowFits, Array]:
        """The robust fit to each row, and the factor (rows,) by which the row's own scatter corrects its errors."""
        first = self.fit_once(pixels)
        factors = self.error_factors(roughness(first, pixels))
        return self.fit_once(with_error_factors(pixels, factors), first), factors

    def error_factors(self, row_roughness: Array) -> Array:
        """(rows,) 1 for a row whose errors bear out its scatter as the training rows' do; otherwise their ratio."""
        if not self.usual_roughness:
            return np.ones(len(row_roughness))
        excess = np.log(np.nan_to_num(row_roughness / self.usual_roughness, nan=1).clip(1e-2, 1e2))
        doubt = np.interp(np.abs(excess), np.log([_BELIEVED_WITHIN, _REPLACED_BEYOND]), [0, 1])
        return np.asarray(np.exp(doubt * excess))

    def log_likelihood(self, fits: RowFits) -> Array:
        """(rows,) Of each row, whatever its features are. Far misses count by their logarithm, as in a Student's t."""
        squares = _ROBUST_SIGMAS**2 * np.log1p(fits.misses**2 / _ROBUST_SIGMAS**2)
        misfit = (squares - np.log(np.where(fits.weights > 0, fits.weights, 1))).sum(axis=1, dtype=float)
        volume = np.linalg.slogdet(fits.covariance * self.prior_precision)[1]
        return np.asarray((volume - misfit - (fits.coefficients[:, 1:] ** 2).sum(axis=1)) / 2)

    def rebuilt(self, fits: RowFits, pixels: Pixels) -> Array:
        """The fits at every column, in the rows' own units."""
        return np.asarray(fits.coefficients @ self.design * fits.unit * pixels.level + self.zero)


def roughness(fits: RowFits, pixels: Pixels) -> Array:
    """(rows,) The scatter of the residuals between nearby columns, over the errors; NaN if that cannot be told."""
    residuals = fits.residuals
    if residuals.shape[1] < FEWEST_FOR_NOISE:
        return np.full(len(residuals), np.nan)
    step = 1 + residuals.shape[1] // 250  # A few hundred values give the median well enough.
    left, middle, right = slice(0, -4, step), slice(2, -2, step), slice(4, None, step)
    variance = 4 * pixels.variance[:, middle] + pixels.variance[:, left] + pixels.variance[:, right]
    bends = 2 * residuals[:, middle] - residuals[:, left] - residuals[:, right]
    ratios = np.abs(bends) / np.sqrt(np.where((variance > 0) & (variance < np.inf), variance, np.nan))
    return np.asarray(median_of_known(ratios, axis=1) * fits.unit[:, 0] / 0.6745, float)


def with_error_factors(pixels: Pixels, factors: Array) -> Pixels:
    return replace(pixels, variance=pixels.variance * np.square(factors, dtype=np.float32)[:, None])


def pairs_of(matrices: Array) -> Array:
    """(matrices, pairs) The upper triangle of each symmetric matrix, in single precision."""
    return np.asarray(matrices[:, *np.triu_indices(matrices.shape[1])], np.float32)


def symmetric_from_pairs(pairs: Array) -> Array:
    """The inverse of `pairs_of`, in double precision."""
    size = int(np.sqrt(2 * pairs.shape[1]))
    places = np.zeros((size, size), int)
    places[np.triu_indices(size)] = np.arange(pairs.shape[1])
    return np.asarray(np.take(pairs, np.maximum(places, places.T), axis=1), float)
