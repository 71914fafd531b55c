"""The shipped models' look at spectra on their way to another model: is the type right, and the redshift?"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.errors import InputError, LeftOut
from dracula.data.rows import CHECK, UNLIKE, by_line
from dracula.data.spectrum import Spectrum
from dracula.identify.answers import CONTRADICTED, TOO_NOISY, TOO_SHORT, KnownRedshifts, answer, joined
from dracula.identify.identifier import identify
from dracula.identify.model import shipped
from dracula.identify.object_redshifts import Redshift, spectrum_key
from dracula.io.entries import Read, Record
from dracula.prepare.corrections import UNCORRECTED, Corrections
from dracula.prepare.observed import as_observed, on_grid

_SURE_OF_ANOTHER_GROUP = 0.8
_WORTH_A_CLOSER_LOOK = 0.02
"""The typer's own probability of another kind, from which the slower factor models are asked too."""


@dataclass(frozen=True)
class Review:
    """Types spectra as they are read, to check them or to fit what they lack. Call it with a block of them."""

    kind: str
    """The preset's."""
    groups: tuple[str, ...] = ()
    """The categories of the model's training spectra. With none, nothing is checked."""
    fits_redshift: bool = False
    """For the spectra that have none."""
    is_training: bool = False
    """Whether the spectra are to train a model. A transient's phase is then fitted too."""
    keeps_others: bool = True
    """Whether a spectrum of another kind is kept."""
    corrections: Corrections = UNCORRECTED
    shared: Mapping[tuple[str, str], Redshift] = field(default_factory=dict)
    """The redshifts of the objects that have several spectra, in whichever parts those are read."""

    @property
    def kinds(self) -> tuple[str, ...]:
        """Those whose fitted redshifts are taken. An active galaxy may be typed as either of two."""
        return ("galaxy", "quasar") if self.kind in {"galaxy", "quasar"} else (self.kind,)

    def __call__(self, block: list[Read]) -> list[Read]:
        """The same spectra, with what was found in their `meta`; or why one is turned away."""
        reviewed, wanted = [(identity, self._with_shared_redshift(identity, read)) for identity, read in block], {}
        for place, (identity, spectrum) in enumerate(reviewed):
            if isinstance(spectrum, Spectrum) and (self.groups or self.is_training or self._is_to_fit(spectrum)):
                try:
                    observed = as_observed(spectrum, self.corrections)
                    wanted[place] = spectrum, observed, on_grid(observed, shipped().grid.edges)
                except InputError as error:
                    if self._is_to_fit(spectrum):
                        reviewed[place] = identity, LeftOut(f"no redshift could be fitted: {error}")
        if wanted:
            spectra, as_seen, flux = zip(*wanted.values(), strict=True)
            lines = self._answers(np.array(as_seen, object), np.array(flux))
            for place, spectrum, line in zip(wanted, spectra, lines, strict=True):
                reviewed[place] = block[place][0], self._reviewed(spectrum, line)
        return reviewed

    def _answers(self, spectra: Array, flux: Array) -> list[dict[str, Any]]:
        """By the typer alone where that is enough, and otherwise by every model."""
        given, lines = KnownRedshifts.of_spectra(list(spectra)), {}
        if len(quick := np.flatnonzero([not self._is_to_fit(one) for one in spectra])):
            is_other = shipped().kinds != self.kind
            found = by_line(joined(list(answer(shipped(), flux[quick], given[quick], hastens=True))))
            pairs = zip(quick.tolist(), found, strict=True)
            lines = {row: line for row, line in pairs if line["probabilities"] @ is_other < _WORTH_A_CLOSER_LOOK}
        if len(rest := np.setdiff1d(np.arange(len(spectra)), list(lines)).astype(int)):
            found = by_line(joined([one.answers for one in identify(list(spectra[rest]), flux[rest], given[rest])]))
            lines |= dict(zip(rest.tolist(), found, strict=True))
        return [lines[row] for row in range(len(spectra))]

    def _is_to_fit(self, spectrum: Spectrum) -> bool:
        return self.fits_redshift and _lacks_redshift(spectrum)

    def _with_shared_redshift(self, identity: Record, read: Spectrum | InputError) -> Spectrum | InputError:
        if isinstance(read, Spectrum) and self._is_to_fit(read) and (shared := self.shared.get(spectrum_key(identity))):
            return _with_redshift(read, shared)
        return read

    def _reviewed(self, spectrum: Spectrum, line: dict[str, Any]) -> Spectrum | InputError:
        findings, is_of_transients = {}, self.kind == "transient"
        is_other = line["kind"] != self.kind and line["probability"] >= _SURE_OF_ANOTHER_GROUP
        # A faint transient may be lost in its host, so only its own label can turn it away.
        if is_other and not (self.keeps_others or is_of_transients or spectrum.meta.get("label")):
            return LeftOut(
                f"typed as {line['kind']}: the preset is for another kind; PREPROCESS_keep_other_kinds = True keeps it"
            )
        if self.groups:
            findings = {"typed_as": line["type"], CHECK: self._doubt(line)}
            findings |= {"fitted_redshift": line["fitted_redshift"]} if is_of_transients else {}
        if self.is_training and is_of_transients and not line["flag"]:
            findings |= {"fitted_phase": line["phase"], "fitted_phase_error": line["phase_error"]}
        spectrum = spectrum.with_meta(spectrum.meta | {"review": findings | spectrum.meta.get("review", {})})
        if not self._is_to_fit(spectrum):
            return spectrum
        redshift = Redshift.of_answer(line, self.kinds)
        # A star needs none.
        return spectrum if self.kind == "star" and redshift.refusal else _with_redshift(spectrum, redshift)

    def _doubt(self, line: dict[str, Any]) -> str:
        if TOO_NOISY in line["flag"] or TOO_SHORT in line["flag"]:
            return ""
        is_foreign = ~np.isin(shipped().categories, self.groups)
        if line["probabilities"] @ is_foreign >= _SURE_OF_ANOTHER_GROUP:
            is_nameless = line["kind"] in {"noise", "unknown"}
            return UNLIKE if is_nameless else f"another type than the training spectra: {line['type']}"
        if CONTRADICTED in line["flag"] and self.kind == "transient" == line["kind"]:
            return f"{CONTRADICTED}: {line['fitted_redshift']:.3f} fits better"
        return ""


def _with_redshift(spectrum: Spectrum, redshift: Redshift) -> Spectrum | InputError:
    if redshift.refusal:
        return LeftOut(f"no redshift could be fitted: {redshift.refusal}; give one in the catalogue")
    findings = spectrum.meta.get("review", {}) | {"redshift_from": redshift.origin, "redshift_error": redshift.error}
    findings |= {CHECK: redshift.doubt} if redshift.doubt else {}
    return spectrum.with_meta(spectrum.meta | {"redshift": redshift.value, "review": findings})


def _lacks_redshift(spectrum: Spectrum) -> bool:
    return not spectrum.meta.get("rest_frame") and bool(np.isnan(np.array(spectrum.meta.get("redshift"), float)))
