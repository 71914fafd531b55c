"""The likeliest group and type of each spectrum, with its redshift and age as the typer reads them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.data.redshifts import KnownRedshifts
from dracula.data.transient_types import is_transient
from dracula.identify.grid import phase_of
from dracula.identify.model import Typer
from dracula.identify.posterior import LEAST_AGREEMENT, Posterior, Solution

# All were chosen on spectra that the networks had not seen, from among the training objects.
SURE_OF_TYPE = 0.7
"""The share of its group's probability from which a type is named."""
_NEBULAR_FROM = {"Ia": 100, "stripped": 100, "II": 130}
"""Days from maximum light."""
_PLAINLY_TRANSIENT = 0.6
"""A probability, from the flux alone."""
_LEAST_IN_REACH = 0.1
"""The share of that which must lie in solutions that reach a given redshift."""
_VAGUEST_PHASE = 25
"""In days: a late spectrum whose phase has a larger error gets none."""
NEBULAR = "nebular"


def contradicts(typer: Typer, unaided: Posterior, given: KnownRedshifts) -> Array:
    """Whether, if it is a transient, the flux alone gives little probability to solutions that reach the bounds."""
    mass = unaided.of_types(typer.is_transient).astype(float)
    low, high = map(typer.grid.shift_of, given.bounds)
    shares = mass / mass.sum(axis=1, keepdims=True) * unaided.near(low, high)
    agreement = np.minimum((shares * unaided.below(high)).sum(axis=1), (shares * (1 - unaided.below(low))).sum(axis=1))
    is_elsewhere = np.isfinite(low) & (shares.sum(axis=1) < _LEAST_IN_REACH)
    return np.asarray((agreement < LEAST_AGREEMENT) | is_elsewhere)


def narrowed(typer: Typer, unaided: Posterior, given: KnownRedshifts) -> Posterior:
    """What the typer reads in the flux alone, given what is known of the redshifts.

    A redshift that a plain transient contradicts is left out, since it would single out some unlikely type.
    """
    low, high = map(typer.grid.shift_of, given.bounds)
    if np.isnan(low).all():
        return unaided
    is_plain = unaided.of_types(typer.is_transient).sum(axis=1) > _PLAINLY_TRANSIENT
    low[is_plain & contradicts(typer, unaided, given) & ~given.has_range] = np.nan
    return unaided.narrowed(low, high, typer.is_transient | np.isin(typer.types, typer.also_placed))


def _within_range(typer: Typer, posterior: Posterior, given: KnownRedshifts) -> Posterior:
    """The transients' whole probability, moved to the redshifts that a user's range allows.

    `narrowed` allows for a redshift that is wrong. A range is a choice, so the best solution is sought within it.
    """
    rows = np.flatnonzero(given.has_range & (given.bounds[0] < typer.grid.highest_redshift))
    if not len(rows):
        return posterior
    some, is_moved = posterior[rows], typer.is_transient
    low, high = (typer.grid.shift_of(one[rows]) for one in given.bounds)
    before = some.mass[:, :, is_moved].astype(float)
    mass = posterior.mass.copy()
    after = before * (some.below(high) - some.below(low) + 1e-200)[:, :, None]
    after *= before.sum(axis=(1, 2), keepdims=True) / (after.sum(axis=(1, 2), keepdims=True) + 1e-300)
    mass[np.ix_(rows, np.arange(mass.shape[1]), is_moved)] = after
    return replace(posterior, mass=mass)


@dataclass(frozen=True)
class TypeChoice:
    """Every array has a line for each spectrum."""

    typer: Typer
    posterior: Posterior
    probabilities: Array
    """(rows, types)"""
    group: Array
    """Its place among the typer's groups."""
    probability: Array
    """Of that group."""
    best_type: Array
    """The place of the likeliest type in that group, however unsure."""
    solution: Solution

    @classmethod
    def of(cls, typer: Typer, posterior: Posterior, given: KnownRedshifts, allowed: Array | None) -> Self:
        """The choice is among the `allowed` types, which are (types,) or (rows, types) of True."""
        posterior = _within_range(typer, posterior, given)
        by_type = posterior.mass.sum(axis=1, dtype=float)
        permitted = (by_type + 1e-300) * (1 if allowed is None else allowed)
        by_group = permitted @ typer.membership.T
        group = by_group.argmax(axis=1)
        in_group = typer.membership[group]

        mass = posterior.of_types(in_group & (permitted > 0))
        low, high = map(typer.grid.shift_of, given.bounds)
        limits = (low, high) if np.isfinite(low).any() else None
        solution = posterior.solution(mass / mass.max(axis=1, keepdims=True).clip(1e-37), group, limits)
        solution = solution._replace(shift=np.where(given.has_range, solution.shift.clip(low, high), solution.shift))
        best_type = (permitted * in_group).argmax(axis=1)
        return cls(typer, posterior, by_type, group, by_group.max(axis=1), best_type, solution)

    @property
    def groups(self) -> Array:
        """The name of each one's group."""
        return np.asarray(np.array(self.typer.groups, text.TEXT)[self.group])

    @property
    def kinds(self) -> Array:
        return np.asarray(self.typer.kinds.astype(text.TEXT)[self.best_type])

    @property
    def categories(self) -> Array:
        return np.asarray(self.typer.categories[self.best_type])

    @property
    def is_transient(self) -> Array:
        return np.asarray(np.array([is_transient(name) for name in self.typer.groups])[self.group])

    def columns(self, *, names_kinds: bool) -> dict[str, Array]:
        """An unsure type gives way to its group; or, if it `names_kinds` and is no transient, to its kind."""
        of_type = self.probabilities[np.arange(len(self.group)), self.best_type]
        is_sure = of_type >= SURE_OF_TYPE * self.probability - 1e-299
        broader = np.where(self.is_transient | (not names_kinds), self.groups, self.kinds)
        return {
            "kind": self.kinds,
            "group": self.groups,
            "probability": self.probability.round(4),
            "type": np.where(is_sure, np.array(self.typer.types, text.TEXT)[self.best_type], broader),
            "type_probability": np.where(is_sure, of_type, self.probability).round(4),
            **self._phases(),
        }

    def _phases(self) -> dict[str, Array]:
        typer, found = self.typer, self.solution
        phase = phase_of(found.age)
        error = typer.age_factor * 10 * np.cosh(found.age) * found.age_error
        is_nebular = typer.tells_nebular & (phase > [_NEBULAR_FROM.get(one, np.inf) for one in self.groups.tolist()])
        is_late = typer.tells_nebular & (phase > min(_NEBULAR_FROM.values()))
        is_dated = self.is_transient & np.isin(typer.types, typer.dated or [])[self.best_type]
        is_dated &= ~(is_late & (error > _VAGUEST_PHASE))
        return {
            "phase": np.where(is_dated, phase, np.nan).round(1),
            "phase_error": np.where(is_dated, error, np.nan).round(1),
            "phase_note": np.where(is_nebular, NEBULAR, "").astype(text.TEXT),
        }
