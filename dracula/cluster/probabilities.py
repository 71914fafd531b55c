"""What the errors of a row's features mean for its cluster."""

import numpy as np

from dracula.cluster.grouping import Grouping
from dracula.core.arrays import Array, row_slices
from dracula.core.isolation import LARGEST_OFFSET

_MOST_LISTED = 50
"""The clusters that get a column."""
# Points that are drawn from each row's ellipsoid. Very many rows get fewer, down to the least.
_DRAWS = 400
_FEWEST_DRAWS = 20
_MOST_POINTS = 5_000_000


def chance_columns(grouping: Grouping, features: Array, covariance: Array | None, labels: Array) -> dict[str, Array]:
    """The share of each row's error ellipsoid in its own cluster, and in each. Rows labelled -1 have none."""
    names = [
        "cluster_probability",
        *(f"p_cluster_{label}" for label in range(min(len(grouping.centres), _MOST_LISTED))),
    ]
    chances, chosen = np.full((len(features), len(names)), np.nan), np.flatnonzero(labels >= 0)
    n_draws = int(np.clip(_MOST_POINTS // max(len(chosen), 1), _FEWEST_DRAWS, _DRAWS))
    half = np.random.default_rng(0).normal(size=(n_draws // 2, features.shape[1]))
    for part in row_slices(len(chosen), 2 * half.size) if covariance is not None else ():
        assert covariance is not None
        values, vectors = np.linalg.eigh(np.nan_to_num(covariance[rows := chosen[part]]).clip(-1e200, 1e200))
        roots = (vectors * np.sqrt(values.clip(0))[:, None]) @ vectors.transpose(0, 2, 1)
        points = (features[rows, None] + np.r_[half, -half] @ roots).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        drawn = grouping.rule.assign(points.reshape(-1, features.shape[1])).reshape(len(rows), -1)
        chances[rows] = np.transpose(
            [(drawn == one).mean(axis=1) for one in (labels[rows, None], *range(len(names) - 1))]
        )
    return dict(zip(names, chances.round(3, out=chances).T, strict=True))
