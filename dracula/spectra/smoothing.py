"""Savitzky-Golay smoothing as a banded matrix, so that errors can follow the flux exactly."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from dracula.core.arrays import Array

_ORDER = 2


@dataclass
class Band:
    """A linear map whose output i is `weights[i] · values[columns[i]]`, over consecutive columns."""

    columns: Array
    weights: Array

    def __call__(self, values: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.weights, values[self.columns]))

    def covariance_with(self, other: "Band", covariance: list[Array]) -> Array:
        """Of this map's outputs with another's over the same columns, given the inputs' banded covariance."""
        ours, theirs = self.weights, other.weights
        total = np.einsum("ij,ij,ij->i", ours, theirs, covariance[0][self.columns])
        for lag, band in enumerate(covariance[1 : ours.shape[1]], 1):
            pairs = ours[:, :-lag] * theirs[:, lag:]
            pairs += pairs if other is self else ours[:, lag:] * theirs[:, :-lag]
            total += np.einsum("ij,ij->i", pairs, band[self.columns[:, :-lag]])
        return np.asarray(total)

    def log_difference_variance(self, outputs: Array, covariance: list[Array]) -> Array:
        """The variance of log(outputs[i + 1]) − log(outputs[i])."""
        columns, earlier, later = self._neighbours
        difference = Band(columns, later / outputs[1:, None] - earlier / outputs[:-1, None])
        return difference.covariance_with(difference, covariance)

    @cached_property
    def _neighbours(self) -> tuple[Array, Array, Array]:
        """The weights of outputs i and i + 1 on the columns that they use between them."""
        n_outputs, width = self.weights.shape
        columns = np.minimum(self.columns[:-1, :1] + np.arange(width + 1), self.columns.max())
        earlier, later = np.zeros((2, n_outputs - 1, width + 1))
        earlier[:, :-1] = self.weights[:-1]
        moved = self.columns[1:, 0] > self.columns[:-1, 0]
        later[moved, 1:], later[~moved, :-1] = self.weights[1:][moved], self.weights[1:][~moved]
        return columns, earlier, later


@lru_cache(maxsize=32)
def savitzky_golay(width: int, first: int, count: int, stretches: tuple[tuple[int, int], ...]) -> Band:
    """The filter of odd `width` for outputs `first` to `first + count`.

    Each of the `stretches` (start, end) of valid inputs is filtered alone; near its ends the
    parabola fitted to its last window is used. Outputs in no stretch are NaN.
    """
    powers = np.vander(np.linspace(-1, 1, width), min(_ORDER + 1, width))
    fits = powers @ np.linalg.pinv(powers)
    outputs = np.arange(first, first + count)
    starts, weights = np.zeros(count, int), np.full((count, width), np.nan)
    for start, end in stretches:
        inside = (outputs >= start) & (outputs < end)
        starts[inside] = np.clip(outputs[inside] - width // 2, start, end - width)
        weights[inside] = fits[outputs[inside] - starts[inside]]
    return Band(starts[:, None] + np.arange(width), weights)
