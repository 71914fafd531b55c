"""The spectra of one object: the arms of a night joined into one, and one answer from them all for objects.csv."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data.census import weighted_percentiles
from dracula.data.kinds import KINDS
from dracula.data.objects import DISAGREE, disagreements, in_groups
from dracula.data.redshifts import Redshift, redshift_of_object
from dracula.data.rows import by_line, from_records, object_key, object_numbers, texts, with_ids
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import is_transient
from dracula.data.units import convert_medium
from dracula.identify.answers import UNSURE, redshift_of_answer
from dracula.identify.model import Typer
from dracula.identify.type_choice import SURE_OF_TYPE

ONE_NIGHT = 0.5
"""In days."""
_MOST_OVERLAP = 0.5
"""As a share of the shorter one's range. Spectra that share more are two looks at one range."""
_FEWEST_PIXELS = 10
"""In an overlap that is to set the scale."""
_EDGE = 150.0
"""In Å: the ends that are compared across a gap."""
_BELIEVABLE = 3.0
"""Across a gap, fluxes within this factor are taken to be on one scale."""


Line = dict[str, Any]
COLUMNS = (
    *("name", "n_spectra", "kind", "group", "probability", "type", "type_probability"),
    *("redshift", "redshift_error", "redshift_from", "t_max", "t_max_error", "flag"),
)
_GIVE_REDSHIFTS = f"{DISAGREE}: they give"
MAY_BE_ARMS = "its spectra may be the arms of one: give each its mjd to have them joined"
# These were chosen on held-out training objects.
_LEAST_CHANCE = 0.003
"""No spectrum alone rules a type out."""
_EVIDENCE_POWER = 0.2
"""Epochs share their mistakes, so N of them count as N to this power."""
_BY_ERROR = 3
"""A phase's weight falls by this power of its error."""
_SHARED_ERROR = 0.5
"""The share of the best phase's error that every epoch has alike."""
_SURE_ALONE = 0.9
_FAR_OFF = 4.0
"""In units of a date's error."""


def are_arms(spans: Array) -> bool:
    """Whether some ranges (spectra, 2), in order of their starts, each carry the one before further to the red."""
    logarithms = np.log(spans)
    lengths = np.diff(logarithms)[:, 0]
    overlaps = logarithms[:-1, 1] - logarithms[1:, 0]
    return len(spans) > 1 and bool((overlaps < _MOST_OVERLAP * np.minimum(lengths[:-1], lengths[1:])).all())


def sets_of_arms(objects: Array, days: Array, spans: Array) -> list[Array]:
    """The spectra that are to be joined, each set from blue to red. `days` are NaN where they are not known."""
    found = []
    dated = np.flatnonzero(np.isfinite(days))
    for own in (dated[own] for own in in_groups(np.unique(objects[dated], return_inverse=True)[1]) if len(own) > 1):
        in_time = own[np.argsort(days[own], kind="stable")]
        for night in np.split(in_time, np.flatnonzero(np.diff(days[in_time]) > ONE_NIGHT) + 1):
            in_order = night[np.argsort(spans[night, 0], kind="stable")]
            found += [in_order] if are_arms(spans[in_order]) else []
    return found


def joined_arms(arms: Sequence[Spectrum]) -> Spectrum:
    """From blue to red. It has the first one's scale and `meta`, with what only the others know."""
    return reduce(_joined, arms)


def _joined(blue: Spectrum, red: Spectrum) -> Spectrum:
    medium = blue.meta.get("medium") or red.meta.get("medium")
    of_red = convert_medium(red.wavelength, red.meta.get("medium"), medium or "")
    end, start = blue.wavelength[np.isfinite(blue.flux)][-1], of_red[np.isfinite(red.flux)][0]

    def levels(low: float, high: float) -> list[Array]:
        pairs = (blue.wavelength, blue.flux), (of_red, red.flux)
        return [flux[(places >= low) & (places <= high) & np.isfinite(flux)] for places, flux in pairs]

    overlaps = min(map(len, shared := levels(start, end))) >= _FEWEST_PIXELS
    ours, theirs = map(np.median, shared if overlaps else levels(min(start, end) - _EDGE, max(start, end) + _EDGE))
    if not (ours > 0 and theirs > 0):
        ours, theirs, overlaps = *(np.nanmedian(np.abs(one.flux)) for one in (blue, red)), False
    scale = ours / theirs if overlaps or not 1 / _BELIEVABLE < ours / theirs < _BELIEVABLE else 1.0
    left, right = blue.wavelength <= (start + end) / 2, of_red > (start + end) / 2
    error = None if blue.error is None or red.error is None else np.r_[blue.error[left], scale * red.error[right]]
    wavelength, flux = np.r_[blue.wavelength[left], of_red[right]], np.r_[blue.flux[left], scale * red.flux[right]]
    return Spectrum(wavelength, flux, error, red.meta | blue.meta)


def named_groups(table: Table) -> list[Array]:
    """The lines of each name, in order of appearance."""
    keys = [object_key(name) for name in texts(table, "name").tolist()]
    seen = {"": 0}
    groups = in_groups(np.array([seen.setdefault(key, len(seen)) for key in keys]))
    return [own for own in groups if len(own) and keys[own[0]]]


def sure_answers(table: Table) -> tuple[Array, Array]:
    """The redshifts of some lines of types.csv and their 1σ, with NaN for each that was fitted and is in doubt."""
    names = (
        "kind",
        "group",
        "type",
        "flag",
        "redshift",
        "redshift_error",
        "redshift_from",
        "runner_up",
        "runner_up_redshift",
    )
    sure = [redshift_of_answer(line, KINDS) for line in by_line({name: table[name].tolist() for name in names})]
    redshift, error = np.reshape([(one.value, one.error) for one in sure], (-1, 2)).T
    return np.where(redshift == 0, np.nan, redshift), error


def objects_table(typer: Typer, table: Table, spans: Array, assumed: Array | None) -> Table:
    """From the lines of types.csv with their positions, and each one's range (lines, 2) in Å.

    `assumed` is as in `Choices`.
    """
    objects = object_numbers(with_ids(table["file", "name"], len(table)))
    conflicts = disagreements(table, objects, sure_answers(table))[objects]
    chances = np.transpose([table[f"p_{name}"] for name in typer.types])
    columns = {name: np.asarray(table[name]) for name in table.colnames if not name.startswith("p_")}
    found = []
    for own in named_groups(table):
        # A copy of a spectrum, or its other arm, has the very same answer, and is no new evidence.
        answers = np.nan_to_num(
            np.column_stack([chances[own], *(columns[name][own] for name in ("fitted_redshift", "phase"))])
        )
        distinct = own[np.sort(np.unique(answers, axis=0, return_index=True)[1])] if len(own) > 1 else own
        lines = by_line({name: values[distinct].tolist() for name, values in columns.items()})
        line = {"name": lines[0]["name"], "n_spectra": len(own)} | _one_answer(typer, lines, chances[distinct], assumed)
        if conflict := conflicts[own[0]]:
            others = (doubt for doubt in line["flag"].split("; ") if doubt and _GIVE_REDSHIFTS not in doubt)
            line["flag"] = "; ".join([conflict, *others])
        if (
            len(distinct) > 1
            and np.isnan(columns["mjd"][own]).all()
            and are_arms(spans[own[np.argsort(spans[own, 0])]])
        ):
            line["flag"] = "; ".join(filter(None, [line["flag"], MAY_BE_ARMS]))
        found.append(line)
    return from_records(found, COLUMNS)


def _one_answer(typer: Typer, lines: list[Line], chances: Array, assumed: Array | None) -> Line:
    """Of one object's distinct spectra, whose `chances` are (spectra, types)."""
    if len(lines) == 1:
        found = {name: lines[0][name] for name in COLUMNS[2:10]}
        doubts = [lines[0]["flag"]]
    else:
        found, doubts = _one_type(typer, lines, chances, assumed)
        redshift = _one_redshift(lines, found["kind"])
        found |= {"redshift": redshift.value, "redshift_error": redshift.error}
        found |= {"redshift_from": (redshift.source if np.isfinite(redshift.value) else "")}
        doubts += [redshift.refusal.replace("its object's spectra give", _GIVE_REDSHIFTS)]
    found["t_max"], found["t_max_error"], doubt = _date_of_maximum(
        [one for one in lines if one["group"] == found["group"]], found["redshift"]
    )
    return found | {"flag": "; ".join(filter(None, [*doubts, doubt]))}


def _one_type(typer: Typer, lines: list[Line], chances: Array, assumed: Array | None) -> tuple[Line, list[str]]:
    def pooled(each: Array) -> Array:
        odds = np.exp(np.log(each + _LEAST_CHANCE).mean(axis=0) * len(each) ** _EVIDENCE_POWER)
        return np.asarray(odds / odds.sum())

    categories = typer.categories
    allowed = np.ones(len(typer.types), bool) if assumed is None else assumed
    names, which = np.unique(categories, return_inverse=True)
    # A transient's late spectra are often of its host alone, which says nothing against it.
    is_seen = np.array([line["kind"] == "transient" and not line["flag"] for line in lines])
    is_faded = np.array([line["kind"] in {"galaxy", "noise"} for line in lines]) & is_seen.any()
    chances = chances[~is_faded]
    by_category = pooled(chances @ (categories[:, None] == names))
    best = int(np.where(np.isin(names, categories[allowed]), by_category, -1).argmax())
    within = np.where((which == best) & allowed, chances.sum(axis=0) + 1e-9, 0)
    place = int(within.argmax())
    share = within.max() / within.sum()
    kind = str(typer.kinds[place])
    group = typer.group_of_type[place]
    name = typer.types[place] if share >= SURE_OF_TYPE else group if is_transient(group) else kind
    found = {"kind": kind, "group": group, "probability": round(by_category[best], 4), "type": name}
    found["type_probability"] = round(by_category[best] * (share if share >= SURE_OF_TYPE else 1), 4)
    sure = [
        line["group"] if is_transient(line["group"]) else line["kind"]
        for line, faded in zip(lines, is_faded, strict=True)
        if line["probability"] > _SURE_ALONE and not (line["flag"] or faded)
    ]
    counts = ", ".join(f"{count} {one}" for one, count in Counter(sure).most_common())
    doubts = [(f"{DISAGREE}: {counts}" if len(set(sure)) > 1 else ""), (UNSURE if by_category[best] < 0.5 else "")]
    return found, [*doubts, ("every spectrum is flagged" if all(line["flag"] for line in lines) else "")]


def _one_redshift(lines: list[Line], kind: str) -> Redshift:
    """As --fit-redshift finds it. But where every fit is doubted, they may still agree with each other."""
    doubted = [
        Redshift(one["redshift"], one["redshift_error"], one["redshift_from"]) for one in lines if one["kind"] == kind
    ]
    return (
        redshift_of_object([redshift_of_answer(one, [kind]) for one in lines])
        or redshift_of_object(doubted)
        or Redshift()
    )


def _date_of_maximum(lines: list[Line], redshift: float) -> tuple[float, float, str]:
    """As an MJD, from the dated spectra that have a phase; its 1σ; and any doubt."""
    mjd, phase, errors = (np.array([line[name] for line in lines], float) for name in ("mjd", "phase", "phase_error"))
    of_matches = np.array([line.get("match_phase", np.nan) for line in lines])
    # The networks and the matches are about as good as each other, and their mean is better.
    phase = np.where(np.abs(of_matches - phase) < _FAR_OFF * errors, (phase + of_matches) / 2, phase)
    if not (known := np.isfinite(mjd + phase)).any():
        return np.nan, np.nan, ""
    one_plus_z = 1 + np.nan_to_num(redshift)
    dates, errors = (mjd - phase * one_plus_z)[known], np.maximum(errors[known], 0.1) * one_plus_z
    date = weighted_percentiles(dates, errors**-_BY_ERROR, [50])[0]
    for _ in range(3):  # As for a Student's t, since a phase is now and then far off.
        date = np.average(dates, weights=errors**-_BY_ERROR / (1 + ((dates - date) / errors) ** 2 / 2))
    shared = _SHARED_ERROR * errors.min()
    error = np.hypot(shared, np.sum(1 / (errors**2 - shared**2)) ** -0.5)
    is_off = np.abs(dates - date) > _FAR_OFF * np.hypot(errors, error)
    doubt = (
        f"{DISAGREE}: they put the maximum from MJD {dates.min():.0f} to {dates.max():.0f}"
        if is_off.mean() > 0.25
        else ""
    )
    return round(float(date), 1), round(float(error), 1), doubt
