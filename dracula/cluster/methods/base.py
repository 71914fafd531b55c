"""What every clusterer gives: labels numbered by size, centres, and a rule for new rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import nearest
from dracula.core.parameters import Parameters
from dracula.core.resources import require_memory
from dracula.core.stored import Stored
from dracula.data.census import Census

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

    def clustered_points(self, features: Array) -> Array:
        """Where the clusterer saw rows with these features."""
        return features

    def assign_around(self, features: Array, roots: Array, draws: Array) -> Array:
        """(rows, draws) The clusters of `draws` from a unit Gaussian, moved into each row's error ellipsoid.

        `roots` (rows, features, features) are the square roots of the covariances.
        """
        points = (features[:, None] + draws @ roots).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        return self.assign(points.reshape(-1, features.shape[1])).reshape(len(features), -1)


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


def nearest_centre(centres: Array, reach: float | None = None) -> NearestPoint:
    """The rule of a method whose clusters are their centres."""
    reaches = None if reach is None else np.full(len(centres), reach)
    return NearestPoint(centres, np.arange(len(centres)), "euclidean", reaches)


@dataclass
class Clusters:
    """A clustering of some rows."""

    labels: Array
    """(rows,) 0 is the largest cluster; noise is -1."""
    centres: Array
    """(clusters, features)"""
    rule: Rule
    probabilities: Array | None = None
    """(rows, clusters), for methods that give them."""
    tree: Array | None = None
    """The merges, as a SciPy linkage matrix, for methods that give them."""
    fitted_rows: Array | None = None
    """The rows that the method saw, which are the tree's leaves."""
    notes: list[str] = field(default_factory=list)


class Clusterer(Parameters):
    """A method: its settings, and a `_fit` that runs it."""

    name: ClassVar[str]
    bytes_per_pair: ClassVar[float] = 0
    """The memory that it needs for each pair of rows."""

    def _fit(self, features: Array, seed: int) -> Clusters:
        raise NotImplementedError

    def _fit_counted(self, features: Array, census: Census, rows: Array, seed: int) -> Clusters:
        """`_fit` on some rows. A method that takes weights replaces this, and `rows_to_fit`."""
        return self._fit(features[rows], seed)

    def rows_to_fit(self, census: Census) -> Array:
        """The rows that shape the clusters. The rule labels the others."""
        return census.unweighted_rows()

    def for_refits(self) -> Self:
        """The settings for one of many refits."""
        return self

    def counts(self) -> dict[str, int]:
        """The settings that are numbers of clusters or of rows, by field."""
        fields = ("n_clusters", "n_components", "min_samples", "min_cluster_size")
        return {name: value for name in fields if (value := getattr(self, name, None))}

    def check(self, census: Census) -> None:
        """Refuse, before any work, a number of rows that the method cannot take."""
        n_rows = len(self.rows_to_fit(census))
        what, advice = "row", "widen the mask"
        if n_rows < len(census.counted):
            what, advice = "object", f'{advice}, or set COUNT_BY = "spectrum"'
        for key, value in self.counts().items():
            if value > n_rows:
                raise InputError(
                    f"{self.name}_{key} is {value}, but there are only {n_rows} {what}s to cluster; "
                    f"lower it, or {advice}"
                )
        if n_rows < 2:
            raise InputError(f"there is only one {what} to cluster; {advice}")
        require_memory(
            self.bytes_per_pair * n_rows**2,
            f"{self.name} on {n_rows:,} rows",
            "Use KMeans or GaussianMixture, or a narrower mask.",
        )

    def fit(self, features: Array, seed: int = 0, census: Census | None = None) -> Clusters:
        """Cluster `features` (rows, features). The `census` says how much each row counts; all get a label."""
        features = np.asarray(features, float)
        census = census or Census.of(features)
        self.check(census)
        rows = self.rows_to_fit(census)
        try:
            found = self._fit_counted(features, census, rows, seed)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{self.name} refuses these settings or features: {str(error).splitlines()[0]}") from None
        found.fitted_rows = rows
        if len(rows) < len(features):
            # Rows that were set aside may be too large to square.
            features = features.clip(-LARGEST_OFFSET, LARGEST_OFFSET)
            labels = found.rule.assign(features)
            labels[rows] = found.labels
            found.labels = labels[census.originals]
        if isinstance(found.rule, MostProbable):
            found.probabilities = found.rule.probabilities(features)
        return _numbered_by_size(found, census.weights)


def _numbered_by_size(found: Clusters, weights: Array) -> Clusters:
    """Heaviest first; equal ones in order of their first row. Clusters with no rows are dropped."""
    counted = (found.labels != NOISE) & (weights > 0)
    old, first = np.unique(found.labels[counted], return_index=True)
    sizes = np.bincount(found.labels[counted], weights[counted])[old].round(9)
    order = old[np.lexsort((first, -sizes))]
    new = np.full(len(found.centres) + 1, NOISE)
    new[order] = np.arange(len(order))
    found.labels, found.centres, found.rule.labels = (
        new[found.labels],
        found.centres[order],
        new[found.rule.labels],
    )
    if found.probabilities is not None:
        found.probabilities = found.probabilities[:, order]
    return found


def cluster_means(features: Array, labels: Array, weights: Array | None = None) -> Array:
    """(clusters, features): the mean of each label from 0 up; NaN for a label with no rows."""
    kept = labels != NOISE
    weights = np.ones(kept.sum()) if weights is None else weights[kept]
    totals = np.bincount(labels[kept], weights).astype(float)
    totals[totals == 0] = np.nan
    return np.column_stack([np.bincount(labels[kept], weights * column) / totals for column in features[kept].T])


@contextmanager
def must_converge(message: str) -> Iterator[Any]:
    """Turn scikit-learn's convergence warning, which comes with plausible labels, into an error."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        try:
            yield
        except ConvergenceWarning:
            raise InputError(message) from None
