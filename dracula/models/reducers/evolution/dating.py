"""The date of maximum of an object whose spectra have dates but no phases."""

import numpy as np

from dracula.core.arrays import Array
from dracula.models.reducers.evolution import codes
from dracula.models.reducers.evolution.baseline import clock
from dracula.models.reducers.evolution.codes import Epochs
from dracula.models.reducers.evolution.reducer import EvolutionModel

_COARSE_STEPS, _FINE_STEPS, _COARSE_NETWORKS = 28, 7, 2
_ROWS_AT_ONCE = 1000
# A spectrum outside the model's phases costs as much as one that is fitted this many times worse than usual.
_OUTSIDE = 6.0
# Chosen so that 68% of held-out training objects lie within 1σ of their catalogued dates.
_TEMPERATURE, _LEAST_ERROR = 3.5, 0.4


def fit_maximum(model: EvolutionModel, rows: Array, errors: Array | None, days: Array) -> tuple[float, float]:
    """When one object was at phase 0, and the 1σ of that, on the scale of its spectra's rest-frame `days`."""
    low, high = model.limits
    step = (high - low) / _COARSE_STEPS
    # Every date that leaves some spectrum inside the model's phases.
    dates = step * np.unique(np.floor((days[:, None] - np.linspace(low + step, high, 2 * _COARSE_STEPS)) / step) + 1)
    coarse = _costs(model, model.networks[:_COARSE_NETWORKS], rows, errors, days, dates)
    near = dates[coarse.argmin()] + step * np.linspace(-1.5, 1.5, _FINE_STEPS)
    finer = np.linspace(near[0], near[-1], 121)
    curve = np.polynomial.Polynomial.fit(near, _costs(model, model.networks, rows, errors, days, near), 4)(finer)
    date = np.average(finer, weights=np.exp(curve.min() - curve))
    # Other dates that fit nearly as well widen the error.
    far = (dates < near[0]) | (dates > near[-1])
    chances = np.exp(-np.r_[curve - curve.min(), coarse[far] - coarse.min()] / _TEMPERATURE)
    chances[len(finer) :] *= step / (finer[1] - finer[0])
    spread = np.sqrt(np.average((np.r_[finer, dates[far]] - date) ** 2, weights=chances))
    return float(date), float(np.hypot(spread, _LEAST_ERROR))


def _costs(
    model: EvolutionModel, networks: list[codes.Layers], rows: Array, errors: Array | None, days: Array, dates: Array
) -> Array:
    """How badly each date of maximum fits. Each is tried as an object of its own."""
    costs, share = [], codes.worth(np.zeros(len(days), int))
    for some in np.array_split(dates, min(-(-len(dates) * len(days) // _ROWS_AT_ONCE), len(dates))):
        phases = days - some[:, None]
        beyond = np.maximum(model.limits[0] - phases, phases - model.limits[1]) / np.ptp(model.limits)
        # Spectra fade out over a few days, so that the cost has no steps.
        inside = np.clip(1 - 12 * beyond, 0, 1)
        trials, places = np.nonzero((inside > 0) | (beyond == beyond.min(axis=1, keepdims=True)))
        evidence = model.baseline.evidence(
            rows[places], None if errors is None else errors[places], phases[trials, places]
        )
        epochs = Epochs(evidence, clock(phases[trials, places], model.limits), trials, (share * inside)[trials, places])
        outside = (share * (1 - inside)).sum(axis=1) * codes.cost_of(np, _OUTSIDE * model.usual_misfit, 1)
        costs.append(outside + np.mean([codes.fit_codes(layers, epochs).cost for layers in networks], axis=0))
    return np.concatenate(costs)
