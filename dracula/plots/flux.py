"""Spectra: by cluster, as eigenspectra, and beside what a model makes of them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.analysis.type_supernova import typing_results
from dracula.core.arrays import Array, take
from dracula.core.errors import InputError
from dracula.core.neighbours import nearest
from dracula.data.rows import cell_text, known_labels
from dracula.embed.pca import PcaModel
from dracula.embed.registry import embedding_kind
from dracula.io.source import Spectra
from dracula.model import Model
from dracula.plots.drawing import spectra as draw
from dracula.plots.drawing.hierarchy import splitting
from dracula.plots.drawing.style import by_cluster, by_label
from dracula.plots.drawing.typed import report
from dracula.plots.frames import flux_frame, matrix_frame
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.search.verdicts import FLAG_PERCENTILE


def mean_spectra(model: Model, spectra: SpectrumSet) -> Figure:
    """Each cluster's mean spectrum, under those of the known labels.

    Args:
        model: A model with clusters.
        spectra: Its training spectra. With Evolution, `model.at_phase(days)` chooses another phase than maximum light.
    """
    grouping, spectra = model.clusters, model.embedding().drawn(spectra)
    drawn = grouping.drawn(spectra)
    frame, note = flux_frame(spectra, drawn.flux.shape[1]), drawn.note
    if grouping.labels.max() < 0:
        note += " Every row is noise, so there is no cluster to draw."
    clusters = by_cluster(grouping.labels[drawn.picked])
    known = by_label(known_labels(grouping.sample.member_rows[drawn.picked]))
    return draw.cluster_spectra(frame, drawn.stack, clusters, known, note=f"{note} {frame.lines_note}".strip())


def every_spectrum(model: Model, spectra: SpectrumSet) -> Iterator[Figure]:
    """A figure for each cluster, with all of its spectra under their mean.

    Args:
        model: A model with clusters.
        spectra: Its training spectra.
    """
    drawn = model.clusters.drawn(spectra := model.embedding().drawn(spectra))
    frame, clusters = flux_frame(spectra, drawn.flux.shape[1]), by_cluster(model.labels[drawn.picked])
    return (draw.every_spectrum(frame, drawn.stack, one, drawn.note) for one in clusters if one.is_group)


def hierarchy(models: Sequence[Model], spectra: SpectrumSet | None = None, title: str = "") -> Figure:
    """Which groups split as the number of clusters grows.

    Args:
        models: Clusterings of the same spectra, the fewest clusters first, as from `Model.recluster`.
        spectra: The training spectra, to draw each cluster's mean.
        title: Put under the figure.
    """
    first, labelings = models[0].clusters, [model.labels for model in models]
    if any(not np.array_equal(model.mask, first.sample.mask) for model in models):
        raise InputError("the models cluster different spectra; give them one mask")
    if first.labels.max() > 0:
        labelings.insert(0, np.zeros_like(first.labels))
    if spectra is None:
        return splitting(None, None, labelings, [], note=title)
    drawn = first.drawn(spectra := models[0].embedding().drawn(spectra))
    frame = flux_frame(spectra, drawn.flux.shape[1])
    known = by_label(known_labels(first.sample.member_rows[drawn.picked]))
    shown = [labels[drawn.picked] for labels in labelings]
    return splitting(frame.narrowed_to(drawn.flux), drawn.stack, shown, known, note=f"{title} {drawn.note}".strip())


def eigenspectra(model: Model) -> Figure:
    """The mean row and the first components, beside the variance that each explains.

    Args:
        model: A model whose reducer is pca, empca or factors.
    """
    reduction = model.require_reduction()
    if not isinstance(reducer := reduction.reducer, PcaModel):
        raise InputError(f"{reduction.method} has no eigenspectra; pca, empca and factors do")
    return draw.eigenspectra(reduction.layout.column_wavelengths, reducer.mean, reducer.components, reducer.explained)


def new_spectrum(model: Model, spectrum: SpectrumSet) -> Figure:
    """One new spectrum under its reconstruction, with what the model says of it.

    Args:
        model: A model with a reducer.
        spectrum: A set of one, such as `model.prepare(file, redshift=0.02)` gives.
    """
    if embedding_kind(model.reduction).needs_whole_input:
        raise InputError("this model places objects; use new_object")
    if len(spectrum) != 1:
        raise InputError(f"the set holds {len(spectrum):,} spectra; give one, as in spectra[0]")
    return applied_row(model, model.apply(spectrum)[0], take(spectrum.matrix, slice(1))[0])


def applied_row(model: Model, line: Any, values: Array) -> Figure:
    """`new_spectrum`, from its line of applied.csv and its row of the matrix."""
    reduction, cells = model.require_reduction(), {name: cell_text(line[name]) for name in line.colnames}
    features = features_in(line)
    others = {}
    if reduction.reducer.reconstructs:
        others["Reconstruction"] = reduction.rebuilt(features, values[None])
    elif model.training_matrix is not None:
        others["Nearest known spectrum"] = take(model.training_matrix, nearest(model.features, features, 1)[1][0])
    flux, *models = reduction.layout.with_models(values[None], *others.values())
    title = f"{PurePath(cells.get('file', '')).name[-80:]}\n{', '.join(_facts(cells))}".strip()
    frame = matrix_frame(reduction.layout, flux.shape[1])
    return draw.reconstructions(frame, [title], flux, dict(zip(others, models, strict=True)))


def features_in(line: Any) -> Array:
    """(1, features) Those in a line of applied.csv."""
    return np.array([[line[name] for name in line.colnames if re.fullmatch(r"feature_\d+", name)]], float)


def _facts(cells: dict[str, str]) -> Iterator[str]:
    if "nearest_cluster" in cells:
        yield cells["flag"] or f"cluster {cells['cluster']}"
        yield f"outlier score {cells['outlier_score']}"
        if float(cells["outlier_score"]) > FLAG_PERCENTILE and cells["outlier_wavelength"]:
            yield f"{cells['outlier_kind']} at {float(cells['outlier_wavelength']):.0f} Å"
        if cells["phase_estimate"]:
            yield f"phase {cells['phase_estimate']} ± {cells['phase_spread']} d"
    if float(cells["coverage"]) < 1:
        yield f"{float(cells['coverage']):.0%} of the range"


def typed_spectrum(spectrum: Spectra, **known: Any) -> Figure:
    """One spectrum with its type, redshift and age, as in typed/plots/.

    Args:
        spectrum: A Spectrum, or what `read_spectrum` takes.
        **known: The other arguments of `type_supernova`.
    """
    found = typing_results(spectrum, 1, **known)
    if len(found.table) > 1:
        raise InputError(f"there are {len(found.table):,} spectra; give one")
    return report(found.typed_plots[0])
