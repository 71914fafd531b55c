"""The typer's look at spectra on their way to another model: is the type right, and the redshift?"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError, LeftOut
from dracula.core.workers import Workers
from dracula.data.rows import UNLIKE
from dracula.data.spectrum import ReadOptions, Spectrum
from dracula.data.transient_types import group_of, is_transient, types_of
from dracula.identify.answers import CONTRADICTED, TOO_NOISY, TOO_SHORT, Given, answer
from dracula.identify.model import shipped
from dracula.identify.object_redshifts import Redshift, shared_redshifts, spectrum_key
from dracula.identify.observed import on_grid
from dracula.identify.reading import UNCORRECTED, Corrections
from dracula.io.source import Listing
from dracula.prepare.batch import Read, Record

PRESETS = ("supernova", "transient")
"""Those whose spectra it knows."""

_SURE_OF_ANOTHER_GROUP = 0.8
_SURE, _LEAST_RECOGNISED, _LEAST_SHARE = 0.7, 0.6, 0.04


@dataclass(frozen=True)
class Review:
    """What to do. Call it with what was read."""

    groups: tuple[str, ...] = ()
    """Those of the model's training spectra. With none, nothing is checked."""
    fits_redshift: bool = False
    """For the spectra that have none."""
    fits_phase: bool = False
    corrections: Corrections = UNCORRECTED
    shared: Mapping[tuple[str, str], Redshift] = field(default_factory=dict)
    """The redshifts of the objects that have several spectra: see `for_listing`."""

    def for_listing(self, listing: Listing, options: ReadOptions, workers: Workers) -> "Review":
        """Ready for the spectra of a listing, whose objects each have one redshift, in whichever part they are read."""
        if not self.fits_redshift:
            return self
        return replace(self, shared=shared_redshifts(listing, options, self.corrections, workers))

    def __call__(self, block: list[Read]) -> list[Read]:
        """The same spectra, with what was found in their `meta`; or why one has no redshift."""
        reviewed, wanted = [(identity, self._with_shared_redshift(identity, read)) for identity, read in block], {}
        for place, (identity, spectrum) in enumerate(reviewed):
            if isinstance(spectrum, Spectrum) and (self.groups or self.fits_phase or self._is_to_fit(spectrum)):
                try:
                    wanted[place] = spectrum, on_grid(self.corrections(spectrum))
                except InputError as error:
                    if self._is_to_fit(spectrum):
                        reviewed[place] = identity, LeftOut(f"no redshift could be fitted: {error}")
        if not wanted:
            return reviewed
        typer, metas = shipped(), [spectrum.meta for spectrum, _ in wanted.values()]
        # A fitted redshift is the typer's own, and would only seem to confirm it.
        is_fitted = np.array([meta.get("review", {}).get("redshift_from") == "fitted" for meta in metas])
        given = Given(
            np.where(is_fitted, np.nan, np.array([meta.get("redshift") for meta in metas], float)),
            np.array([bool(meta.get("rest_frame")) for meta in metas]),
        )
        found = answer(typer, np.array([flux for _, flux in wanted.values()]), given)
        foreign = found.probabilities @ np.array([group_of(name) not in self.groups for name in typer.types])
        for row, (place, (spectrum, _)) in enumerate(wanted.items()):
            line = {name: values[row] for name, values in found.columns.items()}
            reviewed[place] = block[place][0], self._reviewed(spectrum, line, foreign[row])
        return reviewed

    def _is_to_fit(self, spectrum: Spectrum) -> bool:
        return self.fits_redshift and _lacks_redshift(spectrum)

    def _with_shared_redshift(self, identity: Record, read: Spectrum | InputError) -> Spectrum | InputError:
        if isinstance(read, Spectrum) and self._is_to_fit(read) and (shared := self.shared.get(spectrum_key(identity))):
            return _with_redshift(read, shared)
        return read

    def _reviewed(self, spectrum: Spectrum, line: dict[str, Any], foreign: float) -> Spectrum | InputError:
        findings = {}
        if self.groups:
            findings = {"typed_as": line["type"], "fitted_redshift": line["fitted_redshift"]}
            findings["type_check"] = _doubt(line, foreign)
        if self.fits_phase and not line["flag"]:
            findings |= {"fitted_phase": line["phase"], "fitted_phase_error": line["phase_error"]}
        spectrum = replace(spectrum, meta=spectrum.meta | {"review": findings | spectrum.meta.get("review", {})})
        return _with_redshift(spectrum, Redshift.of_answer(line)) if self._is_to_fit(spectrum) else spectrum


def _with_redshift(spectrum: Spectrum, redshift: Redshift) -> Spectrum | InputError:
    if redshift.refusal:
        return LeftOut(f"no redshift could be fitted: {redshift.refusal}; give one in the catalogue")
    findings = spectrum.meta.get("review", {}) | {"redshift_from": redshift.origin, "redshift_error": redshift.error}
    return replace(spectrum, meta=spectrum.meta | {"redshift": redshift.value, "review": findings})


def _lacks_redshift(spectrum: Spectrum) -> bool:
    return not spectrum.meta.get("rest_frame") and bool(np.isnan(np.array(spectrum.meta.get("redshift"), float)))


def _doubt(line: dict[str, Any], foreign: float) -> str:
    if TOO_NOISY in line["flag"] or TOO_SHORT in line["flag"]:
        return ""
    if foreign >= _SURE_OF_ANOTHER_GROUP and not is_transient(line["group"]):
        return UNLIKE
    if foreign >= _SURE_OF_ANOTHER_GROUP:
        return f"another type than the training spectra: {line['type']}"
    if CONTRADICTED in line["flag"]:
        return f"{CONTRADICTED}: {line['fitted_redshift']:.3f} fits better"
    return ""


def sure_groups(flux: Array, given: Given) -> list[str]:
    """The group of each spectrum that is surely a transient. None, unless most of the sample are."""
    found = answer(shipped(), flux, given).columns
    sure = [group for group in found["group"][found["probability"] >= _SURE].tolist() if is_transient(group)]
    return sure if len(sure) >= _LEAST_RECOGNISED * len(flux) else []


def groups_among(flux: Array, given: Given, labels: Iterable[str] = ()) -> list[str]:
    """The groups in a sample on the typer's grid, by its answers and by labels. None, if it is not of supernovae."""
    if not (sure := sure_groups(flux, given)):
        return []
    common = {group for group, count in Counter(sure).items() if count >= _LEAST_SHARE * len(sure)}
    return sorted(common | {group_of(name) for label in set(labels) for name in types_of(label)})
