"""The typer's look at spectra on their way to another model: is the type right, and the redshift?"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dracula.core.errors import InputError, LeftOut
from dracula.data.rows import CHECK, UNLIKE
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import group_of, is_transient
from dracula.identify.answers import CONTRADICTED, TOO_NOISY, TOO_SHORT, KnownRedshifts, answer
from dracula.identify.model import shipped
from dracula.identify.object_redshifts import Redshift, spectrum_key
from dracula.io.entries import Read, Record
from dracula.prepare.corrections import UNCORRECTED, Corrections
from dracula.prepare.observed import on_grid

_SURE_OF_ANOTHER_GROUP = 0.8


@dataclass(frozen=True)
class Review:
    """Types spectra as they are read, to check them or to fit what they lack. Call it with a block of them."""

    groups: tuple[str, ...] = ()
    """Those of the model's training spectra. With none, nothing is checked."""
    fits_redshift: bool = False
    """For the spectra that have none."""
    fits_phase: bool = False
    corrections: Corrections = UNCORRECTED
    shared: Mapping[tuple[str, str], Redshift] = field(default_factory=dict)
    """The redshifts of the objects that have several spectra, in whichever parts those are read."""

    def __call__(self, block: list[Read]) -> list[Read]:
        """The same spectra, with what was found in their `meta`; or why one has no redshift."""
        reviewed, wanted = [(identity, self._with_shared_redshift(identity, read)) for identity, read in block], {}
        for place, (identity, spectrum) in enumerate(reviewed):
            if isinstance(spectrum, Spectrum) and (self.groups or self.fits_phase or self._is_to_fit(spectrum)):
                try:
                    wanted[place] = spectrum, on_grid(spectrum, shipped().grid.edges, self.corrections)
                except InputError as error:
                    if self._is_to_fit(spectrum):
                        reviewed[place] = identity, LeftOut(f"no redshift could be fitted: {error}")
        if not wanted:
            return reviewed
        typer, metas = shipped(), [spectrum.meta for spectrum, _ in wanted.values()]
        # A fitted redshift is the typer's own, and would only seem to confirm it.
        is_fitted = np.array([meta.get("review", {}).get("redshift_from") == "fitted" for meta in metas])
        given = KnownRedshifts(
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
            findings[CHECK] = _doubt(line, foreign)
        if self.fits_phase and not line["flag"]:
            findings |= {"fitted_phase": line["phase"], "fitted_phase_error": line["phase_error"]}
        spectrum = spectrum.with_meta(spectrum.meta | {"review": findings | spectrum.meta.get("review", {})})
        return _with_redshift(spectrum, Redshift.of_answer(line)) if self._is_to_fit(spectrum) else spectrum


def _with_redshift(spectrum: Spectrum, redshift: Redshift) -> Spectrum | InputError:
    if redshift.refusal:
        return LeftOut(f"no redshift could be fitted: {redshift.refusal}; give one in the catalogue")
    findings = spectrum.meta.get("review", {}) | {"redshift_from": redshift.origin, "redshift_error": redshift.error}
    return spectrum.with_meta(spectrum.meta | {"redshift": redshift.value, "review": findings})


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
