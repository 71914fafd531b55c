"""Causes of strangeness that lie in the observation and not in the object: the sky, and a wrong redshift."""

from dataclasses import replace

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data import sky
from dracula.data.rows import numbers
from dracula.prepare.continuum import running_mean
from dracula.prepare.layout import Layout
from dracula.search.measures import Yardstick
from dracula.search.views import ViewedRows

_SKY_LINE_REACH = 8.0
"""In Å."""
_TEMPLATES = 12
"""Training rows that a spectrum is cross-correlated with, to find redshifts worth trying."""
_CANDIDATES = 3
_LEAST_OVERLAP = 0.5
"""The share of a spectrum's pixels that must still lie in the model's range at another redshift."""


def observed_over_grid(layout: Layout, rows: Table) -> Array:
    """(rows,) What each row's wavelengths were observed at, over the grid's. NaN for one at rest with no redshift."""
    redshifts = numbers(rows, "redshift")
    return np.asarray(
        1 + (redshifts if layout.is_rest_frame else np.where(numbers(rows, "rest_frame") == 1, redshifts, 0))
    )


def sky_pixels(layout: Layout, wavelengths: Array, stretch: Array) -> Array:
    """(rows, columns) True where the sky emits or absorbs most. `stretch` is from `observed_over_grid`."""
    recipe, step = layout.recipe, np.gradient(wavelengths) * stretch[:, None]
    # Smoothing spreads a band. Lines that it does not leave narrow are gone, or could be anything.
    blur = step * (1 + (recipe.smooth_bins / 4 if recipe else 0))
    has_lines = not recipe or recipe.smooth_bins == 1 or recipe.narrow_lines == "keep"
    observed, is_sky = wavelengths * stretch[:, None], np.zeros(step.shape, bool)
    for low, high in sky.DEEP_BANDS:
        is_sky |= (observed > low - blur) & (observed < high + blur)
    for line in sky.BRIGHT_LINES if has_lines else ():
        is_sky |= np.abs(observed - line) < _SKY_LINE_REACH + step
    return is_sky


def likely_shifts(yardstick: Yardstick, rows: ViewedRows, wavelengths: Array, least: float) -> Array:
    """(rows, _CANDIDATES) Changes of ln(1 + z), of more than `least`, at which rows look most like the training rows.

    They are the peaks of a cross-correlation by FFT. NaN stands for one that is not as good as no change.
    """
    from scipy import fft

    logarithms, model = np.log(wavelengths), yardstick.likelihood
    pixels = model.pixels(rows.values, rows.errors)
    grid = np.linspace(logarithms[0], logarithms[-1], 2 * len(wavelengths))
    nearest, length = (
        np.interp(grid, logarithms, np.arange(len(logarithms))).round().astype(int),
        fft.next_fast_len(2 * len(grid), True),
    )

    def lines_of(values: Array, known: Array) -> Array:
        values = np.where(known, values, np.nan)
        lines = np.nan_to_num(values - running_mean(values, len(wavelengths) / 8))
        # One very strong line would match any other.
        return np.asarray(
            np.arcsinh(lines / (3 * np.abs(lines).mean(axis=1, keepdims=True) + 1e-30))[:, nearest], np.float32
        )

    def correlation(first: Array, second: Array) -> Array:
        return np.asarray(fft.irfft(fft.rfft(first, length) * fft.rfft(second, length).conj(), length))

    order = np.argsort(yardstick.reference[:, 0])
    chosen = yardstick.reference[order[((np.arange(_TEMPLATES) + 0.5) / _TEMPLATES * len(order)).astype(int)]]
    is_learnt = np.isfinite(model.scatter)
    templates = lines_of(model.mean + chosen @ model.basis + model.zero / (model.unit or 1), is_learnt[None])
    weights = 1 / (pixels.variance + np.median(model.scatter[is_learnt]))
    weights = (weights / (weights.max(axis=1, keepdims=True) + 1e-30))[:, nearest].astype(np.float32)
    shifts, found = np.fft.fftfreq(length) * length * (grid[1] - grid[0]), np.full((len(weights), _CANDIDATES), np.nan)
    for row, lines in enumerate(lines_of(pixels.values + model.zero / (model.unit or 1), pixels.known)):
        power = correlation(weights[row], templates**2).clip(0)
        match = (correlation(weights[row] * lines, templates) / np.sqrt(power + 1e-3 * power.max() + 1e-30)).max(axis=0)
        covered = (weights[row] > 0).astype(np.float32)
        overlap = correlation(covered, is_learnt[nearest].astype(np.float32)) / max(covered.sum(), 1)
        is_peak = (match > np.roll(match, 1)) & (match >= np.roll(match, -1)) & (match > match[0])
        peaks = np.flatnonzero(is_peak & (np.abs(shifts) > least) & (overlap > _LEAST_OVERLAP))
        best = peaks[np.argsort(-match[peaks])[:_CANDIDATES]]
        found[row, : len(best)] = shifts[best]
    return found


def shifted(rows: ViewedRows, wavelengths: Array, shifts: Array) -> ViewedRows:
    """Rows as they would be if each one's ln(1 + z) were larger by its shift; NaN beyond their ends."""

    def moved(values: Array) -> Array:
        pairs = zip(values, np.exp(shifts), strict=True)
        return np.array([np.interp(wavelengths * stretch, wavelengths, row, np.nan, np.nan) for row, stretch in pairs])

    return replace(rows, values=moved(rows.values), errors=moved(rows.errors))
