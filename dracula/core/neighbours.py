"""Nearest-neighbour search."""

from dracula.core.arrays import Array


def nearest(reference: Array, points: Array, count: int, metric: str = "euclidean") -> tuple[Array, Array]:
    """Distances to, and indices of, the `count` nearest reference rows (or all there are), nearest first."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(count, len(reference)), metric=metric).fit(reference)
    distances, indices = search.kneighbors(points)
    return distances, indices
