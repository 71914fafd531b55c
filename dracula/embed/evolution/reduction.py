"""Sets of spectra through Evolution, whose rows of features are objects."""

from dataclasses import dataclass, replace

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, Progress, no_progress, some_rows, take
from dracula.data.objects import Dated
from dracula.data.rows import numbers, with_columns
from dracula.embed.evolution.reducer import EvolutionModel
from dracula.embed.evolution.series import Placed, Series
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet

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

    def covariance_from_dates(self, spectra: SpectrumSet, dated: Dated, features: Array) -> Array:
        """(objects, features, features) What the error of a fitted date adds. It moves all of an object's phases."""
        days = np.nan_to_num(
            numbers(spectra.rows, "t_max_error") / (1 + np.nan_to_num(numbers(spectra.rows, "redshift")))
        )
        days, series = days[dated.places], series_of(spectra, dated, with_errors=self.uses_errors)
        covariance = np.zeros((*features.shape, features.shape[1]))
        if len(rows := np.flatnonzero(days > 0)):
            objects, some = np.unique(dated.objects[rows]), series[rows]
            for sign in (-1, 1):
                moved = (
                    self.model.place(replace(some, phases=some.phases + sign * days[rows])).features - features[objects]
                )
                covariance[objects] += moved[:, :, None] * moved[:, None] / 2
        return covariance

    def at_phase(self, rows: Table, features: Array, phase: float | None) -> SpectrumSet:
        """The spectrum of each object at one phase; unset, at maximum light."""
        phase = self.model.usual_phase if phase is None else phase
        own = with_columns(rows)
        own.meta[DECODED_AT] = phase
        return SpectrumSet(self.model.at_phases(features, np.full(len(features), phase)), own, self.layout)

    def stand_ins(self, spectra: SpectrumSet, dated: Dated, features: Array) -> SpectrumSet:
        """For each object, a row at maximum light that misses the model as its median spectrum does."""
        middles, residuals = self.model.median_residuals(series_of(spectra, dated, with_errors=False), features)
        errors = None if spectra.errors is None else take(spectra.errors, dated.places[middles])
        matrix = self.model.inverse_transform(features) + residuals
        return replace(spectra, matrix=matrix, rows=dated.rows, errors=errors, flux=None, binned=None)
