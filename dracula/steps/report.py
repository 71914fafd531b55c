"""DRAC_REPORT: everything on one page."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from dracula.config.schema import FILE_KEYS
from dracula.core.arrays import Array, sample_rows, take
from dracula.plotting import report as page
from dracula.plotting.style import GREY, Series, by_cluster, by_label
from dracula.reduction.outliers import FLAG_PERCENTILE
from dracula.steps import outliers, quality, stages
from dracula.steps.dataset import Dataset
from dracula.steps.drawing import frame_for
from dracula.steps.groups import Groups, load_groups
from dracula.steps.plot_specs import mean_spectra
from dracula.steps.preprocess import count_reasons
from dracula.steps.run import Run
from dracula.steps.saved import saved_reducer
from dracula.workspace import paths
from dracula.workspace.provenance import versions

Section = dict[str, Any]
_PATH_KEYS = {*FILE_KEYS, "SPECTRA", "SPECTRA_DIR"}
_MOST_POINTS = 5000
_LISTED_REJECTS = 2000
_LISTED_OUTLIERS = 15


def main(run: Run) -> None:
    """Write report.html."""
    stage, data = stages.report(run), Dataset(run)
    sections, explorer = [_input(run, data)], None
    if stages.clusters(run):
        result, groups, scores = quality.current(run), load_groups(data), _outlier_scores(run)
        explorer, note = _explorer(groups, scores)
        sections += [
            {
                "title": "Clusters",
                "warnings": [*_reducer_warnings(data), *result["warnings"], *_set_aside_warnings(groups)],
                "text": [_clusters_line(result, data)],
                "tables": [quality.cluster_table(result)],
            },
            {"title": "Features", "explorer": True, "text": [f"Click a point to see its spectrum. {note}"]},
        ]
        if data.has_spectra:
            sections.append({"title": "Mean spectra", "images": {"Mean spectra": page.embedded(mean_spectra(groups))}})
        tables = [
            quality.index_table(result),
            *([quality.cross_table(result["known_labels"])] if result["known_labels"] else []),
        ]
        sections.append({"title": "Quality and stability", "text": quality.findings(result), "tables": tables})
        sections += [_outliers(run)] if scores is not None else []
    if stages.classifies(run):
        sections.append(_classifier(run))
    sections.append(_settings(run))
    with run.out.publish(stage) as out:
        html = page.render(f"DRACULA report: {run.config.folder.resolve().name}", sections, explorer)
        out.path(paths.REPORT).write_text(html, encoding="utf-8", errors="replace")
    run.terminal.say_once(f"Report: {run.out.root / paths.REPORT}")


def _input(run: Run, data: Dataset) -> Section:
    objects = f" of {data.objects.max() + 1:,} objects" if data.rows.has("name") else ""
    section: Section = {"title": "Input", "text": [f"{len(data):,} spectra{objects} were used."]}
    if "simulated" in data.rows and (data.rows["simulated"] == "1").any():
        section["text"].append("These spectra are simulated.")
    if (path := stages.rejected_file(run)) and len(rejected := run.table(path, "reason")):
        section["text"].append(f"{len(rejected):,} more were rejected.")
        section["tables"] = [(["reason", "spectra"], count_reasons(rejected["reason"].tolist()))]
        listed = [[row["file"], row["reason"]] for row in rejected.take(slice(_LISTED_REJECTS)).rows()]
        title = (
            "Every rejected spectrum"
            if len(listed) == len(rejected)
            else f"The first {len(listed):,} of {paths.REJECTED}"
        )
        section["folded"] = {title: (["file", "reason"], listed)}
    return section


def _clusters_line(result: dict[str, Any], data: Dataset) -> str:
    verdict = result["one_cloud"]["verdict"] if result["one_cloud"] else ""
    return (
        f"{result['clustering']} on {data.features.shape[1]} {result['reduction']} features of the {result['rows']:,} "
        f"spectra in the mask. {verdict}"
    )


def _outlier_scores(run: Run) -> Array | None:
    if not stages.model_file(run):
        return None
    if not run.reduced.is_current(stages.outliers(run)):
        outliers.main(run)
    return run.vector(
        run.read(run.reduced, stages.outliers(run), paths.outlier_scores(run.config.settings.REDUCTION_METHOD))
    )


def _reducer_warnings(data: Dataset) -> list[str]:
    return list(data.reduction_record.get("details", {}).get("warnings", ()))


def _set_aside_warnings(groups: Groups) -> list[str]:
    rows = np.union1d(np.flatnonzero(groups.data.set_aside), groups.rows[groups.set_aside])
    return [f"set aside as extreme, and in no cluster: {groups.data.listing(rows)}."] if len(rows) else []


def _outliers(run: Run) -> Section:
    name = paths.outlier_table(run.config.settings.REDUCTION_METHOD)
    table = run.table(run.read(run.reduced, stages.outliers(run), name), "outlier_score").take(slice(_LISTED_OUTLIERS))
    headings = {
        "file" if "file" in table else "row": "spectrum",
        "outlier_score": "outlier score",
        "outlier_kind": "how",
        **({"outlier_wavelength": "where (Å)"} if table.has("outlier_wavelength") else {"outlier_column": "column"}),
        **{column: column for column in ("name", "phase", "label", "snr")},
    }
    headings = {column: heading for column, heading in headings.items() if table.has(column)}
    text = (
        "The spectra least like the others, allowing for noise. The score is a percentile, and DRAC_APPLY flags "
        f"those above {FLAG_PERCENTILE:g}."
    )
    rows = [[row[column] for column in headings] for row in table.rows()]
    return {"title": "Outliers", "text": [text], "tables": [(list(headings.values()), rows)]}


def _explorer(groups: Groups, scores: Array | None) -> tuple[dict[str, Any], str]:
    """The data of the interactive view: masked rows first, then others as far as the page has room."""
    data = groups.data
    width = page.coarse(data.flux(groups.rows[:1])).shape[1] if data.has_spectra else 1
    room = min(_MOST_POINTS, page.SPECTRUM_VALUES // width)
    inside, outside = groups.rows[sample_rows(len(groups.rows), room)], np.flatnonzero(~data.mask)
    rows = np.union1d(inside, outside[sample_rows(len(outside), room - len(inside))])
    table, masked = data.rows.take(rows), data.mask[rows]
    labels = np.where(masked, groups.labels[np.searchsorted(groups.rows, rows) % len(groups.rows)], -1)
    aside = data.set_aside[rows] | np.isin(rows, groups.rows[groups.set_aside])
    clusters = [Series(one.name, one.members & masked & ~aside, one.colour) for one in by_cluster(labels)]
    clusters += [Series("Set aside", aside & masked, "#000000")] if (aside & masked).any() else []
    places = np.select([aside, ~masked, labels < 0], ["set aside", "outside the mask", "noise"], "")
    categories = {
        "cluster": [Series("Outside the mask", ~masked, "#DDDDDD"), *clusters],
        "label": by_label(table["label"]),
    }
    categories["label"].sort(key=lambda one: one.colour != GREY)
    quantities = {name: table.numbers(name) for name in ("phase", "snr") if table.has(name)}
    quantities |= {} if scores is None else {"outlier score": scores[rows]}
    facts = [
        ", ".join(
            filter(
                None,
                [
                    row.get("name"),
                    row.get("label"),
                    places[i] or f"cluster {labels[i]}",
                    *(f"{name} {values[i]:.1f}" for name, values in quantities.items() if np.isfinite(values[i])),
                ],
            )
        )
        for i, row in enumerate(table.rows())
    ]
    explorer = {
        "title": data.titles(rows),
        "facts": facts,
        "masked": masked.astype(int).tolist(),
        "aside": aside.astype(int).tolist(),
        "features": [page.rounded(column) for column in data.features[rows].T[:32]],
        "colourings": [name for name, series in categories.items() if series] + list(quantities),
        "categories": {
            name: [
                {"name": one.name, "colour": one.colour, "rows": np.flatnonzero(one.members).tolist()} for one in series
            ]
            for name, series in categories.items()
        },
        "quantities": {name: page.rounded(values) for name, values in quantities.items()},
    }
    note = f"A sample of {len(rows):,} of the {len(data):,} rows is shown." if len(rows) < len(data) else ""
    return explorer | (_spectra(data, rows) if data.has_spectra else {}), note


def _spectra(data: Dataset, rows: Array) -> dict[str, Any]:
    model = saved_reducer(data.run).model if stages.model_file(data.run) else None
    spectra = {"flux": data.flux(rows)}
    if model and model.reconstructs and (data.transform or not data.has_flux):
        # Both come from the matrix, so that they are in the same units whatever the flux file holds.
        both = data.with_models(take(data.matrix, rows), model.inverse_transform(data.features[rows]))
        spectra = dict(zip(("flux", "model"), both, strict=True))
    frame = frame_for(data, spectra["flux"].shape[1])
    axes: dict[str, Any] = {"x": page.rounded(page.coarse(frame.x)), "x_label": frame.x_label, "y_label": frame.y_label}
    axes["flux_name"] = frame.flux_name
    return axes | {name: page.packed(values) for name, values in spectra.items()}


def _classifier(run: Run) -> Section:
    from dracula.plotting.classifier import FIGURES
    from dracula.steps import train

    metrics = json.loads(run.read(run.out, stages.training(run), paths.METRICS).read_text(encoding="utf-8"))
    intro = "The {preset} preset, trained on {train_spectra:,} spectra; the split is by {split_by}.".format(**metrics)
    images = {name: page.embedded(draw(metrics)) for name, draw in FIGURES.items()}
    return {
        "title": "Classifier",
        "text": [intro, *train.findings(metrics)],
        "tables": [train.score_table(metrics)],
        "images": images,
    }


def _settings(run: Run) -> Section:
    chosen = run.config.settings
    names = ["preprocess"] * stages.reads_spectra(run) + ["train"] * stages.classifies(run)
    if stages.clusters(run):
        names += [f"reduction_{chosen.REDUCTION_METHOD}"] * (not chosen.REDUCED_DATA_EXTERNAL)
        names += [f"clustering_{chosen.CLUSTERING_METHOD}"] * (not stages.has_own_labels(run))
    records = [record for name in names if (record := run.out.record(name))]
    # A mailed report should not give away where files lie, or the addresses of servers.
    given = [
        [key, Path(value).name if key in _PATH_KEYS and value else repr(value)]
        for key, value in run.config.values.items()
        if key not in {"DASK_SCHEDULER", "H2O_URL"}
    ]
    libraries = versions() | {name: version for record in records for name, version in record["versions"].items()}
    used = {key: repr(value) for record in records for key, value in record["settings"].items()}
    steps = [[record["command"], record["time"], record["seconds"]] for record in records]
    return {
        "title": "Settings and versions",
        "tables": [
            (["key", "value"], given),
            (["library", "version"], list(libraries.items())),
            (["step", "finished", "seconds"], steps),
        ],
        "folded": {"Every setting, with the defaults": (["key", "value"], list(used.items()))},
    }
