"""Mean shift."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from dracula.cluster.methods.base import Clusterer, Clusters
from dracula.cluster.methods.rules import nearest_centre
from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.parameters import Count

_MOST_SEEDS = 1000
_BANDWIDTH_ROWS = 5000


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
