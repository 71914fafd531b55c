"""What is done to a block of rebinned spectra together: narrow lines, smoothing, the transform, and their errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dracula.core.arrays import Array, median_of_known, runs
from dracula.core.errors import InputError
from dracula.data.spectrum import Spectrum, SpectrumBlock
from dracula.prepare.continuum import continuum_of
from dracula.prepare.narrow_lines import in_own_lines, may_have_lines, without_narrow_lines
from dracula.prepare.one_spectrum import LEAST_BIN_COVERAGE, Incomplete, Rebinned, Stretches, note_of_places, rebinned
from dracula.prepare.recipe import Recipe
from dracula.prepare.smoothing import Band, may_ring, savitzky_golay, without_ringing
from dracula.prepare.transforms import WITHOUT_CONTINUUM, asinh_compressed

_LINE_ERROR = 0.03
"""The σ of a bin under a narrow line that was bridged, as a share of the median flux."""


@dataclass
class Prepared:
    """A spectrum on the recipe's grid. NaN marks what a partial spectrum does not cover."""

    row: Array
    error: Array
    """1σ of `row`."""
    flux: Array
    """Smoothed, over its median."""
    binned: Array
    """Not smoothed, on the same scale, with its narrow lines, and with NaN where it was bridged."""
    snr: float
    """Median signal to noise of the file's own pixels within the range."""
    bridged: float
    """How much of the range was filled in, in Å."""
    notes: list[str]
    """The spikes and lines that were found."""


def prepare(spectrum: Spectrum, recipe: Recipe) -> Prepared:
    """A block of one. InputError says why the spectrum cannot be used."""
    (result,) = prepare_block([spectrum], recipe)
    if isinstance(result, InputError):
        raise result
    return result


def prepare_block(spectra: Sequence[Spectrum | InputError], recipe: Recipe) -> list[Prepared | InputError]:
    """Each spectrum's row, or why it has none. A row does not depend on the spectra beside it."""
    each: list[Rebinned | InputError] = []
    for spectrum in spectra:
        try:
            each.append(spectrum if isinstance(spectrum, InputError) else rebinned(spectrum, recipe))
        except InputError as error:
            each.append(error)
    kept = [one for one in each if isinstance(one, Rebinned)]
    with np.errstate(invalid="ignore", divide="ignore"):  # Only the rows that are then rejected would warn.
        rows = iter(_rows(kept, recipe) if kept else ())
    return [one if isinstance(one, InputError) else next(rows) for one in each]


def _rows(spectra: list[Rebinned], recipe: Recipe) -> list[Prepared | InputError]:
    block = SpectrumBlock.stacked([one.block for one in spectra])
    inside = slice(recipe.margin, recipe.margin + len(recipe.centres))
    is_missing = block.coverage[:, inside] < LEAST_BIN_COVERAGE
    binned = np.where(is_missing, np.nan, block.flux[:, inside])
    lines = _take_out_lines(block, spectra, recipe)
    smooth, variance, covariance = _smoothed(block, [one.stretches for one in spectra], recipe)
    if recipe.narrow_lines == "keep":
        smooth += lines[:, inside]
    elif recipe.narrow_lines == "host":
        smooth += lines[:, inside] * in_own_lines(recipe.centres, block.flux[:, inside])
    is_beyond_data = np.isnan(smooth)
    is_negative = (smooth <= 0) & (recipe.transform == "log_derivative")
    smooth[is_negative] = np.nan
    medians = median_of_known(smooth, axis=1)[:, None]
    if recipe.transform == "log_derivative":
        rows = np.diff(np.log(smooth))
        relative = variance / smooth**2
        rows[_near_an_end(is_beyond_data, recipe.smooth_bins // 2)] = np.nan
        variance = np.abs(relative[:, 1:] + relative[:, :-1] - 2 * covariance / (smooth[:, 1:] * smooth[:, :-1]))
    else:
        zero, unit = _zero_and_unit(smooth, medians, np.array([[one.level] for one in spectra]), recipe)
        rows, variance = (smooth - zero) / unit, variance / unit**2
    rows, errors = asinh_compressed(rows, np.where(np.isnan(rows), np.nan, np.sqrt(variance)), recipe.transform)
    bridged = (np.diff(recipe.padded_edges)[inside] * (is_missing & ~np.isnan(smooth))).sum(axis=1)
    refusals = _refusals(smooth, is_negative, medians[:, 0], recipe)
    levels = np.where(medians > 0, medians, 1)
    results = zip(rows, errors, smooth / levels, binned / levels, spectra, bridged.tolist(), strict=True)
    return [
        refusals.get(place) or Prepared(row, error, flux, observed, one.snr, filled, one.notes)
        for place, (row, error, flux, observed, one, filled) in enumerate(results)
    ]


def _take_out_lines(block: SpectrumBlock, spectra: list[Rebinned], recipe: Recipe) -> Array:
    """Bridge the narrow lines in place, and note them. Gives the flux (spectra, bins) that was taken out."""
    if not recipe.finds_lines:
        return np.zeros_like(block.flux)
    before = block.flux.copy()
    sigma = np.sqrt(block.variance)
    bins = np.arange(block.flux.shape[1])
    fates = {"remove": "bridged", "host": "bridged unless they have wings", "keep": "left unsmoothed"}
    what = f"narrow lines {fates[recipe.narrow_lines]}"
    for row in np.flatnonzero(may_have_lines(block.flux, sigma, recipe.smooth_bins)):
        flux = block.flux[row]
        covariance = block.covariance[row]
        in_line = np.zeros(len(bins), bool)
        for part in (slice(*ends) for ends in spectra[row].stretches):
            flux[part], in_line[part] = without_narrow_lines(flux[part], sigma[row, part], recipe.smooth_bins)
        if not in_line.any():
            continue
        # The line's own noise went with it.
        covariance[0, in_line] = _LINE_ERROR**2 + np.interp(bins[in_line], bins[~in_line], covariance[0, ~in_line])
        for lag in range(1, len(covariance)):
            covariance[lag, in_line] = covariance[lag, :-lag][in_line[lag:]] = 0
        peaks = [start + int(np.abs(before[row] - flux)[start:end].argmax()) for start, end in runs(in_line)]
        spectra[row].notes += note_of_places(what, recipe.padded_centres[peaks])
    return np.asarray(before - block.flux)


def _smoothed(block: SpectrumBlock, stretches: list[Stretches], recipe: Recipe) -> tuple[Array, Array, Array]:
    """The flux (spectra, bins in the range), its variance, and for a derivative each bin's covariance with the next."""
    n_bins = len(recipe.centres)
    margin = recipe.margin
    smooth, variance = np.empty((2, len(stretches), n_bins))
    covariance = np.empty((len(stretches), n_bins - 1))

    def apply(band: Band, rows: list[int]) -> None:
        smooth[rows], variance[rows] = band(block.flux[rows]), band.covariance(block.covariance[rows], apart=0)
        if recipe.transform == "log_derivative":
            covariance[rows] = band.covariance(block.covariance[rows], apart=1)

    # Spectra that cover the same bins share a filter, but for the few on which it would ring.
    for own in dict.fromkeys(stretches):
        rows = [row for row, other in enumerate(stretches) if other == own]
        apply(band := savitzky_golay(recipe.smooth_bins, margin, n_bins, own), rows)
        suspects = recipe.finds_lines & may_ring(smooth[rows], block.flux[rows, margin : margin + n_bins])
        for row in compress(rows, suspects):
            if (eased := without_ringing(band, margin, block.flux[row], smooth[row])) is not band:
                apply(eased, [row])
    return smooth, variance, covariance


def _near_an_end(is_beyond_data: Array, reach: int) -> Array:
    """(spectra, bins − 1) The differences within `reach` bins of where a partial spectrum's data end.

    The filter sees data on one side only there, and its slope may be wrong by more than the deepest line's.
    """
    if not is_beyond_data.any():
        return np.zeros_like(is_beyond_data[:, 1:])
    padded = np.pad(is_beyond_data, ((0, 0), (reach, reach)))
    return np.asarray(sliding_window_view(padded, 2 * reach + 2, axis=1).any(axis=2))


def _zero_and_unit(smooth: Array, medians: Array, levels: Array, recipe: Recipe) -> tuple[Array | float, Array]:
    """What the transform takes from the flux, and what it then divides by."""
    if recipe.transform == "none":
        return 0, 1 / levels
    if recipe.transform == "minmax":
        lowest = np.fmin.reduce(smooth, axis=1, keepdims=True)
        return lowest, np.fmax.reduce(smooth, axis=1, keepdims=True) - lowest
    return 0, continuum_of(smooth, recipe.continuum_bins) if recipe.transform in WITHOUT_CONTINUUM else medians


def _refusals(smooth: Array, is_negative: Array, medians: Array, recipe: Recipe) -> dict[int, InputError]:
    """Why some rows cannot be used, by their places. Of several reasons, the last one here is given."""
    found: dict[Any, InputError] = {}
    if recipe.transform == "minmax":
        is_constant = np.fmax.reduce(smooth, axis=1) - np.fmin.reduce(smooth, axis=1) <= 1e-9
        for row in np.flatnonzero(is_constant):
            found[row] = InputError("flux is constant: it has no minimum and maximum to scale by")
    elif recipe.transform not in {"none", "log_derivative"}:
        for row in np.flatnonzero(medians <= 0):
            found[row] = InputError("flux not positive: its median over the range is zero or less")
    shares = (~np.isnan(smooth)).mean(axis=1)
    for row in np.flatnonzero(shares < (recipe.min_coverage if recipe.keep_partial else 1)):
        found[row] = Incomplete(f"range not covered: only {shares[row]:.0%} of it is usable")
    for row in np.flatnonzero(is_negative.any(axis=1) & (not recipe.keep_partial)):
        found[row] = InputError(f"flux not positive after smoothing: at {recipe.centres[is_negative[row]][0]:.0f} Å")
    return found


def outcome(spectrum: Spectrum, recipe: Recipe) -> str:
    """Whether a spectrum would be kept, in words."""
    try:
        prepare(spectrum, recipe)
    except InputError as error:
        return f"would be rejected: {error}"
    return "would be kept"
