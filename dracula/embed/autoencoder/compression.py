"""The autoencoder's first step: rows as coefficients of many eigenspectra, with doubtful pixels filled in."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dracula.core.arrays import Array, row_slices, sample_rows, usable
from dracula.core.errors import InputError
from dracula.core.stored import Stored
from dracula.embed.pca import principal_axes
from dracula.nn.layers import in_batches

N_COEFFICIENTS = 96
"""Always this many, padded with zeros, so that the compiled networks fit any matrix."""
ROW_VARIANCE = 300.0
"""Rows are scaled to this total variance, for which the networks' settings were chosen."""
_FILL_STEPS = 24
_SETTLED = 1e-12
"""Of a squared residual, as a share of the first: single precision allows no less."""
# The share of the variance that a good model leaves unexplained. Errors well below it make no difference.
_MISFIT = 0.05
# A corrupt value must not overflow the networks' single precision.
_LARGEST_VALUE = 1e6


@dataclass
class Compression(Stored):
    """An orthonormal basis for centred, scaled rows."""

    mean: Array
    scale: float
    basis: Array
    """(N_COEFFICIENTS, columns)"""
    variances: Array
    """Of each coefficient."""
    tolerance: float
    """The σ, in the rows' units, at which a pixel's weight is one half."""

    @classmethod
    def fit(cls, rows: Array, errors: Array | None) -> tuple["Compression", Array, Array, Array]:
        """The compression, and each row's coefficients, their change per column of shift, and its mean weight."""
        picked = sample_rows(len(rows), max(6_000_000 // rows.shape[1], 1000))
        self = cls._from_sample(rows[picked], None if errors is None else errors[picked])
        parts = []
        for part in row_slices(*rows.shape):
            values, weights = self.standardise(rows[part], None if errors is None else errors[part])
            values = self.filled(values, weights)
            # A shift means nothing to a handful of columns, which are then no spectrum.
            slopes = np.gradient(values + self.mean / self.scale, axis=1) if rows.shape[1] >= 32 else 0 * values
            row_weights = np.ones(len(values)) if weights is None else weights.mean(axis=1)
            parts.append(
                [array.astype(np.float32) for array in (values @ self.basis.T, slopes @ self.basis.T, row_weights)]
            )
        coefficients, slopes, row_weights = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return self, coefficients, slopes, row_weights

    @classmethod
    def _from_sample(cls, rows: Array, errors: Array | None) -> "Compression":
        good = usable(rows, errors)
        weights = good.astype(float)
        typical = 0.0 if errors is None else float(np.median(errors[good]))
        known = np.where(good, rows, 0)
        # The weights depend on the spread, and the spread on the weights; a few rounds settle both.
        for _ in range(1 if errors is None else 4):
            mean = (weights * known).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
            spread = float(np.sqrt((weights * (known - mean) ** 2).sum() / weights.sum()))
            if spread <= 1e-14 * np.abs(mean).max():
                raise InputError("every row is the same, so there is nothing to reduce")
            tolerance = max(spread * _MISFIT**0.5, typical)
            weights = _weights(good, errors, tolerance)
        basis = np.zeros((N_COEFFICIENTS, rows.shape[1]), np.float32)
        scale = spread * (rows.shape[1] / ROW_VARIANCE) ** 0.5
        self = cls(mean, scale, basis, np.zeros(N_COEFFICIENTS, np.float32), tolerance)
        values, pixel_weights = self.standardise(rows, errors)
        count = min(N_COEFFICIENTS, *rows.shape)
        for round_number in range(1 if pixel_weights is None else 3):
            filled = self.filled(values, pixel_weights) if round_number else values * weights
            _, self.basis[:count], self.variances[:count], _ = principal_axes(filled, count)
        return self

    def standardise(self, rows: Array, errors: Array | None) -> tuple[Array, Array | None]:
        """Centred, scaled rows with zeros at missing pixels, and weights from 0 to 1 (None if all are 1)."""
        good = usable(rows, errors)
        values = ((rows - self.mean) / self.scale).clip(-_LARGEST_VALUE, _LARGEST_VALUE)
        if errors is None and good.all():
            return values, None
        return np.where(good, values, 0), _weights(good, errors, self.tolerance)

    def expand(self, coefficients: Array) -> Array:
        """The rows that coefficients stand for."""
        return np.asarray((coefficients @ self.basis) * np.float64(self.scale) + self.mean)

    @property
    def prior_precision(self) -> Array:
        """How firmly each coefficient is held at zero where the pixels say little, against a weight of 1."""
        noise = (self.tolerance / self.scale) ** 2
        return np.asarray(noise / np.maximum(self.variances, 1e-3 * noise), np.float32)

    def filled(self, values: Array, weights: Array | None) -> Array:
        """Standardised rows with their doubtful and missing pixels filled in."""
        if weights is None:
            return values
        return in_batches(partial(_fill, self.basis, self.prior_precision), [values, weights])


def _weights(good: Array, errors: Array | None, tolerance: float) -> Array:
    return good.astype(float) if errors is None else np.where(good, 1 / (1 + (errors / tolerance) ** 2), 0)


def _fill(basis: Array, precision: Array, values: Array, weights: Array) -> Array:
    """Blend each pixel, by its weight, with what the others predict for it. Solved by conjugate gradients.

    `precision` is how firmly each coefficient of the `basis` is held at zero.
    """
    diagonal = weights @ basis.T**2 + precision
    residual = (weights * values) @ basis.T
    solution = np.zeros_like(residual)
    direction = residual / diagonal
    first_size = size = np.vecdot(residual, direction)
    for _ in range(_FILL_STEPS):
        # A row that has settled stays as it is, so that it does not matter how long the others take.
        if not (is_moving := size > _SETTLED * first_size).any():
            break
        image = (weights * (direction @ basis)) @ basis.T + precision * direction
        length = (is_moving * size / np.maximum(np.vecdot(direction, image), 1e-30))[:, None]
        solution += length * direction
        residual -= length * image
        new_size = np.vecdot(residual, residual / diagonal)
        direction = residual / diagonal + (is_moving * new_size / np.maximum(size, 1e-30))[:, None] * direction
        size = new_size
    return np.asarray(weights * values + (1 - weights) * (solution @ basis))
