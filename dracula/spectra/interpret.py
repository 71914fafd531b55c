"""From a file's columns to a Spectrum: units, masks, order and errors, alike for every format."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dracula.core.arrays import MISSING, Array
from dracula.core.dates import is_sentinel
from dracula.core.errors import InputError
from dracula.spectra import noise, units
from dracula.spectra.spectrum import ErrorKind, ReadOptions, Spectrum

_PADDING_RUN = 5


@dataclass
class Columns:
    """One spectrum as its file holds it. Empty units and a None `error_kind` are worked out."""

    wavelength: Array
    flux: Array
    error: Array | None = None
    error_kind: ErrorKind | None = None
    masked: Array | None = None
    wavelength_unit: str = ""
    flux_unit: str = ""
    meta: dict[str, Any] = field(default_factory=dict)


def interpret(columns: Columns, options: ReadOptions) -> Spectrum:
    """The Spectrum that a file's columns stand for."""
    meta = {key: value for key, value in columns.meta.items() if _is_known(value)}
    notes = meta["notes"] = list(meta.get("notes", ()))
    with np.errstate(invalid="ignore"):
        axis, flux = np.array(columns.wavelength, float), np.array(columns.flux, float)
        error = None if columns.error is None else np.array(columns.error, float)
    if axis.shape != flux.shape or (error is not None and error.shape != flux.shape):
        raise InputError("the wavelength, flux and error arrays differ in length")
    flux[_unusable(flux, columns.masked)] = np.nan

    placed = (axis > 0) & np.isfinite(axis)
    if not placed.all():
        notes.append(f"{np.count_nonzero(~placed)} pixels have no wavelength")
        axis, flux, error = axis[placed], flux[placed], None if error is None else error[placed]
    if len(axis) < 2:
        raise InputError("there are fewer than two pixels; this is no spectrum")
    if np.isnan(flux).all():
        raise InputError("every pixel is masked, zero or not a number")

    stated = columns.wavelength_unit or options.wavelength_unit
    unit = stated or units.unit_from_range(axis.min(), axis.max())
    meta["wavelength_unit"] = units.wavelength_unit(unit) or unit
    meta["wavelength_unit_from"] = "the file" if columns.wavelength_unit else "a setting" if stated else "the range"
    wavelength = units.to_angstrom(axis, unit)

    if error is not None:
        kind, note = options.error_kind, ""
        if kind is None or (columns.error_kind and kind != "none"):
            kind, note = noise.judge_errors(flux, error, columns.error_kind)
        notes.extend([note] if note else [])
        if kind == "ivar":
            flux[~(error > 0)] = np.nan
        error = None if kind == "none" else noise.as_sigma(error, kind)
        meta["error_kind"] = kind

    if flux_unit := columns.flux_unit or options.flux_unit:
        meta["flux_unit"] = flux_unit
        if not units.is_per_wavelength(flux_unit):
            flux, error = units.to_flux_per_wavelength(wavelength, flux, error, flux_unit)
            notes.append(f"flux converted from {flux_unit} to flux per wavelength")
    if not (wavelength[1:] > wavelength[:-1]).all():
        wavelength, flux, error = _ascending(wavelength, flux, error, notes)
    if error is not None:
        error[np.isnan(flux)] = np.nan
    return Spectrum(wavelength, flux, error, meta)


def _is_known(value: Any) -> bool:
    if isinstance(value, float | int):
        return math.isfinite(value) and not is_sentinel(value)
    return value is not None and value != ""


def _unusable(flux: Array, masked: Array | None) -> Array:
    unusable: Array = ~np.isfinite(flux) | (flux == MISSING)
    if masked is not None:
        unusable |= masked
    zero = (flux == 0) & ~unusable
    if np.count_nonzero(zero) >= _PADDING_RUN:
        # A run of exact zeros is padding where there was no data.
        run = np.ones(_PADDING_RUN)
        unusable |= np.convolve(np.convolve(zero, run, "valid") == _PADDING_RUN, run) > 0
    return unusable


def _ascending(
    wavelength: Array, flux: Array, error: Array | None, notes: list[str]
) -> tuple[Array, Array, Array | None]:
    """Sort the pixels, and average those that share a wavelength, by inverse variance where it is known."""
    unique, first, group = np.unique(wavelength, return_index=True, return_inverse=True)
    if len(unique) == len(wavelength):
        return unique, flux[first], None if error is None else error[first]
    if len(unique) < 2:
        raise InputError("every pixel has the same wavelength; this is no spectrum")
    notes.append(f"{len(wavelength) - len(unique)} repeated wavelengths averaged")
    good = np.isfinite(flux)
    weight = good.astype(float)
    if error is not None:
        lacks_error = np.bincount(group, good & np.isnan(error))[group] > 0
        weight = np.where(good & ~lacks_error, error**-2.0, weight)
    total = np.bincount(group, weight)
    total[total == 0] = np.nan
    mean = np.bincount(group, np.where(good, weight * flux, 0)) / total
    if error is None:
        return unique, mean, None
    return unique, mean, np.sqrt(np.bincount(group, np.where(good, (weight * error) ** 2, 0))) / total
