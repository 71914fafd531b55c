"""DRAC_APPLY: new spectra through the saved preprocessing, reducer and clusters, with no refit."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dracula.clustering.rules import NeighbourVote, Rule, nearest_centre
from dracula.core import text
from dracula.core.arrays import Array, take
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import nearest
from dracula.core.table import Table
from dracula.reduction.outliers import FLAG_PERCENTILE, Outliers, OutlierScale
from dracula.spectra.batch import Batch
from dracula.steps import new_spectra, stages
from dracula.steps.dataset import Dataset
from dracula.steps.groups import Groups, load_groups
from dracula.steps.outliers import place_columns
from dracula.steps.placing import place
from dracula.steps.preprocess import report_rejections
from dracula.steps.run import Run
from dracula.steps.saved import Saved, saved_outlier_scale, saved_reducer, saved_rule
from dracula.workspace import paths
from dracula.workspace.provenance import Publication
from dracula.workspace.tables import write_table, write_table_parts

_SHOWN_ON_SCREEN = 20
_PART_ROWS = 200_000
_IDENTITY = ("file", "row", "spectrum", "name", "phase", "read_notes")
_REMARKS = ("outlier_kind", "outlier_wavelength", "outlier_column", "phase_note", "read_notes")


@dataclass
class _Reduced:
    table: Table
    rejected: list[dict[str, str]]
    features: Array
    outliers: Outliers
    strangest: dict[int, Array]
    """The values of the rows that may be plotted, by their place."""


def _reduce(saved: Saved, scale: OutlierScale, n_plots: int, batch: Batch) -> _Reduced:
    model = saved.model
    batch = new_spectra.without_unusable(batch, takes_gaps=model.weighted)
    table = Table.from_rows([{key: row[key] for key in _IDENTITY if key in row} for row in batch.rows])
    if not batch.rows:
        return _Reduced(table, batch.rejected, np.empty(0), Outliers(*np.empty((4, 0))), {})
    rows = batch.matrix.astype(float)
    # Errors are used only if the model was trained with some: otherwise its features would not be reproduced.
    errors = batch.errors.astype(float) if saved.weighted and batch.errors is not None else None
    features = model.transform(rows, errors)
    outliers = scale.judge(model, rows, errors, features)
    strangest = {int(index): rows[index].copy() for index in np.argsort(-outliers.strangeness, kind="stable")[:n_plots]}
    return _Reduced(table, batch.rejected, features, outliers, strangest)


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
        to_plot += [
            (-part.outliers.strangeness[index], count + index, values) for index, values in part.strangest.items()
        ]
        to_plot, part.strangest = sorted(to_plot, key=lambda entry: entry[:2])[:plots], {}
        parts += [part] if len(part.table) else []
        count += len(part.table)
    report_rejections(run.terminal, count, rejected, "applied/rejected.csv")
    names = [name for name in _IDENTITY if any(name in part.table for part in parts)]
    identity = Table(count, {name: np.concatenate([part.table[name] for part in parts]) for name in names})
    features = np.concatenate([part.features for part in parts])
    scores, kinds, columns = (
        np.concatenate([getattr(part.outliers, name) for part in parts]) for name in ("score", "kind", "column")
    )
    parts.clear()

    finite = features.astype(float).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
    placed = place(groups, rule, identity.numbers("phase"), finite, scores)
    placed |= {"outlier_kind": kinds, **place_columns(groups.data, columns)}
    if "read_notes" in identity:
        placed["read_notes"] = identity.columns.pop("read_notes")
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
    return NeighbourVote(groups.features[groups.census.counted], groups.labels[groups.census.counted], "euclidean")


def _results(data: Dataset, identity: Table, features: Array, placed: dict[str, Array], rows: slice) -> Table:
    """Some lines of applied.csv. A flagged spectrum has no `cluster`."""
    columns: dict[str, Any] = {name: values[rows] for name, values in placed.items()}
    neighbours = columns.pop("neighbours")
    remarks = {name: columns.pop(name) for name in _REMARKS if name in columns}
    return identity.take(rows).adding(
        **{f"feature_{number}": values for number, values in enumerate(features[rows].T, 1)},
        cluster=np.where(columns["flag"] == "", columns["nearest_cluster"].astype(text.TEXT), "").astype(text.TEXT),
        **columns,
        **{f"nearest_{number}": data.titles(known) for number, known in enumerate(neighbours.T, 1)},
        **remarks,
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
            take(data.matrix, nearest(data.features, features[None], 1)[1][0]),
        )
    flux, other = data.with_models(values[None], other)
    facts = [line["flag"] or f"cluster {line['cluster']}", f"outlier percentile {line['outlier_score']}"]
    if float(line["outlier_score"]) > FLAG_PERCENTILE and line["outlier_wavelength"]:
        facts.append(f"{line['outlier_kind']} at {float(line['outlier_wavelength']):.0f} Å")
    facts += [f"phase {line['phase_estimate']} ± {line['phase_spread']} d"] if line["phase_estimate"] else []
    figure = reconstructions(
        frame_for(data, flux.shape[1]),
        [f"{line['file'][-80:]}\n{', '.join(facts)}"],
        flux,
        {name: other},
    )
    stem = re.sub(r"[^\w.+-]", "_", Path(line["file"]).stem)[:80]
    save(figure, out.path(f"applied/plots/{row + 1}_{stem}{data.run.config.settings.PLOT_EXT}"))
