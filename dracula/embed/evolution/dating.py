"""The date of maximum of an object whose spectra have dates but no phases."""

import numpy as np

from dracula.core.arrays import Array
from dracula.embed.evolution import codes
from dracula.embed.evolution.baseline import clock
from dracula.embed.evolution.codes import Epochs
from dracula.embed.evolution.reducer import EvolutionModel
from dracula.embed.evolution.series import SpectralSeries

MOST_DATE_ERROR = 5.0
"""Days. A date with a larger error means little."""

# Trial dates across the model's phases, tried with a few networks; and those around the best, tried with all.
_COARSE_STEPS = 28
_COARSE_NETWORKS = 2
_FINE_STEPS = 7
_ROWS_AT_ONCE = 1000
_TEMPERATURE = 3.5
"""An object's spectra share the model's faults, so differences in cost mean this much less than they seem to."""
_LEAST_ERROR = 0.7
"""Days: about how well the training objects' own dates are known."""
_ERROR_OF_PACE = 0.15
"""Objects age at different rates, so a maximum is less sure by this share of its distance from the nearest spectrum."""


def fit_maximum(model: EvolutionModel, series: SpectralSeries) -> tuple[float, float]:
    """When one object was at phase 0, and the 1σ of that. The `series.phases` are rest-frame days from any origin.

    The date always leaves at least one spectrum within the model's phases.
    """
    (low, high), days = model.limits, series.phases
    step = (high - low) / _COARSE_STEPS
    dates = step * np.unique(np.floor((days[:, None] - np.linspace(low + step, high, 2 * _COARSE_STEPS)) / step) + 1)
    coarse = _costs(model, model.networks[:_COARSE_NETWORKS], series, dates)
    near = dates[coarse.argmin()] + step * np.linspace(-1.5, 1.5, _FINE_STEPS)
    finer = np.linspace(near[0], near[-1], 121)
    curve = np.polynomial.Polynomial.fit(near, _costs(model, model.networks, series, near), 4)(finer)
    date = np.average(finer, weights=np.exp(curve.min() - curve))
    nearest_day = days[np.maximum(low - (days - date), days - date - high).argmin()]
    date = np.clip(date, nearest_day - high, nearest_day - low)
    # Other dates that fit nearly as well widen the error.
    far = (dates < near[0]) | (dates > near[-1])
    chances = np.exp(-np.r_[curve - curve.min(), coarse[far] - coarse.min()] / _TEMPERATURE)
    chances[len(finer) :] *= step / (finer[1] - finer[0])
    spread = np.sqrt(np.average((np.r_[finer, dates[far]] - date) ** 2, weights=chances))
    floor = _LEAST_ERROR + _ERROR_OF_PACE * np.abs(days - date).min()
    return float(date), float(model.date_error_factor * np.hypot(spread, floor))


def _costs(model: EvolutionModel, networks: list[codes.Layers], series: SpectralSeries, dates: Array) -> Array:
    """How badly each date of maximum fits. Each is tried as an object of its own.

    A spectrum beyond the model's phases is compared with the nearest that it knows. So a date gains nothing by putting
    spectra out of the model's reach.
    """
    costs, worth, count = [], codes.worth(series), len(series.phases)
    for some in np.array_split(dates, min(-(-len(dates) * count // _ROWS_AT_ONCE), len(dates))):
        trials, rows = np.divmod(np.arange(len(some) * count), count)
        phases, tried = series.phases[rows] - some[trials], series[rows]
        evidence = model.baseline.evidence(tried.matrix, tried.errors, phases)
        epochs = Epochs(evidence, clock(phases, model.limits), trials, worth[rows])
        costs.append(np.mean([codes.fit_codes(layers, epochs).cost for layers in networks], axis=0))
    return np.concatenate(costs)
