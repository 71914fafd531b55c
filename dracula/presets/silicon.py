"""The two Si II lines of a type Ia supernova, in rest-frame flux (rows, wavelengths)."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array
from dracula.data.lines import wavelengths_of
from dracula.data.units import blueshifted, velocity_of

STRONG, WEAK = wavelengths_of("Si II 6355", "Si II 5972", medium="air").tolist()
_LEAST_DEPTH = 0.08  # Of Si II 6355, as a share of the flux beside it.
_LEAST_WEAK_DEPTH = 0.025  # Of Si II 5972.
# Of the flux near 6530 Å over the line's own emission peak. Beyond it the spectrum is old, or has hydrogen.
_HIGHEST_RED_PEAK = 1.1
# Widths in Å. A parabola over the light one keeps the height of the peaks between the lines.
_MEDIAN = 30.0  # Takes out narrow lines.
_LIGHT = 130.0  # For the widths and the velocities.
_HEAVY = 210.0  # To find the trough at first.
_SPAN = (5300, 6800)


def _extreme(wavelength: Array, flux: Array, low: float | Array, high: float | Array, sign: int) -> tuple[Array, Array]:
    """The column of the highest (`sign` 1) or lowest (-1) flux between two wavelengths, and if it is at neither."""
    near, inside = _between(wavelength, flux, low, high)
    column = np.where(inside, sign * flux[:, near], -np.inf).argmax(axis=1)
    padded = np.pad(inside, ((0, 0), (1, 1)))
    rows = np.arange(len(flux))
    return near.start + column, padded[rows, column] & padded[rows, column + 2]


def _between(wavelength: Array, flux: Array, low: float | Array, high: float | Array) -> tuple[slice, Array]:
    """The columns that any row has between two wavelengths, and among those (rows, columns) its own with flux."""
    low, high = (np.array(one, float).reshape(-1, 1) for one in (low, high))
    start = min(int(wavelength.searchsorted(np.fmin.reduce(low, axis=None, initial=np.inf))), len(wavelength) - 1)
    near = slice(start, max(int(wavelength.searchsorted(np.fmax.reduce(high, axis=None, initial=0))), start) + 1)
    return near, (wavelength[near] >= low) & (wavelength[near] <= high) & np.isfinite(flux[:, near])


def _trough(wavelength: Array, flux: Array, low: float | Array, high: float | Array) -> tuple[Array, Array]:
    """The wavelength of the minimum, between bins, and the flux there. NaN if it is at an end."""
    column, is_inside = _extreme(wavelength, flux, low, high, -1)
    column = column.clip(1, len(wavelength) - 2)
    left, lowest, right = (flux[np.arange(len(flux)), column + offset] for offset in (-1, 0, 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        vertex = column + 0.5 * (left - right) / (left - 2 * lowest + right)
    return np.where(is_inside, np.interp(vertex, np.arange(len(wavelength)), wavelength), np.nan), lowest


def _highest(wavelength: Array, flux: Array, low: float | Array, high: float | Array) -> Array:
    near, inside = _between(wavelength, flux, low, high)
    return np.asarray(np.where(inside, flux[:, near], 0).max(axis=1))


def rough_velocity(wavelength: Array, flux: Array, snr: Array | None = None) -> Array:
    """The velocity (km/s) of the Si II 6355 flux minimum in flux that is smoothed over about 210 Å.

    NaN where no such line absorbs between 5,000 and 21,000 km/s. The lower a row's `snr`, the deeper it must be.
    """
    low, high = blueshifted(STRONG, 21000), blueshifted(STRONG, 5000)
    if (window := (wavelength >= low) & (wavelength <= high)).sum() < 5:
        return np.full(len(flux), np.nan)
    minimum, lowest = _trough(wavelength, flux, low, high)
    sides = (_highest(wavelength, flux, *ends) for ends in ((minimum - 330, minimum), (minimum, minimum + 400)))
    # Smoothed noise alone leaves troughs about this deep.
    noise = 0 if snr is None else np.nan_to_num(0.5 / np.maximum(snr, 0.5))
    is_deep = lowest < (1 - _LEAST_DEPTH - noise) * np.minimum(*sides)
    is_young = _highest(wavelength, flux, 6450, 6620) <= _HIGHEST_RED_PEAK * _highest(wavelength, flux, 6250, 6400)
    return np.where(is_deep & is_young & np.isfinite(flux[:, window]).all(axis=1), velocity_of(minimum, STRONG), np.nan)


@dataclass
class Lines:
    """Velocities in km/s and pseudo-equivalent widths in Å, for each row; NaN where the line is not there."""

    strong_width: Array
    weak_velocity: Array
    weak_width: Array


def measure(wavelength: Array, binned: Array, snr: Array) -> Lines:
    """Both lines' widths and the weak one's velocity, from flux (rows, wavelengths) that is binned but not smoothed."""
    from scipy.ndimage import median_filter
    from scipy.signal import savgol_filter

    near = (wavelength > _SPAN[0]) & (wavelength < _SPAN[1])
    nothing = np.full(len(binned), np.nan)
    wavelength = wavelength[near]
    binned = binned[:, near].astype(float)
    if len(wavelength) < 2 or not 5 * (step := np.median(np.diff(wavelength))) <= _LIGHT < np.ptp(wavelength) / 2:
        return Lines(nothing, nothing, nothing)
    known = np.isfinite(binned)
    filled = np.where(
        known, binned, np.nanmean(np.where(known.sum(axis=1, keepdims=True) > 0, binned, 1), axis=1)[:, None]
    )
    # The median takes out the host's sodium and the sky's lines.
    filled = median_filter(filled, (1, int(_MEDIAN / step) | 1), mode="nearest")
    flux, heavy = (np.where(known, savgol_filter(filled, int(one / step) | 1, 2), np.nan) for one in (_LIGHT, _HEAVY))
    rough = blueshifted(STRONG, rough_velocity(wavelength, heavy, snr))
    strong = _trough(wavelength, flux, rough - 70, rough + 70)[0]
    # The weak line is no faster than the strong one by much, and may be far slower.
    expected = strong * WEAK / STRONG
    weak, lowest = _trough(wavelength, flux, expected - 45, np.minimum(expected + 110, 5860))
    centre = np.where(np.isnan(weak), expected, weak)
    blue, red = (centre - 200, centre - 30), (centre + 30, np.minimum(centre + 220, strong - 100))
    shoulder = np.minimum(_highest(wavelength, flux, *blue), _highest(wavelength, flux, *red))
    is_there = lowest < (1 - _LEAST_WEAK_DEPTH - np.nan_to_num(0.3 / np.maximum(snr, 0.5))) * shoulder
    return Lines(
        _width(wavelength, flux, binned, red, (strong + 80, np.minimum(strong + 400, 6500))),
        np.where(is_there, velocity_of(weak, WEAK), np.nan),
        _width(wavelength, flux, binned, blue, red),
    )


def _width(wavelength: Array, flux: Array, binned: Array, blue: tuple[Array, Array], red: tuple[Array, Array]) -> Array:
    """Under the straight line that touches the flux from above, once in each of two windows."""
    rows = np.arange(len(flux))
    tilt = np.zeros((len(flux), 1))
    for _ in range(3):
        start, end = (_extreme(wavelength, flux - tilt * wavelength, *window, 1)[0] for window in (blue, red))
        tilt = np.nan_to_num(
            (flux[rows, end] - flux[rows, start]) / np.maximum(wavelength[end] - wavelength[start], 1)
        )[:, None]
    continuum = flux[rows, start][:, None] + tilt * (wavelength - wavelength[start, None])
    inside = (wavelength > wavelength[start, None]) & (wavelength < wavelength[end, None])
    depths = np.where(inside, 1 - flux / np.where(continuum > 0, continuum, np.nan), 0)
    is_covered = (blue[0] >= wavelength[0]) & (red[1] <= wavelength[-1])
    is_covered &= ~(np.isnan(binned) & (wavelength >= blue[0][:, None]) & (wavelength <= red[1][:, None])).any(axis=1)
    return np.where(is_covered, depths @ np.gradient(wavelength), np.nan)


def branch_class(strong_width: Array, weak_width: Array) -> Array:
    """Core normal, broad line, cool or shallow silicon; '' without both widths."""
    known = np.isfinite(strong_width + weak_width)
    return np.select([~known, weak_width > 30, strong_width > 105, strong_width < 70], ["", "CL", "BL", "SS"], "CN")
