"""From an ensemble's outputs to classes with probabilities, or to numbers with errors."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from dracula.core.arrays import Array, Progress, no_progress
from dracula.core.stored import Stored
from dracula.data.splits import assign_folds
from dracula.nn.calibration import error_factor, vote_weights
from dracula.nn.layers import spread_of
from dracula.predict.ensemble import Ensemble, TrainingSet
from dracula.predict.paper import Prediction
from dracula.predict.parameters import CLASSIFYING, FOLDS, MEASURING, SUBCLASSIFYING, thin_classes

# Of the probability of a row from another instrument, the share that goes to the classes that it is confused with.
_DOUBT_ELSEWHERE = 0.2
_WIDER_ELSEWHERE = 1.0
_MAY_BE_THIN = 1 / 3
"""A row is flagged if a thin class would be this likely, were all the classes equally common."""
# An ordered class lends this share of its label to its neighbours, within about this many subtypes.
_LENT = 0.3
_NEIGHBOURHOOD = 1.5


def _folds(labels: Array, objects: Array, seed: int) -> Array:
    return assign_folds(labels, objects, min(FOLDS, len(np.unique(objects))), seed)


@dataclass
class ClassHead(Stored):
    """An ensemble whose outputs are combined into calibrated probabilities of classes, which are numbered from 0."""

    ensemble: Ensemble = field(metadata={"stored_as": "committee"})
    weights: Array
    """(kinds,) by which their log-probabilities are multiplied before they are added."""
    offsets: Array
    confusions: Array
    """(classes, classes) Where each class's mistakes go."""
    places: Array | None
    """Of ordered classes, in subtypes."""
    log_counts: Array | None = None
    """(classes,) The logarithm of how common each was in training. Up to format 4, the `offsets` stand for it."""
    is_thin: Array | None = None
    """(classes,) True for each that had few training objects."""

    takes_gaps = True

    @classmethod
    def fit(
        cls,
        rows: Array,
        labels: Array,
        objects: Array,
        progress: Progress = no_progress,
        *,
        seed: int,
        steps: int | None = None,
        weights: Array | None = None,
        places: Array | None = None,
    ) -> Self:
        """`labels` are integers from 0, each of which occurs."""
        weights = np.ones(len(rows)) if weights is None else weights
        targets = np.eye(labels.max() + 1)
        if places is not None:
            near = np.exp(-np.abs(places - places[:, None]) / _NEIGHBOURHOOD)
            targets = (1 - _LENT) * targets + _LENT * near / near.sum(axis=1, keepdims=True)
        balanced = weights * np.bincount(labels, weights)[labels] ** -0.5
        training = TrainingSet(
            rows,
            targets[labels] * (balanced / balanced.mean())[:, None],
            _folds(labels, objects, seed),
            CLASSIFYING if places is None else SUBCLASSIFYING,
            seed,
            steps,
        )
        ensemble, unseen = Ensemble.fit(training, progress)
        logs = log_softmax(unseen, axis=2)
        factors, offsets = vote_weights(logs, labels, weights / weights.mean())
        chances = softmax(np.tensordot(factors, logs, 1) + offsets, axis=1)
        shared = (chances.T @ chances + 0.1) * (1 - np.eye(len(offsets)))
        return cls(
            ensemble,
            factors,
            offsets,
            shared / shared.sum(axis=1, keepdims=True),
            places,
            np.log(np.bincount(labels, weights)),
            thin_classes(labels, objects),
        )

    @property
    def curves(self) -> list[Array]:
        return self.ensemble.curves

    def predict(self, matrix: Array) -> Prediction:
        outputs, doubt = self.ensemble.predict(matrix)
        logs = logsumexp(log_softmax(outputs, axis=3), axis=1) - np.log(outputs.shape[1])
        scores, votes = np.tensordot(self.weights, logs, 1) + self.offsets, logs.argmax(axis=2).T
        # A class that was thin in training loses to its neighbour, unless all are taken to be equally common.
        is_thin = np.zeros(len(self.offsets), bool) if self.is_thin is None else self.is_thin
        overlooked = self._chances(scores, 1, 0) * is_thin * (scores < scores.max(axis=1, keepdims=True))
        is_doubted = overlooked.max(axis=1) > _MAY_BE_THIN

        def prediction(softening: Array | float) -> Prediction:
            chances = self._chances(scores, softening, _DOUBT_ELSEWHERE * softening)
            if np.ndim(softening):
                chances = np.where(is_doubted[:, None], (chances + self._chances(scores, 1, 0)) / 2, chances)
            costs = -chances if self.places is None else chances @ np.abs(self.places - self.places[:, None])
            predicted, thin = costs.argmin(axis=1), overlooked.argmax(axis=1)
            return Prediction(predicted, chances, votes, *doubt, np.where(is_doubted & (thin != predicted), thin, -1))

        return replace(prediction(doubt.softening), if_foreign=prediction(1.0))

    def _chances(self, scores: Array, evenness: Array | float, confusion: Array | float) -> Array:
        """With an `evenness` of 1, no class is likelier for having been common in training.

        `confusion` is the share of each class's probability that goes to those that it is mistaken for.
        """
        chances = softmax(scores - evenness * (self.offsets if self.log_counts is None else self.log_counts), axis=1)
        return np.asarray(chances + confusion * (chances @ self.confusions - chances))


@dataclass
class Estimate:
    """What a regressor says of some rows: (rows, numbers), unless it says otherwise."""

    values: Array
    errors: Array
    is_beyond: Array
    """Whether the value is within its error of the end of the training values, or past it."""
    by_network: Array
    """(kinds, rows, numbers)"""
    novelty: Array
    elsewhere: Array
    """These two are (rows,), as in a `Doubt`."""
    errors_if_foreign: Array
    """The errors, if the whole batch turns out to be another instrument's."""


@dataclass
class NumberHead(Stored):
    """An ensemble whose outputs are combined into numbers with errors.

    A quantity that spans a wide range of positive values is learnt as its logarithm.
    """

    ensemble: Ensemble = field(metadata={"stored_as": "committee"})
    is_log: Array
    centres: Array
    scales: Array
    limits: Array
    """(2, numbers) The lowest and highest training values."""
    weights: Array
    """(kinds, numbers)"""
    error_factors: Array

    @classmethod
    def fit(
        cls,
        rows: Array,
        values: Array,
        objects: Array,
        progress: Progress = no_progress,
        *,
        seed: int,
        steps: int | None = None,
        weights: Array | None = None,
    ) -> Self:
        """`values` are (rows, numbers), with NaN where one is not known."""
        limits, known = np.array([np.nanmin(values, axis=0), np.nanmax(values, axis=0)]), np.isfinite(values)
        is_log = (limits[0] > 0) & (
            limits[1] - np.nanmedian(values, axis=0) > 2 * (np.nanmedian(values, axis=0) - limits[0])
        )
        values = np.where(is_log, np.log(np.where(is_log, values, 1)), values)
        centres = np.nanmedian(values, axis=0)
        scales = np.where((spread := 1.25 * np.nanmean(np.abs(values - centres), axis=0)) > 0, spread, 1)
        values, counted = (
            np.nan_to_num((values - centres) / scales),
            known * (1 if weights is None else weights[:, None]),
        )
        training = TrainingSet(
            rows,
            np.stack([values, counted / counted.mean(axis=0)], axis=1),
            _folds(np.zeros(len(rows), int), objects, seed),
            MEASURING,
            seed,
            steps,
        )
        ensemble, unseen = Ensemble.fit(training, progress)
        misses = (counted * np.abs(np.split(unseen, 2, axis=2)[0] - values)).sum(axis=1) + 1e-9
        self = cls(
            ensemble, is_log, centres, scales, limits, misses**-4 / (misses**-4).sum(axis=0), np.ones(len(scales))
        )
        means, errors = self._combined(unseen[:, None])
        self.error_factors = error_factor((means - values) / errors, counted)
        return self

    @property
    def curves(self) -> list[Array]:
        return self.ensemble.curves

    @property
    def usual_errors(self) -> Array:
        """(numbers,) A rough size, to round by."""
        return np.asarray(0.05 * self.scales * np.where(self.is_log, np.exp(np.where(self.is_log, self.centres, 0)), 1))

    def _combined(self, outputs: Array) -> tuple[Array, Array]:
        means, spreads = np.split(outputs, 2, axis=3)
        shares = self.weights[:, None, None] / outputs.shape[1]
        mean = (shares * means).sum(axis=(0, 1))
        variance = (shares * (spread_of(np, spreads) ** 2 + (means - mean) ** 2)).sum(axis=(0, 1))
        return mean, self.error_factors * np.sqrt(variance)

    def _restored(self, values: Array) -> Array:
        values = self.centres + self.scales * values
        return np.asarray(np.where(self.is_log, np.exp(np.where(self.is_log, values, 0).clip(max=700)), values))

    def predict(self, matrix: Array) -> Estimate:
        outputs, doubt = self.ensemble.predict(matrix)
        means, errors = self._combined(outputs)
        each = self._restored(np.split(outputs, 2, axis=3)[0].mean(axis=1))

        def ends(softening: Array | float) -> list[Array]:
            return [self._restored(means + side * errors * (1 + _WIDER_ELSEWHERE * softening)) for side in (-1, 1)]

        low, high = ends(doubt.softening)
        is_beyond = (low < self.limits[0]) | (high > self.limits[1])
        return Estimate(self._restored(means), (high - low) / 2, is_beyond, each, *doubt, np.ptp(ends(1), axis=0) / 2)
