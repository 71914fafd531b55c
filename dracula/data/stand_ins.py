"""Numbers that a table holds in place of a blank, such as -999 and 99.99."""

import re

import numpy as np

from dracula.core.arrays import MISSING, Array

_NINES = re.compile(r"-?(9{2,}\.(9+|0)|9\.9{2,})")
_GAP = 3
"""How many times the size of any real value a stand-in must be, where its sign does not give it away."""


def stand_ins(values: Array) -> Array:
    """Which values of a column are no measurements. A run of nines is one only if it lies apart from the others.

    So 9999 may be a temperature, and -99 a radial velocity.
    """
    large = np.unique(values[np.isfinite(values) & (np.abs(values) > 9.9)])
    # Only a value that is just under a power of ten needs to be spelt out.
    large = large[10 ** np.ceil(np.log10(np.abs(large))) - np.abs(large) <= 1]
    nines = np.array([value for value in large.tolist() if _NINES.fullmatch(repr(value))])
    others = values[np.isfinite(values) & ~np.isin(values, nines)]
    if not len(others):
        return np.isin(values, nines[nines < 0])
    is_apart = (np.abs(nines) > _GAP * np.abs(others).max()) | ((nines < 0) & (others.min() >= 0)) | (nines <= MISSING)
    return np.isin(values, nines[is_apart])
