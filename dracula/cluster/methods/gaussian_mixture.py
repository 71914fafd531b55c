"""A mixture of Gaussians."""

import warnings
from typing import Literal

import numpy as np

from dracula.cluster.methods.base import Clusterer, Clusters, MostProbable
from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.parameters import Count, Seed

_FITTED_ROWS = 100_000


class GaussianMixture(Clusterer):
    """Overlapping Gaussians, with each row's probability of belonging to each."""

    name = "GaussianMixture"

    n_components: Count = 4
    """Number of clusters."""
    covariance_type: Literal["full", "tied", "diag", "spherical"] = "full"
    """The shapes that clusters may have."""
    n_init: Count = 10
    """Starts; the best is kept."""
    max_iter: Count = 500
    """Most iterations of one start."""
    random_state: Seed | None = None
    """Unset: SEED."""

    def _fit(self, features: Array, seed: int) -> Clusters:
        from sklearn import mixture

        options = self.model_dump()
        options["random_state"] = seed = seed if self.random_state is None else self.random_state
        sample = features[sample_rows(len(features), _FITTED_ROWS, seed)]
        # scikit-learn's floor on the variances is absolute, and would swamp features of small scale.
        floor = 1e-6 * float(features.var(axis=0).mean())
        with warnings.catch_warnings(action="ignore"):
            fitted = mixture.GaussianMixture(**options, reg_covar=floor).fit(sample)
        if not fitted.converged_:
            raise InputError(
                f"GaussianMixture did not converge in {self.max_iter} iterations; raise GaussianMixture_max_iter"
            )
        size = features.shape[1]
        covariances = fitted.covariances_
        if self.covariance_type in {"diag", "spherical"}:
            covariances = covariances.reshape(self.n_components, -1, 1) * np.eye(size)
        covariances = np.broadcast_to(covariances, (self.n_components, size, size)).copy()
        rule = MostProbable(fitted.means_, np.arange(self.n_components), "euclidean", fitted.weights_, covariances)
        notes = (
            [f"GaussianMixture is fitted on {len(sample):,} rows drawn at random."]
            if len(sample) < len(features)
            else []
        )
        return Clusters(rule.assign(features), fitted.means_, rule, notes=notes)
