"""What a model says of new spectra: their features, clusters, neighbours and ages, and why those may mean nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from astropy.table import MaskedColumn, Table

from dracula.cluster.grouping import Grouping
from dracula.cluster.stability import chance_columns
from dracula.core import text
from dracula.core.arrays import Array, sample_rows, take, take_with_errors, usable
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import Neighbours, nearest
from dracula.core.summary import Grid
from dracula.data.columns import with_definitions
from dracula.data.rows import (
    UNLIKE,
    are_objects,
    carried,
    grid_of,
    has,
    numbers,
    object_numbers,
    stacked,
    table_of,
    texts,
    with_columns,
    without_ids,
)
from dracula.embed.covariance import feature_columns
from dracula.embed.reduction import Reduction
from dracula.embed.registry import embedding_kind
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.outlier_model import Scale
from dracula.search.verdicts import FLAG_PERCENTILE, Outliers

# In a small sample, fifteen neighbours would span most of the ages.
_NEIGHBOURS = 15  # In a large sample.
_FEWEST_NEIGHBOURS = 7
_ROWS_PER_NEIGHBOUR = 20  # Dated spectra in the sample, for each that is used.
# Neighbours that differ by more than both of these, in days and as a share of the age, do not date a spectrum.
_WIDEST_SPREAD = 10.0
_WIDEST_SHARE = 0.75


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


@dataclass
class Placement:
    """What was found of new spectra, with a line for each row of features."""

    rows: Table
    rejected: Table
    measured: dict[str, Array] = field(default_factory=dict)
    """By name: the `features`, any `covariance` and `flag`, the `coverage`, and the fields of Outliers."""
    strangest: dict[int, tuple[Array, Array]] = field(default_factory=dict)
    """By their lines, the rows to plot: their spectra (spectra, columns), and the phases of those."""
    of_spectra: Table | None = None
    """Where the rows are objects: the spectra that were used."""

    @classmethod
    def of(
        cls, spectra: SpectrumSet, reduction: Reduction, scale: Scale | None, scatter: Array | None, n_kept: int
    ) -> Self:
        """Of a set that fits in memory. The `n_kept` strangest rows keep their spectra."""
        embedding = embedding_kind(reduction).of_new(reduction, spectra, scatter)
        spectra, features = embedding.observed, embedding.features
        if not len(spectra):
            return cls(Table(), spectra.rejected)
        compared = embedding.compared()
        values, errors = take_with_errors(
            compared.matrix, compared.errors if reduction.uses_errors else None, slice(None)
        )
        found = {"features": features, "covariance": embedding.covariance, "flag": embedding.flags}
        measured = {name: one for name, one in found.items() if one is not None}
        measured |= {"coverage": usable(values, errors).mean(axis=1), "strangeness": np.zeros(len(features))}
        if scale is not None:
            measured |= vars(scale.verdict(embedding, np.arange(len(features))))
        self = cls(without_ids(embedding.rows), spectra.rejected, measured)
        phases = numbers(spectra.rows, "phase")
        if are_objects(embedding.rows):
            self.of_spectra = with_columns(without_ids(spectra.rows), **embedding.spectrum_columns())
        for line in np.argsort(-measured["strangeness"], kind="stable")[: n_kept if scale or self.of_spectra else 0]:
            own = np.flatnonzero(embedding.subjects.owners == line)
            self.strangest[int(line)] = take(spectra.matrix, own), phases[own]
        return self

    @classmethod
    def gathered(cls, parts: Iterable[Self], n_kept: int) -> Self:
        """The placements of several parts as one, which keeps the `n_kept` strangest rows' spectra."""
        kept, rejected, count = [], [], 0
        strangest: list[tuple[float, int, tuple[Array, Array]]] = []
        for part in parts:
            rejected.append(part.rejected)
            strangest += [(-part.measured["strangeness"][i], count + i, own) for i, own in part.strangest.items()]
            strangest, part.strangest = sorted(strangest, key=lambda entry: entry[:2])[:n_kept], {}
            kept += [part] if len(part.rows) else []
            count += len(part.rows)
        names = set.intersection(*(set(part.measured) for part in kept)) if kept else ()
        measured = {name: np.concatenate([part.measured[name] for part in kept]) for name in names}
        rows = stacked([part.rows for part in kept])
        return cls(rows, stacked(rejected), measured, {line: own for _, line, own in strangest})


def estimate_phase(known_features: Array, known_phases: Array, features: Array) -> tuple[Array, Array]:
    """The median phase of each row's nearest dated spectra, and half their 16–84% range, in days."""
    dated = np.isfinite(known_phases)
    if not dated.any():
        return np.full(len(features), np.nan), np.full(len(features), np.nan)
    count = int(np.clip(dated.sum() // _ROWS_PER_NEIGHBOUR, _FEWEST_NEIGHBOURS, _NEIGHBOURS))
    phases = known_phases[dated][nearest(known_features[dated], features, count)[1]]
    low, middle, high = np.percentile(phases, [16, 50, 84], axis=1)
    return middle, (high - low) / 2


def neighbours_disagree(estimate: Array, spread: Array) -> Array:
    """True for each estimate of a phase whose spread is so large that it means nothing. Both are in days."""
    return np.asarray(spread > np.maximum(_WIDEST_SPREAD, _WIDEST_SHARE * np.abs(estimate)))


def applied_table(reduction: Reduction, grouping: Grouping | None, placed: Placement, chosen: Any) -> Table:
    """The `chosen` lines of applied.csv, before the preset's checks. A model with no clusters gives the features."""
    rows = placed.rows[chosen]
    measured = {name: values[chosen] for name, values in placed.measured.items()}
    features = measured["features"]
    covariance = measured.get("covariance")
    columns: dict[str, Any] = {name: rows[name] for name in _IDS if name in rows.colnames}
    has_errors = reduction.reducer.has_errors
    of_spectra = placed.of_spectra is None
    if grouping is not None:
        points = features.astype(float).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        sample = grouping.sample
        neighbours = sample.index(points, _NEAREST)[1]
        clusters = grouping.rule.assign(points)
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
    return with_definitions(
        table_of(columns | carried(rows, columns, {*_IDS, *(["redshift"] if of_spectra else [])})), columns
    )


def flags_and_ages(
    grouping: Grouping, phase: Array, features: Array, scores: Array, is_short: Array
) -> tuple[Array, dict[str, Array]]:
    """Why each spectrum does not belong with the clustered ones, or ''; and the columns of its estimated phase.

    `phase` is NaN where it is not known. Of several reasons, the last one here is given.
    """
    sample = grouping.sample
    known = np.flatnonzero(~grouping.sample.extreme)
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
    members = sample.member_features[counted]
    objects = object_numbers(sample.member_rows)[counted]
    some = sample_rows(len(members), 20_000)
    others = Neighbours(members[some]).of_other_objects(objects[some], 1)[:, 0]
    apart = np.linalg.norm(members[some] - members[some][others], axis=1)[others >= 0]
    farthest = np.quantile(apart, _NEAR_ENOUGH) if len(apart) else np.inf
    return np.asarray(nearest(members, features, 1)[0][:, 0] > farthest)
