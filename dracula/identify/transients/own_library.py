"""The user's own spectra, to be matched beside the shipped library."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, concatenated, row_slices
from dracula.core.errors import InputError
from dracula.core.feedback import Feedback
from dracula.core.private_paths import private_names
from dracula.data.redshifts import KnownRedshifts
from dracula.data.rows import numbers, stacked, texts
from dracula.identify.identifier import shipped_identifier, shipped_transient_models
from dracula.identify.line_spectra import N_BINS, STEP, LineSpectra
from dracula.identify.transients.library import KnownSpectra, Library
from dracula.identify.transients.rest_frame import RestFlux
from dracula.prepare.rejections import first_rejections, rejection_table
from dracula.prepare.spectrum_set import SpectrumSet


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
        sky, rows, shifts = (
            shipped_identifier().models.sky_variance,
            spectra.rows[kept],
            np.log1p(redshift[kept]) / STEP,
        )
        parts = [LineSpectra.of(list(spectra.pixels[kept[part]]), sky) for part in row_slices(len(kept), 10 * N_BINS)]
        lines = RestFlux.of(binned := concatenated(parts), shifts).lines()
        files, phase = np.array(private_names(texts(rows, "spectrum_id").tolist()), text.TEXT), numbers(rows, "phase")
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
