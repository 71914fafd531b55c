"""A model's features."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from dracula.cluster.grouping import Grouping, require_same_rows
from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback
from dracula.data.rows import known_labels, numbers
from dracula.data.selection import rows_of_objects
from dracula.embed.isomap import isomap_view
from dracula.model import Model
from dracula.plots.drawing import features as draw
from dracula.plots.drawing import hierarchy
from dracula.plots.drawing.style import COLOURS, GREY, PlotGroup, by_cluster, by_label
from dracula.plots.frames import flux_frame
from dracula.prepare.spectrum_set import SpectrumSet

MOST_FEATURES = 8
_MOST_CHOSEN = 16
_DRAWN_POINTS = 10_000


def corner(
    model: Model, features: Sequence[int] | None = None, *, colours: bool = True, **layout: bool | float | None
) -> Figure:
    """Each pair of features of the masked spectra, by cluster and by known label.

    Args:
        model: A model with clusters.
        features: Those to draw, counted from 1. Unset: the first eight.
        colours: False draws every point black.
        **layout: `diagonal`, `labels` and `shared_axes` (all True), and `horizontal_space` and `vertical_space`.
    """
    grouping, chosen = model.clusters, _feature_numbers(model, features)
    picked, note = _shown(grouping)
    values = grouping.sample.member_features[picked][:, np.array(chosen) - 1]
    return draw.corner(values, chosen, _panels(grouping, picked, colours), draw.CornerLayout(**layout), note)  # type: ignore[arg-type]


def mask(
    model: Model, features: Sequence[int] | None = None, *, colours: bool = True, **layout: bool | float | None
) -> Figure:
    """The masked spectra among all, in each pair of features.

    Args:
        model: A model with clusters.
        features: As in `corner`.
        colours: As in `corner`.
        **layout: As in `corner`.
    """
    chosen, usual = _feature_numbers(model, features), np.flatnonzero(~model.clusters.all_set_aside())
    rows = usual[sample_rows(len(usual), _DRAWN_POINTS)]
    series = [
        PlotGroup("In the mask", model.mask[rows], COLOURS[5] if colours else "black"),
        PlotGroup(f"The other {model.clusters.sample.noun}", ~model.mask[rows], GREY, ".", is_group=False),
    ]
    values, note = model.features[rows][:, np.array(chosen) - 1], _sample_note(len(rows), len(usual), len(model.mask))
    panels = {f"The masked {model.clusters.sample.noun} among all": series}
    return draw.corner(values, chosen, panels, draw.CornerLayout(**layout), note)  # type: ignore[arg-type]


class FlatFeatures(InputError):
    """The features do not span two dimensions."""


def isomap(
    model: Model,
    spectra: SpectrumSet | None = None,
    highlight: Sequence[str] = (),
    *,
    colours: bool = True,
    feedback: Feedback = QUIET,
) -> Figure:
    """The masked spectra's features, unrolled into two dimensions.

    Args:
        model: A model with clusters.
        spectra: Its training spectra, to draw the highlighted objects' own.
        highlight: The names of objects to mark.
        colours: As in `corner`.
        feedback: Where a name that cannot be marked is reported. By default, as a warning.
    """
    grouping = model.clusters
    marked = _highlighted(grouping, highlight, feedback)
    picked, note = _shown(grouping, [row for rows in marked.values() for row in rows])
    try:
        points, n_neighbors = isomap_view(grouping.sample.member_features[picked])
    except InputError:
        raise FlatFeatures("There is no Isomap view: the features do not span two dimensions.") from None
    highlights, axis = (
        [draw.Highlight(name, points[np.searchsorted(picked, rows)], None) for name, rows in marked.items()],
        None,
    )
    if spectra is not None and marked:
        spectra = model.embedding().drawn(spectra)
        require_same_rows(grouping.sample.rows, spectra.rows)
        flux = spectra.flux_of(grouping.sample.members[[rows[0] for rows in marked.values()]])
        for one, own in zip(highlights, flux, strict=True):
            one.flux = own
        frame = flux_frame(spectra, flux.shape[1])
        axis = frame.x, frame.x_label
    note = f"Isomap with {n_neighbors} neighbours. {note}"
    return draw.isomap_panels(points, _panels(grouping, picked, colours), highlights, axis, note)


def dendrogram(model: Model) -> Figure:
    """The last merges of AgglomerativeClustering.

    Args:
        model: A model whose clusters that method has just made. A model file does not keep the merges.
    """
    if (fit := model.clusters.fit) is None or fit.tree is None:
        raise InputError("there are no merges to draw; use model.recluster('AgglomerativeClustering')")
    return hierarchy.dendrogram(fit.tree, model.labels[fit.fitted_rows])


def sample_note(model: Model) -> str:
    """What the corner plot leaves out."""
    return _shown(model.clusters)[1]


def _shown(grouping: Grouping, wanted: Sequence[int] = ()) -> tuple[Array, str]:
    # One extreme row would squeeze all the others into a dot.
    usual = np.flatnonzero(~grouping.set_aside)
    picked = np.union1d(usual[sample_rows(len(usual), _DRAWN_POINTS)], wanted).astype(int)
    return picked, _sample_note(len(picked), len(usual), len(grouping.labels))


def _sample_note(drawn: int, usual: int, total: int) -> str:
    sample = f"A sample of {drawn:,} of the {total:,} rows is drawn." if drawn < usual else ""
    return f"{sample} Set aside as extreme, and not drawn: {total - usual:,}.".strip() if usual < total else sample


def _panels(grouping: Grouping, picked: Array, colours: bool) -> dict[str, list[PlotGroup]]:
    if not colours:
        return {"": [PlotGroup(grouping.sample.noun.capitalize(), np.ones(len(picked), bool), "black")]}
    known = by_label(known_labels(grouping.sample.member_rows[picked]))
    return {"Clusters": by_cluster(grouping.labels[picked])} | ({"Known labels": known} if known else {})


def _feature_numbers(model: Model, chosen: Sequence[int] | None) -> list[int]:
    count = model.features.shape[1]
    if chosen is None:
        return list(range(1, min(count, MOST_FEATURES) + 1))
    if not 0 < len(chosen) <= _MOST_CHOSEN or not all(1 <= number <= count for number in chosen):
        raise InputError(f"cannot draw features {list(chosen)}; give up to {_MOST_CHOSEN} numbers from 1 to {count}")
    return list(dict.fromkeys(chosen))


def _highlighted(grouping: Grouping, names: Sequence[str], feedback: Feedback) -> dict[str, Array]:
    """Each named object's places among the masked rows, the one nearest maximum light first."""
    sample, marked = grouping.sample, {}
    distance = np.abs(numbers(sample.member_rows, "phase"))
    for name, everywhere in rows_of_objects(sample.rows, [names] if isinstance(names, str) else list(names)).items():
        if len(rows := np.flatnonzero(np.isin(sample.members, everywhere) & ~grouping.set_aside)):
            marked[name] = rows[np.argsort(distance[rows], kind="stable")]
        else:
            feedback.warn(f"{name} has no spectrum in the mask, or none that is not set aside; it is not marked.")
    return marked
