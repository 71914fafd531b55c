"""Numbers that a pipeline writes where it has no flux: 2dFGRS's -2.5e30, Starlink's -1.7e38, NumPy's 1e20, or -999."""

import numpy as np

from dracula.core.arrays import Array
from dracula.data.dates import is_sentinel

_HUGE = 1e19
# How many times any real flux of the spectrum a huge value must be, and a run of nines.
_HUGE_GAP = 1e9
_NINES_GAP = 3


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
