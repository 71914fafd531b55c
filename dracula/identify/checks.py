"""The typer as the checks of the presets for transients."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, sample_rows, take
from dracula.core.errors import InputError
from dracula.core.workers import Workers
from dracula.data.rows import from_records, object_numbers, texts
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import group_of, is_transient, types_of
from dracula.identify.answers import KnownRedshifts, answer
from dracula.identify.model import shipped
from dracula.identify.object_redshifts import shared_redshifts
from dracula.identify.review import Review
from dracula.io.source import Source
from dracula.prepare.batch import Preparation, Reviewer
from dracula.prepare.checks import Checks
from dracula.prepare.corrections import Corrections
from dracula.prepare.describing import describe
from dracula.prepare.layout import Layout
from dracula.prepare.observed import on_grid
from dracula.presets.choice import MOST_OTHER_TYPES, Choice

_SAMPLED = 100
"""How many spectra are typed to tell what a sample holds."""
_SURE = 0.7
"""The probability at which a spectrum counts for its group."""
_LEAST_RECOGNISED = 0.6
"""With a smaller share of sure transients, the sample is taken for something else."""
_LEAST_SHARE = 0.04
"""A rarer group is taken for the typer's own mistakes."""


class TransientChecks(Checks):
    """Is a spectrum of the type that a model knows, and is its redshift right?"""

    def review(
        self, layout: Layout, source: Source, workers: Workers, *, fit_redshift: bool, groups: Sequence[str] | None
    ) -> Reviewer | None:
        if not (fit_redshift or groups):
            return None
        # The other corrections need the redshift, which it may have to find.
        masks = Corrections(mask_observed=tuple(layout.recipe.mask_observed) if layout.recipe else ())
        shared = shared_redshifts(source, masks, workers) if fit_redshift else {}
        return Review(tuple(groups or ()), fit_redshift, groups is None, masks, shared)

    def groups_among(self, layout: Layout, matrix: Array, rows: Table) -> list[str]:
        """By the typer's answers and by the labels. None, if the typer does not take the sample for supernovae."""
        if not (layout.recipe and layout.is_rest_frame):
            return []
        firsts, sample = np.unique(object_numbers(rows), return_index=True)[1], []
        for flux in layout.as_flux(take(matrix, firsts[sample_rows(len(firsts), _SAMPLED)])):
            with suppress(InputError):
                sample.append(on_grid(Spectrum(layout.recipe.centres, flux), shipped().grid.edges))
        at_rest = KnownRedshifts(np.full(len(sample), np.nan), np.ones(len(sample), bool))
        if not (sure := _sure_groups(np.array(sample), at_rest)):
            return []
        common = {group for group, count in Counter(sure).items() if count >= _LEAST_SHARE * len(sure)}
        labels = set(texts(rows, "label").tolist())
        return sorted(common | {group_of(name) for label in labels for name in types_of(label)})

    def preset_for(self, source: Source) -> Choice | None:
        """Whether supernovae with no labels are all of type Ia."""
        batch = Preparation(shipped().grid.layout)(source.read(sample_rows(len(source.table), _SAMPLED)))
        rows = describe(source.table, from_records(batch.found, ["catalog_row"]))
        if not (groups := _sure_groups(batch.arrays["matrix"], KnownRedshifts.of(rows))):
            return None
        if (others := len(groups) - groups.count("Ia")) > MOST_OTHER_TYPES * len(groups):
            return Choice("transient", f"{others} of {len(groups)} that were typed are not of type Ia")
        return Choice("supernova", "they are typed as Ia")


def _sure_groups(flux: Array, given: KnownRedshifts) -> list[str]:
    """The group of each spectrum that is surely a transient. None, unless most of the sample are."""
    if not len(flux):
        return []
    found = answer(shipped(), flux, given).columns
    sure = [group for group in found["group"][found["probability"] >= _SURE].tolist() if is_transient(group)]
    return sure if len(sure) >= _LEAST_RECOGNISED * len(flux) else []
