"""The arms of a spectrograph, or two settings of one night, joined into one spectrum."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from dracula.core.arrays import Array
from dracula.data.objects import in_groups
from dracula.data.spectrum import Spectrum
from dracula.data.units import convert_medium

ONE_NIGHT = 0.5
"""In days."""
_MOST_OVERLAP = 0.5
"""As a share of the shorter one's range. Spectra that share more are two looks at one range."""
_FEWEST_PIXELS = 10
"""In an overlap that is to set the scale."""
_EDGE = 150.0
"""In Å: the ends that are compared across a gap."""
_BELIEVABLE = 3.0
"""Across a gap, fluxes within this factor are taken to be on one scale."""


def are_arms(spans: Array) -> bool:
    """Whether some ranges (spectra, 2), in order of their starts, each carry the one before further to the red."""
    logarithms = np.log(spans)
    lengths, overlaps = np.diff(logarithms)[:, 0], logarithms[:-1, 1] - logarithms[1:, 0]
    return len(spans) > 1 and bool((overlaps < _MOST_OVERLAP * np.minimum(lengths[:-1], lengths[1:])).all())


def sets_of_arms(objects: Array, days: Array, spans: Array) -> list[Array]:
    """The spectra that are to be joined, each set from blue to red. `days` are NaN where they are not known."""
    found, dated = [], np.flatnonzero(np.isfinite(days))
    for own in (dated[own] for own in in_groups(np.unique(objects[dated], return_inverse=True)[1]) if len(own) > 1):
        in_time = own[np.argsort(days[own], kind="stable")]
        for night in np.split(in_time, np.flatnonzero(np.diff(days[in_time]) > ONE_NIGHT) + 1):
            in_order = night[np.argsort(spans[night, 0], kind="stable")]
            found += [in_order] if are_arms(spans[in_order]) else []
    return found


def joined_arms(arms: Sequence[Spectrum]) -> Spectrum:
    """From blue to red. It has the first one's scale and `meta`, with what only the others know."""
    return reduce(_joined, arms)


def _joined(blue: Spectrum, red: Spectrum) -> Spectrum:
    medium = blue.meta.get("medium") or red.meta.get("medium")
    of_red = convert_medium(red.wavelength, red.meta.get("medium"), medium or "")
    end, start = blue.wavelength[np.isfinite(blue.flux)][-1], of_red[np.isfinite(red.flux)][0]

    def levels(low: float, high: float) -> list[Array]:
        pairs = (blue.wavelength, blue.flux), (of_red, red.flux)
        return [flux[(places >= low) & (places <= high) & np.isfinite(flux)] for places, flux in pairs]

    overlaps = min(map(len, shared := levels(start, end))) >= _FEWEST_PIXELS
    ours, theirs = map(np.median, shared if overlaps else levels(min(start, end) - _EDGE, max(start, end) + _EDGE))
    if not (ours > 0 and theirs > 0):
        ours, theirs, overlaps = *(np.nanmedian(np.abs(one.flux)) for one in (blue, red)), False
    scale = ours / theirs if overlaps or not 1 / _BELIEVABLE < ours / theirs < _BELIEVABLE else 1.0
    left, right = blue.wavelength <= (start + end) / 2, of_red > (start + end) / 2
    error = None if blue.error is None or red.error is None else np.r_[blue.error[left], scale * red.error[right]]
    wavelength, flux = np.r_[blue.wavelength[left], of_red[right]], np.r_[blue.flux[left], scale * red.flux[right]]
    return Spectrum(wavelength, flux, error, red.meta | blue.meta)
