"""Causes of strangeness that lie in the observation and not in the object: the sky, and a wrong redshift."""

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data import sky
from dracula.data.redshifts import CONTRADICTED
from dracula.data.rows import CHECK, numbers, texts
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.verdicts import FLAG_PERCENTILE

_SKY_LINE_REACH = 8.0
"""In Å."""


_MOST_IDENTIFIED = 500
"""Of the rows that are judged together, since each takes some milliseconds."""


def better_redshifts(spectra: SpectrumSet, places: Array, scores: Array) -> tuple[Array, Array]:
    """Which spectra contradict their redshifts, of those whose `scores` flag them; and the ones that fit better."""
    layout, rows = spectra.layout, spectra.rows
    is_contradicted, fitted = np.zeros(len(places), bool), np.full(len(places), np.nan)
    strange = np.argsort(-scores, kind="stable")[: min(_MOST_IDENTIFIED, np.count_nonzero(scores > FLAG_PERCENTILE))]
    if "typed_as" in rows.colnames:  # They were identified on their own pixels, as they were read.
        is_contradicted[strange] = np.strings.startswith(texts(rows, CHECK)[places[strange]], CONTRADICTED)
        fitted = numbers(rows, "fitted_redshift")[places]
    elif len(strange) and layout.is_rest_frame and layout.lines_apply:
        found = spectra.identified(places[strange])
        is_contradicted[strange], fitted[strange] = found.is_contradicted, found.fitted_redshifts
    return is_contradicted, np.where(is_contradicted, fitted, np.nan)


def observed_over_grid(layout: Layout, rows: Table) -> Array:
    """(rows,) What each row's wavelengths were observed at, over the grid's. NaN for one at rest with no redshift."""
    redshifts = numbers(rows, "redshift")
    return np.asarray(
        1 + (redshifts if layout.is_rest_frame else np.where(numbers(rows, "rest_frame") == 1, redshifts, 0))
    )


def sky_pixels(layout: Layout, wavelengths: Array, stretch: Array) -> Array:
    """(rows, columns) True where the sky emits or absorbs most. `stretch` is from `observed_over_grid`."""
    recipe, step = layout.recipe, np.gradient(wavelengths) * stretch[:, None]
    # Smoothing spreads a band. Lines that it does not leave narrow are gone, or could be anything.
    blur = step * (1 + (recipe.smooth_bins / 4 if recipe else 0))
    has_lines = not recipe or recipe.smooth_bins == 1 or recipe.narrow_lines == "keep"
    observed, is_sky = wavelengths * stretch[:, None], np.zeros(step.shape, bool)
    for low, high in sky.DEEP_BANDS:
        is_sky |= (observed > low - blur) & (observed < high + blur)
    for line in sky.BRIGHT_LINES if has_lines else ():
        is_sky |= np.abs(observed - line) < _SKY_LINE_REACH + step
    return is_sky
