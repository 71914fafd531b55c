"""Where the Earth's atmosphere emits and absorbs. Wavelengths are in Å, in the observer's frame."""

import numpy as np

from dracula.core.arrays import Array

BRIGHT_LINES = np.array([4359.0, 5462.0, 5578.0, 5891.0, 5897.0, 6301.0, 6365.0])
"""Mercury, oxygen and sodium."""
HYDROXYL_LINES = np.array([7276.0, 7341, 7750, 7794, 7914, 7993, 8345, 8399, 8430, 8827, 8886, 9376, 9440])
"""The strongest of the forest in the red."""
DEEP_BANDS = np.array([(6860.0, 6935.0), (7590.0, 7700.0), (9300.0, 9550.0)])
"""The start and end of oxygen's B and A bands, and of water's."""
# The centre, the σ and the usual depth of each band of oxygen or water.
_BANDS = ((6285, 12, 0.05), (6882, 18, 0.2), (7230, 55, 0.12), (7620, 27, 0.6), (8200, 65, 0.15), (9420, 130, 0.5))


def telluric_depth(wavelength: Array) -> Array:
    """The share of the light that is usually absorbed, at a low resolution."""
    centres, widths, depths = np.transpose(_BANDS)
    return np.asarray(np.exp(-0.5 * np.minimum(((wavelength[:, None] - centres) / widths) ** 2, 100)) @ depths)


def is_in_deep_band(wavelength: Array) -> Array:
    """True for each wavelength in one of the DEEP_BANDS. NaN is in none."""
    return np.asarray(DEEP_BANDS.ravel().searchsorted(wavelength) % 2 == 1)


_CORE_DEPTHS = np.array([*(telluric_depth(np.linspace(*band)).max() for band in DEEP_BANDS), 0])
"""Of each of the DEEP_BANDS, and 0 for what lies beyond the last."""


def deepest_absorption(wavelength: Array) -> Array:
    """Of any shape: the usual depth at the core of the one of the DEEP_BANDS that each lies in; otherwise 0."""
    return np.asarray(_CORE_DEPTHS[DEEP_BANDS[:, 1].searchsorted(wavelength)] * is_in_deep_band(wavelength))
