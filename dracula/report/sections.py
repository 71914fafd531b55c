"""The parts of the report. `page.render` says what a section may hold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from astropy.table import Table

from dracula import plots
from dracula.analysis.quality_summary import Quality
from dracula.analysis.training_summary import Training
from dracula.data.rows import first_few, has, object_numbers, texts
from dracula.models.model import Model
from dracula.models.outliers import FLAG_PERCENTILE
from dracula.prepare.describing import count_reasons
from dracula.presets.base import Preset
from dracula.report import page
from dracula.report.explorer import explorer_data
from dracula.sets.spectrum_set import SpectrumSet

Section = dict[str, Any]

_LISTED_REJECTS = 2000
_LISTED_OUTLIERS = 15


def of_input(rows: Table, rejected: Table | None, preset: Preset | None) -> Section:
    """How many spectra were used, and why the others were not."""
    objects = f" of {object_numbers(rows).max() + 1:,} objects" if has(rows, "name") else ""
    section: Section = {"title": "Input", "text": [f"{len(rows):,} spectra{objects} were used."]}
    if preset:
        section["text"].append(f"The preset is {preset.name}, for {preset.subject}.")
    if (texts(rows, "simulated") == "1").any():
        section["text"].append("These spectra are simulated.")
    if rejected is not None and len(rejected):
        section["text"].append(f"{len(rejected):,} more were rejected.")
        section["tables"] = [(["reason", "spectra"], count_reasons(rejected))]
        listed = _cells(rejected[:_LISTED_REJECTS], ["file", "reason"])
        title = "Every rejected spectrum" if len(listed) == len(rejected) else f"The first {len(listed):,} rejected"
        section["folded"] = {title: (["file", "reason"], listed)}
    return section


def of_clusters(model: Model, quality: Quality, spectra: SpectrumSet | None, warnings: Sequence[str]) -> list[Section]:
    """The clusters, the features, the mean spectra and the quality."""
    figures, (explorer, note) = quality.figures, explorer_data(model, spectra)
    warnings = [*warnings, *figures["warnings"]]
    if len(aside := np.flatnonzero(model.clusters.all_set_aside())):
        warnings.append(f"set aside as extreme, and in no cluster: {first_few(model.clusters.sample.rows, aside)}.")
    what = (
        f"{figures['clustering']} on {model.features.shape[1]} {figures['reduction']} features of the "
        f"{figures['rows']:,} {'objects' if model.is_by_object else 'spectra'} in the mask. "
        f"{figures['one_cloud']['verdict'] if figures['one_cloud'] else ''}"
    )
    sections: list[Section] = [
        {"title": "Clusters", "warnings": warnings, "text": [what], "tables": [quality.cluster_table()]},
        {"title": "Features", "explorer": explorer, "text": [f"Click a point to see its spectrum. {note}"]},
    ]
    if spectra is not None:
        image = page.embedded(plots.mean_spectra(model, spectra))
        sections.append({"title": "Mean spectra", "images": {"Mean spectra": image}})
    tables = [quality.index_table(), *quality.cross_tables()]
    return [*sections, {"title": "Quality and stability", "text": quality.findings(), "tables": tables}]


def of_outliers(ranked: Table) -> Section:
    """The top of the table of outliers."""
    table = ranked[:_LISTED_OUTLIERS]
    headings = {
        "file" if "file" in table.colnames else "row": "spectrum",
        "outlier_score": "outlier score",
        "outlier_kind": "how",
        **({"outlier_wavelength": "where (Å)"} if has(table, "outlier_wavelength") else {"outlier_column": "column"}),
        **{column: column for column in ("name", "phase", "label", "snr")},
    }
    headings = {column: heading for column, heading in headings.items() if has(table, column)}
    text = (
        "The spectra least like the others, allowing for noise. The score is a percentile, and DRAC_APPLY flags "
        f"those above {FLAG_PERCENTILE:g}."
    )
    return {"title": "Outliers", "text": [text], "tables": [(list(headings.values()), _cells(table, list(headings)))]}


def of_classifier(training: Training) -> Section:
    """Its held-out scores."""
    intro = "The {preset} design, trained on {train_spectra:,} spectra; the split is by {split_by}."
    return {
        "title": "Regression" if "targets" in training.metrics else "Classifier",
        "warnings": training.metrics.get("warnings", []),
        "text": [intro.format(**training.metrics), *training.findings()],
        "tables": training.tables(),
        "images": {name: page.embedded(figure) for name, figure in plots.classifier_scores(training).items()},
    }


def of_settings(given: Mapping[str, str], records: Sequence[Mapping[str, Any]], versions: Mapping[str, str]) -> Section:
    """The keys that the user gave, and what the steps recorded."""
    libraries = {**versions, **{name: version for record in records for name, version in record["versions"].items()}}
    used = {key: repr(value) for record in records for key, value in record["settings"].items()}
    return {
        "title": "Settings and versions",
        "tables": [
            (["key", "value"], list(given.items())),
            (["library", "version"], list(libraries.items())),
            (["step", "finished", "seconds"], [[one["command"], one["time"], one["seconds"]] for one in records]),
        ],
        "folded": {"Every setting, with the defaults": (["key", "value"], list(used.items()))},
    }


def _cells(table: Table, names: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*(texts(table, name).tolist() for name in names), strict=True))
