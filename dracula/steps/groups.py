"""The clustered rows, as the steps after DRAC_CLUSTERING read them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dracula.clustering.base import cluster_means
from dracula.clustering.rules import NOISE, nearest_centre
from dracula.core.arrays import Array, require_finite, sample_rows
from dracula.core.errors import InputError, located
from dracula.core.table import Table
from dracula.steps import stages
from dracula.steps.dataset import Dataset
from dracula.workspace import paths
from dracula.workspace.matrices import read_matrix, read_vector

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

    @property
    def features(self) -> Array:
        return np.asarray(self.data.features[self.rows])

    @property
    def table(self) -> Table:
        return self.data.rows.take(self.rows)

    def spectra(self) -> tuple[Array, Array, str]:
        """Which of the rows are drawn, their spectra, and a note if they are a sample."""
        width = self.data.flux(self.rows[:1]).shape[1]
        picked = sample_rows(len(self.rows), DRAWN_SPECTRA_VALUES // width)
        sampled = len(picked) < len(self.rows)
        if sampled:  # However small a cluster is, it is drawn.
            picked = np.union1d(picked, np.unique(self.labels, return_index=True)[1])
        note = f"From a sample of {len(picked):,} of the {len(self.rows):,} spectra." if sampled else ""
        return picked, self.data.flux(self.rows[picked]), note

    def summary(self) -> list[dict[str, Any]]:
        """Each cluster's spectra, objects and median phase, with noise last."""
        table = self.table
        objects, phases = table.objects(), table.numbers("phase")
        lines = []
        for label in sorted(np.unique(self.labels).tolist(), key=lambda label: (label == NOISE, label)):
            members = self.labels == label
            dated = phases[members & np.isfinite(phases)]
            lines.append(
                {
                    "cluster": label,
                    "spectra": int(members.sum()),
                    "objects": len(np.unique(objects[members])) if table.has("name") else None,
                    "median_phase": round(float(np.median(dated)), 2) if len(dated) else None,
                }
            )
        return lines


def cluster_name(label: int) -> str:
    return "noise" if label == NOISE else str(label)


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
    if labels_path is None:
        assert centres is not None
        return Groups(data, rows, nearest_centre(centres).assign(features), centres)

    values = read_vector(labels_path)
    labels = values[data.positions(labels_path, len(values), data.mask)[rows]]
    if len(wrong := labels[~((labels == labels.round()) & (labels >= NOISE) & (labels < _MOST_CLUSTERS))]):
        raise InputError(f"{labels_path}: {wrong[0]:g} is not a cluster number; use 0, 1, 2... and -1 for noise")
    labels = labels.astype(int)
    if centres is None and labels.max() >= 0 and stages.labels_are_fitted(run):
        name = paths.centres(run.config.settings.CLUSTERING_METHOD)
        centres = np.array(read_matrix(run.read(run.out, stages.clustering(run), name)), float)
    return Groups(data, rows, labels, cluster_means(features, labels) if centres is None else centres)
