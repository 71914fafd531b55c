"""The velocity at which a supernova's broad absorption line is deepest, with its error."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from dracula.core.arrays import Array
from dracula.data import sky
from dracula.data.noise import middle
from dracula.data.units import blueshifted, convert_medium, velocity_of
from dracula.presets.pixels import NOT_COVERED, Estimate, RestPixels

NO_TROUGH = "no trough there"
_BIN = 300.0
"""In km/s."""
_SHOULDERS = 7000.0
"""In km/s: how far beyond its range of velocities a trough's sides are looked for."""
_LEAST_DEPTH = 0.05
"""As a share of the flux at its lower side."""
_LEAST_SIGMAS = 5.2
"""Of its depth, which in pure noise is already the span from the lowest to the highest of many bins."""
_QUIET = 0.03
"""The noise in a bin, as a share of the flux, above which the smoothing is widened."""
_WIDEST = 1.3
"""By this factor at most. Wider, it would move the minimum of a lopsided trough."""
_ROBUST_SIGMAS = 2.5
_LEAST_ERROR = 80.0
"""In km/s, for the wavelength's calibration."""
_FLAT_FACTOR = 0.4
"""So that two in three training spectra, with noise added, lie within their errors."""
_LARGEST_ERROR = 2000.0
_WORTH_A_LOOK = 0.4
"""A trough with this share of the deepest one's depth may be the slowest line of a blend."""


@dataclass(frozen=True)
class AbsorptionLine:
    """A line, and where it may absorb."""

    name: str
    rest: float
    """In Å, in air."""
    velocities: tuple[float, float]
    """The lowest and the highest, in km/s."""
    smoothing: float
    """The σ of the weights of a local parabola, in km/s."""
    has_bluer_neighbours: bool = False
    """If so, it is the slowest trough, and otherwise the deepest."""

    def velocity(self, pixels: RestPixels) -> Estimate:
        """Of the flux minimum, in km/s and positive, with its 1σ."""
        edges, centres = _bins(self)
        flux, variance = _binned(pixels, edges, self.rest)
        in_range = (centres > self.velocities[0]) & (centres < self.velocities[1])
        if np.isfinite(variance[in_range]).mean() < 0.6 or (level := middle(flux[np.isfinite(variance)])) <= 0:
            return NOT_COVERED
        noise = np.sqrt(middle(variance[np.isfinite(variance)])) / level
        # In steps, so that the same few kernels serve every spectrum.
        kernels = _kernels(len(flux), self.smoothing * float(np.clip(np.sqrt(noise / _QUIET), 1, _WIDEST).round(1)))
        flux, variance = flux / level, variance / level**2
        weights = 1 / (variance + noise**2 + 1e-5)
        for _ in range(2):  # A narrow line counts for less the second time.
            misses = (flux - _local_parabolas(kernels, weights, flux)[0]) ** 2
            weights = 1 / (variance + noise**2 + 1e-5)
            weights /= (
                np.maximum(misses * weights / max(middle(misses * weights) / 0.45, 0.5) / _ROBUST_SIGMAS**2, 1) ** 2
            )
        smooth, slope, inverse = _local_parabolas(kernels, weights, flux)

        def error_at(place: int, term: int) -> float:
            response = inverse[place, term] @ kernels[:3, place] * weights
            return float(np.sqrt(response**2 @ np.where(weights > 0, variance, 0)))

        known, reach, depths = np.isfinite(variance), int(_SHOULDERS / _BIN), {}
        for place in np.flatnonzero((slope[:-1] < 0) & (slope[1:] >= 0) & in_range[:-1]).tolist():
            left, right = slice(max(place - reach, 0), place), slice(place + 1, place + reach)
            bottom = smooth[place - 3 : place + 5].min()
            depth = min(_rise(smooth[left][known[left]][::-1], bottom), _rise(smooth[right][known[right]], bottom))
            is_seen = known[place - 5 : place].any() and known[place + 1 : place + 6].any()
            if is_seen and depth > max(_LEAST_DEPTH * (bottom + depth), _LEAST_SIGMAS * error_at(place, 0)):
                depths[place] = depth
        if not depths:
            return NO_TROUGH
        least = max(depths.values()) * (_WORTH_A_LOOK if self.has_bluer_neighbours else 1)
        place = min(place for place, depth in depths.items() if depth >= least)
        # The noise that made this dip also sharpens it, so its curvature is taken over the smoothing's whole width.
        half = max(int(self.smoothing / _BIN), 1)
        curvature = (slope[place + 1 + half] - slope[place - half]) / (2 * half + 1)
        error = np.hypot(_BIN * error_at(place, 1) / max(curvature, 1e-9), _LEAST_ERROR)
        # In a flat trough the minimum could be anywhere that the flux is as low, to within its noise.
        around = np.arange(max(place - reach // 2, 0), min(place + reach // 2, len(flux)))
        chances = np.exp(-0.5 * ((smooth[around] - smooth[place]).clip(0) / error_at(place, 0)) ** 2) * known[around]
        error = max(
            error, _FLAT_FACTOR * _BIN * np.sqrt(np.average((around - place - 0.5) ** 2, weights=chances + 1e-12))
        )
        found = centres[place] + _BIN * slope[place] / (slope[place] - slope[place + 1])
        return (round(float(found), -1), round(float(error), -1)) if error < _LARGEST_ERROR else NO_TROUGH


def _rise(side: Array, bottom: float) -> float:
    """How high the flux gets on one side of a trough, from the nearest bin on, before it falls under the `bottom`."""
    return float(side[: np.append(side < bottom, True).argmax()].max(initial=bottom) - bottom)


@cache
def _bins(line: AbsorptionLine) -> tuple[Array, Array]:
    """Their edges and their centres, in km/s."""
    edges = np.arange(line.velocities[0] - _SHOULDERS, line.velocities[1] + _SHOULDERS, _BIN)
    return edges, edges[:-1] + _BIN / 2


def _binned(pixels: RestPixels, edges: Array, in_air: float) -> tuple[Array, Array]:
    """The mean flux in each bin of velocity, and its variance, which is infinite where no pixel lies."""
    rest = float(convert_medium(np.array(in_air), "air", "vacuum"))
    near = pixels.within(*blueshifted(rest, edges[[-1, 0]]))
    bins = ((velocity_of(near.wavelength, rest) - edges[0]) / _BIN).astype(int).clip(0, len(edges) - 2)
    counts = np.bincount(bins, minlength=len(edges) - 1)
    flux, variance = (np.bincount(bins, one, len(counts)) / counts.clip(1) for one in (near.flux, near.sigma**2))
    variance, known = variance / counts.clip(1), counts > 0
    if known.sum() > 12:  # Errors are often too small, since resampling makes neighbouring pixels alike.
        bends = (2 * flux[known][2:-2] - flux[known][:-4] - flux[known][4:]) ** 2 / 6
        variance *= max(middle(bends / (variance[known][2:-2] + 1e-12)) / 0.455, 1)
    if len(near.flux) > 1 and near.step > 0.8 * _BIN:  # A coarse pixel fills several bins, and is shared among them.
        places = np.arange(len(counts))
        flux, variance = (np.interp(places, places[known], one[known]) for one in (flux, variance * near.step / _BIN))
        known = np.convolve(known, np.ones(2 * int(near.step / _BIN) + 1), "same")[: len(known)] > 0
    if np.isfinite(pixels.redshift):
        observed = blueshifted(rest, edges[:-1] + _BIN / 2) * (1 + pixels.redshift)
        variance += (0.4 * sky.telluric_depth(observed) * flux) ** 2
    return flux, np.where(known, variance, np.inf)


@cache
def _kernels(n_bins: int, smoothing: float) -> Array:
    """(5, bins, bins) A Gaussian about each bin, times each power of the offset in bins."""
    offsets = np.arange(n_bins) - np.arange(n_bins)[:, None]
    gaussian = np.exp(-0.5 * np.minimum((offsets * _BIN / smoothing) ** 2, 60))
    return np.array([gaussian * offsets**power for power in range(5)])


def _local_parabolas(kernels: Array, weights: Array, flux: Array) -> tuple[Array, Array, Array]:
    """At each bin, the height and the slope of a weighted parabola; and the inverse (bins, 3, 3) of its equations."""
    moments = (kernels @ weights).T
    inverse = np.linalg.inv(moments[:, np.add.outer(range(3), range(3))] + 1e-6 * np.eye(3))
    height, slope, _ = (inverse @ (kernels[:3] @ (weights * flux)).T[:, :, None])[:, :, 0].T
    return height, slope, inverse
