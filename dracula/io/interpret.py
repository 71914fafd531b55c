"""From a file's columns to a Spectrum: units, masks, order and errors, alike for every format.

A pipeline's fill values are masked: 2dFGRS's -2.5e30, Starlink's -1.7e38, NumPy's 1e20, or -999.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dracula.core.arrays import MISSING, Array
from dracula.core.errors import InputError
from dracula.data import flux_units, noise, units
from dracula.data.dates import is_sentinel
from dracula.data.spectrum import ErrorKind, ReadOptions, Spectrum
from dracula.io import checks

_HUGE = 1e19
# How many times any real flux of the spectrum a huge value must be, and a run of nines.
_HUGE_GAP = 1e9
_NINES_GAP = 3


_PADDING_RUN = 5


def filled_in(flux: Array) -> Array:
    """Which values are stand-ins. They must lie far from the rest: a luminosity is huge, and a count may be 999."""
    size, fill = np.abs(flux), np.zeros(len(flux), bool)
    if np.fmax.reduce(size, initial=0) >= _HUGE and _stand_apart(size[size >= _HUGE], size[size < _HUGE], _HUGE_GAP):
        fill = size >= _HUGE
    real = flux[~fill] if fill.any() else flux
    for end in (np.fmin.reduce(real, initial=0), np.fmax.reduce(real, initial=0)):
        if is_sentinel(float(f"{end:.7g}")):  # Single precision holds seven digits.
            rest = size[~fill & np.isfinite(flux) & (flux != end)]
            fill |= (flux == end) & _stand_apart(np.abs([end]), rest, _NINES_GAP)
    return fill


def _stand_apart(suspects: Array, rest: Array, gap: float) -> bool:
    return len(np.unique(rest)) > len(np.unique(suspects)) and bool(suspects.min() > gap * rest.max())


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
    error_unit: str = ""
    unit_is_certain: bool = False
    """Whether the format fixes the wavelength's unit, so that the user's is not meant for it."""
    needs_unit: bool = False
    """Whether the axis is no wavelength, so that its range cannot tell its unit."""
    zeros_are_data: bool = False
    """Whether the file vouches for each good pixel, so that a run of zeros is no padding."""
    flux_is_unnamed: bool = False
    doubt: str = ""
    """Why to refuse the columns if the error turns out to be none."""

    @classmethod
    def in_angstrom(
        cls,
        wavelength: Array,
        flux: Array,
        error: Array,
        error_kind: ErrorKind,
        masked: Array | None,
        *,
        flux_unit: str,
        meta: dict[str, Any],
    ) -> "Columns":
        """Of a format that always has its wavelengths in Å."""
        return cls(wavelength, flux, error, error_kind, masked, "Angstrom", flux_unit, meta, unit_is_certain=True)

    @staticmethod
    def joined(parts: list["Columns"]) -> "Columns":
        """The orders of one spectrum, end to end."""

        def whole(name: str) -> Any:
            values = [getattr(part, name) for part in parts]
            return None if any(one is None for one in values) else np.concatenate(values)

        return replace(parts[0], **{name: whole(name) for name in ("wavelength", "flux", "error", "masked")})

    def part(self, pixels: slice) -> "Columns":
        """Some of the pixels."""
        error, masked = (None if values is None else values[pixels] for values in (self.error, self.masked))
        wavelength, flux = self.wavelength[pixels], self.flux[pixels]
        return replace(self, wavelength=wavelength, flux=flux, error=error, masked=masked, meta=dict(self.meta))


def interpret(columns: Columns, options: ReadOptions) -> Spectrum:
    """The Spectrum that a file's columns stand for."""
    meta = {key: value for key, value in columns.meta.items() if _is_known(value)}
    notes = meta["notes"] = list(meta.get("notes", ()))
    with np.errstate(invalid="ignore"):
        axis, flux = np.array(columns.wavelength, float), np.array(columns.flux, float)
        error = None if columns.error is None else np.array(columns.error, float)
    if axis.shape != flux.shape or (error is not None and error.shape != flux.shape):
        raise InputError("the wavelength, flux and error arrays differ in length")
    flux[_unusable(flux, columns)] = np.nan
    if (fill := filled_in(flux)).any():
        notes.append(f"a flux of {flux[fill][0]:.7g} is taken as missing")
        flux[fill] = np.nan

    finite = np.isfinite(axis) & (axis != 0)
    checks.check_columns(*((axis, flux) if finite.all() else (axis[finite], flux[finite])))
    placed = (axis > 0) & np.isfinite(axis)
    if not placed.all():
        notes.append(f"{np.count_nonzero(~placed)} pixels have no wavelength")
        axis, flux, error = axis[placed], flux[placed], None if error is None else error[placed]
    if len(axis) < 2:
        raise InputError("there are fewer than two pixels; this is no spectrum")
    if np.isnan(flux).all():
        raise InputError("every pixel is masked, zero or not a number")

    wavelength = _wavelength(axis, columns, options, meta)
    if error is not None:
        error, stated = flux_units.in_unit_of_flux(
            error,
            columns.error_kind,
            unit=columns.error_unit,
            flux=flux,
            flux_unit=columns.flux_unit,
            wavelength=wavelength,
        )
        kind, note = options.error_kind, ""
        if kind != "none" and "ivar" not in {kind, stated} and np.isfinite(error[~np.isnan(flux)]).any():
            flux[np.isposinf(error)] = np.nan
        if kind is None:
            kind, note = noise.judge_errors(flux, error, stated)
        elif kind != "none":
            kind = stated or kind
        if columns.doubt and note == noise.UNLIKE_THE_SCATTER:
            raise InputError(columns.doubt)
        notes.extend([note] if note else [])
        if kind == "ivar":
            flux[~(error > 0)] = np.nan
        error = None if kind == "none" else noise.as_sigma(error, kind)
        meta["error_kind"] = kind

    # A catalogue's "Other" or "Uncalibrated" is no unit, and must not hide the file's.
    given = options.flux_unit if options.flux_unit and flux_units.flux_kind(options.flux_unit) else None
    if flux_unit := given or columns.flux_unit or options.archive_units[1] or options.flux_unit:
        meta["flux_unit"] = flux_unit
        if given and flux_units.flux_kind(columns.flux_unit) not in {None, "mag", flux_units.flux_kind(given)}:
            notes.append(f"flux read as {given}, though the file says {columns.flux_unit}")
        if flux_units.flux_kind(flux_unit) not in {None, "flam"}:
            flux, error = flux_units.to_flux_per_wavelength(wavelength, flux, error, flux_unit)
            notes.append(f"flux converted from {flux_unit} to flux per wavelength")
    elif error is None and _may_be_magnitudes(flux):
        notes.append("read as flux, though it may be magnitudes (SPECTRA_FLUX_UNIT says so)")
        meta |= {"may_be_magnitudes": True} if columns.flux_is_unnamed else {}
    if not (wavelength[1:] > wavelength[:-1]).all():
        wavelength, flux, error = _ascending(wavelength, flux, error, notes)
    if error is not None:
        error[np.isnan(flux)] = np.nan
    return Spectrum(wavelength, flux, error, meta)


def _wavelength(axis: Array, columns: Columns, options: ReadOptions, meta: dict[str, Any]) -> Array:
    """The axis in Å. Its unit, and where that came from, go in `meta`."""
    given = None if columns.unit_is_certain else options.wavelength_unit
    stated = columns.wavelength_unit or options.archive_units[0]
    if columns.needs_unit and not (given or stated):
        raise InputError("its frequencies or energies have no unit; set it, as in SPECTRA_WAVELENGTH_UNIT = 'Hz'")
    unit = given or stated or units.unit_from_range(axis.min(), axis.max())
    meta["wavelength_unit"] = units.wavelength_unit(unit) or unit
    meta["wavelength_unit_from"] = "a setting" if given else "the file" if stated else "the range"
    if given and stated and (units.wavelength_unit(stated) or stated) != meta["wavelength_unit"]:
        meta["notes"].append(f"wavelengths read as {given}, though the file says {stated}")
    wavelength = units.to_angstrom(axis, unit)
    checks.check_wavelengths(wavelength, unit)
    return wavelength


def _may_be_magnitudes(flux: Array) -> bool:
    """A flux seldom stays within a few units of a value from 8 to 28."""
    low, high = np.fmin.reduce(flux), np.fmax.reduce(flux)
    return bool(low > 8 and high < 28 and high - low < 0.25 * low)


def _is_known(value: Any) -> bool:
    if isinstance(value, float | int):
        return math.isfinite(value) and not is_sentinel(value)
    return value is not None and value != ""


def _unusable(flux: Array, columns: Columns) -> Array:
    unusable: Array = ~np.isfinite(flux) | (flux == MISSING)
    if columns.masked is not None:
        unusable |= columns.masked
    zero = (flux == 0) & ~unusable
    if np.count_nonzero(zero) >= _PADDING_RUN and not columns.zeros_are_data:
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
