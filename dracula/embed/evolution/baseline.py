"""The mean spectrum at each phase, and each spectrum's departure from it as a few coefficients."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array, usable
from dracula.core.errors import InputError
from dracula.core.stored import Stored
from dracula.embed.pca import principal_axes

N_COEFFICIENTS = 48
"""Always this many, padded with zeros."""
N_KNOTS = 23
"""Whatever changes with phase is held at this many phases, and is a straight line between them."""

# The days around maximum light count for more. Phases are compressed beyond this share of their range.
_LINEAR_SHARE = 12 / 55
_SMOOTHNESS = 30.0
# The share of the variance that a good model leaves in a perfect spectrum, and how much a pixel's σ² adds to that.
_MISFIT = 0.15
_NOISE = 1.5
_LARGEST_VALUE = 1e3


def clock(phases: Array, limits: Array) -> Array:
    """Phases as numbers from 0 to 1, which run fastest near maximum light."""
    origin, width = np.clip(0, *limits), _LINEAR_SHARE * (limits[1] - limits[0])
    low, high = np.arcsinh((limits - origin) / width)
    return np.asarray((np.arcsinh((np.clip(phases, *limits) - origin) / width) - low) / (high - low))


def knot_weights(times: Array) -> Array:
    """(rows, N_KNOTS) What interpolates between the knots, at times on the `clock`."""
    return np.asarray(np.maximum(1 - np.abs(times[:, None] * (N_KNOTS - 1) - np.arange(N_KNOTS)), 0))


@dataclass
class Evidence:
    """What spectra say of their coefficients c: each one's misfit is cᵀ curvature c − 2 cᵀ pull + offset."""

    curvature: Array
    """(rows, N_COEFFICIENTS, N_COEFFICIENTS)"""
    pull: Array
    offset: Array
    coverage: Array
    """The share of the pixels that have a value."""
    shift_pull: Array
    """How `pull` changes with the row's shift in ln λ."""


@dataclass
class Baseline(Stored):
    """A mean for each phase, and an orthonormal basis for what is left."""

    limits: Array
    """(2,) The first and last phase, in days."""
    mean: Array
    """(N_KNOTS, columns)"""
    basis: Array
    """(N_COEFFICIENTS, columns)"""
    scale: float
    """The usual size of a coefficient, in the rows' units."""

    @classmethod
    def fit(cls, rows: Array, errors: Array | None, phases: Array, limits: Array) -> Self:
        """Noisy and extreme rows count for little."""
        good, knots = usable(rows, errors), knot_weights(clock(phases, limits))
        variance = np.zeros(len(rows)) if errors is None else np.where(good, errors**2, 0).sum(1) / good.sum(1)
        by_noise = 1 / (1 + variance / (4 * np.median(variance) or 1))
        values, bends = np.where(good, rows, 0).astype(float), np.diff(np.eye(N_KNOTS), 2, axis=0)
        departures = np.where(good, values - np.ma.median(np.ma.array(values, mask=~good), axis=0).filled(0), 0)
        pairs = (knots[:, :, None] * knots[:, None]).reshape(len(rows), -1)
        for _ in range(3):
            sizes = (departures**2).sum(axis=1) / good.sum(axis=1)
            if (usual := np.median(sizes)) <= 1e-28 * np.median(values**2):
                raise InputError("most rows are the same, so there is nothing to reduce")
            # Its square, so that however large a corrupt value is, it moves the mean by little.
            weights = good * (by_noise / np.maximum(sizes / (6 * usual), 1) ** 2)[:, None]
            normal = (weights.T @ pairs).reshape(-1, N_KNOTS, N_KNOTS)
            normal += _SMOOTHNESS * bends.T @ bends + 1e-6 * np.eye(N_KNOTS)
            mean = np.linalg.solve(normal, ((weights * values).T @ knots)[:, :, None])[:, :, 0].T
            departures = np.where(good, values - knots @ mean, 0)
        row_weights, count = weights.max(axis=1), min(N_COEFFICIENTS, *rows.shape)
        _, axes, _, total = principal_axes(departures * np.sqrt(row_weights / row_weights.mean())[:, None], count)
        basis = np.pad(axes, ((0, N_COEFFICIENTS - count), (0, 0)))
        return cls(limits, mean, basis, float(np.sqrt(total / N_COEFFICIENTS)))

    def rows(self, coefficients: Array, phases: Array) -> Array:
        """The spectra (rows, columns) that some coefficients stand for, each at its phase in days."""
        return np.asarray(knot_weights(clock(phases, self.limits)) @ self.mean + self.scale * coefficients @ self.basis)

    def evidence(self, rows: Array, errors: Array | None, phases: Array, slopes: Array | None = None) -> Evidence:
        """Of rows that are in memory. `slopes` is their change with a shift in ln λ."""
        good, n_columns = usable(rows, errors), rows.shape[1]
        departures = (np.where(good, rows, 0) - knot_weights(clock(phases, self.limits)) @ self.mean) / self.scale
        departures = departures.clip(-_LARGEST_VALUE, _LARGEST_VALUE)
        noise = 0 if errors is None else _NOISE * (errors / self.scale) ** 2 * min(1, n_columns / N_COEFFICIENTS)
        weights = np.where(good, 1 / (_MISFIT + noise), 0) / N_COEFFICIENTS
        upper = np.triu_indices(N_COEFFICIENTS)
        curvature = np.empty((len(rows), N_COEFFICIENTS, N_COEFFICIENTS), np.float32)
        products = weights.astype(np.float32) @ (self.basis[upper[0]] * self.basis[upper[1]]).T.astype(np.float32)
        curvature[:, upper[0], upper[1]] = curvature[:, upper[1], upper[0]] = products
        pull = (weights * departures) @ self.basis.T
        # What no coefficients can fit is left out of the misfit: it is mostly noise.
        ridge = 1e-4 * weights.max(axis=1)[:, None, None] * np.eye(N_COEFFICIENTS)
        offset = (pull * np.linalg.solve(curvature + ridge, pull[:, :, None])[:, :, 0]).sum(axis=1)
        moved = 0 * pull if slopes is None else (weights * np.nan_to_num(slopes) / self.scale) @ self.basis.T
        return Evidence(curvature, *(one.astype(np.float32) for one in (pull, offset, good.mean(axis=1), moved)))
