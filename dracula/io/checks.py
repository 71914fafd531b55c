"""The last check on every spectrum: that its wavelengths are wavelengths, and its flux is something else."""

from collections.abc import Sequence

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError

SHORTEST = 100.0
LONGEST = 1e7
"""The range, in Å, that a spectrum's median wavelength must lie in: from the extreme ultraviolet to 1 mm."""
_FEWEST = 10
"""Pixels below which no pattern can be told."""
_FEWEST_ORDERS = 4
_BY_NUMBER = "say which column is which, as in SPECTRA_COLUMNS = "


def _turns(values: Array) -> int:
    """Steps against the usual direction."""
    steps = values[1:] - values[:-1]
    return int(min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)))


def _is_even(values: Array) -> bool:
    """Whether values move one way, by steps that change slowly, as a spectrograph's wavelengths do."""
    steps = np.diff(values)
    if not (np.all(steps > 0) or np.all(steps < 0)):
        return False
    return bool(np.median(np.abs(np.diff(steps)) / np.abs(steps[1:])) < 0.2)


def looks_like_wavelength(values: Array) -> bool:
    """Whether a row or column with no name runs as wavelengths do, in any unit up to the metre."""
    values = values[np.isfinite(values) & (values != 0)]
    return len(values) >= _FEWEST and bool(values.min() > SHORTEST * 1e-10) and _is_even(values)


def holds_several(axis: Array) -> bool:
    """Whether the wavelengths run over one range more than once. Arms and orders overlap only in part."""
    axis = axis[np.isfinite(axis) & (axis > 0)]
    if len(axis) < 2 * _FEWEST or not 0 < _turns(axis) < len(axis) / _FEWEST:
        return False
    steps = np.diff(axis)
    onward = steps * np.sign(np.median(steps))
    if onward[onward > 0].sum() <= 1.7 * np.ptp(axis):
        return False
    return not are_orders(np.split(axis, np.flatnonzero(onward < 0) + 1))


def are_orders(axes: Sequence[Array]) -> bool:
    """Whether some runs of wavelengths are an echelle's orders: each overlaps its neighbours, and no two are alike."""
    axes = [known for axis in axes if len(known := axis[np.isfinite(axis) & (axis > 0)]) > 1]
    if len(axes) < _FEWEST_ORDERS:
        return False
    starts, ends = np.transpose(sorted((axis.min(), axis.max()) for axis in axes))
    advances = np.minimum(np.diff(starts), np.diff(ends)) > 0.1 * (ends - starts)[1:]
    return bool(advances.all() and ends[0] < starts[-1])


def check_columns(axis: Array, flux: Array) -> None:
    """Refuse columns that cannot be a spectrum's, whatever their units. `axis` is finite."""
    if len(axis) < _FEWEST:
        return
    steps = axis[1:] - axis[:-1]
    if steps.min() > 0:
        if axis[0] <= 1 and axis[-1] - axis[0] == len(axis) - 1 and steps.min() == 1:
            raise InputError(
                f"its wavelengths only count the pixels; if another column has them, {_BY_NUMBER}"
                "{'wavelength': 2, 'flux': 3}"
            )
    elif np.count_nonzero(steps) < len(axis) / _FEWEST:
        raise InputError(
            "its wavelengths hardly change from line to line; if it is a series of spectra, "
            f"{_BY_NUMBER}{{'phase': 1, 'wavelength': 2, 'flux': 3}}"
        )
    elif _turns(axis) and looks_like_wavelength(flux) and not _is_even(np.unique(axis)):
        raise InputError(f"the flux column looks like the wavelength; {_BY_NUMBER}{{'wavelength': 2, 'flux': 1}}")
    elif holds_several(axis) and not _only_copies(axis, flux):
        raise InputError(
            "its wavelengths run over one range more than once, so it holds several spectra; save each in a file "
            "of its own, or name the column that tells them apart, as in SPECTRA_COLUMNS = {'spectrum': 1}"
        )
    if _repeats(axis, flux):
        raise InputError(f"its flux merely repeats its wavelengths; {_BY_NUMBER}{{'wavelength': 1, 'flux': 3}}")


def _only_copies(axis: Array, flux: Array) -> bool:
    """Whether the same spectrum was written twice."""
    distinct = len(np.unique(np.column_stack((axis, np.nan_to_num(flux))), axis=0))
    return distinct == len(np.unique(axis)) and distinct < len(axis) / 1.7


def _repeats(axis: Array, flux: Array) -> bool:
    """As a bin's other edge does, or the same wavelengths in another frame, medium or unit."""
    sample = slice(None, None, max(len(axis) // 50, 1))
    known = np.isfinite(flux[sample])
    axis, flux = axis[sample][known], flux[sample][known]
    if len(flux) < _FEWEST or flux.min() <= 0 or axis.min() <= 0 or _turns(flux[np.argsort(axis)]):
        return False
    ratio = flux / axis
    middle, allowed = np.median(ratio), min(0.02, 0.1 * np.ptp(axis) / axis.max())
    is_near = 0.1 < middle < 10 or np.abs(np.log10(middle) - [-4, -3, -1, 1, 3, 4]).min() < 0.05
    return bool((is_near and np.ptp(ratio) < allowed * middle) or np.allclose(flux, np.log10(axis), rtol=1e-4))


def check_wavelengths(wavelength: Array, unit: str) -> None:
    """Refuse wavelengths (Å) that no spectrograph has."""
    ends = wavelength.min(), wavelength.max()
    if (ends[0] < SHORTEST or ends[1] > LONGEST) and not SHORTEST <= np.median(wavelength) <= LONGEST:
        raise InputError(
            f"read as {unit}, its wavelengths run from {ends[0]:.4g} to {ends[1]:.4g} Å, which no ultraviolet, optical "
            "or infrared spectrograph has; set SPECTRA_WAVELENGTH_UNIT, or SPECTRA_COLUMNS if another column has them"
        )
