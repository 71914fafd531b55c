"""The joint probability of type, redshift and age. Redshifts are shifts in bins, and ages are asinh(phase / 10 d)."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dracula.core.arrays import Array
from dracula.identify.grid import TyperGrid

# The usual redshifts of training, as two exponential distributions: the share and the mean shift of each.
_USUAL_SHIFTS = ((0.8, 35.0), (0.2, 150.0))
_WRONG_REDSHIFTS = 0.05
LEAST_AGREEMENT = 0.02
"""A spectrum contradicts a redshift if it puts less than this share of its probability on one side of it."""
_SAME_SOLUTION = 2
"""Components within this many strides of each other are one solution."""
# A solution's shape is found from its heaviest components, at this many shifts.
_HEAVIEST = 24
_SHAPE_POINTS = 97
_NEGLIGIBLE = 1e-4
"""A component with less than this share of the heaviest one's mass would not show in a plot."""
_TROUGH = 0.5
"""A density under this share of the peaks on both sides of it is a trough."""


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

    grid: TyperGrid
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
        return type(self)(self.grid, *(values[rows] for values in self.arrays))

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.mass, self.shift, self.spread, self.age, self.age_spread

    @property
    def _reach(self) -> int:
        """How far from its centre, in bins, one solution extends."""
        return _SAME_SOLUTION * self.grid.stride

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
            share * (np.exp(-np.maximum(low, 0) / mean) - np.exp(-np.maximum(high, self.grid.stride / 2) / mean))
            for share, mean in _USUAL_SHIFTS
        )
        usual = np.maximum(usual, 1e-4)[:, None, None]
        inside = (self.below(high) - self.below(low))[:, :, None] / usual
        odds = np.nan_to_num(np.where(has_redshift, inside + _WRONG_REDSHIFTS, 1), nan=1).astype(np.float32)
        mass = self.mass * odds
        return replace(self, mass=mass / mass.sum(axis=(1, 2), keepdims=True))

    def solution(self, mass: Array, group: Array, limits: tuple[Array, Array] | None = None) -> Solution:
        """Around the peak of some `mass` (rows, components).

        `group` (rows,) says whose ages to take. `limits` are the lowest and the highest shift of each row, or NaN.
        """
        count = len(self.grid.positions)
        rows = np.arange(len(mass))
        positions = np.tile(np.arange(count), mass.shape[1] // count)
        by_position = np.pad(mass.reshape(len(mass), -1, count).sum(axis=1), ((0, 0), (1, 1)))
        peak = (by_position[:, :-2] + 1.01 * by_position[:, 1:-1] + by_position[:, 2:]).argmax(axis=1)
        centre = _mean_and_error(mass * (np.abs(positions - peak[:, None]) <= 1), self.shift, self.spread)[0]
        near = mass * (np.abs(self.shift - centre[:, None]) <= self._reach)
        ages = _mean_and_error(near, self.age[rows, :, group], self.age_spread[rows, :, group])
        return Solution(near.sum(axis=1), *self._shift_and_error(near, limits), *ages)

    def _shift_and_error(self, mass: Array, limits: tuple[Array, Array] | None) -> tuple[Array, Array]:
        """The mean shift of one solution's `mass`, within any limits; or its higher peak, if the mean is in a trough.

        The error is the scatter about that, so it covers both peaks. A solution that lies wholly outside the limits
        is given as it is.
        """
        mean, error = _mean_and_error(mass, self.shift, self.spread)
        low, high = mean - self._reach, mean + self._reach
        is_cut = np.zeros(len(mass), bool)
        if limits is not None:
            below, up_to = ((mass * self.below(limit)).sum(axis=1) / mass.sum(axis=1).clip(1e-30) for limit in limits)
            is_cut = (up_to - below > LEAST_AGREEMENT) & (up_to - below < 1 - LEAST_AGREEMENT)
            low, high = np.where(is_cut, np.fmax(low, limits[0]), low), np.where(is_cut, np.fmin(high, limits[1]), high)
        heaviest = np.argpartition(-mass, _HEAVIEST, axis=1)[:, :_HEAVIEST]
        masses, centres, spreads = (
            np.take_along_axis(values, heaviest, axis=1) for values in (mass, self.shift, self.spread)
        )
        shifts = np.linspace(low, high, _SHAPE_POINTS, axis=1)
        rows = np.arange(len(mass))
        density = _density(masses, centres, spreads, shifts[:, None])
        cut_mean, cut_error = _mean_and_error(density, shifts, np.zeros(1))
        mean, error = np.where(is_cut, cut_mean, mean), np.where(is_cut, cut_error, error)
        at_mean = density[rows, np.abs(shifts - mean[:, None]).argmin(axis=1)]
        left, right = (
            density.max(axis=1, where=side, initial=0) for side in (shifts < mean[:, None], shifts > mean[:, None])
        )
        shift = np.where(at_mean < _TROUGH * np.minimum(left, right), shifts[rows, density.argmax(axis=1)], mean)
        return shift, np.hypot(error, shift - mean)

    def elsewhere(self, shift: Array) -> Array:
        """(rows, components) Which belong to another solution than the one at `shift`."""
        return np.asarray(np.abs(self.shift - shift[:, None]) > self._reach)

    def near(self, low: Array, high: Array) -> Array:
        """(rows, components) Which belong to a solution that lies between two shifts, or reaches to them."""
        return np.asarray((self.shift > low[:, None] - self._reach) & (self.shift < high[:, None] + self._reach))

    def density(self, mass: Array, shifts: Array) -> Array:
        """(rows, shifts) The probability in a bin."""
        counts = (mass > _NEGLIGIBLE * mass.max(axis=1, keepdims=True)).any(axis=0)
        return _density(mass[:, counts], self.shift[:, counts], self.spread[:, counts], shifts)


def _density(mass: Array, centres: Array, spreads: Array, shifts: Array) -> Array:
    each = np.exp(-np.abs(shifts - centres[:, :, None]) / spreads[:, :, None]) / (2 * spreads[:, :, None])
    return np.asarray((mass[:, None] @ each)[:, 0])


def _mean_and_error(mass: Array, centres: Array, spreads: Array) -> tuple[Array, Array]:
    weights = mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-30)
    mean = (weights * centres).sum(axis=1)
    return mean, np.sqrt((weights * (2 * spreads**2 + (centres - mean[:, None]) ** 2)).sum(axis=1))
