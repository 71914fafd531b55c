"""How sure a row's cluster is: under the errors of its features, and when the sample is drawn again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dracula.cluster.grouping import Grouping
from dracula.cluster.methods.base import NOISE, Clusterer
from dracula.core.arrays import Array, Progress, no_progress, row_slices, sample_rows
from dracula.core.errors import InputError
from dracula.data.census import Census

STABLE = 0.75
"""The usual line between a pattern and a stable cluster (Hennig 2007)."""
SHARE_OF_OBJECTS = 0.7
MOST_ROWS = 3000


_MOST_LISTED = 50
"""The clusters that get a column."""
# Points that are drawn from each row's ellipsoid. Very many rows get fewer, down to the least.
_DRAWS = 400
_FEWEST_DRAWS = 20
_MOST_POINTS = 5_000_000


def is_stable(overlap: float) -> bool:
    """It is judged as it is printed, to two decimals."""
    return round(overlap, 2) >= STABLE


@dataclass
class Stability:
    """What refits on resampled objects made of a clustering."""

    jaccard: Array
    """(clusters,) each cluster's mean overlap with its best match; 0 for a cluster of one object."""
    confidence: Array
    """(rows,) the share of refits that keep a row with its cluster."""
    refits: int
    """Those that converged; the others are left out."""
    rows_per_refit: int


def draws_of_objects(objects: Array, share: float, rng: np.random.Generator) -> Iterator[Array]:
    """Endless draws (rows,), each True for all the rows of a random `share` of the `objects`."""
    distinct, places = np.unique(objects, return_inverse=True)
    count = max(round(share * len(distinct)), 1)
    while True:
        yield np.isin(places, sample_rows(len(distinct), count, int(rng.integers(2**31))))


def resample(
    method: Clusterer,
    feature_sets: Sequence[Array],
    labels: Array,
    census: Census,
    progress: Progress = no_progress,
    *,
    n_resamples: int,
    seed: int,
) -> Stability | None:
    """Refit on random subsets of the objects, and put every row through each refit. None if none converged.

    The refits take the `feature_sets` in turn. Each is (rows, features), from another fit of the reducer.
    """
    from scipy.optimize import linear_sum_assignment

    rng = np.random.default_rng(seed)
    n_clusters = labels.max() + 1
    share = min(SHARE_OF_OBJECTS, MOST_ROWS / len(census.counted))
    draws = draws_of_objects(census.objects[census.counted], share, rng)
    overlaps, agreed, n_rows = [], np.zeros(len(labels)), 0
    for attempt in range(n_resamples):
        progress(attempt / n_resamples)
        is_drawn = np.zeros(len(labels), bool)
        is_drawn[census.counted] = next(draws)
        subset = census.without(~is_drawn)
        features = feature_sets[attempt % len(feature_sets)]
        try:
            refit = method.for_refits().fit(features, int(rng.integers(2**31)), subset)
        except InputError:
            continue
        again, n_rows = refit.labels, len(method.rows_to_fit(subset))
        # The last row and column count noise, whose label is -1.
        shared = np.zeros((n_clusters + 1, len(refit.centres) + 1))
        np.add.at(shared, (labels, again), census.weights)
        union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        jaccard = (shared / np.maximum(union, 1e-300))[:-1, :-1]
        overlaps.append(jaccard.max(axis=1, initial=0))
        match = np.full(n_clusters + 1, NOISE - 1)
        ours, theirs = linear_sum_assignment(jaccard, maximize=True)
        match[ours], match[NOISE] = theirs, NOISE
        agreed += match[labels] == again
    if not overlaps:
        return None
    # One object is found again whenever it is drawn, which says nothing about another sample.
    members = np.unique(np.column_stack((labels, census.objects))[labels != NOISE], axis=0)[:, 0]
    lone = np.bincount(members, minlength=n_clusters) < 2
    confidence = np.where(np.append(lone, False)[labels], 0, agreed / len(overlaps))
    return Stability(np.where(lone, 0, np.mean(overlaps, axis=0)), confidence, len(overlaps), n_rows)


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
        drawn = grouping.rule.assign_around(features[rows], roots, np.r_[half, -half])
        chances[rows] = np.transpose(
            [(drawn == one).mean(axis=1) for one in (labels[rows, None], *range(len(names) - 1))]
        )
    return dict(zip(names, chances.round(3, out=chances).T, strict=True))
