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
from dracula.prepare.transforms import WITHOUT_CONTINUUM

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


@dataclass
class View(Stored):
    """What is done to a matrix's rows before their likelihood is worked out."""

    continuum_bins: int
    """The width of a continuum to divide by; 0 for none."""
    is_derivative: bool
    """Whether they are derivatives of log flux. Those are integrated, so that a line is strange where it lies."""
    noise_ratio: float
    """The σ of log flux over that of its derivative."""
    has_free_contrast: bool
    """Whether each row's lines are brought to one strength. A faint imitation of a supernova is then no less odd."""
    has_free_scale: bool

    @classmethod
    def of(cls, layout: Layout, matrix: Array) -> Self:
        preset, recipe = layout.preset, layout.recipe
        is_derivative, is_divided = layout.transform == "log_derivative", layout.transform in WITHOUT_CONTINUUM
        divides = recipe and recipe.transform == "median" and preset and preset.divides_continuum
        has_free_contrast = is_derivative or (is_divided and bool(preset and preset.varies_in_contrast))
        return cls(
            recipe.continuum_bins if recipe and divides else 0,
            is_derivative,
            noise_of_flux_over_derivative(recipe.smooth_bins) if recipe else 1.0,
            has_free_contrast,
            not has_free_contrast and has_free_scale(matrix),
        )

    def __call__(self, rows: Array, errors: Array | None) -> ViewedRows:
        """Of rows that are in memory."""
        good = usable(rows, errors)
        rows, errors = over_continuum(
            np.where(good, rows, np.nan).clip(-_LARGEST_VALUE, _LARGEST_VALUE), errors, self.continuum_bins
        )
        if self.is_derivative:
            width, rows = _CONTINUUM_SHARE * rows.shape[1], np.where(good, np.nancumsum(rows, axis=1), np.nan)
            rows = rows - running_mean(np.where(good, running_mean(rows, width), np.nan), width)
        errors = np.where(good, estimated_errors(rows) if errors is None else errors * self.noise_ratio, np.nan)
        some = slice(None, None, 1 + rows.shape[1] // 100)
        noise = median_of_known(errors[:, some] / (level_of(rows[:, some]) if self.has_free_scale else 1), axis=1)
        if self.has_free_contrast:
            rows = rows - np.nanmean(rows, axis=1, keepdims=True)
            weights = 1 / (errors**2 + np.nanmean(rows**2, axis=1, keepdims=True) + 1e-100)
            total, of_noise = (
                np.nansum(weights * one**2, axis=1) / np.nansum(weights, axis=1) for one in (rows, errors)
            )
            contrast = np.sqrt(np.maximum(total - of_noise, _LEAST_SIGNAL * total) + 1e-100)[:, None]
            rows, errors = rows / contrast, errors / contrast
        return ViewedRows(rows, errors, noise)

    def wavelengths(self, layout: Layout) -> Array | None:
        """Of the viewed columns, in Å. The integral up to a column is the flux of the bin after it."""
        if self.is_derivative and (of_flux := layout.wavelengths(layout.n_columns + 1)) is not None:
            return of_flux[1:]
        return layout.column_wavelengths
