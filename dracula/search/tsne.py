"""A map of the features in two dimensions, by t-SNE, on which rows that are alike lie together."""

import numpy as np

from dracula.core.arrays import Array, feature_hashes, first_copies, row_slices
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import Neighbours
from dracula.core.workers import one_thread

_MOST_LANDMARKS = 2000
"""Rows that t-SNE places. Each of the others goes among the nearest of those."""
_FEWEST_ROWS = 8
_PERPLEXITY = 30.0
_NEAREST = 3


def tsne_of(features: Array, seed: int = 0) -> Array:
    """(rows, 2) Only nearness means anything in it: not the axes, a clump's size, or the distance between clumps."""
    points = features.astype(float).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
    hashes = feature_hashes(points)
    distinct = np.flatnonzero(first_copies(hashes))
    if points.shape[1] < 2 or len(distinct) < _FEWEST_ROWS:
        return np.pad(points, ((0, 0), (0, 1)))[:, :2]
    # Drawn by content, so that the rows' order means nothing.
    landmarks = points[distinct[np.argsort(hashes[distinct])[:_MOST_LANDMARKS]]]
    places = _t_sne(landmarks, seed)
    index = Neighbours(landmarks)
    found = np.empty((len(points), 2))
    for rows in row_slices(len(points), 4 * _NEAREST):
        distances, nearest = index(points[rows], _NEAREST)
        # Neighbours on the far side of a tear in the map must not pull a row into the empty space between.
        apart = np.linalg.norm(places[nearest] - places[nearest[:, :1]], axis=2)
        weights = 1 / ((distances + 1e-9 * distances[:, -1:] + 1e-100) ** 2 * (1 + apart**2))
        found[rows] = np.einsum("rn,rnk->rk", weights / weights.sum(axis=1, keepdims=True), places[nearest])
    return found.round(3)


def _t_sne(points: Array, seed: int) -> Array:
    from openTSNE import TSNE

    # An extreme row would leave all the others at one place in the first guess.
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    points = points.clip(low - 3 * (high - low), high + 3 * (high - low))
    points = (points - points.mean(axis=0)) / (points.std() or 1)
    how = {"early_exaggeration_iter": 50, "n_iter": 200, "negative_gradient_method": "bh", "theta": 0.8}
    perplexity = min(_PERPLEXITY, (len(points) - 2) / 3)
    with one_thread():
        return np.array(TSNE(perplexity=perplexity, neighbors="exact", random_state=seed, **how).fit(points))
