"""What a model says of new rows of features: their clusters, neighbours and ages, and why those may mean nothing."""

from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from dracula.cluster.grouping import Grouping
from dracula.cluster.probabilities import chance_columns
from dracula.core import text
from dracula.core.arrays import Array, sample_rows
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import Neighbours, nearest
from dracula.core.summary import Grid
from dracula.data.rows import UNLIKE, carried, grid_of, has, numbers, object_numbers, table_of, texts
from dracula.embed.covariance import feature_columns
from dracula.embed.reduction import Reduction
from dracula.search.phases import estimate_phase, neighbours_disagree
from dracula.search.placement import Placement
from dracula.search.verdicts import FLAG_PERCENTILE, Outliers

LEAST_COVERAGE = 0.76
"""With less of the range, too many real spectra change their cluster: see docs/performance.md."""

_SURE_OF_PARTIAL = 0.95
"""The least share of its error ellipsoid that a spectrum which lacks part of the range must have in its cluster."""
_MARGIN_OF_PARTIAL = 2.0
"""Its errors are first multiplied by this, since what missing pixels do has long tails. Of 40 training spectra that
changed their cluster when they were cut short, none then passed."""

OUT_OF_PHASE = "phase outside the mask"
_IDS = ("file", "name", "row", "spectrum", "phase")
_NEAREST = 3
_NEAR_ENOUGH = 0.98
# Days by which an estimate may miss the mask, if its spread is as large; and may where the phase is known to be inside.
_MOST_DOUBT = 5.0
_MOST_CONTRADICTION = 15.0


def applied_table(reduction: Reduction, grouping: Grouping | None, placed: Placement, chosen: Any) -> Table:
    """The `chosen` lines of applied.csv, before the preset's checks. A model with no clusters gives the features."""
    rows, measured = placed.rows[chosen], {name: values[chosen] for name, values in placed.measured.items()}
    features, covariance = measured["features"], measured.get("covariance")
    columns: dict[str, Any] = {name: rows[name] for name in _IDS if name in rows.colnames}
    has_errors, of_spectra = reduction.reducer.has_errors, placed.of_spectra is None
    if grouping is not None:
        points, sample = features.astype(float).clip(-LARGEST_OFFSET, LARGEST_OFFSET), grouping.sample
        neighbours, clusters = sample.index(points, _NEAREST)[1], grouping.rule.assign(points)
        flag: Array = np.zeros(len(rows), text.TEXT)
        ages: dict[str, Array] = {}
        keeps_partial = bool(reduction.layout.recipe and reduction.layout.recipe.keep_partial)
        coverage = measured["coverage"] if of_spectra and not keeps_partial else np.ones(len(rows))
        if of_spectra:
            is_short = coverage < LEAST_COVERAGE
            flag, ages = flags_and_ages(grouping, numbers(rows, "phase"), points, measured["score"], is_short)
        flag[measured["score"] > FLAG_PERCENTILE] = f"unlike the training {sample.noun}"
        flag = np.where(measured.get("flag", flag) == "", flag, measured.get("flag", flag))
        chances = chance_columns(grouping, points, covariance, np.where(flag == "", clusters, -1)) if has_errors else {}
        if has_errors and covariance is not None and (is_partial := (coverage < 1) & (flag == "")).any():
            wider = chance_columns(
                grouping, points, _MARGIN_OF_PARTIAL**2 * covariance, np.where(is_partial, clusters, -1)
            )
            flag[wider["cluster_probability"] < _SURE_OF_PARTIAL] = "the missing range could change its cluster"
        columns |= {"cluster": MaskedColumn(clusters, mask=flag != ""), "flag": flag} | chances
        verdict = Outliers(**{name: measured[name] for name in Outliers.__dataclass_fields__})
        columns |= {"nearest_cluster": clusters} | verdict.columns() | ages
        labels = texts(sample.rows, "label")
        for number, places in enumerate(neighbours.T, 1):
            columns |= {f"nearest_{number}": sample.private_ids(places), f"nearest_{number}_label": labels[places]}
    columns |= feature_columns(features, covariance, with_errors=has_errors)
    columns |= {"coverage": measured["coverage"].round(3), "redshift": numbers(rows, "redshift")} if of_spectra else {}
    return table_of(columns | carried(rows, columns, {*_IDS, *(["redshift"] if of_spectra else [])}))


def flags_and_ages(
    grouping: Grouping, phase: Array, features: Array, scores: Array, is_short: Array
) -> tuple[Array, dict[str, Array]]:
    """Why each spectrum does not belong with the clustered ones, or ''; and the columns of its estimated phase.

    `phase` is NaN where it is not known. Of several reasons, the last one here is given.
    """
    sample, known = grouping.sample, np.flatnonzero(~grouping.sample.extreme)
    estimate, spread = estimate_phase(sample.features[known], numbers(sample.rows, "phase")[known], features)
    undated = neighbours_disagree(estimate, spread)
    flag, note = np.zeros((2, len(features)), text.TEXT)
    flag[is_short] = "covers too little of the range"
    if not sample.mask.all():
        has_masked_neighbour = sample.mask[sample.index(features, _NEAREST)[1]].any(axis=1)
        flag[_far_from(grouping, features) & ~has_masked_neighbour] = "unlike the masked rows"
    if ends := sample.phases:
        beyond = np.maximum(ends[0] - estimate, estimate - ends[1])
        flag[(beyond > _MOST_CONTRADICTION) | undated] = "unlike the spectra of its phase"
        flag[np.isnan(phase) & (beyond > np.minimum(spread, _MOST_DOUBT))] = "estimated phase outside the mask"
        flag[np.isnan(phase) & undated] = "too uncertain a phase for the mask"
        flag[(phase < ends[0]) | (phase > ends[1])] = OUT_OF_PHASE
    note[undated] = [f"the nearest dated spectra disagree by ±{days:.0f} days" for days in spread[undated]]
    note[(scores > FLAG_PERCENTILE) & np.isfinite(estimate)] = UNLIKE
    days = {"phase_estimate": estimate, "phase_spread": spread}
    ages = {name: np.where(note == "", values.round(2), np.nan) for name, values in days.items()}
    return flag, ages | {"phase_note": note}


def overview(applied: Table) -> Grid:
    """The main columns of some lines of applied.csv, for the screen."""
    names = ["file"] if "file" in applied.colnames else ["name", "n_spectra", "t_max", "t_max_error"]
    if "branch_class" in applied.colnames:
        names += ["cluster", "outlier_score", "phase_estimate", "branch_class"]
        names += ["dm15", "dm15_error", "x1", "x1_error", "flag"]
    else:
        names += ["cluster", "cluster_probability", "outlier_score", "phase_estimate", "phase_spread", "flag"]
    names = [name for name in names if has(applied, name) or name in {"cluster", "flag"} & set(applied.colnames)]
    return grid_of(applied, names)


def _far_from(grouping: Grouping, features: Array) -> Array:
    """Which rows are further from the clustered rows than nearly all of those are from another object's."""
    sample, counted = grouping.sample, grouping.census.counted
    members, objects = sample.member_features[counted], object_numbers(sample.member_rows)[counted]
    some = sample_rows(len(members), 20_000)
    others = Neighbours(members[some]).of_other_objects(objects[some], 1)[:, 0]
    apart = np.linalg.norm(members[some] - members[some][others], axis=1)[others >= 0]
    farthest = np.quantile(apart, _NEAR_ENOUGH) if len(apart) else np.inf
    return np.asarray(nearest(members, features, 1)[0][:, 0] > farthest)
