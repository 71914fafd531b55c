"""The redshift of a galaxy or a quasar, from its candidates; and a star's radial velocity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.data.kinds import STELLAR_REDSHIFT
from dracula.data.spectrum import Spectrum
from dracula.data.units import LIGHT_SPEED
from dracula.identify.answers import CONTRADICTED, TOO_FAR, TOO_NOISY, Answers, KnownRedshifts
from dracula.identify.candidates import IS_FREE, KIND_OF_CANDIDATE, SAME_REDSHIFT, SCANNED_KINDS, Ranking
from dracula.identify.line_spectra import STEP, LineSpectra
from dracula.identify.refining import SharpModel

UNSURE_OF_REDSHIFT = "unsure of the redshift"
_IN_THE_MILKY_WAY = ("star", "WD", "CV", "nova")
VACUUM_OVER_AIR = 2.77e-4
"""The logarithm of the ratio of an optical wavelength in vacuum to that in air, which is 83 km/s."""
SURE_OF_REDSHIFT = 0.95
_LEAST_CHANCE_WITHIN = 0.01
"""A spectrum that is sure of one redshift contradicts others that have less than this chance."""


@dataclass
class Chosen:
    """For each spectrum, taken as a galaxy or as a quasar. Shifts are ln(1 + z) in bins, and each is (spectra,)."""

    shift: Array
    """The best within the redshifts that are allowed."""
    chance: Array
    """That it is right, if those are."""
    free_shift: Array
    """The best of all."""
    is_contradicted: Array
    other_shift: Array
    other_chance: Array
    other_kind: Array
    """Of the likeliest candidate at another redshift: its shift, its chance, and its place in SCANNED_KINDS."""


def chosen_redshifts(ranking: Ranking, kinds: Array, given: KnownRedshifts) -> Chosen:
    """`kinds` (spectra,) are places in SCANNED_KINDS."""
    shifts, chances, rows = ranking.candidates.shift, ranking.chances, np.arange(len(kinds))
    low, high = (np.log1p(one)[:, None] / STEP for one in given.bounds)
    margin, is_own = SAME_REDSHIFT[kinds][:, None], kinds[:, None] == KIND_OF_CANDIDATE
    is_within = (shifts >= low - margin) & (shifts <= high + margin)
    # A bounded candidate may be one of the free ones again.
    is_repeated = (np.abs(shifts[:, :, None] - shifts[:, None, IS_FREE]) < 1.5) & (
        KIND_OF_CANDIDATE[:, None] == KIND_OF_CANDIDATE[IS_FREE]
    )
    counted = chances * np.where(np.isnan(low), IS_FREE, is_within & (IS_FREE | ~is_repeated.any(axis=2)))
    best, free = np.where(is_own, counted, -1).argmax(axis=1), ranking.best[rows, kinds]
    is_same, is_as_free = (np.abs(shifts - shifts[rows, one, None]) <= margin for one in (best, free))
    total = counted.sum(axis=1) + (1 - chances @ IS_FREE).clip(1e-12)
    other = np.where(is_same, -1, counted).argmax(axis=1)
    is_sure = (chances * is_as_free) @ IS_FREE > SURE_OF_REDSHIFT
    return Chosen(
        np.where(counted[rows, best] > 0, shifts[rows, best], np.nan),
        (counted * is_same).sum(axis=1) / total,
        shifts[rows, free],
        np.isfinite(low[:, 0]) & is_sure & ~is_within[rows, free] & (counted.sum(axis=1) < _LEAST_CHANCE_WITHIN),
        shifts[rows, other],
        np.where(is_same, 0, counted)[rows, other] / total,
        KIND_OF_CANDIDATE[other],
    )


@dataclass
class Redshifts:
    """What the factor models find for some spectra, each of which has been put in a category."""

    categories: Array
    given: KnownRedshifts
    chosen: Chosen
    chance_of_kinds: Array
    """(spectra,) That each is something whose redshift such a fit can give."""

    def __post_init__(self) -> None:
        self._is_scanned, self._is_star = np.isin(self.categories, SCANNED_KINDS), self.categories == "star"
        self._is_near = np.isin(self.categories, _IN_THE_MILKY_WAY)
        self._is_open = np.isnan(self.given.redshift) & ~self.given.at_rest
        self._is_contradicted = self._is_scanned & self.chosen.is_contradicted
        self._is_contradicted |= self._is_near & (self.given.bounds[0] > STELLAR_REDSHIFT)
        self._is_fitted = self._is_star | (self._is_scanned & np.isfinite(self.chosen.shift))
        self._is_fitted &= self._is_open & ~(self._is_star & self._is_contradicted)
        self._stretch, self._error = np.full((2, len(self.categories)), np.nan)

    def refine(self, models: Mapping[str, SharpModel], spectra: Sequence[Spectrum], lines: LineSpectra) -> None:
        """Find each ln(1 + z) exactly. With a redshift given, it is the best at any redshift, as a check."""
        starts = STEP * np.where(self._is_fitted, self.chosen.shift, self.chosen.free_shift) * self._is_scanned
        for row in np.flatnonzero(self._is_scanned | self._is_star).tolist():
            found = models[self.categories[row]].refined(spectra[row], lines, row, np.nan_to_num(starts[row]))
            self._stretch[row], self._error[row] = found
            if not spectra[row].meta.get("medium"):  # It was fitted as if in vacuum, but may be in air.
                self._error[row] = np.hypot(self._error[row], VACUUM_OVER_AIR)

    def shifts_to_fit(self, of_transients: Array) -> Array:
        """Where each spectrum's model is fitted, in bins: at the given redshift, if that stands and differs."""
        shifts, exact = self._stretch / STEP, np.log1p(np.where(self.given.at_rest, 0, self.given.redshift)) / STEP
        is_overruled = self._is_scanned & ~self._is_contradicted & (np.abs(shifts - exact) > SAME_REDSHIFT.max())
        return np.select([is_overruled, np.isfinite(shifts), self._is_near], [exact, shifts, 0], of_transients)

    def amend(self, found: Answers) -> None:
        """Put them among the typer's answers."""
        columns, flags, is_fitted = found.columns, found.flags, self._is_fitted
        redshift, chance = np.expm1(self._stretch), self.chosen.chance * self.chance_of_kinds
        is_seen = np.isfinite(redshift) & ~self.given.at_rest
        for name, where, values in (
            ("redshift", is_fitted, redshift),
            ("redshift_error", is_fitted, (1 + redshift) * self._error),
            ("fitted_redshift", is_seen, redshift),
        ):
            columns[name] = np.where(where, values.round(6), columns[name])
        columns["redshift_from"] = np.where(is_fitted, "fitted", columns["redshift_from"]).astype(text.TEXT)
        columns["redshift_probability"] = np.where(self._is_scanned & is_fitted, chance.round(4), np.nan)
        for name, values in (("radial_velocity", redshift), ("radial_velocity_error", self._error)):
            columns[name] = np.where(self._is_star & is_seen, LIGHT_SPEED * values, np.nan).round(1)
        is_unsure = self._is_scanned & self._is_open & (chance < SURE_OF_REDSHIFT)
        # The chance of the redshift already allows for noise, and the typer's range of redshifts is not theirs.
        flags[TOO_NOISY] &= ~self._is_scanned | is_unsure
        flags |= {name: flags[name] & ~self._is_scanned for name in flags if name.startswith(TOO_FAR)}
        flags[CONTRADICTED] |= self._is_contradicted
        flags[UNSURE_OF_REDSHIFT] = is_unsure & ~self._is_contradicted
