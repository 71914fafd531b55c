"""What every clusterer gives: labels numbered by size, centres, and a rule for new rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from dracula.clustering.rules import NOISE, Rule
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.parameters import Parameters
from dracula.core.resources import require_memory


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
    notes: list[str] = field(default_factory=list)


class Clusterer(Parameters):
    """A method: its settings, and a `_fit` that runs it."""

    name: ClassVar[str]
    bytes_per_pair: ClassVar[float] = 0
    """The memory that it needs for each pair of rows."""

    def _fit(self, features: Array, seed: int) -> Clusters:
        raise NotImplementedError

    def check(self, n_rows: int) -> None:
        """Refuse, before any work, a number of rows that the method cannot take."""
        for key in ("n_clusters", "n_components", "min_samples", "min_cluster_size"):
            if (value := getattr(self, key, None)) and value > n_rows:
                raise InputError(
                    f"{self.name}_{key} is {value}, but there are only {n_rows} rows to cluster; "
                    "lower it, or widen the mask"
                )
        if n_rows < 2:
            raise InputError("there is only one row to cluster; widen the mask")
        require_memory(
            self.bytes_per_pair * n_rows**2,
            f"{self.name} on {n_rows:,} rows",
            "Use KMeans or GaussianMixture, or a narrower mask.",
        )

    def fit(self, features: Array, seed: int = 0) -> Clusters:
        """Cluster `features` (rows, features)."""
        self.check(len(features))
        try:
            found = self._fit(np.asarray(features, float), seed)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{self.name} refuses these settings or features: {str(error).splitlines()[0]}") from None
        return _numbered_by_size(found)


def _numbered_by_size(found: Clusters) -> Clusters:
    """Largest first; equal sizes in order of their first row. Clusters with no rows are dropped."""
    old, first, sizes = np.unique(found.labels[found.labels != NOISE], return_index=True, return_counts=True)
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


def cluster_means(features: Array, labels: Array) -> Array:
    """(clusters, features): the mean of each label from 0 up; NaN for a label with no rows."""
    kept = labels != NOISE
    counts = np.bincount(labels[kept]).astype(float)
    counts[counts == 0] = np.nan
    return np.column_stack([np.bincount(labels[kept], column) / counts for column in features[kept].T])


@contextmanager
def must_converge(message: str) -> Iterator[Any]:
    """Turn scikit-learn's convergence warning, which comes with plausible labels, into an error."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        try:
            yield
        except ConvergenceWarning:
            raise InputError(message) from None
