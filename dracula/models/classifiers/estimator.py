"""The classifier as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from dracula.core.arrays import Array, missing_as_nan, require_finite
from dracula.models.classifiers.parameters import DESIGNS, FLAG_SCORE, ClassifyParameters
from dracula.models.classifiers.views import FEWEST_COLUMNS
from dracula.models.classifiers.voting import fit_classifier
from dracula.models.reducers.estimators import seed_from


class PartialGeneralClassifier(ClassifierMixin, BaseEstimator):
    """The voting networks of Jiang et al. 2021, for rows of flux on one wavelength grid, at any scale.

    Args:
        preset: "paper" for the method as published, or "default" for our more accurate one.
        steps: The training steps of each network. Unset: the preset's.
        random_state: The seed.
    """

    def __init__(self, preset: str = "default", *, steps: int | None = None, random_state: Any = 0) -> None:
        self.preset = preset
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train.

        Args:
            X: Flux, (rows, columns), with no missing pixel.
            y: Each row's class.
            groups: Each row's object, so that validation never sees a copy of a training row.
        """
        settings = ClassifyParameters.model_validate({"preset": self.preset, "steps": self.steps})
        for name, values in (("y", y), ("groups", groups)):
            if np.ma.is_masked(values):
                raise ValueError(f"{name} has masked entries; leave those rows out, or fill them in")
        rows, y = validate_data(self, missing_as_nan(X), y, dtype=np.float64, ensure_all_finite=False)
        check_classification_targets(y)
        check_consistent_length(rows, groups)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has one class; a classifier needs at least two")
        _refuse_unusable(rows)
        objects = np.arange(len(rows)) if groups is None else np.asarray(groups)
        design = DESIGNS[settings.preset]
        self.model_ = fit_classifier(rows, labels, objects, design, seed_from(self.random_state), settings.steps)
        return self

    def _rows(self, X: Any) -> Array:
        check_is_fitted(self)
        rows: Array = validate_data(
            self, missing_as_nan(X), reset=False, dtype=[np.float64, np.float32], ensure_all_finite=False
        )
        _refuse_unusable(rows)
        return rows

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes). Calibrated on validation rows, except with the paper's preset, which counts votes.

        Args:
            X: As in `fit`.
        """
        rows = self._rows(X)
        return self.model_.predict(rows).probabilities

    def predict(self, X: Any) -> Array:
        """The most probable class of each row.

        Args:
            X: As in `fit`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def is_unfamiliar(self, X: Any) -> Array:
        """Which rows are unlike the training set, so that their class means little.

        Args:
            X: As in `fit`.
        """
        rows = self._rows(X).astype(float)
        return self.model_.novelty.scores(rows) > FLAG_SCORE


def _refuse_unusable(rows: Array) -> None:
    require_finite(
        rows, "The classifier cannot take masked or missing pixels; bridge them, as dracula.preprocess does."
    )
    if rows.shape[1] >= FEWEST_COLUMNS and len(constant := np.flatnonzero(np.ptp(rows, axis=1) == 0)):
        raise ValueError(f"row {constant[0]} of X is constant, so it is no spectrum; remove it")
