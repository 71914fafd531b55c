"""The joint probability of type, redshift and age. Redshifts are shifts in bins, and ages are asinh(phase / 10 d)."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dracula.core.arrays import Array
from dracula.typer.network import POSITIONS, STRIDE

# The usual redshifts of training, as two exponential distributions: the share and the mean shift of each.
_USUAL_SHIFTS = ((0.8, 35.0), (0.2, 150.0))
_WRONG_REDSHIFTS = 0.05
_SAME_SOLUTION = 2 * STRIDE


class Solution(NamedTuple):
    """The likeliest redshift of some types, and their age there. Each is (rows,)."""

    probability: Array
    shift: Array
    shift_error: Array
    age: Array
    age_error: Array


@dataclass
class Posterior:
    """A mixture, with one component for each network and position."""

    mass: Array
    """(rows, components, types), adding up to 1 in each row."""
    shift: Array
    """(rows, components)"""
    spread: Array
    """The scale of a Laplace distribution around `shift`."""
    age: Array
    """(rows, components, groups)"""
    age_spread: Array

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def of_types(self, chosen: Array) -> Array:
        """(rows, components) The mass of the `chosen` types, which are (types,) or (rows, types) of True."""
        return np.asarray((self.mass @ chosen.astype(np.float32)[..., None])[..., 0])

    def below(self, shift: Array) -> Array:
        """(rows, components) The share of each component under a shift (rows,)."""
        steps = (shift[:, None] - self.shift) / self.spread
        tail = 0.5 * np.exp(-np.abs(steps))
        return np.asarray(np.where(steps < 0, tail, 1 - tail))

    def narrowed(self, low: Array, high: Array, has_redshift: Array) -> Self:
        """Given that the shift lies between two limits (rows,), which now and then are wrong. NaN: there are none."""
        usual = sum(
            share * (np.exp(-np.maximum(low, 0) / mean) - np.exp(-np.maximum(high, STRIDE / 2) / mean))
            for share, mean in _USUAL_SHIFTS
        )
        usual = np.maximum(usual, 1e-4)[:, None, None]
        inside = (self.below(high) - self.below(low))[:, :, None] / usual
        odds = np.nan_to_num(np.where(has_redshift, inside + _WRONG_REDSHIFTS, 1), nan=1).astype(np.float32)
        mass = self.mass * odds
        return replace(self, mass=mass / mass.sum(axis=(1, 2), keepdims=True))

    def solution(self, mass: Array, group: Array) -> Solution:
        """Around the peak of some `mass` (rows, components). `group` (rows,) says whose ages to take."""
        rows, positions = np.arange(len(mass)), np.tile(np.arange(len(POSITIONS)), mass.shape[1] // len(POSITIONS))
        by_position = np.pad(mass.reshape(len(mass), -1, len(POSITIONS)).sum(axis=1), ((0, 0), (1, 1)))
        peak = (by_position[:, :-2] + 1.01 * by_position[:, 1:-1] + by_position[:, 2:]).argmax(axis=1)
        centre = _mean_and_error(mass * (np.abs(positions - peak[:, None]) <= 1), self.shift, self.spread)[0]
        near = mass * (np.abs(self.shift - centre[:, None]) <= _SAME_SOLUTION)
        ages = _mean_and_error(near, self.age[rows, :, group], self.age_spread[rows, :, group])
        return Solution(near.sum(axis=1), *_mean_and_error(near, self.shift, self.spread), *ages)

    def elsewhere(self, shift: Array) -> Array:
        """(rows, components) Which belong to another solution than the one at `shift`."""
        return np.asarray(np.abs(self.shift - shift[:, None]) > _SAME_SOLUTION)

    def density(self, mass: Array, shifts: Array) -> Array:
        """(rows, shifts) The probability in a bin."""
        spread = self.spread[:, :, None]
        each = np.exp(-np.abs(shifts - self.shift[:, :, None]) / spread) / (2 * spread)
        return np.asarray((mass[:, None] @ each)[:, 0])


def _mean_and_error(mass: Array, centres: Array, spreads: Array) -> tuple[Array, Array]:
    weights = mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-30)
    mean = (weights * centres).sum(axis=1)
    return mean, np.sqrt((weights * (2 * spreads**2 + (centres - mean[:, None]) ** 2)).sum(axis=1))
