"""Principal component analysis."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dracula.core.arrays import Array, chunks, largest_entry_signs, take
from dracula.core.errors import InputError
from dracula.core.parameters import Count
from dracula.core.resources import require_memory
from dracula.embed.base import Context, Reducer, ReducerParameters, check_feature_count

REFIT_ITERATIONS = 8
"""Of the methods that iterate. Their clusters are then as stable as those of a whole fit."""


class PcaParameters(ReducerParameters):
    """Principal component analysis."""

    n_components: Count = 6
    """Number of features."""


def principal_axes(matrix: Array, count: int) -> tuple[Array, Array, Array, float]:
    """The mean, the first `count` axes (count, columns), the variance along each, and the total variance.

    Exact. Memory grows with the square of the shorter side, so a long matrix is read in chunks.
    """
    n_rows, n_columns = matrix.shape
    require_memory(32.0 * min(matrix.shape) * n_columns, "PCA", "Use fewer columns (PREPROCESS_step or _points).")
    mean = sum(rows.sum(axis=0) for rows, _ in chunks(matrix)) / n_rows
    if n_rows < n_columns:
        centred = take(matrix, slice(None)) - mean
        scatter = centred @ centred.T
    else:
        scatter = np.zeros((n_columns, n_columns))
        for rows, _ in chunks(matrix):
            rows -= mean
            scatter += rows.T @ rows
    if len(scatter) > 600:
        from scipy.linalg import eigh

        values, vectors = eigh(scatter, subset_by_index=(len(scatter) - count, len(scatter) - 1))
    else:
        values, vectors = np.linalg.eigh(scatter)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    axes = (np.linalg.qr(centred.T @ vectors)[0] if n_rows < n_columns else vectors).T
    freedom = max(n_rows - 1, 1)
    return (
        mean,
        axes * largest_entry_signs(axes),
        np.maximum(values, 0) / freedom,
        float(np.trace(scatter)) / freedom,
    )


@dataclass
class PcaModel(Reducer):
    """Rows as sums of eigenspectra."""

    name = "pca"
    parameters = PcaParameters
    has_errors = True

    mean: Array
    components: Array
    """(features, columns)"""
    explained: Array
    """Each component's share of the variance."""

    @classmethod
    def fit(cls, matrix: Array, errors: Array | None, settings: PcaParameters, context: Context) -> Self:
        check_feature_count("pca_n_components", settings.n_components, min(matrix.shape))
        mean, components, variances, total = principal_axes(matrix, settings.n_components)
        if total <= 1e-28 * float(mean @ mean):
            raise InputError("every row is the same, so there is nothing to reduce")
        return cls(mean, components, variances / total)

    def encode(self, rows: Array, errors: Array | None) -> Array:
        return np.asarray((rows - self.mean) @ self.components.T)

    def inverse_transform(self, features: Array) -> Array:
        return np.asarray(features @ self.components + self.mean)

    def slopes(self, features: Array) -> Array:
        return np.broadcast_to(self.components, (len(features), *self.components.shape))

    def refit_settings(self) -> ReducerParameters:
        return PcaParameters(n_components=len(self.components))

    def summary(self) -> dict[str, Any]:
        return {"explained_variance": self.explained.round(4).tolist()}
