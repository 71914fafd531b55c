"""DRAC_APPLY: new spectra through the saved preprocessing, reducer and clusters, with no refit."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dracula.clustering.rules import NeighbourVote, Rule, nearest_centre
from dracula.core import text
from dracula.core.arrays import Array, sample_rows
from dracula.core.neighbours import nearest
from dracula.core.table import Table
from dracula.reduction.outliers import FLAG_PERCENTILE, OutlierScale, estimate_phase
from dracula.spectra.batch import Batch
from dracula.steps import new_spectra, stages
from dracula.steps.dataset import Dataset
from dracula.steps.groups import Groups, load_groups
from dracula.steps.masking import phase_range
from dracula.steps.preprocess import report_rejections
from dracula.steps.run import Run
from dracula.steps.saved import Saved, saved_outlier_scale, saved_reducer, saved_rule
from dracula.workspace import paths
from dracula.workspace.provenance import Publication
from dracula.workspace.tables import write_table, write_table_parts

_NEAREST = 3
_SHOWN_ON_SCREEN = 20
_PART_ROWS = 200_000
_IDENTITY = ("file", "row", "spectrum", "name", "phase")


@dataclass
class _Reduced:
    table: Table
    rejected: list[dict[str, str]]
    features: Array
    scores: Array
    strangest: dict[int, Array]
    """The values of the rows that may be plotted, by their place."""


def _reduce(saved: Saved, scale: OutlierScale, n_plots: int, batch: Batch) -> _Reduced:
    model = saved.model
    batch = new_spectra.without_unusable(batch, takes_gaps=model.weighted)
    table = Table.from_rows([{key: row[key] for key in _IDENTITY if key in row} for row in batch.rows])
    if not batch.rows:
        return _Reduced(table, batch.rejected, np.empty(0), np.empty(0), {})
    rows = batch.matrix.astype(float)
    # Errors are used only if the model was trained with some: otherwise its features would not be reproduced.
    errors = batch.errors.astype(float) if saved.weighted and batch.errors is not None else None
    features = model.transform(rows, errors)
    scores = scale.percentiles(model, rows, errors, features)
    strangest = {int(index): rows[index].copy() for index in np.argsort(-scores, kind="stable")[:n_plots]}
    return _Reduced(table, batch.rejected, features, scores, strangest)


def main(run: Run, request: new_spectra.Request, *, plots: int = 50) -> None:
    """Place each new spectrum among the known ones."""
    saved, scale = saved_reducer(run), saved_outlier_scale(run)
    groups = load_groups(Dataset(run))
    rule = _rule(run, groups)
    _find_errors(run, request, saved)
    job = new_spectra.plan(run, request, saved)
    stage = stages.clustered(run, "apply", "DRAC_APPLY", {"given": request.known})
    stage.inputs |= job.inputs

    parts, rejected, count = [], [], 0
    to_plot: list[tuple[float, int, Array]] = []
    for part in new_spectra.process(run, job, partial(_reduce, saved, scale, plots), "Applying"):
        rejected += part.rejected
        to_plot += [(-part.scores[index], count + index, values) for index, values in part.strangest.items()]
        to_plot, part.strangest = sorted(to_plot, key=lambda entry: entry[:2])[:plots], {}
        parts += [part] if len(part.table) else []
        count += len(part.table)
    report_rejections(run.terminal, count, rejected, "applied/rejected.csv")
    names = [name for name in _IDENTITY if any(name in part.table for part in parts)]
    identity = Table(count, {name: np.concatenate([part.table[name] for part in parts]) for name in names})
    features, scores = (
        np.concatenate([part.features for part in parts]),
        np.concatenate([part.scores for part in parts]),
    )
    parts.clear()

    placed = _place(groups, rule, identity, features.astype(float), scores)
    with run.out.publish(stage) as out:
        pieces = (slice(start, start + _PART_ROWS) for start in range(0, count, _PART_ROWS))
        first = _results(groups.data, identity, features, placed, slice(_SHOWN_ON_SCREEN))
        tables = (_results(groups.data, identity, features, placed, rows) for rows in pieces)
        write_table_parts(out.path(paths.APPLIED), list(first.columns), tables)
        write_table(out.path("applied/rejected.csv"), Table.from_rows(rejected, ("file", "reason")))
        for _, row, values in to_plot:
            line = _results(groups.data, identity, features, placed, slice(row, row + 1)).rows()[0]
            _plot(groups.data, saved, out, row, line, values, features[row])
    shown = ["file", "cluster", "outlier_score", "phase_estimate", "phase_spread", "flag"]
    run.terminal.table(shown, ([row[name] for name in shown] for row in first.rows()))
    drawn = f"plots of the {len(to_plot)} strangest" if len(to_plot) < count else "a plot of each"
    flagged = np.count_nonzero(placed["flag"] != "")
    run.terminal.say(f"{flagged:,} of {count:,} flagged. Wrote {paths.APPLIED}, and {drawn} in applied/plots/.")


def _find_errors(run: Run, request: new_spectra.Request, saved: Saved) -> None:
    """A model trained with errors gives other features without them. The training matrix's own are known."""
    matrices = request.matrices(saved)
    if not saved.weighted or request.errors or not matrices:
        return
    if len(matrices) == 1 and Path(matrices[0]).resolve() == stages.matrix_file(run).resolve():
        request.errors = str(stages.errors_file(run, run.config.settings.REDUCTION_METHOD))
    else:
        run.terminal.warn("the model was trained with errors, and this matrix has none; give them with --errors.")


def _rule(run: Run, groups: Groups) -> Rule:
    if stages.labels_are_fitted(run):
        return saved_rule(run)
    if stages.labels_file(run) is None:
        return nearest_centre(groups.centres)
    return NeighbourVote(groups.features, groups.labels, "euclidean")


def _place(groups: Groups, rule: Rule, identity: Table, features: Array, scores: Array) -> dict[str, Array]:
    """Each row's cluster, phase, neighbours and flag."""
    data = groups.data
    estimate, spread = estimate_phase(data.features, data.rows.numbers("phase"), features)
    phase = identity.numbers("phase")
    flag = np.zeros(len(features), text.TEXT)
    neighbours = nearest(data.features, features, _NEAREST)[1]
    if not data.mask.all():
        apart = nearest(groups.features, groups.features[sample_rows(len(groups.rows), 20_000)], 2)[0][:, -1]
        far = nearest(groups.features, features, 1)[0][:, 0] > np.quantile(apart, 0.95)
        flag[far & ~data.mask[neighbours].any(axis=1)] = "unlike the masked rows"
    if ends := _masked_phases(groups):
        beyond = (estimate + spread < ends[0]) | (estimate - spread > ends[1])
        flag[np.isnan(phase) & beyond] = "estimated phase outside the mask"
        flag[(phase < ends[0]) | (phase > ends[1])] = "phase outside the mask"
    flag[scores > FLAG_PERCENTILE] = "unlike the training spectra"
    return {
        "flag": flag,
        "nearest_cluster": rule.assign(features),
        "outlier_score": scores,
        "phase_estimate": estimate.round(2),
        "phase_spread": spread.round(2),
        "neighbours": neighbours,
    }


def _masked_phases(groups: Groups) -> tuple[float, float] | None:
    """The phases that the mask allows: as MASK_WHERE says, or those that a mask file turns out to select."""
    config, phases = groups.data.run.config, groups.table.numbers("phase")
    if (ends := phase_range(config)) or not config.settings.MASK_DATA or np.isnan(phases).all():
        return ends
    return np.floor(np.nanmin(phases)), np.ceil(np.nanmax(phases))


def _results(data: Dataset, identity: Table, features: Array, placed: dict[str, Array], rows: slice) -> Table:
    """Some lines of applied.csv. A flagged spectrum has no `cluster`."""
    columns: dict[str, Any] = {name: values[rows] for name, values in placed.items()}
    neighbours = columns.pop("neighbours")
    return identity.take(rows).adding(
        **{f"feature_{number}": values for number, values in enumerate(features[rows].T, 1)},
        cluster=np.where(columns["flag"] == "", columns["nearest_cluster"].astype(text.TEXT), "").astype(text.TEXT),
        **columns,
        **{f"nearest_{number}": data.titles(known) for number, known in enumerate(neighbours.T, 1)},
    )


def _plot(
    data: Dataset,
    saved: Saved,
    out: Publication,
    row: int,
    line: dict[str, str],
    values: Array,
    features: Array,
) -> None:
    from dracula.plotting.spectra import reconstructions
    from dracula.plotting.style import save
    from dracula.steps.drawing import frame_for

    if saved.model.reconstructs:
        name, other = "Reconstruction", saved.model.inverse_transform(features[None])
    else:
        name, other = (
            "Nearest known spectrum",
            np.asarray(data.matrix[nearest(data.features, features[None], 1)[1][0]]),
        )
    observed, other = data.as_flux(values[None]), data.as_flux(np.where(np.isnan(values), np.nan, other))
    facts = [line["flag"] or f"cluster {line['cluster']}", f"outlier percentile {line['outlier_score']}"]
    facts += [f"phase {line['phase_estimate']} ± {line['phase_spread']} d"] if line["phase_estimate"] else []
    figure = reconstructions(
        frame_for(data, observed.shape[1]),
        [f"{line['file'][-80:]}\n{', '.join(facts)}"],
        observed,
        {name: other},
    )
    stem = re.sub(r"[^\w.+-]", "_", Path(line["file"]).stem)[:80]
    save(figure, out.path(f"applied/plots/{row + 1}_{stem}{data.run.config.settings.PLOT_EXT}"))
