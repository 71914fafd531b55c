"""Whether clusters merely follow a confounder, such as age or the survey."""

import numpy as np

from dracula.cluster.grouping import Grouping
from dracula.cluster.methods.rules import NOISE
from dracula.core.arrays import Array, sample_rows
from dracula.data.column_names import column_named
from dracula.data.rows import are_objects, numbers, texts
from dracula.presets.base import NOISE_LEVEL, Confound, Preset

# Of a quantity's variance. Type Ia clusters of all ages take 0.44 to 0.8 of the phase's; at maximum, under 0.1.
_TOO_MUCH = 0.3
# Among fewer rows than this, chance alone can give that much, so more is asked.
_SMALL_SAMPLE = 60
_TOO_MUCH_OF_A_SMALL_SAMPLE = 0.5
_MOST_INFORMATION = 0.5
_FEWEST_ROWS_PER_CLUSTER = 5
_SURVEY_COLUMNS = ("source", "survey", "instrument", "telescope")
_PHASE = Confound("phase", "phase", "Narrow its range with MASK_WHERE.")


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


def confound_warnings(grouping: Grouping, preset: Preset | None) -> list[str]:
    """A sentence for each confounder that the clusters mostly follow."""
    picked = grouping.census.unweighted_rows()
    n_independent = len(picked)
    if n_independent < _SMALL_SAMPLE:  # A few objects can still show it, through their many epochs.
        picked = grouping.census.counted
    picked = picked[sample_rows(len(picked), 50_000)]
    rows, labels = grouping.sample.member_rows[picked], grouping.labels[picked]
    warnings = ["every row is noise; loosen the method's density settings."] if grouping.labels.max() < 0 else []
    is_unmasked = grouping.sample.mask.all() and not are_objects(grouping.sample.rows)
    for confound in preset.confounds if preset else (_PHASE, NOISE_LEVEL):
        n_known = np.isfinite(values := numbers(rows, confound.column)).sum()
        if confound.if_unknown and 2 * n_known < len(rows) and is_unmasked:
            warnings.append(confound.if_unknown)
        most = _TOO_MUCH if min(n_known, n_independent) >= _SMALL_SAMPLE else _TOO_MUCH_OF_A_SMALL_SAMPLE
        if (share := share_of_quantity(labels, values)) > most:
            warnings.append(
                f"the clusters mostly follow {confound.title} ({share:.0%} of its variance). {confound.advice}"
            )
    for survey in filter(None, (column_named(rows.colnames, name) for name in _SURVEY_COLUMNS)):
        if (share := share_of_category(labels, texts(rows, survey))) > _MOST_INFORMATION:
            warnings.append(
                f"the clusters mostly follow the survey (column {survey}, {share:.0%} of the information). "
                "Check the calibration, or mask to one survey."
            )
    return warnings
