"""The shipped atlas of type Ia supernovae, and what it says of a spectrum beside its place among them."""

from dataclasses import replace
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.data.redshifts import KnownRedshifts
from dracula.data.rows import from_records, numbers, with_columns
from dracula.identify.answers import identify
from dracula.identify.checks import spectra_of_rows
from dracula.identify.transients.details import ATLAS_COLUMNS, atlas_cells
from dracula.prepare.fitted_lines import column_of
from dracula.prepare.measured import NEAR_MAXIMUM
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.presets.supernova import branch_class


def with_type_ia_columns(spectra: SpectrumSet) -> SpectrumSet:
    """With the lines, the Branch class and the decline rates among their rows' columns. A ready matrix gets none.

    All are as DRAC_TYPE finds them. It gives the phases that are not known.
    """
    if spectra.binned is None or spectra.wavelength is None or not len(spectra):
        return spectra
    typed = spectra.lines if spectra.lines is not None and "dm15" in spectra.lines.colnames else _of_rows(spectra)
    given = numbers(spectra.rows, "phase")
    phases = np.where(np.isnan(given), numbers(typed, "phase"), given)
    columns = {name: column_of(typed, name) for name in ATLAS_COLUMNS}
    classes = np.where(np.abs(phases) <= NEAR_MAXIMUM, branch_class(columns["si_pew"], columns["si_5972_pew"]), "")
    return replace(spectra, rows=with_columns(spectra.rows, branch_class=classes.astype(text.TEXT), **columns))


def _of_rows(spectra: SpectrumSet) -> Table:
    """The `atlas_cells` of a set that was prepared beforehand."""
    cells: list[dict[str, Any]] = [{}] * len(spectra)
    flux = spectra.sharpest_flux_of(np.arange(len(spectra)))
    for places, as_seen, binned in spectra_of_rows(spectra.layout, flux, spectra.rows):
        for place, one in zip(
            places, atlas_cells(identify(binned, KnownRedshifts.of_spectra(as_seen), as_seen)), strict=True
        ):
            cells[place] = one
    return from_records(cells, ("phase", *ATLAS_COLUMNS))
