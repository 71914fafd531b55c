"""k-means."""

from typing import Any, Literal, Self

from pydantic import NonNegativeFloat

from dracula.cluster.methods.base import Clusterer, Clusters, must_converge, nearest_centre
from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.parameters import Count, Seed
from dracula.core.workers import one_thread
from dracula.data.census import Census

_SEARCHED_ROWS = 20_000
_REFIT_STARTS = 25


class KMeans(Clusterer):
    """k-means, from enough starts to be repeatable."""

    name = "KMeans"
    ignored = frozenset({"n_jobs"})

    n_clusters: Count = 4
    """Number of clusters."""
    n_init: Count = 100
    """Starts; the best is kept. Past 20,000 rows they run on a sample, and the best is finished on all."""
    init: Literal["k-means++", "random"] = "k-means++"
    """How each start is chosen."""
    tol: NonNegativeFloat = 1e-4
    """Converged when the centres move less than this, relative to the variance."""
    max_iter: Count = 1000
    """Most iterations of one start."""
    random_state: Seed | None = None
    """Unset: SEED."""
    space: Literal["spectra", "features"] | None = None
    """Cluster the features, or the spectra that Autoencoder rebuilds from them, which hardly depend on the seed.
    Unset: those spectra, unless COUNT_BY is "spectrum"."""
    n_jobs: Any = None
    """No effect."""

    def unused(self) -> set[str]:
        return {*self.ignored, *(() if self.space else ["space"])}

    def for_refits(self) -> Self:
        return self.model_copy(update={"n_init": min(self.n_init, _REFIT_STARTS)})

    def rows_to_fit(self, census: Census) -> Array:
        return census.counted

    def _fit_counted(self, features: Array, census: Census, rows: Array, seed: int) -> Clusters:
        from sklearn import cluster

        options = self.model_dump(exclude={"n_jobs", "space"})
        options["random_state"] = seed = seed if self.random_state is None else self.random_state
        sample = rows[sample_rows(len(rows), max(_SEARCHED_ROWS, 10 * self.n_clusters), seed)]
        too_few = f"there are fewer than {self.n_clusters} distinct rows; lower KMeans_n_clusters"
        # One thread: sums then come in one order, and small fits do not wait on each other.
        with must_converge(too_few), one_thread("openmp"):
            fitted = cluster.KMeans(**options).fit(features[sample], sample_weight=census.weights[sample])
            if len(sample) < len(rows):
                finish = cluster.KMeans(**options | {"init": fitted.cluster_centers_, "n_init": 1})
                fitted = finish.fit(features[rows], sample_weight=census.weights[rows])
        if fitted.n_iter_ >= self.max_iter:
            raise InputError(f"KMeans did not converge in {self.max_iter} iterations; raise KMeans_max_iter")
        return Clusters(fitted.labels_, fitted.cluster_centers_, nearest_centre(fitted.cluster_centers_))
