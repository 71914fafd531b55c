"""What an Evolution model says of new objects: their features, dates of maximum and clusters."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from dracula.cluster.grouping import Grouping
from dracula.core import text
from dracula.core.arrays import Array, take_with_errors
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import nearest
from dracula.data.objects import Dated, in_groups, medians
from dracula.data.rows import carried, numbers, table_of, texts, with_columns, without_ids
from dracula.embed import covariance as uncertainty
from dracula.embed.evolution.dating import MOST_DATE_ERROR, fit_maximum
from dracula.embed.evolution.series import Series
from dracula.embed.outlier_scale import FLAG_PERCENTILE, OutlierScale, place_columns
from dracula.embed.reduction import Reduction
from dracula.prepare.new_spectra import without_unusable
from dracula.prepare.spectrum_set import SpectrumSet

_NEAREST = 3
_MOST_DATED = 60
"""Spectra of one object that its date of maximum is fitted to."""
_LAST_PHASES = 0.2
"""The share of the model's phases, at their end, in which later spectra still would be put."""
_SLIGHTEST_SHIFT = 3e-4
"""An error in ln(1 + z) under this moves no date by a tenth of a day."""
_GIVEN, _FITTED = "given", "fitted"


@dataclass
class NewObjects:
    """Those that have a usable spectrum."""

    table: Table
    """The content of applied.csv: a line for each object."""
    spectra: SpectrumSet
    """Those that were used, each with its `phase`, `phase_from` and `misfit`."""
    objects: Array
    """Each spectrum's line in `table`."""
    features: Array
    strangeness: Array

    @property
    def rejected(self) -> Table:
        return self.spectra.rejected


def place_objects(
    reduction: Reduction, grouping: Grouping | None, scale: OutlierScale | None, spectra: SpectrumSet
) -> NewObjects:
    """The spectra must fit in memory."""
    spectra = _with_phases(reduction, without_unusable(spectra, takes_gaps=True).unless_empty())
    evolving, phases = reduction.evolving, numbers(spectra.rows, "phase")
    low, high = evolving.model.limits
    reasons, is_outside = np.zeros(len(phases), text.TEXT), (phases < low) | (phases > high)
    reasons[is_outside] = f"phase outside the model's: {low:g} to {high:g} days"
    for row in np.flatnonzero(is_outside & (texts(spectra.rows, "phase_from") == _FITTED)):
        reasons[row] = f"fitted {reasons[row]}, and the fitted date of maximum puts it at {phases[row]:+.1f}"
    reasons[np.isnan(phases)] = "no phase or date: its object's other spectra cannot be set beside it"
    spectra = spectra.rejecting(reasons).unless_empty()
    names = texts(spectra.rows, "name")
    named = with_columns(spectra.rows, name=np.where(names == "", texts(spectra.rows, "spectrum_id"), names))
    dated = Dated.of(named, (low, high))
    placed = evolving.place(spectra, dated)
    covariance = placed.covariance_with(uncertainty.shift_errors(dated.rows))
    covariance += evolving.covariance_from_dates(spectra, dated, placed.features)
    columns: dict[str, Any] = {"name": dated.rows["name"]}
    columns |= {f"feature_{number}": values for number, values in enumerate(placed.features.T, 1)}
    strangeness = np.zeros(len(dated.rows))
    if grouping is not None and scale is not None:
        rows, errors = take_with_errors(
            *reduction.input_of(evolving.stand_ins(spectra, dated, placed.features)), slice(None)
        )
        verdict = (evolving.model.unseen_scale or scale).judge(reduction.reducer, rows, errors, placed.features)
        strangeness = verdict.strangeness
        flag = np.where(verdict.score > FLAG_PERCENTILE, "unlike the training objects", "").astype(text.TEXT)
        flag[_is_undated(spectra.rows, dated, (low, high))] = "cannot be dated: it may be past the model's phases"
        doubts = _doubts(texts(spectra.rows, "type_check"), dated.objects)
        flag, features = np.where(doubts == "", flag, doubts), placed.features.clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        labels, neighbours = grouping.rule.assign(features), nearest(grouping.sample.features, features, _NEAREST)[1].T
        columns |= {"cluster": MaskedColumn(labels, mask=flag != ""), "flag": flag, "nearest_cluster": labels}
        columns |= {"outlier_score": verdict.score, "outlier_kind": verdict.kind}
        columns |= place_columns(reduction.layout.column_wavelengths, verdict.column)
        known = texts(grouping.sample.rows, "label")
        columns |= {
            f"nearest_{number}": grouping.sample.private_ids(places) for number, places in enumerate(neighbours, 1)
        }
        columns |= {f"nearest_{number}_label": known[places] for number, places in enumerate(neighbours, 1)}
        columns |= uncertainty.chance_columns(grouping, features, covariance, np.where(flag == "", labels, -1))
    columns |= uncertainty.error_columns(covariance, placed.features.shape)
    columns |= carried(without_ids(dated.rows), columns, {"name"})
    used = replace(spectra, rows=with_columns(spectra.rows, misfit=placed.misfit.round(2)))
    return NewObjects(table_of(columns), used, dated.objects, placed.features, strangeness)


def _with_phases(reduction: Reduction, spectra: SpectrumSet) -> SpectrumSet:
    """Phases from the dates, by the object's other phases or else by a fit. A lone spectrum needs no date."""
    rows, objects = spectra.rows, spectra.objects
    phases, dates, peaks = (numbers(rows, name) for name in ("phase", "mjd", "t_max"))
    stretch = 1 + np.nan_to_num(medians(numbers(rows, "redshift"), objects))[objects]
    peaks = medians(np.where(np.isnan(peaks), dates - phases * stretch, peaks), objects)[objects]
    origin, errors = np.full(len(rows), _GIVEN, text.TEXT), np.full(len(rows), np.nan)
    phases = np.where(np.isnan(phases), (dates - peaks) / stretch, phases)
    model, (matrix, sigmas) = reduction.evolving.model, reduction.input_of(spectra)
    shifts = medians(uncertainty.shift_errors(rows), objects)[objects]
    for own in in_groups(objects):
        dated = own if len(own) == 1 else own[np.isfinite(dates[own])]
        if np.isfinite(phases[own]).any() or not len(dated):
            continue
        first = np.min(dates[dated])
        days = np.nan_to_num((dates[dated] - first) / stretch[dated])
        series = Series(*take_with_errors(matrix, sigmas, dated), days, np.zeros(len(days), int))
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


def _is_undated(rows: Table, dated: Dated, limits: tuple[float, float]) -> Array:
    """Which objects have a fitted date that means nothing. Spectra that are too late are taken for the latest known."""
    errors = medians(numbers(rows, "t_max_error"), dated.objects)
    is_late = numbers(dated.rows, "first_phase") > limits[1] - _LAST_PHASES * (limits[1] - limits[0])
    return np.asarray(np.isfinite(errors) & (is_late | (errors > MOST_DATE_ERROR)))


def _doubts(of_spectra: Array, objects: Array) -> Array:
    """An object's flag from the typer, if it doubts most of its spectra."""
    doubts = [[cell for cell in of_spectra[own].tolist() if cell] for own in in_groups(objects)]
    return np.array(
        [one[0] if 2 * len(one) > size else "" for one, size in zip(doubts, np.bincount(objects), strict=True)],
        text.TEXT,
    )
