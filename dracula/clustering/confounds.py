"""Whether clusters merely follow something dull, such as age or the survey."""

import numpy as np

from dracula.clustering.rules import NOISE
from dracula.core.arrays import Array

MOSTLY = 0.5
_FEWEST_ROWS_PER_CLUSTER = 5


def share_of_quantity(labels: Array, values: Array) -> float:
    """The share of the variance in the ranks of `values` that the clusters explain, beyond chance."""
    from scipy.stats import rankdata

    kept = (labels != NOISE) & np.isfinite(values)
    clusters, compact, sizes = np.unique(labels[kept], return_inverse=True, return_counts=True)
    ranks = rankdata(values[kept])
    if len(clusters) < 2 or kept.sum() < _FEWEST_ROWS_PER_CLUSTER * len(clusters) or not ranks.var():
        return 0.0
    within = ((ranks - (np.bincount(compact, ranks) / sizes)[compact]) ** 2).sum() / (len(ranks) - len(clusters))
    return float(1 - within / ranks.var(ddof=1))


def share_of_category(labels: Array, categories: Array) -> float:
    """The information that clusters and categories share beyond chance, relative to whichever holds less."""
    from sklearn.metrics import adjusted_mutual_info_score

    kept = (labels != NOISE) & (categories != "")
    names, codes = np.unique(categories[kept], return_inverse=True)
    if not 1 < len(names) <= kept.sum() / _FEWEST_ROWS_PER_CLUSTER or len(np.unique(labels[kept])) < 2:
        return 0.0
    return float(adjusted_mutual_info_score(codes, labels[kept], average_method="min"))
