"""The mean of spectra that differ in scale, in noise and in the wavelengths that they cover."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, median_of_known
from dracula.prepare.continuum import level_of, running_mean

FEWEST_SPECTRA = 3
"""A bin that fewer cover is blank, unless the whole group is as small. One spectrum's end would pass for a line."""
_NOISIEST_LONE_BIN = 4.0
"""In a small group, such a bin is still blank if its error is over this many times the usual one."""
_MOST_ITERATIONS = 300
_SETTLED = 1e-4
"""The change in any spectrum's scale, as a share of it, at which the iterations stop."""
_CLIPPED_SIGMAS = 5.0
_SCATTER_BINS = 5
"""The scatter between spectra is averaged over this many bins, since a few spectra give it poorly in one."""


@dataclass
class Composite:
    """A group's mean spectrum over its median. Each array is (wavelengths,), with NaN where too few spectra reach."""

    flux: Array
    error: Array
    """The 1σ of the mean, from the spectra's noise and their scatter about it."""
    spread: Array
    """The 1σ scatter of the spectra themselves."""
    count: Array
    """How many spectra have a value in each bin."""


@dataclass
class Stack:
    """Spectra (spectra, wavelengths) that are to be averaged, in whatever groups."""

    flux: Array
    """NaN where a spectrum has no value."""
    errors: Array
    shares: Array
    """(spectra,) What each counts for, so that an object with many spectra counts once."""
    is_flux: bool = True
    """False for rows that have no free scale, which are averaged as they are."""

    def composite(self, members: Array) -> Composite:
        """Of the spectra that are True. docs/methods.md gives the method."""
        return _composite(self.flux[members], self.errors[members], self.shares[members], free_scale=self.is_flux)


def joined_by_scales(values: Array, weights: Array) -> tuple[Array, Array]:
    """The mean (columns,) and each row's scale (rows,), whose products fit `values` best by weighted least squares.

    Both arguments are (rows, columns), and 0 where a value is missing. The median scale is 1.
    """
    weighted, scales = weights * values, np.ones(len(values), values.dtype)
    for _ in range(_MOST_ITERATIONS):
        mean = scales @ weighted / np.maximum(scales**2 @ weights, 1e-30)
        before, scales = scales, (weighted @ mean / np.maximum(weights @ mean**2, 1e-30)).clip(1e-3, 1e3)
        scales /= np.median(scales)
        if np.abs(scales / before - 1).max() < _SETTLED:
            break
    return scales @ weighted / np.maximum(scales**2 @ weights, 1e-30), scales


def _composite(flux: Array, errors: Array, shares: Array, *, free_scale: bool) -> Composite:
    known = np.isfinite(flux) & np.isfinite(errors)
    count = known.sum(axis=0)
    values, noise = np.where(known, flux, np.nan).clip(-1e15, 1e15), np.where(known, errors, 0).clip(0, 1e15)
    if free_scale:
        level = level_of(values)
        values, noise = values / level, noise / level
        # Each spectrum counts alike here, but for its noise: no scatter is known yet.
        first_weights = known * shares[:, None] / (noise**2 + 0.1**2 * np.maximum(np.nan_to_num(values), 1) ** 2)
        scales = joined_by_scales(np.nan_to_num(values), first_weights)[1][:, None]
        values, noise = values / scales, noise / scales
    # Once a spectrum's noise is under the scatter between objects, more signal earns it no more weight.
    centre = median_of_known(values, axis=0)
    robust = (1.4826 * median_of_known(np.abs(values - centre), axis=0)) ** 2
    robust = running_mean(robust[None], _SCATTER_BINS)[0].clip(0)
    weights = known * shares[:, None] / (noise**2 + robust + 1e-12 * np.nanmean(centre**2) + 1e-300)
    values = _without_lone_extremes(values, np.sqrt(noise**2 + robust))
    with np.errstate(invalid="ignore", divide="ignore"):
        weights = weights / weights.sum(axis=0)
        mean = np.nansum(weights * values, axis=0)
        squares = np.nan_to_num(values - mean) ** 2
        concentration = (weights**2).sum(axis=0)
        from_scatter = (weights**2 * squares).sum(axis=0) / np.maximum(1 - concentration, 1e-9)
        error = np.sqrt(np.maximum(from_scatter, (weights**2 * noise**2).sum(axis=0)))
    is_shown = count >= (FEWEST_SPECTRA if len(flux) > 2 * FEWEST_SPECTRA else 1)
    if is_shown.any():
        is_shown &= (count >= min(FEWEST_SPECTRA, len(flux))) | (
            error <= _NOISIEST_LONE_BIN * np.median(error[is_shown])
        )
    unit = level_of(mean[None, is_shown]).item() if free_scale and is_shown.any() else 1
    spread = np.sqrt((weights * squares).sum(axis=0))
    mean, error, spread = np.where(is_shown, [mean, error, spread], np.nan) / unit
    return Composite(mean, error, spread, count)


def _without_lone_extremes(values: Array, sigma: Array) -> Array:
    """Values, cut off where they lie far beyond all but a twentieth of the others in their bin.

    Emission lines differ widely between objects, so a cut around the median would weaken them.
    """
    ranked, count = np.sort(values, axis=0), np.isfinite(values).sum(axis=0)
    outer = np.where(count >= FEWEST_SPECTRA, np.ceil(count / 20), 0).astype(int)
    low, high = (np.take_along_axis(ranked, place[None], 0) for place in (outer, np.maximum(count - 1 - outer, 0)))
    room = _CLIPPED_SIGMAS * np.maximum(sigma, high - low)
    return np.asarray(values.clip(low - room, high + room))
