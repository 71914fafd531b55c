"""Nearest-neighbour search."""

import numpy as np

from dracula.core.arrays import Array, row_slices
from dracula.core.resources import core_count

_MOST_TREE_COLUMNS = 32
"""Features are in order of their variance, so a tree stays quick with this many."""
_MOST_POINTS_ON_ONE_CORE = 20_000
_MOST_OF_ONE_OBJECT = 100
_MOST_VALUES_SEARCHED_EXACTLY = 5_000_000
"""Past this, the search for every row's neighbours is given slack. It then still finds 95% of them."""


class Neighbours:
    """An index of some reference rows (rows, columns). Call it with points, and how many neighbours each needs."""

    def __init__(self, reference: Array, metric: str = "euclidean") -> None:
        self._reference = reference
        self._size, self._is_tree = len(reference), metric == "euclidean" and reference.shape[1] <= _MOST_TREE_COLUMNS
        if self._is_tree:
            # SciPy's tree is quicker, and spares a short step the second that scikit-learn takes to import.
            from scipy.spatial import KDTree

            self._index = KDTree(reference, leafsize=32, balanced_tree=False)
        else:
            from sklearn.neighbors import NearestNeighbors

            self._index = NearestNeighbors(metric=metric).fit(reference)

    def __call__(self, points: Array, count: int, *, slack: float = 0) -> tuple[Array, Array]:
        """Distances to, and indices of, the `count` nearest reference rows (or all there are), nearest first.

        With some `slack`, a neighbour may be further than the true one by that share of its distance.
        """
        count, workers = min(count, self._size), core_count() if len(points) > _MOST_POINTS_ON_ONE_CORE else 1
        if self._is_tree:
            distances, indices = self._index.query(points, range(1, count + 1), eps=slack, workers=workers)
        else:
            distances, indices = self._index.kneighbors(points, count)
        return distances, indices

    def of_other_objects(self, objects: Array, count: int) -> Array:
        """(rows, count) For each reference row, the nearest row of each of the nearest other objects; -1 for none."""
        found, most_of_one = np.full((self._size, count), -1), min(int(np.bincount(objects).max()), _MOST_OF_ONE_OBJECT)
        searched = most_of_one + count * min(most_of_one, 8)
        slack = 1 if self._reference.size > _MOST_VALUES_SEARCHED_EXACTLY else 0
        # In the tree's own order, each search finds the last one's rows still in the processor's cache.
        order = self._index.indices if self._is_tree else np.arange(self._size)
        for rows in (order[part] for part in row_slices(self._size, searched * 4)):
            indices = self(self._reference[rows], searched, slack=slack)[1]
            owners, lines = objects[indices], np.arange(len(rows))
            is_left = owners != objects[rows, None]
            for place in range(count):
                first = is_left.argmax(axis=1)
                found[rows, place] = np.where(is_left[lines, first], indices[lines, first], -1)
                is_left &= owners != owners[lines, first][:, None]
        return found


def nearest(reference: Array, points: Array, count: int, metric: str = "euclidean") -> tuple[Array, Array]:
    """One search of `Neighbours`."""
    return Neighbours(reference, metric)(points, count)
