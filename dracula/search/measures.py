"""The measures of how badly a factor model accounts for a row that it has not seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, row_slices
from dracula.core.stored import Stored
from dracula.embed.factors.learning import ROWS_PER_FEATURE, TrainingRows, learn
from dracula.embed.factors.likelihood import Likelihood, RowFits
from dracula.search.verdicts import BROAD, EXTREME, NARROW
from dracula.search.views import ViewedRows
from dracula.search.windows import WindowMisses, windows_of

_MOST_LEARNT_ROWS = 1500
_MOST_COMPONENTS = 20
_ITERATIONS = 6
"""More rows, components or iterations take longer, and find hardly any more planted intruders."""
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
_RIVAL = 0.75
"""Of the worst window's miss, in σ."""
_NARROWEST_BROAD = 1 / 100
"""Of the range: a feature that is best seen at this width or more is called broad."""


@dataclass
class Measured:
    """What a `ReferenceModel` found of some rows."""

    fits: RowFits
    windows: WindowMisses
    of_whole_row: Array
    """(rows, 3) The χ² of the smoothed misses, the features' squared distance from the training rows', and how weak the
    row's lines are.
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

    def values(self, window_scatter: Array | None) -> Array:
        """(rows, measures) The logarithms of the worst window's χ², and of the three that are `of_whole_row`.

        A model of format 4 has no `window_scatter`. It takes the χ² per pixel and the worst pixel's for the first.
        """
        if window_scatter is None:
            squares = self.fits.misses**2
            local = [squares.sum(axis=1) / np.maximum(self.n_pixels, 1), squares.max(axis=1)]
        else:
            local = [(self.windows.values**2 / (self.windows.variances + window_scatter)).max(axis=1)]
        # Rows that are fitted exactly differ in rounding alone, which must not rank them.
        return np.asarray(np.log(np.column_stack([*local, self.of_whole_row]).astype(float) + 1e-4))


@dataclass
class ReferenceModel(Stored, tag="Yardstick"):
    """A factor model of some objects, and their features, by which other objects are measured."""

    likelihood: Likelihood
    reference: Array
    """(rows, features) Of the training rows, group after group."""
    group_starts: Array
    """Where each group of objects starts among those."""
    correlated_columns: float = 1.0
    """How many hold one independent value of the noise."""

    @classmethod
    def fit(cls, rows: TrainingRows, common: TrainingRows, groups: Array, correlated_columns: float) -> Self:
        """The rows are in a random order, and it learns from their `common` parts.

        `groups` (rows,) deals the objects into any number of groups.
        """
        size = max(min(_MOST_COMPONENTS, len(groups) // ROWS_PER_FEATURE, len(rows.zero) // 3), 1)
        model = learn(common[np.arange(len(groups))[:_MOST_LEARNT_ROWS]], size, most_iterations=_ITERATIONS).likelihood
        groups = groups % _REFERENCE_GROUPS
        order = np.argsort(groups, kind="stable")
        features = model.fit_once(rows.pixels).features.astype(np.float32)
        return cls(model, features[order], np.unique(groups[order], return_index=True)[1], correlated_columns)

    @cached_property
    def _metric(self) -> Array:
        """(features,) Halfway between the features' own spread and their size in the flux, which finds most."""
        sizes = np.sqrt(np.linalg.norm(self.likelihood.basis, axis=1)) + 1e-30
        return np.asarray(sizes / np.linalg.norm(sizes), np.float32)

    def measure(self, rows: ViewedRows) -> Measured:
        fits, error_factors = self.likelihood.fit(self.likelihood.pixels(rows.values, rows.errors))
        is_used = fits.weights > 0
        n_pixels = np.maximum(is_used.sum(axis=1), 1)
        width = int(_BROAD_SHARE * is_used.shape[1]) | 1
        smoothed = _smoothed(fits.misses.clip(-_LARGEST_SMOOTHED_MISS, _LARGEST_SMOOTHED_MISS), width)
        broad = np.einsum("rc,rc->r", smoothed, smoothed * is_used) / n_pixels
        distance, neighbourhood = self._nearest(fits.features)
        departure = (fits.features - neighbourhood).astype(np.float32) @ self.likelihood.design[1:]
        # What the features say of columns that a partial row lacks is a guess, and must not count against it.
        powers = departure**2
        distance *= np.einsum("rc,rc->r", powers, is_used) / (powers.sum(axis=1) + 1e-30)
        of_whole_row = np.column_stack([broad, distance, rows.contrast**-2])
        noise = np.log(np.nan_to_num(rows.noise) * error_factors + 1e-300)
        windows = WindowMisses.of_fits(fits, self.likelihood, self.correlated_columns)
        return Measured(fits, windows, of_whole_row, noise, error_factors, departure)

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


def explain(measured: Measured, excess: Array, window_scatter: Array | None, *, may_jump: bool) -> tuple[Array, Array]:
    """The kind of each row's strangeness, and its column. `excess` is that of its measures over the usual.

    Rows that are integrals `may_jump`: one corrupt value of the derivative then moves all that follows it.
    """
    fits = measured.fits
    misses = excess[:, :-2].max(axis=1)
    # A row that misses the model by far has pulled its features away too, so its misses are still the cause.
    is_far = (excess[:, -2:].max(axis=1) > 0.6 * misses) & (misses < _FAR_MISS)
    columns, widths = _worst_places(measured, 0 if window_scatter is None else window_scatter)
    is_broad = widths > max(_NARROWEST_BROAD * fits.misses.shape[1], 4)
    if may_jump:
        is_used = fits.weights > 0
        jumps = np.abs(np.diff(fits.residuals, axis=1, prepend=0)) * is_used * np.roll(is_used, 1, axis=1)
        jumps[:, 0] = 0
        has_jump = jumps.max(axis=1) > np.abs(fits.residuals * is_used).max(axis=1)
        columns = np.where(has_jump, jumps.argmax(axis=1), columns)
        is_broad = is_broad & ~has_jump
        is_far = is_far & ~has_jump
    kinds = np.select([is_far, is_broad], [EXTREME, BROAD], NARROW).astype(text.TEXT)
    return kinds, np.where(is_far, (np.abs(measured.departure) * fits.weights**0.25).argmax(axis=1), columns)


def _worst_places(measured: Measured, window_scatter: Array | float) -> tuple[Array, Array]:
    """The middle of the misses in and around each row's worst window, as a column; and that window's width."""
    fits, sigmas = measured.fits, measured.windows.sigmas(window_scatter)
    columns = np.arange(fits.misses.shape[1])
    starts, widths = windows_of(len(columns))
    sizes = np.abs(sigmas)
    # A window beside a strong feature has it in a flank, and may seem as bad. The feature's own is missed by more.
    is_rival = (widths == widths[sizes.argmax(axis=1), None]) & (sizes >= _RIVAL * sizes.max(axis=1, keepdims=True))
    worst = (np.abs(measured.windows.values) * is_rival).argmax(axis=1)
    starts, widths = starts[worst], widths[worst]
    middles = starts + (widths - 1) / 2
    is_near = np.abs(columns - middles[:, None]) < widths[:, None]
    signs = np.sign(np.take_along_axis(sigmas, worst[:, None], 1))
    shares = (signs * fits.misses).clip(0) ** 2 * is_near
    totals = shares.sum(axis=1)
    middles = np.where(totals > 0, shares @ columns / (totals + 1e-30), np.minimum(middles, columns[-1]))
    return middles.round().astype(int), widths


def _smoothed(misses: Array, width: int) -> Array:
    """Running sums over `width` columns, scaled so that independent misses of 1σ give 1σ."""
    from scipy.ndimage import uniform_filter1d

    return (
        misses
        if width == 1
        else np.asarray(uniform_filter1d(misses, width, mode="constant") * np.float32(np.sqrt(width)))
    )
