"""Outlier scores from the likelihood of each spectrum, under a factor model that its object did not shape."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from astropy.table import Table

from dracula.core import text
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
from dracula.data.rows import first_few, numbers
from dracula.data.splits import turns_by_object
from dracula.embed.embedding import Embedding
from dracula.embed.factors.learning import TrainingRows
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.artefacts import likely_shifts, shifted, sky_pixels
from dracula.search.measures import Measured, Yardstick
from dracula.search.verdicts import FLAG_PERCENTILE, NO_OVERLAP, OTHER_REDSHIFT, SKY, Outliers
from dracula.search.views import View, ViewedRows

_FOLDS = 5
_SAMPLE_VALUES = 1_500_000
_FEWEST_SAMPLED = 500
_MOST_SAMPLED = 5000
_EMPHASIS = np.array([0.7, 0.7, 1.0, 1.3])
"""Of the measures. The first two have long tails among ordinary spectra, so they must stand out further."""
_LEAST_SPREAD = 0.15
"""Of a measure's logarithm. Where a measure hardly varies, a small excess is still small."""
_ROWS_PER_NOISE_LEVEL = 25
_MOST_NOISE_LEVELS = 5
_SKY_GAIN = 0.7
"""The fall in strangeness, with the sky's wavelengths left out, that shows them to be the cause."""
_REDSHIFT_GAIN = 1.5
"""Likewise for another redshift, at which the row must also be no outlier."""
_REDSHIFT_TRIED_FROM = 95.0
"""The score from which other redshifts are tried."""
_WRONG_ERRORS = 2.0
"""The factor between a row's errors and its scatter that is worth a note."""


@dataclass
class _Findings:
    """Of some rows, before they are ranked. Each array is (rows,)."""

    strangeness: Array
    with_sky: Array
    """The strangeness of the row as it stands, if the sky is its cause; otherwise NaN."""
    kind: Array
    column: Array
    error_factor: Array


@dataclass
class OutlierModel(Stored):
    """A `Yardstick` for each fold of the objects, and how their measures become a percentile of the training rows."""

    view: View
    yardsticks: list[Yardstick]
    """Each has seen the objects of the other folds. A new spectrum is measured by the first."""
    hashes: Array
    """Of the training spectra that are not in the first fold, in order."""
    folds: Array
    """Theirs."""
    noise_levels: Array
    """(levels,) In ln σ."""
    usual: Array
    """(levels, measures) The median of each measure at each level of noise, which is so kept out of the score."""
    spreads: Array
    """(measures,) From those medians up to the 90th percentile."""
    quantiles: Array
    """Of the training rows' strangeness."""
    percents: Array
    """The score at each."""

    @classmethod
    def fit(cls, embedding: Embedding, extreme: Array) -> tuple[Self, Array, list[str]]:
        """The model, the score of each row of features, and any warnings. `extreme` rows (True) shape nothing."""
        spectra, subjects = embedding.observed, embedding.subjects
        hashes = np.concatenate([feature_hashes(rows) for rows, _ in chunks(spectra.matrix)])
        is_usual = (subjects.owners >= 0) & ~extreme[subjects.owners] & first_copies(hashes)
        # Drawn by content, so that the rows' order means nothing.
        count = int(np.clip(_SAMPLE_VALUES // spectra.layout.n_columns, _FEWEST_SAMPLED, _MOST_SAMPLED))
        sample = np.flatnonzero(is_usual)[np.argsort(hashes[is_usual])[:count]]
        self = cls._of_sample(spectra, sample, hashes)
        findings = self._findings(spectra, subjects.places, explains=False)
        found = _of_each_subject(findings, subjects.owners[subjects.places])[0]
        is_counted = np.bincount(subjects.owners[is_usual], minlength=len(extreme)) > 0
        self._rank(found.strangeness[is_counted & (found.kind != NO_OVERLAP)])
        return self, self._percentile(found.strangeness), self._warnings(spectra, subjects.places, findings)

    @classmethod
    def _of_sample(cls, spectra: SpectrumSet, sample: Array, hashes: Array) -> Self:
        view, objects = View.of(spectra.layout, spectra.matrix), spectra.objects
        viewed = view(*take_with_errors(spectra.matrix, spectra.errors, sample))
        rows = TrainingRows.of(viewed.values, viewed.errors, free_scale=view.has_free_scale)
        turns = turns_by_object(objects[sample], hashes[sample], _FOLDS)
        folds, groups = turns % _FOLDS, turns // _FOLDS

        def fit(fold: int) -> tuple[Yardstick, Measured]:
            others = (folds != fold) | (len(sample) == 1)
            yardstick = Yardstick.fit(rows[others], groups[others])
            return yardstick, yardstick.measure(rows.pixels[folds == fold])

        yardsticks, measured = zip(*on_threads(fit, iter(range(folds.max() + 1))), strict=True)
        of_object = np.zeros(objects.max() + 1, int)
        of_object[objects[sample]] = folds
        of_row = of_object[objects]
        of_row[sample] = folds
        # The sample comes first, so that a copy of one of its rows is in that row's fold.
        listed = np.r_[sample, np.flatnonzero(of_row)]
        known, firsts = np.unique(hashes[listed], return_index=True)
        values, factors = (
            np.concatenate([vars(one)[name] for one in measured]) for name in ("values", "error_factors")
        )
        is_seen = np.concatenate([one.n_pixels for one in measured]) > 0
        noise = _noise_level(viewed.noise[np.argsort(folds, kind="stable")], factors)
        trend = (
            _trend_with_noise(noise[is_seen], values[is_seen]) if is_seen.any() else _trend_with_noise(noise, values)
        )
        return cls(
            view, list(yardsticks), known, of_row[listed[firsts]].astype(np.int8), *trend, np.empty(0), np.empty(0)
        )

    def _rank(self, strangeness: Array) -> None:
        ranked = np.sort(strangeness) if len(strangeness) else np.zeros(1)
        places = np.unique(np.linspace(0, len(ranked) - 1, 10_001).round().astype(int))
        percents = 100 * (places + 0.5) / len(ranked)
        # Beyond the strangest training row the score keeps rising, so that it ranks those too.
        beyond = np.arange(0.25, 20, 0.25)
        self.quantiles = np.r_[ranked[0] - 1, ranked[places], ranked[-1] + beyond]
        self.percents = np.r_[0, percents, 100 - (100 - percents[-1]) / 2**beyond]

    def _percentile(self, strangeness: Array) -> Array:
        return np.asarray(np.interp(strangeness, self.quantiles, self.percents).round(2))

    def verdict(self, embedding: Embedding, places: Array) -> Outliers:
        """On some rows of features. An object is as strange as its median spectrum."""
        spectra, owners = embedding.observed, embedding.subjects.owners
        wanted, order = np.unique(places, return_inverse=True)
        own = np.flatnonzero(np.isin(owners, wanted))
        found, chosen = _of_each_subject(self._findings(spectra, own, explains=True), wanted.searchsorted(owners[own]))
        scores, wavelengths = self._percentile(found.strangeness), self.view.wavelengths(spectra.layout)
        shifts, is_alone = np.full(len(scores), np.nan), found.kind == NO_OVERLAP
        tried = np.flatnonzero((scores > _REDSHIFT_TRIED_FROM) & ~is_alone)
        if wavelengths is not None and spectra.layout.is_rest_frame and len(wavelengths) > 30:
            for part in row_slices(len(tried), 8 * len(wavelengths)):
                shifts[tried[part]] = self._better_shifts(
                    spectra, own[chosen[tried[part]]], found.strangeness[tried[part]]
                )
        is_moved = np.isfinite(shifts)
        verdict = Outliers(
            scores,
            found.strangeness,
            np.where(is_moved, OTHER_REDSHIFT, found.kind),
            found.column,
            np.where(found.column < 0, np.nan, np.nan if wavelengths is None else wavelengths[found.column]),
            np.where(is_moved | is_alone, scores, self._percentile(found.with_sky)),
            (1 + numbers(spectra.rows, "redshift")[own[chosen]]) * np.exp(shifts) - 1,
        )
        return rows_of_fields(verdict, order)

    def _by_fold(self, spectra: SpectrumSet, places: Array) -> list[tuple[Yardstick, Array, ViewedRows]]:
        """For each fold that has some of these spectra: its yardstick, their places among these, and their rows."""
        rows, errors = take_with_errors(spectra.matrix, spectra.errors, places)
        hashes, viewed = feature_hashes(rows), self.view(rows, errors)
        known = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        folds = np.where(self.hashes[known] == hashes, self.folds[known], 0)
        members = (np.flatnonzero(folds == fold) for fold in range(len(self.yardsticks)))
        return [
            (one, own, rows_of_fields(viewed, own))
            for one, own in zip(self.yardsticks, members, strict=True)
            if len(own)
        ]

    def _findings(self, spectra: SpectrumSet, places: Array, *, explains: bool) -> _Findings:
        frames = spectra.rows[
            [name for name in ("spectrum_id", "redshift", "rest_frame") if name in spectra.rows.colnames][-2:]
        ]

        def of_part(part: slice) -> _Findings:
            parts = self._by_fold(spectra, places[part])
            judge = partial(self._judge, layout=spectra.layout, explains=explains)
            found = concatenated([judge(one, viewed, frames[places[part][own]]) for one, own, viewed in parts])
            return rows_of_fields(found, np.argsort(np.concatenate([own for _, own, _ in parts])))

        return concatenated(list(on_threads(of_part, row_slices(len(places), 3 * spectra.layout.n_columns))))

    def _excess(self, measured: Measured, noise: Array) -> Array:
        """(rows, measures) How far each measure lies above that of the usual row with as much noise."""
        level = _noise_level(noise, measured.error_factors)
        usual = np.transpose([np.interp(level, self.noise_levels, one) for one in self.usual.T])
        return np.asarray((measured.values - usual) / self.spreads * _EMPHASIS)

    def _judge(
        self, yardstick: Yardstick, viewed: ViewedRows, rows: Table, *, layout: Layout, explains: bool
    ) -> _Findings:
        pixels = yardstick.likelihood.pixels(viewed.values, viewed.errors)
        measured = yardstick.measure(pixels)
        excess = self._excess(measured, viewed.noise)
        blank = np.full(len(excess), np.nan), np.zeros(len(excess), text.TEXT), np.full(len(excess), -1)
        found = _Findings(np.logaddexp.reduce(excess, axis=1), *blank, measured.error_factors)
        if explains:
            found.kind, found.column = yardstick.explain(measured, _is_far(excess))
        wavelengths = self.view.wavelengths(layout)
        suspects = np.flatnonzero((excess[:, :3] > _EMPHASIS[:3]).any(axis=1))
        if wavelengths is not None and len(wavelengths) > 1 and len(suspects):
            is_sky = sky_pixels(layout, wavelengths, rows[suspects])
            worst = np.abs(measured.fits.misses[suspects]).argmax(axis=1)
            at_sky = is_sky[np.arange(len(suspects)), worst]
            if at_sky.any():
                places = suspects[at_sky]
                self._allow_for_sky(
                    found,
                    places,
                    worst[at_sky],
                    yardstick.measure(pixels[places].without(is_sky[at_sky])),
                    viewed.noise[places],
                )
        is_alone = measured.n_pixels == 0
        found.strangeness[is_alone], found.kind[is_alone], found.column[is_alone] = np.inf, NO_OVERLAP, -1
        return found

    def _allow_for_sky(
        self, found: _Findings, places: Array, worst: Array, without_sky: Measured, noise: Array
    ) -> None:
        """Amend the findings of the rows at some `places`, whose `worst` column lies in a feature of the sky."""
        strangeness = np.logaddexp.reduce(self._excess(without_sky, noise), axis=1)
        is_cause = strangeness < found.strangeness[places] - _SKY_GAIN
        places = places[is_cause]
        found.with_sky[places], found.strangeness[places] = found.strangeness[places], strangeness[is_cause]
        found.kind[places], found.column[places] = SKY, worst[is_cause]

    def _better_shifts(self, spectra: SpectrumSet, places: Array, strangeness: Array) -> Array:
        """(places,) The change in ln(1 + z) at which each spectrum is far less strange, and no outlier; or NaN."""
        wavelengths, recipe = self.view.wavelengths(spectra.layout), spectra.layout.recipe
        assert wavelengths is not None
        # Under half the smoothing, a shift is as likely to be the lines' own velocity.
        least = np.median(np.diff(np.log(wavelengths))) * max(
            (recipe.smooth_bins if recipe else 21 * self.view.is_derivative) / 2, 1.5
        )
        best = np.full(len(places), np.nan)
        lowest = np.minimum(strangeness - _REDSHIFT_GAIN, np.interp(FLAG_PERCENTILE, self.percents, self.quantiles))
        for yardstick, own, viewed in self._by_fold(spectra, places):
            pixels = yardstick.likelihood.pixels(viewed.values, viewed.errors)
            candidates = likely_shifts(yardstick, pixels, wavelengths, least)
            for shifts in candidates.T[np.isfinite(candidates).any(axis=0)]:
                rows = np.flatnonzero(np.isfinite(shifts))
                moved = (shifted(one[rows], wavelengths, shifts[rows]) for one in (viewed.values, viewed.errors))
                measured = yardstick.measure(yardstick.likelihood.pixels(*moved))
                after = np.logaddexp.reduce(self._excess(measured, viewed.noise[rows]), axis=1)
                is_better = after < lowest[own[rows]]
                best[own[rows[is_better]]], lowest[own[rows[is_better]]] = shifts[rows[is_better]], after[is_better]
        return best

    def _warnings(self, spectra: SpectrumSet, places: Array, found: _Findings) -> list[str]:
        warnings = []
        if len(alone := places[found.kind == NO_OVERLAP]):
            warnings.append(
                f"{len(alone):,} spectra have {NO_OVERLAP}, so their features mean nothing: "
                f"{first_few(spectra.rows, alone)}."
            )
        if spectra.errors is None:
            return warnings
        recipe, factors = spectra.layout.recipe, found.error_factor
        usual = float(np.median([one.likelihood.usual_roughness for one in self.yardsticks]))
        # Smoothing takes the scatter out of the rows, so only unsmoothed ones show whether all errors are wrong.
        is_raw = recipe.smooth_bins == 1 if recipe else not self.view.is_derivative
        if is_raw and usual and abs(np.log(usual)) > np.log(_WRONG_ERRORS):
            warnings.append(
                f"the scatter between neighbouring pixels is {usual:.2g} times the errors; "
                "the outlier scores allow for that."
            )
        if len(wrong := places[np.abs(np.log(factors)) > np.log(_WRONG_ERRORS if is_raw else 2 * _WRONG_ERRORS)]):
            warnings.append(
                f"the errors of {len(wrong):,} spectra do not match their scatter as the others' do, so the outlier "
                f"scores go by the scatter: {first_few(spectra.rows, wrong)}."
            )
        return warnings


def _is_far(excess: Array) -> Array:
    """Whether rows stand out by their features. A row that misses the model by far has pulled those away too."""
    return np.asarray((excess[:, 3] > excess[:, :3].max(axis=1)) & (excess[:, :3] / _EMPHASIS[:3] < 3).all(axis=1))


def _noise_level(noise: Array, error_factors: Array) -> Array:
    return np.asarray(np.log(np.nan_to_num(noise) * error_factors + 1e-300))


def _trend_with_noise(noise: Array, values: Array) -> tuple[Array, Array, Array]:
    """The `noise_levels`, `usual` and `spreads` of an OutlierModel."""
    parts = np.array_split(np.argsort(noise), np.clip(len(noise) // _ROWS_PER_NOISE_LEVEL, 1, _MOST_NOISE_LEVELS))
    parts = parts if np.ptp(noise) > 0.1 else [np.arange(len(noise))]
    levels, usual = (np.array([np.median(one[part], axis=0) for part in parts]) for one in (noise, values))
    excess = values - np.transpose([np.interp(noise, levels, one) for one in usual.T])
    # In a small sample the 90th percentile may be an outlier itself.
    spreads = np.minimum(np.quantile(excess, 0.9, axis=0), 4 * np.median(np.abs(excess), axis=0))
    return levels, usual, np.maximum(spreads, _LEAST_SPREAD)


def _of_each_subject(found: _Findings, owners: Array) -> tuple[_Findings, Array]:
    """The findings of each owner's median spectrum, and that spectrum's place. Owners are numbered from 0."""
    counts = np.bincount(owners)
    chosen = np.lexsort((found.strangeness, owners))[np.cumsum(counts) - counts + counts // 2]
    return rows_of_fields(found, chosen), chosen
