"""How a new row gets a cluster without a refit."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array
from dracula.core.neighbours import nearest
from dracula.core.stored import Stored

NOISE = -1
_VOTERS = 5


@dataclass
class Rule(Stored):
    """Points that each stand for a cluster."""

    points: Array
    labels: Array
    metric: str

    def assign(self, features: Array) -> Array:
        """The cluster of each row; -1 for noise."""
        raise NotImplementedError


@dataclass
class NearestPoint(Rule):
    """The cluster of the nearest point (a centre, exemplar or core row), or noise beyond that point's reach."""

    reach: Array | None = None

    def assign(self, features: Array) -> Array:
        if not len(self.points):
            return np.full(len(features), NOISE)
        distances, indices = (array[:, 0] for array in nearest(self.points, features, 1, self.metric))
        labels = self.labels[indices]
        return labels if self.reach is None else np.where(distances <= self.reach[indices], labels, NOISE)


@dataclass
class NeighbourVote(Rule):
    """The vote of the five nearest clustered rows, each by its inverse distance."""

    def assign(self, features: Array) -> Array:
        distances, indices = nearest(self.points, features, _VOTERS, self.metric)
        voters = self.labels[indices]
        support = ((voters[:, :, None] == voters[:, None]) / np.maximum(distances, 1e-150)[:, None]).sum(axis=2)
        return np.asarray(voters[np.arange(len(voters)), support.argmax(axis=1)])


@dataclass
class MostProbable(Rule):
    """The Gaussian, centred on a point, that most probably drew the row."""

    weights: Array
    covariances: Array

    def probabilities(self, features: Array) -> Array:
        """(rows, points) The probability that each Gaussian drew each row."""
        from scipy.special import softmax
        from scipy.stats import multivariate_normal

        scores = [
            np.log(weight) + np.atleast_1d(multivariate_normal(mean, covariance, allow_singular=True).logpdf(features))
            for weight, mean, covariance in zip(self.weights, self.points, self.covariances, strict=True)
        ]
        return np.asarray(softmax(np.nan_to_num(scores), axis=0).T)

    def assign(self, features: Array) -> Array:
        return np.asarray(self.labels[self.probabilities(features).argmax(axis=1)])


RULES = (NearestPoint, NeighbourVote, MostProbable)


def nearest_centre(centres: Array, reach: float | None = None) -> NearestPoint:
    """The rule of a method whose clusters are their centres."""
    reaches = None if reach is None else np.full(len(centres), reach)
    return NearestPoint(centres, np.arange(len(centres)), "euclidean", reaches)
