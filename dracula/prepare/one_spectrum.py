"""One spectrum to one row of the matrix."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, runs
from dracula.core.errors import InputError
from dracula.data.noise import local_scatter, middle, scatter
from dracula.data.spectrum import Spectrum
from dracula.prepare.corrections import correct
from dracula.prepare.narrow_lines import without_narrow_lines
from dracula.prepare.rebin import Binned, mark_holes, rebin
from dracula.prepare.recipe import Recipe, Window
from dracula.prepare.smoothing import savitzky_golay, without_ringing
from dracula.prepare.spikes import find_spikes
from dracula.prepare.transforms import WITHOUT_CONTINUUM, asinh_compressed, continuum_of

# A bridged bin is a guess; these are its σ in a hole and under a narrow line, as fractions of the median flux.
_BRIDGE_ERROR = 0.1
_LINE_ERROR = 0.03
_ANCHOR_WIDTH = 15.0
_PLACES_NOTED = 8
_LEAST_COVERAGE = 0.25


class Incomplete(InputError):
    """A spectrum lacks some of the range."""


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
    """Correct, rebin, bridge, smooth and transform a spectrum. InputError says why one cannot be used."""
    wavelength, flux, error, windows = correct(spectrum, recipe)
    wavelength, flux, error = _cut_to_range(wavelength, flux, error, recipe, windows)
    good = ~np.isnan(flux)
    level = middle(np.abs(flux[good])) or float(np.abs(flux[good]).max())
    if not level:
        raise InputError("flux not positive: it is zero throughout the range")
    flux = flux / level
    sigma = _noise(wavelength, flux, None if error is None else error / level, good, recipe)
    snr = middle(flux[good] / np.maximum(sigma[good], 1e-6))
    notes = []
    if recipe.mask_spikes:
        stretch = None if recipe.removes_lines else _stretch_of_grid(spectrum, recipe)
        found = find_spikes(wavelength[good], flux[good], sigma[good], stretch)
        spikes = np.flatnonzero(good)[found]
        flux[spikes] = np.nan
        notes += _note("cosmic-ray spikes masked", wavelength[spikes])

    binned = rebin(*mark_holes(wavelength, flux, sigma), recipe.padded_edges)
    np.maximum(binned.covariance[0], max(recipe.error_floor, 1e-6) ** 2, out=binned.covariance[0])
    inside = slice(recipe.margin, recipe.margin + len(recipe.centres))
    observed = np.where(binned.coverage < _LEAST_COVERAGE, np.nan, binned.flux)[inside]
    stretches = _bridge(binned, recipe, windows)
    band, lines = savitzky_golay(recipe.smooth_bins, recipe.margin, len(recipe.centres), stretches), None
    if recipe.smooth_bins > 1 and recipe.narrow_lines != "smooth":
        lines, peaks = _take_out_lines(binned, stretches, recipe)
        band = without_ringing(band, recipe.margin, binned.flux)
        done = "bridged" if recipe.removes_lines else "left unsmoothed"
        notes += _note(f"narrow lines {done}", recipe.padded_centres[peaks])
    smooth = band(binned.flux)
    if lines is not None and recipe.narrow_lines == "keep":
        smooth += lines[inside]
    if recipe.transform == "log_derivative" and (negative := smooth <= 0).any():
        if not recipe.keep_partial:
            raise InputError(f"flux not positive after smoothing: at {recipe.centres[negative][0]:.0f} Å")
        smooth[negative] = np.nan
    known = smooth[~np.isnan(smooth)]
    if len(known) < len(smooth) * (recipe.min_coverage if recipe.keep_partial else 1):
        raise Incomplete(f"range not covered: only {len(known) / len(smooth):.0%} of it is usable")
    median = 0.5 * (middle(known) - middle(-known))

    if recipe.transform == "log_derivative":
        logarithm = np.log(smooth)
        row = logarithm[1:] - logarithm[:-1]
        variance = band.log_difference_variance(smooth, binned.covariance)
    else:
        zero, unit = _zero_and_unit(smooth, known, median, level, recipe)
        row, variance = (smooth - zero) / unit, band.covariance_with(band, binned.covariance) / unit**2
    row, error = asinh_compressed(row, np.where(np.isnan(row), np.nan, np.sqrt(variance)), recipe.transform)
    filled = np.flatnonzero((binned.coverage[inside] < _LEAST_COVERAGE) & ~np.isnan(smooth)) + recipe.margin
    bridged = (recipe.padded_edges[filled + 1] - recipe.padded_edges[filled]).sum()
    level = median if median > 0 else 1
    return Prepared(row, error, smooth / level, observed / level, snr, float(bridged), notes)


def outcome(spectrum: Spectrum, recipe: Recipe) -> str:
    """Whether a spectrum would be kept, in words."""
    try:
        prepare(spectrum, recipe)
    except InputError as error:
        return f"would be rejected: {error}"
    return "would be kept"


def _stretch_of_grid(spectrum: Spectrum, recipe: Recipe) -> float:
    """Wavelengths on the grid over those at rest: 1 + z where the redshift is known and not removed."""
    redshift = spectrum.meta.get("redshift")
    at_rest = recipe.deredshift or spectrum.meta.get("rest_frame")
    return 1.0 if at_rest or redshift is None or np.isnan(redshift) else float(1 + redshift)


def _note(what: str, wavelengths: Array) -> list[str]:
    if not len(wavelengths):
        return []
    places = list(dict.fromkeys(f"{value:.0f}" for value in wavelengths))
    more = f" and {len(places) - _PLACES_NOTED} more" if len(places) > _PLACES_NOTED else ""
    return [f"{what} (at {', '.join(places[:_PLACES_NOTED])} Å{more})"]


def _take_out_lines(binned: Binned, stretches: tuple[tuple[int, int], ...], recipe: Recipe) -> tuple[Array, list[int]]:
    """Bridge the narrow lines, in place. Gives the flux that was taken from each bin, and each line's highest bin."""
    lines, variance = binned.flux.copy(), binned.covariance[0]
    in_line = np.zeros(len(lines), bool)
    for start, end in stretches:
        part = slice(start, end)
        binned.flux[part], in_line[part] = without_narrow_lines(
            binned.flux[part], np.sqrt(variance[part]), recipe.smooth_bins
        )
    lines -= binned.flux
    if not in_line.any():
        return lines, []
    # The line's own noise went with it.
    bins = np.arange(len(lines))
    variance[in_line] = _LINE_ERROR**2 + np.interp(bins[in_line], bins[~in_line], variance[~in_line])
    for lag, covariance in enumerate(binned.covariance[1:], 1):
        covariance[in_line | np.roll(in_line, -lag)] = 0
    return lines, [start + int(np.abs(lines[start:end]).argmax()) for start, end in runs(in_line)]


def _cut_to_range(
    wavelength: Array, flux: Array, error: Array | None, recipe: Recipe, windows: list[Window]
) -> tuple[Array, Array, Array | None]:
    """The pixels that touch the bins, once it is known that they reach far enough."""
    reached = ~np.isnan(flux)
    for window in windows:
        reached |= (wavelength >= window[0]) & (wavelength <= window[1])
    if not reached.any():
        raise InputError("every pixel is masked")
    low, high = recipe.centres[0], recipe.centres[-1]
    start, end = wavelength[reached.argmax()], wavelength[-1 - reached[::-1].argmax()]
    first, last = np.searchsorted(wavelength, recipe.padded_edges[[0, -1]])
    near = slice(max(first - 2, 0), last + 2)
    short = max(start - low, high - end) > recipe.max_edge + 1e-6 * high
    if (short and not recipe.keep_partial) or np.count_nonzero(~np.isnan(flux[first:last])) < 2:
        raise Incomplete(f"range not covered: the data span {start:.0f}–{end:.0f} Å, not {low:.0f}–{high:.0f} Å")
    return wavelength[near], flux[near], None if error is None else error[near]


def _noise(wavelength: Array, flux: Array, error: Array | None, good: Array, recipe: Recipe) -> Array:
    """Each pixel's σ: the file's where it has one that the scatter bears out, otherwise from the scatter."""
    if error is not None and not np.isnan(stated := error[good]).any() and 3 * middle(stated) > scatter(flux[good]):
        return error
    bin_width = (recipe.centres[-1] - recipe.centres[0]) / (len(recipe.centres) - 1)
    estimate = np.full(len(flux), np.nan)
    estimate[good] = local_scatter(wavelength[good], flux[good], bin_width)
    return estimate if error is None else np.fmax(error, estimate)


def _bridge(binned: Binned, recipe: Recipe, windows: list[Window]) -> tuple[tuple[int, int], ...]:
    """Fill the holes that may be filled, in place, and give the stretches of bins that can be smoothed."""
    centres, edges, n_bins = recipe.padded_centres, recipe.padded_edges, len(binned.flux)
    missing = binned.coverage < _LEAST_COVERAGE
    if not missing.any():
        return ((0, n_bins),)
    if missing.all():
        raise InputError("range not covered: no bin has enough good pixels")
    unexplained = (1 - binned.coverage) * (edges[1:] - edges[:-1])
    for low, high in windows:
        unexplained[(edges[1:] > low) & (edges[:-1] < high)] = 0
    fill = np.zeros(n_bins, bool)
    for start, end in runs(missing):
        first, last = max(start, recipe.margin), min(end, n_bins - recipe.margin)
        if start == 0 or end == n_bins:
            # Beyond the data nothing is invented, but for the little that the range may lack.
            allowed = recipe.max_edge + (edges[-1] - edges[-2] if recipe.keep_partial else recipe.max_gap)
            fill[first:last] = unexplained[first:last].sum() <= allowed
        else:
            fill[start:end] = unexplained[start - 1 : end + 1].sum() <= recipe.max_gap
        if first < last and not fill[first] and not recipe.keep_partial:
            raise Incomplete(
                f"hole too wide to bridge: {edges[start]:.0f}–{edges[end]:.0f} Å; "
                "raise PREPROCESS_max_gap or set PREPROCESS_keep_partial"
            )
    if fill.any():
        binned.flux[fill] = np.interp(centres[fill], centres[~missing], _anchors(binned.flux[~missing], centres))
    binned.flux[missing & ~fill] = 0
    variance = binned.covariance[0]
    variance[fill] = _BRIDGE_ERROR**2 + np.interp(centres[fill], centres[~missing], variance[~missing])
    return tuple(run for run in runs(~missing | fill) if run[1] - run[0] >= recipe.smooth_bins)


def _anchors(flux: Array, centres: Array) -> Array:
    """Running means over about 15 Å: a long bridge must not hang from one fine, noisy bin."""
    width = min(int(_ANCHOR_WIDTH * (len(centres) - 1) / (centres[-1] - centres[0])) | 1, (len(flux) - 1) | 1)
    return np.convolve(np.pad(flux, width // 2, "reflect"), np.full(width, 1 / width), "valid")


def _zero_and_unit(
    smooth: Array, known: Array, median: float, level: float, recipe: Recipe
) -> tuple[float, float | Array]:
    if recipe.transform == "none":
        return 0, 1 / level
    if recipe.transform != "minmax":
        if median <= 0:
            raise InputError("flux not positive: its median over the range is zero or less")
        return 0, continuum_of(smooth[None], recipe.continuum_bins)[
            0
        ] if recipe.transform in WITHOUT_CONTINUUM else median
    if np.ptp(known) <= 1e-9:
        raise InputError("flux is constant: it has no minimum and maximum to scale by")
    return known.min(), float(np.ptp(known))
