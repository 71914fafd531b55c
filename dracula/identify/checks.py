"""The shipped models' look at a whole sample. `prepare/checks.py` says what each of these is for."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, row_slices, sample_rows, take
from dracula.core.errors import InputError
from dracula.core.workers import Workers
from dracula.data.kinds import category_of, kind_of, kind_of_type
from dracula.data.rows import numbers, object_numbers, texts
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import types_of
from dracula.identify.answers import NEBULAR, KnownRedshifts, answer, joined
from dracula.identify.identifier import identify
from dracula.identify.model import shipped
from dracula.identify.object_redshifts import shared_redshifts
from dracula.identify.review import Review
from dracula.identify.transients.decline import is_ordinary_ia
from dracula.io.source import Source
from dracula.prepare.batch import Preparation
from dracula.prepare.corrections import Corrections
from dracula.prepare.layout import Layout
from dracula.prepare.observed import as_observed, on_grid

_SAMPLED = 100
"""How many spectra are typed to tell what a sample holds."""
_VALUES_OF_AN_ANSWER = 15_000
"""What the typer holds of one spectrum until it has answered."""
_SURE = 0.7
"""The probability at which a spectrum counts for its category."""
_LEAST_RECOGNISED = 0.6
"""With a smaller share that are surely of the preset's kind, the sample is taken for something else."""
_LEAST_SHARE = 0.04
"""A rarer category is taken for the typer's own mistakes."""


def review_for(
    layout: Layout,
    source: Source,
    workers: Workers,
    *,
    fit_redshift: bool,
    groups: Sequence[str] | None,
    keeps_others: bool,
) -> Review:
    assert layout.preset
    # The other corrections need the redshift, which it may have to find.
    masks = Corrections(mask_observed=tuple(layout.recipe.mask_observed) if layout.recipe else ())
    review = Review(layout.preset.kind, tuple(groups or ()), fit_redshift, groups is None, keeps_others, masks)
    return replace(review, shared=shared_redshifts(source, masks, workers, review.kinds)) if fit_redshift else review


def _answers_for_rows(layout: Layout, flux: Array, redshifts: Array) -> tuple[list[int], dict[str, Array]]:
    """Which rows of prepared flux (rows, wavelengths) the typer can take, and its `joined` answers for those."""
    sample, wavelength = {}, layout.wavelengths(flux.shape[1])
    assert wavelength is not None
    for place, (row, redshift) in enumerate(zip(flux, redshifts, strict=True)):
        meta = {"rest_frame": True, "redshift": redshift} if layout.is_rest_frame else {}
        with suppress(InputError):
            spectrum = as_observed(Spectrum(wavelength, row, None, meta))
            sample[place] = spectrum, on_grid(spectrum, shipped().grid.edges)
    if not sample:
        return [], {}
    spectra, binned = zip(*sample.values(), strict=True)
    return list(sample), joined(
        list(answer(shipped(), np.array(binned), KnownRedshifts.of_spectra(spectra), hastens=True))
    )


def types_of_rows(layout: Layout, flux: Array, rows: Table) -> tuple[Array, Array, Array]:
    """(rows,) The type and the phase in days, which are blank where the typer doubts; and if it is an ordinary Ia."""
    types, phases = np.zeros(len(flux), text.TEXT), np.full(len(flux), np.nan)
    is_ordinary = np.zeros(len(flux), bool)
    for part in row_slices(len(flux), _VALUES_OF_AN_ANSWER):
        typed, found = _answers_for_rows(layout, flux[part], numbers(rows[part], "redshift"))
        if typed:
            types[part][typed] = np.where(found["probability"] >= _SURE, found["type"], "")
            phases[part][typed] = np.where(found["phase_note"] == NEBULAR, np.inf, found["phase"])
            is_ordinary[part][typed] = is_ordinary_ia(types[part][typed], found["probabilities"])
    return types, phases, is_ordinary


def groups_among(layout: Layout, matrix: Array, rows: Table) -> list[str]:
    """By the typer's answers and by the labels. None, if the typer does not take the sample for the preset's kind."""
    assert layout.recipe and layout.preset
    firsts, kind = np.unique(object_numbers(rows), return_index=True)[1], layout.preset.kind
    if kind == "transient" and not layout.is_rest_frame:
        return []
    firsts = firsts[sample_rows(len(firsts), _SAMPLED)]
    sample, found = _answers_for_rows(layout, layout.as_flux(take(matrix, firsts)), numbers(rows, "redshift")[firsts])
    if not sample:
        return []
    sure = _sure_categories(found)
    if sum(kind_of_type(category) == kind for category in sure) < _LEAST_RECOGNISED * len(sample):
        return []
    common = {category for category, count in Counter(sure).items() if count >= _LEAST_SHARE * len(sure)}
    if kind != "transient":  # What the typer often half suspects of these spectra, it may be sure of in the next.
        shares = zip(shipped().types, found["probabilities"].mean(axis=0), strict=True)
        common |= {category_of(name) for name, share in shares if share >= _LEAST_SHARE}
    labels = set(texts(rows, "label").tolist())
    named = {category_of(name) for label in labels for name in types_of(label)}
    return sorted(common | named | {one for label in labels if (one := kind_of(label)) in {"galaxy", "quasar"}})


def categories_among(source: Source) -> tuple[Counter[str], int]:
    # A file may hold thousands of spectra.
    reads = list(islice(source.read(sample_rows(len(source.table), _SAMPLED)), 5 * _SAMPLED))
    reads = [reads[place] for place in sample_rows(len(reads), _SAMPLED)]
    arrays = Preparation(shipped().grid.layout, keeps_pixels=True)(reads).arrays
    if not len(spectra := list(arrays["pixels"])):
        return Counter(), 0
    found = identify(spectra, arrays["matrix"], KnownRedshifts.of_spectra(spectra))
    return Counter(_sure_categories(joined([one.answers for one in found]))), len(spectra)


def _sure_categories(found: dict[str, Array]) -> list[str]:
    categories = shipped().categories
    chances = found["probabilities"] @ (categories[:, None] == categories)
    return categories[chances.argmax(axis=1)][chances.max(axis=1) >= _SURE].tolist()  # type: ignore[no-any-return]
