"""The partial and general features of Jiang et al. 2021."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array, sample_rows, take
from dracula.core.errors import InputError
from dracula.core.parameters import Count
from dracula.embed.base import Context, Reducer, ReducerParameters
from dracula.embed.pca import principal_axes

_SAMPLE_VALUES = 15_000_000


class PartialGeneralParameters(ReducerParameters):
    """Line features and continuum shape of stellar spectra (Jiang et al. 2021). It cannot reconstruct."""

    n_partial: Count = 12
    """Features from the gradient of the denoised flux."""
    n_general: Count = 7
    """Features from average pooling."""
    denoise_rank: Count = 50
    """Principal components kept in denoising. The paper's 2 leaves only two partial features that vary."""

    @property
    def n_features(self) -> int:
        return self.n_partial + self.n_general


def min_max(rows: Array) -> Array:
    """Each row scaled to run from 0 to 1; a constant row becomes zeros."""
    low = rows.min(axis=1, keepdims=True)
    span = rows.max(axis=1, keepdims=True) - low
    return np.asarray((rows - low) / np.where(span > 0, span, 1))


def partial_projection(rows: Array, rank: int, count: int) -> tuple[Array, Array]:
    """The mean and the (columns, count) matrix that denoise, differentiate and reduce rows in one product.

    Features past the rank of the denoised rows are exactly zero, not amplified rounding noise.
    """
    mean, axes, variances, _ = principal_axes(rows, min(rank, *rows.shape))
    gradients = np.diff(axes, axis=1)
    _, spread, directions = np.linalg.svd(np.sqrt(variances)[:, None] * gradients, full_matrices=False)
    directions = directions[spread > 1e-6 * spread.max(initial=0)][:count]
    projection = np.zeros((rows.shape[1], count))
    projection[:, : len(directions)] = axes.T @ (gradients @ directions.T)
    return mean, projection


def pooling_matrix(n_columns: int, count: int, seed: int) -> Array:
    """(columns, count) averages of equal runs of columns, after a fixed random few are dropped.

    The paper drops 22 of 3,522 columns and pools by 5, 5, 5 and 4, which is one average of 500.
    """
    count = min(count, n_columns)
    width = n_columns // count
    width -= width % 100 if width % 100 < 0.01 * width else 0
    kept = sample_rows(n_columns, count * width, seed)
    pooling = np.zeros((n_columns, count))
    pooling[kept, np.arange(len(kept)) // width] = 1 / width
    return pooling


@dataclass
class PartialGeneralModel(Reducer):
    """Both sets of features from min-max scaled flux, each scaled to a total variance of 1."""

    name = "PartialGeneral"
    parameters = PartialGeneralParameters
    reconstructs = False
    needs_continuum = True

    mean: Array
    projection: Array

    @classmethod
    def fit(cls, matrix: Array, errors: Array | None, settings: PartialGeneralParameters, context: Context) -> Self:
        if matrix.shape[1] < max(settings.n_general, 2):
            raise InputError(f"PartialGeneral_n_general is more than the {matrix.shape[1]} columns; lower it")
        chosen = sample_rows(len(matrix), _SAMPLE_VALUES // matrix.shape[1], context.seed)
        if len(chosen) < len(matrix):
            context.say(f"PartialGeneral is fitted on {len(chosen):,} rows drawn from the {len(matrix):,}.")
        rows = min_max(take(matrix, chosen))
        mean, partial = partial_projection(rows, settings.denoise_rank, settings.n_partial)
        parts = (partial, pooling_matrix(matrix.shape[1], settings.n_general, context.seed))
        return cls(mean, np.hstack([part / (np.sqrt((rows @ part).var(axis=0).sum()) or 1) for part in parts]))

    @staticmethod
    def comparable(rows: Array) -> Array:
        return min_max(rows)

    def encode(self, rows: Array, errors: Array | None) -> Array:
        return np.asarray((min_max(rows) - self.mean) @ self.projection)
