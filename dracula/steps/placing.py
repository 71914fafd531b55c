"""What DRAC_APPLY says of a new spectrum: its cluster, its age, and why either may mean nothing."""

import numpy as np

from dracula.clustering.rules import Rule
from dracula.core import text
from dracula.core.arrays import Array, sample_rows
from dracula.core.neighbours import nearest
from dracula.reduction.outliers import FLAG_PERCENTILE
from dracula.reduction.phases import estimate_phase, neighbours_disagree
from dracula.steps.groups import Groups
from dracula.steps.masking import phase_range

_NEAREST = 3
# Days by which an estimate may miss the mask, if its spread is as large; and may where the phase is known to be inside.
_MOST_DOUBT, _MOST_CONTRADICTION = 5.0, 15.0
_UNLIKE = "unlike the training spectra"


def place(groups: Groups, rule: Rule, phase: Array, features: Array, scores: Array) -> dict[str, Array]:
    """Each row's flag, nearest cluster, estimated phase and neighbours. `phase` is NaN where it is not known."""
    data = groups.data
    known = np.flatnonzero(~data.set_aside)
    estimate, spread = estimate_phase(data.features[known], data.rows.numbers("phase")[known], features)
    undated, strange = neighbours_disagree(estimate, spread), scores > FLAG_PERCENTILE
    flag, note = np.zeros((2, len(features)), text.TEXT)
    neighbours = nearest(data.features, features, _NEAREST)[1]
    if not data.mask.all():
        flag[_far_from(groups, features) & ~data.mask[neighbours].any(axis=1)] = "unlike the masked rows"
    if ends := _masked_phases(groups):
        beyond = np.maximum(ends[0] - estimate, estimate - ends[1])
        flag[(beyond > _MOST_CONTRADICTION) | undated] = "unlike the spectra of its phase"
        flag[np.isnan(phase) & (beyond > np.minimum(spread, _MOST_DOUBT))] = "estimated phase outside the mask"
        flag[np.isnan(phase) & undated] = "too uncertain a phase for the mask"
        flag[(phase < ends[0]) | (phase > ends[1])] = "phase outside the mask"
    flag[strange] = _UNLIKE
    note[undated] = [f"the nearest dated spectra disagree by ±{days:.0f} days" for days in spread[undated]]
    note[strange & np.isfinite(estimate)] = _UNLIKE
    return {
        "flag": flag,
        "nearest_cluster": rule.assign(features),
        "outlier_score": scores,
        "phase_estimate": np.where(note == "", estimate.round(2), np.nan),
        "phase_spread": np.where(note == "", spread.round(2), np.nan),
        "neighbours": neighbours,
        "phase_note": note,
    }


def _far_from(groups: Groups, features: Array) -> Array:
    """Which rows are further from the clustered rows than 95% of those are from each other."""
    clustered = groups.features[groups.census.counted]
    apart = nearest(clustered, clustered[sample_rows(len(clustered), 20_000)], 2)[0][:, -1]
    return np.asarray(nearest(clustered, features, 1)[0][:, 0] > np.quantile(apart, 0.95))


def _masked_phases(groups: Groups) -> tuple[float, float] | None:
    """The phases that the mask allows: as MASK_WHERE says, or those that a mask file turns out to select."""
    config, phases = groups.data.run.config, groups.table.numbers("phase")
    if (ends := phase_range(config, groups.data.rows)) or not config.settings.MASK_DATA or np.isnan(phases).all():
        return ends
    return np.floor(np.nanmin(phases)), np.ceil(np.nanmax(phases))
