"""Objects through time."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import Array, sample_rows
from dracula.core.errors import InputError
from dracula.data.rows import cell_text
from dracula.embed.evolution.embedding import evolution_of
from dracula.io.source import Spectra
from dracula.model import Model, applied_lines, place
from dracula.plots.drawing import sequences
from dracula.plots.drawing.style import MOST_NAMED, by_cluster
from dracula.plots.flux import features_in
from dracula.plots.frames import matrix_frame
from dracula.prepare.composites import Stack
from dracula.prepare.new_spectra import Described, NewSpectra
from dracula.prepare.spectrum_set import SpectrumSet

_MOST_OBSERVED = 9  # Spectra of one object that are drawn.
_MOST_OBJECTS = 5000  # In the means of the clusters.


def telling_phases(model: Model, count: int = 6) -> list[float]:
    """Round numbers of days that span the model's."""
    from matplotlib.ticker import MaxNLocator

    low, high = evolution_of(model.require_reduction()).limits
    return [day for day in np.asarray(MaxNLocator(count).tick_values(low, high)).tolist() if low <= day <= high]


def cluster_evolution(model: Model) -> Figure:
    """Each cluster's mean spectrum at several phases.

    Args:
        model: A model whose reducer is Evolution.
    """
    evolution, layout, grouping = evolution_of(model.require_reduction()), model.model_input.layout, model.clusters
    picked = grouping.census.counted[sample_rows(len(grouping.census.counted), _MOST_OBJECTS)]
    phases = telling_phases(model)
    clusters = [one for one in by_cluster(grouping.labels[picked]) if one.is_group][:MOST_NAMED]
    features, means = grouping.sample.member_features[picked], []
    for phase in phases:
        flux = layout.as_flux(evolution.at_phases(features, np.full(len(picked), phase)))
        stack = Stack(flux, np.zeros_like(flux), np.ones(len(flux)), bool(layout.transform or layout.is_positive))
        means.append([stack.composite(one.members).flux for one in clusters])
    return sequences.clusters_through_time(matrix_frame(layout, flux.shape[1]), phases, clusters, means)


def new_object(model: Model, spectra: Spectra | SpectrumSet | None = None, **known: Any) -> Figure:
    """One new object's spectra under the model's, among those that it predicts for other phases.

    Args:
        model: A model whose reducer is Evolution.
        spectra: As in `Model.apply`, all with one name.
        **known: As in `Model.apply`.
    """
    evolution_of(model.require_reduction())
    placed = place(model, NewSpectra.of(spectra, model.model_input, Described(**known)), n_kept=1)
    if len(placed.rows) != 1:
        raise InputError(f"the spectra are of {len(placed.rows):,} objects; give those of one, with its name")
    return placed_object(model, applied_lines(model, placed)[0], *placed.strangest[0])


def placed_object(model: Model, line: Any, matrix: Array, phases: Array) -> Figure:
    """`new_object`, from its line of applied.csv, and its spectra with their phases."""
    evolution, layout, own = evolution_of(model.require_reduction()), model.model_input.layout, np.argsort(phases)
    cells = {name: cell_text(line[name]) for name in line.colnames}
    shown = own[np.unique(np.linspace(0, len(own) - 1, _MOST_OBSERVED).round().astype(int))]
    gap = 0.06 * np.ptp(evolution.limits)
    others = [day for day in telling_phases(model) if np.abs(phases[shown] - day).min() > gap]
    days = np.r_[phases[shown], others]
    rebuilt = evolution.at_phases(features_in(line).repeat(len(days), axis=0), days)
    observed, fitted = layout.with_models(matrix[shown], rebuilt[: len(shown)])
    predicted = layout.as_flux(rebuilt)[len(shown) :]
    facts = [cells["name"][-60:]]
    if "flag" in cells:
        chance = f" (probability {float(cells['cluster_probability']):.2f})" if cells["cluster_probability"] else ""
        facts.append(cells["flag"] or f"cluster {cells['cluster']}{chance}")
    if cells["t_max"] and cells["t_max_error"]:
        facts.append(f"maximum fitted at MJD {float(cells['t_max']):.1f} ± {float(cells['t_max_error']):.1f}")
    note = f"{len(shown)} of its {len(own)} spectra are drawn." if len(shown) < len(own) else ""
    frame = matrix_frame(layout, observed.shape[1])
    return sequences.one_object(frame, ", ".join(facts), days, observed, np.r_[fitted, predicted], note=note)
