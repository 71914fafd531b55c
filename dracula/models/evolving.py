"""Sets of spectra through Evolution, whose rows of features are objects."""

from dataclasses import dataclass, replace

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, Progress, no_progress, row_slices, some_rows, take, take_with_errors
from dracula.data.objects import Dated
from dracula.data.rows import with_columns
from dracula.models.reducers.evolution.reducer import EvolutionModel, Placed, Series
from dracula.sets.layout import Layout
from dracula.sets.spectrum_set import SpectrumSet

DECODED_AT = "decoded_at"
"""In the `meta` of the rows of a set that a model made: its phase."""


def series_of(spectra: SpectrumSet, dated: Dated, *, with_errors: bool) -> Series:
    errors = some_rows(spectra.errors, dated.places) if with_errors and spectra.errors is not None else None
    return Series(some_rows(spectra.matrix, dated.places), errors, dated.phases, dated.objects)


@dataclass
class Evolving:
    """A fitted model, with what it needs to know of the rows that it takes."""

    model: EvolutionModel
    layout: Layout
    uses_errors: bool

    def dated(self, spectra: SpectrumSet) -> Dated:
        return Dated.of(spectra.rows, self.model.limits)

    def place(self, spectra: SpectrumSet, dated: Dated, progress: Progress = no_progress) -> Placed:
        series = series_of(spectra, dated, with_errors=self.uses_errors)
        return self.model.place(series, self.layout.change_with_shift, progress)

    def at_phase(self, rows: Table, features: Array, phase: float | None) -> SpectrumSet:
        """The spectrum of each object at one phase; unset, at maximum light."""
        phase = self.model.usual_phase if phase is None else phase
        own = with_columns(rows)
        own.meta[DECODED_AT] = phase
        return SpectrumSet(self.model.at_phases(features, np.full(len(features), phase)), own, self.layout)

    def stand_ins(self, spectra: SpectrumSet, dated: Dated, features: Array) -> SpectrumSet:
        """For each object, a row at maximum light that misses the model as its median spectrum does."""

        def residuals(chosen: Array) -> Array:
            rebuilt = self.model.at_phases(features[dated.objects[chosen]], dated.phases[chosen])
            return np.asarray(take(spectra.matrix, dated.places[chosen]) - rebuilt)

        every = np.arange(len(dated.places))
        parts = row_slices(len(every), self.layout.n_columns)
        sizes = np.concatenate([np.nanmean(residuals(every[part]).clip(-1e100, 1e100) ** 2, axis=1) for part in parts])
        counts = np.bincount(dated.objects)
        middles = np.lexsort((sizes, dated.objects))[np.cumsum(counts) - counts + (counts - 1) // 2]
        errors = take_with_errors(spectra.matrix, spectra.errors, dated.places[middles])[1]
        matrix = self.model.inverse_transform(features) + residuals(middles)
        return replace(spectra, matrix=matrix, rows=dated.rows, errors=errors, flux=None, binned=None)
