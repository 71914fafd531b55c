"""The preset's physical quantities, for each spectrum and object of a set."""

from collections.abc import Container, Sequence

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.workers import one_thread
from dracula.data.census import first_copies_by_object
from dracula.data.kinds import without_remark
from dracula.data.redshifts import shift_errors
from dracula.data.rows import numbers, texts
from dracula.data.transient_types import types_of
from dracula.data.units import LIGHT_SPEED, convert_medium
from dracula.measure.pixels import LEAST_ERROR, RestPixels
from dracula.measure.quantities import OF_OTHER_TYPES, Estimates, Measurement
from dracula.prepare.fitted_lines import LARGEST_FLUX, as_reported, column_of, measured_on, rounded
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.prepare.transforms import WITHOUT_CONTINUUM
from dracula.presets.base import Preset

NEAR_MAXIMUM = 5.0
"""In days."""
MOST_MEASURED_LATE = 20_000
"""Rows of a ready matrix whose lines are measured, at a few milliseconds each."""
Measured = dict[str, Estimates]
"""By the key of each quantity."""


def of_spectra(spectra: SpectrumSet, only: Container[str] | None = None) -> Measured:
    """As measured on the spectra's own pixels, or else on the bins. Nothing, if too many rows would need that."""
    if not (preset := spectra.measuring_preset):
        return {}
    wanted = [one for one in preset.measurements if only is None or any(each.key in only for each in one.quantities)]
    table = spectra.lines
    columns = {name: column_of(table, name) for name in table.colnames} if table else {}
    if late := [one for one in wanted if any(each.stored_columns[2] not in columns for each in one.quantities)]:
        if len(spectra) > MOST_MEASURED_LATE:
            wanted = [one for one in wanted if one not in late]
        else:
            columns = _measured_on_bins(spectra, preset, late) | columns
    types, phases = _types_and_phases(spectra, preset)
    names, codes = np.unique(types, return_inverse=True)
    reasons = (OF_OTHER_TYPES + np.where(names == "", "an unknown type", names))[codes]
    velocity_errors, found = LIGHT_SPEED * shift_errors(spectra.rows), Measured()
    for measurement in wanted:
        holds = np.array([preset.holds(measurement, name) for name in names.tolist()], np.bool_)[codes]
        for one in measurement.quantities:
            estimates = as_reported(one, columns, phases, velocity_errors)
            if one.key in found:  # Another type's way of measuring it came first.
                pairs = zip(estimates, found[one.key], strict=True)
                found[one.key] = Estimates(*(np.where(holds, *pair) for pair in pairs))
            else:
                found[one.key] = Estimates(*map(np.copy, estimates.unless(~holds, reasons)))
    return found


def _types_and_phases(spectra: SpectrumSet, preset: Preset) -> tuple[Array, Array]:
    """Each spectrum's, where the preset goes by them: from its row, or else as they are found."""
    phases = numbers(spectra.rows, "phase")
    if not preset.measured_for:
        return np.zeros(len(spectra), text.TEXT), phases
    types = np.array(list(map(without_remark, texts(spectra.rows, "label").tolist())), text.TEXT)
    is_open = np.array([not types_of(name) for name in types.tolist()], bool)
    if len(asked := np.flatnonzero(is_open | np.isnan(phases))):
        found = spectra.identified(asked)
        types[asked] = np.where(is_open[asked], found.types, types[asked])
        phases[asked] = np.where(np.isnan(phases[asked]), found.phases, phases[asked])
    return types, phases


def _measured_on_bins(spectra: SpectrumSet, preset: Preset, wanted: Sequence[Measurement]) -> dict[str, Array]:
    places, layout = np.arange(len(spectra)), spectra.layout
    assert spectra.wavelength is not None
    medium = layout.recipe.medium if layout.recipe else preset.recipe["medium"]
    wavelength = convert_medium(spectra.wavelength, medium, "vacuum")
    flux = spectra.sharpest_flux_of(places).astype(float).clip(-LARGEST_FLUX, LARGEST_FLUX)
    sigma = spectra.flux_errors_of(places).astype(float).clip(LEAST_ERROR, LARGEST_FLUX)
    redshifts = numbers(spectra.rows, "redshift") if layout.is_rest_frame else np.zeros(len(spectra))
    known = zip(flux, sigma, redshifts, LIGHT_SPEED * shift_errors(spectra.rows), strict=True)
    pixels = [RestPixels(wavelength, *one, masks_spikes=False)[np.isfinite(one[0] + one[1])] for one in known]
    with one_thread():
        columns = measured_on(wanted, pixels)
    is_divided = spectra.flux is None and layout.transform in WITHOUT_CONTINUUM
    is_smoothed = spectra.binned is None and (layout.smooth_bins > 1 or layout.transform == "log_derivative")
    for one in (each for measurement in wanted for each in measurement.quantities):
        reason = "the continuum was divided out" * (is_divided and one.needs_continuum)
        if reason := reason or "the flux is smoothed" * (is_smoothed and not one.moves_with_redshift):
            columns |= dict(zip(one.stored_columns, Estimates.of_each([reason] * len(spectra)), strict=True))
    return columns


def table_columns(measured: Measured, preset: Preset | None, *, with_classes: bool = True) -> dict[str, Array]:
    """As every table gives them: rounded, and perhaps with the classes that they lead to."""
    quantities = [one for one in (preset.quantities if preset else ()) if one.key in measured]
    columns = {name: values for one in quantities for name, values in rounded(one, measured[one.key]).items()}
    is_whole = preset is not None and len(quantities) == len(preset.quantities)
    return columns | (preset.classes(columns) if preset and preset.classes and with_classes and is_whole else {})


def of_objects(measured: Measured, spectra: SpectrumSet) -> Measured:
    """Each object's mean of `of_spectra`. Where there are phases, it is at maximum light, from the days around it.

    A copy of a spectrum counts for nothing, and the redshift's error does not shrink with the number of spectra.
    """
    if not (measured and (preset := spectra.measuring_preset)):
        return {}
    objects = spectra.objects
    phases = numbers(spectra.rows, "phase")
    is_transient = preset.kind == "transient" and np.isfinite(phases).any()
    days = np.nan_to_num(phases, nan=1e3) if is_transient else np.zeros(len(objects))
    found = Measured()

    def total(values: Array) -> Array:
        return np.bincount(objects, np.nan_to_num(values))

    is_original = first_copies_by_object(spectra.matrix if spectra.binned is None else spectra.binned, objects)
    is_far, nearness = np.abs(days) > NEAR_MAXIMUM, np.exp(-0.5 * (2 * days / NEAR_MAXIMUM) ** 2)
    velocity_errors = LIGHT_SPEED * shift_errors(spectra.rows)
    firsts = np.unique(np.sort(objects), return_index=True)[1]  # Where each object begins, once they are in order.
    for quantity in (one for one in preset.quantities if one.key in measured):
        shared = velocity_errors * quantity.moves_with_redshift
        values, errors, notes = measured[quantity.key]
        errors = np.sqrt((errors**2 - shared**2).clip(0))
        used = is_original & np.isfinite(values) & ~is_far
        usual = np.median(errors[used]) if used.any() else 1
        # The change with phase that the objects share, from each one's own spectra.
        offsets = np.where(used, days - (total(used * days) / np.maximum(total(used), 1))[objects], 0)
        values = values - days * np.nansum(offsets * values) / ((offsets**2).sum() + NEAR_MAXIMUM**2)
        weights = np.where(used, nearness / (errors**2 + usual**2 + 1e-100), 0)
        weights = weights / np.maximum(total(weights), 1e-300)[objects]
        mean = np.where(total(weights) > 0, total(weights * values), np.nan)
        scatter = total(weights**2) * total(weights * (values - mean[objects]) ** 2)
        variance = total((weights * errors) ** 2) + scatter + total(weights * shared) ** 2
        # The note is that of the spectrum which counts most, or else of the one nearest maximum light.
        order = np.lexsort((np.abs(days), -weights, objects))
        notes = np.where(is_far, "no spectrum near maximum light", notes)
        found[quantity.key] = Estimates(mean, np.sqrt(variance) + 0 * mean, notes[order[firsts]])
    return found
