"""How like a few examples each row is: by its features, or by its coarse shape where there are none."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array, pooled, row_slices, sample_rows, take
from dracula.core.isolation import LARGEST_OFFSET
from dracula.data.rows import texts
from dracula.prepare.continuum import Continuum
from dracula.prepare.spectrum_set import SpectrumSet

FEWEST_TO_LEARN = 3
"""Fewer examples do not show what they have in common, so the plain distance from them is used."""
BACKGROUND_ROWS = 400
"""Rows drawn at random, which stand for what is ordinary."""
BACKGROUND_WEIGHT = 0.1
"""Of one of those against an example, since some of them are of the wanted kind."""
KERNEL_WIDTH = 2.0
"""In usual distances between two rows."""
RIDGE = 0.1
_TELLING_DIFFERENCE = 0.4
"""In rank, from 0 to 1, between the wanted and the unwanted examples, at which a trait joins the features."""


_BINS = 300  # Spectra are compared in this many broad bins.
_CONTINUUM = 1 / 6  # Its width, as a share of the range.
_SHAPE = 0.15  # What the continuum's shape counts for, beside the lines.
_NEAREST = 3  # A spectrum's distance is its mean from this many examples.


@dataclass
class Points:
    """Some rows as a search sees them."""

    features: Array
    """(rows, features)"""
    traits: Array
    """(rows, traits) Such as noise and strangeness, which features leave out but which may be why a row is junk."""


@dataclass
class Likeness:
    """Kernel ridge regression, towards 1 at the wanted examples and 0 at the unwanted ones and the background."""

    centres: Array
    weights: Array | None
    """Of the centres. None where they are just the wanted examples, and too few to learn from."""
    unit: float
    """The usual distance between two rows."""
    trait_values: dict[int, Array]
    """The background's sorted values of each trait that counts, by its column."""

    @classmethod
    def learn(cls, like: Points, unlike: Points, everything: Points) -> Self:
        chosen = sample_rows(len(everything.features), BACKGROUND_ROWS)
        background = Points(everything.features[chosen], everything.traits[chosen])
        usual = _distances(*[background.features.clip(-LARGEST_OFFSET, LARGEST_OFFSET)] * 2)
        self = cls(np.empty(0), None, float(np.median(usual)) or 1.0, {})
        for column, values in enumerate(background.traits.T if len(unlike.features) else ()):
            known = np.sort(values[np.isfinite(values)])
            wanted, unwanted = (np.median(_ranks(one.traits[:, column], known)) for one in (like, unlike))
            self.trait_values |= {column: known} if abs(wanted - unwanted) > _TELLING_DIFFERENCE else {}
        self.centres = self._placed(like)
        if len(like.features) < FEWEST_TO_LEARN and not len(unlike.features):
            return self
        marked = np.vstack([self.centres, self._placed(unlike)])
        others = self._placed(background)
        self.centres = np.vstack([marked, others[_distances(others, marked).min(axis=1) > 1e-6]])
        places = np.arange(len(self.centres))
        ridge = RIDGE / np.where(places < len(marked), 1, BACKGROUND_WEIGHT)
        self.weights = np.linalg.solve(self._kernel(self.centres) + np.diag(ridge), places < len(like.features))
        return self

    def _placed(self, points: Points) -> Array:
        traits = [2 * _ranks(points.traits[:, column], known) for column, known in self.trait_values.items()]
        return np.column_stack([points.features.clip(-LARGEST_OFFSET, LARGEST_OFFSET) / self.unit, *traits])

    def _kernel(self, placed: Array) -> Array:
        return np.asarray(np.exp(-0.5 * (_distances(placed, self.centres) / KERNEL_WIDTH) ** 2))

    def distance(self, points: Points) -> Array:
        """(rows,) Near 0 for a row that is like the wanted examples, and near 1 for an ordinary one."""
        placed = self._placed(points)
        parts = (placed[rows] for rows in row_slices(len(placed), len(self.centres)))
        if self.weights is None:
            return np.concatenate([_distances(part, self.centres).min(axis=1) for part in parts])
        return np.concatenate([1 - self._kernel(part) @ self.weights for part in parts])


def _ranks(values: Array, known: Array) -> Array:
    """From 0 to 1, among some sorted `known` values; a half where it cannot be told."""
    return np.where(np.isnan(values) | (not len(known)), 0.5, known.searchsorted(values) / max(len(known), 1))


def _distances(first: Array, second: Array) -> Array:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(first, second))


def _coarse_shape(rows: Array, is_flux: bool) -> Array:
    """The lines and a little of the continuum's shape, in broad bins."""
    if is_flux:
        flux = rows / np.maximum(np.nanmean(np.abs(rows), axis=1, keepdims=True), 1e-300)
        continuum = Continuum(lowest=-0.5, highest=6, floor=0.05)(flux, _CONTINUUM * rows.shape[1])
        rows = np.arcsinh(2 * (flux / continuum - 1)) / 2 + _SHAPE * np.log(continuum)
    return pooled(rows.clip(-1e15, 1e15), min(_BINS, rows.shape[1])).astype(float)


@dataclass
class Exemplars:
    """The spectra that others are compared with."""

    coarse_shapes: Array
    names: Array
    is_flux: bool

    @classmethod
    def of(cls, spectra: SpectrumSet) -> Self:
        rows = take(spectra.matrix, slice(None))
        is_flux = rows.shape[1] >= _BINS / 5 and spectra.layout.looks_like_flux(rows)
        return cls(_coarse_shape(rows, is_flux), texts(spectra.rows, "spectrum_id"), is_flux)

    def __call__(self, spectra: SpectrumSet) -> tuple[Array, Array]:
        """1 less each row's mean correlation with its three nearest examples; and the nearest one's name."""
        distances, nearest = [], []
        for part in row_slices(len(spectra), max(self.coarse_shapes.size, spectra.layout.n_columns)):
            # Each pair is compared where both have data.
            both = np.ma.masked_invalid(
                np.broadcast_arrays(
                    _coarse_shape(take(spectra.matrix, part), self.is_flux)[:, None], self.coarse_shapes
                )
            )
            both.mask = np.ma.getmaskarray(both).any(axis=0) | np.zeros(both.shape, bool)
            ours, theirs = both - both.mean(axis=3, keepdims=True)
            apart = (
                1 - (ours * theirs).sum(axis=2) / np.ma.sqrt((ours**2).sum(axis=2) * (theirs**2).sum(axis=2))
            ).filled(2)
            distances.append(np.sort(apart, axis=1)[:, :_NEAREST].mean(axis=1))
            nearest.append(self.names[apart.argmin(axis=1)])
        return np.concatenate(distances), np.concatenate(nearest)
