"""One redshift for each object whose spectra lack one: that of its other spectra, or else one fit to them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.workers import Workers
from dracula.data.objects import DISAGREE, in_groups, sure_redshifts, told_apart
from dracula.data.redshifts import agreeing
from dracula.data.rows import by_line, from_records, numbers, object_key, object_numbers, texts, with_ids
from dracula.identify.answers import UNSURE, KnownRedshifts, joined
from dracula.identify.identifier import identify
from dracula.identify.model import shipped
from dracula.io.entries import Record
from dracula.io.source import Source
from dracula.prepare.batch import Preparation
from dracula.prepare.corrections import Corrections
from dracula.prepare.describing import describe

_SAME_REDSHIFT = 0.02
"""A transient's two solutions are one if they are nearer than this."""


@dataclass(frozen=True)
class Redshift:
    """An object's or a spectrum's; or why there is none."""

    value: float = np.nan
    error: float = np.nan
    origin: str = "fitted"
    """For the column `redshift_from`."""
    refusal: str = ""
    doubt: str = ""
    """Why a spectrum that is given its object's redshift may be of another object."""

    @classmethod
    def of_answer(cls, line: dict[str, Any], kinds: Sequence[str]) -> "Redshift":
        """From the answer for one spectrum that was given none. A doubt about its group alone is no bar."""
        flags = [flag for flag in line["flag"].split("; ") if flag not in {"", UNSURE}]
        if line["kind"] not in kinds or np.isnan(line["redshift"]):
            return cls(refusal=f"it is typed as {line['type']}")
        if flags:
            return cls(refusal=f"it is flagged ({'; '.join(flags)})")
        is_elsewhere = not abs(line["runner_up_redshift"] - line["redshift"]) < _SAME_REDSHIFT
        if line["kind"] == "transient" and line["runner_up"] and is_elsewhere:
            other = "" if np.isnan(line["runner_up_redshift"]) else f" at {line['runner_up_redshift']:.3f}"
            return cls(refusal=f"it may be {line['group']} at {line['redshift']:.3f} or {line['runner_up']}{other}")
        return cls(float(line["redshift"]), float(line["redshift_error"]))


def spectrum_key(identity: Record) -> tuple[str, str]:
    """What tells a spectrum from the others of its source."""
    return identity["file"], identity.get("spectrum", "")


def shared_redshifts(
    source: Source, corrections: Corrections, workers: Workers, kinds: Sequence[str]
) -> dict[tuple[str, str], Redshift]:
    """By `spectrum_key`, for the spectra of objects that have several. A lone spectrum is fitted as it is prepared."""
    may_share = _may_share(source)
    preparation = Preparation(shipped().grid.layout, corrections=corrections, keeps_pixels=True)
    parts = source.parts() if may_share.any() else []
    tasks = [(part, np.flatnonzero(may_share[part.first_row :][: len(part.table)])) for part in parts]
    results = workers.map(partial(_fit_each, preparation, kinds), tasks, preparation.workers_for(parts))
    if not (each := [pair for part in results for pair in part]):
        return {}
    records, fits = zip(*each, strict=True)
    rows = describe(source.table, from_records(records))
    given, given_errors = sure_redshifts(rows)
    fitted, fitted_errors = np.array([(fit.value, fit.error) if fit else (np.nan, np.nan) for fit in fits]).T
    values, errors = np.where(np.isnan(given), [fitted, fitted_errors], [given, given_errors])
    rows = with_ids(told_apart(rows, (values, errors)), len(records))
    shared: dict[tuple[str, str], Redshift] = {}
    for own in (own for own in in_groups(object_numbers(rows)) if len(own) > 1):
        found = combined([fit for row in own if (fit := fits[row]) and not fit.refusal])
        if len(known := own[np.isfinite(given[own])]):
            middle = known[np.argsort(given[known])[len(known) // 2]]
            found = Redshift(float(given[middle]), float(given_errors[middle]) or np.nan, "its object")
        for row in own if found else ():
            assert found is not None
            pair = np.array([[found.value, fitted[row]], [found.error, fitted_errors[row]]])
            is_apart = np.isfinite(pair[0]).all() and not agreeing(*pair).all()
            doubt = f"{DISAGREE}: this one fits a redshift of {fitted[row]:.4f}, not {found.value:.4f}"
            shared[spectrum_key(records[row])] = replace(found, doubt=doubt if is_apart else "")
    return shared


def _may_share(source: Source) -> Array:
    """Which rows must be read: all but those of objects that the catalogue shows to need no shared redshift."""
    names = [object_key(name) for name in texts(source.table, "name").tolist()]
    is_blank = np.isnan(numbers(source.table, "redshift")) & (numbers(source.table, "rest_frame") != 1)
    lacking = {name for name, blank in zip(names, is_blank, strict=True) if blank}
    # A row with no name may get any from its file, and even a name that is listed once may have several spectra there.
    return np.array([name in lacking or (bool(lacking) and not name) or "" in lacking for name in names])


def _fit_each(
    preparation: Preparation, kinds: Sequence[str], task: tuple[Source, Array]
) -> list[tuple[Record, Redshift | None]]:
    """What each readable spectrum's file says, and its own fit if it has no redshift."""
    batch = preparation(task[0].read(task[1]))
    fits: list[Redshift | None] = [None] * len(batch.found)
    if blank := [
        row for row, facts in enumerate(batch.found) if "redshift" not in facts and not facts.get("rest_frame")
    ]:
        pixels, flux = (batch.arrays[name][blank] for name in ("pixels", "matrix"))
        found = identify(list(pixels), flux, KnownRedshifts.nothing(len(blank)))
        for row, line in zip(blank, by_line(joined([one.answers for one in found])), strict=True):
            fits[row] = Redshift.of_answer(line, kinds)
    return list(zip(batch.found, fits, strict=True))


def combined(fits: Sequence[Redshift]) -> Redshift | None:
    """The weighted mean of the fits to one object's spectra that agree; None if there are none.

    A supernova's own line velocities shift every epoch's fit alike, so the error is the epochs' mean error, and does
    not shrink with their number.
    """
    if not fits:
        return None
    values, errors = np.unique([(fit.value, max(fit.error, 1e-6)) for fit in fits], axis=0).T  # A copy counts once.
    weights = errors**-2.0
    agrees = agreeing(values, errors)
    if 2 * agrees.sum() <= len(values):
        return Redshift(refusal=f"its object's spectra give redshifts from {values.min():.3f} to {values.max():.3f}")
    value, error = (np.average(one[agrees], weights=weights[agrees]) for one in (values, errors))
    scatter = np.sqrt(np.average((values[agrees] - value) ** 2, weights=weights[agrees]) / agrees.sum())
    decimals = 4 if error >= 0.001 else 6
    return Redshift(round(float(value), decimals), round(float(np.hypot(error, scatter)), decimals))
