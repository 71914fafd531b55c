"""The one way to identify spectra: gather the evidence, decide once, and write each column once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, concatenated_columns
from dracula.core.workers import one_thread
from dracula.data.columns import section_columns
from dracula.data.kinds import KINDS
from dracula.data.redshifts import CONTRADICTED, GIVEN, REFINED, KnownRedshifts, Redshift
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import NOT_A_SUPERNOVA, UNKNOWN, is_transient
from dracula.identify.candidates import SCANNED_KINDS
from dracula.identify.evidence import Fits
from dracula.identify.grid import signal_to_noise
from dracula.identify.identifier import STAR_COLUMNS, WeighedEvidence, blank_columns, shipped_identifier
from dracula.identify.line_spectra import STEP, LineSpectra
from dracula.identify.model import Typer, shipped
from dracula.identify.posterior import Posterior
from dracula.identify.redshifts import Redshifts, in_the_sky
from dracula.identify.type_choice import TypeChoice, narrowed

TOO_NOISY = "too noisy"
TOO_SHORT = "too short"
UNLIKE_ANY = "unlike anything known"
MAYBE_NONE = "may be no supernova"
TOO_FAR = "the given redshift is over"
UNSURE = "unsure of the group"
UNLIKELY = "the assumed type is unlikely"
UNSURE_OF_REDSHIFT = "unsure of the redshift"
POOR_FIT = "a poor fit"
COLUMNS = section_columns("answer")
ROWS_AT_ONCE = 48
# All were chosen on spectra that the networks had not seen, from among the training objects.
POOREST_FIT = 0.005
"""Of `fit_quality`."""
LEAST_RUNNER_UP = 0.1
_LEAST_RUNNER_UP_IF_UNSURE = 0.01
_LEAST_SIGNAL_TO_NOISE = 2.0
_FEWEST_BINS = 300
_MOST_UNKNOWN = 0.25
# Low, since a galaxy with a wavy flux calibration looks much like a supernova in its host.
_MOST_NOT_A_SUPERNOVA = 0.03
_LEAST_PROBABILITY = 0.5
_SAME_REDSHIFT = 0.02
"""A transient's two solutions are one if they are nearer than this."""


@dataclass(frozen=True)
class Identification:
    """The answers for some spectra, with what they were made from. Every array has a line for each spectrum."""

    columns: dict[str, Array]
    """By the names in COLUMNS."""
    choice: TypeChoice
    redshifts: Redshifts
    unaided: Posterior
    """What the typer reads in the flux alone."""
    weighed: WeighedEvidence | None
    fits: Fits | None
    """Of the winning models. A user's own typer has neither these nor the `weighed` evidence."""

    def __len__(self) -> int:
        return len(self.choice.group)

    @property
    def lines(self) -> LineSpectra:
        """The spectra, as the shipped models saw them."""
        assert self.weighed is not None
        return self.weighed.evidence.lines

    @property
    def shifts(self) -> Array:
        """The ln(1 + z) at which each was fitted, in the bins of the `lines`."""
        return self.redshifts.log_one_plus_z / STEP


def identify(
    flux: Array,
    given: KnownRedshifts,
    spectra: Sequence[Spectrum] = (),
    *,
    own: Typer | None = None,
    assumed: Array | None = None,
) -> list[Identification]:
    """Any number of spectra, ROWS_AT_ONCE at a time. Their `flux` (spectra, bins) is on the typer's grid.

    The shipped models need the `spectra` themselves too, as observed; a user's `own` typer goes by the flux alone.
    `assumed` (types,) is True for the types that the answer must be among.
    """
    typer = own or shipped()
    found = []
    with one_thread():
        for rows in (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(flux), ROWS_AT_ONCE)):
            unaided = typer.read(flux[rows], stops_early=own is None)
            weighed = None
            if own is None:
                posterior = narrowed(typer, unaided, given[rows])
                weighed = shipped_identifier().weigh(
                    typer, posterior, spectra[rows], given[rows], flux=flux[rows], assumed=assumed
                )
            found.append(decide(typer, unaided, flux[rows], given[rows], weighed=weighed, assumed=assumed))
    return found


def decide(
    typer: Typer,
    unaided: Posterior,
    flux: Array,
    given: KnownRedshifts,
    *,
    weighed: WeighedEvidence | None = None,
    assumed: Array | None = None,
) -> Identification:
    """From what the typer reads in the `flux` alone, and whatever else was `weighed`."""
    if weighed:
        choice = TypeChoice.of(typer, weighed.posterior, given, weighed.allowed)
    else:
        choice = TypeChoice.of(typer, narrowed(typer, unaided, given), given, assumed)
    redshifts = Redshifts.settle(choice, unaided, given, weighed)
    fits = None
    of_fits = blank_columns(len(flux), ("fit_quality", *STAR_COLUMNS))
    if weighed:
        models = weighed.identifier.models
        shifts = redshifts.log_one_plus_z / STEP
        fits = models.fitted(weighed.evidence.lines, choice.categories, shifts)
        of_fits = {"fit_quality": models.qualities(choice.categories, fits.misfit)}
        of_fits |= weighed.star_columns(choice.categories == "star", shifts)
    flags = _flags(choice, redshifts, flux, of_fits["fit_quality"], is_assumed=assumed is not None)
    words = ["; ".join(name for name, where in flags.items() if where[row]) for row in range(len(flux))]
    columns = {
        **choice.columns(names_kinds=bool(weighed)),
        **redshifts.columns,
        **of_fits,
        "fit_quality": of_fits["fit_quality"].round(3),
        "flag": np.array(words, text.TEXT),
        **_runner_up(choice, given, weighed, flags[UNSURE_OF_REDSHIFT]),
    }
    return Identification({name: columns[name] for name in COLUMNS}, choice, redshifts, unaided, weighed, fits)


def _flags(
    choice: TypeChoice, redshifts: Redshifts, flux: Array, quality: Array, *, is_assumed: bool
) -> dict[str, Array]:
    """By the words of each doubt: True for the spectra that it is about."""
    typer = choice.typer
    by_group = choice.probabilities @ typer.membership.T
    likeliest = by_group.max(axis=1) if is_assumed else choice.probability
    of_unknown = choice.probabilities @ (np.array(typer.types) == UNKNOWN)
    of_no_supernova = by_group @ (np.array(typer.groups) == NOT_A_SUPERNOVA)
    # The chance of a galaxy's redshift already allows for noise.
    may_be_noise = ~redshifts.is_scanned | redshifts.is_unsure
    return {
        TOO_NOISY: may_be_noise & (signal_to_noise(flux) < _LEAST_SIGNAL_TO_NOISE),
        TOO_SHORT: np.isfinite(flux).sum(axis=1) < _FEWEST_BINS,
        UNLIKE_ANY: of_unknown > np.minimum(_MOST_UNKNOWN, 0.999 * likeliest),
        MAYBE_NONE: choice.is_transient & (of_no_supernova > _MOST_NOT_A_SUPERNOVA),
        CONTRADICTED: redshifts.is_contradicted,
        f"{TOO_FAR} {typer.grid.highest_redshift:g}": redshifts.is_too_far,
        UNLIKELY if is_assumed else UNSURE: choice.probability < _LEAST_PROBABILITY,
        UNSURE_OF_REDSHIFT: redshifts.is_unsure & ~redshifts.is_contradicted,
        POOR_FIT: quality < POOREST_FIT,
    }


def _runner_up(
    choice: TypeChoice, given: KnownRedshifts, weighed: WeighedEvidence | None, is_unsure: Array
) -> dict[str, Array]:
    """The likeliest other answer: another group or kind, or the same one at another redshift."""
    rivals = [_rival_group(choice, given, only_transients=bool(weighed))]
    rivals += _rival_kinds(choice, given, weighed) if weighed else []
    names, chances, redshifts = (np.array(one) for one in zip(*rivals, strict=True))
    best = chances.argmax(axis=0), np.arange(len(is_unsure))
    counts = chances[best] >= np.where(is_unsure, _LEAST_RUNNER_UP_IF_UNSURE, LEAST_RUNNER_UP)
    return {
        "runner_up": np.where(counts, names[best], "").astype(text.TEXT),
        "runner_up_probability": np.where(counts, chances[best].round(4), np.nan),
        "runner_up_redshift": np.where(counts, redshifts[best].round(4), np.nan),
    }


Rival = tuple[list[str], Array, Array]
"""For each spectrum: its name, its probability and its redshift."""


def _rival_group(choice: TypeChoice, given: KnownRedshifts, *, only_transients: bool) -> Rival:
    typer, posterior = choice.typer, choice.posterior
    rows = np.arange(len(choice.group))
    of_transients = np.array([is_transient(name) for name in typer.groups])
    masses = posterior.mass @ typer.membership.T.astype(np.float32)
    masses[rows, :, choice.group] *= posterior.elsewhere(choice.solution.shift) & choice.is_transient[:, None]
    masses *= of_transients | (not only_transients)
    second = masses.sum(axis=1).argmax(axis=1)
    mass = masses[rows, :, second]
    probability = mass.sum(axis=1, dtype=float)
    redshift = in_the_sky(typer.grid, posterior.solution(mass, second).shift, given)
    names = [typer.groups[place] for place in second]
    return names, probability * (probability >= LEAST_RUNNER_UP), np.where(of_transients[second], redshift, np.nan)


def _rival_kinds(choice: TypeChoice, given: KnownRedshifts, weighed: WeighedEvidence) -> list[Rival]:
    """A galaxy or a quasar at another redshift; and then each kind but the transients."""

    def redshift_of(shifts: Array) -> Array:
        return np.where(given.at_rest, np.nan, np.expm1(STEP * shifts))

    candidates = weighed.candidates
    by_kind = dict(zip(KINDS, weighed.by_kind.T, strict=True))
    of_scanned = sum(by_kind[kind] for kind in SCANNED_KINDS) * np.isin(choice.kinds.tolist(), SCANNED_KINDS)
    names = [SCANNED_KINDS[place] for place in candidates.other_kind]
    rivals = [(names, of_scanned * candidates.other_chance, redshift_of(candidates.other_shift))]
    for kind in KINDS[1:]:
        shifts = weighed.evidence.shifts[:, KINDS.index(kind)] if kind in SCANNED_KINDS else np.full(len(names), np.nan)
        rivals.append(([kind] * len(names), by_kind[kind] * (choice.kinds != kind), redshift_of(shifts)))
    return rivals


def joined(parts: Sequence[Identification]) -> dict[str, Array]:
    """The COLUMNS of all of them, with their `probabilities` and `best_type`."""
    return concatenated_columns(
        [one.columns | {"probabilities": one.choice.probabilities, "best_type": one.choice.best_type} for one in parts]
    )


def redshift_of_answer(line: dict[str, Any], kinds: Sequence[str]) -> Redshift:
    """The redshift in one spectrum's COLUMNS, unless it was fitted and is in doubt, or is not of one of the `kinds`.

    A doubt about its group alone is no bar.
    """
    settled = Redshift(float(line["redshift"]), float(line["redshift_error"]), str(line["redshift_from"]))
    if settled.source in {GIVEN, REFINED}:
        return settled
    if line["kind"] not in kinds or np.isnan(settled.value):
        return Redshift(refusal=f"it is typed as {line['type']}")
    if flags := [flag for flag in line["flag"].split("; ") if flag not in {"", UNSURE}]:
        return Redshift(refusal=f"it is flagged ({'; '.join(flags)})")
    is_elsewhere = not abs(line["runner_up_redshift"] - settled.value) < _SAME_REDSHIFT
    if line["kind"] == "transient" and line["runner_up"] and is_elsewhere:
        other = "" if np.isnan(line["runner_up_redshift"]) else f" at {line['runner_up_redshift']:.3f}"
        return Redshift(refusal=f"it may be {line['group']} at {settled.value:.3f} or {line['runner_up']}{other}")
    return settled
