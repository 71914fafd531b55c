"""What is done to each spectrum by itself: from its own pixels to the recipe's grid.

A cosmic-ray spike is one or two pixels that stand out with no shoulders, as nothing seen through a slit does.
"""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, runs
from dracula.core.errors import InputError, LeftOut
from dracula.data.lines import BALMER, wavelengths_of
from dracula.data.noise import middle, pixel_noise
from dracula.data.spectrum import Spectrum, SpectrumBlock
from dracula.data.units import LIGHT_SPEED
from dracula.prepare.corrections import Corrections
from dracula.prepare.rebin import mark_holes, rebin
from dracula.prepare.recipe import Recipe, Window

_LEAST_SIGMAS = 8.0
_LEAST_HEIGHT = 0.5
"""As a share of the spectrum's median flux."""
# A line two pixels wide at half its height has shoulders of at least a quarter of it.
_HIGHEST_SHOULDER = 0.15
_SURROUNDINGS = 8
# Pixels wider than this (km/s) may hold a galaxy's whole emission line in one or two of them.
_COARSE_PIXEL = 80.0
_LINE_REACH = 300.0
"""km/s that gas may lie from its catalogued redshift."""
# Balmer, helium and forbidden lines of ionised gas, in Å.
_EMISSION_LINES = wavelengths_of(
    *(*BALMER, "Hδ", "Hε", "He II 4686", "He I 5876", "[O II] 3727", "[Ne III] 3869", "[O III] 4959", "[O III] 5007"),
    *("[O I] 6300", "[N II] 6548", "[N II] 6583", "[S II] 6716", "[S II] 6731", "[Ar III] 7136"),
    *("[S III] 9069", "[S III] 9531"),
    medium="air",
)


_BRIDGE_ERROR = 0.1
"""The σ of a bin that is bridged, which is a guess, as a share of the median flux."""
_ANCHOR_WIDTH = 15.0
_PLACES_NOTED = 8
LEAST_BIN_COVERAGE = 0.25
"""A bin of which good pixels cover less is missing."""
Stretches = tuple[tuple[int, int], ...]
"""The start and end of each run of bins that can be smoothed."""


def find_spikes(wavelength: Array, flux: Array, sigma: Array, one_plus_z: float | None) -> Array:
    """The indices of the pixels that are spikes.

    `flux` is finite and over its median, and `sigma` is each pixel's noise. `wavelength` (Å) over `one_plus_z`
    is the rest frame, in which an emission line that the pixels are too coarse to resolve is spared; None spares none.
    """
    if len(flux) <= 2 * _SURROUNDINGS:
        return np.empty(0, int)
    jumps = np.flatnonzero(np.abs(flux[1:] - flux[:-1]) > (1 - _HIGHEST_SHOULDER) * _LEAST_HEIGHT)
    # A spike's own error may have grown with it, so the smaller of the two counts.
    noise = np.minimum(sigma[jumps], sigma[jumps + 1])
    jumps = jumps[np.abs(flux[jumps + 1] - flux[jumps]) > (1 - _HIGHEST_SHOULDER) * _LEAST_SIGMAS * noise].tolist()
    # A spike runs from one jump to the next, or to an end of the spectrum.
    edges = {0, len(flux), *(jump + 1 for jump in jumps)}
    found = {
        pixel
        for start in edges
        for end in (start + 1, start + 2)
        if end in edges
        and _is_spike(flux, sigma, start, end)
        and not _borders_a_hole(wavelength, start, end)
        and not (one_plus_z and flux[start] > 0 and _may_be_a_line(wavelength, start, one_plus_z))
        for pixel in range(start, end)
    }
    return np.array(sorted(found), int)


def _is_spike(flux: Array, sigma: Array, start: int, end: int) -> bool:
    around = slice(max(start - _SURROUNDINGS, 0), end + _SURROUNDINGS)
    base, noise = middle(flux[around]), middle(sigma[around])
    # Absorption can be deep and sharp, but cannot take the flux below zero.
    sign = -1 if flux[start:end].max() < -3 * noise else 1
    heights = sign * (flux[start:end] - base)
    shoulder = max(abs(flux[side] - base) for side in (start - 1, end) if 0 <= side < len(flux))
    # A saturated line has dead pixels for a core, and its flanks stand alone.
    nearby = np.abs(np.r_[flux[max(start - 3, 0) : start], flux[end : end + 3]] - base).max()
    return bool(
        heights.min() > max(_LEAST_SIGMAS * noise, _LEAST_HEIGHT)
        and shoulder < _HIGHEST_SHOULDER * heights.max()
        and nearby < 0.5 * heights.min()
    )


def _borders_a_hole(wavelength: Array, start: int, end: int) -> bool:
    """A shoulder may lie among the pixels that are missing."""
    steps = np.diff(wavelength[max(start - 1, 0) : end + 1])
    return bool(steps.max() > 2.5 * middle(np.diff(wavelength[max(start - _SURROUNDINGS, 0) : end + _SURROUNDINGS])))


def _may_be_a_line(wavelength: Array, pixel: int, one_plus_z: float) -> bool:
    beside = min(pixel, len(wavelength) - 2)
    pixel_width = LIGHT_SPEED * (wavelength[beside + 1] / wavelength[beside] - 1)
    offset = LIGHT_SPEED * np.abs(wavelength[pixel] / one_plus_z / _EMISSION_LINES - 1).min()
    return bool(pixel_width > _COARSE_PIXEL and offset < _LINE_REACH + 1.5 * pixel_width)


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
    pixels: tuple[Array, Array, Array]
    """Its own wavelengths (Å), flux and σ within the range, in units of `level`, with NaN flux where it is masked."""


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
    return Rebinned(block, level, _bridge(block, recipe, windows), snr, notes, (wavelength, flux, sigma))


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
