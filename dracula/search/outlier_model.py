"""Outlier scores from the likelihood of each spectrum, under a factor model that its object did not shape."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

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
from dracula.data.rows import first_few
from dracula.data.splits import turns_by_object
from dracula.embed.embedding import Embedding
from dracula.embed.factors.learning import TrainingRows
from dracula.prepare.smoothing import correlated_bins
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.artefacts import misidentified, observed_over_grid, sky_pixels
from dracula.search.calibration import Percentiles, UsualMeasures
from dracula.search.earlier_scale import OutlierScale
from dracula.search.measures import Measured, ReferenceModel
from dracula.search.scoring import Findings, FittedRows, FoldScorer
from dracula.search.verdicts import CANDIDATE_PERCENTILE, FLAG_PERCENTILE, NO_OVERLAP, ORDINARY_PERCENTILE, Outliers
from dracula.search.views import View, ViewedRows
from dracula.search.windows import windows_of, without_rare_features

_FOLDS = 5
_SAMPLE_VALUES = 1_500_000
_FEWEST_SAMPLED = 500
_MOST_SAMPLED = 5000
_FEWEST_TO_JUDGE_ERRORS = 30
_STRANGE_BESIDES = 95.0
"""A spectrum that scores more with a residual left out is listed for that, and not for the residual."""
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
    window_scatter: Array | None = None
    """(windows,) The variance of the sample's misses at each place and width. Models of format 4 have none."""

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
        one_plus_z = observed_over_grid(spectra.layout, spectra.rows)[sample]
        is_sky = sky_pixels(spectra.layout, view.wavelengths(spectra.layout), one_plus_z)
        is_sky &= (np.isfinite(viewed.values) & ~is_sky).any(axis=1, keepdims=True)
        viewed.values = np.where(is_sky, np.nan, viewed.values)
        rows = TrainingRows.of(viewed.values, viewed.errors, free_scale=view.has_free_scale)
        correlated = correlated_bins(spectra.layout.smooth_bins)
        common = without_rare_features(rows, correlated)
        groups, folds = np.divmod(turns_by_object(objects[sample], hashes[sample], _FOLDS), _FOLDS)

        def fit(fold: int) -> tuple[ReferenceModel, Measured]:
            others = (folds != fold) | (len(sample) == 1)
            reference_model = ReferenceModel.fit(rows[others], common[others], groups[others], correlated)
            return reference_model, reference_model.measure(rows_of_fields(viewed, folds == fold))

        reference_models, measured = zip(*on_threads(fit, range(folds.max() + 1)), strict=True)
        window_scatter = concatenated([one.windows for one in measured]).scatter()
        # Smoothing leaves nothing real in the narrowest windows.
        widths = windows_of(spectra.layout.n_columns)[1]
        window_scatter[widths < min(spectra.layout.smooth_bins / 3, widths.max())] = np.inf
        values = np.concatenate([one.values(window_scatter) for one in measured])
        noise = np.concatenate([one.noise for one in measured])
        n_pixels = np.concatenate([one.n_pixels for one in measured])
        is_seen = (n_pixels > 0) | (not n_pixels.any())
        # Every spectrum of a sampled object is in that object's fold. The sample is listed first, for its copies' sake.
        of_object = np.zeros(objects.max() + 1, np.int8)
        of_object[objects[sample]] = folds
        others = np.flatnonzero(of_object[objects])
        known, firsts = np.unique(hashes[np.r_[sample, others]], return_index=True)
        of_known = np.r_[folds, of_object[objects[others]]][firsts].astype(np.int8)
        usual = UsualMeasures.fit(values[is_seen], noise[is_seen], of_transients=view.usual_power is not None)
        return cls(view, list(reference_models), known, of_known, usual, Percentiles.of(np.empty(0)), window_scatter)

    def verdict(self, embedding: Embedding, places: Array) -> Outliers:
        """On some rows of features."""
        spectra = embedding.observed
        typical, found = self.typical_spectra(embedding, places)
        scores = self.percentiles(found.strangeness)
        as_it_stands = self.percentiles(found.as_it_stands)
        faults, redshifts = misidentified(spectra, typical, as_it_stands)
        # A residual must not hide what else is strange in a spectrum.
        is_residual = (found.residual != "") & (faults == "") & (scores <= _STRANGE_BESIDES)
        is_artefact = is_residual | (faults != "") | (found.kind == NO_OVERLAP)
        has_reason = np.where(is_artefact, as_it_stands > CANDIDATE_PERCENTILE, scores > ORDINARY_PERCENTILE)
        kinds = np.where(is_residual, found.residual, np.where(faults == "", found.kind, faults))
        columns = np.where(has_reason, np.where(is_residual, found.residual_column, found.column), -1)
        wavelengths = self.view.wavelengths(spectra.layout)
        return Outliers(
            scores,
            found.strangeness,
            np.where(has_reason, kinds, ""),
            columns,
            np.where(columns < 0, np.nan, np.nan if wavelengths is None else wavelengths[columns]),
            np.where(is_artefact & has_reason, as_it_stands, np.nan),
            redshifts,
        )

    def typical_spectra(self, embedding: Embedding, places: Array) -> tuple[Array, Findings]:
        """The spectrum that each row of features is judged by, and its findings. An object has its median one."""
        owners = embedding.subjects.owners
        own = np.flatnonzero(np.isin(owners, wanted := np.unique(places)))
        findings = self._findings(embedding.observed, own, explains=True)
        chosen = _median_spectra(findings, wanted.searchsorted(owners[own]))[wanted.searchsorted(places)]
        return own[chosen], rows_of_fields(findings, chosen)

    def fitted(self, spectra: SpectrumSet, places: Array) -> FittedRows:
        """Some spectra, each beside the fit of a model that has not seen its object."""
        folds = list(self._by_fold(spectra, places))
        found = concatenated(on_threads(lambda fold: fold[0].fitted(fold[2]), folds))
        return rows_of_fields(found, np.argsort(np.concatenate([own for _, own, _ in folds])))

    def _by_fold(self, spectra: SpectrumSet, places: Array) -> Iterator[tuple[FoldScorer, Array, ViewedRows]]:
        """For each fold that has some of these spectra: its scorer, their places among these, and their rows."""
        rows, errors = take_with_errors(spectra.matrix, spectra.errors, places)
        hashes = feature_hashes(rows)
        viewed = self.view(rows, errors)
        known = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        folds = np.where(self.hashes[known] == hashes, self.folds[known], 0)
        for fold in np.unique(folds):
            scorer = FoldScorer(self.reference_models[fold], self.usual, self.window_scatter, self.view, spectra.layout)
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
