"""The phases of new objects' spectra, from their dates."""

from dataclasses import replace

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, take_with_errors
from dracula.data.objects import in_groups, medians
from dracula.data.redshifts import shift_errors
from dracula.data.rows import numbers, texts, with_columns
from dracula.embed.evolution.dated import Dated
from dracula.embed.evolution.dating import MOST_DATE_ERROR, fit_maximum
from dracula.embed.evolution.reducer import EvolutionModel
from dracula.embed.evolution.series import SpectralSeries
from dracula.embed.reduction import Reduction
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
    stretch = 1 + np.nan_to_num(medians(numbers(rows, "redshift"), objects))[objects]
    peaks = medians(np.where(np.isnan(peaks), dates - phases * stretch, peaks), objects)[objects]
    origin, errors = np.full(len(rows), _GIVEN, text.TEXT), np.full(len(rows), np.nan)
    phases = np.where(np.isnan(phases), (dates - peaks) / stretch, phases)
    matrix, sigmas = reduction.input_of(spectra)
    shifts = medians(shift_errors(rows), objects)[objects]
    for own in in_groups(objects):
        dated = own if len(own) == 1 else own[np.isfinite(dates[own])]
        if np.isfinite(phases[own]).any() or not len(dated):
            continue
        first = np.min(dates[dated])
        days = np.nan_to_num((dates[dated] - first) / stretch[dated])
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
        phases[dated], origin[own], peaks[own] = days - peak, _FITTED, first + peak * stretch[own]
    # Rounding must not take a spectrum at the very end of the model's phases past it.
    at_an_end = (origin == _FITTED) & (np.abs(phases - phases.clip(*model.limits)) < 1e-3)
    phases = np.where(at_an_end, phases.round(3).clip(*model.limits), phases.round(3))
    found = {"t_max": peaks.round(2), "t_max_error": (errors * stretch).round(2), "phase_from": origin}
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
