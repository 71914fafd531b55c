"""How well a redshift is known, and whether several can be those of one object."""

import numpy as np

from dracula.core.arrays import Array

ROUNDING = 0.005
"""How far a redshift with two decimals may be off."""
_AGREEING_SIGMAS = 3.0
_PECULIAR_MOTION = 0.0005
"""In ln(1 + z): 150 km/s to each side, for a galaxy's rotation, the Earth's motion, and air against vacuum."""


def rounding_error(redshift: Array) -> Array:
    """The 1σ that rounding leaves in a redshift with only two decimals; 0 for any other."""
    return np.where((redshift.round(2) == redshift) & (redshift != 0), ROUNDING / np.sqrt(3), 0)


def allowed_ranges(redshift: Array, error: Array) -> tuple[Array, Array]:
    """The lowest and the highest redshift of an object that gave each measurement. NaN for an `error` counts as 0."""
    reach = _AGREEING_SIGMAS * np.nan_to_num(error) + _PECULIAR_MOTION * (1 + redshift)
    return redshift - reach, redshift + reach


def agreeing(redshift: Array, error: Array) -> Array:
    """True for the most measurements that can all be of one object. None of them may be NaN."""
    low, high = allowed_ranges(redshift, error)
    # How many of the ranges hold each one's lower end.
    counts = np.sort(low).searchsorted(low, "right") - np.sort(high).searchsorted(low)
    shared = low[counts.argmax()]
    return np.asarray((low <= shared) & (high >= shared))
