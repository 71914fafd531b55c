"""How unlike the training rows a spectrum is, in what way, and where."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dracula.core import text
from dracula.core.arrays import (
    Array,
    concatenated,
    feature_hashes,
    first_copies,
    row_slices,
    sample_rows,
    take_with_errors,
    usable,
)
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import Neighbours
from dracula.core.stored import Stored
from dracula.core.workers import on_threads
from dracula.embed.base import Reducer
from dracula.embed.extremes import median_row

FLAG_PERCENTILE = 98.0
BADLY_REBUILT = "badly rebuilt"
FAR = "far from the rest"
# Of the three measures. The first knows a spectrum of another kind, however flat. The other two have long tails
# among ordinary noisy spectra, so they must stand out further.
_EMPHASIS = np.array([1, 0.62, 0.62])
_REFERENCE_ROWS = 20_000
_NEIGHBOURS = 5
# Noise excuses a residual until it is this many times that of the noisiest training rows.
_NOISIER = 3
_MOST_OF_ONE_OBJECT = 250
_MEDIAN_VALUES = 3_000_000


@dataclass
class Outliers:
    """How strange each of some rows is, in what way, and where. Each array is (rows,)."""

    score: Array
    """The share of the training rows, from 0 to 100, that are less strange."""
    strangeness: Array
    """What the score ranks. It has no ceiling, so it orders rows whose scores are all 100."""
    kind: Array
    column: Array
    """Where the row departs most from its reconstruction, or, if it is far from the rest, from its neighbours."""


@dataclass
class _Powers:
    """Mean squares of each row, and the columns at which it is strangest."""

    misfit: Array
    signal: Array
    """Of the row about its own mean."""
    steps: Array
    """Between its columns. They stand for the noise alike with or without errors, and whatever the survey."""
    residual: Array
    """The misfit with no weights, which would excuse a corrupt value at a noisy pixel."""
    median_step: Array
    """The noise again, as a spike cannot raise it."""
    distance: Array
    """From its nearest neighbours in feature space."""
    misfit_column: Array
    distance_column: Array


@dataclass
class OutlierScale(Stored):
    """Turns three measures of a spectrum into a percentile of the training rows. docs/methods.md defines them."""

    reference: Array
    """Training features."""
    objects: Array
    """The object of each."""
    median: Array
    """The median row, which stands in for the reconstruction where a reducer has none. Empty if it is not known."""
    noise_factor: float
    usual_signal: float
    allowance: Array
    """The usual residual, its growth with the median step, and the largest step that is taken for noise."""
    centres: Array
    exponents: Array
    """Each measure over its centre, to this power, is on one scale with the others. 0 leaves it out."""
    quantiles: Array
    percents: Array

    @classmethod
    def fit(
        cls,
        model: Reducer,
        matrix: Array,
        errors: Array | None,
        features: Array,
        *,
        objects: Array | None = None,
        set_aside: Array | None = None,
    ) -> tuple["OutlierScale", Outliers]:
        """The scale, and the verdict on each training row. Rows that are `set_aside` (True) do not shape it."""
        objects = np.arange(len(features)) if objects is None else objects
        set_aside = np.zeros(len(features), bool) if set_aside is None else set_aside
        usual = np.flatnonzero(~set_aside & first_copies(feature_hashes(features)))
        known = usual[sample_rows(len(usual), _REFERENCE_ROWS)]
        sample = usual[sample_rows(len(usual), max(_MEDIAN_VALUES // matrix.shape[1], 100))]
        rows, sample_errors = take_with_errors(matrix, errors, sample)
        median, unset = median_row(model.comparable(rows), sample_errors), np.empty(0)
        self = cls(features[known], objects[known], median, 0.0, 1.0, unset, unset, unset, unset, unset)

        def powers_of(part: slice) -> _Powers:
            return self._powers(model, *take_with_errors(matrix, errors, part), features[part])

        powers = concatenated(list(on_threads(powers_of, row_slices(len(matrix), 4 * matrix.shape[1]))))
        self._calibrate(_Powers(**{name: values[usual] for name, values in vars(powers).items()}), model.reconstructs)
        found = self._judge(powers, model.reconstructs)
        least = min(max(found.score[usual].max(), FLAG_PERCENTILE) + 0.01, 100)
        found.score[set_aside] = np.maximum(found.score[set_aside], round(least, 2))
        return self, found

    def judge(self, model: Reducer, rows: Array, errors: Array | None, features: Array) -> Outliers:
        """The verdict on rows that are in memory."""
        return self._judge(self._powers(model, rows, errors, features), model.reconstructs)

    def _powers(self, model: Reducer, rows: Array, errors: Array | None, features: Array) -> _Powers:
        good = usable(rows, errors)
        values = np.where(good, model.comparable(rows), 0).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        weights = good.astype(float)
        if errors is not None:
            # One noisy end must neither raise the score nor excuse a misfit elsewhere.
            typical = median_row(np.where(good, errors, np.nan).T, None)[:, None]
            weights = np.where(good, 1 / (1 + (errors / (2 * typical)) ** 2), 0)
        weights /= weights.sum(axis=1, keepdims=True)

        def mean(array: Array) -> Array:
            return np.asarray(np.einsum("ij,ij->i", weights, array))

        distance, neighbourhood = self._neighbours(features)
        if model.reconstructs:
            rebuilt, nearby = model.inverse_transform(features), model.inverse_transform(neighbourhood)
        else:
            rebuilt = nearby = self.median if len(self.median) else values
        squares = good * (values - rebuilt).clip(-LARGEST_OFFSET, LARGEST_OFFSET) ** 2
        steps = np.pad(np.where(good[:, 1:] & good[:, :-1], np.diff(values, axis=1), np.nan), ((0, 0), (1, 0))) ** 2
        return _Powers(
            mean(squares),
            mean((values - mean(values)[:, None]) ** 2),
            mean(np.nan_to_num(steps)),
            squares.sum(axis=1) / good.sum(axis=1),
            # Every fourth step gives the median well enough.
            median_row(steps[:, :: 4 if steps.shape[1] > 100 else 1].T, None),
            distance,
            (np.sqrt(weights) * squares).argmax(axis=1),
            (np.sqrt(weights) * (values - nearby) ** 2).argmax(axis=1),
        )

    @cached_property
    def _search(self) -> Neighbours:
        return Neighbours(self.reference)

    def _neighbours(self, features: Array) -> tuple[Array, Array]:
        """Each row's mean distance to its nearest reference rows, and their mean features.

        The object of the very nearest is left out: for a training row that is its own, whose spectra are alike.
        """
        if not len(self.reference):
            return np.zeros(len(features)), features
        own = min(int(np.bincount(self.objects).max()), _MOST_OF_ONE_OBJECT)
        points = features.astype(float).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        distances, indices = self._search(points, own + _NEIGHBOURS)
        others = self.objects[indices] != self.objects[indices[:, :1]]
        others[~others.any(axis=1), 1:] = True
        chosen = others & (others.cumsum(axis=1) <= _NEIGHBOURS)
        shares = chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1)
        centres = [(shares * column[indices]).sum(axis=1) for column in self.reference.T]
        return (shares * distances).sum(axis=1), np.column_stack(centres)

    def _measures(self, powers: _Powers) -> Array:
        """(3, rows): the misfit against the row's own variance; the misfit against the usual one; the distance."""
        allowed = powers.signal + 2 * np.minimum(self.noise_factor * powers.steps, powers.signal)
        # A row that varies less than usual cannot be noisy, since noise adds variance, so it is allowed less misfit.
        allowed *= np.sqrt(np.minimum(powers.signal / self.usual_signal, 1))
        usual, growth, most_noise = self.allowance
        with np.errstate(over="ignore"):
            relative = powers.misfit / np.maximum(allowed, 1e-12 * self.usual_signal)
            absolute = powers.residual / (usual + growth * np.minimum(powers.median_step, most_noise))
        return np.array([relative, absolute, powers.distance])

    def _calibrate(self, powers: _Powers, reconstructs: bool) -> None:
        self.usual_signal = float(np.median(powers.signal)) or 1.0
        # In the roughest rows the misfit is noise, which gives the factor between the two.
        self.noise_factor = _ratio_where_highest(powers.misfit, powers.steps, powers.signal)
        growth = _ratio_where_highest(powers.residual, powers.median_step, np.ones(1))
        # Rows that are rebuilt exactly differ in rounding alone, which must not rank them.
        floor = 1e-12 * self.usual_signal
        most_noise = _NOISIER**2 * np.quantile(powers.median_step, 0.98)
        self.allowance = np.array([np.median(powers.residual) + floor, growth, most_noise])
        middle, high = np.quantile(self._measures(powers), [0.5, 0.9], axis=1)
        self.centres = np.maximum(middle, [1e-12, 0.01, 1e-6 * high[2] + 1e-300])
        # Where a measure hardly varies, a small excess is still small. The first two are squares.
        spreads = np.log(np.maximum(high / self.centres, 1e-300)).clip([0.3, 0.3, 0.15])
        self.exponents = _EMPHASIS / spreads * [reconstructs, 1, 1]
        ranked = np.sort(self._scaled(powers).max(axis=0))
        places = np.unique(np.linspace(0, len(ranked) - 1, 10_001).round().astype(int))
        percents = 100 * (places + 0.5) / len(ranked)
        # Beyond the strangest training row the score keeps rising, so that it ranks those too.
        beyond = 2 ** np.arange(0.25, 20, 0.25)
        self.quantiles = np.r_[0, ranked[places], ranked[-1] * beyond**2]
        self.percents = np.r_[0, percents, 100 - (100 - percents[-1]) / beyond]

    def _scaled(self, powers: _Powers) -> Array:
        with np.errstate(over="ignore"):
            ratios = np.minimum(self._measures(powers) / self.centres[:, None], 1e60)
        return np.asarray(ratios ** self.exponents[:, None] * (self.exponents[:, None] > 0))

    def _judge(self, powers: _Powers, reconstructs: bool) -> Outliers:
        scaled = self._scaled(powers)
        misfit, distance = (scaled[:2].max(axis=0), scaled[2]) if reconstructs else (scaled[0], scaled[1:].max(axis=0))
        is_far, strangeness = distance >= misfit, scaled.max(axis=0)
        kind = np.where(is_far, FAR, BADLY_REBUILT).astype(text.TEXT)
        kind[self._percentile(np.minimum(misfit, distance)) > FLAG_PERCENTILE] = f"{BADLY_REBUILT} and {FAR}"
        column = np.where(is_far, powers.distance_column, powers.misfit_column)
        known = reconstructs or len(self.median)
        return Outliers(self._percentile(strangeness), strangeness, kind, column if known else np.full(len(kind), -1))

    def _percentile(self, strangeness: Array) -> Array:
        return np.asarray(np.interp(strangeness, self.quantiles, self.percents).round(2))


def _ratio_where_highest(top: Array, bottom: Array, unit: Array) -> float:
    """The median of `top` over `bottom`, in the fifth of the rows where `bottom` is the most `unit`s."""
    level = bottom / np.maximum(unit, 1e-300)
    highest = (level >= np.quantile(level, 0.8)) & (bottom > 0)
    return float(np.median(top[highest] / bottom[highest])) if highest.any() else 0.0


def place_columns(wavelengths: Array | None, columns: Array) -> dict[str, Array]:
    """Where rows are strangest, as a table's columns: the wavelength (Å) if it is known, and the column from 1."""
    known = columns >= 0
    places = np.full(len(columns), np.nan) if wavelengths is None else wavelengths[columns].round(1)
    return {
        "outlier_wavelength": np.where(known, places, np.nan),
        "outlier_column": np.ma.array(columns + 1, mask=~known),
    }
