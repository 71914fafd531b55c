"""One redshift for each object whose spectra lack an exact one: that of its other spectra, or else one fit to all."""

from dataclasses import replace
from functools import partial

import numpy as np

from dracula.core.arrays import Array
from dracula.core.workers import Workers
from dracula.data.objects import DISAGREE, in_groups, told_apart
from dracula.data.redshifts import (
    GIVEN,
    OF_ITS_OBJECT,
    REFINED,
    KnownRedshifts,
    Redshift,
    agreeing,
    has_two_decimals,
    redshift_of_object,
)
from dracula.data.rows import by_line, from_records, numbers, object_key, object_numbers, texts, with_ids
from dracula.identify.answers import identify, joined, redshift_of_answer
from dracula.identify.model import shipped
from dracula.identify.review import Review
from dracula.io.entries import Record, spectrum_key
from dracula.io.source import Source
from dracula.prepare.batch import Preparation
from dracula.prepare.describing import describe


def shared_redshifts(source: Source, review: Review, workers: Workers) -> dict[str, Redshift]:
    """By `spectrum_key`, for the spectra of objects that have several. A lone spectrum is fitted as it is prepared."""
    if not (may_share := _may_share(source, review)).any():
        return {}
    preparation = Preparation(shipped().grid.layout, corrections=review.corrections, keeps_pixels=True)
    tasks = [(part, np.flatnonzero(may_share[part.first_row :][: len(part.table)])) for part in source.parts()]
    tasks = [task for task in tasks if len(task[1])]
    n_workers = int(np.ceil(preparation.workers_for(source.parts()) * may_share.mean()))
    each = [one for part in workers.map(partial(_fit_each, preparation, review), tasks, n_workers) for one in part]
    if not each:
        return {}
    records, own_redshifts, is_unsettled = zip(*each, strict=True)
    values, errors = np.array([(one.value, one.error) for one in own_redshifts]).T
    rows = with_ids(told_apart(describe(source.table, from_records(records)), (values, errors)), len(records))
    shared = {}
    for own in in_groups(object_numbers(rows)):
        if len(own) == 1 and own_redshifts[own[0]].source not in {GIVEN, REFINED}:
            continue
        found = redshift_of_object([own_redshifts[row] for row in own])
        for row in own:
            if found and is_unsettled[row] and (taken := _taken_from(found, own_redshifts[row])):
                shared[spectrum_key(records[row])] = taken
    return shared


def _taken_from(of_object: Redshift, own: Redshift) -> Redshift | None:
    """What a spectrum whose `own` redshift is not settled takes of its object's, if anything."""
    values, errors = np.array([[of_object.value, own.value], [of_object.error, own.error]])
    is_apart = np.isfinite(values).all() and not agreeing(values, errors).all()
    if own.source in {GIVEN, REFINED} and not own.refusal and (is_apart or of_object.value == own.value):
        return own
    doubt = f"{DISAGREE}: this one fits a redshift of {own.value:.4f}, not {of_object.value:.4f}"
    source = OF_ITS_OBJECT if of_object.source == GIVEN else of_object.source
    return replace(of_object, source=source, doubt=doubt if is_apart else "")


def _may_share(source: Source, review: Review) -> Array:
    """Which rows must be read: all but those of objects that the catalogue shows to need no shared redshift."""
    table = source.table
    redshifts = numbers(table, "redshift")
    is_rounded = has_two_decimals(redshifts) & ~(numbers(table, "redshift_error") > 0) & review.refines_redshift
    is_unsettled = ((np.isnan(redshifts) & review.fits_redshift) | is_rounded) & (numbers(table, "rest_frame") != 1)
    if not is_unsettled.any():
        return np.zeros(len(table), bool)
    names = [object_key(name) for name in texts(table, "name").tolist()]
    lacking = {name for name, is_open in zip(names, is_unsettled, strict=True) if is_open}
    # A row with no name may get any from its file, and even a name that is listed once may have several spectra there.
    return np.array([name in lacking or not name or "" in lacking for name in names])


def _fit_each(
    preparation: Preparation, review: Review, task: tuple[Source, Array]
) -> list[tuple[Record, Redshift, bool]]:
    """For each readable spectrum: what its file says, its own redshift, and whether that had to be looked for."""
    batch = preparation(task[0].read(task[1]))
    spectra = batch.arrays["pixels"]
    given = KnownRedshifts.of_spectra(list(spectra))
    redshifts = [
        Redshift(float(value), float(error), GIVEN) for value, error in zip(given.redshift, given.error, strict=True)
    ]
    is_unsettled = [review.is_unsettled(one.meta) for one in spectra]
    if len(rows := np.flatnonzero(is_unsettled)):
        found = identify(batch.arrays["matrix"][rows], given[rows], list(spectra[rows]))
        for row, line in zip(rows, by_line(joined(found)), strict=True):
            redshifts[row] = redshift_of_answer(line, review.kinds)
    # Beside a spectrum that is at rest, a 0 only says that none is left.
    redshifts = [Redshift() if one.value == 0 and one.source == GIVEN else one for one in redshifts]
    return list(zip(batch.found, redshifts, is_unsettled, strict=True))
