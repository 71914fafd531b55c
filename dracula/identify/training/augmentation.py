"""Training spectra as they might have been observed: at another redshift, through dust, host light, sky and noise."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, mean_of_known, row_windows
from dracula.data import sky
from dracula.data.transient_types import FEATURELESS, UNKNOWN, standard_name
from dracula.identify.grid import GRID
from dracula.identify.training import invented
from dracula.identify.training.examples import TyperExamples
from dracula.nn.augmentation import blurred, calibration_errors, noise_levels, some
from dracula.prepare.continuum import continuum_of

HOST_MARGIN = 750
"""Hosts are on the typer's grid with this many more bins to the blue, so that they can be redshifted."""

_BINS = np.arange(GRID.n_bins)
_HIGHEST_SHIFT = float(GRID.shift_of(GRID.highest_redshift))
_FEWEST_BINS = 220
_BLENDED = 0.3  # The share of the supernovae that are mixed with another of their type.
_WAVES = {5: 0.04, 8: 0.03, 11: 0.02}
_SKY_LINES = np.r_[sky.BRIGHT_LINES[2:], sky.HYDROXYL_LINES]
_SKY = np.exp(-0.5 * np.minimum((np.log(GRID.wavelength / _SKY_LINES[:, None]) / GRID.step / 0.7) ** 2, 50))
_TELLURIC = sky.telluric_depth(GRID.wavelength)
_IN_THE_GALAXY = ("star", "WD", "CV", "nova")
"""The types that are never moved to another redshift."""
_FAINT_IN_SURVEYS = ("galaxy", "quasar", "AGN", "star", "WD")
_REPLACED_GALAXIES = 0.7
"""The share of the galaxies that are drawn anew from the hosts, at any redshift."""
_MOST_HOST_LIGHT = 0.8


def moved(flux: Array, shifts: Array, margin: int = 0) -> Array:
    """Rows moved to the red by whole bins, with NaN where they then have no data. They start `margin` bins early."""
    return row_windows(flux, margin - shifts.astype(int), GRID.n_bins, np.nan)


def _level(flux: Array) -> Array:
    return mean_of_known(np.abs(flux)).astype(np.float32) + 1e-9


@dataclass
class Augmenter:
    """Draws training spectra at random, and changes each as another night, host and redshift would have."""

    examples: TyperExamples
    hosts: Array
    """(galaxies, HOST_MARGIN + bins), at rest."""
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._chances, self._types = self.examples.chances(), self.examples.labels.argmax(axis=1)
        self._shifts, self._is_transient = GRID.shift_of(self.examples.redshift), self.examples.is_transient
        placed = (
            np.flatnonzero((self._types == kind) & np.isfinite(self._shifts))
            for kind in range(len(self.examples.types))
        )
        self._alike = [(rows, np.cumsum(self._chances[rows])) for rows in placed]
        self._placed_transients = np.flatnonzero(self._is_transient & np.isfinite(self._shifts))
        self._names = np.array([standard_name(name) for name in self.examples.types])[self._types]
        self._real = np.flatnonzero(self.examples.is_real)
        self._noise = self.rng.standard_normal((512, GRID.n_bins), np.float32)

    def draw(self, count: int) -> tuple[Array, Array, Array, Array]:
        """The rows that were drawn, their flux (count, bins), their redshifts in bins, and their phases."""
        rows = self.rng.choice(len(self._chances), count, p=self._chances)
        flux, shifts = self._redshifted(rows)
        self._invent(rows, flux, shifts)
        flux /= _level(flux)
        blended = self._blend(rows, flux, shifts)
        flux *= calibration_errors(self.rng, flux.shape, _WAVES, tilt=(0.45, 0.25), share=0.8)
        flux /= _level(flux)
        self._add_hosts(rows, flux, shifts)
        self._observe(flux, np.isin(self._names[rows], _FAINT_IN_SURVEYS))
        shifts[(shifts > _HIGHEST_SHIFT) | (self._names[rows] == FEATURELESS)] = np.nan
        return rows, self._reduced(self._cropped(flux)), shifts, np.where(blended, np.nan, self.examples.phase[rows])

    def _redshifted(self, rows: Array) -> tuple[Array, Array]:
        """Most stay near their own redshift, so that each type keeps its usual distance; some go anywhere."""
        own, rng, flux = self._shifts[rows], self.rng, self.examples.flux[rows]
        known = np.nan_to_num(own)
        near = np.abs(known * rng.lognormal(0, 0.35, len(rows)) + rng.normal(0, 14, len(rows)))
        far = np.minimum(rng.exponential(150, len(rows)), rng.uniform(0.5, 1, len(rows)) * _HIGHEST_SHIFT)
        target = np.minimum(np.where(rng.random(len(rows)) < 0.2, far, near), _HIGHEST_SHIFT)
        steps = np.where(np.isnan(own), rng.integers(-1, 2, len(rows)), np.ceil(target - known - 0.5))
        steps = np.where(self._names[rows] == "quasar", rng.normal(0, 40, len(rows)).round(), steps)
        steps[np.isin(self._names[rows], _IN_THE_GALAXY)] = 0
        shifted = moved(flux, steps)
        too_short = np.isfinite(shifted).sum(axis=1) < _FEWEST_BINS
        shifted[too_short], steps[too_short] = flux[too_short], 0
        return shifted, own + steps

    def _invent(self, rows: Array, flux: Array, shifts: Array) -> None:
        """Simulate the empty rows, and some of the others, with the coverage of a real spectrum."""
        rng, is_empty = self.rng, np.asarray(np.isnan(flux).all(axis=1))
        for row, name in enumerate(self._names[rows].tolist()):
            simulate, replaced = invented.SIMULATIONS.get(name, (None, _REPLACED_GALAXIES * (name == "galaxy")))
            if not is_empty[row] and rng.random() >= replaced:
                continue
            usual = self._shifts[rng.choice(self._placed_transients)]
            if simulate is None:
                # Most are where supernovae are. Surveys reach further, and a few files are in the rest frame.
                options = (usual * rng.lognormal(0.2, 0.5), rng.uniform(0, HOST_MARGIN), 0)
                shifts[row] = np.round(min(options[rng.choice(3, p=(0.55, 0.38, 0.07))], HOST_MARGIN))
                made = self._galaxies(shifts[row : row + 1])[0]
            else:
                shifts[row] = np.round(rng.gamma(3, 20)) * (name in {"TDE", FEATURELESS})
                if name == UNKNOWN and "quasar" not in self.examples.types and rng.random() < 0.35:
                    simulate = invented.distant_quasar
                made = simulate(rng, GRID.wavelength * np.exp(-GRID.step * shifts[row]))
                shifts[row] = np.nan if name in {"noise", UNKNOWN} else shifts[row]
            flux[row] = 0 * self.examples.flux[rng.choice(self._real)] + made

    def _galaxies(self, shifts: Array) -> Array:
        """Mixtures of the hosts, some with more star formation."""
        rng, count = self.rng, len(shifts)
        first, second = self.hosts[rng.integers(len(self.hosts), size=(2, count))]
        mixed = first + rng.random((count, 1), np.float32) * some(self.rng, count, 0.5) * second
        galaxies = np.nan_to_num(moved(mixed, shifts.round(), HOST_MARGIN))
        for row in np.flatnonzero(some(self.rng, count, 0.25)):
            galaxies[row] *= 1 + invented.nebular_lines(rng, GRID.wavelength * np.exp(-GRID.step * shifts[row]))
        return galaxies

    def _blend(self, rows: Array, flux: Array, shifts: Array) -> Array:
        """Add some of another supernova of the same type, for more variety than there is. Gives which rows got any."""
        chosen = some(self.rng, len(rows), _BLENDED)[:, 0] & self._is_transient[rows]
        chosen &= np.isfinite(self._shifts[rows])
        for row in np.flatnonzero(chosen):
            alike, totals = self._alike[self._types[rows[row]]]
            other = alike[np.searchsorted(totals, self.rng.random() * totals[-1])]
            added = moved(self.examples.flux[other : other + 1], np.round([shifts[row] - self._shifts[other]]))[0]
            both = np.isfinite(added + flux[row])
            if both.sum() > 0.7 * np.isfinite(flux[row]).sum():
                scale = np.abs(flux[row, both]).mean() / (np.abs(added[both]).mean() + 1e-9)
                flux[row] += self.rng.uniform(0, 0.5) * (added * scale - flux[row])
        return np.asarray(chosen)

    def _add_hosts(self, drawn: Array, flux: Array, shifts: Array) -> None:
        """A tidal disruption is in a nucleus, so it nearly always has some."""
        names = self._names[drawn]
        chances = np.select([names == "TDE", self._is_transient[drawn], names == "AGN"], [0.8, 0.35, 0.3], 0)
        rows = np.flatnonzero((self.rng.random(len(flux)) < chances) & np.isfinite(shifts))
        hosts = self._galaxies(shifts[rows]) + 0 * flux[rows]
        share = self.rng.uniform(0, np.where(names[rows] == "TDE", 0.65, _MOST_HOST_LIGHT))[:, None]
        flux[rows] = (1 - share) * flux[rows] + share * hosts / _level(hosts)

    def _observe(self, flux: Array, is_often_faint: Array) -> None:
        count, rng = len(flux), self.rng
        flux *= 1 - some(self.rng, count, 0.3) * rng.uniform(-0.2, 1.1, (count, 1)) * _TELLURIC
        residuals = (
            rng.standard_normal((count, len(_SKY)), np.float32)
            * some(self.rng, count, 0.25)
            * rng.exponential(0.2, (count, 1))
        )
        size = noise_levels(rng, flux.shape, (-1.9, -0.55), share=0.55, rise=1, best_place=(-0.3, 0.3))
        size *= np.where(rng.random(count) < np.where(is_often_faint, 0.3, 0.04), 4, 1)[:, None]
        flux += residuals @ _SKY + size * self._noise[rng.integers(len(self._noise), size=count)]
        spiked = np.flatnonzero(some(self.rng, count, 0.15))
        flux[spiked, rng.integers(GRID.n_bins, size=len(spiked))] += rng.exponential(1.5, len(spiked))
        for row in np.flatnonzero(some(self.rng, count, 0.25)):
            flux[row] = blurred(flux[row], 1 / (2.355 * GRID.step * 10 ** rng.uniform(1.9, 2.7)))  # R from 80 to 500.

    def _reduced(self, flux: Array) -> Array:
        """Some with their continuum divided out, and a few with it subtracted."""
        draws = self.rng.random(len(flux))
        rows = np.flatnonzero(draws < 0.05)
        continuum = continuum_of(flux[rows], int(self.rng.integers(50, 200)))
        flux[rows] = np.where(draws[rows, None] < 0.012, flux[rows] - continuum, flux[rows] / continuum)
        return flux

    def _cropped(self, flux: Array) -> Array:
        count, known = len(flux), np.isfinite(flux)
        first, last = known.argmax(axis=1)[:, None], GRID.n_bins - known[:, ::-1].argmax(axis=1)[:, None]
        spare = np.maximum(last - first - _FEWEST_BINS, 0)
        cuts = np.minimum(self.rng.exponential(45, (count, 2)) * some(self.rng, count, 0.7), spare / 2)
        hole = (
            self.rng.uniform(0, GRID.n_bins, (count, 1)),
            self.rng.exponential(8, (count, 1)) * some(self.rng, count, 0.15),
        )
        kept = (first + cuts[:, :1] <= _BINS) & (last - cuts[:, 1:] > _BINS) & (np.abs(_BINS - hole[0]) >= hole[1])
        return np.where(kept, flux, np.float32(np.nan))
