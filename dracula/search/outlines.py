"""How like a few examples each spectrum is, by its outline alone, where there are no features to go by."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array, pooled, row_slices, take
from dracula.data.rows import texts
from dracula.prepare.continuum import Continuum
from dracula.prepare.spectrum_set import SpectrumSet

_BINS = 300  # Spectra are compared in this many broad bins.
_CONTINUUM = 1 / 6  # Its width, as a share of the range.
_SHAPE = 0.15  # What the continuum's shape counts for, beside the lines.
_NEAREST = 3  # A spectrum's distance is its mean from this many examples.


def _outline(rows: Array, is_flux: bool) -> Array:
    """The lines and a little of the continuum's shape, in broad bins."""
    if is_flux:
        flux = rows / np.maximum(np.nanmean(np.abs(rows), axis=1, keepdims=True), 1e-300)
        continuum = Continuum(lowest=-0.5, highest=6, floor=0.05)(flux, _CONTINUUM * rows.shape[1])
        rows = np.arcsinh(2 * (flux / continuum - 1)) / 2 + _SHAPE * np.log(continuum)
    return pooled(rows.clip(-1e15, 1e15), min(_BINS, rows.shape[1])).astype(float)


@dataclass
class Exemplars:
    """The spectra that others are compared with."""

    outlines: Array
    names: Array
    is_flux: bool

    @classmethod
    def of(cls, spectra: SpectrumSet) -> Self:
        rows = take(spectra.matrix, slice(None))
        is_flux = rows.shape[1] >= _BINS / 5 and spectra.layout.looks_like_flux(rows)
        return cls(_outline(rows, is_flux), texts(spectra.rows, "spectrum_id"), is_flux)

    def __call__(self, spectra: SpectrumSet) -> tuple[Array, Array]:
        """1 less each row's mean correlation with its three nearest examples; and the nearest one's name."""
        distances, nearest = [], []
        for part in row_slices(len(spectra), max(self.outlines.size, spectra.layout.n_columns)):
            # Each pair is compared where both have data.
            both = np.ma.masked_invalid(
                np.broadcast_arrays(_outline(take(spectra.matrix, part), self.is_flux)[:, None], self.outlines)
            )
            both.mask = np.ma.getmaskarray(both).any(axis=0) | np.zeros(both.shape, bool)
            ours, theirs = both - both.mean(axis=3, keepdims=True)
            apart = (
                1 - (ours * theirs).sum(axis=2) / np.ma.sqrt((ours**2).sum(axis=2) * (theirs**2).sum(axis=2))
            ).filled(2)
            distances.append(np.sort(apart, axis=1)[:, :_NEAREST].mean(axis=1))
            nearest.append(self.names[apart.argmin(axis=1)])
        return np.concatenate(distances), np.concatenate(nearest)
