"""How like a few examples each spectrum is. No network takes part: it would see no difference within a class."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, row_slices, take
from dracula.core.errors import InputError
from dracula.data.rows import table_of, texts, without_ids
from dracula.models.new_spectra import without_unusable
from dracula.prepare.describing import first_rejections
from dracula.sets.spectrum_set import SpectrumSet

_BINS, _CONTINUUM, _SHAPE = 300, 1 / 6, 0.15
_MOST_EXAMPLES, _NEAREST = 1000, 2


def _outline(rows: Array, is_flux: bool) -> tuple[Array, Array]:
    """The lines and a little of the continuum's shape, in broad bins; and the variance that noise leaves in one."""
    from dracula.models.classifiers.lens import pooled, running_mean

    if is_flux:
        flux = rows / np.maximum(np.nanmean(np.abs(rows), axis=1, keepdims=True), 1e-300)
        continuum = np.maximum(running_mean(flux.clip(-0.5, 6), _CONTINUUM * rows.shape[1]), 0.05)
        rows = np.arcsinh(2 * (flux / continuum - 1)) / 2 + _SHAPE * np.log(continuum)
    count = min(_BINS, rows.shape[1])
    noise = (
        np.nanmean((rows[:, 2:] - rows[:, :-2]) ** 2, axis=1) / 2
        if count == _BINS < rows.shape[1] / 3
        else 0 * rows[:, 0]
    )
    return pooled(rows.clip(-1e15, 1e15), count), np.nan_to_num(noise) * count / rows.shape[1]


@dataclass
class Examples:
    """Call it with a set on their grid, for the lines of like.csv."""

    outlines: Array
    names: Array
    is_flux: bool

    @classmethod
    def of(cls, spectra: SpectrumSet) -> Self:
        spectra = without_unusable(spectra, takes_gaps=True, with_errors=False)
        if len(spectra.rejected):
            raise InputError(f"some of the examples cannot be used:{first_rejections(spectra.rejected)}")
        if len(spectra) > _MOST_EXAMPLES:
            raise InputError(
                f"there are {len(spectra):,} examples, and the limit is {_MOST_EXAMPLES:,}; train a classifier on them"
            )
        rows = take(spectra.matrix, slice(None))
        is_flux = rows.shape[1] >= _BINS / 5 and spectra.layout.looks_like_flux(rows)
        return cls(_outline(rows, is_flux)[0], texts(spectra.rows, "spectrum_id"), is_flux)

    def __call__(self, spectra: SpectrumSet) -> tuple[Array, Array]:
        """Each row's rms difference from its two nearest examples, beyond its noise; and the nearest one's name."""
        distances, nearest = [], []
        for part in row_slices(len(spectra), max(self.outlines.size, spectra.layout.n_columns)):
            outlines, noise = _outline(take(spectra.matrix, part), self.is_flux)
            squares = np.ma.masked_invalid((outlines[:, None] - self.outlines) ** 2).mean(axis=2).filled(np.inf)
            # Noise excuses at most half, or the noisiest rows would be like everything.
            squares = np.maximum(squares - noise[:, None], squares / 2)
            distances.append(np.sqrt(np.sort(squares, axis=1)[:, :_NEAREST].mean(axis=1)))
            nearest.append(self.names[squares.argmin(axis=1)])
        return np.concatenate(distances), np.concatenate(nearest)

    def table(self, spectra: SpectrumSet) -> Table:
        if not len(spectra := without_unusable(spectra, takes_gaps=True, with_errors=False)):
            return Table()
        (distances, nearest), rows = self(spectra), without_ids(spectra.rows)
        ours = {"file": texts(rows, "file"), "distance": distances.astype(float).round(6), "nearest_example": nearest}
        return table_of(
            ours
            | {
                f"catalog_{name}" if name in {*ours, "rank"} else name: rows[name]
                for name in rows.colnames
                if name != "file"
            }
        )


def ranked(table: Table) -> Table:
    """The lines of `Examples.table`, the most alike first."""
    table = table[np.argsort(table["distance"], kind="stable")]
    table.add_column(np.arange(1, len(table) + 1), 0, "rank")
    return table
