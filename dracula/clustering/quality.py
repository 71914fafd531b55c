"""Quality indices by their textbook definitions. Noise rows take no part."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dracula.clustering.base import cluster_means
from dracula.clustering.rules import NOISE
from dracula.core.arrays import Array, row_slices, sample_rows
from dracula.core.parameters import Metric, Parameters

PAIRWISE_ROWS = 20_000
"""Indices over all pairs of rows use a sample of this size."""


class IndexParameters(Parameters):
    """A quality index."""

    metric: Metric = "euclidean"
    """The distance between rows."""


def _distances(left: Array, right: Array, metric: str) -> Array:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(left, right, metric))


def silhouette(features: Array, labels: Array, metric: str) -> float:
    """The mean of (b − a)/max(a, b), with a and b a row's mean distance to its own and the next cluster."""
    from sklearn import config_context
    from sklearn.metrics import silhouette_score

    with config_context(working_memory=64):
        return float(silhouette_score(features, labels, metric=metric))


def dunn(features: Array, labels: Array, metric: str) -> float:
    """The least distance between rows of different clusters over the greatest within one."""
    gap, diameter = np.inf, 0.0
    for rows in row_slices(len(features), len(features)):
        distances = _distances(features[rows], features[rows.start :], metric)
        same = labels[rows, None] == labels[rows.start :]
        gap = min(gap, distances.min(where=~same, initial=np.inf))
        diameter = max(diameter, distances.max(where=same, initial=0))
    return float(np.divide(gap, diameter))


def _to_own_centre(features: Array, labels: Array, centres: Array, metric: str) -> list[Array]:
    return [_distances(features[labels == label], centre[None], metric) for label, centre in enumerate(centres)]


def davies_bouldin(features: Array, labels: Array, metric: str) -> float:
    """The mean over clusters of the worst ratio of two clusters' spreads to the distance between their centres."""
    centres = cluster_means(features, labels)
    spreads = np.array([distances.mean() for distances in _to_own_centre(features, labels, centres, metric)])
    apart = _distances(centres, centres, metric)
    np.fill_diagonal(apart, np.inf)
    return float(((spreads[:, None] + spreads) / apart).max(axis=1).mean())


def variance_ratio(features: Array, labels: Array, metric: str) -> float:
    """Caliński and Harabasz: variance between clusters over variance within, each per degree of freedom."""
    centres = cluster_means(features, labels)
    within = sum((distances**2).sum() for distances in _to_own_centre(features, labels, centres, metric))
    between = np.bincount(labels) @ _distances(centres, features.mean(axis=0)[None], metric)[:, 0] ** 2
    return float(np.divide(between * (len(features) - len(centres)), within * (len(centres) - 1)))


@dataclass(frozen=True)
class Index:
    """A quality index, and how to read it."""

    title: str
    compute: Callable[[Array, Array, str], float]
    higher_is_better: bool
    pairwise: bool


INDICES = {
    "silhouette_index": Index("Silhouette", silhouette, True, True),
    "Dunn_index": Index("Dunn", dunn, True, True),
    "DavisBouldin_index": Index("Davies-Bouldin", davies_bouldin, False, False),
    "vrc": Index("Variance ratio", variance_ratio, True, False),
}


def score(name: str, features: Array, labels: Array, metric: str = "euclidean") -> tuple[float | None, str]:
    """An index, or None where it is undefined, and a note that says why or that it was sampled."""
    index, note = INDICES[name], ""
    rows = np.flatnonzero(labels != NOISE)
    if index.pairwise and len(rows) > PAIRWISE_ROWS:
        rows, note = rows[sample_rows(len(rows), PAIRWISE_ROWS)], f"from a sample of {PAIRWISE_ROWS:,} rows"
    clusters, compact = np.unique(labels[rows], return_inverse=True)
    if len(clusters) < 2:
        return None, "undefined: " + ("there is one cluster" if len(clusters) else "every row is noise")
    if len(clusters) == len(rows):
        return None, "undefined: every row is its own cluster"
    with np.errstate(divide="ignore", invalid="ignore"):
        value = index.compute(np.asarray(features[rows], float), compact, metric)
    return (value, note) if np.isfinite(value) else (None, "undefined: a distance that it divides by is zero")


def agreement(labels: Array, known: Array) -> dict[str, Any] | None:
    """The cross table, AMI and ARI of clusters against known labels, over the clustered rows that have one."""
    from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
    from sklearn.metrics.cluster import contingency_matrix

    both = (known != "") & (labels != NOISE)
    if not both.any():
        return None
    names, codes = np.unique(known[both], return_inverse=True)
    clusters = np.unique(labels[both])
    defined = len(names) > 1 and len(clusters) > 1
    return {
        "rows": int(both.sum()),
        "labels": names.tolist(),
        "clusters": clusters.tolist(),
        "cross_table": contingency_matrix(labels[both], codes).tolist(),
        "ami": float(adjusted_mutual_info_score(codes, labels[both])) if defined else None,
        "ari": float(adjusted_rand_score(codes, labels[both])) if defined else None,
    }
