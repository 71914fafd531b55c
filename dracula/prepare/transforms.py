"""What a row may hold in place of the flux, and the way back."""

from typing import Literal

import numpy as np

from dracula.core.arrays import Array
from dracula.prepare.continuum import level_of, running_mean

Transform = Literal["log_derivative", "median", "continuum", "asinh", "continuum_asinh", "minmax", "none"]
WITHOUT_CONTINUUM = ("continuum", "continuum_asinh")
COMPRESSED = ("asinh", "continuum_asinh")

# Beyond this departure from the continuum, a line counts by its logarithm.
_KNEE = 0.5
_NOISE_SIGMAS = 3.5
_CONTINUUM_BINS = 60
_LARGEST_CONTINUUM = 6.0
"""In units of the knee. A line must not raise the flux around it."""
# One corrupt value must not overflow the flux.
_LARGEST_LOG = 100.0


def asinh_compressed(row: Array, sigma: Array, transform: Transform) -> tuple[Array, Array]:
    """A row whose continuum is near 1, and its σ, with strong lines compressed if the transform asks for that."""
    if transform not in COMPRESSED:
        return row, sigma
    excess = (row - 1) / _KNEE
    return 1 + _KNEE * np.arcsinh(excess), sigma / np.hypot(1, excess)


def errors_allowing_for_noise(rows: Array, errors: Array) -> Array:
    """Of compressed rows. Their own errors shrink with a value's departure, even if noise alone made that departure."""
    excess = (_uncompressed(rows) - 1) / _KNEE
    sigma = errors * np.hypot(1, excess)
    return np.asarray(sigma / np.sqrt(1 + np.maximum(excess**2 - (2 * sigma / _KNEE) ** 2, 0)))


def with_gaussian_noise(rows: Array, errors: Array) -> tuple[Array, Array]:
    """Compressed rows and their errors, as if only the signal had been compressed.

    Compression skews noise that is as large as the knee. So it is made linear about each value's likely signal, which
    is the flux around it and any departure from that beyond the noise.
    """
    excess = (_uncompressed(rows) - 1) / _KNEE
    sigma = errors * np.hypot(1, excess)
    around = running_mean(excess.clip(-_LARGEST_CONTINUUM, _LARGEST_CONTINUUM), _CONTINUUM_BINS)
    beyond_noise = np.sqrt(np.maximum((excess - around) ** 2 - (_NOISE_SIGMAS * sigma / _KNEE) ** 2, 0))
    signal = around + np.sign(excess - around) * beyond_noise
    slope = 1 / np.hypot(1, signal)
    return 1 + _KNEE * (np.arcsinh(signal) + slope * (excess - signal)), sigma * slope


def _uncompressed(rows: Array) -> Array:
    return np.asarray(1 + _KNEE * np.sinh(((rows - 1) / _KNEE).clip(-_LARGEST_LOG, _LARGEST_LOG)))


def to_flux(rows: Array, transform: Transform | None, like: Array | None = None) -> Array:
    """Rows as flux over its median, without the continuum if that was divided out. NaN stays NaN.

    Reconstructions are put on the scale of the rows that they are `like`, and not on their own.
    """
    if transform in COMPRESSED:
        rows = _uncompressed(rows)
        like = None if like is None else _uncompressed(like)
    if transform != "log_derivative":
        return np.asarray(rows / level_of(rows if like is None else like))
    logarithm = reference = _log_flux(rows)
    if like is not None:
        # A derivative leaves the scale free. It is the one that fits best.
        reference = _log_flux(like)
        logarithm += np.nanmean(reference - logarithm, axis=1, keepdims=True)
    return np.asarray(np.exp(logarithm.clip(max=_LARGEST_LOG)) / level_of(np.exp(reference)))


def _log_flux(derivatives: Array) -> Array:
    missing = np.isnan(derivatives)
    total = np.pad(np.cumsum(np.where(missing, 0, derivatives), axis=1, dtype=float), ((0, 0), (1, 0)))
    return np.where(np.pad(missing, ((0, 0), (1, 0)), "edge"), np.nan, total.clip(-_LARGEST_LOG, _LARGEST_LOG))
