"""Five measures of how badly a factor model accounts for a row that it has not seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, row_slices
from dracula.core.stored import Stored
from dracula.embed.factors.learning import MOST_FEATURES, ROWS_PER_FEATURE, TrainingRows, learn
from dracula.embed.factors.likelihood import Likelihood, RowFits
from dracula.search.verdicts import BROAD, EXTREME, NARROW
from dracula.search.views import ViewedRows

_MOST_LEARNT_ROWS = 1500
_ITERATIONS = 8
"""More rows or iterations take longer, and find hardly any more of the intruders that were planted to test this."""
_BROAD_SHARE = 1 / 40
"""Of the range: the width that misses are smoothed over."""
_LARGEST_SMOOTHED_MISS = 4.0
"""In σ. One bad pixel must not pass for a broad feature."""
_REFERENCE_GROUPS = 6
"""The distance is the mean of those to the nearest row in each of so many groups of objects.

So neither one object's many spectra, nor two or three intruders of a kind, make a row ordinary.
"""
_FAR_MISS = 3.0
"""In spreads of a measure."""
_NARROWEST_BROAD = 1 / 100
"""Of the range: a feature that is best seen at this width or more is called broad."""


@dataclass
class Measured:
    """What a `ReferenceModel` found of some rows."""

    fits: RowFits
    values: Array
    """(rows, 5) The logarithms of: the χ² per pixel, the worst pixel's χ², the χ² of the smoothed misses, the
    features' squared distance from the training rows', and how weak the row's lines are.
    """
    noise: Array
    """(rows,) The logarithm of each row's usual σ."""
    error_factors: Array
    """(rows,) By which each row's own scatter corrected its errors."""
    departure: Array
    """(rows, columns) Of each row's fit from the mean of its nearest training rows'."""

    @property
    def n_pixels(self) -> Array:
        """(rows,) Those that the row and the model both cover."""
        return np.asarray(np.count_nonzero(self.fits.weights, axis=1))


@dataclass
class ReferenceModel(Stored, tag="Yardstick"):
    """A factor model of some objects, and their features, by which other objects are measured."""

    likelihood: Likelihood
    reference: Array
    """(rows, features) Of the training rows, group after group."""
    group_starts: Array
    """Where each group of objects starts among those."""

    @classmethod
    def fit(cls, rows: TrainingRows, groups: Array) -> Self:
        """The rows are in a random order. `groups` (rows,) deals the objects into any number of groups."""
        size = max(min(MOST_FEATURES, len(groups) // ROWS_PER_FEATURE, len(rows.zero) // 3), 1)
        model = learn(rows[np.arange(len(groups))[:_MOST_LEARNT_ROWS]], size, most_iterations=_ITERATIONS).likelihood
        groups = groups % _REFERENCE_GROUPS
        order = np.argsort(groups, kind="stable")
        features = model.fit_once(rows.pixels).features.astype(np.float32)
        return cls(model, features[order], np.unique(groups[order], return_index=True)[1])

    @cached_property
    def _metric(self) -> Array:
        """(features,) Halfway between the features' own spread and their size in the flux, which finds most."""
        sizes = np.sqrt(np.linalg.norm(self.likelihood.basis, axis=1)) + 1e-30
        return np.asarray(sizes / np.linalg.norm(sizes), np.float32)

    def measure(self, rows: ViewedRows) -> Measured:
        fits, error_factors = self.likelihood.fit(self.likelihood.pixels(rows.values, rows.errors))
        squares = fits.misses**2
        is_used = fits.weights > 0
        n_pixels = np.maximum(is_used.sum(axis=1), 1)
        width = int(_BROAD_SHARE * squares.shape[1]) | 1
        smoothed = _smoothed(fits.misses.clip(-_LARGEST_SMOOTHED_MISS, _LARGEST_SMOOTHED_MISS), width)
        broad = np.einsum("rc,rc->r", smoothed, smoothed * is_used) / n_pixels
        distance, neighbourhood = self._nearest(fits.features)
        departure = (fits.features - neighbourhood).astype(np.float32) @ self.likelihood.design[1:]
        # What the features say of columns that a partial row lacks is a guess, and must not count against it.
        powers = departure**2
        distance *= np.einsum("rc,rc->r", powers, is_used) / (powers.sum(axis=1) + 1e-30)
        values = np.column_stack(
            [squares.sum(axis=1) / n_pixels, squares.max(axis=1), broad, distance, rows.contrast**-2]
        )
        noise = np.log(np.nan_to_num(rows.noise) * error_factors + 1e-300)
        # Rows that are fitted exactly differ in rounding alone, which must not rank them.
        return Measured(fits, np.log(values.astype(float) + 1e-4), noise, error_factors, departure)

    def _nearest(self, features: Array) -> tuple[Array, Array]:
        """Each row's mean squared distance to its nearest reference rows, and their mean features."""
        points = (features * self._metric).astype(np.float32)
        known = self.reference * self._metric
        sizes = (known**2).sum(axis=1) / 2
        ends = [*self.group_starts[1:], len(known)]
        nearest = np.empty((len(self.group_starts), len(points)), int)
        for rows in row_slices(len(points), len(known)):
            for group, (start, end) in enumerate(zip(self.group_starts, ends, strict=True)):
                closeness = points[rows] @ known[start:end].T
                closeness -= sizes[start:end]
                nearest[group, rows] = start + closeness.argmax(axis=1)
        return ((known[nearest] - points) ** 2).sum(axis=2).mean(axis=0), self.reference[nearest].mean(axis=0)

    def explain(self, measured: Measured, excess: Array, *, may_jump: bool) -> tuple[Array, Array]:
        """The kind of each row's strangeness, and its column. `excess` is that of its measures over the usual.

        Rows that are integrals `may_jump`: one corrupt value of the derivative then moves all that follows it.
        """
        fits = measured.fits
        misses = excess[:, :3].max(axis=1)
        # A row that misses the model by far has pulled its features away too, so its misses are still the cause.
        is_far = (excess[:, 3:].max(axis=1) > 0.6 * misses) & (misses < _FAR_MISS)
        departure = measured.departure
        widths = [width for width in (1, 3, 9, 27, 81, 243) if width == 1 or 5 * width < departure.shape[1]]
        evidence = np.array([np.abs(_smoothed(fits.misses, width)) for width in widths])
        # Noise between neighbouring columns is often shared, which favours the wider ones.
        best = (evidence.max(axis=2) / np.power(widths, 0.15)[:, None]).argmax(axis=0)
        columns = evidence[best, np.arange(len(best))].argmax(axis=1)
        is_broad = np.take(widths, best) > max(_NARROWEST_BROAD * departure.shape[1], 3)
        if may_jump:
            jumps = (
                np.abs(np.diff(fits.residuals, axis=1, prepend=0))
                * (fits.weights > 0)
                * np.roll(fits.weights > 0, 1, axis=1)
            )
            jumps[:, 0] = 0
            has_jump = jumps.max(axis=1) > np.abs(fits.residuals * (fits.weights > 0)).max(axis=1)
            columns = np.where(has_jump, jumps.argmax(axis=1), columns)
            is_broad = is_broad & ~has_jump
            is_far = is_far & ~has_jump
        kinds = np.select([is_far, is_broad], [EXTREME, BROAD], NARROW).astype(text.TEXT)
        return kinds, np.where(is_far, (np.abs(departure) * fits.weights**0.25).argmax(axis=1), columns)


def _smoothed(misses: Array, width: int) -> Array:
    """Running sums over `width` columns, scaled so that independent misses of 1σ give 1σ."""
    from scipy.ndimage import uniform_filter1d

    return (
        misses
        if width == 1
        else np.asarray(uniform_filter1d(misses, width, mode="constant") * np.float32(np.sqrt(width)))
    )
