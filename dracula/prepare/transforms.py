"""What a row may hold in place of the flux, and the way back."""

from typing import Literal

import numpy as np

from dracula.core.arrays import Array

Transform = Literal["log_derivative", "median", "continuum", "asinh", "continuum_asinh", "minmax", "none"]
WITHOUT_CONTINUUM = ("continuum", "continuum_asinh")
_TAMED = ("asinh", "continuum_asinh")

# Beyond this departure from the continuum, a line counts by its logarithm.
_KNEE = 0.5
# Shares of the usual flux. A faint end holds little but noise, which dividing by its own level would blow up.
_FAINTEST_CONTINUUM = 0.1
_STRONGEST_IN_CONTINUUM = 2.0
# One corrupt value must not overflow the flux.
_LARGEST_LOG = 100.0


def continuum_of(flux: Array, width: int) -> Array:
    """The running mean, over an odd `width` of bins, of rows (rows, bins) at any scale. NaN is left out.

    Lines brighter than twice the level around them are cut down first, so that they do not lift it.
    """
    known = np.isfinite(flux)
    flux, level = np.where(known, flux, np.nan), _level(flux)
    counts = np.maximum(_running_sum(known, width), 1)
    continuum = np.nan_to_num(flux.clip(-level, 100 * level))
    for _ in range(2):
        ceiling = _STRONGEST_IN_CONTINUUM * np.maximum(_running_sum(continuum, width) / counts, level)
        continuum = np.minimum(continuum, ceiling)
    return np.asarray(np.maximum(_running_sum(continuum, width) / counts, _FAINTEST_CONTINUUM * level))


def _running_sum(rows: Array, width: int) -> Array:
    totals = np.cumsum(np.pad(rows, ((0, 0), (width // 2 + 1, width // 2))), axis=1, dtype=float)
    return np.asarray(totals[:, width:] - totals[:, :-width])


def asinh_compressed(row: Array, sigma: Array, transform: Transform) -> tuple[Array, Array]:
    """A row whose continuum is near 1, and its σ, with strong lines compressed if the transform asks for that."""
    if transform not in _TAMED:
        return row, sigma
    excess = (row - 1) / _KNEE
    return 1 + _KNEE * np.arcsinh(excess), sigma / np.hypot(1, excess)


def _untamed(rows: Array) -> Array:
    return np.asarray(1 + _KNEE * np.sinh(((rows - 1) / _KNEE).clip(-_LARGEST_LOG, _LARGEST_LOG)))


def to_flux(rows: Array, transform: Transform | None, like: Array | None = None) -> Array:
    """Rows as flux over its median, without the continuum if that was divided out. NaN stays NaN.

    Reconstructions are put on the scale of the rows that they are `like`, and not on their own.
    """
    if transform in _TAMED:
        rows, like = _untamed(rows), None if like is None else _untamed(like)
    if transform != "log_derivative":
        return np.asarray(rows / _level(rows if like is None else like))
    logarithm = _log_flux(rows)
    if like is not None:
        # A derivative leaves the scale free. It is the one that fits best.
        logarithm += np.nanmean(_log_flux(like) - logarithm, axis=1, keepdims=True)
    return np.asarray(
        np.exp(logarithm.clip(max=_LARGEST_LOG)) / _level(np.exp(_log_flux(rows if like is None else like)))
    )


def _log_flux(derivatives: Array) -> Array:
    missing = np.isnan(derivatives)
    total = np.pad(np.cumsum(np.where(missing, 0, derivatives), axis=1, dtype=float), ((0, 0), (1, 0)))
    return np.where(np.pad(missing, ((0, 0), (1, 0)), "edge"), np.nan, total.clip(-_LARGEST_LOG, _LARGEST_LOG))


def normalised(flux: Array) -> Array:
    """Each row over the median of its size, so that flux scale means nothing."""
    return np.asarray(flux / _level(flux))


def _level(flux: Array) -> Array:
    size = np.abs(flux, dtype=float)
    median = np.nanmedian if np.isnan(size).any() else np.median
    level = median(size, axis=1, keepdims=True)
    level = np.where(level > 0, level, np.nanmax(size, axis=1, keepdims=True))
    return np.where(level > 0, level, 1)
