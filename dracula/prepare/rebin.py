"""Flux-conserving rebinning, with errors carried through."""

import numpy as np

from dracula.core.arrays import Array
from dracula.data.spectrum import SpectrumBlock


def bin_edges(centres: Array) -> Array:
    """The n + 1 edges halfway between n centres, and as far again at each end."""
    edges = np.empty(len(centres) + 1)
    edges[1:-1] = 0.5 * (centres[1:] + centres[:-1])
    edges[0], edges[-1] = 2 * centres[0] - edges[1], 2 * centres[-1] - edges[-2]
    return edges


def rebin(wavelength: Array, flux: Array, error: Array, edges: Array, most_lag: int = 0) -> SpectrumBlock:
    """Average pixels into the bins between `edges` (Å). NaN flux is left out; `error` is each pixel's 1σ.

    The covariance is kept for bins that are up to `most_lag` apart.
    """
    n_bins = len(edges) - 1
    pixel_edges = bin_edges(wavelength)
    # Cut the axis at both sets of edges: each piece lies in one pixel and one bin.
    cuts = np.concatenate((pixel_edges, edges))
    order = np.argsort(cuts, kind="stable")
    cuts = cuts[order]
    bins = np.cumsum(order[:-1] >= len(pixel_edges)) - 1
    pixels = np.arange(-1, len(bins) - 1) - bins
    inside = slice(
        max(np.searchsorted(bins, 0), np.searchsorted(pixels, 0)),
        min(np.searchsorted(bins, n_bins), np.searchsorted(pixels, len(flux))),
    )
    bins = bins[inside]
    pixels = pixels[inside]
    length = (cuts[1:] - cuts[:-1])[inside]
    values, noise = flux[pixels], error[pixels]
    if (bad := np.isnan(values)).any():
        length, values, noise = (np.where(bad, 0, array) for array in (length, values, noise))

    covered = np.bincount(bins, length, n_bins)
    share = length / np.maximum(covered, 1e-300)[bins]
    mean = np.where(covered > 0, np.bincount(bins, share * values, n_bins), np.nan)
    noise = share * noise
    covariance = [np.bincount(bins, noise * noise, n_bins)]
    for lag in range(1, most_lag + 1):
        if not len(shared := np.flatnonzero(pixels[lag:] == pixels[:-lag])):
            break
        covariance.append(np.bincount(bins[shared], noise[shared] * noise[shared + lag], n_bins))
    return SpectrumBlock(mean[None], covered[None] / (edges[1:] - edges[:-1]), np.array([covariance]))


def mark_holes(wavelength: Array, flux: Array, error: Array) -> tuple[Array, Array, Array]:
    """Put NaN pixels in each jump of the axis, so that the pixels beside it do not stretch across."""
    steps = wavelength[1:] - wavelength[:-1]
    if len(steps) < 7 or steps.max() < 4 * steps.min():
        return wavelength, flux, error
    # The usual step on the coarser side: a change of sampling is no hole.
    sides = np.sort(np.lib.stride_tricks.sliding_window_view(np.pad(steps, 3, "reflect"), 3), axis=1)[:, 1]
    usual = np.maximum(sides[:-4], sides[4:])
    holes = np.flatnonzero(steps > 4 * usual)
    places = np.repeat(holes + 1, 2)
    added = np.column_stack((wavelength[holes] + usual[holes], wavelength[holes + 1] - usual[holes])).ravel()
    return (
        np.insert(wavelength, places, added),
        np.insert(flux, places, np.nan),
        np.insert(error, places, np.nan),
    )
