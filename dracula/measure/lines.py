"""The preset's physical quantities, for each spectrum and object."""

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, concatenated_columns, row_slices, take
from dracula.core.workers import one_thread
from dracula.data.census import first_copies_by_object
from dracula.data.kinds import without_remark
from dracula.data.noise import estimated_errors
from dracula.data.redshifts import shift_errors
from dracula.data.rows import from_records, numbers, table_of, texts
from dracula.data.transient_types import types_of
from dracula.data.units import LIGHT_SPEED
from dracula.prepare.fitted_lines import measured_on, rest_pixels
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
    """The preset's `fit_lines`, where they hold: as fitted to the spectra's own pixels, or else to the bins."""
    preset = spectra.layout.preset
    if not (measurements_for(spectra) and preset and preset.fit_lines) or spectra.wavelength is None:
        return None
    if spectra.lines is None and len(spectra) > MOST_FITTED_LATE:
        return None
    lines = _fitted_late(spectra, preset) if spectra.lines is None else spectra.lines
    refusals = _refusals_by_type(spectra, preset) if preset.measured_for else {}
    columns: dict[str, Array] = {}
    for one in (one for one in preset.measurements if one.measure is None):
        reasons = refusals.get(one.key, np.zeros(len(spectra), text.TEXT))
        for part in row_slices(*spectra.matrix.shape) if one.refusals else ():
            assert one.refusals is not None
            flux = spectra.flux_of(np.arange(part.start, part.stop))
            reasons[part] = one.refusals(spectra.wavelength, flux, spectra.rows[part])
        columns |= {name: np.where(reasons == "", numbers(lines, name), np.nan) for name in one.columns}
        columns[f"{one.key}_note"] = np.where(reasons == "", texts(lines, f"{one.key}_note"), reasons)
    return table_of(columns)


def _refusals_by_type(spectra: SpectrumSet, preset: Preset) -> dict[str, Array]:
    """By key, why a measurement does not hold for each spectrum's type: that of its label, or else the one found."""
    assert preset.measured_for is not None
    types = np.array(list(map(without_remark, texts(spectra.rows, "label").tolist())), text.TEXT)
    phases = numbers(spectra.rows, "phase")
    is_open = np.array([not types_of(name) for name in types.tolist()])
    if len(asked := np.flatnonzero(is_open | np.isnan(phases))):
        found = spectra.identified(asked)
        types[asked] = np.where(is_open[asked], found.types, types[asked])
        phases[asked] = np.where(np.isnan(phases[asked]), found.phases, phases[asked])
    holding = [preset.measured_for(name, phase) for name, phase in zip(types.tolist(), phases.tolist(), strict=True)]
    reasons = np.where(types == "", "its type is not known", "not measured for " + types + " at its phase")
    return {one.key: np.where([one.key in keys for keys in holding], "", reasons) for one in preset.measurements}


def _fitted_late(spectra: SpectrumSet, preset: Preset) -> Table:
    places = np.arange(len(spectra))
    wavelength = spectra.wavelength
    recipe = spectra.layout.recipe
    assert wavelength is not None
    medium = recipe.medium if recipe else preset.recipe["medium"]
    pairs = zip(spectra.sharpest_flux_of(places), spectra.flux_errors_of(places), strict=True)
    with one_thread():
        lines = from_records(measured_on(preset, [rest_pixels((wavelength, *one), medium) for one in pairs]))
    if spectra.flux is None and spectra.layout.transform in WITHOUT_CONTINUUM:
        for key in (one.key for one in preset.measurements if one.needs_continuum):
            lines[key] = lines[f"{key}_error"] = np.nan
            lines[f"{key}_note"] = "the continuum was divided out"
    return lines


def of_spectra(spectra: SpectrumSet, lines: Table | None = None) -> dict[str, Array]:
    """Each measurement and its error, by key and key_error; nothing, if one needs a binned flux that is not there.

    `lines` are the `fitted_lines_of` them, if those are at hand.
    """
    wanted = measurements_for(spectra)
    if spectra.binned is None and any(one.measure for one in wanted):
        return {}
    lines = fitted_lines_of(spectra) if lines is None else lines
    columns = on_binned_flux(spectra)
    if lines is None and not columns:
        return {}
    for one in (one for one in wanted if one.measure is None):
        values, errors = (
            np.full(len(spectra), np.nan) if lines is None else numbers(lines, name) for name in one.columns
        )
        columns |= {one.key: values, f"{one.key}_error": np.hypot(errors, _error_from_redshift(one, spectra))}
    return {name: columns[name] for one in wanted for name in one.columns}


def on_binned_flux(spectra: SpectrumSet) -> dict[str, Array]:
    """The measurements that are not fitted, each with the error that simulated noise and the redshift give it."""
    wanted = [one for one in measurements_for(spectra) if one.measure]
    wavelength = spectra.layout.wavelength
    if not wanted or spectra.binned is None or wavelength is None:
        return {}
    rows = spectra.rows[[name for name in ("phase", "snr", "spectrum_id") if name in spectra.rows.colnames]]
    # The same draws for every row, so that its errors do not depend on the rows beside it.
    draws = np.random.default_rng(0).standard_normal((_DRAWS, len(wavelength)))
    parts = []
    for part in row_slices(len(spectra), len(wavelength) * 4):
        flux = take(spectra.binned, part)
        columns: dict[str, Array] = {}
        for measure in dict.fromkeys(one.measure for one in wanted if one.measure):
            found = {key: values for key, (values, _) in measure(wavelength, flux, rows[part]).items()}
            known = np.flatnonzero(np.isfinite(list(found.values())).any(axis=0))
            sigma = estimated_errors(flux[known])
            their_rows = rows[part][known]
            trials = [measure(wavelength, flux[known] + sigma * one, their_rows) for one in draws] if len(known) else []
            for key, values in found.items():
                misses = np.reshape([trial[key][0] - values[known] for trial in trials], (len(trials), len(known)))
                counts = np.isfinite(misses).sum(axis=0)
                errors = np.full(len(flux), np.nan)
                # What noise often takes away is not there for sure.
                errors[known] = np.sqrt(np.nansum(misses**2, axis=0) / np.where(counts > _DRAWS / 2, counts, np.nan))
                columns |= {key: np.where(np.isnan(errors), np.nan, values), f"{key}_error": errors}
        parts.append(columns)
    columns = concatenated_columns(parts)
    return columns | {
        f"{one.key}_error": np.hypot(columns[f"{one.key}_error"], _error_from_redshift(one, spectra)) for one in wanted
    }


def _error_from_redshift(measurement: Measurement, spectra: SpectrumSet) -> Array:
    """For each spectrum. All the spectra of an object share it."""
    return LIGHT_SPEED * shift_errors(spectra.rows) * measurement.moves_with_redshift


def table_columns(measured: dict[str, Array], preset: Preset | None, *, with_classes: bool = False) -> dict[str, Array]:
    """Measurements as every table gives them: rounded, and perhaps with their class in the preset's diagram."""
    columns = {}
    for one in (one for one in (preset.measurements if preset else ()) if one.key in measured):
        columns[one.key] = measured[one.key].round(one.decimals)
        columns[f"{one.key}_error"] = np.maximum(measured[f"{one.key}_error"].round(one.decimals), 10.0**-one.decimals)
    if with_classes and columns and preset and (diagram := preset.diagram):
        columns[diagram.key] = diagram.classify(columns[diagram.x], columns[diagram.y])
    return columns


def of_objects(measured: dict[str, Array], spectra: SpectrumSet) -> dict[str, Array]:
    """Each object's mean of `of_spectra`. Where there are phases, it is at maximum light, from the days around it.

    A copy of a spectrum counts for nothing, and the redshift's error does not shrink with the number of spectra.
    """
    if not measured:
        return {}
    objects = spectra.objects
    phases = numbers(spectra.rows, "phase")
    preset = spectra.layout.preset
    is_transient = preset is not None and preset.kind == "transient" and np.isfinite(phases).any()
    days = np.nan_to_num(phases, nan=1e3) if is_transient else np.zeros(len(objects))
    columns: dict[str, Array] = {}

    def total(values: Array) -> Array:
        return np.bincount(objects, np.nan_to_num(values))

    is_original = first_copies_by_object(spectra.matrix if spectra.binned is None else spectra.binned, objects)
    for measurement in measurements_for(spectra):
        key = measurement.key
        shared = _error_from_redshift(measurement, spectra)
        values = measured[key]
        errors = np.sqrt((measured[f"{key}_error"] ** 2 - shared**2).clip(0))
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
