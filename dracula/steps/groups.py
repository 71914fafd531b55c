"""The clustered rows, as the steps after DRAC_CLUSTERING read them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dracula.clustering.base import cluster_means
from dracula.clustering.rules import NOISE, nearest_centre
from dracula.core.arrays import Array, require_finite, sample_rows
from dracula.core.census import Census, weighted_percentiles
from dracula.core.errors import InputError, located
from dracula.core.table import Table
from dracula.steps import stages
from dracula.steps.dataset import Dataset
from dracula.workspace import paths
from dracula.workspace.matrices import read_matrix

DRAWN_SPECTRA_VALUES = 6_000_000
_MOST_CLUSTERS = 100_000


@dataclass
class Groups:
    """The masked rows and their clusters."""

    data: Dataset
    rows: Array
    """Their places among all rows."""
    labels: Array
    centres: Array
    set_aside: Array
    """Which of them are too extreme to take part. They are labelled -1."""

    @cached_property
    def census(self) -> Census:
        return self.data.census(self.rows).without(self.set_aside)

    @property
    def features(self) -> Array:
        return np.asarray(self.data.features[self.rows])

    @property
    def table(self) -> Table:
        return self.data.rows.take(self.rows)

    def spectra(self) -> "Drawn":
        """The spectra to draw or measure: no copies, nothing that was set aside, and a sample of very many."""
        counted, width = self.census.counted, self.data.flux(self.rows[:1]).shape[1]
        picked, note = counted[sample_rows(len(counted), DRAWN_SPECTRA_VALUES // width)], ""
        if len(picked) < len(counted):  # However small a cluster is, it is drawn.
            picked = np.union1d(picked, counted[np.unique(self.labels[counted], return_index=True)[1]])
            note = f"From a sample of {len(picked):,} of the {len(self.rows):,} spectra."
        weights = self.census.weights[picked]
        if (weights != 1).any():
            note += " Each object counts once in a mean."
        return Drawn(picked, self.data.flux(self.rows[picked]), weights, note.strip())

    def summary(self) -> list[dict[str, Any]]:
        """Each cluster's spectra, objects and median phase, with -1 last."""
        table, census = self.table, self.census
        phases, lines = table.numbers("phase"), []
        for label in sorted(np.unique(self.labels).tolist(), key=lambda label: (label == NOISE, label)):
            members = self.labels == label
            dated = members & np.isfinite(phases) & (census.weights > 0)
            median = weighted_percentiles(phases[dated], census.weights[dated], [50])[0] if dated.any() else None
            lines.append(
                {
                    "cluster": label,
                    "spectra": int(members.sum()),
                    "objects": len(np.unique(census.objects[members])) if table.has("name") else None,
                    "median_phase": None if median is None else round(float(median), 2),
                    "set_aside": int(self.set_aside[members].sum()),
                }
            )
        return lines


@dataclass
class Drawn:
    """Some of the masked rows' spectra."""

    picked: Array
    """Their places among the masked rows."""
    flux: Array
    weights: Array
    note: str


def cluster_name(line: dict[str, Any]) -> str:
    """For a line of `Groups.summary`."""
    if line["cluster"] != NOISE:
        return str(line["cluster"])
    kinds = {"noise": line["spectra"] > line["set_aside"], "set aside": line["set_aside"] > 0}
    return " or ".join(kind for kind, present in kinds.items() if present)


def load_groups(data: Dataset) -> Groups:
    """The clusters from DRAC_CLUSTERING, or the user's own."""
    run, rows = data.run, np.flatnonzero(data.mask)
    labels_path, centres_path = stages.labels_file(run), run.config.file("CLUSTERS_DATA_EXTERNAL")
    features = data.features[rows]
    centres = None
    if centres_path:
        centres = np.array(read_matrix(centres_path), float)
        with located(centres_path):
            require_finite(centres, "A centre must be all numbers.")
            if centres.shape[1] != features.shape[1]:
                raise InputError(
                    f"the centres have {centres.shape[1]} columns, but there are {features.shape[1]} features"
                )
    aside = data.set_aside[rows]
    if labels_path is None:
        assert centres is not None
        return Groups(data, rows, np.where(aside, NOISE, nearest_centre(centres).assign(features)), centres, aside)

    labels = data.per_row(labels_path, data.mask)[rows]
    if len(wrong := labels[~((labels == labels.round()) & (labels >= NOISE) & (labels < _MOST_CLUSTERS))]):
        raise InputError(f"{labels_path}: {wrong[0]:g} is not a cluster number; use 0, 1, 2... and -1 for noise")
    labels = labels.astype(int)
    if not stages.has_own_labels(run):
        aside = aside | data.listed_as_set_aside(run.out.record(stages.clustering(run).name))[rows]
    aside = aside & (labels == NOISE)
    if centres is None and labels.max() >= 0 and stages.labels_are_fitted(run):
        name = paths.centres(run.config.settings.CLUSTERING_METHOD)
        centres = np.array(run.matrix(run.read(run.out, stages.clustering(run), name)), float)
    if centres is None:
        centres = cluster_means(features, labels, data.census(rows).without(aside).weights)
    return Groups(data, rows, labels, centres, aside)
