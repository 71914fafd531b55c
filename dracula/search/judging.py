"""What one fold's model finds of some rows: how strange each is, and whether the sky is the cause."""

from dataclasses import dataclass, replace

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, rows_of_fields
from dracula.prepare.layout import Layout
from dracula.prepare.transforms import WITHOUT_CONTINUUM
from dracula.search.artefacts import sky_pixels
from dracula.search.calibration import UsualMeasures
from dracula.search.measures import Yardstick
from dracula.search.verdicts import NO_OVERLAP, SKY
from dracula.search.views import View, ViewedRows

_LEAST_SKY_MISS = 3.0
_SKY_GAIN = 0.7
"""The fall in strangeness, with the sky's wavelengths left out, that shows them to be the cause."""
_SKY_SHARE = 0.33
"""It must also be this share of the row's excess over the _ORDINARY strangeness."""
_ORDINARY = np.log(5)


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
class Judge:
    """The parts of an `OutlierModel` that one fold needs, and the layout of the rows."""

    yardstick: Yardstick
    usual: UsualMeasures
    view: View
    layout: Layout

    def _strangeness(self, rows: ViewedRows) -> Array:
        measured = self.yardstick.measure(rows)
        return self.usual.strangeness(self.usual.excess(measured.values, measured.noise))

    def findings(self, rows: ViewedRows, stretch: Array, *, explains: bool) -> Findings:
        """`stretch` is from `observed_over_grid`. Unless it `explains`, only artefacts get a kind and a column."""
        measured = self.yardstick.measure(rows)
        excess = self.usual.excess(measured.values, measured.noise)
        blanks = np.full(len(excess), np.nan), np.zeros(len(excess), text.TEXT), np.full(len(excess), -1)
        found = Findings(self.usual.strangeness(excess), *blanks, measured.error_factors)
        if explains:
            found.kind, found.column = self.yardstick.explain(measured, excess, may_jump=self.view.is_derivative)
        suspects = np.flatnonzero((excess[:, :3] > 1).any(axis=1))
        self._allow_for_sky(found, rows, suspects, np.abs(measured.fits.misses[suspects]), stretch)
        is_alone = measured.n_pixels == 0
        found.strangeness[is_alone], found.kind[is_alone], found.column[is_alone] = np.inf, NO_OVERLAP, -1
        return found

    def _allow_for_sky(self, found: Findings, rows: ViewedRows, suspects: Array, misses: Array, stretch: Array) -> None:
        """Amend the findings of those `suspects` whose `misses` (σ) at the sky's wavelengths are their cause."""
        if (wavelengths := self.view.wavelengths(self.layout)) is None or len(wavelengths) < 2:
            return
        is_sky = sky_pixels(self.layout, wavelengths, stretch[suspects])
        worst, largest = (misses * is_sky).argmax(axis=1), (misses * is_sky).max(axis=1, initial=0)
        if not (at_sky := largest > np.maximum(_LEAST_SKY_MISS, misses.max(axis=1, initial=0) / 2)).any():
            return
        places, worst, is_sky = suspects[at_sky], worst[at_sky], is_sky[at_sky]
        some, before = rows_of_fields(rows, places), found.strangeness[places]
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
