"""One network: from an object's code and a phase to coefficients; and the code that fits an object's spectra best."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dracula.core.arrays import Array
from dracula.embed.evolution.baseline import N_KNOTS, Baseline, Evidence, clock
from dracula.embed.evolution.series import SpectralSeries

Layers = list[list[Array]]
N_TIME_INPUTS = 5
TAILS = 1.5
"""Degrees of freedom of a spectrum's misfit: a spectrum that fits badly loses its say."""

# How many independent numbers a spectrum is worth. An object's spectra share the model's faults, so n of them are
# worth n to this power times as much. Both were chosen by forecasts of held-out training objects.
_WORTH = 60.0
_WORTH_POWER = 0.6
_MOST_STEPS = 25  # Of a fit of one code.
_SETTLED = 0.02  # A fit ends when its cost changes by less.


def time_inputs(times: Array) -> Array:
    """(rows, N_TIME_INPUTS), from times on the baseline's clock."""
    centred = 2 * times - 1
    waves = [np.sin(2 * centred), np.cos(2 * centred), 0.7 * np.sin(4 * centred), 0.7 * np.cos(4 * centred)]
    return np.stack([1.7 * centred, *waves], axis=1, dtype=np.float32)


def worth(series: SpectralSeries) -> Array:
    """(rows,) What each spectrum's misfit is multiplied by. A copy of a spectrum is worth nothing."""
    originals = series.originals()
    counts = np.bincount(series.objects, originals)[series.objects]
    return np.asarray(originals * _WORTH * counts ** (_WORTH_POWER - 1), np.float32)


def cost_of(xp: Any, misfit: Any, coverage: Any) -> Any:
    """A spectrum's negative log likelihood, for a `worth` of 1. `xp` is NumPy or JAX's."""
    return coverage * (TAILS + 1) / 2 * xp.log1p(xp.maximum(misfit, 0) / coverage / TAILS)


def decode(layers: Layers, codes: Array, times: Array) -> tuple[Array, Array]:
    """The coefficients (rows, coefficients), and their slopes along the code (rows, code, coefficients)."""
    values = np.hstack([codes.astype(np.float32), time_inputs(times)]) @ layers[0][0] + layers[0][1]
    slopes = layers[0][0][None, : codes.shape[1]]
    for weights, biases in layers[1:]:
        gate = 0.5 + 0.5 * np.tanh(0.5 * values)
        slopes = slopes * (gate * (1 + values * (1 - gate)))[:, None]
        slopes = (slopes.reshape(-1, len(weights)) @ weights).reshape(len(codes), -1, len(biases))
        values = (values * gate) @ weights + biases
    return values, slopes


def trajectory(layers: Layers, codes: Array) -> tuple[Array, Array]:
    """Each object's coefficients at every knot (objects, N_KNOTS × coefficients), and their slopes along its code."""
    values, slopes = decode(layers, codes.repeat(N_KNOTS, axis=0), np.tile(np.linspace(0, 1, N_KNOTS), len(codes)))
    slopes = slopes.reshape(len(codes), N_KNOTS, codes.shape[1], -1).transpose(0, 2, 1, 3)
    return values.reshape(len(codes), -1), slopes.reshape(*codes.shape, -1)


@dataclass
class Epochs:
    """Spectra in order of object, which are numbered from 0 with no gap."""

    evidence: Evidence
    times: Array
    objects: Array
    worth: Array

    @classmethod
    def of(cls, baseline: Baseline, series: SpectralSeries, slopes: Array | None = None) -> Self:
        """Of a series that is in memory. `slopes` is the change of its rows with a shift in ln λ."""
        evidence = baseline.evidence(series.matrix, series.errors, series.phases, slopes)
        return cls(evidence, clock(series.phases, baseline.limits), series.objects, worth(series))


@dataclass
class FittedCodes:
    """The code (objects, code) that fits each object's spectra best in one network, and how well it does."""

    codes: Array
    cost: Array
    curvature: Array
    """(objects, code, code) The inverse of the code's covariance."""
    shift_gradient: Array
    """What, over the curvature, is the code's change with a shift in ln λ."""
    misfit: Array
    """For each spectrum, over its coverage."""


def fit_codes(layers: Layers, epochs: Epochs) -> FittedCodes:
    """By damped Gauss-Newton steps from the average object. Each object stops when it has settled."""
    objects = epochs.objects
    count, size = objects[-1] + 1, len(layers[0][0]) - N_TIME_INPUTS
    best = FittedCodes(
        np.zeros((count, size)),
        np.full(count, np.inf),
        np.zeros((count, size, size)),
        np.zeros((count, size)),
        np.zeros(len(objects)),
    )
    trial, gradients, damping = np.zeros((count, size)), np.zeros((count, size)), np.full(count, 0.5)
    moving = np.ones(count, bool)
    for _ in range(_MOST_STEPS):
        rows, ids = np.flatnonzero(moving[objects]), np.flatnonzero(moving)
        found, gradient = _measure(layers, epochs, rows, trial)
        better = found.cost < best.cost[ids]
        moving[ids] = np.abs(best.cost[ids] - found.cost) > _SETTLED
        for name in ("codes", "cost", "curvature", "shift_gradient"):
            getattr(best, name)[ids[better]] = getattr(found, name)[better]
        improved = better[ids.searchsorted(objects[rows])]
        best.misfit[rows[improved]], gradients[ids[better]] = found.misfit[improved], gradient[better]
        damping[ids] = np.where(better, damping[ids] / 3, 4 * damping[ids] + 0.3)
        if not moving.any():
            break
        step = np.linalg.solve(best.curvature[ids], gradients[ids, :, None])[:, :, 0] / (1 + damping[ids, None])
        trial[ids] = best.codes[ids] + step.clip(-1, 1)
    return best


def _measure(layers: Layers, epochs: Epochs, rows: Array, codes: Array) -> tuple[FittedCodes, Array]:
    """How well `codes` fit the objects of some `rows`, and the way downhill."""
    evidence, objects = epochs.evidence, epochs.objects[rows]
    starts = np.flatnonzero(np.diff(objects, prepend=-1))
    values, slopes = decode(layers, codes[objects], epochs.times[rows])
    curved = np.concatenate([values[:, None], slopes], axis=1) @ evidence.curvature[rows]
    residual, coverage = evidence.pull[rows] - curved[:, 0], evidence.coverage[rows]
    misfit = np.maximum(evidence.offset[rows] - (values * (residual + evidence.pull[rows])).sum(axis=1), 0)
    weighted = slopes * (epochs.worth[rows] * (TAILS + 1) / (TAILS + misfit / coverage))[:, None, None]

    def by_object(each: Array) -> Array:
        return np.add.reduceat(each.astype(float), starts)

    own = codes[objects[starts]]
    cost = by_object(epochs.worth[rows] * cost_of(np, misfit, coverage)) + 0.5 * (own**2).sum(axis=1)
    curvature = by_object(weighted @ curved[:, 1:].transpose(0, 2, 1)) + np.eye(codes.shape[1])
    pulls = by_object(weighted @ np.stack([residual, evidence.shift_pull[rows]], axis=2))
    return FittedCodes(own, cost, curvature, pulls[:, :, 1], misfit / coverage), pulls[:, :, 0] - own
