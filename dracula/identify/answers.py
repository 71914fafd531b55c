"""What the typer says of each spectrum, and why that may mean little."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, concatenated_columns
from dracula.core.workers import one_thread
from dracula.data.redshifts import ROUNDING, rounding_error
from dracula.data.rows import numbers
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import NOT_A_SUPERNOVA, UNKNOWN, is_transient
from dracula.identify.grid import phase_of, signal_to_noise
from dracula.identify.model import Typer
from dracula.identify.posterior import LEAST_AGREEMENT, Posterior, Solution

TOO_NOISY = "too noisy"
TOO_SHORT = "too short"
UNLIKE_ANY = "unlike anything known"
MAYBE_NONE = "may be no supernova"
CONTRADICTED = "contradicts the given redshift"
TOO_FAR = "the given redshift is over"
UNSURE = "unsure of the group"
UNLIKELY = "the assumed type is unlikely"
OF_STARS = ("subclass", "letter_probability", "teff", "teff_error", "logg", "logg_error", "feh", "feh_error")
COLUMNS = (
    *("kind", "group", "probability", "type", "type_probability", "flag", "fit_quality"),
    *("redshift", "redshift_error", "redshift_probability", "redshift_from", "fitted_redshift"),
    *("host_redshift", "host_redshift_error"),
    *("phase", "phase_error", "phase_note", *OF_STARS, "radial_velocity", "radial_velocity_error"),
    *("runner_up", "runner_up_probability", "runner_up_redshift"),
)
NEBULAR = "nebular"
ROWS_AT_ONCE = 128

# All were chosen on spectra that the networks had not seen, from among the training objects.
SURE_OF_TYPE = 0.7
LEAST_RUNNER_UP = 0.1
_LEAST_SIGNAL_TO_NOISE = 2.0
_FEWEST_BINS = 300
_MOST_UNKNOWN = 0.25
# Low, since a galaxy with a wavy flux calibration looks much like a supernova in its host.
_MOST_NOT_A_SUPERNOVA = 0.03
_LEAST_PROBABILITY = 0.5
_NEBULAR_FROM = {"Ia": 100, "stripped": 100, "II": 130}
"""Days from maximum light."""
_VAGUEST_PHASE = 25
"""In days: a late spectrum whose phase has a larger error gets none."""
_PRECISE = 0.001
"""How far a catalogue's redshift may be off, if it has more than two decimals."""


@dataclass
class KnownRedshifts:
    """What is known of each spectrum's redshift. Each is (rows,), with NaN for nothing."""

    redshift: Array
    at_rest: Array
    """True where the redshift is already removed."""
    limits: tuple[float, float] = (np.nan, np.nan)
    """For the spectra that have no `redshift`."""

    @classmethod
    def nothing(cls, count: int) -> Self:
        return cls(np.full(count, np.nan), np.zeros(count, bool))

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.redshift[rows], self.at_rest[rows], self.limits)

    @classmethod
    def of_spectra(cls, spectra: Sequence[Spectrum], limits: tuple[float, float] | None = None) -> Self:
        """What their `meta` says. A redshift that the typer itself fitted would only seem to confirm it."""
        metas = [one.meta for one in spectra]
        is_fitted = np.array([meta.get("review", {}).get("redshift_from") == "fitted" for meta in metas], bool)
        is_ignored = np.array([bool(limits) and not meta.get("was_at_rest") for meta in metas], bool)
        redshift = np.where(is_fitted | is_ignored, np.nan, np.array([meta.get("redshift") for meta in metas], float))
        return cls(redshift, np.array([bool(meta.get("rest_frame")) for meta in metas], bool), limits or cls.limits)

    @classmethod
    def of(cls, rows: Table, limits: tuple[float, float] | None = None) -> Self:
        """What the rows say. A range of `limits` takes the place of the redshifts that are not yet removed."""
        redshift, at_rest = numbers(rows, "redshift"), numbers(rows, "rest_frame") == 1
        return cls(np.where(at_rest, redshift, np.nan), at_rest, limits) if limits else cls(redshift, at_rest)

    @property
    def has_range(self) -> Array:
        """(rows,) Whether it is the `limits` that bound each."""
        return np.asarray(np.isnan(self.redshift) & ~self.at_rest & np.isfinite(self.limits[0]))

    @property
    def error(self) -> Array:
        """(rows,) The 1σ that rounding leaves in a redshift with only two decimals; 0 for any other."""
        return rounding_error(self.redshift)

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The lowest and the highest redshift that each spectrum may have, as it stands."""
        margin = np.where(self.error > 0, ROUNDING, _PRECISE)
        centre = np.where(self.at_rest, 0, self.redshift)
        low = np.where(np.isnan(centre), self.limits[0], centre - margin)
        return low, np.where(np.isnan(centre), self.limits[1], centre + margin)


@dataclass
class Answers:
    """What a typer says of some spectra. Every array has a line for each."""

    columns: dict[str, Array]
    """By the names in COLUMNS, but for `flag`."""
    flags: dict[str, Array]
    """By the words of each doubt: True for the spectra that it is about."""
    probabilities: Array
    """(rows, types)"""
    best_type: Array
    """The place of the likeliest type in the likeliest group, however unsure."""
    shift: Array
    """Of the spectrum as it stands, in bins: given, or else fitted."""
    unaided_shift: Array
    """Of the likeliest group, from the flux alone."""
    age: Array
    unaided: Posterior
    """What the typer reads in the flux alone."""

    def __len__(self) -> int:
        return len(self.best_type)

    def all_columns(self) -> dict[str, Array]:
        count = len(self.best_type)
        flags = ["; ".join(name for name, where in self.flags.items() if where[row]) for row in range(count)]
        return blank_columns(count, COLUMNS) | self.columns | {"flag": np.array(flags, text.TEXT)}


def blank_columns(count: int, names: Sequence[str]) -> dict[str, Array]:
    return {name: np.zeros(count, text.TEXT) if name == "subclass" else np.full(count, np.nan) for name in names}


def joined(parts: Sequence[Answers]) -> dict[str, Array]:
    """The COLUMNS of all of them, with their `probabilities` and `best_type`."""
    return concatenated_columns(
        [one.all_columns() | {"probabilities": one.probabilities, "best_type": one.best_type} for one in parts]
    )


def answer(
    typer: Typer, flux: Array, given: KnownRedshifts, *, hastens: bool = False, assumed: Array | None = None
) -> Iterator[Answers]:
    """From the typer alone, for any number of rows (rows, bins) on its grid, ROWS_AT_ONCE at a time.

    `assumed` (types,) is True for the types that the answer must be among.
    """
    for rows in (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(flux), ROWS_AT_ONCE)):
        with one_thread():
            free = typer.read(flux[rows], hastens=hastens)
            found = from_posterior(typer, free, flux[rows], given[rows], allowed=assumed)
        yield found


def narrowed(typer: Typer, free: Posterior, given: KnownRedshifts) -> Posterior:
    """What the typer reads in the flux alone, given what is known of the redshifts."""
    low, high = map(typer.grid.shift_of, given.bounds)
    is_placed = [
        is_transient(group) or name in typer.also_placed
        for name, group in zip(typer.types, typer.group_of_type, strict=True)
    ]
    return free.narrowed(low, high, np.array(is_placed)) if np.isfinite(low).any() else free


def _within_range(typer: Typer, posterior: Posterior, given: KnownRedshifts) -> Posterior:
    """The transients' whole probability, moved to the redshifts that a user's range allows.

    `narrowed` allows for a redshift that is wrong. A range is a choice, so the best solution is sought within it.
    """
    rows = np.flatnonzero(given.has_range & (given.bounds[0] < typer.grid.highest_redshift))
    if not len(rows):
        return posterior
    some, is_moved = posterior[rows], np.array([is_transient(group) for group in typer.group_of_type])
    low, high = (typer.grid.shift_of(one[rows]) for one in given.bounds)
    before, mass = some.mass[:, :, is_moved].astype(float), posterior.mass.copy()
    after = before * (some.below(high) - some.below(low) + 1e-200)[:, :, None]
    after *= before.sum(axis=(1, 2), keepdims=True) / (after.sum(axis=(1, 2), keepdims=True) + 1e-300)
    mass[np.ix_(rows, np.arange(mass.shape[1]), is_moved)] = after
    return replace(posterior, mass=mass)


def from_posterior(
    typer: Typer,
    free: Posterior,
    flux: Array,
    given: KnownRedshifts,
    *,
    settled: Posterior | None = None,
    allowed: Array | None = None,
) -> Answers:
    """`free` is what the typer reads in the flux alone.

    Where other models have `settled` the kind, that is the final posterior. The answer is among the `allowed` types,
    which are (rows, types) of True, or (types,) if the user assumes them.
    """
    membership, transient = typer.membership, np.array([is_transient(group) for group in typer.groups])
    low, high = map(typer.grid.shift_of, given.bounds)
    is_too_far = given.bounds[0] > typer.grid.highest_redshift
    posterior = _within_range(typer, settled or narrowed(typer, free, given), given)
    by_type = posterior.mass.sum(axis=1, dtype=float)
    permitted = (by_type + 1e-300) * (1 if allowed is None else allowed)
    by_group, within_kind = by_type @ membership.T, permitted @ membership.T
    group, probability = within_kind.argmax(axis=1), within_kind.max(axis=1)
    best_type = (permitted * membership[group]).argmax(axis=1)
    mass = posterior.of_types(membership[group] & (permitted > 0))
    found = posterior.solution(
        mass / mass.max(axis=1, keepdims=True).clip(1e-37), group, (low, high) if np.isfinite(low).any() else None
    )
    found = found._replace(shift=np.where(given.has_range, found.shift.clip(low, high), found.shift))

    any_transient = free.of_types(membership[transient].any(axis=0))
    shares = (any_transient / any_transient.sum(axis=1, keepdims=True)).astype(float)
    agreement = np.minimum((shares * free.below(high)).sum(axis=1), 1 - (shares * free.below(low)).sum(axis=1))
    is_assumed = allowed is not None and allowed.ndim == 1
    likeliest = by_group.max(axis=1) if is_assumed else probability
    flags = {
        TOO_NOISY: signal_to_noise(flux) < _LEAST_SIGNAL_TO_NOISE,
        TOO_SHORT: np.isfinite(flux).sum(axis=1) < _FEWEST_BINS,
        UNLIKE_ANY: by_type @ (np.array(typer.types) == UNKNOWN) > np.minimum(_MOST_UNKNOWN, 0.999 * likeliest),
        MAYBE_NONE: transient[group] & (by_group @ (np.array(typer.groups) == NOT_A_SUPERNOVA) > _MOST_NOT_A_SUPERNOVA),
        CONTRADICTED: transient[group] & (agreement < LEAST_AGREEMENT) & np.isfinite(low) & ~is_too_far,
        f"{TOO_FAR} {typer.grid.highest_redshift:g}": is_too_far,
        UNLIKELY if is_assumed else UNSURE: probability < _LEAST_PROBABILITY,
    }
    types, groups = np.array(typer.types, text.TEXT), np.array(typer.groups, text.TEXT)
    is_sure = (of_type := by_type[np.arange(len(flux)), best_type]) >= SURE_OF_TYPE * probability - 1e-299
    is_dated = transient[group] & np.isin(types, np.array(typer.dated or [], text.TEXT))[best_type]
    kinds = typer.kinds.astype(text.TEXT)[best_type]
    columns = {
        "kind": kinds,
        "type": np.where(is_sure, types[best_type], np.where(transient[group] | (not settled), groups[group], kinds)),
        "group": groups[group],
        "probability": probability.round(4),
        **_redshifts(typer, given, found, transient[group] & ~is_too_far),
        "type_probability": np.where(is_sure, of_type, probability).round(4),
        **_phases(typer, found, groups[group], is_dated),
        **_runner_up(typer, posterior, given, group, found, only_transients=bool(settled)),
    }
    unaided = free.solution(free.of_types(membership[group]), group).shift
    columns["fitted_redshift"] = np.where(transient[group], _in_the_sky(typer, unaided, given), np.nan).round(4)
    exact = typer.grid.shift_of(np.where(given.at_rest, 0, given.redshift))
    return Answers(
        columns, flags, by_type, best_type, np.where(np.isnan(exact), found.shift, exact), unaided, found.age, free
    )


def _phases(typer: Typer, found: Solution, groups: Array, is_dated: Array) -> dict[str, Array]:
    phase, error = phase_of(found.age), typer.age_factor * 10 * np.cosh(found.age) * found.age_error
    is_nebular = typer.tells_nebular & (phase > [_NEBULAR_FROM.get(one, np.inf) for one in groups.tolist()])
    is_late = typer.tells_nebular & (phase > min(_NEBULAR_FROM.values()))
    is_dated = is_dated & ~(is_late & (error > _VAGUEST_PHASE))
    return {
        "phase": np.where(is_dated, phase, np.nan).round(1),
        "phase_error": np.where(is_dated, error, np.nan).round(1),
        "phase_note": np.where(is_nebular, NEBULAR, "").astype(text.TEXT),
    }


def _in_the_sky(typer: Typer, shift: Array, given: KnownRedshifts) -> Array:
    """The redshift, with what was already removed put back."""
    return typer.grid.redshift_of(shift.astype(float) + np.where(given.at_rest, typer.grid.shift_of(given.redshift), 0))


def _redshifts(typer: Typer, given: KnownRedshifts, found: Solution, is_a_transient: Array) -> dict[str, Any]:
    is_fitted = is_a_transient & np.isnan(given.redshift) & ~given.at_rest
    redshift = typer.grid.redshift_of(found.shift.astype(float))
    error = typer.redshift_factor * (1 + redshift) * typer.grid.step * found.shift_error
    origin = np.select([is_fitted, np.isfinite(given.redshift)], ["fitted", "given"], "")
    return {
        "redshift": np.where(is_fitted, redshift.round(4), given.redshift),
        "redshift_error": np.where(is_fitted, error.round(4), np.nan),
        "redshift_from": origin.astype(text.TEXT),
    }


def _runner_up(
    typer: Typer, posterior: Posterior, given: KnownRedshifts, group: Array, found: Solution, *, only_transients: bool
) -> dict[str, Any]:
    """The likeliest other group, or the same one at another redshift."""
    membership, rows = typer.membership, np.arange(len(group))
    transient = np.array([is_transient(name) for name in typer.groups])
    masses = posterior.mass @ membership.T.astype(np.float32)
    masses[rows, :, group] *= posterior.elsewhere(found.shift) & transient[group, None]
    masses *= transient | (not only_transients)
    second = masses.sum(axis=1).argmax(axis=1)
    mass = masses[rows, :, second]
    probability, shift = mass.sum(axis=1, dtype=float), posterior.solution(mass, second).shift
    counts = probability >= LEAST_RUNNER_UP
    return {
        "runner_up": np.where(counts, np.array(typer.groups, text.TEXT)[second], ""),
        "runner_up_probability": np.where(counts, probability.round(4), np.nan),
        "runner_up_redshift": np.where(counts & transient[second], _in_the_sky(typer, shift, given), np.nan).round(4),
    }
