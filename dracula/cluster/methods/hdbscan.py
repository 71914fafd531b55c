"""HDBSCAN."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from dracula.cluster.methods.base import Clusterer, Clusters, cluster_means
from dracula.cluster.methods.rules import NearestPoint
from dracula.core.arrays import Array
from dracula.core.neighbours import nearest
from dracula.core.parameters import Count, Metric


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
