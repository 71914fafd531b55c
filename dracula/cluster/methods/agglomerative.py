"""Agglomerative clustering."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from dracula.cluster.methods.base import Clusterer, Clusters, NeighbourVote, cluster_means
from dracula.core.arrays import Array
from dracula.core.parameters import Count, Metric


class AgglomerativeClustering(Clusterer):
    """Merges the nearest groups until `n_clusters` are left, and draws a dendrogram."""

    name = "AgglomerativeClustering"
    bytes_per_pair = 8

    n_clusters: Count = 6
    """Number of clusters."""
    affinity: Metric = "euclidean"
    """The distance between rows."""
    linkage: Literal["ward", "complete", "average", "single"] = "ward"
    """The distance between groups."""

    @model_validator(mode="after")
    def _ward_is_euclidean(self) -> Self:
        if self.linkage == "ward" and self.affinity != "euclidean":
            raise ValueError("ward linkage needs euclidean distance; set AgglomerativeClustering_linkage = 'average'")
        return self

    def _fit(self, features: Array, seed: int) -> Clusters:
        from sklearn import cluster

        fitted = cluster.AgglomerativeClustering(
            self.n_clusters, metric=self.affinity, linkage=self.linkage, compute_distances=True
        ).fit(features)
        sizes = [1] * len(features)
        for left, right in fitted.children_:
            sizes.append(sizes[left] + sizes[right])
        tree = np.column_stack((fitted.children_, fitted.distances_, sizes[len(features) :]))
        rule = NeighbourVote(features, fitted.labels_, self.affinity)
        return Clusters(fitted.labels_, cluster_means(features, fitted.labels_), rule, tree=tree)
