"""What a model says of a new spectrum: its features, its cluster, its age, and why either may mean nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from dracula.cluster.grouping import Grouping
from dracula.core import text
from dracula.core.arrays import Array, sample_rows, take, take_with_errors
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import nearest
from dracula.core.summary import Grid
from dracula.data.rows import UNLIKE, carried, grid_of, has, numbers, stacked, table_of, texts, without_ids
from dracula.embed import covariance as uncertainty
from dracula.embed.base import usable
from dracula.embed.outlier_scale import FLAG_PERCENTILE, Outliers, OutlierScale, place_columns
from dracula.embed.reduction import Reduction
from dracula.prepare.new_spectra import without_unusable
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.phases import estimate_phase, neighbours_disagree

LEAST_COVERAGE = 0.8
"""With less of the range, too many real spectra change their cluster: see docs/performance.md."""

_NEAREST = 3
# Days by which an estimate may miss the mask, if its spread is as large; and may where the phase is known to be inside.
_MOST_DOUBT, _MOST_CONTRADICTION = 5.0, 15.0
_OUT_OF_PHASE = "phase outside the mask"
_LEADING = ("file", "row", "spectrum", "name", "phase")


@dataclass
class Reduced:
    """New spectra as features."""

    rows: Table
    rejected: Table
    measured: dict[str, Array]
    """By name: the `features`, any `covariance`, the `coverage`, and the fields of Outliers."""
    strangest: dict[int, Array] = field(default_factory=dict)
    """The rows of the matrix that may be plotted, by their place."""


def reduce_new(
    reduction: Reduction, scale: OutlierScale | None, scatter: Array | None, n_kept: int, spectra: SpectrumSet
) -> Reduced:
    """The features and outlier scores of a set that fits in memory. The `n_kept` strangest keep their values."""
    spectra = without_unusable(spectra, takes_gaps=reduction.reducer.weighted)
    if not len(spectra):
        return Reduced(spectra.rows, spectra.rejected, {})
    values, errors = take_with_errors(*reduction.input_of(spectra), slice(None))
    features = reduction.reducer.transform(values, errors)
    measured, strangest = {"features": features, "coverage": usable(values, errors).mean(axis=1)}, {}
    if (covariance := uncertainty.covariance_of(reduction, scatter, spectra, features)) is not None:
        measured["covariance"] = covariance
    if scale is not None:
        measured |= vars(scale.judge(reduction.reducer, values, errors, features))
        places = np.argsort(-measured["strangeness"], kind="stable")[:n_kept]
        strangest = dict(zip(places.tolist(), take(spectra.matrix, places), strict=True))
    return Reduced(without_ids(spectra.rows), spectra.rejected, measured, strangest)


def gathered(parts: Iterable[Reduced], n_kept: int) -> Reduced:
    """Parts as one."""
    kept, rejected, count = [], [], 0
    strangest: list[tuple[float, int, Array]] = []
    for part in parts:
        rejected.append(part.rejected)
        strangest += [(-part.measured["strangeness"][i], count + i, row.copy()) for i, row in part.strangest.items()]
        strangest, part.strangest = sorted(strangest, key=lambda entry: entry[:2])[:n_kept], {}
        kept += [part] if len(part.rows) else []
        count += len(part.rows)
    names = set.intersection(*(set(part.measured) for part in kept)) if kept else ()
    measured = {name: np.concatenate([part.measured[name] for part in kept]) for name in names}
    rows = stacked([part.rows for part in kept])
    return Reduced(rows, stacked(rejected), measured, {place: row for _, place, row in strangest})


def applied_table(
    reduction: Reduction, grouping: Grouping | None, reduced: Reduced, chosen: slice | list[int]
) -> Table:
    """Some lines of applied.csv. A model with no clusters gives the features alone."""
    rows, measured = reduced.rows[chosen], {name: values[chosen] for name, values in reduced.measured.items()}
    columns: dict[str, Any] = {name: rows[name] for name in _LEADING if name in rows.colnames}
    taken = {"read_notes"} & set(rows.colnames) if grouping is not None else set()
    columns |= {f"feature_{number}": values for number, values in enumerate(measured["features"].T, 1)}
    if grouping is not None:
        verdict = Outliers(*(measured[name] for name in Outliers.__dataclass_fields__))
        trained_on_parts = bool(reduction.layout.recipe and reduction.layout.recipe.keep_partial)
        is_short = (measured["coverage"] < LEAST_COVERAGE) & (not trained_on_parts)
        placed = _place(grouping, numbers(rows, "phase"), measured["features"], verdict.score, is_short)
        if (doubt := texts(rows, "type_check")).any():
            # The typer says most exactly what is wrong, but a phase that is known to be out comes first.
            placed["flag"] = np.where((doubt == "") | (placed["flag"] == _OUT_OF_PHASE), placed["flag"], doubt)
            placed["cluster"].mask |= doubt != ""
        note, neighbours = placed.pop("phase_note"), placed.pop("neighbours").T
        labels = texts(grouping.sample.rows, "label")
        columns |= placed | {
            f"nearest_{n}": grouping.sample.private_ids(places) for n, places in enumerate(neighbours, 1)
        }
        columns |= {"outlier_kind": verdict.kind, **place_columns(reduction.layout.column_wavelengths, verdict.column)}
        columns |= {"phase_note": note} | {name: rows[name] for name in taken}
        columns |= {f"nearest_{n}_label": labels[places] for n, places in enumerate(neighbours, 1)}
    columns |= {"coverage": measured["coverage"].round(3), "redshift": numbers(rows, "redshift")}
    if reduction.reducer.has_errors:
        features, covariance = measured["features"], measured.get("covariance")
        columns |= uncertainty.error_columns(covariance, features.shape)
        if grouping is not None:
            columns |= uncertainty.chance_columns(grouping, features, covariance, columns["cluster"].filled(-1))
    return table_of(columns | carried(rows, columns, {*_LEADING, "redshift", "type_check", *taken}))


def overview(applied: Table) -> Grid:
    """The main columns of some lines of applied.csv, for the screen."""
    names = ["file"] if "file" in applied.colnames else ["name", "n_spectra", "t_max", "t_max_error"]
    names += ["cluster", "cluster_probability", "outlier_score", "phase_estimate", "phase_spread", "flag"]
    names = [name for name in names if has(applied, name) or name in {"cluster", "flag"} & set(applied.colnames)]
    return grid_of(applied, names)


def _place(grouping: Grouping, phase: Array, features: Array, scores: Array, is_short: Array) -> dict[str, Any]:
    """Each row's cluster, flag, estimated phase and neighbours. `phase` is NaN where it is not known."""
    sample, features = grouping.sample, features.astype(float).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
    known = np.flatnonzero(~sample.extreme)
    estimate, spread = estimate_phase(sample.features[known], numbers(sample.rows, "phase")[known], features)
    undated, strange = neighbours_disagree(estimate, spread), scores > FLAG_PERCENTILE
    flag, note = np.zeros((2, len(features)), text.TEXT)
    neighbours = nearest(sample.features, features, _NEAREST)[1]
    flag[is_short] = "covers too little of the range"
    if not sample.mask.all():
        flag[_far_from(grouping, features) & ~sample.mask[neighbours].any(axis=1)] = "unlike the masked rows"
    if ends := sample.phases:
        beyond = np.maximum(ends[0] - estimate, estimate - ends[1])
        flag[(beyond > _MOST_CONTRADICTION) | undated] = "unlike the spectra of its phase"
        flag[np.isnan(phase) & (beyond > np.minimum(spread, _MOST_DOUBT))] = "estimated phase outside the mask"
        flag[np.isnan(phase) & undated] = "too uncertain a phase for the mask"
        flag[(phase < ends[0]) | (phase > ends[1])] = _OUT_OF_PHASE
    flag[strange] = UNLIKE
    note[undated] = [f"the nearest dated spectra disagree by ±{days:.0f} days" for days in spread[undated]]
    note[strange & np.isfinite(estimate)] = UNLIKE
    nearest_cluster = grouping.rule.assign(features)
    return {
        "cluster": MaskedColumn(nearest_cluster, mask=flag != ""),
        "flag": flag,
        "nearest_cluster": nearest_cluster,
        "outlier_score": scores,
        "phase_estimate": np.where(note == "", estimate.round(2), np.nan),
        "phase_spread": np.where(note == "", spread.round(2), np.nan),
        "neighbours": neighbours,
        "phase_note": note,
    }


def _far_from(grouping: Grouping, features: Array) -> Array:
    """Which rows are further from the clustered rows than 95% of those are from each other."""
    members = grouping.sample.member_features[grouping.census.counted]
    apart = nearest(members, members[sample_rows(len(members), 20_000)], 2)[0][:, -1]
    return np.asarray(nearest(members, features, 1)[0][:, 0] > np.quantile(apart, 0.95))
