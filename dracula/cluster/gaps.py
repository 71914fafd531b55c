"""Are the clusters separate groups, or cuts through one cloud? Or are there too few objects to tell?"""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from dracula.cluster.methods.base import NOISE, cluster_means, nearest_centre
from dracula.cluster.methods.kmeans import KMeans
from dracula.core.arrays import Array, sample_rows

_EDGES_PER_SIDE = 15
# In a large sample any ripple is significant. A valley must also be this much thinner than its sides,
# and span this share of the distance between the centres: k-means leaves a narrow one wherever it cuts.
_SHALLOWEST = 0.5
_NARROWEST = 0.25


MOST_CLUSTERS = 30
PLAIN_GAP = 10.0
PLAIN_GROUP = 15
"""A continuum is claimed only if a group of this many objects would have shown at this many σ from the rest."""
_MOST_SIMULATED = 3000
_SIMULATIONS = 99
_LEAST_DEPTH = 3.65
# A gap inside a cluster was searched for, not given, so it must also be empty for this many σ.
_SEARCHED_GAP = 2.0
_SEARCHED_LINKS = 40
_ENOUGH_TO_TEST = 30
# Empty space of this many σ may be a gap, though too few objects lie beyond it to be sure.
_SUSPECT_GAP = 4.0

Outcome = Literal["groups", "continuum", "too few to tell"]


@dataclass(frozen=True)
class Dip:
    """What lies between two sets of points, along the line through their centres."""

    depth: float
    """In σ."""
    empty: float
    """The width of the empty space between them, in σ of the larger set."""


def dip_between(first: Array, second: Array) -> Dip:
    """The dip in density between two sets of points, (points, features) each."""
    axis = second.mean(axis=0) - first.mean(axis=0)
    if not axis.any():
        return Dip(0.0, 0.0)
    left, right = np.sort(first @ axis), np.sort(second @ axis)
    width = max(left, right, key=len).std()
    return Dip(valley_depth(left, right), float((right[0] - left[-1]) / width) if width else 0.0)


def valley_depth(left: Array, right: Array) -> float:
    """How surely some stretch between two sorted sets of numbers is thinner than one on each side of it, in σ.

    A single peak allows no such stretch. Stretches of every width are tried, so the σ are not those of one trial.
    """
    from scipy.special import xlogy

    values = np.sort(np.concatenate((left, right)))
    # Evenly in rank, for the sides; evenly in distance, for the thin tails of large sets.
    ranks = np.linspace(0, 1, _EDGES_PER_SIDE)
    spaced = values[np.searchsorted(values, np.linspace(left.mean(), right.mean(), _EDGES_PER_SIDE)) % len(values)]
    edges = np.unique([spaced, *(side[(ranks * (len(side) - 1)).round().astype(int)] for side in (left, right))])
    # Points on an edge count half on each side of it, so that a stretch between two neighbours holds one.
    below = (np.searchsorted(values, edges, "left") + np.searchsorted(values, edges, "right")) / 2
    counts, widths = np.abs(below - below[:, None]), np.abs(edges - edges[:, None])
    place = np.arange(len(edges))
    between = np.minimum(edges, right.mean()) - np.maximum(edges[:, None], left.mean())
    start, end = np.nonzero(between >= _NARROWEST * (right.mean() - left.mean()))
    valley, valley_width = counts[start, end, None], widths[start, end, None]

    def evidence(edge: Array, is_beyond: Array) -> Array:
        """Twice the log likelihood ratio of two densities to one, for the best stretch that adjoins the valley."""
        side, side_width = counts[edge], widths[edge]
        total, share = valley + side, valley_width / (valley_width + side_width)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = 2 * (xlogy(valley, valley / (total * share)) + xlogy(side, side / (total * (1 - share))))
        denser = is_beyond & (valley * side_width < _SHALLOWEST * side * valley_width)
        return np.asarray(np.where(denser, ratio, 0).max(axis=1, initial=0))

    both = np.minimum(evidence(start, place < start[:, None]), evidence(end, place > end[:, None]))
    return float(np.sqrt(both.max(initial=0)))


@dataclass
class CloudTest:
    """A clustering against single clouds of the same size and covariance."""

    outcome: Outcome
    n_objects: int
    groups: list[list[int]]
    """The clusters, joined wherever no significant dip in density parts them. One may lie across a gap."""
    deepest_dip: float | None = None
    """In σ of the counts."""
    dip_needed: float | None = None
    p_gaussian: float | None = None
    """The chance that k-means cuts a Gaussian cloud as tightly. Small for any skewed or curved cloud too."""
    doubtful: tuple[int, ...] = ()
    """The clusters that seem to lie apart, but hold too few objects to show it."""

    @property
    def verdict(self) -> str:
        """The outcome in a sentence or two, for the screen and the report."""
        apart = "; ".join(f"cluster {label} lies apart, but has too few objects" for label in self.doubtful)
        if self.outcome == "groups":
            listed = "; ".join("+".join(map(str, group)) for group in self.groups)
            members = [label for group in self.groups for label in group]
            split = "".join(f" A gap runs through cluster {c}." for c in sorted(set(members)) if members.count(c) > 1)
            return f"{len(self.groups)} separate groups, with dips in density between them: {listed}.{split}"
        if self.outcome == "too few to tell":
            reason = apart or f"with {self.n_objects:,} objects, even a plain gap might not have shown"
            return f"Too few to tell whether the clusters are separate: {reason}."
        shape = "as they would one Gaussian" if (self.p_gaussian or 0) > 0.05 else "though not a Gaussian one"
        return f"A continuum: no dip in density sets a cluster apart. The clusters cut one cloud, {shape}."


@dataclass
class _Joining:
    """Pieces of a cloud, joined into groups."""

    group_of: Array
    """(pieces,)"""
    dips: list[tuple[int, Dip]]
    """Each dip that was measured between two groups, with the nearest piece of the smaller one."""

    @property
    def deepest(self) -> float:
        return max((dip.depth for _, dip in self.dips), default=0.0)


def _join(features: Array, pieces: Array, needed: float) -> _Joining:
    """Join neighbouring pieces, the nearest first, unless the dip between them is deeper than `needed`."""
    centres, sizes = cluster_means(features, pieces), np.bincount(pieces)
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    group_of, dips = np.arange(len(sizes)), []

    def side(piece: int) -> Array:
        """The piece, with as many others of its group as it takes to have enough points."""
        group = np.flatnonzero(group_of == group_of[piece])
        group = group[np.argsort(apart[piece, group], kind="stable")]
        return np.asarray(features[np.isin(pieces, group[: 1 + (sizes[group].cumsum() < _ENOUGH_TO_TEST).sum()])])

    parted = np.zeros(apart.shape, bool)
    for first, second in sorted(combinations(range(len(sizes)), 2), key=apart.__getitem__):
        ours, theirs = group_of == group_of[first], group_of == group_of[second]
        if ours[second]:
            continue
        points = side(first), side(second)
        dip = dip_between(*points)
        if dip.depth > needed:
            parted[first, second] = parted[second, first] = True
        # Too few points to show a dip must not bridge groups between which one has been seen.
        elif dip.empty < _SUSPECT_GAP or not parted[np.ix_(ours, theirs)].any():
            group_of[theirs] = group_of[first]
        dips.append((first if len(points[0]) < len(points[1]) else second, dip))
    return _Joining(group_of, dips)


def _cut_at_gaps(features: Array, labels: Array, needed: float) -> Array:
    """The clusters, cut again along any plain gap that runs through one."""
    from scipy.cluster import hierarchy

    sample = sample_rows(len(features), _MOST_SIMULATED)
    nodes = hierarchy.to_tree(hierarchy.linkage(features[sample], "single"), rd=True)[1]
    branchings = [node for node in nodes[len(sample) :] if min(node.left.count, node.right.count) > 3]
    for node in branchings[-_SEARCHED_LINKS:]:
        first, second = (sample[branch.pre_order()] for branch in (node.left, node.right))
        shared = np.intersect1d(labels[first], labels[second])
        if not len(shared):
            continue
        dip = dip_between(features[first], features[second])
        if dip.depth > needed and dip.empty > _SEARCHED_GAP:
            sides = nearest_centre(features[np.r_[first, second]]).assign(features) < len(first)
            labels = np.unique(2 * labels + (sides & np.isin(labels, shared)), return_inverse=True)[1]
    return labels


def _tightness(features: Array, n_clusters: int, seed: int) -> tuple[float, Array]:
    """The share of the variance that is left within k-means clusters, and their labels."""
    found = KMeans(n_clusters=n_clusters, n_init=3).fit(features, seed)
    return float(((features - found.centres[found.labels]) ** 2).sum() / features.var(axis=0).sum()), found.labels


def _dip_that_parts(features: Array, pieces: Array) -> float:
    """The most that can be asked of a dip with the pieces still falling into groups; at least _LEAST_DEPTH."""
    needed = _LEAST_DEPTH
    while len(np.unique((joining := _join(features, pieces, needed)).group_of)) > 1:
        needed = min(dip.depth for _, dip in joining.dips if dip.depth > needed)
    return needed


def _by_chance(features: Array, n_clusters: int, seed: int) -> tuple[float, float]:
    """The dip that one cloud hardly ever shows, and the chance that a Gaussian cloud is cut as tightly."""
    rng, features = np.random.default_rng(seed), features[sample_rows(len(features), _MOST_SIMULATED)]
    spread = np.linalg.svd(features - features.mean(axis=0), compute_uv=False) / np.sqrt(len(features))
    tightness, dips = [], []
    for _ in range(_SIMULATIONS):
        cloud = rng.normal(size=(len(features), len(spread))) * spread
        left, cuts = _tightness(cloud, n_clusters, seed)
        tightness.append(left)
        dips.append(_dip_that_parts(cloud, cuts))
    as_tight = np.count_nonzero(np.array(tightness) <= _tightness(features, n_clusters, seed)[0])
    return float(np.quantile(dips, 0.99)), (as_tight + 1) / (_SIMULATIONS + 1)


def _plain_gap_would_show(n_objects: int, needed: float) -> bool:
    rng, rest = np.random.default_rng(0), min(n_objects, _MOST_SIMULATED) - PLAIN_GROUP
    if rest < PLAIN_GROUP:
        return False
    draws = ((rng.normal(size=rest), rng.normal(PLAIN_GAP, size=PLAIN_GROUP)) for _ in range(60))
    return bool(np.mean([valley_depth(np.sort(left), np.sort(right)) > needed for left, right in draws]) >= 0.95)


def against_one_cloud(features: Array, labels: Array, seed: int) -> CloudTest | None:
    """Test the clusters of `features`, which has one row for each object: near copies would pass for clumps.

    None unless there are 2 to MOST_CLUSTERS clusters.
    """
    clusters = np.unique(labels[labels != NOISE])
    if not 2 <= len(clusters) <= MOST_CLUSTERS:
        return None
    features, whole = np.asarray(features, float), [clusters.tolist()]
    if len(np.unique(features[:_MOST_SIMULATED], axis=0)) < 2 * len(clusters) + 2:
        return CloudTest("too few to tell", len(features), whole)
    compact = np.where(labels == NOISE, NOISE, np.searchsorted(clusters, labels))
    if (noise := labels == NOISE).any():  # Noise may be what fills a gap.
        compact[noise] = compact[~noise][nearest_centre(features[~noise]).assign(features[noise])]

    needed, p_gaussian = _by_chance(features, len(clusters), seed)
    pieces = _cut_at_gaps(features, compact, needed)
    joining, cluster_of = _join(features, pieces, needed), clusters[compact[np.unique(pieces, return_index=True)[1]]]
    groups = sorted(np.unique(cluster_of[joining.group_of == group]).tolist() for group in np.unique(joining.group_of))
    doubtful = {int(cluster_of[piece]) for piece, dip in joining.dips if dip.empty > _SUSPECT_GAP}
    outcome: Outcome = "groups"
    if len(groups) == 1:
        outcome = "continuum" if not doubtful and _plain_gap_would_show(len(features), needed) else "too few to tell"
    deepest = joining.deepest if len(groups) > 1 else max(d.depth for _, d in joining.dips if d.depth <= needed)
    listed = tuple(sorted(doubtful)) if len(groups) == 1 else ()
    return CloudTest(outcome, len(features), groups, deepest, needed, p_gaussian, listed)
