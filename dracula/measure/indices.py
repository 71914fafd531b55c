"""Indices between bands: an equivalent width, a break, a slope, and the balnicity. All wavelengths are in Å."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import runs
from dracula.data.lines import VACUUM_WAVELENGTH
from dracula.data.noise import middle
from dracula.data.units import LIGHT_SPEED
from dracula.measure.continua import PowerLaw
from dracula.measure.pixels import RestPixels, Window
from dracula.measure.quantities import LEAST_SIGMAS, MASKED, NO_CONTINUUM, NOT_COVERED, Estimate, Estimates, Quantity

_LEAST_OF_A_LINE = 0.85
"""The share of a line's own band that good pixels must fill."""
_EXACT_ENOUGH = 150.0
"""In km/s. A larger error of the redshift adds to an index's."""
_SHORTEST_BASELINE = 1.25
"""A slope needs bands whose wavelengths differ by this factor."""
# The balnicity index of Weymann et al. 1991: absorption of over a tenth, for more than 2,000 km/s on end.
_OUTFLOW = (3000.0, 25_000.0)
_TROUGH_LEVEL = 0.9
_NARROWEST_TROUGH = 2000.0
_QUIET = 0.04
_WIDEST_MEDIAN = 900.0
_NOISIEST = 0.35
"""A running median brings the noise down to the first, as a share of the continuum, unless it would be wider than the
second, in km/s. Unlike a mean, it does not widen a trough. With the third left, nothing is measured."""
_DRAWS = 12
"""Of simulated noise, whose scatter gives the balnicity's error."""


@dataclass(frozen=True)
class Index:
    """One quantity, which a `formula` below makes of some `bands`."""

    quantity: Quantity
    formula: Callable[[RestPixels, Sequence[Window]], Estimate]
    bands: tuple[Window, ...]

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return (self.quantity,)

    def measure(self, spectra: Sequence[RestPixels]) -> dict[str, Estimates]:
        return {self.quantity.key: Estimates.of_each([self._of_one(one.cleaned) for one in spectra])}

    def _of_one(self, pixels: RestPixels) -> Estimate:
        found = self.formula(pixels, self.bands)
        if isinstance(found, str) or pixels.velocity_error < _EXACT_ENOUGH:
            return found
        moved = self.formula(pixels.moved(pixels.velocity_error), self.bands)
        return found if isinstance(moved, str) else (found[0], float(np.hypot(found[1], moved[0] - found[0])))


def emission_width(pixels: RestPixels, bands: Sequence[Window]) -> Estimate:
    """The equivalent width in the second band, against a straight line between the other two."""
    if not (pixels.covers(*bands[0]) and pixels.covers(*bands[2])):
        return NOT_COVERED
    if not pixels.covers(*bands[1], _LEAST_OF_A_LINE):
        return MASKED
    (blue, blue_error), (inside, error), (red, red_error) = (pixels.mean(*band) for band in bands)
    share = (sum(bands[1]) - sum(bands[0])) / (sum(bands[2]) - sum(bands[0]))
    continuum, its_error = (1 - share) * blue + share * red, np.hypot((1 - share) * blue_error, share * red_error)
    if continuum < LEAST_SIGMAS * its_error:
        return NO_CONTINUUM
    per_flux = (bands[1][1] - bands[1][0]) / continuum
    return per_flux * (inside - continuum), per_flux * np.hypot(error, its_error * inside / continuum)


def absorption_width(pixels: RestPixels, bands: Sequence[Window]) -> Estimate:
    return found if isinstance(found := emission_width(pixels, bands), str) else (-found[0], found[1])


def break_strength(pixels: RestPixels, bands: Sequence[Window]) -> Estimate:
    """The mean flux per unit frequency in the second band, over that in the first."""
    if not all(pixels.covers(*band) for band in bands):
        return NOT_COVERED
    near = pixels.within(bands[0][0], bands[1][1])
    per_frequency = RestPixels(near.wavelength, near.flux * near.wavelength**2, near.sigma * near.wavelength**2)
    (blue, blue_error), (red, red_error) = (per_frequency.mean(*band) for band in bands)
    if min(blue / blue_error, red / red_error) < LEAST_SIGMAS:
        return NO_CONTINUUM
    return red / blue, red / blue * float(np.hypot(blue_error / blue, red_error / red))


def slope(pixels: RestPixels, bands: Sequence[Window]) -> Estimate:
    """The α of flux per Å ∝ λ^α."""
    if isinstance(law := PowerLaw.through(pixels, bands), str):
        return law
    return "too short a range" if law.span < _SHORTEST_BASELINE else (law.coefficients[1], law.covariance[1, 1] ** 0.5)


def balnicity(pixels: RestPixels, bands: Sequence[Window]) -> Estimate:
    """In km/s, under the power law through the bands."""
    from scipy.ndimage import median_filter

    slowest, fastest = VACUUM_WAVELENGTH["C IV"] * (1 - np.array(_OUTFLOW) / LIGHT_SPEED)
    if not pixels.covers(fastest, slowest, 0.8):
        return NOT_COVERED
    if isinstance(law := PowerLaw.through(pixels, bands), str):
        return law
    near = pixels.within(fastest, slowest)[::-1]
    level, doubt = law.at(near.wavelength)
    velocity = LIGHT_SPEED * (1 - near.wavelength / VACUUM_WAVELENGTH["C IV"])
    noise = 1.25 * middle(near.sigma / level)
    size = int(min((noise / _QUIET) ** 2, _WIDEST_MEDIAN / middle(np.diff(velocity)))) | 1
    if noise / np.sqrt(size) > _NOISIEST:
        return "too noisy"
    # The flux as it is, and then with simulated noise in it and in the continuum.
    draws = (
        np.random.default_rng(0).standard_normal((1 + _DRAWS, len(level) + 1)) * (np.arange(1 + _DRAWS) > 0)[:, None]
    )
    totals = []
    for ratio in (near.flux + near.sigma * draws[:, 1:]) / (level * np.exp(doubt / level * draws[:, :1])):
        is_counted = np.zeros(len(ratio), bool)
        for start, end in runs(median_filter(ratio, size, mode="nearest") < _TROUGH_LEVEL):
            is_counted[start:end] = velocity[start:end] > velocity[start] + _NARROWEST_TROUGH
        totals.append(max((1 - ratio / _TROUGH_LEVEL) * is_counted @ np.gradient(velocity), 0))
    return totals[0], float(np.sqrt(np.mean(np.subtract(totals[1:], totals[0]) ** 2)))
