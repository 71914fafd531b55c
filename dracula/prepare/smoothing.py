"""Savitzky-Golay smoothing as a banded matrix, so that errors can follow the flux exactly."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dracula.core.arrays import Array

_ORDER = 2
_DEEPEST_UNDERSHOOT = 0.2


@dataclass
class Band:
    """A linear filter whose output i is `weights[i]` times the inputs from `starts[i]` on."""

    starts: Array
    """(outputs,)"""
    weights: Array
    """(outputs, width)"""

    def __call__(self, values: Array) -> Array:
        """(spectra, outputs), from inputs (spectra, bins)."""
        windows = sliding_window_view(values, self.weights.shape[1], axis=1)[:, self.starts]
        return np.asarray(np.vecdot(windows, self.weights))

    def covariance(self, of_inputs: Array, apart: int) -> Array:
        """(spectra, outputs − apart) Of each output with itself (`apart` 0) or with the next (1).

        `of_inputs` is as in a SpectrumBlock.
        """
        starts, ours, theirs = self.starts, self.weights, self.weights
        if apart:
            # The window grows by one input, and the next output's weights stand at the end of it if they moved on.
            first, last = np.pad(ours, ((0, 0), (0, 1))), np.pad(ours, ((0, 0), (1, 0)))
            starts, ours, theirs = starts[:-1], first[:-1], np.where(np.diff(starts)[:, None] > 0, last[1:], first[1:])
            of_inputs = np.pad(of_inputs, ((0, 0), (0, 0), (0, 1)))
        total = Band(starts, ours * theirs)(of_inputs[:, 0])
        for lag in range(1, min(of_inputs.shape[1], ours.shape[1])):
            pairs = ours[:, :-lag] * theirs[:, lag:] + ours[:, lag:] * theirs[:, :-lag]
            total += Band(starts, pairs)(of_inputs[:, lag])
        return total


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
    return Band(starts, weights)


def may_ring(outputs: Array, centres: Array) -> Array:
    """(spectra,) Whether an output is far below the three inputs nearest to it. Both are (spectra, outputs)."""
    lowest = np.minimum(centres[:, 1:-1], np.minimum(centres[:, :-2], centres[:, 2:]))
    return np.asarray((outputs[:, 1:-1] < (1 - _DEEPEST_UNDERSHOOT) * lowest).any(axis=1) | (outputs <= 0).any(axis=1))


def without_ringing(band: Band, first: int, values: Array, outputs: Array) -> Band:
    """The filter, eased into a shorter one with no negative weights wherever it digs below one spectrum's `values`.

    `first` is the place of the first of its `outputs` among the values.
    """
    n_outputs, width = band.weights.shape
    reach = max(width // 5, 1)
    taper = 1 + np.cos(np.linspace(-np.pi, np.pi, 2 * reach + 3)[1:-1])
    local_mean = np.convolve(np.pad(values, 2 * reach, "edge"), taper / taper.sum(), "valid")
    windows = sliding_window_view(local_mean, 2 * reach + 1)[first : first + n_outputs]
    lowest_nearby = windows.min(axis=1)
    rings = (lowest_nearby > 0) & (outputs < (1 - _DEEPEST_UNDERSHOOT) * lowest_nearby)
    if not rings.any():
        return band
    places, ringing = np.arange(n_outputs), np.flatnonzero(rings)
    after = np.searchsorted(ringing, places).clip(max=len(ringing) - 1)
    distance = np.minimum(np.abs(places - ringing[after]), np.abs(places - ringing[after - 1]))
    # The shorter filter is noisier, and must not take the flux below zero either.
    share = np.where(windows[:, reach] > 0, np.clip(2 - distance / (width / 2), 0, 1), 0)[:, None]
    offsets = (band.starts - first - places)[:, None] + np.arange(width)
    gentle = np.where(np.abs(offsets) <= reach, 1 + np.cos(np.pi * offsets / (reach + 1)), 0)
    gentle /= np.maximum(gentle.sum(axis=1, keepdims=True), 1e-300)
    return Band(band.starts, (1 - share) * band.weights + share * gentle)


def _kernel(width: int) -> Array:
    return np.asarray(savitzky_golay(width, width // 2, 1, ((0, width),)).weights[0])


def noise_correlation(width: int, is_differenced: bool) -> Array:
    """Between columns that are 0, 1, 2... apart, once white noise is smoothed over `width` bins."""
    kernel = np.diff(_kernel(width), prepend=0, append=0) if is_differenced else _kernel(width)
    return np.asarray(np.correlate(kernel, kernel, "full")[len(kernel) - 1 :] / (kernel @ kernel))


def correlated_bins(width: int) -> float:
    """How many hold one independent value, once white noise is smoothed over `width` bins."""
    return float(1 / (_kernel(width) @ _kernel(width)))


def noise_of_flux_over_derivative(width: int) -> float:
    """The σ of white noise that is smoothed over `width` bins, over the σ of its differences."""
    return float(np.linalg.norm(_kernel(width)) / np.linalg.norm(np.diff(_kernel(width), prepend=0, append=0)))
