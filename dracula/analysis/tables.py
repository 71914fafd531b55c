"""Tables for a paper: one of spectra and one of objects, and what the features mean."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from dracula.analysis.rare_groups import described_groups
from dracula.cluster.measurements import composites_of
from dracula.cluster.stability import chance_columns
from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.summary import Grid, Summary
from dracula.core.workers import one_thread
from dracula.data.columns import with_definitions
from dracula.data.objects import doubts_of_objects, table_of_objects
from dracula.data.rows import (
    are_objects,
    carried,
    has,
    numbers,
    object_numbers,
    table_of,
    texts,
    with_columns,
    without_ids,
)
from dracula.data.selection import days_from_middle
from dracula.embed.covariance import feature_columns
from dracula.embed.registry import REDUCERS
from dracula.measure import correlations as meaning
from dracula.model import Model
from dracula.prepare import measured as measurements
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.presets.base import Preset
from dracula.search.outlier_list import feature_rows, too_few_for_groups
from dracula.search.tsne import tsne_of

Columns = dict[str, Any]

_NO_QUANTITY = re.compile(
    r"row|spectrum|n_spectra|n_used|catalog_row|plate|fibre|targetid|obsid|mjd|t_max|rest_frame|bridged_angstrom"
    r"|simulated|.*_err(or)?|e_.*|err_.*"
)
_SHOWN = 12
_NEAREST = 3
_REASONS = ("outlier_wavelength", "artefact_score", "better_redshift")


@dataclass(repr=False)
class Tables(Summary):
    """What `make_tables` made. Print it for what the features go with.

    Attributes:
        spectra: The content of tables/spectra.csv, with units.
        objects: That of tables/objects.csv.
        correlations: That of tables/correlations.csv.
        composites: That of tables/composites.csv; None where there are no spectra.
        rare_groups: That of tables/rare_groups.csv; None where the features are your own.
        outliers: That of outliers_R.csv, likewise.
        preset: The science case, if it is known.
        notes: What could not be given, and why.
    """

    spectra: Table
    objects: Table
    correlations: Table
    preset: Preset | None = None
    notes: list[str] = field(default_factory=list)
    composites: Table | None = None
    rare_groups: Table | None = None
    outliers: Table | None = None

    @property
    def has_diagram(self) -> bool:
        if not (self.preset and (diagram := self.preset.diagram) and has(self.objects, diagram.key)):
            return False
        return bool(np.isfinite(numbers(self.objects, diagram.x) + numbers(self.objects, diagram.y)).any())

    def tables(self) -> list[Grid]:
        if not len(top := self.correlations[:_SHOWN]):
            return []
        names = [name for name in top.colnames if name.startswith("feature_")]
        lines = []
        for line in top:
            best = max(names, key=lambda name: np.nan_to_num(abs(line[name])))
            closest = f"{best[8:]} ({line[best]:+.2f})"
            r2 = line["held_out_r2"]
            rms = line["held_out_rms"]
            lines.append([line["quantity"], line["objects"], closest, f"{r2:.2f}", f"{rms:.3g}"])
        return [(["quantity", "objects", "closest feature (rank correlation)", "held-out R²", "held-out rms"], lines)]

    def findings(self) -> list[str]:
        return [*map(_group_in_words, self.rare_groups or ()), *self.notes]


def _group_in_words(line: Any) -> str:
    doubt = f" But {line['observed_together']}." if line["observed_together"] else ""
    return (
        f"Rare group {line['rare_group']} has {line['group_objects']} objects, and a chance of "
        f"{line['rare_group_chance']:.0e}. Its flux is {'higher' if line['differs_by'] > 0 else 'lower'} than the "
        f"ordinary from {line['differs_from']:.0f} to {line['differs_to']:.0f}.{doubt}"
    )


def make_tables(model: Model, spectra: SpectrumSet, outliers: Table | None = None) -> Tables:
    """Features, clusters and measurements, all with their errors, as DRAC_TABLES writes them.

    Args:
        model: A model with clusters.
        spectra: Its training spectra. Every column of their rows is kept.
        outliers: `model.outliers(spectra)`, if you have it already.
    """
    if outliers is None and model.outlier_scores is not None:
        outliers = model.outliers(spectra)
    embedding = model.embedding(spectra)
    objects = spectra.objects
    preset = spectra.measuring_preset or spectra.layout.preset
    with one_thread():
        subjects = embedding.subjects
        covariance = embedding.covariance
        measured = measurements.of_spectra(spectra)
    results = _results(model, covariance, outliers)
    by_object = measurements.of_objects(measured, spectra)
    # `lines` holds each object's row of features, or -1.
    if are_objects(embedding.rows):
        lines = np.full(objects.max() + 1, -1)
        missing = "no spectrum within the model's phases"
        lines[objects[subjects.places]] = subjects.owners[subjects.places]
        of_spectra = embedding.spectrum_columns() | {"left_out": subjects.reasons}
        of_objects = _chosen({name: subjects.rows[name] for name in ("first_phase", "last_phase")}, lines)
        of_objects["n_used"] = np.bincount(objects, subjects.owners >= 0).astype(int)
    else:
        lines = _representatives(model, objects)
        missing = "no spectrum in the mask"
        of_spectra, of_objects = (
            {"in_mask": model.mask.astype(int)},
            {"features_from": texts(spectra.rows, "spectrum_id")},
        )
        of_objects |= {"phase": numbers(spectra.rows, "phase")} if "phase" in spectra.rows.colnames else {}
        of_objects = _chosen(of_objects, lines) | _chances_of_objects(model, results, objects, lines)
    of_objects = _chosen(results, lines) | measurements.table_columns(by_object, preset) | of_objects
    of_objects["note"] = np.where(lines < 0, missing, "").astype(text.TEXT)
    if len(lines) < len(objects):
        of_objects["disagreement"] = doubts_of_objects(spectra.rows)
    catalogue = without_ids(table_of_objects(spectra.rows))
    known = {name: numbers(catalogue, name) for name in catalogue.colnames if catalogue[name].dtype.kind in "fiu"}
    known |= {"phase": of_objects["phase"]} if "phase" in of_objects else {}
    main = [one.key for one in (preset.quantities if preset else ()) if one.key in by_object and not one.is_detail]
    known |= {key: by_object[key].value for key in main}
    quantities = {name: values for name, values in known.items() if not _NO_QUANTITY.fullmatch(name)}
    usable = (lines >= 0) & ~model.clusters.all_set_aside()[lines]
    # A transient's class is that at maximum light, which only its object has.
    of_lines = measurements.table_columns(measured, preset, with_classes=not (preset and preset.kind == "transient"))
    of_spectra = _chosen(results, subjects.owners) | of_lines | of_spectra
    has_flux = model.reduction or spectra.flux is not None or spectra.layout.wavelength is not None
    composites = composites_of(model.clusters, drawn := embedding.drawn(spectra)) if has_flux else None
    rare_groups = None
    if outliers is not None and composites is not None:
        rare_groups, more = described_groups(model, drawn, outliers)
        composites = with_definitions(with_columns(composites, **more))
    return Tables(
        _table(without_ids(spectra.rows), of_spectra),
        _table(catalogue, of_objects),
        meaning.correlate(np.where(usable[:, None], model.features[lines], np.nan), quantities),
        preset,
        _notes(model, spectra, covariance, measured),
        composites,
        rare_groups,
        outliers,
    )


def _representatives(model: Model, objects: Array) -> Array:
    """Each object's spectrum in the mask that is nearest the middle of its phases, or else the best; or -1."""
    sample = model.clusters.sample
    distance = days_from_middle(sample.rows, sample.phases)
    snr = numbers(sample.rows, "snr")
    order = np.lexsort((-snr, distance, model.clusters.all_set_aside()))
    order = order[sample.mask[order]][::-1]
    lines = np.full(objects.max() + 1, -1)
    lines[objects[order]] = order
    return lines


def _results(model: Model, covariance: Array | None, outliers: Table | None) -> Columns:
    """Of each row of features: its cluster, features, outlier score, place on the map, and nearest other objects."""
    grouping = model.clusters
    features = model.features
    labels = model.clusters.all_labels()
    columns: Columns = {"cluster": np.ma.array(labels, mask=~model.mask)}
    columns |= chance_columns(grouping, features, covariance, labels) | feature_columns(features, covariance)
    columns |= {} if model.outlier_scores is None else {"outlier_score": model.outlier_scores}
    if outliers is not None:
        lines = np.full(len(features), -1)
        lines[feature_rows(outliers)] = np.arange(len(outliers))
        reasons = {"outlier_kind": texts(outliers, "outlier_kind")}
        reasons |= {name: numbers(outliers, name) for name in _REASONS}
        groups = np.ma.masked_equal(np.nan_to_num(numbers(outliers, "rare_group")).astype(int), 0)
        columns |= _chosen(reasons | {"rare_group": groups}, lines)
    columns |= dict(zip(("map_1", "map_2"), tsne_of(features, grouping.seed).T, strict=True))
    sample = grouping.sample
    ids = np.append(np.asarray(grouping.sample.rows["spectrum_id"], object), "")
    neighbours = sample.index.of_other_objects(object_numbers(sample.rows), _NEAREST)
    return columns | {f"nearest_{number}": ids[places] for number, places in enumerate(neighbours.T, 1)}


def _chances_of_objects(model: Model, results: Columns, objects: Array, lines: Array) -> Columns:
    """Each object's probabilities: the means of those of its clustered spectra, which may lie in several clusters."""
    if len(lines) == len(objects):  # Each object has one spectrum, and its probabilities.
        return {}
    members = model.clusters.sample.members
    labels = model.clusters.all_labels()
    is_known = np.isfinite(results["cluster_probability"][members]) & (model.clusters.census.weights > 0)
    rows = members[is_known]
    counts = np.bincount(objects[rows], minlength=len(lines))

    def mean(values: Array) -> Array:
        totals = np.bincount(objects[rows], values[rows], len(lines))
        return np.where((counts > 0) & (labels[lines] >= 0), totals / counts.clip(1), np.nan).round(3)

    by_cluster = {name: values for name, values in results.items() if name.startswith("p_cluster_")}
    # Only the first clusters have a column. For the others, a spectrum that lies elsewhere counts for nothing.
    own = labels[lines][objects]
    in_own = np.where(labels == own, results["cluster_probability"], 0)
    for label, values in enumerate(by_cluster.values()):
        in_own = np.where(own == label, values, in_own)
    return {name: mean(values) for name, values in ({"cluster_probability": in_own} | by_cluster).items()}


def _chosen(columns: Columns, lines: Array) -> Columns:
    """Some lines of each column; -1 gives a blank."""
    if all(len(one) == len(lines) for one in columns.values()) and np.array_equal(lines, np.arange(len(lines))):
        return dict(columns)  # A million rows are not copied.

    def chosen(values: Any) -> Any:
        if values.dtype.kind in "iu":
            return MaskedColumn(values[lines], mask=np.ma.getmaskarray(values)[lines] | (lines < 0))
        return np.where(lines < 0, np.nan if values.dtype.kind == "f" else "", np.asarray(values)[lines])

    return {name: chosen(values) for name, values in columns.items()}


def _table(catalogue: Table, ours: Columns) -> Table:
    return with_definitions(table_of(carried(catalogue, ours) | ours), ours)


def _notes(model: Model, spectra: SpectrumSet, covariance: Array | None, measured: measurements.Measured) -> list[str]:
    notes = []
    if covariance is None:
        able = model.reduction and model.reduction.reducer.has_errors
        others = ", ".join(name for name, method in REDUCERS.items() if method.has_errors)
        reason = "the matrix has none (ERRORS_DATA)" if able else f"only these reducers give them: {others}"
        notes.append(f"The features have no errors, nor the clusters probabilities: {reason}.")
    if model.outlier_scores is not None and (too_few := too_few_for_groups(model.clusters.sample.rows)):
        notes.append(too_few)
    if (preset := spectra.measuring_preset) and len(measured) < len(preset.quantities):
        notes.append(
            f"Lines are missing: over {measurements.MOST_MEASURED_LATE:,} rows, only DRAC_PREPROCESS measures them."
        )
    stored = spectra.lines.colnames if spectra.lines else ()
    if preset and stored and any(one.stored_columns[0] not in stored for one in preset.quantities):
        notes.append("An earlier release measured the lines, and was wrong on unusual ones. Run DRAC_PREPROCESS.")
    return notes
