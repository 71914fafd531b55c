"""The reducers as scikit-learn estimators."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from dracula.core.arrays import Array, chunks, missing_as_nan
from dracula.core.errors import InputError
from dracula.core.parameters import checked
from dracula.data.noise import with_absent_errors_estimated
from dracula.embed.autoencoder.reducer import AutoencoderModel, AutoencoderParameters
from dracula.embed.base import Context, Reducer, check_rows
from dracula.embed.empca import EmpcaModel, EmpcaParameters
from dracula.embed.factors.reducer import FactorParameters, FactorReducer
from dracula.embed.fitting import fit_safely


class _WeightedReducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    _method: type[Reducer]
    model_: Any
    set_aside_extremes: bool

    def _settings(self, shape: tuple[int, ...] = ()) -> Any:
        raise NotImplementedError

    def as_settings(self) -> Any:
        """For a config or `Model.fit`, which fit the reducer itself."""
        if not self.set_aside_extremes:
            raise InputError(f"leave {type(self).__name__}'s set_aside_extremes, and set SET_ASIDE_EXTREMES instead")
        return self._settings()

    def _validated(self, X: Any, errors: Any, *, reset: bool) -> tuple[Array, Array | None]:
        options = {"dtype": [np.float64, np.float32], "ensure_min_samples": 2 if reset else 1}
        # With errors, any value may stand at a pixel that they mark as missing.
        finite = "allow-nan" if errors is None else False
        matrix = validate_data(self, missing_as_nan(X), reset=reset, ensure_all_finite=finite, **options)
        if errors is not None:
            errors, note = with_absent_errors_estimated(matrix, errors_for(matrix, errors))
            if note:
                warnings.warn(note, stacklevel=3)
        check_rows(self._method, type(self).__name__, matrix, errors)
        return matrix, errors

    def fit(self, X: Any, y: Any = None, errors: Any = None) -> Self:
        """Learn. A row so extreme that it would take a component for itself is left out, and listed in `set_aside_`.

        Args:
            X: (rows, columns). NaN, -9999 or a mask, here or in `errors`, marks a missing pixel.
            y: Ignored.
            errors: The 1σ of X: one for each value, one for each column, one for each row as (rows, 1), or one for all.
        """
        matrix, errors = self._validated(X, errors, reset=True)
        settings, name = self._settings(matrix.shape), type(self).__name__
        fit = fit_safely(
            self._method, matrix, errors, settings, Context(), set_aside=self.set_aside_extremes, skip_repeats=False
        )
        self.model_, self.set_aside_ = fit.model, fit.set_aside
        self._n_features_out = settings.n_components or len(self.model_.components)
        if len(fit.set_aside):
            warnings.warn(f"{name} did not learn from rows {fit.set_aside}, which are too extreme", stacklevel=2)
        for warning in fit.warnings:
            warnings.warn(f"{name} {warning}", stacklevel=2)
        return self

    def transform(self, X: Any, errors: Any = None) -> Array:
        """The features, (rows, n_components).

        Args:
            X: As in `fit`.
            errors: As in `fit`.
        """
        check_is_fitted(self)
        return np.asarray(self.model_.transform(*self._validated(X, errors, reset=False)), float)

    def fit_transform(self, X: Any, y: Any = None, errors: Any = None) -> Array:
        """`fit`, then `transform`, with the same errors.

        Args:
            X: As in `fit`.
            y: Ignored.
            errors: As in `fit`.
        """
        return self.fit(X, errors=errors).transform(X, errors=errors)

    def inverse_transform(self, X: Any) -> Array:
        """The rows that features stand for.

        Args:
            X: The features, (rows, n_components).
        """
        check_is_fitted(self)
        features = check_array(missing_as_nan(X))
        if features.shape[1] != self._n_features_out:
            raise ValueError(f"X has {features.shape[1]} features, but the model gives {self._n_features_out}")
        return np.asarray(self.model_.inverse_transform(features))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Autoencoder(_WeightedReducer):
    """A consensus of autoencoders.

    Args:
        n_components: The number of features.
        n_networks: Networks whose consensus sets the features. Unset: 32, or 8 below 200 rows.
        n_decoders: Larger networks that learn that consensus, and whose average is the model.
        steps: Of each consensus network; a decoder takes twice as many. Unset: 1,000, fewer below 2,000 rows.
        refine_steps: Gauss-Newton steps that fit each row's features through the decoder.
        max_rows: Rows to train on, drawn at random. Unset: 100,000 of 300 columns, or as many values.
        set_aside_extremes: Keep a row out of the fit if it would take a component for itself.
        random_state: The seed.
    """

    _method = AutoencoderModel

    def __init__(
        self,
        n_components: int = 4,
        *,
        n_networks: int | None = None,
        n_decoders: int = 4,
        steps: int | None = None,
        refine_steps: int = 4,
        max_rows: int | None = None,
        set_aside_extremes: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.n_networks = n_networks
        self.n_decoders = n_decoders
        self.steps = steps
        self.refine_steps = refine_steps
        self.max_rows = max_rows
        self.set_aside_extremes = set_aside_extremes
        self.random_state = random_state

    def _settings(self, shape: tuple[int, ...] = ()) -> AutoencoderParameters:
        values = self.get_params()
        del values["set_aside_extremes"]
        return AutoencoderParameters(seed=seed_from(values.pop("random_state")), **values)


class EMPCA(_WeightedReducer):
    """PCA weighted by 1/σ² (Bailey 2012).

    After `fit`: `components_`, `mean_`, `explained_variance_ratio_`, `n_iter_` and `converged_`.

    Args:
        n_components: The number of features. Unset: 6, or as many as the matrix has room for.
        smooth: Savitzky-Golay width, in columns, applied to the components as they are fitted; 0 for none.
        n_iter: The most iterations.
        tol: Converged when χ² changes by less than this fraction in one iteration.
        set_aside_extremes: Keep a row out of the fit if it would take a component for itself.
        random_state: No effect: the fit starts from plain PCA.
    """

    _method = EmpcaModel

    def __init__(
        self,
        n_components: int | None = None,
        *,
        smooth: int = 0,
        n_iter: int = 50,
        tol: float = 1e-6,
        set_aside_extremes: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.smooth = smooth
        self.n_iter = n_iter
        self.tol = tol
        self.set_aside_extremes = set_aside_extremes
        self.random_state = random_state

    def _settings(self, shape: tuple[int, ...] = ()) -> EmpcaParameters:
        count = min((6, *shape)) if self.n_components is None else self.n_components
        return EmpcaParameters(n_components=count, smooth=self.smooth, n_iter=self.n_iter, tol=self.tol)

    def fit(self, X: Any, y: Any = None, errors: Any = None) -> Self:
        model = super().fit(X, y, errors).model_
        _describe_linear_fit(self, model, len(model.chi_squared))
        return self


class FactorModel(_WeightedReducer):
    """A row is a scale times a mean and a few components, with the variance of its noise plus an intrinsic scatter.

    It takes any coverage. Errors that are not given are estimated from each row's own scatter. After `fit`:
    `components_`, `mean_`, `n_components_`, `explained_variance_ratio_`, `n_iter_` and `converged_`.

    Args:
        n_components: The number of features. Unset: chosen by the likelihood of held-out rows, up to 24.
        free_scale: Give each row a scale of its own, which no feature holds. Unset: True where X looks like flux.
        n_iter: The most iterations.
        tol: Converged when the log likelihood of a pixel changes by less than this in one iteration.
        max_rows: Rows to train on, drawn at random. Unset: 8 million values, and at least 2,000 rows.
        set_aside_extremes: Keep a row out of the fit if it would take a component for itself.
        random_state: No effect: the fit starts from principal components.
    """

    _method = FactorReducer

    def __init__(
        self,
        n_components: int | None = None,
        *,
        free_scale: bool | None = None,
        n_iter: int = 100,
        tol: float = 2e-4,
        max_rows: int | None = None,
        set_aside_extremes: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.free_scale = free_scale
        self.n_iter = n_iter
        self.tol = tol
        self.max_rows = max_rows
        self.set_aside_extremes = set_aside_extremes
        self.random_state = random_state

    def _settings(self, shape: tuple[int, ...] = ()) -> FactorParameters:
        return checked(FactorParameters, {name: getattr(self, name) for name in FactorParameters.model_fields})

    def fit(self, X: Any, y: Any = None, errors: Any = None) -> Self:
        model = super().fit(X, y, errors).model_
        self.n_components_ = len(model.components)
        _describe_linear_fit(self, model, model.n_iterations)
        return self

    def reconstruct(self, X: Any, errors: Any = None) -> Array:
        """The best fit to each row at every column, missing or not. Unlike `inverse_transform`, it has the row's scale.

        Args:
            X: As in `fit`.
            errors: As in `fit`.
        """
        check_is_fitted(self)
        return np.vstack([self.model_.reconstruct(*part) for part in chunks(*self._validated(X, errors, reset=False))])

    def score_samples(self, X: Any, errors: Any = None) -> Array:
        """The log likelihood of each row, (rows,). To rank outliers, use `Model.outliers`, which allows for noise.

        Args:
            X: As in `fit`.
            errors: As in `fit`.
        """
        check_is_fitted(self)
        parts = chunks(*self._validated(X, errors, reset=False))
        return np.concatenate([self.model_.log_likelihood(*part) for part in parts])

    def score(self, X: Any, y: Any = None, errors: Any = None) -> float:
        """The mean of `score_samples`.

        Args:
            X: As in `fit`.
            y: Ignored.
            errors: As in `fit`.
        """
        return float(self.score_samples(X, errors).mean())


def _describe_linear_fit(estimator: Any, model: Any, n_iterations: int) -> None:
    estimator.components_, estimator.mean_ = model.components, model.mean
    estimator.explained_variance_ratio_ = model.explained
    estimator.n_iter_, estimator.converged_ = n_iterations, model.converged
    if not model.converged:
        message = f"{type(estimator).__name__} has not converged after {n_iterations} iterations; raise n_iter"
        warnings.warn(message, ConvergenceWarning, 3)


def errors_for(matrix: Array, errors: Any) -> Array:
    """A σ for each value of the matrix."""
    sigma = np.asarray(missing_as_nan(errors), float)
    if sigma.ndim == 1 and len(sigma) == len(matrix) > 1:
        raise InputError(
            f"errors has {len(sigma)} values, as many as X has rows; give shape ({len(sigma)}, 1) for one σ a row, "
            "or (1, columns) for one σ a column"
        )
    try:
        return np.broadcast_to(sigma, matrix.shape)
    except ValueError:
        raise InputError(f"the errors have shape {sigma.shape}, but the matrix has {matrix.shape}") from None


def seed_from(random_state: Any) -> int:
    """The seed that a scikit-learn `random_state` stands for."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
