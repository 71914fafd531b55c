"""Fit Evolution to a series of spectra, and calibrate it on fits that leave some objects out.

A model of a few dozen objects rebuilds its own almost perfectly, so they say nothing of how it does on others.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dracula.core.arrays import Array, Progress, part_of
from dracula.core.errors import InputError
from dracula.data.objects import in_groups
from dracula.embed.base import Context
from dracula.embed.evolution import codes
from dracula.embed.evolution.baseline import Baseline, clock
from dracula.embed.evolution.codes import Epochs, Layers
from dracula.embed.evolution.dating import MOST_DATE_ERROR, fit_maximum
from dracula.embed.evolution.decoder import Decoder
from dracula.embed.evolution.reducer import EvolutionModel, EvolutionParameters
from dracula.embed.evolution.series import SpectralSeries
from dracula.nn.calibration import error_factor

_HALVINGS = 3
"""How many random halves of each object's spectra are placed."""
_MOST_DATED_SPECTRA = 4
"""Of one object. The time that a date takes grows with them."""
_PRIOR_WEIGHT = 100
"""The number of halves at which a feature's own error factor counts as much as that of all features."""
_GAIN_OF_THE_WHOLE = 0.94
"""The final model has more objects and networks than a fold's, and misses others by about this share as much."""
_WITHIN_THREE_SIGMA = 0.97
"""The misses of dates have longer tails than a Gaussian, so errors are widened until this share is within 3σ."""


_FEWEST_OBJECTS = 10
# What fits in memory.
_MOST_ROWS = 20_000
_MOST_VALUES = 30_000_000
# A network's code has this many numbers, or this many more than there are features.
_LEAST_CODE = 10
_SPARE_CODE = 4
# A fit without a fifth of the objects is nearly as good as one with all.
_FOLDS = 5
# With this many held-out objects, the error factors are good to about a tenth, and no more folds are fitted.
_ENOUGH_HELD_OUT = 60
_NETWORKS_IN_A_FOLD = 4


@dataclass
class HeldOut:
    """How one fit does on the objects that it has not seen."""

    feature_misses: Array
    """(halves, features) How far the features from half of an object's spectra lie from those from all, in σ."""
    date_misses: Array
    """(objects, 2) The miss of each fitted date of maximum and its error, in days."""
    misfits: Array
    """(spectra,)"""

    @classmethod
    def measure(cls, model: EvolutionModel, series: SpectralSeries, seed: int) -> Self:
        """Of a `series` that `model` has not seen."""
        rng, groups, whole = np.random.default_rng(seed), in_groups(series.objects), model.place(series)
        misses = [np.empty((0, whole.features.shape[1]))]
        several = np.bincount(series.objects) > 1
        for _ in range(_HALVINGS if several.any() else 0):
            halves = model.place(series[np.concatenate([rng.permutation(own)[: len(own) // 2] for own in groups])])
            misses.append(
                (halves.features - whole.features[several]) / np.sqrt(np.einsum("okk->ok", halves.covariance))
            )
        dates = [fit_maximum(model, series[rng.permutation(own)[:_MOST_DATED_SPECTRA]]) for own in groups]
        return cls(np.abs(np.concatenate(misses)), np.abs(dates), whole.misfit)


def calibrated(model: EvolutionModel, folds: list[HeldOut]) -> EvolutionModel:
    """The model of all objects, with what its folds found."""

    def pooled(name: str) -> Array:
        return np.concatenate([getattr(fold, name) for fold in folds])

    misses, (date_misses, date_errors) = pooled("feature_misses"), pooled("date_misses").T
    own_share = len(misses) / (_PRIOR_WEIGHT + len(misses))
    own_factors, common_factor = error_factor(misses), error_factor(misses.ravel())
    is_dated = date_errors <= MOST_DATE_ERROR
    return replace(
        model,
        error_factors=_GAIN_OF_THE_WHOLE * (own_share * own_factors + (1 - own_share) * common_factor),
        usual_misfit=float(np.median(pooled("misfits"))) or 1.0,
        date_error_factor=_date_error_factor((date_misses / date_errors)[is_dated]),
    )


def _date_error_factor(misses: Array) -> float:
    """What the errors of dates must be multiplied by, given the sizes of some misses in units of them. At least 1."""
    if not len(misses):
        return 1.0
    usual, far = error_factor(misses), np.quantile(misses, _WITHIN_THREE_SIGMA)
    # A few objects with wrong dates in the catalogue must not widen every other's error by much.
    return max(float(np.clip(far / 3, usual, 1.5 * usual)), 1.0)


def fit_evolution(series: SpectralSeries, settings: EvolutionParameters, context: Context) -> EvolutionModel:
    """Learn from spectra that all have a phase within `settings.phases`."""
    seed = context.seed if settings.seed is None else settings.seed
    margin = 0.04 * (settings.phases[1] - settings.phases[0])
    limits = np.clip([series.phases.min() - margin, series.phases.max() + margin], *settings.phases).round(6)
    series = _training_series(series, settings, seed, context)
    steps = settings.steps or _usual_steps(len(series.phases))
    whole = settings.model_copy(update={"seed": seed, "steps": steps})
    brief = whole.model_copy(update={"n_networks": min(settings.n_networks, _NETWORKS_IN_A_FOLD)})

    model = _fit(series, np.arange(len(series.phases)), limits, whole, part_of(context.progress, 0, 0.7))
    folds, held_out = _folds(series.objects, settings.n_components, seed), []
    for number, objects in enumerate(folds):
        is_held = np.isin(series.objects, objects)
        progress = part_of(context.progress, 0.7 + 0.3 * number / len(folds), 0.7 + 0.3 * (number + 1) / len(folds))
        without = _fit(series, np.flatnonzero(~is_held), limits, brief, progress)
        held_out.append(HeldOut.measure(without, series[np.flatnonzero(is_held)], seed))
    return calibrated(model, held_out)


def _usual_steps(n_spectra: int) -> int:
    """Chosen by forecasts of held-out training objects: with more steps, a small sample is learnt by heart."""
    return int(max(np.clip(round(0.7 * n_spectra, -2), 100, 1500), 50 * n_spectra // 128))


def _folds(objects: Array, n_features: int, seed: int) -> list[Array]:
    """The objects to hold out in each fit, in ascending order. Every fit keeps more objects than there are features."""
    counts = np.bincount(objects)
    # Dealt out so that each fold has its share of the objects with several spectra.
    order = np.lexsort((np.random.default_rng([seed, 1]).random(len(counts)), counts == 1))
    largest = max(len(counts) - n_features - 1, 1)
    n_folds = max(_FOLDS, -(-len(counts) // largest))
    folds = [order[start::n_folds][: 2 * _ENOUGH_HELD_OUT] for start in range(n_folds)]
    tested = np.cumsum([(counts[fold] > 1).sum() for fold in folds])
    return [np.sort(fold) for fold in folds[: min(int(tested.searchsorted(_ENOUGH_HELD_OUT)) + 1, 2 * _FOLDS)]]


def _fit(
    series: SpectralSeries, rows: Array, limits: Array, settings: EvolutionParameters, progress: Progress
) -> EvolutionModel:
    """A model of some `rows`, not yet calibrated."""
    from dracula.embed.evolution.training import train_networks

    assert settings.steps is not None and settings.seed is not None
    seen = series[rows]
    baseline = Baseline.fit(seen.matrix, seen.errors, seen.phases, limits)
    networks = train_networks(
        Epochs.of(baseline, series),
        rows,
        size=max(_LEAST_CODE, settings.n_components + _SPARE_CODE),
        count=settings.n_networks,
        steps=settings.steps,
        seed=settings.seed,
        progress=progress,
    )
    trajectories = np.concatenate(
        [_mean_trajectories(Epochs.of(baseline, seen[part]), networks) for part in seen.batches()]
    )
    decoder = Decoder.fit(trajectories, settings.n_components, float(clock(np.zeros(1), limits)[0]))
    return EvolutionModel(baseline, networks, decoder, np.ones(settings.n_components), 1.0)


def _mean_trajectories(epochs: Epochs, networks: list[Layers]) -> Array:
    trajectories = [codes.trajectory(layers, codes.fit_codes(layers, epochs).codes)[0] for layers in networks]
    return np.asarray(np.mean(trajectories, axis=0, dtype=float))


def _training_series(
    series: SpectralSeries, settings: EvolutionParameters, seed: int, context: Context
) -> SpectralSeries:
    """In memory and in order of object, without copies, and with as many objects as there is room for."""
    originals = series.originals()
    counts = np.bincount(series.objects[originals])
    several = sum(len(set(series.phases[rows[originals[rows]]].round(1))) > 1 for rows in in_groups(series.objects))
    if several < (needed := max(_FEWEST_OBJECTS, settings.n_components + 1)):
        raise InputError(
            f"Evolution needs {needed} objects with two or more epochs from {settings.phases[0]:g} to "
            f"{settings.phases[1]:g} days, and has {several}; add spectra, or use another reducer"
        )
    # Objects with one spectrum say nothing of change, so they are the first to go.
    order = np.lexsort((np.random.default_rng(seed).random(len(counts)), counts == 1))
    room = min(_MOST_ROWS, _MOST_VALUES // series.matrix.shape[1])
    chosen = order[: max(int(np.cumsum(counts[order]).searchsorted(room, "right")), needed)]
    if len(chosen) < len(counts):
        context.say(f"Evolution trains on {len(chosen):,} objects drawn from the {len(counts):,}.")
    rows = np.flatnonzero(np.isin(series.objects, chosen) & originals)
    return series[rows[np.argsort(series.objects[rows], kind="stable")]]
