"""DBSCAN."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from dracula.cluster.methods.base import Clusterer, Clusters, cluster_means
from dracula.cluster.methods.rules import NearestPoint
from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.parameters import Count, Metric
from dracula.core.resources import require_memory


class Dbscan(Clusterer):
    """Connected dense regions; the rest is noise."""

    name = "DBSCAN"

    eps: PositiveFloat | None = None
    """The neighbourhood's radius. Unset: the knee of the rows' sorted distances to their `min_samples`-th neighbour."""
    min_samples: Count = 5
    """Rows within `eps`, itself included, that make a row a core row."""
    metric: Metric = "euclidean"
    """The distance between rows."""
    algorithm: Literal["auto", "ball_tree", "kd_tree", "brute"] = "auto"
    """How neighbours are searched."""
    leaf_size: Count = 30
    """Of the search tree."""

    def _fit(self, features: Array, seed: int) -> Clusters:
        from sklearn import cluster
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=max(self.min_samples, 2), metric=self.metric).fit(features)
        eps, notes = self.eps, []
        if eps is None:
            eps = _knee(search.kneighbors(features[sample_rows(len(features), 20_000, seed)])[0][:, -1])
            if not eps > 0:
                raise InputError("most rows are identical, so DBSCAN_eps cannot be estimated; set it")
            notes.append(f"DBSCAN_eps is estimated as {eps:.4g}.")
        probes = features[sample_rows(len(features), 50, seed)]
        neighbours = np.mean([len(found) for found in search.radius_neighbors(probes, eps, return_distance=False)])
        require_memory(
            12.0 * neighbours * len(features),
            f"DBSCAN with eps = {eps:.3g}",
            "Lower DBSCAN_eps, or use KMeans.",
        )
        fitted = cluster.DBSCAN(**self.model_dump() | {"eps": eps}).fit(features)
        core = fitted.core_sample_indices_
        rule = NearestPoint(features[core], fitted.labels_[core], self.metric, np.full(len(core), eps))
        return Clusters(fitted.labels_, cluster_means(features, fitted.labels_), rule, notes=notes)


def _knee(distances: Array) -> float:
    """Where the sorted distances lie furthest below the line between their ends."""
    ranked = np.sort(distances)[: max(int(0.99 * len(distances)), 2)]
    return float(ranked[np.argmax(np.linspace(ranked[0], ranked[-1], len(ranked)) - ranked)])
