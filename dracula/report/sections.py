"""The report's sections on the sample and its clusters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.analysis.tables import Tables
from dracula.cluster.quality_summary import Quality
from dracula.core.summary import Grid
from dracula.data.rows import are_objects, first_few, grid_of, has, object_numbers, texts
from dracula.model import Model
from dracula.prepare.rejections import count_reasons, rejection_warnings
from dracula.presets.base import Preset
from dracula.report import words
from dracula.report.explorer import Explorer
from dracula.report.page import Section

_LISTED_REJECTS = 2000


def of_input(rows: Table, rejected: Table | None, preset: Preset | None) -> Section:
    """How many spectra were used, and why the others were not."""
    objects = f" of {object_numbers(rows).max() + 1:,} objects" if has(rows, "name") else ""
    sentences, section = [f"{len(rows):,} spectra{objects} were used."], Section("Input")
    if rejected is not None and len(rejected):
        sentences.append(f"{len(rejected):,} more {'was' if len(rejected) == 1 else 'were'} rejected.")
        listed = rejected[:_LISTED_REJECTS]
        title = "Every rejected spectrum" if len(listed) == len(rejected) else f"The first {len(listed):,} rejected"
        section.warnings = rejection_warnings(len(rows), rejected)
        section.tables = [(["reason", "spectra"], count_reasons(rejected))]
        section.folded = {title: grid_of(listed, ["file", "reason"])}
    sentences += [f"The preset is {preset.name}, for {preset.subject}."] if preset else []
    sentences += ["These spectra are simulated."] if (texts(rows, "simulated") == "1").any() else []
    section.text = [" ".join(sentences)]
    return section


def of_clusters(model: Model, quality: Quality, mask: Sequence[str], warnings: Sequence[str]) -> Section:
    """What was clustered, and into what. `mask` has its conditions in words."""
    figures, grouping, noun = quality.figures, model.clusters, model.clusters.sample.noun
    warnings = [*warnings, *figures["warnings"]]
    if len(aside := np.flatnonzero(grouping.all_set_aside())):
        warnings.append(f"set aside as extreme, and in no cluster: {first_few(grouping.sample.rows, aside)}.")
    count = "1 cluster" if figures["n_clusters"] == 1 else f"{figures['n_clusters']:,} clusters"
    features = f"{model.features.shape[1]} {'features of your own' if model.reduction is None else 'features'}"
    features += f" from {model.reduction.method}" if model.reduction else ""
    if model.mask.all():
        n_aside = int(grouping.set_aside.sum())
        selected = f"All {len(model.mask):,} {noun} were clustered."
        if n_aside:
            selected = f"{len(model.mask) - n_aside:,} {noun} were clustered, and {n_aside:,} set aside."
    else:
        selected = (
            f"The mask is the part of the sample that is clustered. It selected {figures['rows']:,} of the "
            f"{len(model.mask):,} {noun}: {'; '.join(mask)}."
        ) + (" The features were learnt from all of them." if model.reduction else "")
    among = f"the {figures['rows']:,} {noun}{'' if model.mask.all() else ' in the mask'}"
    text = [
        f"There {'is' if figures['n_clusters'] == 1 else 'are'} {count} of {among}, by {features}. {_number(model)}"
    ]
    text += [selected, *([figures["one_cloud"]["verdict"]] if figures["one_cloud"] else [])]
    return Section(
        "Clusters", warnings, text, [quality.cluster_table()], words.STABILITY if figures["stability"] else {}
    )


def _number(model: Model) -> str:
    """Where the number of clusters came from."""
    if (clusterer := model.clusters.clusterer) is None:
        return "The clusters are your own."
    name, settings = clusterer.name, clusterer.effective()
    if key := next((key for key in ("n_clusters", "n_components") if settings.get(key)), None):
        return (
            f"The number of clusters was a setting ({name}_{key} = {settings[key]}), not a finding: {name} gives as "
            "many as it is asked for. DRAC_COMPARISON tries others."
        )
    return f"{name} chose the number of clusters, and other {name}_ settings would give another."


def of_explorer(explorer: Explorer) -> Section:
    """The linked view."""
    data, model = explorer.data(), explorer.model
    text = ["Search, click a point, draw round several, or pick from the table. Every part shows the same selection."]
    noun = "objects" if data["ofObjects"] else "spectra"
    if (count := len(data["id"])) < data["total"]:
        text.append(
            f"A sample of {count:,} of the {data['total']:,} {noun} is shown: "
            + (f"the {len(data['outliers']):,} strangest, and " if data["outliers"] else "")
            + "whole objects at random"
            + ("" if explorer.masked.all() else ", those in the mask first")
            + ". Searches, neighbours, counts and means here are of that sample alone."
        )
    if left_out := data["columnsLeftOut"]:
        text.append(f"There is no room here for {len(left_out):,} columns, from {left_out[0]} on.")
    if any(column["name"].startswith("predicted") for column in data["columns"]) and model.classifier:
        text.append("Predictions flatter the rows that were trained on; the column used_for tells which those are.")
    terms = (words.FEATURE | words.MAP if model.grouping else {}) | (
        {} if model.outlier_scores is None else words.OUTLIER_SCORE
    )
    return Section("Explore", text=text, terms=terms, explorer=data)


def of_quality(quality: Quality) -> Section:
    """The indices, and the agreement with known labels."""
    terms = (words.AGREEMENT if quality.figures["known_labels"] else {}) | words.INDICES
    return Section(
        "Quality and stability", [], quality.findings(), [*quality.cross_tables(), quality.index_table()], terms
    )


def of_meaning(tables: Tables, images: Mapping[str, bytes]) -> Section:
    """What the features go with, and what each does to a spectrum."""
    grids = tables.tables()
    text = "How the features go with each known quantity, counting each object once. tables/ holds every number."
    text = text if grids else "No numeric column or measurement is known for enough objects to compare them with."
    return Section("What the features mean", [], [text], grids, words.CORRELATION if grids else {}, dict(images))


def of_objects(model: Model, rows: Table, images: Mapping[str, bytes]) -> Section | None:
    """The section on objects with several spectra; None where each has one."""
    sizes = np.bincount(object_numbers(rows))
    embedding = model.embedding()
    if sizes.max() == 1 and not are_objects(embedding.rows):
        return None
    text = [
        f"Objects with several spectra: {(sizes > 1).sum():,} of {len(sizes):,}. The most of one is {sizes.max():,}. "
        "Select an object above to see all its spectra. tables/objects.csv has a line for each."
    ]
    tables: list[Grid] = []
    if are_objects(embedding.rows):
        text.append(embedding.in_words(rows))
        reasons = embedding.subjects_of(rows).reasons
        if len(left_out := reasons[reasons != ""]):
            tables.append((["left out", "spectra"], count_reasons(Table({"reason": left_out.tolist()}))))
    else:
        objects, labels = model.clusters.census.objects, model.labels
        pairs = np.unique(np.column_stack([objects, labels])[labels >= 0], axis=0)
        text.append(
            f"Each spectrum has features of its own, so an object can be in two clusters: "
            f"that is so for {(np.bincount(pairs[:, 0]) > 1).sum():,} of the {len(np.unique(objects)):,} clustered."
            + (' REDUCTION_METHOD = "Evolution" follows each object through time.' if has(rows, "phase") else "")
        )
    title = "Objects and their evolution" if has(rows, "phase") else "Objects with several spectra"
    return Section(title, [], text, tables, images=dict(images))


def of_settings(given: Mapping[str, str], used: Mapping[str, str], records: Sequence[Mapping[str, Any]]) -> Section:
    """The keys that the user gave, the values that were used, and what the steps recorded."""
    libraries = {name: version for record in records for name, version in record["versions"].items()}
    steps = [[one["command"], one["time"], float(one["seconds"])] for one in records if "command" in one]
    return Section(
        "Settings and versions",
        tables=[
            (["key", "your value"], list(given.items())),
            (["library", "version"], list(libraries.items())),
            (["step", "finished", "seconds"], steps),
        ],
        folded={"Every setting, as it was used": (["key", "value"], list(used.items()))},
    )
