"""Training spectra as they might have been observed: at another redshift, through dust, host light, sky and noise."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dracula.core.arrays import Array
from dracula.data.transient_types import UNKNOWN
from dracula.identify.observed import N_BINS, STEP, WAVELENGTH, shift_of
from dracula.identify.training import invented
from dracula.identify.training.examples import Examples

HOST_MARGIN = 600
"""Hosts are on the typer's grid with this many more bins to the blue, so that they can be redshifted."""

_BINS, _ACROSS = np.arange(N_BINS), np.linspace(-1, 1, N_BINS, dtype=np.float32)
_HIGHEST_SHIFT = float(shift_of(1.0))
_FEWEST_BINS = 220
_BLENDED, _SIMULATED_HOSTS = 0.3, 1000
_WIGGLE_SIZES = (0.45, 0.25, 0.04, 0.03, 0.02)
_NOISIEST = -0.55
_SKY_LINES = (5577, 5893, 6300, 6364, 7276, 7341, 7750, 7794, 7914, 7993, 8345, 8399, 8430, 8827, 8886, 9376, 9440)
# The centre and σ in Å, and the depth.
_TELLURIC_BANDS = (
    (6285, 12, 0.05),
    (6882, 18, 0.2),
    (7230, 55, 0.12),
    (7620, 27, 0.6),
    (8200, 65, 0.15),
    (9420, 130, 0.5),
)
_SKY = np.array([np.exp(-0.5 * (np.log(WAVELENGTH / line) / STEP / 0.7) ** 2) for line in _SKY_LINES], np.float32)
_TELLURIC = sum(depth * np.exp(-0.5 * ((WAVELENGTH - centre) / width) ** 2) for centre, width, depth in _TELLURIC_BANDS)
_WIGGLES = np.array([_ACROSS, _ACROSS**2, *(np.sin(k * _ACROSS + k) for k in (5, 8, 11))], np.float32)


def moved(flux: Array, shifts: Array, margin: int = 0) -> Array:
    """Rows moved to the red by whole bins, with NaN where they then have no data. They start `margin` bins early."""
    padded = np.pad(flux, ((0, 0), (N_BINS, N_BINS)), constant_values=np.nan)
    starts = N_BINS + margin - np.clip(shifts, margin - N_BINS, N_BINS).astype(int)
    return np.asarray(np.lib.stride_tricks.sliding_window_view(padded, N_BINS, axis=1)[np.arange(len(flux)), starts])


def _level(flux: Array) -> Array:
    known = np.isfinite(flux)
    return (
        np.asarray(
            np.abs(flux).sum(axis=1, where=known, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1),
            np.float32,
        )
        + 1e-9
    )


@dataclass
class Augmenter:
    """Draws examples, and changes each."""

    examples: Examples
    hosts: Array
    """(galaxies, HOST_MARGIN + bins), at rest."""
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._chances, self._types = self.examples.chances(), self.examples.labels.argmax(axis=1)
        self._shifts, self._is_transient = shift_of(self.examples.redshift), self.examples.is_transient
        placed = (
            np.flatnonzero((self._types == kind) & np.isfinite(self._shifts))
            for kind in range(len(self.examples.types))
        )
        self._alike = [(rows, np.cumsum(self._chances[rows])) for rows in placed]
        self._placed_transients = np.flatnonzero(self._is_transient & np.isfinite(self._shifts))
        if len(stars := self.examples.flux[np.array(self.examples.types)[self._types] == "star"]):
            self.hosts = invented.galaxies(self.rng, self.hosts, stars, _SIMULATED_HOSTS)
        self._noise = self.rng.standard_normal((512, N_BINS), np.float32)

    def draw(self, count: int) -> tuple[Array, Array, Array, Array]:
        """The rows that were drawn, their flux (count, bins), their redshifts in bins, and their phases."""
        rows = self.rng.choice(len(self._chances), count, p=self._chances)
        flux, shifts = self._redshifted(rows)
        self._invent(rows, flux, shifts)
        flux /= _level(flux)
        blended = self._blend(rows, flux, shifts)
        amounts = self.rng.normal(size=(count, len(_WIGGLES))) * _WIGGLE_SIZES * self._some(count, 0.8)
        flux *= np.exp(amounts.astype(np.float32) @ _WIGGLES)
        flux /= _level(flux)
        self._add_hosts(flux, shifts, self._is_transient[rows])
        self._observe(flux)
        return rows, self._cropped(flux), shifts, np.where(blended, np.nan, self.examples.phase[rows])

    def _some(self, count: int, share: float) -> Array:
        return np.asarray(self.rng.random((count, 1)) < share)

    def _redshifted(self, rows: Array) -> tuple[Array, Array]:
        """Most stay near their own redshift, so that each type keeps its usual distance; some go anywhere."""
        own, rng, flux = self._shifts[rows], self.rng, self.examples.flux[rows]
        known = np.nan_to_num(own)
        near = np.abs(known * rng.lognormal(0, 0.35, len(rows)) + rng.normal(0, 14, len(rows)))
        far = np.minimum(rng.exponential(150, len(rows)), rng.uniform(0.5, 1, len(rows)) * _HIGHEST_SHIFT)
        target = np.minimum(np.where(rng.random(len(rows)) < 0.2, far, near), _HIGHEST_SHIFT)
        steps = np.where(np.isnan(own), rng.integers(-1, 2, len(rows)), np.ceil(target - known - 0.5))
        shifted = moved(flux, steps)
        too_short = np.isfinite(shifted).sum(axis=1) < _FEWEST_BINS
        shifted[too_short], steps[too_short] = flux[too_short], 0
        return shifted, own + steps

    def _invent(self, rows: Array, flux: Array, shifts: Array) -> None:
        """Simulate the empty rows, and most galaxies and unknown objects, with the coverage of a supernova."""
        names, rng = np.array(self.examples.types)[self._types[rows]], self.rng
        replaced = np.isin(names, ("galaxy", UNKNOWN)) & (rng.random(len(rows)) < 0.75)
        for row in np.flatnonzero(replaced | np.isnan(flux).all(axis=1)):
            other = rng.choice(self._placed_transients)
            if names[row] == "galaxy":
                shifts[row] = np.round(min(self._shifts[other] * rng.lognormal(0.2, 0.5), _HIGHEST_SHIFT))
                made = self._galaxies(shifts[row : row + 1])[0]
            else:
                shifts[row], made = (
                    np.nan,
                    invented.noise(rng) if names[row] == "noise" else invented.out_of_distribution(rng),
                )
            flux[row] = 0 * self.examples.flux[other] + made

    def _galaxies(self, shifts: Array) -> Array:
        """Mixtures of the hosts, some with more star formation."""
        rng, count = self.rng, len(shifts)
        first, second = self.hosts[rng.integers(len(self.hosts), size=(2, count))]
        mixed = first + rng.random((count, 1), np.float32) * self._some(count, 0.5) * second
        galaxies = np.nan_to_num(moved(mixed, shifts.round(), HOST_MARGIN))
        for row in np.flatnonzero(self._some(count, 0.35)):
            galaxies[row] *= 1 + invented.nebular_lines(rng, shifts[row])
        return galaxies

    def _blend(self, rows: Array, flux: Array, shifts: Array) -> Array:
        """Add some of another supernova of the same type, for more variety than there is. Gives which rows got any."""
        chosen = self._some(len(rows), _BLENDED)[:, 0] & self._is_transient[rows] & np.isfinite(shifts)
        for row in np.flatnonzero(chosen):
            alike, totals = self._alike[self._types[rows[row]]]
            other = alike[np.searchsorted(totals, self.rng.random() * totals[-1])]
            added = moved(self.examples.flux[other : other + 1], np.round([shifts[row] - self._shifts[other]]))[0]
            both = np.isfinite(added + flux[row])
            if both.sum() > 0.7 * np.isfinite(flux[row]).sum():
                scale = np.abs(flux[row, both]).mean() / (np.abs(added[both]).mean() + 1e-9)
                flux[row] += self.rng.uniform(0, 0.5) * (added * scale - flux[row])
        return np.asarray(chosen)

    def _add_hosts(self, flux: Array, shifts: Array, is_transient: Array) -> None:
        rows = np.flatnonzero(self._some(len(flux), 0.35)[:, 0] & is_transient & np.isfinite(shifts))
        hosts, share = self._galaxies(shifts[rows]) + 0 * flux[rows], self.rng.uniform(0, 0.65, (len(rows), 1))
        flux[rows] = (1 - share) * flux[rows] + share * hosts / _level(hosts)

    def _observe(self, flux: Array) -> None:
        count, rng = len(flux), self.rng
        flux *= 1 - self._some(count, 0.3) * rng.uniform(-0.2, 1.1, (count, 1)) * _TELLURIC
        sky = (
            rng.standard_normal((count, len(_SKY)), np.float32)
            * self._some(count, 0.25)
            * rng.exponential(0.2, (count, 1))
        )
        # A spectrograph is least sensitive at its ends.
        ends = 1 + rng.exponential(1, (count, 1)) * (_ACROSS - rng.uniform(-0.3, 0.3, (count, 1))) ** 2
        size = self._some(count, 0.55) * 10 ** rng.uniform(-1.9, _NOISIEST, (count, 1)) * ends
        flux += sky @ _SKY + size * self._noise[rng.integers(len(self._noise), size=count)]
        spiked = np.flatnonzero(self._some(count, 0.15))
        flux[spiked, rng.integers(N_BINS, size=len(spiked))] += rng.exponential(1.5, len(spiked))
        for row in np.flatnonzero(self._some(count, 0.25)):
            known, sigma = np.isfinite(flux[row]), 1 / (2.355 * STEP * 10 ** rng.uniform(1.9, 2.7))
            smooth, cover = gaussian_filter1d(np.array([np.nan_to_num(flux[row]), known]), sigma, axis=1)
            flux[row, known] = smooth[known] / cover[known]

    def _cropped(self, flux: Array) -> Array:
        count, known = len(flux), np.isfinite(flux)
        first, last = known.argmax(axis=1)[:, None], N_BINS - known[:, ::-1].argmax(axis=1)[:, None]
        spare = np.maximum(last - first - _FEWEST_BINS, 0)
        cuts = np.minimum(self.rng.exponential(45, (count, 2)) * self._some(count, 0.7), spare / 2)
        hole = self.rng.uniform(0, N_BINS, (count, 1)), self.rng.exponential(8, (count, 1)) * self._some(count, 0.15)
        kept = (first + cuts[:, :1] <= _BINS) & (last - cuts[:, 1:] > _BINS) & (np.abs(_BINS - hole[0]) >= hole[1])
        return np.where(kept, flux, np.float32(np.nan))
