"""How far rows lie from their nearest others: what tells one wild row from a small, real group."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dracula.core.arrays import Array, row_slices

FEWEST_ROWS = 5
"""Among fewer, none is called extreme."""
SEARCHED_SHARE = 0.25
"""Extreme rows are looked for among this share of the rows, the furthest from the median."""
LARGEST_OFFSET = 1e100
"""Corrupt values are clipped to this, so that their squares do not overflow."""
_SPARSER = 2.5
# A row has company if its neighbours are nearer than this share of its distance from the median.
_COMPANY = 0.4
_FAR = 4.0


@dataclass
class Isolation:
    """How far some rows lie from the others. Those that are `typical` (True) are a fair sample of the whole."""

    gap: Array
    """Each row's distance to its neighbours."""
    radius: Array
    """Its distance from the median row."""
    typical: Array

    @classmethod
    def measure(cls, offsets: Array, weights: Array | None, objects: Array, typical: Array, company: int) -> Self:
        """`offsets` (rows, columns) are from the median row, and `weights` from 0 to 1 say how far to trust each.

        The gap is to the `company`-th nearest row of another object.
        """
        weighted = offsets if weights is None else weights * offsets
        sizes, squares = np.einsum("ij,ij->i", weighted, offsets), offsets**2
        gap = np.empty(len(offsets))
        for rows in row_slices(len(offsets), len(offsets)):
            # By the row's own weights alone: a neighbour's poor pixels must not excuse its corrupt ones.
            distances = sizes[rows, None] + (sizes if weights is None else weights[rows] @ squares.T)
            distances -= 2 * weighted[rows] @ offsets.T
            distances[objects[rows, None] == objects] = np.inf
            gap[rows] = np.partition(distances, company - 1, axis=1)[:, company - 1]
        return cls(np.sqrt(np.where(np.isfinite(gap), gap, 0).clip(0)), np.sqrt(sizes), typical)

    @property
    def lonely(self) -> Array:
        """Which rows belong to no group, large or small."""
        low, high = np.quantile(self.gap[self.typical], [0.25, 0.75])
        # Where noise sets the gaps they are all alike, and a smaller excess is already far out.
        factor = np.clip((high / low) ** 3, 1.5, _SPARSER) if 0 < high < 2 * low else _SPARSER
        factor *= 1 + 8 / self.typical.sum()  # Few rows say little about what is usual.
        return np.asarray((self.gap > factor * high) & (self.gap > _COMPANY * self.radius))

    @property
    def far_out(self) -> Array:
        """Which rows have an empty space around them that is wider than the whole sample."""
        usual = np.quantile(self.radius[self.typical], 1 - SEARCHED_SHARE)
        return np.asarray(self.lonely & (self.gap > _FAR * usual) & (usual > 0))


def rows_to_compare(radius: Array, sample: Array, most: int) -> tuple[Array, Array]:
    """The `sample` and up to `most` of the rows with the largest `radius`; and which of those are the sample."""
    furthest = np.argsort(-radius, kind="stable")[: min(int(SEARCHED_SHARE * len(radius)), most)]
    rows = np.union1d(sample, furthest)
    return rows, np.isin(rows, sample)
