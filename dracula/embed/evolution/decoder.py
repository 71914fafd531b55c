"""From an object's trajectory, which is its coefficients at every knot, to a few features; and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dracula.core.arrays import Array, largest_entry_signs, sample_rows
from dracula.core.stored import Stored
from dracula.embed.evolution.baseline import N_KNOTS
from dracula.embed.pca import principal_axes

# Chosen by forecasts of held-out training objects, and by how well clusters repeat.
_FOCUS = 0.137  # The σ, on the clock from 0 to 1, of the phases around maximum that count most.
_ELSEWHERE = 0.03  # What the other phases count for.
_CENTRES = 300  # The most Gaussians in the surface.
_RIDGE = 1e-5  # Keeps their weights small.
_ROUNDS = 4  # Of fitting the surface, and then the objects' places on it.
_STEPS = 4  # Gauss-Newton steps that find a place.
_PULL = 0.05  # How firmly a place is held to the trajectory's principal components.


@dataclass
class Decoder(Stored):
    """A smooth surface among the trajectories. Features are a place on it, near to their principal components."""

    mean: Array
    axes: Array
    """(features, N_KNOTS × coefficients) The principal components are this times the trajectory less its `mean`."""
    emphasis: Array
    """What each value of a trajectory counts for, such that distances between them are those between features."""
    centres: Array
    """Of the Gaussians that the surface is made of, in features."""
    width: float
    weights: Array
    """(terms, N_KNOTS × coefficients)"""

    @classmethod
    def fit(cls, trajectories: Array, size: int, focus: float) -> Self:
        """The phases near `focus`, a time on the clock, count the most."""
        nearness = _ELSEWHERE + np.exp(-0.5 * ((np.linspace(0, 1, N_KNOTS) - focus) / _FOCUS) ** 2)
        roots = np.sqrt(nearness).repeat(trajectories.shape[1] // N_KNOTS)
        _, axes, variances, _ = principal_axes(trajectories * roots, size)
        roots /= np.sqrt(variances[0])
        mean, axes = trajectories.mean(axis=0), axes * largest_entry_signs(axes) * roots
        features = (trajectories - mean) @ axes.T
        centres, width = features[sample_rows(len(features), _CENTRES)], float(np.sqrt(features.var(axis=0).sum()))
        for _ in range(_ROUNDS):
            terms = _terms(features, centres, width)[0]
            ridge = _RIDGE * max(len(terms), _CENTRES) * np.eye(terms.shape[1])
            weights = np.linalg.solve(terms.T @ terms + ridge, terms.T @ (trajectories - mean))
            self = cls(mean, axes, roots**2, centres, width, weights)
            features = self.features(self.digest(trajectories - mean), features)[0]
        return self

    @cached_property
    def _digesting(self) -> Array:
        return np.vstack([self.weights * self.emphasis, self.axes]).T

    def digest(self, departures: Array) -> Array:
        """Courses less the `mean`, projected on all that their features depend on. It takes their slopes too."""
        return np.asarray(departures.reshape(-1, len(self.mean)) @ self._digesting).reshape(*departures.shape[:-1], -1)

    def undigested(self, response: Array) -> Array:
        """(rows, N_KNOTS × coefficients, features) A change with the digest, as a change with the trajectory."""
        return self._digesting @ response.transpose(0, 2, 1)

    def features(self, digests: Array, start: Array | None = None) -> tuple[Array, Array]:
        """(rows, features), and how they change with the digest (rows, features, its length)."""
        pulls, linear = np.split(digests, [len(self.weights)], axis=1)
        features, identity = linear if start is None else start, _PULL * np.eye(linear.shape[1])
        overlaps = self.weights @ self._digesting[:, : len(self.weights)]
        for _ in range(_STEPS):
            terms, slopes = _terms(features, self.centres, self.width)
            inverse = np.linalg.inv(slopes @ overlaps @ slopes.transpose(0, 2, 1) + identity)
            gradient = slopes @ (pulls - terms @ overlaps)[:, :, None] + _PULL * (linear - features)[:, :, None]
            features = features + (inverse @ gradient)[:, :, 0].clip(-0.5, 0.5)
        return features, np.concatenate([inverse @ slopes, inverse @ identity], axis=2)

    def trajectories(self, features: Array) -> Array:
        """(rows, N_KNOTS, coefficients) The trajectory through time that each row of features stands for."""
        trajectories = self.mean + _terms(features, self.centres, self.width)[0] @ self.weights
        return np.asarray(trajectories).reshape(len(features), N_KNOTS, -1)


def _terms(features: Array, centres: Array, width: float) -> tuple[Array, Array]:
    """Gaussians, and the features themselves, which take over far from the training objects; and their slopes."""
    offsets, size = (features[:, :, None] - centres.T) / width, features.shape[1]
    bumps = np.exp(-0.5 * (offsets**2).sum(axis=1))
    straight = np.broadcast_to(3 / width * np.eye(size, size + 1), (len(features), size, size + 1))
    terms = np.hstack([bumps, 3 * features / width, np.full((len(features), 1), 3.0)])
    return terms, np.concatenate([-offsets * bumps[:, None] / width, straight], axis=2)
