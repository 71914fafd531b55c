"""The user's own scikit-learn transformer as a reducer.

A model file holds no code, so it holds arrays that stand in for the estimator. They are exact if it is linear.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np

from dracula.core.arrays import Array, row_slices, sample_rows, take
from dracula.core.errors import InputError
from dracula.core.neighbours import nearest
from dracula.core.own_estimators import OwnEstimator
from dracula.core.resources import require_memory
from dracula.data.splits import hold_out
from dracula.embed.base import Context, Reducer, ReducerParameters
from dracula.embed.pca import principal_axes

_COMPONENTS = 30
"""Of the rows, which the regression goes by."""
_MOST_LANDMARKS = 1500
_KERNEL_WIDTHS = (0.5, 1.5, 5.0)
"""In units of the rows' spread."""
_RIDGES = (1e-5, 1e-2)
_EXACT = 1e-4
"""A difference under this share of the spread is rounding."""


class OwnReducerParameters(OwnEstimator, ReducerParameters):
    @property
    def n_features(self) -> int:
        """Before the fit it can only be guessed, and serves to tell an extreme row."""
        counts = [value for name, value in self.effective().items() if name.endswith("n_components")]
        return counts[-1] if counts and isinstance(counts[-1], int) else 4

    @property
    def size_in_words(self) -> str:
        return "its own settings"


@dataclass
class StandIn(Reducer):
    """Features from a linear map of the rows, or else by kernel ridge regression on their principal components."""

    name = "estimator"
    parameters = OwnReducerParameters
    reconstructs = False

    estimator_name: str
    mean: Array
    """(columns,)"""
    axes: Array
    """(features or components, columns)"""
    centre: Array
    """(features,)"""
    known_components: Array | None = None
    """(rows, components) Of the training rows, which keep the estimator's own features. None if it is linear."""
    known_features: Array | None = None
    landmarks: Array | None = None
    """(landmarks, components)"""
    weights: Array | None = None
    """(landmarks, features)"""
    kernel_width: float = 1.0
    missed_share: float = 0.0
    """Of the variance of the features of objects that the regression had not seen."""

    @property
    def title(self) -> str:
        return self.estimator_name

    @classmethod
    def fit(cls, matrix: Array, errors: Array | None, settings: OwnReducerParameters, context: Context) -> Self:
        name = settings.estimator_name
        require_memory(24.0 * matrix.shape[0] * matrix.shape[1], f"{name} on every row at once", "Use pca.")
        rows = take(matrix, slice(None))
        mean = rows.mean(axis=0)
        with settings.running(context.seed, context.say) as estimator:
            features = _features_from(estimator, rows, name)
            if linear := _as_linear(estimator, rows, mean, features):
                return cls(name, mean, *linear)
        _, axes, _, _ = principal_axes(rows, min(_COMPONENTS, *rows.shape))
        axes /= np.sqrt(((rows - mean) @ axes.T).var(axis=0).sum()) + 1e-300
        self = cls(name, mean, axes, features.mean(axis=0), (rows - mean) @ axes.T, features)
        self = self._with_regression(np.arange(len(rows)) if context.objects is None else context.objects)
        context.say(
            f"A model holds no code, so new spectra are placed by a regression that stands in for {name}. It misses "
            f"{self.missed_share:.1%} of the variance of the features of held-out objects."
        )
        return self

    def _with_regression(self, objects: Array) -> Self:
        """With the kernel's width and the ridge that do best on a fifth of the objects."""
        assert self.known_components is not None and self.known_features is not None
        chosen = sample_rows(len(objects), _MOST_LANDMARKS)
        points, targets = self.known_components[chosen], self.known_features[chosen] - self.centre
        is_held = hold_out(None, objects[chosen], 0.2, 0)

        def weights(known: Any, width: float, ridge: float) -> Array:
            kernel = _kernel(points[known], points[known], width)
            return np.linalg.solve(kernel + ridge * np.eye(len(kernel)), targets[known])

        def missed(width: float, ridge: float) -> float:
            found = _kernel(points[is_held], points[~is_held], width) @ weights(~is_held, width, ridge)
            return float(((found - targets[is_held]) ** 2).sum() / ((targets[is_held] ** 2).sum() + 1e-300))

        share, width, ridge = min((missed(*pair), *pair) for pair in product(_KERNEL_WIDTHS, _RIDGES))
        fitted = weights(slice(None), width, ridge)
        return replace(self, landmarks=points, weights=fitted, kernel_width=width, missed_share=share)

    def encode(self, rows: Array, errors: Array | None) -> Array:
        points = (rows - self.mean) @ self.axes.T
        if self.landmarks is None or self.known_components is None or self.known_features is None:
            return np.asarray(points + self.centre)
        parts = row_slices(len(points), len(self.landmarks))
        found = np.vstack([_kernel(points[part], self.landmarks, self.kernel_width) @ self.weights for part in parts])
        distances, known = nearest(self.known_components, points.clip(-1e100, 1e100), 1)
        return np.where(distances < _EXACT, self.known_features[known[:, 0]], found + self.centre)

    def summary(self) -> dict[str, Any]:
        return {} if self.landmarks is None else {"variance_that_the_stand_in_misses": self.missed_share}


def _kernel(points: Array, landmarks: Array, width: float) -> Array:
    from scipy.spatial.distance import cdist

    return np.asarray(np.exp(-0.5 * cdist(points, landmarks, "sqeuclidean") / width**2))


def _dense(values: Any) -> Array:
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values, float)


def _features_from(estimator: Any, rows: Array, name: str) -> Array:
    if hasattr(estimator, "fit_transform"):
        features = _dense(estimator.fit_transform(rows.copy()))
    elif hasattr(estimator, "transform"):
        estimator.fit(rows.copy())
        features = _dense(estimator.transform(rows.copy()))
    else:
        raise InputError(f"{name} has no transform or fit_transform, so it gives no features; choose a transformer")
    if features.ndim != 2 or len(features) != len(rows) or not features.size:
        raise InputError(
            f"{name} gave shape {features.shape}, and not a row of features for each of {len(rows):,} rows"
        )
    if len(bad := np.flatnonzero(~np.isfinite(features).all(axis=1))):
        raise InputError(f"{name} gave NaN or infinity for {len(bad):,} rows; change it or its settings")
    return features


def _as_linear(estimator: Any, rows: Array, mean: Array, features: Array) -> tuple[Array, Array] | None:
    """The axes and the centre that give the same features of the rows, if there are such."""
    if not hasattr(estimator, "transform"):
        return None
    steps = np.where((spreads := rows.std(axis=0)) > 0, spreads, 1)
    try:
        probed = _dense(estimator.transform(np.vstack([mean, mean + np.diag(steps)])))
    except ValueError:  # It takes only rows like those that it has seen.
        return None
    axes = ((probed[1:] - probed[0]) / steps[:, None]).T
    misses = np.abs((rows - mean) @ axes.T + probed[0] - features).max(axis=0)
    return (axes, probed[0]) if (misses <= _EXACT * features.std(axis=0)).all() else None
