"""Nearest-neighbour search."""

from dracula.core.arrays import Array

_MOST_TREE_COLUMNS = 15


def nearest(reference: Array, points: Array, count: int, metric: str = "euclidean") -> tuple[Array, Array]:
    """Distances to, and indices of, the `count` nearest reference rows (or all there are), nearest first."""
    count = min(count, len(reference))
    if metric == "euclidean" and reference.shape[1] <= _MOST_TREE_COLUMNS:
        # SciPy's tree is quicker, and spares a short step the second that scikit-learn takes to import.
        from scipy.spatial import KDTree

        distances, indices = KDTree(reference).query(points, range(1, count + 1))
    else:
        from sklearn.neighbors import NearestNeighbors

        distances, indices = NearestNeighbors(n_neighbors=count, metric=metric).fit(reference).kneighbors(points)
    return distances, indices
