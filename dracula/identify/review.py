"""Spectra on their way to another model: their redshifts settled, and their kind checked against the model's.

An object's spectra share one redshift, so those that have several are looked at once beforehand.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError, LeftOut
from dracula.core.workers import Workers
from dracula.data.objects import DISAGREE, in_groups, told_apart
from dracula.data.redshifts import (
    CONTRADICTED,
    GIVEN,
    OF_ITS_OBJECT,
    REFINED,
    KnownRedshifts,
    Redshift,
    agreeing,
    has_two_decimals,
    is_refinable,
    redshift_of_object,
)
from dracula.data.rows import (
    ANOTHER_TYPE,
    CHECK,
    UNLIKE,
    by_line,
    from_records,
    numbers,
    object_key,
    object_numbers,
    texts,
    with_ids,
)
from dracula.data.spectrum import Spectrum
from dracula.identify.answers import TOO_NOISY, TOO_SHORT, identify, joined, redshift_of_answer
from dracula.identify.model import shipped
from dracula.identify.transients.details import atlas_cells
from dracula.io.entries import Read, Record, spectrum_key
from dracula.io.source import Source
from dracula.prepare.batch import Preparation
from dracula.prepare.corrections import UNCORRECTED, Corrections
from dracula.prepare.describing import describe
from dracula.prepare.fitted_lines import marked
from dracula.prepare.observed import as_observed, on_grid

_SURE_OF_ANOTHER_GROUP = 0.8
NOT_CHECKED = "its kind could not be checked"


@dataclass(frozen=True)
class Review:
    """Identifies spectra as they are read, where anything is to be checked or found. Call it with a block of them."""

    kind: str
    """The preset's."""
    groups: tuple[str, ...] = ()
    """The categories of the model's training spectra. With none, nothing is checked."""
    fits_redshift: bool = False
    """For the spectra that have none."""
    refines_redshift: bool = False
    """For those whose redshift is rounded."""
    is_training: bool = False
    """Whether the spectra are to train a model on fitted redshifts. A transient's phase is then fitted too."""
    keeps_others: bool = True
    """Whether a spectrum that is surely of another kind is kept."""
    describes: bool = False
    """Whether each gets the `atlas_cells`."""
    corrections: Corrections = UNCORRECTED
    shared: Mapping[str, Redshift] = field(default_factory=dict)
    """By `spectrum_key`, the redshifts of objects that have several spectra, in whichever parts those are read."""

    @property
    def kinds(self) -> tuple[str, ...]:
        """Those whose fitted redshifts are taken. An active galaxy may be typed as either of two."""
        return ("galaxy", "quasar") if self.kind in {"galaxy", "quasar"} else (self.kind,)

    def is_unsettled(self, meta: Mapping[str, Any]) -> bool:
        """Whether a spectrum's redshift is to be fitted or refined."""
        return (self.fits_redshift and _lacks_redshift(meta)) or (self.refines_redshift and is_refinable(meta))

    def __call__(self, block: list[Read]) -> list[Read]:
        """The same spectra, with what was found in their `meta`; or why one is turned away."""
        reviewed = [self._with_shared_redshift(identity, read) for identity, read in block]
        wanted = {}
        for place, spectrum in enumerate(reviewed):
            if not isinstance(spectrum, Spectrum):
                continue
            if self.groups or self.is_training or self.describes or self.is_unsettled(spectrum.meta):
                try:
                    observed = as_observed(spectrum, self.corrections)
                    wanted[place] = spectrum, observed, on_grid(observed, shipped().grid.edges)
                except InputError as error:
                    reviewed[place] = self._unidentified(spectrum, error)
        if wanted:
            spectra, as_seen, flux = zip(*wanted.values(), strict=True)
            found = identify(np.array(flux), KnownRedshifts.of_spectra(as_seen), as_seen)
            more = atlas_cells(found) if self.describes else [{}] * len(spectra)
            for place, spectrum, line, cells in zip(wanted, spectra, by_line(joined(found)), more, strict=True):
                reviewed[place] = self._reviewed(_with_findings(spectrum, marked(cells)), line)
        return [(identity, read) for (identity, _), read in zip(block, reviewed, strict=True)]

    def _with_shared_redshift(self, identity: Record, read: Spectrum | InputError) -> Spectrum | InputError:
        shared = self.shared.get(spectrum_key(identity))
        return _with_redshift(read, shared) if shared and isinstance(read, Spectrum) else read

    def _unidentified(self, spectrum: Spectrum, error: InputError) -> Spectrum | InputError:
        if self.fits_redshift and _lacks_redshift(spectrum.meta):
            return LeftOut(f"no redshift could be fitted: {error}")
        return _with_note(spectrum, str(error).partition(":")[0]) if self.groups else spectrum

    def _reviewed(self, spectrum: Spectrum, line: dict[str, Any]) -> Spectrum | InputError:
        is_of_transients = self.kind == "transient"
        is_other = line["kind"] != self.kind and line["probability"] >= _SURE_OF_ANOTHER_GROUP
        # A faint transient may be lost in its host, so only its own label can turn it away.
        if is_other and not (self.keeps_others or is_of_transients or spectrum.meta.get("label")):
            return LeftOut(
                f"typed as {line['kind']}: the preset is for another kind; PREPROCESS_keep_other_kinds = True keeps it"
            )
        if self.groups:
            spectrum = self._checked(spectrum, line)
        if self.is_training and is_of_transients and not line["flag"]:
            spectrum = _with_findings(
                spectrum, {"fitted_phase": line["phase"], "fitted_phase_error": line["phase_error"]}
            )
        redshift = redshift_of_answer(line, self.kinds)
        # A star needs none.
        is_needless = self.kind == "star" and redshift.refusal
        if not self.is_unsettled(spectrum.meta) or redshift.source == GIVEN or is_needless:
            return spectrum
        return _with_redshift(spectrum, redshift)

    def _checked(self, spectrum: Spectrum, line: dict[str, Any]) -> Spectrum:
        is_foreign = line["probabilities"] @ ~np.isin(shipped().categories, self.groups) >= _SURE_OF_ANOTHER_GROUP
        doubt = ""
        if hindrance := next((flag for flag in (TOO_NOISY, TOO_SHORT) if flag in line["flag"]), ""):
            spectrum = _with_note(spectrum, hindrance)
        elif is_foreign:
            is_nameless = line["kind"] in {"noise", "unknown"}
            doubt = UNLIKE if is_nameless else f"{ANOTHER_TYPE}: {line['type']}"
        elif CONTRADICTED in line["flag"] and line["kind"] in self.kinds:
            better = "another" if np.isnan(line["fitted_redshift"]) else f"{line['fitted_redshift']:.3f}"
            doubt = f"{CONTRADICTED}: {better} fits better"
        findings = {"typed_as": line["type"], CHECK: doubt, "fitted_redshift": line["fitted_redshift"]}
        return _with_findings(spectrum, findings | spectrum.meta.get("review", {}))


def _with_findings(spectrum: Spectrum, findings: Mapping[str, Any]) -> Spectrum:
    return spectrum.with_meta(spectrum.meta | {"review": {**spectrum.meta.get("review", {}), **findings}})


def _with_note(spectrum: Spectrum, hindrance: str) -> Spectrum:
    return spectrum.with_meta(spectrum.meta | {"notes": [*spectrum.meta["notes"], f"{NOT_CHECKED}: {hindrance}"]})


def _with_redshift(spectrum: Spectrum, redshift: Redshift) -> Spectrum | InputError:
    if redshift.refusal:
        return LeftOut(f"no redshift could be fitted: {redshift.refusal}; give one in the catalogue")
    findings = {"redshift_from": redshift.source, "redshift_error": redshift.error}
    settled = spectrum.with_meta(spectrum.meta | {"redshift": redshift.value, "redshift_error": redshift.error})
    return _with_findings(settled, findings | ({CHECK: redshift.doubt} if redshift.doubt else {}))


def _lacks_redshift(meta: Mapping[str, Any]) -> bool:
    return not meta.get("rest_frame") and bool(np.isnan(np.array(meta.get("redshift"), float)))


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
