"""Outlier scores from the likelihood of each spectrum, under a factor model that its object did not shape."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from astropy.table import Table

from dracula.core.arrays import (
    Array,
    chunks,
    concatenated,
    feature_hashes,
    first_copies,
    row_slices,
    rows_of_fields,
    take_with_errors,
)
from dracula.core.stored import Stored
from dracula.core.workers import on_threads
from dracula.data.rows import first_few, with_columns, without_ids
from dracula.data.splits import turns_by_object
from dracula.embed.embedding import Embedding
from dracula.embed.factors.learning import TrainingRows
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.calibration import Percentiles, UsualMeasures
from dracula.search.earlier_scale import OutlierScale
from dracula.search.measures import Measured, ReferenceModel
from dracula.search.scoring import Findings, FoldScorer, better_redshifts, observed_over_grid
from dracula.search.verdicts import FLAG_PERCENTILE, NO_OVERLAP, OTHER_REDSHIFT, Outliers
from dracula.search.views import View, ViewedRows

_FOLDS = 5
_SAMPLE_VALUES = 1_500_000
_FEWEST_SAMPLED = 500
_MOST_SAMPLED = 5000
_FEWEST_TO_JUDGE_ERRORS = 30
_WRONG_ERRORS = 1.8
"""The factor between errors and scatter that is worth a note."""


@dataclass
class OutlierModel(Stored):
    """A `ReferenceModel` for each fold of the objects, and how their measures become a percentile of the sample."""

    view: View
    reference_models: list[ReferenceModel] = field(metadata={"stored_as": "yardsticks"})
    """Each has seen the objects of the other folds. A new spectrum is measured by the first."""
    hashes: Array
    """Of training spectra, in order."""
    folds: Array
    """Theirs."""
    usual: UsualMeasures
    percentiles: Percentiles

    @classmethod
    def fit(cls, embedding: Embedding, extreme: Array) -> tuple[Self, Array, list[str]]:
        """The model, the score of each row of features, and any warnings. `extreme` rows (True) shape nothing."""
        spectra, subjects = embedding.observed, embedding.subjects
        hashes = np.concatenate([feature_hashes(rows) for rows, _ in chunks(spectra.matrix)])
        is_usual = (subjects.owners >= 0) & ~extreme[subjects.owners] & first_copies(hashes)
        # Drawn by content, so that the rows' order means nothing.
        count = int(np.clip(_SAMPLE_VALUES // spectra.layout.n_columns, _FEWEST_SAMPLED, _MOST_SAMPLED))
        self = cls._of_sample(spectra, np.flatnonzero(is_usual)[np.argsort(hashes[is_usual])[:count]], hashes)
        findings = self._findings(spectra, subjects.places, explains=False)
        strangeness = findings.strangeness[_median_spectra(findings, subjects.owners[subjects.places])]
        is_counted = np.bincount(subjects.owners[is_usual], minlength=len(extreme)) > 0
        self.percentiles = Percentiles.of(strangeness[is_counted & np.isfinite(strangeness)])
        return self, self.percentiles(strangeness), self._warnings(spectra, subjects.places, findings)

    @classmethod
    def _of_sample(cls, spectra: SpectrumSet, sample: Array, hashes: Array) -> Self:
        values, errors = take_with_errors(spectra.matrix, spectra.errors, sample)
        view = View.of(spectra.layout, values)
        objects = spectra.objects
        viewed = view(values, errors)
        rows = TrainingRows.of(viewed.values, viewed.errors, free_scale=view.has_free_scale)
        groups, folds = np.divmod(turns_by_object(objects[sample], hashes[sample], _FOLDS), _FOLDS)

        def fit(fold: int) -> tuple[ReferenceModel, Measured]:
            others = (folds != fold) | (len(sample) == 1)
            reference_model = ReferenceModel.fit(rows[others], groups[others])
            return reference_model, reference_model.measure(rows_of_fields(viewed, folds == fold))

        reference_models, measured = zip(*on_threads(fit, range(folds.max() + 1)), strict=True)
        values, noise, n_pixels = (
            np.concatenate([getattr(one, name) for one in measured]) for name in ("values", "noise", "n_pixels")
        )
        is_seen = (n_pixels > 0) | (not n_pixels.any())
        # Every spectrum of a sampled object is in that object's fold. The sample is listed first, for its copies' sake.
        of_object = np.zeros(objects.max() + 1, np.int8)
        of_object[objects[sample]] = folds
        others = np.flatnonzero(of_object[objects])
        known, firsts = np.unique(hashes[np.r_[sample, others]], return_index=True)
        of_known = np.r_[folds, of_object[objects[others]]][firsts].astype(np.int8)
        usual = UsualMeasures.fit(values[is_seen], noise[is_seen])
        return cls(view, list(reference_models), known, of_known, usual, Percentiles.of(np.empty(0)))

    def verdict(self, embedding: Embedding, places: Array) -> Outliers:
        """On some rows of features. An object is as strange as its median spectrum."""
        spectra, owners = embedding.observed, embedding.subjects.owners
        own = np.flatnonzero(np.isin(owners, wanted := np.unique(places)))
        findings = self._findings(spectra, own, explains=True)
        chosen = _median_spectra(findings, wanted.searchsorted(owners[own]))[wanted.searchsorted(places)]
        found = rows_of_fields(findings, chosen)
        wavelengths = self.view.wavelengths(spectra.layout)
        scores = self.percentiles(found.strangeness)
        is_moved, redshifts = better_redshifts(spectra, own[chosen], scores)
        return Outliers(
            scores,
            found.strangeness,
            np.where(is_moved, OTHER_REDSHIFT, found.kind),
            found.column,
            np.where(found.column < 0, np.nan, np.nan if wavelengths is None else wavelengths[found.column]),
            np.where(is_moved | (found.kind == NO_OVERLAP), scores, self.percentiles(found.with_sky)),
            redshifts,
        )

    def _by_fold(self, spectra: SpectrumSet, places: Array) -> Iterator[tuple[FoldScorer, Array, ViewedRows]]:
        """For each fold that has some of these spectra: its scorer, their places among these, and their rows."""
        rows, errors = take_with_errors(spectra.matrix, spectra.errors, places)
        hashes = feature_hashes(rows)
        viewed = self.view(rows, errors)
        known = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        folds = np.where(self.hashes[known] == hashes, self.folds[known], 0)
        for fold in np.unique(folds):
            scorer = FoldScorer(self.reference_models[fold], self.usual, self.view, spectra.layout)
            own = np.flatnonzero(folds == fold)
            yield scorer, own, rows_of_fields(viewed, own)

    def _findings(self, spectra: SpectrumSet, places: Array, *, explains: bool) -> Findings:
        one_plus_z = observed_over_grid(spectra.layout, spectra.rows)[places]

        def of_part(part: slice) -> Findings:
            folds = list(self._by_fold(spectra, places[part]))
            found = [scorer.findings(rows, one_plus_z[part][own], explains=explains) for scorer, own, rows in folds]
            return rows_of_fields(concatenated(found), np.argsort(np.concatenate([own for _, own, _ in folds])))

        return concatenated(on_threads(of_part, row_slices(len(places), 3 * spectra.layout.n_columns)))

    def _warnings(self, spectra: SpectrumSet, places: Array, found: Findings) -> list[str]:
        warnings = []
        recipe = spectra.layout.recipe
        if len(alone := places[found.kind == NO_OVERLAP]):
            listed = first_few(spectra.rows, alone)
            warnings.append(f"{len(alone):,} spectra have {NO_OVERLAP}, so their features mean nothing: {listed}.")
        if spectra.errors is None or len(places) < _FEWEST_TO_JUDGE_ERRORS:
            return warnings
        # Smoothing takes the scatter out of the rows, so only unsmoothed ones show whether all the errors are wrong.
        is_unsmoothed = recipe.smooth_bins == 1 if recipe else not self.view.is_derivative
        usual = float(np.median([one.likelihood.usual_roughness for one in self.reference_models]))
        if is_unsmoothed and usual and abs(np.log(usual)) > np.log(_WRONG_ERRORS):
            warnings.append(
                f"the scatter between pixels is {usual:.2g} times the errors; the outlier scores allow for that."
            )
        # What the model cannot fit in an outlier looks like scatter too.
        is_wrong = (np.abs(np.log(found.error_factor)) > np.log(_WRONG_ERRORS)) & (
            self.percentiles(found.strangeness) < FLAG_PERCENTILE
        )
        if is_unsmoothed and len(wrong := places[is_wrong]):
            warnings.append(
                f"the errors of {len(wrong):,} spectra do not match their scatter as the others' do, so the outlier "
                f"scores go by the scatter: {first_few(spectra.rows, wrong)}."
            )
        return warnings


def _median_spectra(found: Findings, owners: Array) -> Array:
    """(owners,) The place of each owner's spectrum of median strangeness. Owners are numbered from 0, with no gap."""
    counts = np.bincount(owners)
    return np.asarray(np.lexsort((found.strangeness, owners))[np.cumsum(counts) - counts + counts // 2])


Scale = OutlierModel | OutlierScale
"""What scores a model's rows."""
RANKED_ROWS = 10_000


def ranked_outliers(embedding: Embedding, extreme: Array, scale: Scale, scores: Array) -> Table:
    """The content of outliers_R.csv: the extreme rows and the RANKED_ROWS strangest, with how and where each is."""
    places = np.sort(np.lexsort((-scores, ~extreme))[: RANKED_ROWS + np.count_nonzero(extreme)])
    found = scale.verdict(embedding, places)
    columns = found.columns() | {"outlier_score": scores[places], "set_aside": extreme[places].astype(int)}
    table = with_columns(without_ids(embedding.subjects.rows[places]), **columns)
    return table[np.lexsort((-found.strangeness, ~extreme[places], -scores[places]))]
