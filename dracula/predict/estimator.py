"""The classifier and the regressor as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from dracula.core.arrays import Array, missing_as_nan, require_finite
from dracula.core.parameters import checked
from dracula.data.stellar_types import mk_places
from dracula.embed.estimators import seed_from
from dracula.predict.heads import ClassHead, NumberHead
from dracula.predict.paper import fit_as_published
from dracula.predict.parameters import FEWEST_COLUMNS, FLAG_SCORE, LEAST_COVERAGE, ClassifyParameters


class _Networks(BaseEstimator):
    model_: Any

    @property
    def _takes_gaps(self) -> bool:
        return getattr(self, "preset", None) != "paper"

    def _rows(self, X: Any, *, reset: bool = False) -> Array:
        if not reset:
            check_is_fitted(self)
        finite = "allow-nan" if self._takes_gaps else False
        rows: Array = validate_data(self, missing_as_nan(X), reset=reset, dtype=np.float64, ensure_all_finite=finite)
        if not self._takes_gaps:
            require_finite(rows, "The paper's classifier cannot take masked or missing pixels; use the default.")
        elif rows.shape[1] >= FEWEST_COLUMNS and len(
            short := np.flatnonzero(np.isfinite(rows).mean(1) < LEAST_COVERAGE)
        ):
            raise ValueError(f"row {short[0]} of X has under {LEAST_COVERAGE:.0%} of its pixels; remove it")
        if rows.shape[1] >= FEWEST_COLUMNS and len(flat := np.flatnonzero(np.nanmax(rows, 1) == np.nanmin(rows, 1))):
            raise ValueError(f"row {flat[0]} of X is constant, so it is no spectrum; remove it")
        return rows

    def is_unfamiliar(self, X: Any) -> Array:
        """Which rows are unlike the training set, so that their answers mean little.

        Args:
            X: As in `fit`.
        """
        rows = self._rows(X)
        return np.asarray(self.model_.predict(rows).novelty > FLAG_SCORE)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps
        return tags


def _distinct(rows: Array, targets: Array, groups: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
    """Which rows to learn from, with their weights and objects. Copies become one row, so that they are a weight."""
    weights = np.ones(len(rows)) if sample_weight is None else check_array(sample_weight, ensure_2d=False, dtype=float)
    if weights.shape != (len(rows),) or (weights < 0).any():
        raise ValueError(f"sample_weight must be one number for each of the {len(rows)} rows, and none negative")
    if not weights.any():
        raise ValueError("every sample weight is zero")
    if np.ma.is_masked(groups):
        raise ValueError("groups has masked entries; leave those rows out, or fill them in")
    check_consistent_length(rows, targets, groups)
    kept = np.flatnonzero(weights)
    keys = np.ascontiguousarray(np.column_stack([rows, targets])[kept]).view(
        f"V{8 * (rows.shape[1] + targets[0].size)}"
    )
    _, firsts, copies = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    objects = np.arange(len(firsts)) if groups is None else np.asarray(groups)[kept[firsts]]
    if len(np.unique(objects)) < 2:
        raise ValueError("there is only one sample, or one group; at least two are needed")
    return kept[firsts], np.bincount(copies, weights[kept]), objects


class PartialGeneralClassifier(ClassifierMixin, _Networks):
    """Voting networks after Jiang et al. 2021, for rows of flux on one wavelength grid, at any scale.

    Args:
        preset: "paper" for the method as published, or "default" for our more accurate one.
        steps: The training steps of each network. Unset: the preset's.
        random_state: The seed.
    """

    def __init__(self, preset: str = "default", *, steps: int | None = None, random_state: Any = 0) -> None:
        self.preset = preset
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Train. If every class is an MK subclass such as "G2", their order is used.

        Args:
            X: Flux, (rows, columns). NaN or a mask marks a missing pixel, which the paper's preset does not take.
            y: Each row's class.
            groups: Each row's object, so that validation never sees a copy of a training row.
            sample_weight: What each row counts for.
        """
        if checked(ClassifyParameters, {"preset": self.preset, "steps": self.steps}).preset == "typer":
            raise ValueError("the preset 'typer' takes spectra as they were observed; use dracula.train_typer")
        if np.ma.is_masked(y):
            raise ValueError("y has masked entries; leave those rows out, or fill them in")
        y, rows = validate_data(self, y=y), self._rows(X, reset=True)
        check_classification_targets(y)
        chosen, weights, objects = _distinct(rows, np.unique(y, return_inverse=True)[1], groups, sample_weight)
        self.classes_, labels = np.unique(y[chosen], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has one class; a classifier needs at least two")
        seed, places = seed_from(self.random_state), mk_places([str(name) for name in self.classes_])
        if self.preset == "paper":
            self.model_ = fit_as_published(rows[chosen], labels, seed, self.steps, weights=weights)
        else:
            self.model_ = ClassHead.fit(
                rows[chosen], labels, objects, seed=seed, steps=self.steps, weights=weights, places=places
            )
        return self

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes). Calibrated on validation rows, except with the paper's preset, which counts votes.

        Args:
            X: As in `fit`.
        """
        rows = self._rows(X)
        return np.asarray(self.model_.predict(rows).probabilities)

    def predict(self, X: Any) -> Array:
        """The most probable class of each row; of MK subclasses, the median.

        Args:
            X: As in `fit`.
        """
        rows = self._rows(X)
        return np.asarray(self.classes_[self.model_.predict(rows).predicted])


class PartialGeneralRegressor(RegressorMixin, _Networks):
    """The classifier's networks, for numbers such as a star's temperature. Each answer has an error.

    Args:
        steps: The training steps of each network. Unset: by the number of rows.
        random_state: The seed.
    """

    def __init__(self, *, steps: int | None = None, random_state: Any = 0) -> None:
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Train.

        Args:
            X: Flux, (rows, columns), at any scale. NaN or a mask marks a missing pixel.
            y: (rows,) or (rows, numbers). In the second, NaN or a mask marks one that is not known.
            groups: Each row's object, so that validation never sees a copy of a training row.
            sample_weight: What each row counts for.
        """
        checked(ClassifyParameters, {"steps": self.steps})
        if y is None:
            raise ValueError("a regressor requires y to be passed, but the target y is None")
        rows, y = self._rows(X, reset=True), missing_as_nan(y)
        values = check_array(
            y, ensure_2d=False, dtype=float, ensure_all_finite=np.asarray(y).ndim == 1 or "allow-nan", input_name="y"
        )
        self._is_one, values = values.ndim == 1, values.reshape(len(values), -1)
        chosen, weights, objects = _distinct(rows, values, groups, sample_weight)
        if np.isnan(values[chosen]).all(axis=0).any():
            raise ValueError("a column of y has no value")
        seed = seed_from(self.random_state)
        self.model_ = NumberHead.fit(
            rows[chosen], values[chosen], objects, seed=seed, steps=self.steps, weights=weights
        )
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The numbers, shaped as in `fit`.

        Args:
            X: As in `fit`.
            return_std: Give their 1σ too.
        """
        rows = self._rows(X)
        found = self.model_.predict(rows)
        values, errors = (one[:, 0] if self._is_one else one for one in (found.values, found.errors))
        return (values, errors) if return_std else values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
