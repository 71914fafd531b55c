"""What the typer says of each spectrum, and why that may mean little."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, concatenated_columns
from dracula.core.workers import one_thread
from dracula.data.rows import numbers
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
COLUMNS = (
    *("group", "probability", "type", "type_probability", "flag"),
    *("redshift", "redshift_error", "redshift_from", "fitted_redshift", "phase", "phase_error"),
    *("runner_up", "runner_up_probability", "runner_up_redshift"),
)
ROWS_AT_ONCE = 128

# All were chosen on spectra that the networks had not seen, from among the training objects.
_SURE_OF_TYPE = 0.7
_LEAST_RUNNER_UP = 0.1
_LEAST_SIGNAL_TO_NOISE = 2.0
_FEWEST_BINS = 300
_MOST_UNKNOWN = 0.25
# Low, since a galaxy with a wavy flux calibration looks much like a supernova in its host.
_MOST_NOT_A_SUPERNOVA = 0.03
_LEAST_PROBABILITY = 0.5
# How far a catalogue's redshift may be off, and one with only two decimals.
_PRECISE = 0.001
_ROUNDED = 0.005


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
    def of(cls, rows: Table, limits: tuple[float, float] | None = None) -> Self:
        """What the rows say. A range of `limits` takes the place of the redshifts that are not yet removed."""
        redshift, at_rest = numbers(rows, "redshift"), numbers(rows, "rest_frame") == 1
        return cls(np.where(at_rest, redshift, np.nan), at_rest, limits) if limits else cls(redshift, at_rest)

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The lowest and the highest redshift that each spectrum may have, as it stands."""
        margin = np.where((self.redshift.round(2) == self.redshift) & (self.redshift != 0), _ROUNDED, _PRECISE)
        centre = np.where(self.at_rest, 0, self.redshift)
        low = np.where(np.isnan(centre), self.limits[0], centre - margin)
        return low, np.where(np.isnan(centre), self.limits[1], centre + margin)


@dataclass
class Answers:
    """What a typer says of some spectra. Every array has a line for each."""

    columns: dict[str, Array]
    """By the names in COLUMNS."""
    probabilities: Array
    """(rows, types)"""
    best_type: Array
    """The place of the likeliest type in the likeliest group, however unsure."""
    shift: Array
    """Of the spectrum as it stands, in bins: given, or else fitted."""
    age: Array
    unaided: list[Posterior]
    """For the first few rows: what the typer reads in the flux alone."""


def answer(typer: Typer, flux: Array, given: KnownRedshifts, n_unaided: int = 0) -> Answers:
    """The type, redshift and age of any number of rows (rows, bins) on the typer's grid."""
    parts, unaided = [], []
    for start in range(0, len(flux), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        with one_thread():
            parts.append(from_posterior(typer, free := typer.read(flux[rows]), flux[rows], given[rows]))
        unaided += [free[row : row + 1] for row in range(min(n_unaided - start, len(free.mass)))]
    names = ("probabilities", "best_type", "shift", "age")
    arrays = concatenated_columns([{name: vars(part)[name] for name in names} for part in parts])
    return Answers(concatenated_columns([part.columns for part in parts]), **arrays, unaided=unaided)


def from_posterior(typer: Typer, free: Posterior, flux: Array, given: KnownRedshifts) -> Answers:
    """`free` is what the typer reads in the flux alone."""
    membership, transient = typer.membership, np.array([is_transient(group) for group in typer.groups])
    low, high = map(typer.grid.shift_of, given.bounds)
    is_too_far = given.bounds[0] > typer.grid.highest_redshift
    has_redshift = membership[transient].any(axis=0) | (np.array(typer.types) == "galaxy")
    posterior = free.narrowed(low, high, has_redshift) if np.isfinite(low).any() else free
    by_type = posterior.mass.sum(axis=1, dtype=float)
    by_group = by_type @ membership.T
    group, probability = by_group.argmax(axis=1), by_group.max(axis=1)
    best_type = (by_type * membership[group]).argmax(axis=1)
    found = posterior.solution(
        posterior.of_types(membership[group]), group, (low, high) if np.isfinite(low).any() else None
    )
    # The typer allows for a range that is wrong. Its end is then no answer.
    is_outside = np.isnan(given.redshift) & ~given.at_rest & ((found.shift < low) | (found.shift > high))

    any_transient = free.of_types(membership[transient].any(axis=0))
    shares = (any_transient / any_transient.sum(axis=1, keepdims=True)).astype(float)
    agreement = np.minimum((shares * free.below(high)).sum(axis=1), 1 - (shares * free.below(low)).sum(axis=1))
    flags = {
        TOO_NOISY: signal_to_noise(flux) < _LEAST_SIGNAL_TO_NOISE,
        TOO_SHORT: np.isfinite(flux).sum(axis=1) < _FEWEST_BINS,
        UNLIKE_ANY: by_type @ (np.array(typer.types) == UNKNOWN) > np.minimum(_MOST_UNKNOWN, 0.999 * probability),
        MAYBE_NONE: transient[group] & (by_group @ (np.array(typer.groups) == NOT_A_SUPERNOVA) > _MOST_NOT_A_SUPERNOVA),
        CONTRADICTED: transient[group] & ((agreement < LEAST_AGREEMENT) | is_outside) & np.isfinite(low) & ~is_too_far,
        f"{TOO_FAR} {typer.grid.highest_redshift:g}": is_too_far,
        UNSURE: probability < _LEAST_PROBABILITY,
    }
    types, groups = np.array(typer.types, text.TEXT), np.array(typer.groups, text.TEXT)
    is_sure = (of_type := by_type[np.arange(len(flux)), best_type]) >= _SURE_OF_TYPE * probability
    is_dated = transient[group] & np.isin(types, np.array(typer.dated or [], text.TEXT))[best_type]
    columns = {
        "type": np.where(is_sure, types[best_type], groups[group]),
        "group": groups[group],
        "probability": probability.round(4),
        **_redshifts(typer, given, found, transient[group] & ~is_outside),
        "type_probability": np.where(is_sure, of_type, probability).round(4),
        "phase": np.where(is_dated, phase_of(found.age), np.nan).round(1),
        "phase_error": np.where(is_dated, typer.age_factor * 10 * np.cosh(found.age) * found.age_error, np.nan).round(
            1
        ),
        "flag": np.array(["; ".join(name for name in flags if flags[name][i]) for i in range(len(flux))], text.TEXT),
        **_runner_up(typer, posterior, given, group, found),
    }
    unaided = free.solution(free.of_types(membership[group]), group).shift
    columns["fitted_redshift"] = np.where(transient[group], _in_the_sky(typer, unaided, given), np.nan).round(4)
    exact = typer.grid.shift_of(np.where(given.at_rest, 0, given.redshift))
    return Answers(columns, by_type, best_type, np.where(np.isnan(exact), found.shift, exact), found.age, [])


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
    typer: Typer, posterior: Posterior, given: KnownRedshifts, group: Array, found: Solution
) -> dict[str, Any]:
    """The likeliest other group, or the same one at another redshift."""
    membership, rows = typer.membership, np.arange(len(group))
    transient = np.array([is_transient(name) for name in typer.groups])
    masses = posterior.mass @ membership.T.astype(np.float32)
    masses[rows, :, group] *= posterior.elsewhere(found.shift) & transient[group, None]
    second = masses.sum(axis=1).argmax(axis=1)
    mass = masses[rows, :, second]
    probability, shift = mass.sum(axis=1, dtype=float), posterior.solution(mass, second).shift
    counts = probability >= _LEAST_RUNNER_UP
    return {
        "runner_up": np.where(counts, np.array(typer.groups, text.TEXT)[second], ""),
        "runner_up_probability": np.where(counts, probability.round(4), np.nan),
        "runner_up_redshift": np.where(counts & transient[second], _in_the_sky(typer, shift, given), np.nan).round(4),
    }


def in_words(line: Any) -> list[str]:
    """A line of types.csv as a sentence, and a second for any doubt."""
    name, group = line["type"], line["group"]
    facts = [f"{group} (probability {min(line['probability'], 0.999):.3f})"]
    if name != group:
        facts.append(f"type {name} ({min(line['type_probability'], 0.99):.2f})")
    if np.isfinite(line["redshift"]):
        error = " as given" if line["redshift_from"] == "given" else f" ± {line['redshift_error']:.4f}"
        facts.append(f"z = {line['redshift']:.4f}{error}")
    if np.isfinite(line["phase"]):
        facts.append(f"phase {line['phase']:+z.1f} ± {line['phase_error']:.1f} d")
    doubts = []
    if line["flag"]:
        better = f" ({line['fitted_redshift']:.4f} fits better)"
        doubts.append(f"Flagged: {line['flag'].replace(CONTRADICTED, CONTRADICTED + better)}.")
    if line["runner_up"]:
        place = f" at z = {line['runner_up_redshift']:.4f}" if np.isfinite(line["runner_up_redshift"]) else ""
        doubts.append(f"Or {line['runner_up']}{place} (probability {line['runner_up_probability']:.3f}).")
    return [", ".join(facts), *([" ".join(doubts)] if doubts else [])]
