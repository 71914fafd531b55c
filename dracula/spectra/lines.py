"""The main lines of type Ia supernovae, and the velocity of Si II 6355."""

import numpy as np

from dracula.core.arrays import Array
from dracula.spectra.units import LIGHT_SPEED

SUPERNOVA_LINES = {
    "Ca II": 3945.0,
    "Mg II": 4481.0,
    "Fe II": 5084.0,
    "S II": 5550.0,
    "Si II 5972": 5972.0,
    "Si II 6355": 6355.0,
    "O I": 7774.0,
}
"""Rest wavelengths in Å; blends are given by their mean."""
TYPICAL_VELOCITY = 11000.0
"""km/s, of the absorption near maximum light."""


def blueshifted(rest: float | Array, velocity: float | Array) -> Array:
    """Where a line absorbs (Å) in gas that approaches at `velocity` km/s."""
    beta = np.asarray(velocity) / LIGHT_SPEED
    return np.asarray(rest * np.sqrt((1 - beta) / (1 + beta)))


def silicon_velocity(wavelength: Array, flux: Array) -> Array:
    """The velocity (km/s) of the Si II 6355 flux minimum in each row of smoothed rest-frame flux.

    NaN where there is no minimum between 5,000 and 21,000 km/s.
    """
    rest = SUPERNOVA_LINES["Si II 6355"]
    window = (wavelength >= blueshifted(rest, 21000)) & (wavelength <= blueshifted(rest, 5000))
    if window.sum() < 5:
        return np.full(len(flux), np.nan)
    centres, trough = wavelength[window], flux[:, window]
    lowest = np.nan_to_num(trough, nan=-np.inf).argmin(axis=1)
    inner = np.clip(lowest, 1, len(centres) - 2)
    left, low, right = (trough[np.arange(len(flux)), inner + offset] for offset in (-1, 0, 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        vertex = inner + 0.5 * (left - right) / (left - 2 * low + right)
    ratio = (np.interp(vertex, np.arange(len(centres)), centres) / rest) ** 2
    return np.where(inner == lowest, LIGHT_SPEED * (1 - ratio) / (1 + ratio), np.nan)
