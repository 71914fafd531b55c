"""Nearest-neighbour search."""

from dracula.core.arrays import Array
from dracula.core.resources import core_count

_MOST_TREE_COLUMNS = 15
_MOST_POINTS_ON_ONE_CORE = 20_000


class Neighbours:
    """An index of some reference rows (rows, columns). Call it with points, and how many neighbours each needs."""

    def __init__(self, reference: Array, metric: str = "euclidean") -> None:
        self._size, self._is_tree = len(reference), metric == "euclidean" and reference.shape[1] <= _MOST_TREE_COLUMNS
        if self._is_tree:
            # SciPy's tree is quicker, and spares a short step the second that scikit-learn takes to import.
            from scipy.spatial import KDTree

            self._index = KDTree(reference)
        else:
            from sklearn.neighbors import NearestNeighbors

            self._index = NearestNeighbors(metric=metric).fit(reference)

    def __call__(self, points: Array, count: int) -> tuple[Array, Array]:
        """Distances to, and indices of, the `count` nearest reference rows (or all there are), nearest first."""
        count, workers = min(count, self._size), core_count() if len(points) > _MOST_POINTS_ON_ONE_CORE else 1
        if self._is_tree:
            distances, indices = self._index.query(points, range(1, count + 1), workers=workers)
        else:
            distances, indices = self._index.kneighbors(points, count)
        return distances, indices


def nearest(reference: Array, points: Array, count: int, metric: str = "euclidean") -> tuple[Array, Array]:
    """One search of `Neighbours`."""
    return Neighbours(reference, metric)(points, count)
