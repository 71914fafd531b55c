"""Evolution's features, whose rows are objects. A new object's phases are found from its dates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, Progress, no_progress, some_rows, take, take_with_errors
from dracula.core.errors import InputError
from dracula.core.feedback import Feedback
from dracula.data.objects import in_groups, medians
from dracula.data.redshifts import shift_errors
from dracula.data.rows import CHECK, DRAWN_AT, numbers, texts, with_columns
from dracula.embed.base import Context, FitOptions, Reducer
from dracula.embed.embedding import Embedding
from dracula.embed.evolution.dating import MOST_DATE_ERROR, fit_maximum
from dracula.embed.evolution.fitting import fit_evolution
from dracula.embed.evolution.reducer import EvolutionModel
from dracula.embed.evolution.series import Dated, ObjectFeatures, SpectralSeries
from dracula.embed.fitting import Fit
from dracula.embed.reduction import Reduction, seed_of
from dracula.prepare.new_spectra import without_unusable
from dracula.prepare.spectrum_set import SpectrumSet

_MOST_DATED = 60
"""Spectra of one object that its date of maximum is fitted to."""
_LAST_PHASES = 0.2
"""The share of the model's phases, at their end, in which later spectra still would be put."""
_SLIGHTEST_SHIFT = 3e-4
"""An error in ln(1 + z) under this moves no date by a tenth of a day."""
_GIVEN = "given"
_FITTED = "fitted"


def within_phases(spectra: SpectrumSet, limits: Array) -> SpectrumSet:
    """What `with_phases` gave, with the spectra that lie outside the model's `limits` (days) among the rejected."""
    phases, (low, high) = numbers(spectra.rows, "phase"), limits
    reasons, is_outside = np.zeros(len(phases), text.TEXT), (phases < low) | (phases > high)
    reasons[is_outside] = f"phase outside the model's: {low:g} to {high:g} days"
    for row in np.flatnonzero(is_outside & (texts(spectra.rows, "phase_from") == _FITTED)):
        reasons[row] = f"fitted {reasons[row]}, and the fitted date of maximum puts it at {phases[row]:+.1f}"
    reasons[np.isnan(phases)] = "no phase or date: its object's other spectra cannot be set beside it"
    return spectra.rejecting(reasons)


def with_phases(model: EvolutionModel, reduction: Reduction, spectra: SpectrumSet) -> SpectrumSet:
    """Phases from the dates, by the object's other phases or else by a fit. A lone spectrum needs no date."""
    rows, objects = spectra.rows, spectra.objects
    phases, dates, peaks = (numbers(rows, name) for name in ("phase", "mjd", "t_max"))
    one_plus_z = 1 + np.nan_to_num(medians(numbers(rows, "redshift"), objects))[objects]
    peaks = medians(np.where(np.isnan(peaks), dates - phases * one_plus_z, peaks), objects)[objects]
    origin, errors = np.full(len(rows), _GIVEN, text.TEXT), np.full(len(rows), np.nan)
    phases = np.where(np.isnan(phases), (dates - peaks) / one_plus_z, phases)
    matrix, sigmas = reduction.input_of(spectra)
    shifts = medians(shift_errors(rows), objects)[objects]
    for own in in_groups(objects):
        dated = own if len(own) == 1 else own[np.isfinite(dates[own])]
        if np.isfinite(phases[own]).any() or not len(dated):
            continue
        first = np.min(dates[dated])
        days = np.nan_to_num((dates[dated] - first) / one_plus_z[dated])
        series = SpectralSeries(*take_with_errors(matrix, sigmas, dated), days, np.zeros(len(days), int))
        by_date = np.argsort(days, kind="stable")
        series = series[by_date[series.originals()[by_date]][:_MOST_DATED]]
        peak, error = fit_maximum(model, series)
        # Line velocities fall with age, so an error in the redshift is one in the date too.
        if (
            shifts[own[0]] > _SLIGHTEST_SHIFT
            and (slopes := reduction.layout.change_with_shift(series.matrix)) is not None
        ):
            moved = (
                replace(series, matrix=series.matrix + sign * shifts[own[0]] * np.nan_to_num(slopes))
                for sign in (-1, 1)
            )
            error = np.sqrt(error**2 + np.mean([(fit_maximum(model, one)[0] - peak) ** 2 for one in moved]))
        errors[own] = error
        phases[dated], origin[own], peaks[own] = days - peak, _FITTED, first + peak * one_plus_z[own]
    # Rounding must not take a spectrum at the very end of the model's phases past it.
    at_an_end = (origin == _FITTED) & (np.abs(phases - phases.clip(*model.limits)) < 1e-3)
    phases = np.where(at_an_end, phases.round(3).clip(*model.limits), phases.round(3))
    found = {"t_max": peaks.round(2), "t_max_error": (errors * one_plus_z).round(2), "phase_from": origin}
    return replace(spectra, rows=with_columns(rows, phase=phases, **found))


def is_undated(rows: Table, dated: Dated, limits: Array) -> Array:
    """Which objects have a fitted date that means nothing. Spectra that are too late are taken for the latest known."""
    errors = medians(numbers(rows, "t_max_error"), dated.objects)
    is_late = numbers(dated.rows, "first_phase") > limits[1] - _LAST_PHASES * (limits[1] - limits[0])
    return np.asarray(np.isfinite(errors) & (is_late | (errors > MOST_DATE_ERROR)))


def usual_doubts(of_spectra: Array, objects: Array) -> Array:
    """Each object's first doubt, if the preset's checks have one about most of its spectra."""
    doubts = [[cell for cell in of_spectra[own].tolist() if cell] for own in in_groups(objects)]
    return np.array(
        [one[0] if 2 * len(one) > size else "" for one, size in zip(doubts, np.bincount(objects), strict=True)],
        text.TEXT,
    )


@dataclass
class ObjectEmbedding(Embedding):
    """With one row of features for each object, from all its spectra that have a phase."""

    needs_whole_input = True

    @classmethod
    def fit(
        cls, spectra: SpectrumSet, method: type[Reducer], settings: Any, options: FitOptions, feedback: Feedback
    ) -> tuple[Reduction, Fit]:
        """The reducer sees the names and the phases, but no label."""
        if options.divide_continuum or options.scale:
            key = "REDUCTION_scale" if options.scale else "REDUCTION_divide_continuum"
            raise InputError(f"Evolution follows the spectra as they are, with their continuum; leave {key} unset")
        dated = Dated.of(spectra.rows, settings.phases)
        feedback.say(f"Fitting Evolution to {len(dated.places):,} spectra of {len(dated.rows):,} objects.")
        with feedback.progress(f"Fitting Evolution with {settings.n_features} features") as progress:
            context = Context(seed_of(method, settings, options), progress, feedback.say)
            model = fit_evolution(_series(spectra, dated, with_errors=True), settings, context)
        return Reduction(model, spectra.layout, spectra.errors is not None), Fit(model, np.empty(0, int), 0, [])

    @classmethod
    def of(cls, reduction: Reduction, spectra: SpectrumSet, progress: Progress = no_progress) -> "ObjectEmbedding":
        self = cls(Table(), np.empty(0), reduction, spectra)
        self.__dict__["_found"] = self._place(progress)
        self.rows, self.features = self.subjects.rows, self._found.features
        return self

    @classmethod
    def of_new(cls, reduction: Reduction, spectra: SpectrumSet, scatter: Array | None) -> "ObjectEmbedding":
        """Objects whose spectra have no phases get a fitted date of maximum."""
        model = evolution_of(reduction)
        spectra = with_phases(model, reduction, without_unusable(spectra, takes_gaps=True).unless_empty())
        self = cls.of(reduction, spectra := within_phases(spectra, model.limits).unless_empty())
        self.rows[CHECK] = usual_doubts(texts(spectra.rows, CHECK), self.subjects.objects).astype(object)
        undated = is_undated(spectra.rows, self.subjects, model.limits)
        self.flags = np.where(undated, "cannot be dated: it may be past the model's phases", "")
        self.covariance += self._covariance_from_dates()
        return self

    @property
    def model(self) -> EvolutionModel:
        return evolution_of(self.fitted)

    def subjects_of(self, rows: Table) -> Dated:
        return Dated.of(rows, self.model.limits)

    @cached_property
    def subjects(self) -> Dated:
        # A new spectrum with no name is an object of its own, and goes by its id.
        rows, names = self.observed.rows, texts(self.observed.rows, "name")
        return self.subjects_of(with_columns(rows, name=np.where(names == "", texts(rows, "spectrum_id"), names)))

    def _place(self, progress: Progress = no_progress) -> ObjectFeatures:
        series = _series(self.observed, self.subjects, with_errors=self.fitted.uses_errors)
        return self.model.place(series, self.fitted.layout.change_with_shift, progress)

    @cached_property
    def _found(self) -> ObjectFeatures:
        return self._place()

    def missing_pixel_scatter(self) -> None:
        """The networks' own errors allow for missing pixels."""

    @cached_property
    def covariance(self) -> Array:
        return self._found.covariance_with(shift_errors(self.subjects.rows))

    def _covariance_from_dates(self) -> Array:
        """(objects, features, features) What the error of a fitted date adds. It moves all of an object's phases."""
        dated, rows = self.subjects, self.observed.rows
        days = np.nan_to_num(numbers(rows, "t_max_error") / (1 + np.nan_to_num(numbers(rows, "redshift"))))[
            dated.places
        ]
        covariance = np.zeros_like(self.covariance)
        if len(unsure := np.flatnonzero(days > 0)):
            objects = np.unique(dated.objects[unsure])
            series = _series(self.observed, dated, with_errors=self.fitted.uses_errors)[unsure]
            for sign in (-1, 1):
                found = self.model.place(replace(series, phases=series.phases + sign * days[unsure]))
                moved = found.features - self.features[objects]
                covariance[objects] += moved[:, :, None] * moved[:, None] / 2
        return covariance

    def compared(self) -> SpectrumSet:
        """For each object, a row at maximum light that misses the model as its median spectrum does."""
        spectra, dated = self.observed, self.subjects
        middles, residuals = self.model.median_residuals(_series(spectra, dated, with_errors=False), self.features)
        errors = None if spectra.errors is None else take(spectra.errors, dated.places[middles])
        return SpectrumSet(self.model.inverse_transform(self.features) + residuals, dated.rows, spectra.layout, errors)

    def drawn(self, spectra: SpectrumSet) -> SpectrumSet:
        """The model's spectra at maximum light. A set from `at_phase` stays as it is."""
        return spectra if DRAWN_AT in spectra.rows.meta else self.at_phase()

    def at_phase(self, phase: float | None = None) -> SpectrumSet:
        phase, rows = self.model.usual_phase if phase is None else phase, with_columns(self.rows)
        rows.meta[DRAWN_AT] = phase
        return SpectrumSet(self.model.at_phases(self.features, np.full(len(rows), phase)), rows, self.fitted.layout)

    def rebuilt(self, owners: Array, rows: Table, values: Array) -> Array:
        """NaN for a spectrum whose phase the model does not know."""
        phases, (first, last) = numbers(rows, "phase"), self.model.limits
        is_known = (phases >= first) & (phases <= last)
        decoded = self.model.at_phases(self.features[owners], np.where(is_known, phases, self.model.usual_phase))
        return np.where(is_known[:, None], decoded, np.nan)

    def spectrum_columns(self) -> dict[str, Array]:
        misfit = np.full(len(self.observed), np.nan)
        misfit[self.subjects.places] = self._found.misfit.round(2)
        return {"misfit": misfit}

    def in_words(self, rows: Table) -> str:
        dated, (first, last) = self.subjects_of(rows), self.model.limits
        return (
            f"Evolution gave each of {len(dated.rows):,} objects one set of features, from {len(dated.places):,} "
            f"spectra between {first:g} and {last:+g} days. From those it predicts the spectrum at any such phase."
        )


def evolution_of(reduction: Reduction) -> EvolutionModel:
    """The reducer, for a call that only Evolution can answer."""
    if not isinstance(reduction.reducer, EvolutionModel):
        raise InputError(f'{reduction.method} knows nothing of time; use the reducer "Evolution"')
    return reduction.reducer


def _series(spectra: SpectrumSet, dated: Dated, *, with_errors: bool) -> SpectralSeries:
    errors = some_rows(spectra.errors, dated.places) if with_errors and spectra.errors is not None else None
    return SpectralSeries(some_rows(spectra.matrix, dated.places), errors, dated.phases, dated.objects)
