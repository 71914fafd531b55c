"""Are the clusters separate groups, or cuts through one cloud?"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dracula.clustering.kmeans import KMeans
from dracula.clustering.rules import NOISE
from dracula.core.arrays import Array, sample_rows

MOST_CLUSTERS = 30
_MOST_ROWS = 3000
_SIMULATIONS = 99
_LEAST_DEPTH = 2.5


@dataclass
class CloudTest:
    """A clustering against single Gaussian clouds of the same size and covariance."""

    p_gaussian: float
    """The chance that k-means cuts such a cloud as tightly. Small for any skewed or curved cloud too."""
    groups: list[list[int]]
    """The clusters, joined wherever no significant dip in density parts them."""
    deepest_dip: float
    """In σ of the counts."""
    dip_needed: float
    n_objects: int

    @property
    def verdict(self) -> str:
        """One sentence."""
        if len(self.groups) > 1:
            listed = "; ".join("+".join(map(str, group)) for group in self.groups)
            return f"{len(self.groups)} separate groups, with dips in density between them: {listed}."
        shape = "as they would one Gaussian" if self.p_gaussian > 0.05 else "though not a Gaussian one"
        return f"A continuum: no dip in density sets a cluster apart. The clusters cut one cloud, {shape}."


def _tightness(features: Array, n_clusters: int, seed: int) -> tuple[float, Array]:
    """The share of the variance that is left within k-means clusters, and their labels."""
    found = KMeans(n_clusters=n_clusters, n_init=3).fit(features, seed)
    return float(((features - found.centres[found.labels]) ** 2).sum() / features.var(axis=0).sum()), found.labels


def _dip(features: Array, labels: Array, first: int, second: int) -> float:
    """How far the count between two clusters falls below the count at the thinner of their centres, in σ.

    Counted along the line through the centres. Noise rows count too: they may fill the gap.
    """
    start, end = (features[labels == label].mean(axis=0) for label in (first, second))
    axis = end - start
    if not axis.any():
        return 0.0
    position = (features - start) @ axis / (axis @ axis)
    members = (labels == first) | (labels == second)
    off_axis = np.linalg.norm(features - start - position[:, None] * axis, axis=1)
    position = position[members | ((labels == NOISE) & (off_axis <= off_axis[members].max()))]
    counts = (np.abs(position[:, None] - np.array([0, 1, 0.3, 0.4, 0.5, 0.6, 0.7])) <= 0.18).sum(axis=0)
    peak, valley = counts[:2].min(), counts[2:].min()
    return float((peak - valley) / np.sqrt(max(peak + valley, 1)))


def _separation(features: Array, labels: Array) -> tuple[Array, Array]:
    """The clusters, and for each pair the deepest dip that even the easiest route between them must cross."""
    clusters = np.unique(labels[labels != NOISE])
    dips = np.full((len(clusters), len(clusters)), -np.inf)
    for first, second in combinations(range(len(clusters)), 2):
        dips[first, second] = dips[second, first] = _dip(features, labels, clusters[first], clusters[second])
    # A cluster too small to show any dip must not serve as a bridge between others.
    sizes = np.array([(labels == cluster).sum() for cluster in clusters])
    large = np.flatnonzero(sizes > 2 * _LEAST_DEPTH**2)
    centres = np.array([features[labels == cluster].mean(axis=0) for cluster in clusters])
    for small in np.setdiff1d(np.arange(len(clusters)), large) if len(large) else ():
        host = large[np.linalg.norm(centres[large] - centres[small], axis=1).argmin()]
        others = np.setdiff1d(np.arange(len(clusters)), [small, host])
        dips[small, others] = dips[others, small] = np.inf
    for via in range(len(clusters)):
        dips = np.minimum(dips, np.maximum(dips[:, via, None], dips[via]))
    return clusters, dips


def against_one_cloud(features: Array, labels: Array, objects: Array, seed: int) -> CloudTest | None:
    """Test on one spectrum per object, since near copies would pass for clumps. None if it cannot be tested."""
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(features))
    rows = shuffled[np.unique(objects[shuffled], return_index=True)[1]]
    rows = rows[sample_rows(len(rows), _MOST_ROWS, seed)]
    features, labels = np.asarray(features[rows], float), labels[rows]
    n_clusters = len(np.unique(labels[labels != NOISE]))
    if not 2 <= n_clusters <= MOST_CLUSTERS or len(np.unique(features, axis=0)) < 5 * n_clusters:
        return None
    spread = np.linalg.svd(features - features.mean(axis=0), compute_uv=False) / np.sqrt(len(features))
    tightness, chance_dips = [], []
    for _ in range(_SIMULATIONS):
        cloud = rng.normal(size=(len(features), len(spread))) * spread
        left, cuts = _tightness(cloud, n_clusters, seed)
        tightness.append(left)
        chance_dips.append(_separation(cloud, cuts)[1].max())
    as_tight = np.count_nonzero(np.array(tightness) <= _tightness(features, n_clusters, seed)[0])
    needed = max(float(np.quantile(chance_dips, 0.99)), _LEAST_DEPTH)
    clusters, dips = _separation(features, labels)
    groups = sorted({tuple(clusters[row <= needed].tolist()) for row in dips})
    return CloudTest(
        (as_tight + 1) / (_SIMULATIONS + 1), list(map(list, groups)), max(float(dips.max()), 0.0), needed, len(rows)
    )
