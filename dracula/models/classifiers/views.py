"""What each of the three networks sees of a spectrum."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.models.reducers.partial_general import min_max, partial_projection, pooling_matrix
from dracula.models.reducers.pca import principal_axes

FEWEST_COLUMNS = 64
"""Shorter rows are not spectra, and reach the networks as they are."""
_N_PARTIAL, _N_POOLS, _N_GENERAL = 16, 400, 40
# Widths of running means, as shares of the columns.
_CONTINUUM, _DENOISING = 1 / 4, 1 / 320


def _running_mean(rows: Array, share: float) -> Array:
    return np.asarray(uniform_filter1d(rows, int(rows.shape[1] * share) | 1, axis=1))


def split_continuum(rows: Array, share: float = _CONTINUUM) -> tuple[Array, Array]:
    """Each row's lines (flux over continuum, minus 1), and its flux without spikes. Flux scale drops out."""
    level = np.abs(rows).mean(axis=1, keepdims=True)
    flux = (rows / np.where(level > 0, level, 1)).astype(np.float32)
    # Cosmic rays and sky residuals are clipped before they can lift the continuum.
    continuum = np.maximum(_running_mean(np.clip(flux, -0.5, 6), share), 0.03)
    lines = np.clip(flux / continuum - 1, -1, 0.5)
    return lines, continuum * (1 + lines)


def _sources(rows: Array, as_published: bool) -> tuple[Array, Array]:
    """The arrays from which the partial and the general features are taken. The CNN sees the first."""
    if rows.shape[1] < FEWEST_COLUMNS:
        return rows, rows
    return (min_max(rows).astype(np.float32),) * 2 if as_published else split_continuum(rows)


def _projections(lines: Array, flux: Array, as_published: bool, seed: int) -> list[Array]:
    n_rows, n_columns = lines.shape
    if n_columns < FEWEST_COLUMNS:
        return [np.eye(n_columns)] * 2
    if as_published:
        return [partial_projection(lines, 2, 12)[1], pooling_matrix(n_columns, 7, seed)]
    # With the continuum divided out, a gradient would add nothing but noise.
    partial = principal_axes(_running_mean(lines, _DENOISING), min(_N_PARTIAL, n_rows - 1))[1].T
    pooling = pooling_matrix(n_columns, _N_POOLS, seed)
    return [partial, pooling @ principal_axes(flux @ pooling, min(_N_GENERAL, n_rows - 1))[1].T]


@dataclass
class Views(Stored):
    """The projections and scalings, fitted on training rows alone."""

    as_published: bool
    projections: list[Array]
    centres: list[Array]
    scales: list[Array]

    @classmethod
    def fit(cls, rows: Array, as_published: bool, seed: int) -> "Views":
        """Fit to training rows."""
        sources = _sources(rows, as_published)
        projections = [matrix.astype(np.float32) for matrix in _projections(*sources, as_published, seed)]
        centres, scales = [], []
        for values in map(np.matmul, sources, projections):
            spread = values.std(axis=0)
            centres.append(values.min(axis=0) if as_published else values.mean(axis=0))
            # Halfway to whitening: weak features count for more, but noise is not blown up.
            scales.append(np.ptp(values, axis=0) if as_published else np.sqrt(spread * spread.max()) / 1.5)
        centres.append(sources[0].mean(axis=0) * (not as_published))
        scales.append(np.array([1 if as_published else (sources[0] - centres[2]).std()], np.float32))
        return cls(as_published, projections, centres, [np.where(scale > 0, scale, 1) for scale in scales])

    def __call__(self, rows: Array) -> list[Array]:
        """The inputs (float32) of the partial, general and convolutional networks."""
        sources = _sources(rows, self.as_published)
        parts = zip((*map(np.matmul, sources, self.projections), sources[0]), self.centres, self.scales, strict=True)
        return [((values - centre) / scale).astype(np.float32, copy=False) for values, centre, scale in parts]
