"""What one fold's model finds of some rows: how strange each is, where, and whether the sky or an edge is the cause."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, rows_of_fields
from dracula.data.sky import BRIGHT_LINES, HYDROXYL_LINES
from dracula.prepare.layout import Layout
from dracula.prepare.transforms import WITHOUT_CONTINUUM
from dracula.search.artefacts import edge_pixels, sky_pixels
from dracula.search.calibration import UsualMeasures
from dracula.search.measures import Measured, ReferenceModel, explain
from dracula.search.verdicts import EDGE, NO_OVERLAP, SKY
from dracula.search.views import View, ViewedRows

_LEAST_MISS = 3.0
"""In σ, of a pixel that may be a residual."""
_LINE_TOLERANCE = 0.5
"""In Å, beyond one bin."""
_LEAST_GAIN = 0.7
"""The fall in strangeness, with some wavelengths left out, that shows them to be the cause."""
_LEAST_SHARE = 0.33
"""It must also be this share of the row's excess over the _ORDINARY strangeness."""
_ORDINARY = np.log(5)


@dataclass
class Findings:
    """Of some rows, before they are ranked. Each array is (rows,)."""

    strangeness: Array
    """With any residual left out, like the `kind` and the `column`."""
    kind: Array
    column: Array
    error_factor: Array
    residual: Array
    """SKY, EDGE or ''."""
    residual_column: Array
    as_it_stands: Array
    """The strangeness with that residual."""


@dataclass
class FittedRows:
    """Rows as the `View` gives them, and their fits. The first three are (rows, columns), with NaN for no value."""

    values: Array
    model: Array
    misses: Array
    """In σ."""
    window_misses: Array
    """(rows, windows) In σ."""


@dataclass
class FoldScorer:
    """The parts of an `OutlierModel` that one fold needs, and the layout of the rows."""

    reference_model: ReferenceModel
    usual: UsualMeasures
    window_scatter: Array | None
    view: View
    layout: Layout

    def findings(self, rows: ViewedRows, one_plus_z: Array, *, explains: bool) -> Findings:
        """`one_plus_z` is from `observed_over_grid`. Unless it `explains`, only artefacts get a kind and a column."""
        found, measured, excess = self._as_they_stand(rows, explains=explains)
        suspects = np.flatnonzero((excess[:, :-2] > 1).any(axis=1))
        misses = measured.fits.misses[suspects]
        is_left_out, columns, kinds = self._possible_residuals(misses, one_plus_z[suspects])
        if (has_any := kinds != "").any():
            places = suspects[has_any]
            some, before = rows_of_fields(rows, places), found.strangeness[places]
            after, is_cause = self._without(some, before, is_left_out[has_any], columns[has_any], explains=explains)
            places = places[is_cause]
            for name in ("strangeness", "kind", "column"):
                getattr(found, name)[places] = getattr(after, name)[is_cause]
            found.residual[places] = kinds[has_any][is_cause]
            found.residual_column[places] = columns[has_any][is_cause]
        is_alone = measured.n_pixels == 0
        found.strangeness[is_alone] = found.as_it_stands[is_alone] = np.inf
        found.kind[is_alone] = NO_OVERLAP
        found.column[is_alone] = -1
        return found

    def fitted(self, rows: ViewedRows) -> FittedRows:
        measured = self.reference_model.measure(rows)
        fits, likelihood = measured.fits, self.reference_model.likelihood
        model = likelihood.rebuilt(fits, likelihood.pixels(rows.values, rows.errors))
        model, misses = np.where(fits.weights > 0, [model, fits.misses], np.nan)
        sigmas = measured.windows.sigmas(0 if self.window_scatter is None else self.window_scatter)
        return FittedRows(rows.values, model, misses, sigmas)

    def _as_they_stand(self, rows: ViewedRows, *, explains: bool) -> tuple[Findings, Measured, Array]:
        """Also gives what was measured, and the excess of each measure over the usual."""
        measured = self.reference_model.measure(rows)
        excess = self.usual.excess(measured.values(self.window_scatter), measured.noise)
        strangeness = self.usual.strangeness(excess)
        kind: Array = np.zeros(len(excess), text.TEXT)
        residual = kind.copy()
        column, residual_column = np.full((2, len(excess)), -1)
        if explains:
            kind, column = explain(measured, excess, self.window_scatter, may_jump=self.view.is_derivative)
        found = Findings(strangeness, kind, column, measured.error_factors, residual, residual_column, +strangeness)
        return found, measured, excess

    def _possible_residuals(self, misses: Array, one_plus_z: Array) -> tuple[Array, Array, Array]:
        """From some rows' `misses`, in σ: the pixels to leave out, the worst, and SKY, EDGE or ''."""
        is_low, misses = misses < 0, np.abs(misses)
        wavelengths = self.view.wavelengths(self.layout)
        at_sky = partial(sky_pixels, self.layout, wavelengths, one_plus_z)
        is_left_out = is_sky = at_sky()
        is_edge = np.zeros_like(is_sky)
        if self.window_scatter is not None and wavelengths is not None:  # A model of format 4 keeps its scores.
            from scipy.ndimage import maximum_filter1d

            # A residual peaks on the line itself, where a feature that merely lies near one does not.
            is_sky = at_sky(np.r_[BRIGHT_LINES, HYDROXYL_LINES], reach=_LINE_TOLERANCE)
            if self.layout.smooth_bins > 1:  # What is left of a badly removed band then is a trough, if anything.
                is_sky &= is_low
            is_edge = edge_pixels(misses > 0)
            # Hydroxyl has so many lines that only those that are missed can be spared.
            is_missed = maximum_filter1d(misses * is_sky, 5) > _LEAST_MISS
            is_left_out = is_left_out | is_edge | is_missed
        there = misses * (is_sky | is_edge)
        columns = there.argmax(axis=1)
        is_large = there.max(axis=1) > np.maximum(_LEAST_MISS, misses.max(axis=1) / 2)
        return is_left_out, columns, np.select([~is_large, is_sky[np.arange(len(columns)), columns]], ["", SKY], EDGE)

    def _without(
        self, some: ViewedRows, before: Array, is_left_out: Array, columns: Array, *, explains: bool
    ) -> tuple[Findings, Array]:
        """The findings of some rows with some pixels left out, and whether those caused the strangeness `before`."""

        def without(is_hidden: Array) -> Findings:
            hidden = replace(some, values=np.where(is_hidden, np.nan, some.values))
            return self._as_they_stand(hidden, explains=explains)[0]

        after = without(is_left_out)
        is_cause = before - after.strangeness > np.maximum(_LEAST_GAIN, _LEAST_SHARE * (before - _ORDINARY))
        recipe = self.layout.recipe
        is_divided = recipe and self.layout.transform in WITHOUT_CONTINUUM
        if width := self.view.continuum_bins or (recipe.continuum_bins if recipe and is_divided else 0):
            # A residual also lifts the continuum around it, which the row was divided by.
            is_near = np.abs(np.arange(is_left_out.shape[1]) - columns[:, None]) <= width // 2
            after.strangeness = np.minimum(after.strangeness, without(is_left_out | is_near).strangeness)
        return after, is_cause
