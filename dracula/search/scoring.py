"""What one fold's model finds of some rows: how strange each is, and whether the sky or the redshift is the cause."""

from dataclasses import dataclass, replace

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, rows_of_fields
from dracula.data import sky
from dracula.data.redshifts import CONTRADICTED
from dracula.data.rows import CHECK, numbers, texts
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.prepare.transforms import WITHOUT_CONTINUUM
from dracula.search.calibration import UsualMeasures
from dracula.search.measures import ReferenceModel
from dracula.search.verdicts import NO_OVERLAP, SKY
from dracula.search.views import View, ViewedRows

_SKY_LINE_REACH = 8.0
"""In Å."""


_IDENTIFIED_FROM = 95.0
"""The score from which a spectrum's redshift is doubted."""
_MOST_IDENTIFIED = 200
"""Of the rows that are judged together, since each takes some milliseconds."""


_LEAST_SKY_MISS = 3.0
_SKY_GAIN = 0.7
"""The fall in strangeness, with the sky's wavelengths left out, that shows them to be the cause."""
_SKY_SHARE = 0.33
"""It must also be this share of the row's excess over the _ORDINARY strangeness."""
_ORDINARY = np.log(5)


def better_redshifts(spectra: SpectrumSet, places: Array, scores: Array) -> tuple[Array, Array]:
    """Which spectra contradict their redshifts, of those with high `scores`; and the ones that fit better."""
    layout, rows = spectra.layout, spectra.rows
    is_contradicted = np.zeros(len(places), bool)
    fitted = np.full(len(places), np.nan)
    strange = np.argsort(-scores, kind="stable")[: min(_MOST_IDENTIFIED, np.count_nonzero(scores > _IDENTIFIED_FROM))]
    if "typed_as" in rows.colnames:  # They were identified on their own pixels, as they were read.
        is_contradicted[strange] = np.strings.startswith(texts(rows, CHECK)[places[strange]], CONTRADICTED)
        fitted = numbers(rows, "fitted_redshift")[places]
    elif len(strange) and layout.is_rest_frame and layout.lines_apply and spectra.wavelength is not None:
        found = spectra.identified(places[strange])
        is_contradicted[strange], fitted[strange] = found.is_contradicted, found.fitted_redshifts
    return is_contradicted, np.where(is_contradicted, fitted, np.nan)


def observed_over_grid(layout: Layout, rows: Table) -> Array:
    """(rows,) What each row's wavelengths were observed at, over the grid's. NaN for one at rest with no redshift."""
    redshifts = numbers(rows, "redshift")
    return np.asarray(
        1 + (redshifts if layout.is_rest_frame else np.where(numbers(rows, "rest_frame") == 1, redshifts, 0))
    )


def sky_pixels(layout: Layout, wavelengths: Array, one_plus_z: Array) -> Array:
    """(rows, columns) True where the sky emits or absorbs most. `one_plus_z` is from `observed_over_grid`."""
    recipe = layout.recipe
    step = np.gradient(wavelengths) * one_plus_z[:, None]
    # Smoothing spreads a band. Lines that it does not leave narrow are gone, or could be anything.
    blur = step * (1 + (recipe.smooth_bins / 4 if recipe else 0))
    has_lines = not recipe or recipe.smooth_bins == 1 or recipe.narrow_lines == "keep"
    observed = wavelengths * one_plus_z[:, None]
    is_sky = np.zeros(step.shape, bool)
    for low, high in sky.DEEP_BANDS:
        is_sky |= (observed > low - blur) & (observed < high + blur)
    for line in sky.BRIGHT_LINES if has_lines else ():
        is_sky |= np.abs(observed - line) < _SKY_LINE_REACH + step
    return is_sky


@dataclass
class Findings:
    """Of some rows, before they are ranked. Each array is (rows,)."""

    strangeness: Array
    with_sky: Array
    """The strangeness of the row as it stands, if the sky is its cause; otherwise NaN."""
    kind: Array
    column: Array
    error_factor: Array


@dataclass
class FoldScorer:
    """The parts of an `OutlierModel` that one fold needs, and the layout of the rows."""

    reference_model: ReferenceModel
    usual: UsualMeasures
    view: View
    layout: Layout

    def _strangeness(self, rows: ViewedRows) -> Array:
        measured = self.reference_model.measure(rows)
        return self.usual.strangeness(self.usual.excess(measured.values, measured.noise))

    def findings(self, rows: ViewedRows, one_plus_z: Array, *, explains: bool) -> Findings:
        """`one_plus_z` is from `observed_over_grid`. Unless it `explains`, only artefacts get a kind and a column."""
        measured = self.reference_model.measure(rows)
        excess = self.usual.excess(measured.values, measured.noise)
        blanks = np.full(len(excess), np.nan), np.zeros(len(excess), text.TEXT), np.full(len(excess), -1)
        found = Findings(self.usual.strangeness(excess), *blanks, measured.error_factors)
        if explains:
            found.kind, found.column = self.reference_model.explain(measured, excess, may_jump=self.view.is_derivative)
        suspects = np.flatnonzero((excess[:, :3] > 1).any(axis=1))
        self._allow_for_sky(found, rows, suspects, np.abs(measured.fits.misses[suspects]), one_plus_z)
        is_alone = measured.n_pixels == 0
        found.strangeness[is_alone], found.kind[is_alone], found.column[is_alone] = np.inf, NO_OVERLAP, -1
        return found

    def _allow_for_sky(
        self, found: Findings, rows: ViewedRows, suspects: Array, misses: Array, one_plus_z: Array
    ) -> None:
        """Amend the findings of those `suspects` whose `misses` (σ) at the sky's wavelengths are their cause."""
        if (wavelengths := self.view.wavelengths(self.layout)) is None or len(wavelengths) < 2:
            return
        is_sky = sky_pixels(self.layout, wavelengths, one_plus_z[suspects])
        worst = (misses * is_sky).argmax(axis=1)
        largest = (misses * is_sky).max(axis=1, initial=0)
        if not (at_sky := largest > np.maximum(_LEAST_SKY_MISS, misses.max(axis=1, initial=0) / 2)).any():
            return
        places, worst, is_sky = suspects[at_sky], worst[at_sky], is_sky[at_sky]
        some = rows_of_fields(rows, places)
        before = found.strangeness[places]
        after = self._strangeness(replace(some, values=np.where(is_sky, np.nan, some.values)))
        is_cause = before - after > np.maximum(_SKY_GAIN, _SKY_SHARE * (before - _ORDINARY))
        if width := self.view.continuum_bins or (
            self.layout.recipe and self.layout.transform in WITHOUT_CONTINUUM and self.layout.recipe.continuum_bins
        ):
            # A residual also lifts the continuum around it, which the row was divided by.
            is_sky |= np.abs(np.arange(is_sky.shape[1]) - worst[:, None]) <= width // 2
            after = np.minimum(after, self._strangeness(replace(some, values=np.where(is_sky, np.nan, some.values))))
        places = places[is_cause]
        found.with_sky[places], found.strangeness[places] = before[is_cause], after[is_cause]
        found.kind[places], found.column[places] = SKY, worst[is_cause]
