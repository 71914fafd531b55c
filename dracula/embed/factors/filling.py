"""Partial spectra for reducers that need every pixel: a factor model fills in what each lacks."""

import numpy as np

from dracula.core.arrays import Array, first_where, held_if_small, sample_rows, take
from dracula.embed.base import Reducer
from dracula.embed.factors.learning import ROWS_PER_FEATURE, TrainingRows, learn
from dracula.embed.factors.likelihood import Likelihood
from dracula.embed.factors.reducer import has_free_scale
from dracula.prepare.spectrum_set import SpectrumSet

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
