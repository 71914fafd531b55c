"""Evolution as a scikit-learn estimator."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from dracula.core import text
from dracula.core.arrays import Array, missing_as_nan
from dracula.core.errors import InputError
from dracula.core.parameters import checked
from dracula.data.rows import as_text, object_numbers, table_of, with_ids
from dracula.embed.base import Context, check_rows
from dracula.embed.estimators import errors_for, seed_from
from dracula.embed.evolution.fitting import fit_evolution
from dracula.embed.evolution.reducer import EvolutionModel, EvolutionParameters
from dracula.embed.evolution.series import Dated, SpectralSeries


class Evolution(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """One set of features for each object, from all its epochs.

    After `fit`: `phase_range_`, the phases that it knows, and `left_out_`, the rows that had none of them.

    Args:
        n_components: The number of features.
        phase_range: The first and last phase to use, in days.
        n_networks: Networks, whose answers are averaged.
        steps: Training steps of each. Unset: from 100 for a few dozen spectra to 1,500, and more beyond 3,800.
        random_state: The seed.
    """

    def __init__(
        self,
        n_components: int = 6,
        *,
        phase_range: tuple[float, float] = (-15, 40),
        n_networks: int = 16,
        steps: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.phase_range = phase_range
        self.n_networks = n_networks
        self.steps = steps
        self.random_state = random_state

    def _series(
        self, X: Any, names: Any, phases: Any, errors: Any, limits: Any, *, reset: bool
    ) -> tuple[SpectralSeries, Dated, Array]:
        """With each row's line among the objects that have features, or -1."""
        finite = "allow-nan" if errors is None else False
        matrix = validate_data(self, missing_as_nan(X), reset=reset, ensure_all_finite=finite, dtype=float)
        errors = None if errors is None else errors_for(matrix, errors)
        check_rows(EvolutionModel, "Evolution", matrix, errors)
        if np.shape(names) != (len(matrix),) or np.shape(phases) != (len(matrix),):
            raise InputError(f"names and phases must each have one value for each of the {len(matrix):,} rows")
        columns = {"name": as_text(np.asanyarray(names)).astype(text.TEXT), "phase": _days(phases)}
        dated = Dated.of(rows := with_ids(table_of(columns), len(matrix)), limits)
        objects, lines = object_numbers(rows), np.full(len(matrix), -1)
        lines[objects[dated.places]] = dated.objects
        if left_out := len(matrix) - len(dated.places):
            warnings.warn(
                f"{left_out:,} rows have no phase from {limits[0]:g} to {limits[1]:g} days, and are not used",
                stacklevel=3,
            )
        used = None if errors is None else errors[dated.places]
        return SpectralSeries(matrix[dated.places], used, dated.phases, dated.objects), dated, lines[objects]

    def fit(self, X: Any, y: Any = None, *, names: Any, phases: Any, errors: Any = None) -> Self:
        """Learn. Rows with no phase in `phase_range` are left out, with a warning.

        Args:
            X: (rows, columns). NaN, -9999 or a mask, here or in `errors`, marks a missing pixel.
            y: Ignored.
            names: (rows,) The object of each.
            phases: (rows,) In days from maximum light, or NaN.
            errors: The 1σ of X: one for each value, one for each column, one for each row as (rows, 1), or one for all.
        """
        given = self.get_params()
        given |= {"phases": given.pop("phase_range"), "seed": seed_from(given.pop("random_state"))}
        settings = checked(EvolutionParameters, {key: given[key] for key in EvolutionParameters.model_fields})
        series, dated, _ = self._series(X, names, phases, errors, settings.phases, reset=True)
        self.model_, self._n_features_out = fit_evolution(series, settings, Context()), self.n_components
        self.phase_range_, self.left_out_ = tuple(self.model_.limits.tolist()), np.flatnonzero(dated.reasons != "")
        return self

    def transform(self, X: Any, *, names: Any, phases: Any, errors: Any = None, return_std: bool = False) -> Any:
        """(rows, n_components) Each row's object's features; NaN if none of its rows has a phase in the range.

        Args:
            X: As in `fit`.
            names: As in `fit`.
            phases: As in `fit`.
            errors: As in `fit`.
            return_std: Give the features' 1σ too.
        """
        check_is_fitted(self)
        series, _, lines = self._series(X, names, phases, errors, self.phase_range_, reset=False)
        placed = self.model_.place(series)
        both = placed.features, np.sqrt(np.einsum("okk->ok", placed.covariance))
        features, sigmas = (np.where(lines[:, None] < 0, np.nan, values[lines]) for values in both)
        return (features, sigmas) if return_std else features

    def fit_transform(self, X: Any, y: Any = None, **known: Any) -> Any:
        """`fit`, then `transform`.

        Args:
            X: As in `fit`.
            y: Ignored.
            **known: `names`, `phases` and any `errors`.
        """
        return self.fit(X, **known).transform(X, **known)

    def inverse_transform(self, features: Any, *, phases: Any) -> Array:
        """(rows, columns) The spectra that features stand for.

        Args:
            features: (rows, n_components); or one row, for an object at several phases.
            phases: In days: one for each row, or one for all.
        """
        check_is_fitted(self)
        features, days = check_array(np.atleast_2d(missing_as_nan(features))), np.atleast_1d(_days(phases))
        if features.shape[1] != self._n_features_out:
            raise InputError(f"there are {features.shape[1]} features, but the model gives {self._n_features_out}")
        if days.ndim != 1 or len({len(features), len(days)} - {1}) > 1:
            raise InputError(
                f"phases has shape {days.shape}; give one for each of the {len(features):,} rows, or one for all"
            )
        count = max(len(features), len(days))
        return self.model_.at_phases(
            np.broadcast_to(features, (count, features.shape[1])), np.broadcast_to(days, count)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _days(phases: Any) -> Array:
    return np.asarray(missing_as_nan(phases.to_value("day") if hasattr(phases, "to_value") else phases), float)
