"""The preset's physical quantities, for each spectrum and object."""

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, concatenated_columns, row_slices, take
from dracula.data.census import first_copies_by_object
from dracula.data.kinds import without_remark
from dracula.data.noise import estimated_errors
from dracula.data.rows import from_records, numbers, shift_errors, table_of, texts
from dracula.data.transient_types import types_of
from dracula.data.units import LIGHT_SPEED
from dracula.prepare.checks import types_of_rows
from dracula.prepare.fitted_lines import measured_on
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.prepare.transforms import WITHOUT_CONTINUUM
from dracula.presets.base import Measurement, Preset

_DRAWS = 12  # Of simulated noise, whose scatter gives a measurement's error.
NEAR_MAXIMUM = 5.0
"""In days."""
MOST_FITTED_LATE = 20_000
"""Rows of a ready matrix whose lines are fitted, at a few milliseconds each."""


def measurements_for(spectra: SpectrumSet) -> tuple[Measurement, ...]:
    """Those that can be made: they need a preset, flux, and wavelengths in the frame that the preset expects."""
    layout = spectra.layout
    has_flux = spectra.flux is not None or layout.transform not in {None, "minmax"}
    return layout.preset.measurements if layout.preset and layout.lines_apply and has_flux else ()


def fitted_lines_of(spectra: SpectrumSet) -> Table | None:
    """The preset's `fit_lines`: as it was fitted to the spectra's own pixels, or else now, to the bins."""
    layout, preset = spectra.layout, spectra.layout.preset
    if not (measurements_for(spectra) and preset and preset.fit_lines) or layout.wavelength is None:
        return None
    lines = spectra.lines
    if lines is None and len(spectra) <= MOST_FITTED_LATE:
        lines = _fitted_late(spectra, preset)
    return _by_type(lines, spectra, preset) if lines is not None and preset.measured_for else lines


def _by_type(lines: Table, spectra: SpectrumSet, preset: Preset) -> Table:
    """Without what does not hold for each spectrum's type: that of its label, or else the one that the typer gives."""
    assert preset.measured_for is not None
    types = np.array(list(map(without_remark, texts(spectra.rows, "label").tolist())), text.TEXT)
    phases = numbers(spectra.rows, "phase")
    is_open = np.array([not types_of(name) for name in types.tolist()])
    if len(asked := np.flatnonzero(is_open | np.isnan(phases))):
        flux = spectra.flux_of(asked) if spectra.binned is None else take(spectra.binned, asked)
        typed, dated = types_of_rows(spectra.layout, flux, spectra.rows[asked])
        types[asked] = np.where(is_open[asked], typed, types[asked])
        phases[asked] = np.where(np.isnan(phases[asked]), dated, phases[asked])
    holding = [preset.measured_for(name, phase) for name, phase in zip(types.tolist(), phases.tolist(), strict=True)]
    reasons = np.where(types == "", "its type is not known", "not measured for " + types + " at its phase")
    columns: dict[str, Array] = {}
    for key in (one.key for one in preset.measurements):
        holds = np.array([key in keys for keys in holding])
        columns |= {name: np.where(holds, numbers(lines, name), np.nan) for name in (key, f"{key}_error")}
        columns[f"{key}_note"] = np.where(holds, texts(lines, f"{key}_note"), reasons)
    return table_of(columns)


def _fitted_late(spectra: SpectrumSet, preset: Preset) -> Table:
    layout, recipe = spectra.layout, spectra.layout.recipe
    places = np.arange(len(spectra))
    flux = spectra.flux_of(places) if spectra.binned is None else take(spectra.binned, places)
    wavelength, medium = layout.wavelengths(flux.shape[1]), recipe.medium if recipe else preset.recipe["medium"]
    assert wavelength is not None
    lines = from_records(
        [
            measured_on(preset, (wavelength, *one), medium)
            for one in zip(flux, spectra.flux_errors_of(places), strict=True)
        ]
    )
    if spectra.flux is None and layout.transform in WITHOUT_CONTINUUM:
        for key in (one.key for one in preset.measurements if one.needs_continuum):
            lines[key], lines[f"{key}_error"], lines[f"{key}_note"] = np.nan, np.nan, "the continuum was divided out"
    return lines


def of_spectra(spectra: SpectrumSet, lines: Table | None = None) -> dict[str, Array]:
    """Each measurement and its error, by key and key_error. They need the flux before smoothing, or fitted `lines`."""
    wanted, wavelength = measurements_for(spectra), spectra.layout.wavelength
    if lines is not None:
        keys = {one.key for one in wanted}
        return _with_errors_of_redshifts(
            {name: numbers(lines, name) for name in lines.colnames if name.removesuffix("_error") in keys}, spectra
        )
    if spectra.binned is None or wavelength is None or not wanted:
        return {}
    rows, parts = spectra.rows[[name for name in ("phase", "snr", "spectrum_id") if name in spectra.rows.colnames]], []
    # The same draws for every row, so that its errors do not depend on the rows beside it.
    draws = np.random.default_rng(0).standard_normal((_DRAWS, len(wavelength)))
    for part in row_slices(len(spectra), len(wavelength) * 4):
        flux = take(spectra.binned, part)
        columns: dict[str, Array] = {}
        for measure in dict.fromkeys(one.measure for one in wanted if one.measure):
            found = {key: values for key, (values, _) in measure(wavelength, flux, rows[part]).items()}
            known = np.flatnonzero(np.isfinite(list(found.values())).any(axis=0))
            clean, sigma, some = flux[known], estimated_errors(flux[known]), rows[part][known]
            trials = [measure(wavelength, clean + sigma * draw, some) for draw in draws] if len(known) else []
            for key, values in found.items():
                misses = np.reshape([trial[key][0] - values[known] for trial in trials], (len(trials), len(known)))
                counts, errors = np.isfinite(misses).sum(axis=0), np.full(len(flux), np.nan)
                # What noise often takes away is not there for sure.
                errors[known] = np.sqrt(np.nansum(misses**2, axis=0) / np.where(counts > _DRAWS / 2, counts, np.nan))
                columns |= {key: np.where(np.isnan(errors), np.nan, values), f"{key}_error": errors}
        parts.append(columns)
    return _with_errors_of_redshifts(concatenated_columns(parts), spectra)


def _with_errors_of_redshifts(columns: dict[str, Array], spectra: SpectrumSet) -> dict[str, Array]:
    for one in (wanted := measurements_for(spectra)):
        columns[f"{one.key}_error"] = np.hypot(columns[f"{one.key}_error"], _error_from_redshift(one, spectra))
    return {key: columns[key] for one in wanted for key in (one.key, f"{one.key}_error")}


def _error_from_redshift(measurement: Measurement, spectra: SpectrumSet) -> Array:
    """For each spectrum. All the spectra of an object share it."""
    return LIGHT_SPEED * shift_errors(spectra.rows) * measurement.moves_with_redshift


def of_objects(measured: dict[str, Array], spectra: SpectrumSet) -> dict[str, Array]:
    """Each object's mean of `of_spectra`. Where there are phases, it is at maximum light, from the days around it.

    A copy of a spectrum counts for nothing, and the redshift's error does not shrink with the number of spectra.
    """
    if not measured:
        return {}
    objects, phases, preset = spectra.objects, numbers(spectra.rows, "phase"), spectra.layout.preset
    is_transient = preset is not None and preset.kind == "transient" and np.isfinite(phases).any()
    days = np.nan_to_num(phases, nan=1e3) if is_transient else np.zeros(len(objects))
    columns: dict[str, Array] = {}

    def total(values: Array) -> Array:
        return np.bincount(objects, np.nan_to_num(values))

    is_original = first_copies_by_object(spectra.matrix if spectra.binned is None else spectra.binned, objects)
    for measurement in measurements_for(spectra):
        key, shared = measurement.key, _error_from_redshift(measurement, spectra)
        values, errors = measured[key], np.sqrt((measured[f"{key}_error"] ** 2 - shared**2).clip(0))
        used = is_original & np.isfinite(values) & (np.abs(days) <= NEAR_MAXIMUM)
        usual = np.median(errors[used]) if used.any() else 1
        # The change with phase that the objects share, from each one's own spectra.
        offsets = np.where(used, days - (total(used * days) / np.maximum(total(used), 1))[objects], 0)
        values = values - days * np.nansum(offsets * values) / ((offsets**2).sum() + NEAR_MAXIMUM**2)
        weights = np.where(used, np.exp(-0.5 * (2 * days / NEAR_MAXIMUM) ** 2) / (errors**2 + usual**2 + 1e-30), 0)
        weights = weights / np.maximum(total(weights), 1e-300)[objects]
        mean = np.where(total(weights) > 0, total(weights * values), np.nan)
        scatter = total(weights**2) * total(weights * (values - mean[objects]) ** 2)
        variance = total((weights * errors) ** 2) + scatter + total(weights * shared) ** 2
        columns |= {key: mean, f"{key}_error": np.sqrt(variance) + 0 * mean}
    return columns
