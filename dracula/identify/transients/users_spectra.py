"""The user's own spectra that help to type a transient: its host's, and a library to match."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, concatenated, row_slices, rows_of_fields
from dracula.core.errors import InputError
from dracula.core.feedback import Feedback
from dracula.core.private_paths import private_names
from dracula.data.redshifts import KnownRedshifts
from dracula.data.rows import numbers, stacked, texts
from dracula.data.spectrum import Spectrum
from dracula.identify.answers import Identification, identify
from dracula.identify.identifier import shipped_identifier, shipped_transient_models
from dracula.identify.line_spectra import N_BINS, STEP, WAVELENGTH, LineSpectra, in_vacuum
from dracula.identify.transients.host_light import FluxModel, JointFits, smooth_terms
from dracula.identify.transients.library import KnownSpectra, Library
from dracula.identify.transients.rest_frame import RestFlux, to_observed
from dracula.prepare.continuum import usual_size
from dracula.prepare.rebin import bin_edges, rebin
from dracula.prepare.rejections import first_rejections, rejection_table
from dracula.prepare.spectrum_set import SpectrumSet

_LEAST_OVERLAP = 0.5
"""The share of a transient's range that the host's spectrum must cover."""
_TILT = 0.04
"""By about this much dust, as E(B-V), the host's colour may differ in the two spectra."""
_LEAST_SCATTER = 1e-4


@dataclass
class OwnHost:
    """One spectrum, in the observed frame."""

    spectrum: Spectrum
    binned: LineSpectra
    redshift: float
    redshift_error: float
    """Both are NaN if it gives no sure one."""

    @classmethod
    def of(cls, spectra: SpectrumSet) -> Self:
        if len(spectra) != 1 or len(spectra.rejected):
            problem = f"cannot be used:{first_rejections(spectra.rejected)}" if len(spectra.rejected) else ""
            raise InputError(
                f"the host's spectrum {problem or f'is one of {len(spectra):,}; give a file that holds one'}"
            )
        assert spectra.pixels is not None
        given = KnownRedshifts.of_spectra(list(spectra.pixels))
        if given.at_rest[0]:
            raise InputError("the host's spectrum is in the rest frame; give it as it was observed")
        (found,) = identify(spectra.matrix, given, list(spectra.pixels))
        line = {name: values[0] for name, values in found.columns.items()}
        is_sure = line["kind"] in {"galaxy", "quasar"} and not line["flag"]
        redshift, error = (float(line[name]) if is_sure else np.nan for name in ("redshift", "redshift_error"))
        return cls(spectra.pixels[0], found.lines, redshift, error)

    def refusal(self, spectrum: Spectrum) -> str:
        """Why it cannot be taken from this spectrum, or nothing."""
        ours, theirs = (
            one.wavelength[np.isfinite(one.flux)].clip(*WAVELENGTH[[0, -1]]) for one in (self.spectrum, spectrum)
        )
        if spectrum.meta.get("rest_frame"):
            return "the host cannot be placed: this spectrum is in the rest frame; give its redshift"
        if min(ours[-1], theirs[-1]) - max(ours[0], theirs[0]) >= _LEAST_OVERLAP * np.ptp(theirs):
            return ""
        return (
            f"the host's spectrum does not overlap it: that spans {ours[0]:.0f}–{ours[-1]:.0f} Å, which is under half "
            f"of {theirs[0]:.0f}–{theirs[-1]:.0f} Å; give another, or leave out the host"
        )

    def fitted(self, first: Identification) -> tuple[JointFits, list[Array]]:
        """The joint fits, and the host's flux at each spectrum's own pixels. `first` types them, host and all."""
        assert first.weighed is not None
        models = shipped_transient_models()
        spectra, lines, shifts = first.weighed.spectra, first.lines, first.shifts
        data = RestFlux.of(lines, shifts)
        host = RestFlux.of(rows_of_fields(self.binned, np.zeros(len(shifts), int)), shifts)
        flux = np.maximum(host.flux, 0.05 * usual_size(host.flux))
        scatters = np.nan_to_num(host.variance / flux**2, nan=np.inf, posinf=np.inf) + _LEAST_SCATTER
        hosts = [
            FluxModel(np.nan_to_num(np.log(one)), _TILT * smooth_terms()[1:2], scatter)
            for one, scatter in zip(flux, scatters, strict=True)
        ]
        similarities = models.library.expanded.similarities(data.lines())
        fits = models.joint_fits(data, similarities, first.columns["group"], hosts)
        (wavelength, own, _), found = in_vacuum(self.spectrum), []
        for row, spectrum in enumerate(spectra):
            scale = (
                to_observed(fits.host[row] / np.exp(hosts[row].mean), shifts[row])
                * lines.level[row]
                / self.binned.level[0]
            )
            places = in_vacuum(spectrum)[0]
            on_pixels = rebin(wavelength, own, 0 * wavelength, bin_edges(places)).flux[0]
            found.append(on_pixels * np.interp(places, WAVELENGTH, scale))
        return fits, found


@dataclass
class OwnLibrary:
    """Each array has a line for each spectrum."""

    library: Library
    flux: Array
    """(spectra, N_BINS) As it was observed."""
    shifts: Array
    """Its ln(1 + z), in those bins."""

    @cached_property
    def with_shipped(self) -> Library:
        return shipped_transient_models().library.expanded.with_more(self.library)

    def __getstate__(self) -> dict[str, Any]:
        """Each worker reads the shipped library for itself."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @classmethod
    def of(cls, spectra: SpectrumSet, feedback: Feedback) -> Self:
        """Those that cannot be used, such as those with no redshift, are listed in a warning."""
        given = KnownRedshifts.of_spectra(list(spectra.pixels) if len(spectra) and spectra.pixels is not None else [])
        redshift = np.where(given.at_rest, 0, given.redshift)
        reasons = np.where(np.isnan(redshift), "no redshift; give one in the library's catalogue", "")
        rejected = stacked(
            [spectra.rejected, *([rejection_table(spectra.rows, reasons)] if (reasons != "").any() else [])]
        )
        if not len(kept := np.flatnonzero(reasons == "")):
            raise InputError(f"no spectrum of the library can be used:{first_rejections(rejected)}")
        if len(rejected):
            feedback.warn(f"{len(rejected):,} spectra of the library are left out:{first_rejections(rejected)}")
        assert spectra.pixels is not None
        sky = shipped_identifier().models.sky_variance
        rows = spectra.rows[kept]
        shifts = np.log1p(redshift[kept]) / STEP
        parts = [LineSpectra.of(list(spectra.pixels[kept[part]]), sky) for part in row_slices(len(kept), 10 * N_BINS)]
        lines = RestFlux.of(binned := concatenated(parts), shifts).lines()
        files = np.array(private_names(texts(rows, "spectrum_id").tolist()), text.TEXT)
        phase = numbers(rows, "phase")
        references = texts(rows, "reference")
        known = KnownSpectra.covering(
            lines,
            name=np.where(texts(rows, "name") == "", files, texts(rows, "name")),
            type=texts(rows, "label"),
            phase=phase,
            phase_from=np.where(np.isfinite(phase), "given", "").astype(text.TEXT),
            reference=np.where(references == "", files, references),
        )
        return cls(Library(known, lines.values), binned.flux, shifts)
