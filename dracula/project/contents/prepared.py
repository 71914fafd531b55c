"""What DRAC_PREPROCESS recorded and measured, which does not depend on the mask or the labels."""

from dataclasses import replace

from astropy.table import Table

from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.project import paths, sources
from dracula.project.contents.files import matrix_on_demand, table
from dracula.project.run import Run


def recorded_layout(run: Run) -> Layout | None:
    """None unless the matrix is DRAC_PREPROCESS's own. A preset may have changed since that was made."""
    if not ((preset := sources.preset_name(run)) and sources.matrix_is_prepared(run)):
        return None
    details = run.record(paths.MATRIX)["details"]
    recipe = run.config.preprocess.with_preset(preset).recipe(preset_values=details["preset_values"])
    return Layout.of_recipe(replace(recipe, **details["recipe"]), preset)


def fitted_lines(run: Run) -> Table | None:
    """What DRAC_PREPROCESS measured on the spectra's own pixels, if its preset does that."""
    return table(run, paths.LINES, "catalog_row") if run.is_ours(paths.LINES) else None


def spectra_to_measure(run: Run, rows: Table) -> SpectrumSet | None:
    """With these `rows`; None if nothing can be measured, as on a ready matrix."""
    if (layout := recorded_layout(run)) is None or not sources.binned_file(run):
        return None
    matrix, flux, binned = (matrix_on_demand(run, name) for name in (paths.MATRIX, paths.FLUX, paths.BINNED))
    return SpectrumSet(
        matrix, rows, layout, flux=flux, binned=binned, lines=fitted_lines(run), own_lines=run.config.settings.LINES
    )
