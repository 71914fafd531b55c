"""Weighted PCA by expectation maximisation (Bailey 2012, PASP 124, 1015)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt

from dracula.core.arrays import Array, chunks, largest_entry_signs, sample_rows, take_with_errors, usable
from dracula.core.errors import InputError
from dracula.core.parameters import Count, FileName
from dracula.embed.base import Context, ReducerParameters, check_feature_count
from dracula.embed.pca import REFIT_ITERATIONS, PcaModel, principal_axes

_KEPT_IN_MEMORY = 20_000_000


class EmpcaParameters(ReducerParameters):
    """PCA weighted by 1/σ², which takes missing pixels."""

    n_components: Count = 6
    """Number of features."""
    errors_file: FileName = None
    """A matrix of σ. Unset: the errors from DRAC_PREPROCESS or ERRORS_DATA."""
    data_errors_file: FileName = None
    """Another name for `errors_file`."""
    smooth: NonNegativeInt = 0
    """Savitzky-Golay width, in columns, applied to the components as they are fitted; 0 for none."""
    n_iter: Count = 50
    """Most iterations."""
    tol: NonNegativeFloat = 1e-6
    """Converged when χ² changes by less than this fraction in one iteration."""


def _weighted(rows: Array, errors: Array | None) -> tuple[Array, Array]:
    """Values and 1/σ², both zero at missing pixels."""
    good = usable(rows, errors)
    return np.where(good, rows, 0), good.astype(float) if errors is None else np.where(good, errors**-2.0, 0)


def _pairs(vectors: Array) -> Array:
    """Each row's outer product with itself, flattened."""
    return np.asarray((vectors[:, :, None] * vectors[:, None, :]).reshape(len(vectors), -1))


def _solve_each(normal: Array, right: Array) -> Array:
    """Many small least-squares systems. One with no data, such as an uncovered pixel's, gives zeros."""
    size = right.shape[1]
    normal = normal.reshape(-1, size, size)
    diagonal = np.einsum("ikk->ik", normal)
    ridge = np.where(diagonal > 0, 1e-12 * diagonal, 1.0)
    return np.asarray(np.linalg.solve(normal + ridge[:, :, None] * np.eye(size), right[:, :, None])[:, :, 0])


def _coefficients(weighted_rows: Array, weights: Array, components: Array) -> Array:
    return _solve_each(weights @ _pairs(components.T), weighted_rows @ components.T)


@dataclass
class EmpcaModel(PcaModel):
    """Eigenspectra that minimise χ²."""

    name = "empca"
    parameters = EmpcaParameters  # type: ignore[assignment]
    weighted = True

    chi_squared: Array
    """χ² per usable pixel at each iteration."""
    converged: bool

    def refit_settings(self) -> ReducerParameters:
        return EmpcaParameters(n_components=len(self.components), n_iter=REFIT_ITERATIONS)

    @classmethod
    def fit(cls, matrix: Array, errors: Array | None, settings: Any, context: Context) -> Self:
        check_feature_count("empca_n_components", settings.n_components, min(matrix.shape))
        if settings.smooth and not 5 <= settings.smooth | 1 <= matrix.shape[1]:
            raise InputError(f"empca_smooth is {settings.smooth}; it must be 0, or 5 to {matrix.shape[1]} columns")

        def read() -> Iterator[tuple[Array, Array]]:
            return (_weighted(*chunk) for chunk in chunks(matrix, errors))

        blocks = list(read()).__iter__ if matrix.size <= _KEPT_IN_MEMORY else read
        totals = np.zeros((3, matrix.shape[1]))
        for values, weights in blocks():
            totals += (weights * values).sum(axis=0), weights.sum(axis=0), (weights > 0).sum(axis=0)
        mean = totals[0] / np.where(totals[1] > 0, totals[1], 1)
        components = _first_guess(matrix, errors, mean, settings.n_components)
        history: list[float] = []
        converged = False
        while len(history) < settings.n_iter and not converged:
            mean, components, chi_squared, total = _iterate(blocks, mean, components, settings.smooth)
            if not total:
                raise InputError("every row is the same, so there is nothing to reduce")
            converged = bool(history) and abs(history[-1] - chi_squared) <= settings.tol * chi_squared + 1e-11 * total
            history.append(chi_squared)
            context.progress(len(history) / settings.n_iter)
        mean, components = _principal(blocks, mean, components)
        explained = _explained(blocks, mean, components)
        if not converged:
            context.say(f"empca has not converged after {len(history)} iterations; raise empca_n_iter.")
        return cls(mean, components, explained, np.array(history) / totals[2].sum(), converged)

    def encode(self, rows: Array, errors: Array | None) -> Array:
        values, weights = _weighted(rows, errors)
        return _coefficients(weights * (values - self.mean), weights, self.components)

    def pixel_weights(self, errors: Array | None) -> Array | float:
        return 1.0 if errors is None else errors**-2.0

    def summary(self) -> dict[str, Any]:
        report = {"iterations": len(self.chi_squared), "converged": self.converged}
        return super().summary() | report | {"chi2_per_pixel": float(self.chi_squared[-1])}


Blocks = Callable[[], Iterator[tuple[Array, Array]]]


def _first_guess(matrix: Array, errors: Array | None, mean: Array, count: int) -> Array:
    """Plain PCA with the noisier pixels pulled to the mean; a start that needs no seed."""
    rows = sample_rows(len(matrix), max(_KEPT_IN_MEMORY // 4 // matrix.shape[1], count))
    values, weights = _weighted(*take_with_errors(matrix, errors, rows))
    reliability = np.minimum(weights / np.median(weights[weights > 0]), 1)
    return principal_axes((values - mean) * reliability, count)[1]


def _iterate(blocks: Blocks, mean: Array, components: Array, smooth: int) -> tuple[Array, Array, float, float]:
    """One E and M step. Gives the new mean and components, the old ones' χ², and the χ² of the old mean alone.

    Bailey keeps the mean fixed and updates the components in turn; solving for all together reaches a lower χ².
    """
    size, n_columns = len(components) + 1, len(mean)
    normal, right, explained, total = np.zeros((n_columns, size**2)), np.zeros((n_columns, size)), 0.0, 0.0
    for values, weights in blocks():
        centred = values - mean
        weighted_rows = weights * centred
        coefficients = _coefficients(weighted_rows, weights, components)
        explained += float((coefficients * (weighted_rows @ components.T)).sum())
        total += float(np.vdot(weighted_rows, centred))
        with_mean = np.column_stack((np.ones(len(values)), coefficients))
        normal += weights.T @ _pairs(with_mean)
        right += weighted_rows.T @ with_mean
    solution = _solve_each(normal, right)
    columns = solution[:, 1:]
    if smooth:
        from scipy.signal import savgol_filter

        columns = savgol_filter(columns, smooth | 1, 3, axis=0)
    return mean + solution[:, 0], np.linalg.qr(columns)[0].T, max(total - explained, 0), total


def _principal(blocks: Blocks, mean: Array, components: Array) -> tuple[Array, Array]:
    """The same model, centred on the rows and turned to their principal axes. Each row counts by its mean weight.

    The centre is found in the columns: the coefficients of a partial row may be wild where it has no data.
    """
    parts, totals = [], np.zeros((2, len(mean)))
    for values, weights in blocks():
        parts.append((_coefficients(weights * (values - mean), weights, components), weights.mean(axis=1)))
        totals += parts[-1][1] @ values, parts[-1][1] @ (weights > 0)
    coefficients, reliability = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    is_covered = (totals[1] > 0)[None] * 1.0
    centre = _coefficients(is_covered * (totals[0] / np.maximum(totals[1], 1e-300) - mean), is_covered, components)[0]
    scatter = ((coefficients - centre) * reliability[:, None]).T @ (coefficients - centre)
    turned = np.linalg.eigh(scatter)[1][:, ::-1].T @ components
    return mean + centre @ components, turned * largest_entry_signs(turned)


def _explained(blocks: Blocks, mean: Array, components: Array) -> Array:
    """The share of the mean's χ² that each component removes, after those before it."""
    removed, total = np.zeros(len(components) + 1), 0.0
    for values, weights in blocks():
        weighted_rows = weights * (values - mean)
        total += float(np.vdot(weighted_rows, values - mean))
        for count in range(1, len(components) + 1):
            first = components[:count]
            removed[count] += (_coefficients(weighted_rows, weights, first) * (weighted_rows @ first.T)).sum()
    return np.diff(removed) / total
