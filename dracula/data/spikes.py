"""Cosmic-ray spikes: one or two pixels that stand out with no shoulders, as nothing seen through a slit does."""

import numpy as np

from dracula.core.arrays import Array
from dracula.data.lines import BALMER, wavelengths_of
from dracula.data.noise import middle
from dracula.data.units import LIGHT_SPEED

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
    # Most are the flank or the top of a line, which the next pixels tell at little cost.
    if start > 1 and end < len(flux) - 1:
        before, beside, own, after, beyond = (flux.item(pixel) for pixel in (start - 2, start - 1, start, end, end + 1))
        if (own - beside) * (own - after) < 0 or max(abs(beside - before), abs(after - beyond)) > 2 * abs(own - beside):
            return False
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
