"""The user's own scikit-learn clusterer. A model file holds no code, so one of our rules stands in for it."""

import numpy as np

from dracula.cluster.methods.base import NOISE, Clusterer, Clusters, NeighbourVote, cluster_means, nearest_centre
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.own_estimators import OwnEstimator


class OwnClusterer(OwnEstimator, Clusterer):
    """In a model that was loaded, its `estimator` is only the name."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.estimator_name

    def counts(self) -> dict[str, int]:
        given = self.effective()
        return {name: given[name] for name in ("n_clusters", "n_components") if isinstance(given.get(name), int)}

    def _fit(self, features: Array, seed: int) -> Clusters:
        if isinstance(self.estimator, str):
            raise InputError(f"a model file does not hold {self.name} itself; give it again")
        notes: list[str] = []
        with self.running(seed, notes.append) as estimator:
            if hasattr(estimator, "fit_predict"):
                given = estimator.fit_predict(features.copy())
            else:
                estimator.fit(features.copy())
                can_predict = hasattr(estimator, "predict")
                given = estimator.predict(features.copy()) if can_predict else getattr(estimator, "labels_", None)
            if given is None:
                raise InputError(f"{self.name} has no fit_predict, predict or labels_; choose a clusterer")
            given = np.asarray(given, float)
        if given.shape != (len(features),) or not np.isfinite(given).all() or (given != given.round()).any():
            raise InputError(f"{self.name} did not give a whole number for each row; change it or its settings")
        labels = np.full(len(given), NOISE)
        labels[given >= 0] = np.unique(given[given >= 0], return_inverse=True)[1]
        centres = cluster_means(features, labels) if labels.max() >= 0 else features[:0]
        by_centres = nearest_centre(centres)
        if np.array_equal(by_centres.assign(features), labels):
            return Clusters(labels, centres, by_centres, notes=[*notes, _stand_in(self.name, "The nearest centre")])
        notes.append(_stand_in(self.name, "A vote of the five nearest rows"))
        return Clusters(labels, centres, NeighbourVote(features, labels.copy(), "euclidean"), notes=notes)


def _stand_in(name: str, rule: str) -> str:
    return f"{rule} stands in for {name}, for new spectra and for an object's other spectra."
