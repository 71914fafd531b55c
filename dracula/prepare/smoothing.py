"""Savitzky-Golay smoothing as a banded matrix, so that errors can follow the flux exactly."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from dracula.core.arrays import Array

_ORDER = 2
_DEEPEST_UNDERSHOOT = 0.2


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


def without_ringing(band: Band, first: int, values: Array) -> Band:
    """The filter, eased into a shorter one with no negative weights wherever it would dig below the `values`.

    `first` is the place of the first output among the values.
    """
    n_outputs, width = band.weights.shape
    reach = max(width // 5, 1)
    outputs = band(values)
    # The usual case, quickly: no output is far below the value under it and those beside that.
    centres = values[first : first + n_outputs]
    lowest = np.minimum(centres[1:-1], np.minimum(centres[:-2], centres[2:]))
    if not (outputs[1:-1] < (1 - _DEEPEST_UNDERSHOOT) * lowest).any() and not (outputs <= 0).any():
        return band
    taper = 1 + np.cos(np.linspace(-np.pi, np.pi, 2 * reach + 3)[1:-1])
    local_mean = np.convolve(np.pad(values, 2 * reach, "edge"), taper / taper.sum(), "valid")
    windows = np.lib.stride_tricks.sliding_window_view(local_mean, 2 * reach + 1)[first : first + n_outputs]
    lowest_nearby = windows.min(axis=1)
    rings = (lowest_nearby > 0) & (outputs < (1 - _DEEPEST_UNDERSHOOT) * lowest_nearby)
    if not rings.any():
        return band
    places, ringing = np.arange(n_outputs), np.flatnonzero(rings)
    after = np.searchsorted(ringing, places).clip(max=len(ringing) - 1)
    distance = np.minimum(np.abs(places - ringing[after]), np.abs(places - ringing[after - 1]))
    # The shorter filter is noisier, and must not take the flux below zero either.
    share = np.where(windows[:, reach] > 0, np.clip(2 - distance / (width / 2), 0, 1), 0)[:, None]
    offsets = band.columns - (first + places)[:, None]
    gentle = np.where(np.abs(offsets) <= reach, 1 + np.cos(np.pi * offsets / (reach + 1)), 0)
    gentle /= np.maximum(gentle.sum(axis=1, keepdims=True), 1e-300)
    return Band(band.columns, (1 - share) * band.weights + share * gentle)


def noise_correlation(width: int, is_differenced: bool) -> Array:
    """Between columns that are 0, 1, 2... apart, once white noise is smoothed over `width` bins."""
    kernel = savitzky_golay(width, width // 2, 1, ((0, width),)).weights[0]
    kernel = np.diff(kernel, prepend=0, append=0) if is_differenced else kernel
    return np.asarray(np.correlate(kernel, kernel, "full")[len(kernel) - 1 :] / (kernel @ kernel))
