"""The methods that follow the density: DBSCAN, HDBSCAN and mean shift."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from dracula.cluster.methods.base import Clusterer, Clusters, NearestPoint, cluster_means, nearest_centre
from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.neighbours import nearest
from dracula.core.parameters import Count, Metric
from dracula.core.resources import require_memory

_MOST_SEEDS = 1000
_BANDWIDTH_ROWS = 5000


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


class Hdbscan(Clusterer):
    """Dense regions at any density; the rest is noise."""

    name = "HDBSCAN"

    min_cluster_size: Annotated[int, Field(ge=2)] = 10
    """Fewest rows in a cluster."""
    min_samples: Count | None = None
    """Higher values call more rows noise. Unset: `min_cluster_size`."""
    metric: Metric = "euclidean"
    """The distance between rows."""
    cluster_selection_method: Literal["eom", "leaf"] = "eom"
    """How clusters are picked from the tree; leaf gives more and smaller ones."""
    allow_single_cluster: bool = False
    """Whether one cluster is an answer."""

    def _fit(self, features: Array, seed: int) -> Clusters:
        from sklearn import cluster

        labels = cluster.HDBSCAN(**self.model_dump(), copy=True).fit_predict(features)
        core_distances = nearest(features, features, self.min_samples or self.min_cluster_size, self.metric)[0][:, -1]
        rule = NearestPoint(features, labels, self.metric, np.maximum(core_distances, 1e-6 * features.std()))
        return Clusters(labels, cluster_means(features, labels), rule)


class MeanShift(Clusterer):
    """Peaks of the density. It chooses the number of clusters itself."""

    name = "MeanShift"

    quantile: Annotated[float, Field(gt=0, le=1)] = 0.25
    """The share of the rows that the bandwidth typically spans."""
    bandwidth: PositiveFloat | None = None
    """The bandwidth itself, in place of `quantile`."""
    cluster_all: bool = True
    """If False, rows further than the bandwidth from every peak are noise."""
    max_iter: Count = 300
    """Most steps of one climb."""

    def unused(self) -> set[str]:
        return {"quantile"} if self.bandwidth else set()

    def _fit(self, features: Array, seed: int) -> Clusters:
        from sklearn import cluster

        sample = features[sample_rows(len(features), _BANDWIDTH_ROWS, seed)]
        bandwidth = self.bandwidth or float(cluster.estimate_bandwidth(sample, quantile=self.quantile))
        if not bandwidth > 0:
            raise InputError("the MeanShift bandwidth comes to zero; raise MeanShift_quantile")
        notes = [f"MeanShift bandwidth: {bandwidth:.4g}."]
        seeds = features[sample_rows(len(features), _MOST_SEEDS, seed)]
        if len(seeds) < len(features):
            notes.append(f"MeanShift climbs from {len(seeds):,} rows drawn from the {len(features):,}.")
        options = self.model_dump(include={"cluster_all", "max_iter"})
        fitted = cluster.MeanShift(bandwidth=bandwidth, seeds=seeds, **options).fit(features)
        if fitted.n_iter_ >= self.max_iter:
            raise InputError(f"MeanShift did not converge in {self.max_iter} steps; raise MeanShift_max_iter")
        rule = nearest_centre(fitted.cluster_centers_, None if self.cluster_all else bandwidth)
        return Clusters(fitted.labels_, fitted.cluster_centers_, rule, notes=notes)
