"""The report's sections on what only some folders have: a classifier, typing, new spectra, a map, a sweep."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from astropy.table import Table

from dracula.analysis.checking import Check
from dracula.analysis.training_summary import Training
from dracula.cluster.sweeps import Sweep
from dracula.core.summary import Grid
from dracula.data.rows import has, numbers, texts
from dracula.identify.tables import headings_of, main_columns
from dracula.prepare.describing import count_fitted
from dracula.report import words
from dracula.report.page import Section

_LISTED = 500
_OPEN = 25
_APPLIED = ("file", "name", "cluster", "cluster_probability", "outlier_score", "phase_estimate", "nearest_1", "flag")


def of_classifier(training: Training, images: Mapping[str, bytes]) -> Section:
    """The section on a classifier's held-out scores."""
    metrics = training.metrics
    intro = "It was trained on {train_spectra:,} spectra and tested on {test_spectra:,} others, split by {split_by}."
    kind = "Regression" if "targets" in metrics else "Classifier"
    return Section(
        "Classifier: your own typer" if metrics["preset"] == "typer" else kind,
        metrics.get("warnings", []),
        [intro.format(**metrics), *training.findings()],
        training.tables(),
        words.REGRESSION if "targets" in metrics else words.ACCURACY,
        dict(images),
    )


def of_typing(rows: Table, typed: Table | None) -> Section | None:
    """What DRAC_TYPE found in this folder, and the redshifts that were fitted for the sample itself."""
    section = Section("Typing")
    if count := count_fitted(rows):
        section.text.append(f"{count:,} of the sample's redshifts were fitted by the typer; see redshift_from above.")
    if typed is not None:
        groups, is_flagged = headings_of(typed), texts(typed, "flag") != ""
        section.text.append(
            f"DRAC_TYPE last typed {len(typed):,} spectra, in typed/types.csv. The type is less sure than the group. "
            "Do not use a flagged answer without a look at its plot in typed/plots/."
        )
        counts = Counter(groups.tolist()).most_common()
        lines = [(group, count, int(is_flagged[groups == group].sum())) for group, count in counts]
        section.tables.append((["kind or group", "spectra", "of which flagged"], lines))
        _list(section, typed, main_columns(typed))
    return section if section.text else None


def of_applied(applied: Table) -> Section:
    """What DRAC_APPLY said of new spectra."""
    flagged = (texts(applied, "flag") != "").sum() if "flag" in applied.colnames else 0
    text = (
        f"DRAC_APPLY last placed {len(applied):,}, in applied/applied.csv. {flagged:,} are flagged, and in no cluster."
    )
    _list(section := Section("New spectra", text=[text]), applied, _APPLIED)
    return section


def of_predictions(check: Check, predictions: Table | None) -> Section:
    """What DRAC_CLASSIFY said of new spectra."""
    text = f"DRAC_CLASSIFY last took {check.figures['spectra']:,} spectra; see class_data/predictions.csv."
    section = Section("Predictions", check.warnings, [text, *check.findings()], check.tables())
    if predictions is not None:
        answers = [name for name in predictions.colnames if name.startswith("predicted")]
        _list(section, predictions, ("file", "row", "name", "label", *answers, "flag"))
    return section


def of_map(figures: Mapping[str, float], images: Mapping[str, bytes]) -> Section:
    """The self-organising map."""
    text = (
        "Each cell holds the rows whose features are nearest its own, and neighbouring cells are alike. For "
        f"{figures['topographic_error']:.0%} of the rows the two nearest cells are not neighbours; fewer is better."
    )
    return Section("Self-organising map", text=[text], images=dict(images))


def of_reconstruction(residuals: Table, images: Mapping[str, bytes]) -> Section:
    """The residual variance against the number of features."""
    text = (
        "The residual is the share of the variance of held-out spectra that their features leave unexplained. Where "
        "it levels off, more features add little."
    )
    return Section("Reconstruction", [], [text], [_grid(residuals, tuple(residuals.colnames))], images=dict(images))


def of_sweep(sweep: Sweep, images: Mapping[str, bytes]) -> Section:
    """The cases of DRAC_COMPARISON."""
    failed = [f"{len(sweep.failures()):,} cases failed; see quality_comparison.dat."] if sweep.failures() else []
    text = "Each line is the same analysis with other settings."
    return Section("Comparison", failed, [text, *sweep.findings()], sweep.tables(), images=dict(images))


def _grid(table: Table, wanted: Sequence[str]) -> Grid:
    """Those of the columns that have values. Floats stay numbers, so that the page evens their decimals."""
    names = [name for name in wanted if has(table, name)]
    is_float = {name for name in names if table[name].dtype.kind == "f" or name.endswith("_error")}
    columns = [(numbers if name in is_float else texts)(table, name).tolist() for name in names]
    return [name.replace("_", " ") for name in names], list(zip(*columns, strict=True))


def _list(section: Section, table: Table, wanted: Sequence[str]) -> None:
    """Add the table's first lines, the flagged ones first if that is not all of them."""
    if len(table) > _LISTED and "flag" in table.colnames:
        table = table[np.argsort(texts(table, "flag") == "", kind="stable")]
    grid = _grid(table[:_LISTED], wanted)
    if len(table) <= _OPEN:
        section.tables.append(grid)
    else:
        section.folded["Every line" if len(table) <= _LISTED else f"{_LISTED} lines, the flagged ones first"] = grid
