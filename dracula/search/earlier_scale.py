"""The outlier scale of model files up to format 3, which go on giving the scores that they gave.

It compares a row with what the reducer makes of it. None is fitted any more: see `outlier_model.py`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dracula.core import text
from dracula.core.arrays import (
    Array,
    concatenated,
    row_slices,
    take_with_errors,
    usable,
)
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import Neighbours
from dracula.core.stored import Stored
from dracula.embed.base import Reducer
from dracula.embed.embedding import Embedding
from dracula.embed.extremes import median_row
from dracula.search.verdicts import FLAG_PERCENTILE, Outliers

BADLY_REBUILT = "badly rebuilt"
FAR = "far from the rest"
_NEIGHBOURS = 5
_MOST_OF_ONE_OBJECT = 250


@dataclass
class _Powers:
    """Mean squares of each row, and the columns at which it is strangest."""

    misfit: Array
    signal: Array
    """Of the row about its own mean."""
    steps: Array
    """Between its columns. They stand for the noise alike with or without errors, and whatever the survey."""
    residual: Array
    """The misfit with no weights, which would excuse a corrupt value at a noisy pixel."""
    median_step: Array
    """The noise again, as a spike cannot raise it."""
    distance: Array
    """From its nearest neighbours in feature space."""
    misfit_column: Array
    distance_column: Array


@dataclass
class OutlierScale(Stored):
    """Turns three measures of a spectrum into a percentile of the training rows: see `_measures`."""

    reference: Array
    """Training features."""
    objects: Array
    """The object of each."""
    median: Array
    """The median row, which stands in for the reconstruction where a reducer has none. Empty if it is not known."""
    noise_factor: float
    usual_signal: float
    allowance: Array
    """The usual residual, its growth with the median step, and the largest step that is taken for noise."""
    centres: Array
    exponents: Array
    """Each measure over its centre, to this power, is on one scale with the others. 0 leaves it out."""
    quantiles: Array
    percents: Array

    def verdict(self, embedding: Embedding, places: Array) -> Outliers:
        """On some rows of features."""
        reduction, features = embedding.fitted, embedding.features[places]
        matrix, errors = reduction.input_of(embedding.compared()[places])
        found = concatenated(
            [
                self.judge(reduction.reducer, *take_with_errors(matrix, errors, rows), features[rows])
                for rows in row_slices(*matrix.shape)
            ]
        )
        if (wavelengths := embedding.observed.layout.column_wavelengths) is not None:
            found.wavelength = np.where(found.column < 0, np.nan, wavelengths[found.column])
        return found

    def judge(self, model: Reducer, rows: Array, errors: Array | None, features: Array) -> Outliers:
        """The verdict on rows that are in memory."""
        return self._judge(self._powers(model, rows, errors, features), model.reconstructs)

    def _powers(self, model: Reducer, rows: Array, errors: Array | None, features: Array) -> _Powers:
        good = usable(rows, errors)
        values = np.where(good, model.comparable(rows), 0).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        weights = good.astype(float)
        if errors is not None:
            # One noisy end must neither raise the score nor excuse a misfit elsewhere.
            typical = median_row(np.where(good, errors, np.nan).T, None)[:, None]
            weights = np.where(good, 1 / (1 + (errors / (2 * typical)) ** 2), 0)
        weights /= weights.sum(axis=1, keepdims=True)

        def mean(array: Array) -> Array:
            return np.asarray(np.einsum("ij,ij->i", weights, array))

        distance, neighbourhood = self._neighbours(features)
        if model.reconstructs:
            rebuilt, nearby = model.inverse_transform(features), model.inverse_transform(neighbourhood)
        else:
            rebuilt = nearby = self.median if len(self.median) else values
        squares = good * (values - rebuilt).clip(-LARGEST_OFFSET, LARGEST_OFFSET) ** 2
        steps = np.pad(np.where(good[:, 1:] & good[:, :-1], np.diff(values, axis=1), np.nan), ((0, 0), (1, 0))) ** 2
        return _Powers(
            mean(squares),
            mean((values - mean(values)[:, None]) ** 2),
            mean(np.nan_to_num(steps)),
            squares.sum(axis=1) / good.sum(axis=1),
            # Every fourth step gives the median well enough.
            median_row(steps[:, :: 4 if steps.shape[1] > 100 else 1].T, None),
            distance,
            (np.sqrt(weights) * squares).argmax(axis=1),
            (np.sqrt(weights) * (values - nearby) ** 2).argmax(axis=1),
        )

    @cached_property
    def _search(self) -> Neighbours:
        return Neighbours(self.reference)

    def _neighbours(self, features: Array) -> tuple[Array, Array]:
        """Each row's mean distance to its nearest reference rows, and their mean features.

        The object of the very nearest is left out: for a training row that is its own, whose spectra are alike.
        """
        if not len(self.reference):
            return np.zeros(len(features)), features
        own = min(int(np.bincount(self.objects).max()), _MOST_OF_ONE_OBJECT)
        points = features.astype(float).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        distances, indices = self._search(points, own + _NEIGHBOURS)
        others = self.objects[indices] != self.objects[indices[:, :1]]
        others[~others.any(axis=1), 1:] = True
        chosen = others & (others.cumsum(axis=1) <= _NEIGHBOURS)
        shares = chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1)
        centres = [(shares * column[indices]).sum(axis=1) for column in self.reference.T]
        return (shares * distances).sum(axis=1), np.column_stack(centres)

    def _measures(self, powers: _Powers) -> Array:
        """(3, rows): the misfit against the row's own variance; the misfit against the usual one; the distance."""
        allowed = powers.signal + 2 * np.minimum(self.noise_factor * powers.steps, powers.signal)
        # A row that varies less than usual cannot be noisy, since noise adds variance, so it is allowed less misfit.
        allowed *= np.sqrt(np.minimum(powers.signal / self.usual_signal, 1))
        usual, growth, most_noise = self.allowance
        with np.errstate(over="ignore"):
            relative = powers.misfit / np.maximum(allowed, 1e-12 * self.usual_signal)
            absolute = powers.residual / (usual + growth * np.minimum(powers.median_step, most_noise))
        return np.array([relative, absolute, powers.distance])

    def _scaled(self, powers: _Powers) -> Array:
        with np.errstate(over="ignore"):
            ratios = np.minimum(self._measures(powers) / self.centres[:, None], 1e60)
        return np.asarray(ratios ** self.exponents[:, None] * (self.exponents[:, None] > 0))

    def _judge(self, powers: _Powers, reconstructs: bool) -> Outliers:
        scaled = self._scaled(powers)
        misfit, distance = (scaled[:2].max(axis=0), scaled[2]) if reconstructs else (scaled[0], scaled[1:].max(axis=0))
        is_far, strangeness = distance >= misfit, scaled.max(axis=0)
        kind = np.where(is_far, FAR, BADLY_REBUILT).astype(text.TEXT)
        kind[self._percentile(np.minimum(misfit, distance)) > FLAG_PERCENTILE] = f"{BADLY_REBUILT} and {FAR}"
        column = np.where(is_far, powers.distance_column, powers.misfit_column)
        known = reconstructs or len(self.median)
        column, unknown = column if known else np.full(len(kind), -1), np.full(len(kind), np.nan)
        return Outliers(self._percentile(strangeness), strangeness, kind, column, unknown, unknown, unknown)

    def _percentile(self, strangeness: Array) -> Array:
        return np.asarray(np.interp(strangeness, self.quantiles, self.percents).round(2))
