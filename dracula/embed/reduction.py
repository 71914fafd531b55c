"""A fitted reducer, with all that it needs to know of the rows that it takes."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, lazy_rows, row_slices, take
from dracula.core.stored import Stored
from dracula.embed.base import Reducer, ReducerParameters
from dracula.embed.options import FitOptions
from dracula.prepare.continuum import continuum_of
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.presets.star import STAR

_HELD_VALUES = 30_000_000


@dataclass
class Reduction(Stored):
    """Spectra to features, and back."""

    reducer: Reducer
    layout: Layout
    uses_errors: bool
    """Whether it was trained with errors. If not, errors would give a training row other features."""
    continuum_bins: int = 0
    """The width of the continuum that rows are divided by before the reducer sees them; 0 if they are not."""

    @property
    def method(self) -> str:
        return self.reducer.name

    def input_of(self, spectra: SpectrumSet) -> tuple[Array, Array | None]:
        """The matrix and errors that the reducer sees."""
        return over_continuum(spectra.matrix, spectra.errors if self.uses_errors else None, self.continuum_bins)

    def rebuilt(self, features: Array, rows: Array) -> Array:
        """What the `features` of some `rows` of the matrix stand for, in the same units."""
        decoded = self.reducer.inverse_transform(features)
        return decoded * continuum_of(rows, self.continuum_bins) if self.continuum_bins else decoded


def over_continuum(matrix: Array, errors: Array | None, width: int) -> tuple[Array, Array | None]:
    """Both divided by the matrix's continuum of `width` bins; as they are, if that is 0."""
    if not width:
        return matrix, errors

    def divided(values: Array) -> Array:
        def read(rows: slice | Array) -> Array:
            return np.asarray(take(values, rows) / continuum_of(take(matrix, rows), width))

        if matrix.size > _HELD_VALUES:
            return lazy_rows(read, matrix.shape)
        return np.concatenate([read(rows) for rows in row_slices(*matrix.shape)])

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
