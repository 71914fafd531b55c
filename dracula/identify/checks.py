"""The shipped models' look at spectra on their way to the user's own model. `prepare/` is handed these functions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.workers import Workers
from dracula.data.redshifts import CONTRADICTED, KnownRedshifts, redshifts_of
from dracula.data.rows import numbers
from dracula.data.spectrum import Spectrum
from dracula.identify.answers import POOR_FIT, ROWS_AT_ONCE, UNLIKE_ANY, UNSURE, identify, joined
from dracula.identify.model import shipped
from dracula.identify.review import Review, shared_redshifts
from dracula.identify.type_choice import NEBULAR
from dracula.io.entries import spectrum_key
from dracula.io.source import Source
from dracula.prepare.batch import Preparation
from dracula.prepare.checks import IdentifiedRows, TypedSample
from dracula.prepare.corrections import Corrections
from dracula.prepare.layout import Layout
from dracula.prepare.observed import as_observed, on_grid

_SURE = 0.7
"""The probability at which a spectrum counts for its type or its category."""
_IDENTIFIED_AT_ONCE = 10 * ROWS_AT_ONCE
"""The evidence for each takes some hundred kB."""


def reviewer(
    layout: Layout,
    source: Source,
    workers: Workers,
    *,
    fit_redshift: bool,
    groups: Sequence[str] | None,
    keeps_others: bool = True,
    describes: bool = False,
) -> Review:
    """What looks at the source's spectra before they are prepared by a preset.

    `groups` are those that a finished model was trained on; None for spectra that are to train one. The other
    arguments are fields of a `Review`.
    """
    assert layout.preset
    review = Review(
        layout.preset.kind,
        tuple(groups or ()),
        fits_redshift=fit_redshift,
        refines_redshift=layout.is_rest_frame,
        is_training=fit_redshift and groups is None,
        keeps_others=keeps_others or not fit_redshift,
        describes=describes,
        # The other corrections need the redshift, which it may have to find.
        corrections=Corrections(mask_observed=tuple(layout.recipe.mask_observed) if layout.recipe else ()),
    )
    return replace(review, shared=shared_redshifts(source, review, workers))


def typed_sample(source: Source, count: int) -> TypedSample:
    """Of so many spectra, drawn at random. Those that the models cannot take are left out."""
    # A file may hold thousands of spectra.
    reads = list(islice(source.read(sample_rows(len(source.table), count)), 5 * count))
    reads = [reads[place] for place in sample_rows(len(reads), count)]
    batch = Preparation(shipped().grid.layout, keeps_pixels=True)(reads)
    if not (spectra := list(batch.arrays["pixels"])):
        return {}
    found = joined(identify(batch.arrays["matrix"], KnownRedshifts.of_spectra(spectra), spectra))
    return dict(zip(map(spectrum_key, batch.found), _sure_categories(found).tolist(), strict=True))


def spectra_of_rows(layout: Layout, flux: Array, rows: Table) -> Iterator[tuple[list[int], list[Spectrum], Array]]:
    """For rows whose own pixels are gone, from their flux (rows, wavelengths), some hundred at a time.

    Each part has the places of those that the models can take, each as it was observed, and their flux on its grid.
    """
    wavelength = layout.wavelengths(flux.shape[1])
    assert wavelength is not None
    medium = layout.recipe.medium if layout.recipe else layout.preset and layout.preset.recipe["medium"]
    redshifts, errors = redshifts_of(rows)
    is_at_rest = layout.is_rest_frame | (numbers(rows, "rest_frame") == 1)
    for start in range(0, len(flux), _IDENTIFIED_AT_ONCE):
        usable = []
        for place in range(start, min(start + _IDENTIFIED_AT_ONCE, len(flux))):
            meta = {"redshift": redshifts[place], "redshift_error": errors[place], "rest_frame": is_at_rest[place]}
            with suppress(InputError):
                spectrum = as_observed(Spectrum(wavelength, flux[place], None, meta | {"medium": medium}))
                usable.append((place, spectrum, on_grid(spectrum, shipped().grid.edges)))
        if usable:
            places, spectra, binned = zip(*usable, strict=True)
            yield list(places), list(spectra), np.array(binned)


def identify_rows(layout: Layout, flux: Array, rows: Table) -> IdentifiedRows:
    """Of rows whose own pixels are gone, by their flux (rows, wavelengths)."""
    types, categories = np.zeros((2, len(flux)), text.TEXT)
    phases, fitted_redshifts = np.full((2, len(flux)), np.nan)
    is_contradicted, fits_well = np.zeros((2, len(flux)), bool)
    for places, spectra, binned in spectra_of_rows(layout, flux, rows):
        found = joined(identify(binned, KnownRedshifts.of_spectra(spectra), spectra))
        types[places] = np.where(found["probability"] >= _SURE, found["type"], "")
        categories[places] = _sure_categories(found)
        phases[places] = np.where(found["phase_note"] == NEBULAR, np.inf, found["phase"])
        flags = [set(flag.split("; ")) for flag in found["flag"].tolist()]
        is_contradicted[places] = [CONTRADICTED in one for one in flags]
        fits_well[places] = [not one & {POOR_FIT, UNLIKE_ANY, UNSURE} for one in flags]
        fitted_redshifts[places] = found["fitted_redshift"]
    return IdentifiedRows(types, categories, phases, is_contradicted, fitted_redshifts, fits_well)


def _sure_categories(found: dict[str, Array]) -> Array:
    categories = shipped().categories
    chances = found["probabilities"] @ (categories[:, None] == categories)
    return np.where(chances.max(axis=1) >= _SURE, categories[chances.argmax(axis=1)], "")
