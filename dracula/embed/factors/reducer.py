"""The factor model as a reducer."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveFloat

from dracula.core.arrays import Array, part_of, row_hashes, sample_rows, take_with_errors
from dracula.core.errors import InputError
from dracula.core.parameters import Count
from dracula.data.noise import FEWEST_FOR_NOISE
from dracula.data.splits import turns_by_object
from dracula.embed.base import Context, ReducerParameters, check_feature_count
from dracula.embed.factors.learning import (
    MOST_FEATURES,
    ROWS_PER_FEATURE,
    TrainingRows,
    best_size,
    learn,
    visible_variance,
)
from dracula.embed.factors.likelihood import Likelihood, Pixels, RowFits
from dracula.embed.pca import REFIT_ITERATIONS, PcaModel
from dracula.prepare.layout import Layout

_SAMPLE_VALUES = 8_000_000
_FEWEST_SAMPLED = 2000
_SIZING_VALUES = 2_000_000
"""The number of features is chosen on a smaller sample than the model is fitted to."""
_PARTS = 4
"""One of so many parts of the objects is held out for that."""
FEWEST_TO_CHOOSE_SIZE = 8


class FactorParameters(ReducerParameters):
    """A factor model. It weighs pixels by their errors, takes any coverage, and leaves the flux scale free."""

    n_components: Annotated[Count, Field(le=64)] | None = None
    """Number of features. Unset: chosen by the likelihood of held-out objects, up to 24."""
    free_scale: bool | None = None
    """Give each row a scale of its own, which no feature holds. Unset: True where the rows look like flux."""
    n_iter: Count = 100
    """Most iterations."""
    tol: PositiveFloat = 2e-4
    """Converged when the log likelihood of a pixel changes by less than this in one iteration."""
    max_rows: Count | None = None
    """Rows to train on, drawn at random. Unset: 8 million values, and at least 2,000 rows."""

    @property
    def n_features(self) -> int:
        """Where the size is still to be chosen, a usual one."""
        return self.n_components or MOST_FEATURES // 2

    @property
    def size_in_words(self) -> str:
        return super().size_in_words if self.n_components else "as many features as held-out objects bear out"


@dataclass
class FactorReducer(PcaModel):
    """Its `mean` and `components` are those of a row of the usual scale, and its features are in the rows' units."""

    name = "factors"
    parameters = FactorParameters  # type: ignore[assignment]
    weighted = True
    has_free_scale = True

    likelihood: Likelihood
    spreads: Array
    """(features,) The 1σ of each feature among the training rows."""
    n_iterations: int
    converged: bool

    @classmethod
    def fit(cls, matrix: Array, errors: Array | None, settings: Any, context: Context) -> Self:
        _check_size(settings.n_components, *matrix.shape)
        most = settings.max_rows or max(_SAMPLE_VALUES // matrix.shape[1], _FEWEST_SAMPLED)
        if len(chosen := sample_rows(len(matrix), most, context.seed)) < len(matrix):
            context.say(f"The factor model trains on {len(chosen):,} rows drawn from the {len(matrix):,}.")
        rows, sigma = take_with_errors(matrix, errors, chosen)
        if len(np.unique(hashes := row_hashes(rows))) == 1:
            raise InputError("every row is the same, so there is nothing to reduce")
        free_scale = has_free_scale(rows) if settings.free_scale is None else settings.free_scale
        training = TrainingRows.of(rows, sigma, free_scale=free_scale)
        objects = np.arange(len(rows)) if context.objects is None else context.objects[chosen]
        size = settings.n_components or _chosen_size(training, objects, hashes)
        how = {"most_iterations": settings.n_iter, "tolerance": settings.tol}
        learnt = learn(training, size, **how, progress=part_of(context.progress, 0.3, 1))
        if not learnt.converged:
            context.say(f"factors has not converged after {learnt.n_iterations} iterations; raise factors_n_iter.")
        model, level = learnt.likelihood, float(np.median(training.pixels.level))
        variances, left = visible_variance(model, training.pixels)
        sizes = np.sqrt(np.diag(variances).clip(1e-30))
        explained = sizes**2 / ((sizes**2).sum() + left)
        shapes = model.mean * level + model.zero, model.basis / sizes[:, None]
        return cls(*shapes, explained, model, sizes * level, learnt.n_iterations, learnt.converged)

    def _fits(self, rows: Array, errors: Array | None) -> tuple[RowFits, Pixels]:
        pixels = self.likelihood.pixels(rows, errors)
        return self.likelihood.fit(pixels)[0], pixels

    def encode(self, rows: Array, errors: Array | None) -> Array:
        return np.asarray(self._fits(rows, errors)[0].features * self.spreads)

    def feature_covariance(self, rows: Array, errors: Array | None) -> Array:
        fits = self._fits(rows, errors)[0]
        sizes = self.spreads / fits.scale
        return np.asarray(fits.covariance[:, 1:, 1:] * sizes[:, :, None] * sizes[:, None])

    def scaled_to(self, decoded: Array, rows: Array, errors: Array | None = None) -> Array:
        if self.likelihood.unit is not None:
            return decoded
        pixels = self.likelihood.pixels(rows, errors)
        weights = 1 / (pixels.variance + self.likelihood.scatter)
        scales = (weights * pixels.values * decoded).sum(axis=1) / ((weights * decoded**2).sum(axis=1) + 1e-300)
        return np.asarray(decoded * scales[:, None] * pixels.level)

    def reconstruct(self, rows: Array, errors: Array | None) -> Array:
        """The best fit to each row at every column, on the row's own scale."""
        return self.likelihood.rebuilt(*self._fits(rows, errors))

    def log_likelihood(self, rows: Array, errors: Array | None) -> Array:
        """(rows,) In the rows' own units."""
        fits, pixels = self._fits(rows, errors)
        n_pixels = (fits.weights > 0).sum(axis=1)
        units = np.log(np.sqrt(2 * np.pi) * fits.unit * pixels.level)[:, 0]
        return np.asarray(self.likelihood.log_likelihood(fits) - n_pixels * units)

    def refit_settings(self) -> FactorParameters:
        is_free = self.likelihood.unit is None
        return FactorParameters(n_components=len(self.components), free_scale=is_free, n_iter=REFIT_ITERATIONS)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"iterations": self.n_iterations, "converged": self.converged}


def has_free_scale(rows: Array) -> bool:
    """Whether rows are flux, whose scale means nothing. A few columns of positive numbers need not be."""
    return rows.shape[1] >= FEWEST_FOR_NOISE and Layout.looks_like_flux(rows)


def _check_size(n_features: int | None, n_rows: int, n_columns: int) -> None:
    if n_features:
        check_feature_count("factors_n_components", n_features, min(n_rows - 1, n_columns))
    elif n_rows < FEWEST_TO_CHOOSE_SIZE:
        raise InputError(
            f"the factor model needs {FEWEST_TO_CHOOSE_SIZE} rows to choose its size, and there are {n_rows}; "
            "give more spectra, or set factors_n_components"
        )


def _chosen_size(rows: TrainingRows, objects: Array, hashes: Array) -> int:
    """By the likelihood of a quarter of the objects, under a model of the rest."""
    n_columns = len(rows.zero)
    sample = np.argsort(hashes)[: max(_SIZING_VALUES // n_columns, 50 * MOST_FEATURES)]
    is_held = turns_by_object(objects[sample], hashes[sample], _PARTS) % _PARTS == 0
    largest = max(min(MOST_FEATURES, int((~is_held).sum()) // ROWS_PER_FEATURE, n_columns // 2), 1)
    return best_size(learn(rows[sample[~is_held]], largest).likelihood, rows.pixels[sample[is_held]])
