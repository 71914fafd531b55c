"""Objects through time."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dracula.core.arrays import sample_rows, take
from dracula.core.errors import InputError
from dracula.data.rows import cell_text, numbers
from dracula.embed.evolution.new_objects import NewObjects, place_objects
from dracula.model import Model
from dracula.plots.drawing import sequences
from dracula.plots.drawing.spectra import mean_and_spread
from dracula.plots.drawing.style import MOST_NAMED, by_cluster
from dracula.plots.frames import matrix_frame
from dracula.prepare.sources import Sources
from dracula.prepare.spectrum_set import SpectrumSet

_MOST_OBSERVED, _MOST_OBJECTS = 9, 5000


def telling_phases(model: Model, count: int = 6) -> list[float]:
    """Round numbers of days that span the model's."""
    from matplotlib.ticker import MaxNLocator

    low, high = model.require_reduction().evolving.model.limits
    return [day for day in np.asarray(MaxNLocator(count).tick_values(low, high)).tolist() if low <= day <= high]


def cluster_evolution(model: Model) -> Figure:
    """Each cluster's mean spectrum at several phases.

    Args:
        model: A model whose reducer is Evolution.
    """
    evolving, grouping = model.require_reduction().evolving, model.clusters
    picked, phases = (
        grouping.census.counted[sample_rows(len(grouping.census.counted), _MOST_OBJECTS)],
        telling_phases(model),
    )
    clusters = [one for one in by_cluster(grouping.labels[picked]) if one.is_group][:MOST_NAMED]
    features, means = grouping.sample.member_features[picked], []
    for phase in phases:
        flux = evolving.layout.as_flux(evolving.model.at_phases(features, np.full(len(picked), phase)))
        means.append([mean_and_spread(flux, np.ones(len(flux)), one.members)[0] for one in clusters])
    return sequences.clusters_through_time(matrix_frame(evolving.layout, flux.shape[1]), phases, clusters, means)


def new_object(model: Model, spectra: Sources | SpectrumSet | None = None, **known: Any) -> Figure:
    """One new object's spectra under the model's, among those that it foretells for other phases.

    Args:
        model: A model whose reducer is Evolution.
        spectra: As in `Model.apply`, all with one name.
        **known: As in `Model.apply`.
    """
    found = place_objects(
        model.require_reduction(), model.grouping, model.outlier_scale, model.prepare(spectra, **known)
    )
    if len(found.table) != 1:
        raise InputError(f"the spectra are of {len(found.table):,} objects; give those of one, with its name")
    return placed_object(model, found, 0)


def placed_object(model: Model, found: NewObjects, line: int) -> Figure:
    evolving, own = model.require_reduction().evolving, np.flatnonzero(found.objects == line)
    phases, cells = (
        numbers(found.spectra.rows, "phase"),
        {name: cell_text(found.table[name][line]) for name in found.table.colnames},
    )
    own = own[np.argsort(phases[own])]
    shown = own[np.unique(np.linspace(0, len(own) - 1, _MOST_OBSERVED).round().astype(int))]
    gap = 0.06 * np.ptp(evolving.model.limits)
    others = [day for day in telling_phases(model) if np.abs(phases[shown] - day).min() > gap]
    days = np.r_[phases[shown], others]
    rebuilt = evolving.model.at_phases(found.features[[line] * len(days)], days)
    observed, fitted = evolving.layout.with_models(take(found.spectra.matrix, shown), rebuilt[: len(shown)])
    foretold = evolving.layout.as_flux(rebuilt)[len(shown) :]
    facts = [cells["name"][-60:]]
    if "flag" in cells:
        chance = f" (probability {float(cells['cluster_probability']):.2f})" if cells["cluster_probability"] else ""
        facts.append(cells["flag"] or f"cluster {cells['cluster']}{chance}")
    if cells["t_max"] and cells["t_max_error"]:
        facts.append(f"maximum fitted at MJD {float(cells['t_max']):.1f} ± {float(cells['t_max_error']):.1f}")
    note = f"{len(shown)} of its {len(own)} spectra are drawn." if len(shown) < len(own) else ""
    frame = matrix_frame(evolving.layout, observed.shape[1])
    return sequences.one_object(frame, ", ".join(facts), days, observed, np.r_[fitted, foretold], note)
