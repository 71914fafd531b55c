"""What is done to each spectrum by itself: from its own pixels to the recipe's grid."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, runs
from dracula.core.errors import InputError, LeftOut
from dracula.data.noise import middle, pixel_noise
from dracula.data.spectrum import Spectrum, SpectrumBlock
from dracula.data.spikes import find_spikes
from dracula.prepare.corrections import Corrections
from dracula.prepare.rebin import mark_holes, rebin
from dracula.prepare.recipe import Recipe, Window

_BRIDGE_ERROR = 0.1
"""The σ of a bin that is bridged, which is a guess, as a share of the median flux."""
_ANCHOR_WIDTH = 15.0
_PLACES_NOTED = 8
LEAST_BIN_COVERAGE = 0.25
"""A bin of which good pixels cover less is missing."""
Stretches = tuple[tuple[int, int], ...]
"""The start and end of each run of bins that can be smoothed."""


class Incomplete(InputError):
    """A spectrum lacks some of the range."""


@dataclass
class Rebinned:
    """One spectrum on the recipe's padded grid, with its holes bridged."""

    block: SpectrumBlock
    """Of one spectrum, in units of `level`."""
    level: float
    """The median size of the flux, on the file's own scale."""
    stretches: Stretches
    snr: float
    notes: list[str]


def rebinned(spectrum: Spectrum, recipe: Recipe) -> Rebinned:
    """Correct, clean, rebin and bridge a spectrum. InputError says why one cannot be used."""
    if spectrum.meta.get("is_sky"):
        raise LeftOut("a sky fibre: it holds no target")
    corrections = Corrections.of(recipe, medium=recipe.medium, deredshift=recipe.deredshift)
    wavelength, flux, error, windows = corrections(spectrum)
    wavelength, flux, error = _cut_to_range(wavelength, flux, error, recipe, windows)
    good = ~np.isnan(flux)
    level = middle(np.abs(flux[good])) or float(np.abs(flux[good]).max())
    if not level:
        raise InputError("flux not positive: it is zero throughout the range")
    flux = flux / level
    bin_width = (recipe.centres[-1] - recipe.centres[0]) / (len(recipe.centres) - 1)
    sigma = pixel_noise(wavelength, flux, None if error is None else error / level, bin_width)
    snr = middle(flux[good] / np.maximum(sigma[good], 1e-6))
    notes = []
    if recipe.mask_spikes:
        one_plus_z = None if recipe.removes_lines else _one_plus_z_of_grid(spectrum, recipe)
        found = find_spikes(wavelength[good], flux[good], sigma[good], one_plus_z)
        spikes = np.flatnonzero(good)[found]
        flux[spikes] = np.nan
        notes += note_of_places("cosmic-ray spikes masked", wavelength[spikes])

    block = rebin(*mark_holes(wavelength, flux, sigma), recipe.padded_edges, most_lag=recipe.smooth_bins)
    np.maximum(block.variance, max(recipe.error_floor, 1e-6) ** 2, out=block.variance)
    return Rebinned(block, level, _bridge(block, recipe, windows), snr, notes)


def _one_plus_z_of_grid(spectrum: Spectrum, recipe: Recipe) -> float:
    """Wavelengths on the grid over those at rest: 1 + z where the redshift is known and not removed."""
    redshift = spectrum.meta.get("redshift")
    at_rest = recipe.deredshift or spectrum.meta.get("rest_frame")
    return 1.0 if at_rest or redshift is None or np.isnan(redshift) else float(1 + redshift)


def note_of_places(what: str, wavelengths: Array) -> list[str]:
    """For `read_notes`: what was found, and at which wavelengths (Å). Nothing, if there are none."""
    if not len(wavelengths):
        return []
    places = list(dict.fromkeys(f"{value:.0f}" for value in wavelengths))
    more = f" and {len(places) - _PLACES_NOTED} more" if len(places) > _PLACES_NOTED else ""
    return [f"{what} (at {', '.join(places[:_PLACES_NOTED])} Å{more})"]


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


def _bridge(block: SpectrumBlock, recipe: Recipe, windows: list[Window]) -> Stretches:
    """Fill the holes that may be filled, in place, and give the stretches of bins that can be smoothed."""
    flux, coverage, variance = block.flux[0], block.coverage[0], block.variance[0]
    centres = recipe.padded_centres
    edges = recipe.padded_edges
    n_bins = len(flux)
    missing = coverage < LEAST_BIN_COVERAGE
    if not missing.any():
        return ((0, n_bins),)
    if missing.all():
        raise InputError("range not covered: no bin has enough good pixels")
    unexplained = (1 - coverage) * (edges[1:] - edges[:-1])
    for low, high in windows:
        unexplained[(edges[1:] > low) & (edges[:-1] < high)] = 0
    fill = np.zeros(n_bins, bool)
    for start, end in runs(missing):
        first = max(start, recipe.margin)
        last = min(end, n_bins - recipe.margin)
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
        flux[fill] = np.interp(centres[fill], centres[~missing], _anchors(flux[~missing], centres))
    flux[missing & ~fill] = 0
    variance[fill] = _BRIDGE_ERROR**2 + np.interp(centres[fill], centres[~missing], variance[~missing])
    return tuple(run for run in runs(~missing | fill) if run[1] - run[0] >= recipe.smooth_bins)


def _anchors(flux: Array, centres: Array) -> Array:
    """Running means over about 15 Å: a long bridge must not hang from one fine, noisy bin."""
    width = min(int(_ANCHOR_WIDTH * (len(centres) - 1) / (centres[-1] - centres[0])) | 1, (len(flux) - 1) | 1)
    return np.convolve(np.pad(flux, width // 2, "reflect"), np.full(width, 1 / width), "valid")
