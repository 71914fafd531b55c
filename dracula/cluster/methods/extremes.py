"""Cluster the rows, but for those so extreme that each would take a cluster for itself."""

import numpy as np

from dracula.cluster.methods.base import NOISE, Clusterer, Clusters
from dracula.core.arrays import Array, sample_rows
from dracula.core.isolation import FEWEST_ROWS, LARGEST_OFFSET, Isolation, rows_to_compare
from dracula.data.census import Census

_MOST_SAMPLED = 2000  # Rows that say what is usual.
_MOST_SEARCHED = 4000  # Of the furthest rows, among which extreme ones are looked for.
# Two objects that lie together are a group, however far from the rest.
_COMPANY = 1


def fit_without_extremes(
    method: Clusterer, features: Array, census: Census, seed: int, known: Array
) -> tuple[Clusters, Array]:
    """The clusters, and which rows are set aside and labelled -1: those `known` (True) to be, and any others."""
    lonely, far_out = isolated(features, census.without(known))
    aside = known | (far_out & _can_spare(method, census.without(known | far_out)))
    while True:
        found = method.fit(features, seed, census.without(aside))
        found.labels[aside] = NOISE
        alone = (found.labels != NOISE) & ~np.isin(found.labels, found.labels[~lonely])
        if not alone.any() or not _can_spare(method, census.without(aside | alone)):
            break
        aside |= alone
    if found.probabilities is not None:
        found.probabilities[aside] = np.nan
    return found, aside


def _can_spare(method: Clusterer, rest: Census) -> bool:
    return rest.n_objects >= max(method.counts().values(), default=2)


def isolated(features: Array, census: Census) -> tuple[Array, Array]:
    """Which rows have no other object near, and which of those are further out than the whole sample is wide."""
    lonely, far_out = np.zeros((2, len(features)), bool)
    if census.n_objects < FEWEST_ROWS:
        return lonely, far_out
    counted, each = census.counted, census.one_each()
    sample = each[sample_rows(len(each), _MOST_SAMPLED)]
    offsets = (features - np.median(features[sample], axis=0)).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
    radius = np.linalg.norm(offsets, axis=1)
    compared, typical = rows_to_compare(radius[counted], np.searchsorted(counted, sample), _MOST_SEARCHED)
    rows = counted[compared]
    isolation = Isolation.measure(offsets[rows], None, census.objects[rows], typical, _COMPANY)
    lonely[rows], far_out[rows] = isolation.lonely, isolation.far_out
    return lonely[census.originals], far_out[census.originals]
