"""Each spectrum's redshift, settled once its type is chosen: from what is given, and from what each model fits."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, rows_of_fields
from dracula.data.kinds import STELLAR_REDSHIFT
from dracula.data.redshifts import FITTED, GIVEN, OF_HOST, REFINED, KnownRedshifts
from dracula.data.units import LIGHT_SPEED
from dracula.identify.candidates import SAME_REDSHIFT, SCANNED_KINDS, SURE_OF_REDSHIFT
from dracula.identify.grid import TyperGrid
from dracula.identify.identifier import WeighedEvidence
from dracula.identify.line_spectra import STEP
from dracula.identify.posterior import Posterior
from dracula.identify.transients import host_lines
from dracula.identify.type_choice import TypeChoice, contradicts

_IN_THE_MILKY_WAY = ("star", "WD", "CV", "nova")
VACUUM_OVER_AIR = 2.77e-4
"""The logarithm of the ratio of an optical wavelength in vacuum to that in air, which is 83 km/s."""
_REFINING_SIGMAS = 2.0
"""Narrow lines refine a rounded redshift if they lie within its rounding, give or take so many of their own σ."""


class _Fit(NamedTuple):
    """One model's redshift of each spectrum, and its 1σ; NaN where it has none."""

    value: Array
    error: Array


@dataclass(frozen=True)
class Redshifts:
    """Every array is (rows,)."""

    columns: dict[str, Array]
    log_one_plus_z: Array
    """The ln(1 + z) of the spectrum as it stands, at which its model is fitted and drawn."""
    host_shift: Array
    """The ln(1 + z), in bins, of a transient's narrow host lines; NaN where it shows none."""
    is_scanned: Array
    """Whether it is a galaxy or a quasar, whose redshifts the factor models search."""
    is_contradicted: Array
    is_unsure: Array
    is_too_far: Array
    """Whether the given one is beyond those that the typer knows."""

    @classmethod
    def settle(
        cls, choice: TypeChoice, unaided: Posterior, given: KnownRedshifts, weighed: WeighedEvidence | None
    ) -> Self:
        """`unaided` is what the typer reads in the flux alone. A user's own typer has no `weighed` evidence."""
        grid = choice.typer.grid
        nothing = np.full(len(choice.group), np.nan)
        is_scanned = np.isin(choice.categories, SCANNED_KINDS) & bool(weighed)
        is_star = (choice.categories == "star") & bool(weighed)
        is_near = np.isin(choice.categories, _IN_THE_MILKY_WAY) & bool(weighed)
        low, high = given.bounds
        is_too_far = (low > grid.highest_redshift) & ~is_scanned
        is_open = given.is_blank & ~given.takes_hosts

        typer_objects = choice.is_transient & ~is_too_far & contradicts(choice.typer, unaided, given)
        is_contradicted = typer_objects | (is_near & (low > STELLAR_REDSHIFT))
        takes_template = is_open & is_star & ~is_contradicted
        chance, host_shift = nothing, nothing
        line_names: Array = np.zeros(len(nothing), text.TEXT)
        template = lines = _Fit(nothing, nothing)
        if weighed:
            is_contradicted |= is_scanned & weighed.candidates.is_contradicted
            takes_template |= is_open & is_scanned & np.isfinite(weighed.candidates.shift)
            chance = weighed.chance_of_redshift
            template = _template_fits(weighed, choice.categories, takes_template)
            lines, line_names, host_shift = _host_lines(weighed, choice.is_transient, given)

        rounded = _Fit(*np.round(template, 6))
        narrow = _Fit(*np.where(choice.is_transient, lines, rounded))
        reach = _REFINING_SIGMAS * narrow.error
        is_refined = given.may_refine & (narrow.value > low - reach) & (narrow.value < high + reach)
        is_refined &= (choice.is_transient | (is_scanned & (chance >= SURE_OF_REDSHIFT))) & ~is_contradicted
        is_refined &= narrow.error < given.error
        takes_typers = is_open & choice.is_transient & ~is_too_far
        takes_lines = takes_typers & np.isfinite(lines.value) & ~((lines.value < low) | (lines.value > high))
        host = _Fit(*np.where(np.isfinite(given.host[0]), np.array(given.host)[:, None], lines))
        # The first that holds is taken.
        sources = [
            (is_refined, REFINED, narrow),
            (np.isfinite(given.redshift), GIVEN, _Fit(given.redshift, given.error)),
            (given.takes_hosts | takes_lines, OF_HOST, host),
            (takes_typers, FITTED, _typers_fit(choice)),
            (takes_template, FITTED, rounded),
        ]
        holds, names, fits = zip(*sources, strict=True)

        free_shift = unaided.solution(unaided.of_types(choice.typer.membership[choice.group]), choice.group).shift
        is_seen = np.isfinite(template.value) & ~given.at_rest
        of_transients = np.where(choice.is_transient, in_the_sky(grid, free_shift, given), np.nan).round(4)
        velocity = LIGHT_SPEED * np.where(
            is_star & is_seen, [template.value, template.error / (1 + template.value)], np.nan
        )
        columns = {
            "redshift": np.select(holds, [fit.value for fit in fits], np.nan),
            "redshift_error": np.select(holds, [fit.error for fit in fits], np.nan),
            "redshift_probability": np.where(is_scanned & (takes_template | is_refined), chance.round(4), np.nan),
            "redshift_from": np.select(holds, names, "").astype(text.TEXT),
            "fitted_redshift": np.where(is_seen, rounded.value, of_transients),
            "host_redshift": host.value,
            "host_redshift_error": host.error,
            "host_lines": np.where(np.isfinite(given.host[0]), "", line_names),
            "radial_velocity": velocity[0].round(1),
            "radial_velocity_error": velocity[1].round(1),
        }

        exact = np.log1p(np.where(is_refined | takes_lines, narrow.value, given.as_it_stands))
        of_template = np.log1p(template.value)
        log_one_plus_z = np.select(
            [
                is_scanned & ~is_contradicted & (np.abs(of_template - exact) > SAME_REDSHIFT.max() * STEP),
                np.isfinite(of_template),
                is_near,
                # A transient that contradicts its redshift is fitted where it does fit, so as not to be flagged twice.
                typer_objects & ~given.has_range,
                np.isfinite(exact),
            ],
            [exact, of_template, 0, free_shift.astype(float) * grid.step, exact],
            choice.solution.shift.astype(float) * grid.step,
        )
        is_unsure = is_scanned & is_open & (chance < SURE_OF_REDSHIFT)
        return cls(columns, log_one_plus_z, host_shift, is_scanned, is_contradicted, is_unsure, is_too_far)


def in_the_sky(grid: TyperGrid, shift: Array, given: KnownRedshifts) -> Array:
    """The redshift of a shift in the typer's bins, with what was already removed put back."""
    return grid.redshift_of(shift.astype(float) + np.where(given.at_rest, grid.shift_of(given.redshift), 0))


def _typers_fit(choice: TypeChoice) -> _Fit:
    typer, solution = choice.typer, choice.solution
    redshift = typer.grid.redshift_of(solution.shift.astype(float))
    error = typer.redshift_factor * (1 + redshift) * typer.grid.step * solution.shift_error
    return _Fit(redshift.round(4), error.round(4))


def _template_fits(weighed: WeighedEvidence, categories: Array, is_bounded: Array) -> _Fit:
    """Of the galaxies, quasars and stars, at their own pixels. Unless it `is_bounded`, each is the best of all."""
    candidates = weighed.candidates
    starts = STEP * np.where(is_bounded, candidates.shift, candidates.free_shift) * (categories != "star")
    log_one_plus_z, error = np.full((2, len(categories)), np.nan)
    for row in np.flatnonzero(np.isin(categories, [*SCANNED_KINDS, "star"])).tolist():
        spectrum, template = weighed.spectra[row], weighed.identifier.templates[categories[row]]
        log_one_plus_z[row], error[row] = template.refined(
            spectrum, weighed.evidence.lines, row, np.nan_to_num(starts[row])
        )
        if not spectrum.meta.get("medium"):  # It was fitted as if in vacuum, but may be in air.
            error[row] = np.hypot(error[row], VACUUM_OVER_AIR)
    return _Fit(np.expm1(log_one_plus_z), np.exp(log_one_plus_z) * error)


def _host_lines(weighed: WeighedEvidence, are_transients: Array, given: KnownRedshifts) -> tuple[_Fit, Array, Array]:
    """Of each host's narrow lines: their redshift and names, where they are sure; and their shift, where likely."""
    value, error, shift = np.full((3, len(are_transients)), np.nan)
    names = np.zeros(len(are_transients), text.TEXT)
    evidence, models = weighed.evidence, weighed.identifier.transients
    if len(rows := np.flatnonzero(are_transients)) and models:
        lines = rows_of_fields(evidence.lines, rows)
        best = host_lines.line_candidates(lines, evidence.shifts[rows, 0], evidence.transient_error[rows])
        chances = models.host_lines.chances(best.features)
        shift[rows] = np.where(chances > host_lines.LIKELY_HOST_LINES, best.shift, np.nan)
        # Wavelengths whose medium is known are in vacuum by now. Any other of a transient are nearly always in air.
        in_vacuum = np.array([bool(weighed.spectra[row].meta.get("medium")) for row in rows.tolist()])
        is_sure = best.are_sure(chances) & ~given.at_rest[rows]
        names[rows] = np.where(is_sure, best.names(), "")
        value[rows] = np.where(is_sure, np.expm1(STEP * best.shift - VACUUM_OVER_AIR * in_vacuum), np.nan)
        error[rows] = (1 + value[rows]) * best.error
    return _Fit(value.round(5), error.round(5)), names, shift
