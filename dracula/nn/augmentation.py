"""What another instrument, sky or night would have done to some spectra. Rows are (spectra, bins), in float32."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dracula.core.arrays import Array


def some(rng: np.random.Generator, count: int, share: float) -> Array:
    """(count, 1) True for a random `share` of the rows."""
    return np.asarray(rng.random((count, 1)) < share)


def across(n_bins: int) -> Array:
    """Each bin's place in the range, from −1 to 1."""
    return np.linspace(-1, 1, n_bins, dtype=np.float32)


def blurred(rows: Array, sigma: float) -> Array:
    """At a lower resolution, by a Gaussian of `sigma` bins. NaN stays NaN, and is left out."""
    known = np.isfinite(rows)
    smooth, cover = gaussian_filter1d(np.array([np.nan_to_num(rows), known], np.float32), sigma)
    return np.asarray(smooth / np.where(known, cover, np.nan))


def calibration_errors(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    sizes: dict[int, float],
    *,
    tilt: tuple[float, float],
    share: float,
) -> Array:
    """What dust and a poor flux calibration multiply a `share` of the rows by.

    Its logarithm is a slope and a bend, whose σ are the `tilt`, and waves, whose σ are the `sizes` by wavenumber.
    """
    places = across(shape[1])
    waves = np.array([places, places**2, *(np.sin(k * places + k) for k in sizes)])
    amounts = rng.normal(size=(shape[0], len(waves))) * [*tilt, *sizes.values()] * some(rng, shape[0], share)
    return np.asarray(np.exp(amounts.astype(np.float32) @ waves))


def noise_levels(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    exponents: tuple[float, float],
    *,
    share: float,
    rise: float,
    best_place: tuple[float, float],
) -> Array:
    """Each bin's σ, in a `share` of the rows: ten to a power between the `exponents`, and more at the range's ends.

    A spectrograph is most sensitive somewhere within `best_place`. `rise` is the mean growth of σ at the ends.
    """
    each = (shape[0], 1)
    ends = 1 + rng.exponential(rise, each) * (across(shape[1]) - rng.uniform(*best_place, each)) ** 2
    return np.asarray(some(rng, shape[0], share) * 10 ** rng.uniform(*exponents, each) * ends)
