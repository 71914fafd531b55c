"""The width of a transient's emission line: of the narrow core of one that interacts, or of a TDE's whole line."""

import numpy as np

from dracula.core.arrays import Array
from dracula.data.lines import VACUUM_WAVELENGTH
from dracula.data.units import LIGHT_SPEED
from dracula.presets.pixels import NOT_COVERED, Estimate, RestPixels

NO_LINE = "no such line"
UNRESOLVED = "not resolved: under 1.5 pixels"
_FWHM = 2.355
"""Of a Gaussian, in units of its σ."""
_LEAST_SIGMAS = 5.0
_CORE_WIDTHS = np.geomspace(60, 4000, 24)
_WING_WIDTHS = np.geomspace(3500, 12000, 4)
_BROAD_WIDTHS = np.geomspace(2000, 30000, 24)
"""Those that are tried, as FWHM in km/s."""
_LEAST_SHARE = 0.04
"""Of a width, for its error, since no real line is a Gaussian."""


def _pixels_around(pixels: RestPixels, line: str, reach: float) -> tuple[Array, RestPixels] | None:
    """The pixels within `reach` km/s, and their velocities."""
    rest = VACUUM_WAVELENGTH[line]
    low, high = rest * np.exp(np.array([-reach, reach]) / LIGHT_SPEED)
    near = pixels.with_noise.within(low, high)
    return (
        (LIGHT_SPEED * np.log(near.wavelength / rest), near)
        if len(near.flux) > 12 and pixels.covers(low, high, 0.7)
        else None
    )


def _best_width(near: RestPixels, widths: Array, offsets: Array, backgrounds: Array) -> Estimate:
    """A Gaussian of each of some `widths`, at each set of `offsets` (centres, pixels) from its centre in km/s, over
    each of some `backgrounds` (trials, pixels, terms). All but the width is then fitted away.
    """
    flux, bases = near.flux / near.sigma, np.linalg.qr(backgrounds / near.sigma[:, None])[0]
    profiles = np.exp(-0.5 * np.minimum((_FWHM * offsets / widths[:, None, None]) ** 2, 60)) / near.sigma
    profiles, shares = profiles.reshape(-1, len(flux)), flux @ bases
    along = profiles @ bases
    overlaps = profiles @ flux - (along @ shares[:, :, None])[:, :, 0]
    gains = overlaps.clip(0) ** 2 / ((profiles**2).sum(axis=1) - (along**2).sum(axis=2) + 1e-9)
    left = flux @ flux - (shares**2).sum(axis=1)
    misfits = (left[:, None] - gains).reshape(len(bases), len(widths), -1).min(axis=(0, 2))
    best, scale = int(misfits.argmin()), max(misfits.min() / (len(flux) - 6), 1)
    if (left.min() - misfits[best]) / scale < _LEAST_SIGMAS**2 or best == len(widths) - 1:
        return NO_LINE
    if best == 0 or widths[best] < 1.5 * near.step:
        return UNRESOLVED
    before, least, after = misfits[best - 1 : best + 2]
    bend, step = max(before + after - 2 * least, 1e-9), np.log(widths[1] / widths[0])
    width = widths[best] * np.exp(step * (before - after) / (2 * bend))
    return round(float(width), -1), round(float(width * np.hypot(step * np.sqrt(2 * scale / bend), _LEAST_SHARE)), -1)


def narrow_width(pixels: RestPixels, line: str) -> Estimate:
    """The FWHM in km/s of a Gaussian core over a broad one. The spectrograph's own width is in it."""
    if not (found := _pixels_around(pixels, line, 7000)):
        return NOT_COVERED
    velocities, near = found
    # A redshift that was fitted may be off, so the core is looked for.
    peak = velocities[np.where(np.abs(velocities) < 1500, np.convolve(near.flux, [1, 2, 1], "same"), -np.inf).argmax()]
    offsets = velocities - peak - near.step * np.linspace(-1, 1, 7)[:, None]
    wings = np.exp(-0.5 * (_FWHM * (velocities - peak) / _WING_WIDTHS[:, None]) ** 2)
    terms = np.broadcast_arrays(1.0, velocities / 7000, wings, wings * (velocities - peak) / 7000)
    return _best_width(near, _CORE_WIDTHS, offsets, np.stack(terms, axis=2))


def broad_width(pixels: RestPixels, line: str) -> Estimate:
    """The FWHM in km/s of one Gaussian over a straight continuum."""
    if not (found := _pixels_around(pixels, line, 25000)):
        return NOT_COVERED
    velocities, near = found
    offsets = velocities - np.linspace(-4000, 4000, 9)[:, None]
    estimate = _best_width(near, _BROAD_WIDTHS, offsets, np.vander(velocities / 25000, 2)[None])
    return NO_LINE if estimate == UNRESOLVED else estimate
