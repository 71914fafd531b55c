"""Affinity propagation."""

from typing import Annotated, Literal

from pydantic import Field

from dracula.cluster.methods.base import Clusterer, Clusters, must_converge, nearest_centre
from dracula.core.arrays import Array
from dracula.core.parameters import Count


class AffinityPropagation(Clusterer):
    """Picks rows as exemplars. It chooses the number of clusters itself."""

    name = "AffinityPropagation"
    bytes_per_pair = 40

    preference: float | None = None
    """Lower values give fewer clusters. Unset: the median of minus the squared distances."""
    convergence_iter: Count = 15
    """Converged after this many iterations with no change."""
    max_iter: Count = 200
    """Most iterations."""
    damping: Annotated[float, Field(ge=0.5, lt=1)] = 0.5
    """Higher values calm an oscillating fit."""
    affinity: Literal["euclidean"] = "euclidean"
    """The similarity between rows."""

    def _fit(self, features: Array, seed: int) -> Clusters:
        from sklearn import cluster

        with must_converge(
            f"AffinityPropagation did not converge in {self.max_iter} iterations; "
            "raise AffinityPropagation_damping (try 0.9) and AffinityPropagation_max_iter"
        ):
            fitted = cluster.AffinityPropagation(**self.model_dump(), random_state=seed).fit(features)
        return Clusters(fitted.labels_, fitted.cluster_centers_, nearest_centre(fitted.cluster_centers_))
