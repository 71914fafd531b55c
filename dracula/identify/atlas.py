"""The shipped atlas of type Ia supernovae, and what it says of a spectrum beside its place among them."""

from dataclasses import replace

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, take
from dracula.data.noise import estimated_errors
from dracula.data.rows import numbers, with_columns
from dracula.data.transient_types import group_of
from dracula.identify.checks import types_of_rows
from dracula.identify.identifier import shipped_transient_models
from dracula.identify.transients.rest_frame import REST_WAVELENGTH, RestFlux
from dracula.measure.lines import NEAR_MAXIMUM, of_spectra
from dracula.prepare.rebin import bin_edges, rebin
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.presets.silicon import branch_class

_LEAST_COVERAGE = 0.9
"""Of a bin."""


def with_type_ia_columns(spectra: SpectrumSet) -> SpectrumSet:
    """With the Si II lines, the Branch class and the decline rates among their rows' columns.

    The typer says which are type Ia, and gives the phases that are not known. A ready matrix gets none.
    """
    if spectra.binned is None or spectra.wavelength is None or not len(spectra):
        return spectra
    flux, given = take(spectra.binned, slice(None)), numbers(spectra.rows, "phase")
    types, fitted, is_ordinary = types_of_rows(spectra.layout, flux, spectra.rows)
    phases = np.where(np.isnan(given), fitted, given)
    is_ia = np.array([group_of(name) == "Ia" for name in types.tolist()])
    lines = of_spectra(replace(spectra, rows=with_columns(spectra.rows, phase=phases)))
    columns = {
        name: np.where(is_ia, values, np.nan).round(-1 if "velocity" in name else 1) for name, values in lines.items()
    }
    classes = np.where(np.abs(phases) <= NEAR_MAXIMUM, branch_class(columns["si_pew"], columns["si_5972_pew"]), "")
    rates = shipped_transient_models().decline(
        _at_rest(spectra.wavelength, flux), np.where(is_ordinary, phases, np.nan)
    )
    return replace(spectra, rows=with_columns(spectra.rows, branch_class=classes.astype(text.TEXT), **rates, **columns))


def _at_rest(wavelength: Array, flux: Array) -> RestFlux:
    blocks = [
        rebin(wavelength, *one, bin_edges(REST_WAVELENGTH))
        for one in zip(flux, np.nan_to_num(estimated_errors(flux)), strict=True)
    ]
    binned = np.array([np.where(block.coverage[0] > _LEAST_COVERAGE, block.flux[0], np.nan) for block in blocks])
    return RestFlux(binned, np.array([block.variance[0] for block in blocks]) + 0 * binned)
