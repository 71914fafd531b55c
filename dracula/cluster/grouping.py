"""The training rows in feature space, and the clusters of those in the mask.

docs/formats.md lists what a model file holds of them.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from astropy.table import Table

from dracula.cluster.methods.base import NOISE, Clusterer, Clusters, NeighbourVote, Rule, cluster_means, nearest_centre
from dracula.cluster.methods.extremes import fit_without_extremes
from dracula.cluster.methods.kmeans import KMeans
from dracula.cluster.methods.own_estimator import OwnClusterer
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.cluster.rebuilt import NearestRebuilt, networks_for, points_of
from dracula.core import text
from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import Neighbours
from dracula.core.private_paths import PrivatePaths, private_names
from dracula.data.census import Census, CountBy, weighted_percentiles
from dracula.data.rows import (
    DRAWN_AT,
    OF_OBJECTS,
    are_objects,
    has,
    numbers,
    object_numbers,
    table_of,
    texts,
    with_columns,
    without_ids,
)
from dracula.embed.autoencoder.reducer import AutoencoderModel
from dracula.embed.base import FitOptions, Reducer
from dracula.nn.layers import Layers
from dracula.prepare.composites import Stack
from dracula.prepare.spectrum_set import SpectrumSet

_DRAWN_VALUES = 6_000_000
_MOST_CLUSTERS = 100_000


_TEXT_COLUMNS = ("spectrum_id", "object_id", "name", "label")


@dataclass
class Sample:
    """Rows with features, of which those in the mask are to be clustered or mapped."""

    rows: Table
    features: Array
    """(rows, features)"""
    mask: Array
    """(rows,)"""
    extreme: Array
    """(rows,) True for each that was too extreme for the reducer to learn from."""
    count_by: CountBy = "object"
    phases: tuple[float, float] | None = None
    """The phases that the mask allows, in days, if it goes by phase."""

    @classmethod
    def of(cls, rows: Table, features: Array, mask: Array, extreme: Array | None = None, **others: Any) -> Self:
        extreme = np.zeros(len(rows), bool) if extreme is None else extreme
        return cls(rows, np.asarray(features, float), mask, extreme, **others)

    @property
    def noun(self) -> str:
        """What the rows are."""
        return "objects" if are_objects(self.rows) else "spectra"

    @cached_property
    def members(self) -> Array:
        """The places of the masked rows among all."""
        return np.flatnonzero(self.mask)

    @cached_property
    def private(self) -> PrivatePaths:
        """Takes the folders out of the rows' ids."""
        return PrivatePaths(texts(self.rows, "spectrum_id").tolist())

    def private_ids(self, places: Array) -> Array:
        """The ids of some rows, as a model file holds them."""
        return np.array(list(map(self.private, np.asarray(self.rows["spectrum_id"])[places].tolist())), text.TEXT)

    @cached_property
    def index(self) -> Neighbours:
        """Of every row's features."""
        return Neighbours(self.features.clip(-LARGEST_OFFSET, LARGEST_OFFSET))

    @cached_property
    def member_rows(self) -> Table:
        return self.rows if self.mask.all() else self.rows[self.members]

    @cached_property
    def member_features(self) -> Array:
        return np.asarray(self.features[self.members])

    @cached_property
    def census(self) -> Census:
        """How much each masked row counts, before any is set aside."""
        return Census.of(self.member_features, object_numbers(self.rows)[self.members], self.count_by)


@dataclass
class Drawn:
    """The masked rows that a plot shows or a composite is made of."""

    picked: Array
    """Their places among the masked rows."""
    stack: Stack
    note: str

    @property
    def flux(self) -> Array:
        """(spectra, wavelengths)"""
        return self.stack.flux


@dataclass
class Grouping:
    """A sample's clusters. Arrays here have one entry for each masked row."""

    sample: Sample
    labels: Array
    """0 is the largest cluster; -1 is noise, or set aside."""
    centres: Array
    set_aside: Array
    """True for each row that is too extreme to take part."""
    rule: Rule
    """How a new row gets its cluster."""
    clusterer: Clusterer | None = None
    """None if the labels are the user's own."""
    seed: int = 0
    probabilities: Array | None = None
    """(masked rows, clusters), for methods that give them."""
    fit: Clusters | None = field(default=None, repr=False)
    """The method's merges and remarks, where it has just been run."""

    @classmethod
    def of_fit(cls, sample: Sample, clusterer: Clusterer, options: FitOptions, reducer: Reducer | None) -> Self:
        """Cluster the masked rows, whose features that `reducer` gave."""
        points, seed, aside = sample.member_features, options.seed_or(0), sample.extreme[sample.members]
        if networks := _networks_for(clusterer, reducer, sample):
            points = points_of(networks, points)
        if options.set_aside_extremes:
            found, aside = fit_without_extremes(clusterer, points, sample.census, seed, aside)
        else:
            found = clusterer.fit(points, seed, sample.census)
        if networks:
            found.rule = NearestRebuilt(**vars(found.rule), networks=networks)
            found.centres = cluster_means(sample.member_features, found.labels, sample.census.without(aside).weights)
            found.notes.append("KMeans clusters the spectra that the features stand for (KMeans_space).")
        return cls(sample, found.labels, found.centres, aside, found.rule, clusterer, seed, found.probabilities, found)

    @classmethod
    def of_labels(cls, sample: Sample, labels: Array, set_aside: Array, centres: Array | None = None) -> Self:
        """With the user's own cluster number for each masked row. Those of them that are -1 may be `set_aside`."""
        if len(wrong := labels[~((labels == labels.round()) & (labels >= NOISE) & (labels < _MOST_CLUSTERS))]):
            raise InputError(f"{wrong[0]:g} is not a cluster number; use 0, 1, 2... and -1 for noise")
        labels, features = labels.astype(int), sample.member_features
        census = sample.census.without(aside := set_aside & (labels == NOISE))
        centres = cluster_means(features, labels, census.weights) if centres is None else centres
        rule = NeighbourVote(features[census.counted], labels[census.counted], "euclidean")
        return cls(sample, labels, centres, aside, rule)

    @classmethod
    def of_centres(cls, sample: Sample, centres: Array) -> Self:
        """With each masked row at the nearest of the user's own centres."""
        rule, aside = nearest_centre(centres), sample.extreme[sample.members]
        return cls(sample, np.where(aside, NOISE, rule.assign(sample.member_features)), centres, aside, rule)

    @cached_property
    def census(self) -> Census:
        """How much each masked row counts."""
        return self.sample.census.without(self.set_aside)

    @property
    def method(self) -> str:
        return self.clusterer.name if self.clusterer else "external"

    def relabelled(self, labels: Array) -> Self:
        """The same rows in other groups, to be drawn."""
        return replace(self, labels=labels)

    def table(self, **more: Array) -> Table:
        """The masked rows, each with its cluster."""
        return with_columns(without_ids(self.sample.member_rows), cluster=self.labels, **more)

    def members(self) -> Table:
        """The content of members_C.csv."""
        sure = {} if self.probabilities is None else {"probability": self.probabilities.max(axis=1).round(4)}
        return self.table(**sure, set_aside=self.set_aside.astype(int))

    def all_labels(self) -> Array:
        """(rows,) Each row's cluster, with -1 too for those outside the mask."""
        labels = np.full(len(self.sample.mask), NOISE)
        labels[self.sample.members] = self.labels
        return labels

    def all_set_aside(self) -> Array:
        """(rows,) True for each row, masked or not, that the reducer or the clusterer set aside."""
        aside = self.sample.extreme.copy()
        aside[self.sample.members[self.set_aside]] = True
        return aside

    def drawn(self, spectra: SpectrumSet) -> Drawn:
        """The spectra to draw or measure: no copies, nothing that was set aside, and a sample of very many."""
        require_same_rows(self.sample.rows, spectra.rows)
        members, counted = self.sample.members, self.census.counted
        width = spectra.flux_of(members[:1]).shape[1]
        picked, note = counted[sample_rows(len(counted), _DRAWN_VALUES // width)], ""
        if len(picked) < len(counted):  # However small a cluster is, it is drawn.
            picked = np.union1d(picked, counted[np.unique(self.labels[counted], return_index=True)[1]])
            note = f"From a sample of {len(picked):,} of the {len(members):,} spectra."
        if (phase := spectra.rows.meta.get(DRAWN_AT)) is not None:
            note += f" Each object is the model's spectrum of it at {phase:+g} d."
        weights = self.census.weights[picked]
        if (weights != 1).any():
            note += " Each object counts once in a mean."
        flux, errors = spectra.flux_of(members[picked]), spectra.flux_errors_of(members[picked])
        return Drawn(picked, Stack(flux, errors, weights, spectra.is_flux), note.strip())

    def summary(self) -> list[dict[str, Any]]:
        """Each cluster's spectra, objects and, if most have one, median phase; with -1 last."""
        rows, census = self.sample.member_rows, self.census
        phases, is_named, lines = numbers(rows, "phase"), has(rows, "name"), []
        sizes = numbers(rows, "n_spectra") if are_objects(rows) else np.ones(len(rows))
        for label in sorted(np.unique(self.labels).tolist(), key=lambda label: (label == NOISE, label)):
            members = self.labels == label
            dated = members & np.isfinite(phases) & (census.weights > 0)
            # That of a few members would not be the cluster's.
            is_known = 2 * census.weights[dated].sum() > census.weights[members].sum()
            median = weighted_percentiles(phases[dated], census.weights[dated], [50])[0] if is_known else None
            lines.append(
                {
                    "cluster": label,
                    "spectra": int(sizes[members].sum()),
                    "objects": len(np.unique(census.objects[members])) if is_named else None,
                    "median_phase": None if median is None else round(float(median), 2),
                    "set_aside": int(self.set_aside[members].sum()),
                }
            )
        return lines


def _networks_for(clusterer: Clusterer, reducer: Reducer | None, sample: Sample) -> list[Layers] | None:
    """Those that rebuild the spectra, if the spectra are to be clustered in place of the features."""
    if not isinstance(clusterer, KMeans) or clusterer.space == "features":
        return None
    if not isinstance(reducer, AutoencoderModel):
        if clusterer.space:
            raise InputError('KMeans_space = "spectra" needs the features of Autoencoder; leave it unset')
        return None
    # Where every spectrum counts, the best observed supernovae would decide the cuts among the rebuilt ones.
    if not (clusterer.space or sample.count_by == "object"):
        return None
    is_extreme = sample.extreme[sample.members]
    return networks_for(reducer, sample.member_features[~is_extreme | is_extreme.all()])


def require_same_rows(rows: Table, given: Table) -> None:
    """Refuse the `given` rows of some spectra, unless they are a model's `rows` in their order."""
    if given is rows:
        return
    ours, theirs = (texts(table, "spectrum_id").tolist() for table in (rows, given))
    # A model that was saved has lost the folders of its files.
    if ours != theirs and private_names(ours) != private_names(theirs):
        raise InputError(
            f"these {len(given):,} spectra are not the {len(rows):,} that the model was fitted to, in their order; "
            "give those, or use Model.apply for new ones"
        )


def packed(grouping: Grouping) -> dict[str, Any]:
    """A grouping as a model file holds it. Of the rows' table, only the ids, names, labels and phases are kept.

    No full path is.
    """
    sample, clusterer = grouping.sample, grouping.clusterer
    is_own = isinstance(clusterer, OwnClusterer)
    rows: dict[str, Any] = {
        name: list(map(sample.private, texts(sample.rows, name).tolist()))
        for name in _TEXT_COLUMNS
        if has(sample.rows, name)
    }
    if rows["object_id"] == rows["spectrum_id"]:
        del rows["object_id"]
    rows |= {"phase": numbers(sample.rows, "phase")} if has(sample.rows, "phase") else {}
    rows |= {"n_spectra": numbers(sample.rows, "n_spectra")} if are_objects(sample.rows) else {}
    return {
        "sample": {name: getattr(sample, name) for name in Sample.__dataclass_fields__} | {"rows": rows},
        "clusterer": clusterer and {"name": clusterer.name, "settings": None if is_own else clusterer.effective()},
        **{
            name: getattr(grouping, name)
            for name in ("labels", "centres", "set_aside", "rule", "seed", "probabilities")
        },
    }


def unpacked(content: dict[str, Any]) -> Grouping:
    """The inverse of `packed`."""
    columns, method = content["sample"]["rows"], content["clusterer"]
    columns.setdefault("object_id", columns["spectrum_id"])
    rows = table_of({name: np.array(one, text.TEXT) if isinstance(one, list) else one for name, one in columns.items()})
    if method and method["settings"] is None:
        content["clusterer"] = OwnClusterer(estimator=method["name"])
    elif method:
        content["clusterer"] = CLUSTERERS[method["name"]](**method["settings"])
    content["sample"]["rows"], rows.meta[OF_OBJECTS] = rows, "n_spectra" in columns
    return Grouping(Sample(**content.pop("sample")), **content)
