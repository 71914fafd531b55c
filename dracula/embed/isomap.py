"""Isomap: distances measured along the graph of nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import NonNegativeFloat

from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.parameters import Count
from dracula.embed.base import Context
from dracula.embed.landmarks import LandmarkModel, LandmarkParameters, choose_landmarks, embed_kernel

_VIEW_LANDMARKS = 1500


class IsomapParameters(LandmarkParameters):
    """Isomap. It cannot reconstruct."""

    n_components: Count = 2
    """Number of features."""
    n_neighbors: Count = 5
    """Neighbours that each row is joined to."""
    eigen_solver: Literal["auto", "arpack", "dense"] = "auto"
    """The eigenvalue solver."""
    tol: NonNegativeFloat = 0
    """Tolerance of arpack."""
    max_iter: Count | None = None
    """Most iterations of arpack."""
    path_method: Literal["auto", "FW", "D"] = "auto"
    """Shortest paths by Floyd-Warshall or Dijkstra."""
    neighbors_algorithm: Literal["auto", "brute", "kd_tree", "ball_tree"] = "auto"
    """How neighbours are searched."""


def _graph(neighbours: Array, distances: Array) -> Any:
    from scipy.sparse import csr_matrix

    starts = np.arange(0, neighbours.size + 1, neighbours.shape[1])
    return csr_matrix((distances.ravel(), neighbours.ravel(), starts), shape=(len(neighbours),) * 2, copy=True)


@dataclass
class IsomapModel(LandmarkModel):
    """Stores the landmarks' graph, and works out their shortest paths when they are first needed."""

    name = "isomap"
    parameters = IsomapParameters

    neighbours: Array
    distances: Array

    @classmethod
    def fit(cls, matrix: Array, errors: Array | None, settings: IsomapParameters, context: Context) -> Self:
        from scipy.sparse.csgraph import connected_components, shortest_path
        from sklearn.neighbors import NearestNeighbors

        landmarks = choose_landmarks(matrix, "isomap", settings, context)
        if settings.n_neighbors >= len(landmarks):
            raise InputError(f"isomap_n_neighbors is {settings.n_neighbors}, with {len(landmarks)} rows; lower it")
        search = NearestNeighbors(n_neighbors=settings.n_neighbors, algorithm=settings.neighbors_algorithm)
        distances, neighbours = search.fit(landmarks).kneighbors()
        graph = _graph(neighbours, distances)
        if (pieces := connected_components(graph, directed=False)[0]) > 1:
            raise InputError(
                f"with isomap_n_neighbors = {settings.n_neighbors} the rows fall into {pieces} unconnected groups, "
                "between which distance has no meaning; raise it, or use pca"
            )
        paths = shortest_path(graph, settings.path_method, directed=False)
        solver = settings.model_dump(include={"eigen_solver", "tol", "max_iter"})
        embedding = embed_kernel(-0.5 * paths**2, settings.n_components, "Lower isomap_n_components.", **solver)
        model = cls(landmarks, *embedding, neighbours, distances)
        model.__dict__["_paths"] = paths
        return model

    @cached_property
    def _paths(self) -> Array:
        from scipy.sparse.csgraph import shortest_path

        return np.asarray(shortest_path(_graph(self.neighbours, self.distances), "D", directed=False))

    def kernel(self, rows: Array) -> Array:
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=self.neighbours.shape[1]).fit(self.landmarks)
        paths = np.full((len(rows), len(self.landmarks)), np.inf)
        for nearest in search.kneighbors(rows, return_distance=False).T:
            first_step = np.linalg.norm(rows - self.landmarks[nearest], axis=1, keepdims=True)
            np.minimum(paths, self._paths[nearest] + first_step, out=paths)
        return np.asarray(-0.5 * paths**2)


def isomap_view(features: Array) -> tuple[Array, int]:
    """Features in two Isomap dimensions, and the number of neighbours that it took to join them all."""
    landmarks = features[sample_rows(len(features), _VIEW_LANDMARKS)]
    n_neighbors = min(10, len(landmarks) - 1)
    while True:
        try:
            model = IsomapModel.fit(landmarks, None, IsomapParameters(n_neighbors=n_neighbors), Context())
            return model.transform(features), n_neighbors
        except InputError:
            if n_neighbors == len(landmarks) - 1:
                raise
            n_neighbors = min(2 * n_neighbors, len(landmarks) - 1)
