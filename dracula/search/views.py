"""Rows as the outlier model sees them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array, median_of_known, usable
from dracula.core.stored import Stored
from dracula.data.noise import estimated_errors
from dracula.embed.factors.reducer import has_free_scale
from dracula.embed.reduction import over_continuum
from dracula.prepare.continuum import level_of, running_mean
from dracula.prepare.layout import Layout
from dracula.prepare.smoothing import noise_of_flux_over_derivative
from dracula.prepare.transforms import COMPRESSED, WITHOUT_CONTINUUM, errors_allowing_for_noise, with_gaussian_noise

_CONTINUUM_SHARE = 0.24
"""Of the range: the width of each of the two running means that are taken from the integral of a derivative."""
_LEAST_SIGNAL = 0.3
"""However noisy a row is, this share of its variance is taken for its lines."""
_LARGEST_VALUE = 1e100


@dataclass
class ViewedRows:
    """Some rows and their 1σ, (rows, columns), with NaN where they have no value."""

    values: Array
    errors: Array
    noise: Array
    """(rows,) The usual σ of each, as a share of its flux where it has one."""
    contrast: Array
    """(rows,) The strength of each one's lines and noise together, where lines are brought to one strength; else 1."""


@dataclass
class View(Stored):
    """What is done to a matrix's rows before their likelihood is worked out."""

    continuum_bins: int
    """The width of a continuum to divide by; 0 for none."""
    usual_derivative: Array | None
    """(columns,) The median row, if rows are derivatives of log flux.

    Those are integrated, so that a line is strange where it lies. This carries the integral across what a row lacks.
    """
    noise_ratio: float
    """The σ of log flux over that of its derivative."""
    usual_power: Array | None
    """(columns,) How strong lines usually are at each column, if each row's are brought to one strength.

    A faint imitation of a supernova is then no less odd than a strong one.
    """
    has_free_scale: bool
    is_compressed: bool
    """Whether the transform took the asinh of strong lines."""
    restores_noise: bool = False
    """Whether the values of such rows are corrected for their noise. Models of format 4 correct only the errors."""

    @property
    def is_derivative(self) -> bool:
        return self.usual_derivative is not None

    @classmethod
    def of(cls, layout: Layout, matrix: Array) -> Self:
        """For a matrix, of which these are some rows."""
        preset, recipe = layout.preset, layout.recipe
        is_derivative, is_divided = layout.transform == "log_derivative", layout.transform in WITHOUT_CONTINUUM
        divides = recipe and recipe.transform == "median" and preset and preset.divides_continuum
        has_free_contrast = is_derivative or (is_divided and bool(preset and preset.varies_in_contrast))
        self = cls(
            recipe.continuum_bins if recipe and divides else 0,
            np.nan_to_num(median_of_known(matrix, axis=0)) if is_derivative else None,
            noise_of_flux_over_derivative(recipe.smooth_bins) if recipe else 1.0,
            np.ones(matrix.shape[1]) if has_free_contrast else None,
            not has_free_contrast and has_free_scale(matrix),
            layout.transform in COMPRESSED,
            restores_noise=True,
        )
        if has_free_contrast:
            power = np.nan_to_num(median_of_known(self(matrix, None).values ** 2, axis=0))
            power = running_mean(power[None], len(power) / 10)[0] + 1e-12
            self.usual_power = np.maximum(power / power.mean(), 0.1)
        return self

    def __call__(self, rows: Array, errors: Array | None) -> ViewedRows:
        """Of rows that are in memory."""
        good = usable(rows, errors)
        if self.is_compressed and errors is not None and self.restores_noise:
            rows, errors = with_gaussian_noise(np.where(good, rows, np.nan), errors)
        elif self.is_compressed and errors is not None:
            errors = errors_allowing_for_noise(rows, errors)
        rows, errors = over_continuum(
            np.where(good, rows, np.nan).clip(-_LARGEST_VALUE, _LARGEST_VALUE), errors, self.continuum_bins
        )
        if self.usual_derivative is not None:
            width, rows = (
                _CONTINUUM_SHARE * rows.shape[1],
                np.cumsum(np.where(good, rows, self.usual_derivative), axis=1),
            )
            rows = np.where(good, rows - running_mean(running_mean(rows, width), width), np.nan)
        errors = np.where(good, estimated_errors(rows) if errors is None else errors * self.noise_ratio, np.nan)
        some = slice(None, None, 1 + rows.shape[1] // 100)
        noise = median_of_known(errors[:, some] / (level_of(rows[:, some]) if self.has_free_scale else 1), axis=1)
        if self.usual_power is None:
            return ViewedRows(rows, errors, noise, np.ones(len(rows)))
        # A row that covers only where lines are weak is not taken for one with weak lines.
        rows = rows if self.is_derivative else rows - 1
        squares, variances = np.where(good, rows**2, 0), np.where(good, errors**2, 0)
        weights = good / (variances + squares.sum(axis=1, keepdims=True) / good.sum(axis=1, keepdims=True) + 1e-100)
        total, of_noise = (
            np.einsum("rc,rc->r", weights, one) / (weights @ self.usual_power) for one in (squares, variances)
        )
        signal = np.sqrt(np.maximum(total - of_noise, _LEAST_SIGNAL * total) + 1e-100)[:, None]
        return ViewedRows(rows / signal, errors / signal, noise, np.sqrt(total + 1e-100))

    def wavelengths(self, layout: Layout) -> Array | None:
        """Of the viewed columns, in Å. The integral up to a column is the flux of the bin after it."""
        if self.is_derivative and (of_flux := layout.wavelengths(layout.n_columns + 1)) is not None:
            return of_flux[1:]
        return layout.column_wavelengths
