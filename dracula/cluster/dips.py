"""How surely the density falls between two sets of points."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array

_EDGES_PER_SIDE = 15
# In a large sample any ripple is significant. A valley must also be this much thinner than its sides,
# and span this share of the distance between the centres: k-means leaves a narrow one wherever it cuts.
_SHALLOWEST = 0.5
_NARROWEST = 0.25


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
