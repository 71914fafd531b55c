"""A self-organising map of a model's masked features."""

from typing import Any

from dracula.cluster.grouping import Grouping, Sample
from dracula.cluster.methods.base import nearest_centre
from dracula.cluster.methods.extremes import isolated
from dracula.cluster.som.map import USUAL_SEED, Map, SomParameters
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.feedback import QUIET, Feedback
from dracula.core.parameters import checked
from dracula.model import Model


def map_features(model: Model, *, set_aside_extremes: bool = True, **settings: Any) -> Map:
    """Train a self-organising map on the features of the spectra in a model's mask, as DRAC_SOM_RUN does.

    Args:
        model: A model with features.
        set_aside_extremes: Keep rows that lie far from all others from shaping the map. They still get a cell.
        **settings: The SOM_ keys without the prefix.
    """
    return map_sample(model.clusters.sample, checked(SomParameters, settings), USUAL_SEED, set_aside_extremes)


def map_sample(sample: Sample, settings: SomParameters, seed: int, set_aside: bool, feedback: Feedback = QUIET) -> Map:
    """`map_features`, for rows that need not have been clustered. The settings' own seed wins."""
    from dracula.cluster.som.training import train_map

    census = sample.census.without(_kept_off_the_map(sample, set_aside))
    n_counted = len(census.unweighted_rows())
    if (updates := settings.updates(n_counted)) < n_counted:
        feedback.warn(
            f"Niter = {updates} reaches only that many of the {n_counted:,} rows. Raise it, or leave it unset."
        )
    with feedback.progress("Training the map") as progress:
        seed = seed if settings.random_seed is None else settings.random_seed
        return train_map(sample.member_features, settings, seed, progress, census)


def by_cell(sample: Sample, found: Map, set_aside: bool) -> Model:
    """A model whose clusters are a map's cells, to draw it."""
    nx, ny, n_features = found.weights.shape
    if found.cells.shape[1] != 2 or (found.cells < 0).any() or (found.cells >= (nx, ny)).any():
        raise InputError(f"each line must be the x and y of a cell of the {nx} × {ny} map, from 0")
    prototypes, aside = found.weights.reshape(-1, n_features), _kept_off_the_map(sample, set_aside)
    return Model(grouping=Grouping(sample, found.cells @ (ny, 1), prototypes, aside, nearest_centre(prototypes)))


def _kept_off_the_map(sample: Sample, set_aside: bool) -> Array:
    """Which masked rows must not shape the map."""
    aside: Array = sample.extreme[sample.members]
    return aside | isolated(sample.member_features, sample.census.without(aside))[1] if set_aside else aside
