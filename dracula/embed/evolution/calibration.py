"""Evolution's errors, from objects that were left out of a fit.

A model of a few dozen objects rebuilds its own almost perfectly, so they say nothing of how it does on others.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dracula.core.arrays import Array
from dracula.data.objects import in_groups
from dracula.embed.evolution.dating import MOST_DATE_ERROR, fit_maximum
from dracula.embed.evolution.reducer import EvolutionModel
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
