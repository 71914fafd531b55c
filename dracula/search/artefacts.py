"""What makes a spectrum look strange when its object is not: the sky, an edge, a wrong kind or a wrong redshift."""

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.data import sky
from dracula.data.kinds import kind_of_type
from dracula.data.redshifts import CONTRADICTED
from dracula.data.rows import ANOTHER_TYPE, CHECK, numbers, texts
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.verdicts import CANDIDATE_PERCENTILE, OTHER_KIND, OTHER_REDSHIFT

_SKY_LINE_REACH = 8.0
"""In Å, beyond one bin."""
_EDGE_SHARE = 0.015
"""Of the range: how far an edge reaches into a spectrum."""
_MOST_IDENTIFIED = 200
"""Of the rows that are judged together, since each takes some milliseconds."""
_FOREIGN_KINDS = {
    "galaxy": ("star",),
    "quasar": ("star",),
    "star": ("galaxy", "quasar"),
    "transient": ("star", "galaxy", "quasar"),
}
"""By the preset's kind. An active nucleus or a supernova in a galaxy is a find, and no mistake in the sample."""


def observed_over_grid(layout: Layout, rows: Table) -> Array:
    """(rows,) What each row's wavelengths were observed at, over the grid's. NaN for one at rest with no redshift."""
    redshifts = numbers(rows, "redshift")
    return np.asarray(
        1 + (redshifts if layout.is_rest_frame else np.where(numbers(rows, "rest_frame") == 1, redshifts, 0))
    )


def sky_pixels(
    layout: Layout,
    wavelengths: Array | None,
    one_plus_z: Array,
    lines: Array = sky.BRIGHT_LINES,
    reach: float = _SKY_LINE_REACH,
) -> Array:
    """(rows, columns) True in the sky's deep bands, and at its `lines`. `one_plus_z` is from `observed_over_grid`."""
    is_sky = np.zeros((len(one_plus_z), layout.n_columns), bool)
    if wavelengths is None or len(wavelengths) < 2:
        return is_sky
    recipe = layout.recipe
    step = np.gradient(wavelengths) * one_plus_z[:, None]
    # Smoothing spreads a band. Lines that it does not leave narrow are gone, or could be anything.
    blur = step * (1 + (recipe.smooth_bins / 4 if recipe else 0))
    has_lines = not recipe or recipe.smooth_bins == 1 or recipe.narrow_lines == "keep"
    observed = wavelengths * one_plus_z[:, None]
    for low, high in sky.DEEP_BANDS:
        is_sky |= (observed > low - blur) & (observed < high + blur)
    for line in lines if has_lines else ():
        is_sky |= np.abs(observed - line) < reach + step
    return is_sky


def edge_pixels(is_known: Array) -> Array:
    """(rows, columns) True near where a row's own values begin or end, if that is inside the grid, or a wide gap."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    n_columns = is_known.shape[1]
    from_start = np.arange(n_columns)
    reach = round(_EDGE_SHARE * n_columns)
    first = is_known.argmax(axis=1)[:, None]
    from_end = is_known[:, ::-1].argmax(axis=1)[:, None]
    at_start = (first > 0) & (from_start < first + reach)
    at_end = (from_end > 0) & (from_start[::-1] < from_end + reach)
    at_gap = maximum_filter1d(minimum_filter1d(~is_known, 2 * reach + 1, mode="constant"), 4 * reach + 1)
    return np.asarray(is_known & (at_start | at_end | at_gap))


def misidentified(spectra: SpectrumSet, places: Array, scores: Array) -> tuple[Array, Array]:
    """Of the spectra at `places`: OTHER_KIND, OTHER_REDSHIFT or ''; and for the second, the redshift that fits better.

    Only those with the highest `scores` are identified.
    """
    layout, rows = spectra.layout, spectra.rows
    faults = np.zeros(len(places), text.TEXT)
    redshifts = np.full(len(places), np.nan)
    count = min(_MOST_IDENTIFIED, np.count_nonzero(scores > CANDIDATE_PERCENTILE))
    strange = np.argsort(-scores, kind="stable")[:count]
    if not (count and layout.preset):
        return faults, redshifts
    if "typed_as" in rows.colnames:  # They were identified on their own pixels, as they were read.
        rows = rows[places[strange]]
        types = np.where(np.strings.startswith(texts(rows, CHECK), ANOTHER_TYPE), texts(rows, "typed_as"), "")
        is_contradicted = np.strings.startswith(texts(rows, CHECK), CONTRADICTED)
        fitted = numbers(rows, "fitted_redshift")
    elif layout.lines_apply and spectra.wavelength is not None:
        found = spectra.identified(places[strange])
        types = np.where(found.fits_well, found.categories, "")
        is_contradicted = found.is_contradicted & found.fits_well & layout.is_rest_frame
        fitted = found.fitted_redshifts
    else:
        return faults, redshifts
    is_foreign = np.array([bool(one) and kind_of_type(one) in _FOREIGN_KINDS[layout.preset.kind] for one in types])
    faults[strange] = np.select([is_foreign, is_contradicted], [OTHER_KIND, OTHER_REDSHIFT], "")
    # Only a star approaches, so a negative fit tells no better redshift.
    redshifts[strange] = np.where(is_contradicted & ~is_foreign & (fitted >= 0), fitted, np.nan)
    return faults, redshifts
