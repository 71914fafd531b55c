"""The errors of the features of single spectra."""

from dataclasses import replace

import numpy as np

from dracula.core.arrays import Array, row_slices, sample_rows, take_with_errors, usable
from dracula.core.workers import one_thread
from dracula.data.redshifts import shift_errors
from dracula.embed.pca import principal_axes
from dracula.embed.reduction import Reduction
from dracula.prepare.smoothing import noise_correlation
from dracula.prepare.spectrum_set import SpectrumSet

_SCATTER_AXES = 24  # Principal axes of the residuals that are kept.
_SCATTER_VALUES = 300_000  # The size of the sample that they are found from.


def scatter_of(reduction: Reduction, spectra: SpectrumSet, features: Array) -> Array | None:
    """(axes, columns) The main ways in which rows depart from their reconstructions, each at its 1σ.

    It is what a missing pixel might have held. None for a reducer that needs every pixel, or that knows this itself.
    """
    if not reduction.takes_gaps or reduction.reducer.has_free_scale:
        return None
    chosen = sample_rows(len(spectra), max(_SCATTER_VALUES // spectra.layout.n_columns, 200))
    rows, errors = take_with_errors(*replace(reduction, gap_filler=None).input_of(spectra[chosen]), slice(None))
    residuals = np.where(usable(rows, errors), rows - reduction.reducer.inverse_transform(features[chosen]), 0)
    sizes = np.linalg.norm(residuals, axis=1, keepdims=True)
    residuals *= np.minimum(np.quantile(sizes, 0.8) / np.maximum(sizes, 1e-300), 1)
    _, axes, variances, _ = principal_axes(residuals, min(_SCATTER_AXES, *residuals.shape))
    return np.asarray(axes * np.sqrt(variances)[:, None])


def covariance_of(reduction: Reduction, scatter: Array | None, spectra: SpectrumSet, features: Array) -> Array | None:
    """(rows, features, features), from noise, missing pixels and the redshift; None where they are not known."""
    reducer, layout = reduction.reducer, reduction.layout
    if not reducer.has_errors or spectra.errors is None:
        return None
    matrix, sigmas = reduction.rescaled(spectra.matrix, spectra.errors)
    recipe = layout.recipe
    lags = noise_correlation(recipe.smooth_bins, recipe.transform == "log_derivative") if recipe else np.ones(1)
    parts, shifts = [], shift_errors(spectra.rows)
    for part in row_slices(len(spectra), layout.n_columns * features.shape[1]):
        rows, errors = take_with_errors(matrix, sigmas, part)
        assert errors is not None
        used = errors if reduction.uses_errors else None
        if (own := reducer.feature_covariance(rows, used)) is not None:
            parts.append(own + _from_redshift(reduction, rows, used, shifts[part]))
            continue
        with one_thread():
            good, slopes = usable(rows, errors if reducer.weighted else None), reducer.slopes(features[part])
        weights = np.where(good, reducer.pixel_weights(used), 0)
        response = _response(slopes, weights)
        noise = response * np.where(good, np.nan_to_num(errors), 0)[:, None]
        covariance = noise @ _correlated(noise, lags).transpose(0, 2, 1)
        if scatter is not None and not good.all():
            usual = weights.sum(axis=1, keepdims=True) / good.sum(axis=1, keepdims=True)
            changes = (response - _response(slopes, np.where(good, weights, usual))) @ scatter.T
            covariance += changes @ changes.transpose(0, 2, 1)
        if shifts[part].any() and (moved := layout.change_with_shift(rows)) is not None:
            change = (response @ np.nan_to_num(moved)[:, :, None]) * shifts[part, None, None]
            covariance += change @ change.transpose(0, 2, 1)
        parts.append(covariance)
    return np.concatenate(parts)


def _from_redshift(reduction: Reduction, rows: Array, errors: Array | None, shifts: Array) -> Array | float:
    """(rows, features, features) What errors in ln(1 + z) add, from the features of rows that are moved by them."""
    if not shifts.any() or (moved := reduction.layout.change_with_shift(rows)) is None:
        return 0.0
    step = np.nan_to_num(moved) * shifts[:, None]
    change = (reduction.reducer.encode(rows + step, errors) - reduction.reducer.encode(rows - step, errors)) / 2
    return np.asarray(change[:, :, None] * change[:, None])


def _response(slopes: Array, weights: Array) -> Array:
    """(rows, features, columns) How the best features change with each pixel."""
    weighted = slopes * weights[:, None]
    normal = weighted @ slopes.transpose(0, 2, 1)
    ridge = (1e-9 * np.einsum("rkk->r", normal)[:, None, None] + 1e-300) * np.eye(slopes.shape[1])
    return np.asarray(np.linalg.inv(normal + ridge) @ weighted)


def _correlated(values: Array, lags: Array) -> Array:
    """Times the matrix of correlations between columns."""
    if len(lags) == 1:
        return values
    from scipy.ndimage import correlate1d

    return np.asarray(correlate1d(values, np.r_[lags[:0:-1], lags], mode="constant"))


def feature_columns(features: Array, covariance: Array | None, *, with_errors: bool = True) -> dict[str, Array]:
    """`feature_1`, `feature_1_error` and so on. The errors are blank where they are not known."""
    errors = (
        np.full(features.shape, np.nan) if covariance is None else np.sqrt(np.einsum("rkk->rk", covariance).clip(0))
    )
    columns = {}
    for number, (values, sigma) in enumerate(zip(features.T, errors.T, strict=True), 1):
        columns[f"feature_{number}"] = values
        columns |= {f"feature_{number}_error": _four_digits(sigma)} if with_errors else {}
    return columns


def _four_digits(values: Array) -> Array:
    units = 10.0 ** (3 - np.floor(np.log10(np.where(values > 1e-300, values, 1))))
    return np.asarray((values * units).round() / units)
