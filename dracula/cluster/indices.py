"""Quality indices by their textbook definitions, with each row's weight for its count. Noise rows take no part."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from dracula.cluster.methods.base import NOISE, cluster_means
from dracula.core.arrays import Array, row_slices, sample_rows
from dracula.core.parameters import Metric, Parameters
from dracula.core.workers import on_threads
from dracula.data.census import Census

PAIRWISE_ROWS = 20_000
"""Indices over all pairs of rows use a sample of this size."""


class IndexParameters(Parameters):
    """A quality index."""

    metric: Metric = "euclidean"
    """The distance between rows."""


def _distances(left: Array, right: Array, metric: str) -> Array:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(left, right, metric))


@dataclass
class WeightedRows:
    """Rows with weight, in clusters that are numbered from 0 with none missing."""

    features: Array
    labels: Array
    weights: Array
    units: Array
    """What is counted once: each row's object, or the row itself."""

    @cached_property
    def centres(self) -> Array:
        return cluster_means(self.features, self.labels, self.weights)

    @property
    def sizes(self) -> Array:
        return np.bincount(self.labels, self.weights)

    def to_own_centre(self, metric: str) -> Array:
        """Each row's distance from the centre of its cluster."""
        distances = np.empty(len(self.labels))
        for label, centre in enumerate(self.centres):
            members = self.labels == label
            distances[members] = _distances(self.features[members], centre[None], metric)[:, 0]
        return distances


def silhouette(data: WeightedRows, metric: str) -> float:
    """The mean of (b − a)/max(a, b), with a and b a row's mean distance to its own and the next cluster.

    A row's own object is no neighbour of it, and a row alone in its cluster scores 0.
    """
    order = np.argsort(data.labels, kind="stable")
    features, labels, weights, units = (
        values[order] for values in (data.features, data.labels, data.weights, data.units)
    )
    starts = np.flatnonzero(np.diff(labels, prepend=-1))

    def scores_of(rows: slice) -> Array:
        others = weights * (units[rows, None] != units)
        distances = others * _distances(features[rows], features, metric)
        with np.errstate(divide="ignore", invalid="ignore"):
            means = np.add.reduceat(distances, starts, axis=1) / np.add.reduceat(others, starts, axis=1)
            own = np.arange(len(means)), labels[rows]
            inside, means[own] = means[own], np.nan
            outside = np.fmin.reduce(means, axis=1)
            return np.asarray(np.nan_to_num((outside - inside) / np.maximum(inside, outside)))

    scores = np.concatenate(on_threads(scores_of, row_slices(len(labels), 8 * len(labels))))
    return float(np.average(scores, weights=weights))


def dunn(data: WeightedRows, metric: str) -> float:
    """The least distance between rows of different clusters over the greatest within one."""
    order = np.argsort(data.labels, kind="stable")
    features, ends = data.features[order], np.cumsum(np.bincount(data.labels))
    gap, diameter = np.inf, 0.0
    for start, end in pairwise([0, *ends]):
        for rows in row_slices(end - start, 8 * len(features)):
            # With the cluster's later rows, and then with the later clusters.
            distances = _distances(features[start:end][rows], features[start + rows.start :], metric)
            within, between = np.split(distances, [end - start - rows.start], axis=1)
            gap, diameter = min(gap, between.min(initial=np.inf)), max(diameter, within.max())
    return float(np.divide(gap, diameter))


def davies_bouldin(data: WeightedRows, metric: str) -> float:
    """The mean over clusters of the worst ratio of two clusters' spreads to the distance between their centres."""
    spreads = np.bincount(data.labels, data.weights * data.to_own_centre(metric)) / data.sizes
    apart = _distances(data.centres, data.centres, metric)
    np.fill_diagonal(apart, np.inf)
    return float(((spreads[:, None] + spreads) / apart).max(axis=1).mean())


def variance_ratio(data: WeightedRows, metric: str) -> float:
    """Caliński and Harabasz: variance between clusters over variance within, each per degree of freedom."""
    sizes, middle = data.sizes, np.average(data.features, axis=0, weights=data.weights)
    within = data.weights @ data.to_own_centre(metric) ** 2
    between = sizes @ _distances(data.centres, middle[None], metric)[:, 0] ** 2
    return float(np.divide(between * (sizes.sum() - len(sizes)), within * (len(sizes) - 1)))


@dataclass(frozen=True)
class Index:
    """A quality index, and how to read it."""

    title: str
    compute: Callable[[WeightedRows, str], float]
    higher_is_better: bool
    uses_all_pairs: bool


INDICES = {
    "silhouette_index": Index("Silhouette", silhouette, True, True),
    "Dunn_index": Index("Dunn", dunn, True, True),
    "DavisBouldin_index": Index("Davies-Bouldin", davies_bouldin, False, False),
    "vrc": Index("Variance ratio", variance_ratio, True, False),
}


def score(
    name: str, features: Array, labels: Array, metric: str = "euclidean", census: Census | None = None
) -> tuple[float | None, str]:
    """An index, or None where it is undefined, and a note that says why or that it was sampled."""
    index, note, census = INDICES[name], "", census or Census.of(features)
    rows = np.flatnonzero((labels != NOISE) & (census.weights > 0))
    if index.uses_all_pairs and len(rows) > PAIRWISE_ROWS:
        rows, note = rows[sample_rows(len(rows), PAIRWISE_ROWS)], f"from a sample of {PAIRWISE_ROWS:,} rows"
    clusters, compact = np.unique(labels[rows], return_inverse=True)
    if len(clusters) < 2:
        return None, "undefined: " + ("there is one cluster" if len(clusters) else "every row is noise")
    units = census.units[rows]
    if len(clusters) >= len(np.unique(units)):
        return None, f"undefined: there are as many clusters as {'objects' if len(set(units)) < len(rows) else 'rows'}"
    with np.errstate(divide="ignore", invalid="ignore"):
        value = index.compute(
            WeightedRows(np.asarray(features[rows], float), compact, census.weights[rows], units), metric
        )
    return (value, note) if np.isfinite(value) else (None, "undefined: a distance that it divides by is zero")


def agreement(
    features: Array, labels: Array, known: Array, census: Census, noun: str = "spectra"
) -> dict[str, Any] | None:
    """The cross table, AMI and ARI of clusters against known labels, over the clustered rows that have one.

    By object, each counts once, with the cluster and the label that most of its spectra have.
    `noun` says what the rows are.
    """
    both = (known != "") & (labels != NOISE)
    if not both.any():
        return None
    counts = {"rows": int(both.sum()), "objects": len(np.unique(census.objects[both]))}
    by_spectrum = _agreement(labels[both], known[both])
    if census.count_by == "spectrum" or counts["objects"] == counts["rows"]:
        return counts | {"counted": noun} | by_spectrum
    both &= census.weights > 0
    names, codes = np.unique(known[both], return_inverse=True)
    # Between clusters with as many of an object's spectra, the spectrum nearest its centre decides.
    offsets = np.linalg.norm(features[both] - cluster_means(features, labels, census.weights)[labels[both]], axis=1)
    clusters, usual = (_most_common(values, census.objects[both], offsets) for values in (labels[both], codes))
    return counts | {"counted": "objects"} | _agreement(clusters, names[usual]) | {"by_spectrum": by_spectrum}


def _most_common(values: Array, objects: Array, tie_break: Array) -> Array:
    """Each object's most common value; among equals, that of its row with the least `tie_break`."""
    _, pairs, counts = np.unique(objects * (values.max() + 1) + values, return_inverse=True, return_counts=True)
    order = np.lexsort((tie_break, -counts[pairs], objects))
    return np.asarray(values[order[np.unique(objects[order], return_index=True)[1]]])


def _agreement(labels: Array, known: Array) -> dict[str, Any]:
    from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
    from sklearn.metrics.cluster import contingency_matrix

    (names, codes), clusters = np.unique(known, return_inverse=True), np.unique(labels)
    defined = len(names) > 1 and len(clusters) > 1
    return {
        "labels": names.tolist(),
        "clusters": clusters.tolist(),
        "cross_table": contingency_matrix(labels, codes).tolist(),
        "ami": float(adjusted_mutual_info_score(codes, labels)) if defined else None,
        "ari": float(adjusted_rand_score(codes, labels)) if defined else None,
    }
