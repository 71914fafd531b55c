"""A folder's matrices as sets of spectra."""

from dataclasses import replace

import numpy as np

from dracula.core.arrays import Array, lazy_rows, take
from dracula.core.errors import located
from dracula.data.noise import with_absent_errors_estimated
from dracula.io.matrices import read_vector
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet, ready_layout
from dracula.presets.base import Preset
from dracula.presets.registry import PRESETS
from dracula.project import paths, sources
from dracula.project.contents.files import matrix, matrix_on_demand
from dracula.project.contents.prepared import fitted_lines, recorded_layout
from dracula.project.contents.row_tables import alignment, catalogued_rows, mask, rows
from dracula.project.run import Run, until_outputs_change


def given_wavelength(run: Run) -> Array | None:
    return read_vector(path) if (path := run.config.file("WAVELENGTH_DATA")) else None


def _layout(run: Run, values: Array) -> Layout:
    config, preset, wavelength = run.config, sources.preset_name(run), given_wavelength(run)
    if layout := recorded_layout(run):
        return layout
    if config.reads_spectra:  # The user's own matrix lies in prep_data/.
        if wavelength is None and sources.prepared(run, paths.WAVELENGTH):
            wavelength = matrix(run, paths.WAVELENGTH).ravel()
        return Layout(values.shape[1], wavelength, preset_name=preset, is_positive=Layout.looks_like_flux(values))
    if config.settings.SPECTRAL_DATA_EXTERNAL and wavelength is not None and abs(len(wavelength) - values.shape[1]) > 1:
        wavelength = None  # They are the wavelengths of the user's flux.
    known = catalogued_rows(run)
    with located(config.file("WAVELENGTH_DATA") or config.path):
        return ready_layout(values, wavelength, known, config.preprocess if config.sets("PREPROCESS") else None)


def preset(run: Run) -> Preset | None:
    """The science case of the rows, if it is known."""
    if name := sources.preset_name(run):
        return PRESETS[name]
    known = observed_spectra(run)
    return None if known is None else known.layout.preset


def errors(run: Run, method: str) -> Array | None:
    """The σ of the matrix, if the reducer uses any."""
    if (path := sources.errors_file(run, method)) is None:
        return None
    if path == run.locate(paths.ERRORS) and sources.matrix_is_prepared(run) and run.is_ours(paths.ERRORS):
        return matrix_on_demand(run, paths.ERRORS)
    values, sigma = matrix(run, paths.MATRIX, sources.matrix_file(run)), matrix(run, paths.ERRORS, path)
    if len(sigma) != len(values):
        sigma = np.asarray(sigma)[alignment(run).lines(path, len(sigma))]
    with located(path):
        sigma, note = with_absent_errors_estimated(values, sigma)
    run.terminal.say_once(*([f"{path.name}: {note}"] if note else []), as_warnings=True)
    return sigma


@until_outputs_change
def spectra(run: Run, *, with_errors: bool = False) -> SpectrumSet:
    """The matrix, with the errors that the config's reducer uses if they are asked for."""
    values = matrix(run, paths.MATRIX, sources.matrix_file(run))
    sigma = errors(run, run.config.settings.REDUCTION_METHOD) if with_errors else None
    details = (
        run.record(paths.MATRIX)["details"] if sources.preset_name(run) and sources.matrix_is_prepared(run) else {}
    )
    known = {"typed_sample": details.get("typed_sample", {}), "own_lines": run.config.settings.LINES}
    return SpectrumSet(values, rows(run), _layout(run, values), sigma, **known)


@until_outputs_change
def spectra_with_any_errors(run: Run) -> SpectrumSet:
    """The matrix with its errors, even if the config's reducer has no use for them."""
    return replace(spectra(run), errors=errors(run, sources.weighted_method(run)))


@until_outputs_change
def observed_spectra(run: Run) -> SpectrumSet | None:
    """The spectra to plot and measure: the stored or the user's flux where there is one, else the matrix."""
    path, base = sources.flux_file(run), spectra_with_any_errors(run) if run.config.has_matrix else None
    if path is None or (base is not None and path == sources.matrix_file(run)):
        return base
    stored, known = matrix_on_demand(run, paths.FLUX, path), rows(run)
    flux = stored
    if len(stored) != len(known):
        lines = alignment(run, mask(run)).lines(path, len(stored))
        shape = (len(lines), stored.shape[1])
        flux = lazy_rows(lambda chosen: np.where(lines[chosen, None] < 0, np.nan, take(stored, lines[chosen])), shape)
    if (wavelength := given_wavelength(run)) is None and base is not None:
        binned = matrix_on_demand(run, paths.BINNED) if sources.binned_file(run) else None
        measured = None if binned is None else fitted_lines(run)
        is_theirs = bool(run.config.settings.SPECTRAL_DATA_EXTERNAL)  # The matrix's errors are then not the flux's.
        return replace(base, flux=flux, binned=binned, lines=measured, errors=None if is_theirs else base.errors)
    with located(run.config.file("WAVELENGTH_DATA")):
        own = ready_layout(stored, wavelength, catalogued_rows(run), None)
    layout = replace(base.layout if base is not None else own, wavelength=wavelength)
    layout.preset_name = sources.preset_name(run) or layout.preset_name
    return SpectrumSet(
        flux if base is None else base.matrix, known, layout, flux=flux, own_lines=run.config.settings.LINES
    )
