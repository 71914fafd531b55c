"""The data of the report's linked view. scripts/data.js reads them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, sample_rows
from dracula.core.isolation import LARGEST_OFFSET
from dracula.core.neighbours import Neighbours
from dracula.data.annotations import Annotation, places_of
from dracula.data.rows import (
    NOTE,
    ORIGINAL_LABEL,
    are_objects,
    as_records,
    carried,
    numbers,
    object_key,
    object_numbers,
    texts,
    without_ids,
)
from dracula.model import Model
from dracula.plots.drawing.meaning import class_borders, diagram_limits
from dracula.plots.drawing.style import GREY, LABEL_COLOURS, by_cluster
from dracula.predict.predictors import Predictor
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.presets.base import Preset
from dracula.report import packing
from dracula.report.curves import Curves
from dracula.search import likeness
from dracula.search.outlier_list import feature_rows
from dracula.search.verdicts import FLAG_PERCENTILE

MOST_ROWS = 5000
MOST_FLUX_VALUES = 4_200_000
"""Over all the curves of all the spectra. With the rest, they keep the file under 25 MB."""


_POINTS_SKIPPED = 8
"""Of a border's, which are finer than a screen needs."""


Columns = dict[str, Any]

_FEWEST_OUTLIERS = 15  # Listed even if none scores high enough for a flag.
_MOST_OUTLIERS = 500
_MOST_FEATURES = 32
_MOST_REJECTED = 5000  # That a search finds.
_NEIGHBOURS = 6  # Shown for a selected row.
_REASONS = {
    "kind": "outlier_kind",
    "wavelength": "outlier_wavelength",
    "column": "outlier_column",
    "group": "rare_group",
    "betterRedshift": "better_redshift",
}
"""The columns of the list of outliers, by the names that the page's script has for them."""
_FIRST = ("name", "label", "cluster", "outlier_score", "phase", NOTE, ORIGINAL_LABEL)


def choose(objects: Array, costs: Array, wanted: Array, preferred: Array) -> Array:
    """The places, in order, of the `wanted` rows, then of whole objects at random, as far as there is room.

    Args:
        objects: (rows,) Each one's object, from 0.
        costs: (rows,) The flux values that each brings.
        wanted: Places, the most wanted first. They may take half of the room.
        preferred: (rows,) Objects that have such a row come before the others.
    """
    shares = np.maximum(costs / MOST_FLUX_VALUES, 1 / MOST_ROWS)
    wanted = wanted[np.sort(np.unique(wanted, return_index=True)[1])]
    wanted = wanted[np.cumsum(shares[wanted]) <= 0.5]
    turns = np.random.default_rng(0).random(objects.max() + 1) + (np.bincount(objects, preferred) == 0)
    # The other epochs of the first few come next: those are the ones that will be looked at.
    epochs = np.cumsum(np.bincount(objects, shares)[objects[wanted]]) <= 0.25
    turns[objects[wanted[epochs]]] = -1
    turns = turns[objects]
    turns[wanted] = -2
    order = np.argsort(turns, kind="stable")
    return np.sort(order[: max(np.searchsorted(np.cumsum(shares[order]), 1 + 1e-9), 1)])


def diagram_of(preset: Preset | None, cells: Mapping[str, list[str]]) -> dict[str, Any] | None:
    """Its axes, borders and classes' names; None unless some row has both of its measurements among the `cells`."""
    if not (preset and (kind := preset.diagram) and kind.x in cells and kind.y in cells):
        return None
    x, y = text.to_numbers(cells[kind.x]), text.to_numbers(cells[kind.y])
    if not (known := np.isfinite(x + y)).any():
        return None
    borders, names = class_borders(kind, limits := diagram_limits(kind, x[known], y[known]))
    points = np.concatenate(
        [np.r_[one[::_POINTS_SKIPPED], one[-1:], [[np.nan] * 2]] for one in borders] or [np.empty((0, 2))]
    )
    borders_x, borders_y = map(packing.rounded, points.T)
    return {
        "title": kind.title.partition(",")[0],
        "x": kind.x,
        "y": kind.y,
        "borders": {"x": borders_x, "y": borders_y},
        "names": names,
        "limits": {"x": [*map(float, limits[0])], "y": [*map(float, limits[1])]},
    }


@dataclass
class Explorer:
    """Its rows are those of the features: spectra, or whole objects. With no features, they are spectra."""

    model: Model
    spectrum_rows: Table
    spectra: SpectrumSet | None
    """To draw."""
    ranked: Table | None = None
    """The list of outliers, which says why a row is strange."""
    more_columns: Callable[[Array], Columns] = lambda places: {}
    """Of some rows: what other steps found."""
    annotations: Sequence[Annotation] = ()
    store: str = ""
    """With the page's own address, it names the labels that the browser keeps."""
    annotations_version: str = ""
    """It changes whenever the ANNOTATIONS file is written, which then wins over what the browser has saved."""
    rejected: Table | None = None
    """The `name`, `file` and `reason` of the spectra that gave no row."""
    preset: Preset | None = None

    def __post_init__(self) -> None:
        grouping = self.model.grouping
        self.rows = grouping.sample.rows if grouping else self.spectrum_rows
        self.masked = grouping.sample.mask if grouping else np.ones(len(self.rows), bool)
        self.aside = grouping.all_set_aside() if grouping else ~self.masked
        self.objects, self.owners = object_numbers(self.rows), np.arange(len(self.rows))
        if are_objects(self.rows):  # Even a spectrum that the reducer left out is drawn with its object.
            lines = {key: line for line, key in enumerate(self.rows["object_id"].tolist())}
            self.owners = np.array([lines.get(key, -1) for key in self.spectrum_rows["object_id"].tolist()])

    def data(self) -> dict[str, Any]:
        curves = None if self.spectra is None else Curves(self.model, self.spectra, self.owners)
        costs = curves.costs(len(self.rows)) if curves else np.zeros(len(self.rows))
        strangest = self._strangest()
        chosen = choose(self.objects, costs, np.r_[strangest, self._one_of_each_kind()], self.masked)
        places, rows = np.flatnonzero(np.isin(self.owners, chosen)), self.rows[chosen]
        epochs, (columns, left_out) = self.spectrum_rows[places], packing.described(self._columns(chosen), _FIRST)
        return {
            "ofObjects": are_objects(self.rows),
            "total": len(self.rows),
            "id": rows["spectrum_id"].tolist(),
            "object": rows["object_id"].tolist(),
            "masked": self.masked[chosen].astype(int).tolist(),
            "aside": self.aside[chosen].astype(int).tolist(),
            "countsObjects": not self.model.grouping or self.model.clusters.sample.count_by == "object",
            "columns": columns,
            "mainColumns": ["name", "label", "predicted", "cluster", "phase", "snr", "outlier_score"],
            "columnsLeftOut": left_out,
            "clusters": self._clusters(chosen),
            "palette": {"labels": LABEL_COLOURS, "unknown": GREY},
            "neighbours": _neighbours(self.model.features[chosen], self.objects[chosen]) if self.model.grouping else [],
            "outliers": self._outliers(strangest[np.isin(strangest, chosen)], chosen),
            "flagScore": FLAG_PERCENTILE,
            "spectra": {
                "row": chosen.searchsorted(self.owners[places]).tolist(),
                "id": epochs["spectrum_id"].tolist(),
                **{name: packing.rounded(numbers(epochs, name)) for name in ("phase", "mjd")},
            },
            "curves": curves and curves.described(chosen, places),
            "rejected": [] if self.rejected is None else as_records(self.rejected[:_MOST_REJECTED]),
            "diagram": diagram_of(self.preset, {one["name"]: one["cells"] for one in columns}),
            "titles": {one.key: one.title for one in self.preset.quantities} if self.preset else {},
            "likeness": _likeness(len(chosen)),
            "annotations": self._annotations(),
            "annotationsVersion": self.annotations_version,
            "store": self.store,
        }

    def _annotations(self) -> list[dict[str, str]]:
        """The lines of the file. One that is of a single spectrum gets that spectrum's id, however it spells it."""
        lines, ids = list(self.annotations), self.spectrum_rows["spectrum_id"]
        for number, places in enumerate(places_of(self.spectrum_rows, lines) if lines else ()):
            if lines[number].spectrum_id and len(places) == 1:
                lines[number] = replace(lines[number], spectrum_id=str(ids[places[0]]))
            elif places and not lines[number].spectrum_id and "/" in lines[number].name:
                lines[number] = replace(lines[number], name=str(self.spectrum_rows["object_id"][places[0]]))
        # An object with no name goes by its file, whose spelling counts.
        return [asdict(one) | {"object": one.name if "/" in one.name else object_key(one.name)} for one in lines]

    def _strangest(self) -> Array:
        """In the list's order: the flagged, the rare groups and at least a few others; and all that were set aside."""
        listed = np.empty(0, int)
        if (ranked := self.ranked) is not None:
            is_flagged = np.fmax(numbers(ranked, "outlier_score"), numbers(ranked, "artefact_score")) > FLAG_PERCENTILE
            is_listed = is_flagged | np.isfinite(numbers(ranked, "rare_group"))
            is_listed[:_FEWEST_OUTLIERS] = True
            listed = feature_rows(ranked)[is_listed]
        is_aside = self.aside[listed]
        others = np.setdiff1d(np.flatnonzero(self.aside), listed)
        return np.asarray(np.r_[listed[is_aside], others, listed[~is_aside]][:_MOST_OUTLIERS])

    def _one_of_each_kind(self) -> Array:
        """However small a cluster is, it is shown; and so are the rows with a note."""
        noted = np.flatnonzero(texts(self.rows, NOTE) != "") if NOTE in self.rows.colnames else np.empty(0, int)
        labels = self.model.clusters.all_labels() if self.model.grouping else self.masked
        return np.asarray(np.r_[np.unique(labels, return_index=True)[1], noted])

    def _columns(self, chosen: Array) -> Columns:
        model = self.model
        ours: Columns = {}
        if model.grouping:
            ours["cluster"] = np.ma.array(model.clusters.all_labels(), mask=~self.masked)[chosen]
            ours |= {f"feature_{n}": one for n, one in enumerate(model.features[chosen].T[:_MOST_FEATURES], 1)}
        if model.outlier_scores is not None:
            ours["outlier_score"] = model.outlier_scores[chosen]
        if self.spectra is not None and model.classifier and not are_objects(self.rows):
            ours |= _predictions(model.classifier, self.spectra[chosen])
        ours = ours | self.more_columns(chosen) | ours
        columns = {"name": texts(self.rows[chosen], "name"), "label": texts(self.rows[chosen], "label")}
        columns |= ours | carried(without_ids(self.rows[chosen]), ours)
        # If there is no room for all, the lines' details give way.
        details = {
            name for one in (self.preset.quantities if self.preset else ()) if one.is_detail for name in one.columns
        }
        return {
            name: columns[name] for name in (*_FIRST, *sorted(columns, key=details.__contains__)) if name in columns
        }

    def _clusters(self, chosen: Array) -> dict[str, Any] | None:
        if not self.model.grouping:
            return None
        labels, masked, aside = self.model.clusters.all_labels()[chosen], self.masked[chosen], self.aside[chosen]
        kinds = [("Outside the mask", "#DDDDDD", ~masked)]
        kinds += [(one.name, one.colour, one.members & masked & ~aside) for one in by_cluster(labels)]
        kinds = [kind for kind in (*kinds, ("Set aside", "#000000", aside & masked)) if kind[2].any()]
        of_row = np.zeros(len(chosen), int)
        for number, (_, _, members) in enumerate(kinds):
            of_row[members] = number
        return {"groups": [{"name": name, "colour": colour} for name, colour, _ in kinds], "ofRow": of_row.tolist()}

    def _outliers(self, places: Array, chosen: Array) -> list[dict[str, Any]]:
        reasons: dict[int, dict[str, Any]] = {}
        if self.ranked is not None:
            lines = self.ranked[np.isin(feature_rows(self.ranked), places)]
            reasons = dict(zip(feature_rows(lines).tolist(), as_records(lines[list(_REASONS.values())]), strict=True))
        return [
            {"row": row} | {key: reasons.get(place, {}).get(name) for key, name in _REASONS.items()}
            for place, row in zip(places.tolist(), chosen.searchsorted(places).tolist(), strict=True)
        ]


def _predictions(learner: Predictor, spectra: SpectrumSet) -> Columns:
    """Blank for the rows that it cannot take."""
    if learner.model_input.layout.is_as_observed or spectra.layout.n_columns != learner.model_input.layout.n_columns:
        return {}
    ids = spectra.rows["spectrum_id", "object_id"]
    ids["row"] = np.arange(len(spectra))
    table, columns = learner.predict(SpectrumSet(spectra.matrix, ids, spectra.layout))[0], {}
    for name in (name for name in table.colnames if name.startswith(("predicted", "p_", "flag", "novelty"))):
        columns[name] = np.full(len(ids), np.nan) if table[name].dtype.kind == "f" else np.zeros(len(ids), text.TEXT)
        columns[name][table["row"]] = table[name] if table[name].dtype.kind == "f" else texts(table, name)
    return columns


def _likeness(n_rows: int) -> dict[str, Any]:
    """What scripts/likeness.js needs to rank rows as `Likeness` does."""
    return {
        "background": sample_rows(n_rows, likeness.BACKGROUND_ROWS).tolist(),
        "backgroundWeight": likeness.BACKGROUND_WEIGHT,
        "fewestToLearn": likeness.FEWEST_TO_LEARN,
        "kernelWidth": likeness.KERNEL_WIDTH,
        "ridge": likeness.RIDGE,
    }


def _neighbours(features: Array, objects: Array) -> list[list[int]]:
    """For each row that is shown, the nearest such row of each of the nearest other objects."""
    found = Neighbours(features.clip(-LARGEST_OFFSET, LARGEST_OFFSET)).of_other_objects(objects, _NEIGHBOURS)
    return [[place for place in places if place >= 0] for places in found.tolist()]
