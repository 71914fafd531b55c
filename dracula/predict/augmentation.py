"""Binned rows as another instrument might have seen them; and simulated rows of what is none of them."""

import numpy as np

from dracula.core.arrays import Array
from dracula.nn.augmentation import across, blurred, calibration_errors, noise_levels, some
from dracula.predict.parameters import LEAST_COVERAGE
from dracula.prepare.continuum import running_mean

_WAVES = {5: 0.05, 9: 0.04, 14: 0.03}
_POPULATIONS = 0.3
"""Their share of the out-of-distribution examples."""


def shifted(rows: Array, bins: Array) -> Array:
    """Each row moved by its own number of `bins`, (rows, 1). Its ends are held."""
    places = (np.arange(rows.shape[1]) - bins).clip(0, rows.shape[1] - 1)
    lower = np.minimum(places.astype(int), rows.shape[1] - 2)
    left, right = (np.take_along_axis(rows, lower + side, axis=1) for side in (0, 1))
    return np.asarray(left + (places - lower) * (right - left), np.float32)


def _blurred(rng: np.random.Generator, rows: Array, share: float, widths: tuple[float, ...]) -> None:
    choices = np.where(rng.random(len(rows)) < share, rng.integers(len(widths), size=len(rows)), -1)
    for choice, width in enumerate(widths):
        rows[choices == choice] = blurred(rows[choices == choice], width)


def altered(rng: np.random.Generator, binned: Array, is_flux: bool) -> Array:
    """With another radial velocity, resolution, continuum and reddening, noise and coverage."""
    count, length = binned.shape
    places, pace = across(length), length / 1200
    rows = shifted(binned, rng.laplace(0, 0.35, (count, 1)) * some(rng, count, 0.7))
    _blurred(rng, rows, 0.4, tuple(max(pace, 0.5) * width for width in (0.5, 0.7, 1.0, 1.5, 2.5)))
    if is_flux:
        rows *= calibration_errors(rng, rows.shape, _WAVES, tilt=(0.35, 0.2), share=0.7)
        rows /= np.nanmean(np.abs(rows), axis=1, keepdims=True) + 1e-20
    sizes = noise_levels(rng, rows.shape, (-2.3, -1.0), share=0.6, rise=0.8, best_place=(-0.2, 0.4))
    rows += sizes.astype(np.float32) * rng.standard_normal(rows.shape, np.float32)
    lost = (1 - LEAST_COVERAGE) * rng.random((count, 1)) * some(rng, count, 0.45)
    first = lost * rng.beta(0.3, 0.9, (count, 1))
    hole = np.abs(places - rng.uniform(-1, 1, (count, 1))) < rng.exponential(0.02, (count, 1)) * some(rng, count, 0.15)
    cut = (places < 2 * first - 1) | (places > 1 - 2 * (lost - first)) | hole
    cut &= (np.isfinite(rows) & ~cut).mean(axis=1, keepdims=True) > 0.6 * LEAST_COVERAGE
    return np.where(cut, np.float32(np.nan), rows)


def _peaks(rng: np.random.Generator, shape: tuple[int, ...], widths: Array, heights: Array) -> Array:
    """Gaussian lines at random places. `widths` are (rows, 1), in bins; `heights` are (lines, rows, 1)."""
    offsets = np.arange(shape[1]) - rng.uniform(0, shape[1], heights.shape)
    return np.asarray((heights * np.exp(-0.5 * (offsets / widths) ** 2)).sum(axis=0))


def _populations(rng: np.random.Generator, rows: Array) -> Array:
    """Galaxies in the rest frame: a red row with some of one of the reddest and of any other, and often weak lines."""
    count, length = rows.shape
    reddest_first = rows[np.argsort(-rows[:, length // 2 :].mean(axis=1))]
    red, reddest = reddest_first[(rng.random((2, count)) ** [[1], [2]] * [[0.4], [0.05]] * count).astype(int)]
    blend = red + rng.uniform(0.1, 0.6, (count, 1)) * reddest + rng.uniform(0, 0.7, (count, 1)) * rows
    _blurred(rng, blend, 1, (0.6, 0.9, 1.3))
    heights = 10 ** rng.uniform(-0.8, 0, (3, count, 1)) * (rng.random((3, count, 1)) < 0.5)
    lines = _peaks(rng, rows.shape, length * 10 ** rng.uniform(-3.1, -2.7, (count, 1)), heights)
    return np.asarray(blend + running_mean(blend, length / 5) * lines)


def foreign(rng: np.random.Generator, binned: Array, is_flux: bool) -> Array:
    """Made from the rows: blended, far redshifted, mirrored, with lines that they lack, or with none at all."""
    (count, length), kinds = binned.shape, rng.integers(7, size=(len(binned), 1))
    rows = np.where(np.isfinite(binned), binned, np.nanmean(binned, axis=1, keepdims=True))
    continuum = running_mean(rows, length / 5) if is_flux else 0 * rows
    # A galaxy is many stars.
    mixed = (rows + rng.random((count, 1)) * rng.permutation(rows) + rng.random((count, 1)) * rng.permutation(rows)) / 2
    far = shifted(mixed, length * 10 ** rng.uniform(-2.05 if is_flux else -1.3, -0.4, (count, 1)))
    broad = rng.standard_normal(rows.shape, np.float32)
    _blurred(rng, broad, 1, tuple(length / width for width in (250, 120, 70, 40)))
    broad *= rng.uniform(0.1, 0.45, (count, 1)) / broad.std(axis=1, keepdims=True)
    widths = length * 10 ** rng.uniform(-3.1, -1.8, (count, 1))
    peaks = _peaks(rng, rows.shape, widths, 10 ** rng.uniform(-0.6, 0.6, (5, count, 1)))
    level = continuum if is_flux else 1
    made = [
        far,
        far + level * peaks * (widths < length / 300),
        rows[:, ::-1] if not is_flux else continuum * (rows / np.maximum(continuum, 0.03))[:, ::-1],
        continuum + level * broad + 0.3 * rng.random((count, 1)) * (rows - continuum),
        continuum + level * peaks,
        continuum * some(rng, count, 0.8) + 10 ** rng.uniform(-2, 0, (count, 1)) * rng.standard_normal(rows.shape),
        far + level * broad,
    ]
    chosen = np.choose(kinds, made)
    if is_flux:
        chosen = np.where(some(rng, count, _POPULATIONS), _populations(rng, rows), chosen)
    else:  # There another object's lines may be far weaker, over any slope.
        slope = rng.normal(0, 0.06, (count, 1)) + rng.normal(0, 0.08, (count, 1)) * np.linspace(-1, 1, length)
        chosen = chosen * 10 ** rng.uniform(-1.2, 0.1, (count, 1)) + slope
    return altered(rng, chosen.astype(np.float32), is_flux)
