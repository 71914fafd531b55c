"""A fitted reducer, with all that it needs to know of the rows that it takes.

For a reducer that needs every pixel, a factor model fills in what a partial spectrum lacks.
"""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, first_where, held_if_small, sample_rows, take
from dracula.core.own_estimators import OwnEstimator
from dracula.core.stored import Stored
from dracula.embed.base import FitOptions, Reducer, ReducerParameters
from dracula.embed.factors.learning import ROWS_PER_FEATURE, TrainingRows, learn
from dracula.embed.factors.likelihood import Likelihood
from dracula.embed.factors.reducer import has_free_scale
from dracula.prepare.continuum import continuum_of
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.presets.star import STAR

_N_FEATURES = 10
_SAMPLE_VALUES = 2_000_000


def needs_gaps_filled(spectra: SpectrumSet, method: type[Reducer]) -> bool:
    """Only gaps that the recipe let through are filled. In a ready matrix, they may be a mistake."""
    recipe = spectra.layout.recipe
    return not method.weighted and bool(recipe and recipe.keep_partial and first_where(spectra.matrix, np.isnan))


def gap_filler_for(matrix: Array) -> Likelihood:
    """It estimates the noise from the rows, since such a reducer is given no errors."""
    rows = take(matrix, sample_rows(len(matrix), max(_SAMPLE_VALUES // matrix.shape[1], 500)))
    size = max(min(_N_FEATURES, len(rows) // ROWS_PER_FEATURE), 1)
    return learn(TrainingRows.of(rows, None, free_scale=has_free_scale(rows)), size).likelihood


def with_gaps_filled(matrix: Array, model: Likelihood) -> Array:
    def read(chosen: slice | Array) -> Array:
        rows = take(matrix, chosen)
        pixels = model.pixels(rows, None)
        return np.where(np.isnan(rows), model.rebuilt(model.fit(pixels)[0], pixels), rows)

    return held_if_small(read, matrix.shape)


@dataclass
class Reduction(Stored):
    """Spectra to features, and back."""

    reducer: Reducer
    layout: Layout
    uses_errors: bool
    """Whether it was trained with errors. If not, errors would give a training row other features."""
    continuum_bins: int = 0
    """The width of the continuum that rows are divided by before the reducer sees them; 0 if they are not."""
    gap_filler: Likelihood | None = None
    """For a reducer that needs every pixel, where the spectra are partial: the model that fills in what they lack."""
    standardisation: Array | None = None
    """(2, columns) With REDUCTION_scale, each column's mean and standard deviation."""

    @property
    def takes_gaps(self) -> bool:
        return self.reducer.weighted or self.gap_filler is not None

    @property
    def method(self) -> str:
        return self.reducer.title

    def input_of(self, spectra: SpectrumSet) -> tuple[Array, Array | None]:
        """The matrix and errors that the reducer sees."""
        matrix, errors = self.rescaled(spectra.matrix, spectra.errors if self.uses_errors else None)
        return self.filled(matrix), errors

    def rescaled(self, matrix: Array, errors: Array | None) -> tuple[Array, Array | None]:
        """Over the continuum, or standardised, if the reducer saw its rows so."""
        return standardised(*over_continuum(matrix, errors, self.continuum_bins), self.standardisation)

    def filled(self, matrix: Array) -> Array:
        return matrix if self.gap_filler is None else with_gaps_filled(matrix, self.gap_filler)

    def rebuilt(self, features: Array, rows: Array) -> Array:
        """What the `features` of some `rows` of the matrix stand for, in the same units."""
        continuum = continuum_of(rows, self.continuum_bins) if self.continuum_bins else 1
        centres, spreads = (0, 1) if self.standardisation is None else self.standardisation
        decoded = self.reducer.inverse_transform(features)
        decoded = self.reducer.scaled_to(decoded, (rows / continuum - centres) / spreads)
        return np.asarray((decoded * spreads + centres) * continuum)


def standardisation_of(matrix: Array) -> Array:
    """(2, columns) The mean and the standard deviation of each column, from a sample of very many rows."""
    rows = np.ma.masked_invalid(take(matrix, sample_rows(len(matrix), max(_SAMPLE_VALUES // matrix.shape[1], 500))))
    spreads = rows.std(axis=0).filled(0)
    return np.array([rows.mean(axis=0).filled(0), np.where(spreads > 0, spreads, 1)])


def standardised(matrix: Array, errors: Array | None, standardisation: Array | None) -> tuple[Array, Array | None]:
    if standardisation is None:
        return matrix, errors
    centres, spreads = standardisation
    scaled = held_if_small(lambda rows: (take(matrix, rows) - centres) / spreads, matrix.shape)
    return scaled, None if errors is None else held_if_small(lambda rows: take(errors, rows) / spreads, matrix.shape)


def over_continuum(matrix: Array, errors: Array | None, width: int) -> tuple[Array, Array | None]:
    """Both divided by the matrix's continuum of `width` bins; as they are, if that is 0."""
    if not width:
        return matrix, errors

    def divided(values: Array) -> Array:
        def read(rows: slice | Array) -> Array:
            return np.asarray(take(values, rows) / continuum_of(take(matrix, rows), width))

        return held_if_small(read, matrix.shape)

    return divided(matrix), None if errors is None else divided(errors)


def continuum_bins_for(layout: Layout, method: type[Reducer], divide: bool | None) -> int:
    """The width of the continuum to divide by, or 0. Unless `divide` says, the preset does, for its own plain flux."""
    preset, recipe = layout.preset, layout.recipe
    if divide is None:
        is_plain_flux = recipe is not None and recipe.transform == "median"
        divide = is_plain_flux and bool(preset and preset.divides_continuum) and not method.needs_continuum
    if not divide or recipe:
        return recipe.continuum_bins if divide and recipe else 0
    if layout.wavelength is None:
        return layout.n_columns // 12 | 1
    return int((preset or STAR).recipe["continuum_width"] / np.median(np.diff(layout.wavelength))) | 1


def seed_of(method: type[Reducer], settings: ReducerParameters, options: FitOptions) -> int:
    """A method's own seed wins."""
    own = getattr(settings, "seed", None)
    return options.seed_or(method.usual_seed) if own is None else int(own)


def name_of(method: type[Reducer], settings: ReducerParameters) -> str:
    """Before the fit, the `title` that the reducer will have."""
    return settings.estimator_name if isinstance(settings, OwnEstimator) else method.name
