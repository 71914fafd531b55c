"""How unlike the training rows a spectrum is, and what its neighbours say of it."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, row_slices, sample_rows, take_with_errors
from dracula.core.neighbours import nearest
from dracula.core.stored import Stored
from dracula.reduction.base import Reducer, usable

FLAG_PERCENTILE = 98.0
PHASE_NEIGHBOURS = 15
_REFERENCE_ROWS = 20_000


def _powers(model: Reducer, rows: Array, errors: Array | None, features: Array) -> Array:
    """(3, rows): mean squares of the residual, of the row about its mean, and of its steps between columns.

    The steps stand for the noise. They are measured alike with or without errors, and whatever the survey.
    """
    good = usable(rows, errors)
    values = np.where(good, rows, 0)
    weights = good.astype(float)
    if errors is not None:
        # One noisy end must neither raise the score nor excuse a misfit elsewhere.
        typical = np.nanmedian(np.where(good, errors, np.nan), axis=1, keepdims=True)
        weights = np.where(good, 1 / (1 + (errors / (2 * typical)) ** 2), 0)
    weights /= weights.sum(axis=1, keepdims=True)

    def mean(array: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->i", weights, array))

    steps = np.pad(np.where(good[:, 1:] & good[:, :-1], np.diff(values, axis=1), 0), ((0, 0), (1, 0)))
    residual = values - model.inverse_transform(features)
    return np.array([mean(residual**2), mean((values - mean(values)[:, None]) ** 2), mean(steps**2)])


@dataclass
class OutlierScale(Stored):
    """Turns a spectrum's misfit, or its distance from the others, into a percentile of the training rows."""

    noise_factor: float
    usual_signal: float
    reference: Array
    """Training features, for reducers that cannot reconstruct."""
    quantiles: Array

    @classmethod
    def fit(cls, model: Reducer, matrix: Array, errors: Array | None, features: Array) -> tuple["OutlierScale", Array]:
        """The scale, and each training row's percentile."""
        self = cls(
            1.0,
            1.0,
            features[sample_rows(len(features), 0 if model.reconstructs else _REFERENCE_ROWS)],
            np.empty(0),
        )
        if model.reconstructs:
            parts = [
                _powers(model, *take_with_errors(matrix, errors, part), features[part])
                for part in row_slices(*matrix.shape)
            ]
            residual, signal, noise = powers = np.hstack(parts)
            # In the roughest rows the residual is noise, which gives the factor between the two.
            roughness = noise / np.maximum(signal, 1e-300)
            rough = (roughness >= np.quantile(roughness, 0.8)) & (noise > 0)
            self.noise_factor = float(np.median(residual[rough] / noise[rough])) if rough.any() else 0.0
            self.usual_signal = float(np.median(signal)) or 1.0
            scores = self._misfit(powers)
        else:
            scores = self._distance(features)
        self.quantiles = np.quantile(scores, np.linspace(0, 1, min(len(scores), 10_001)))
        return self, self._percentile(scores)

    def percentiles(self, model: Reducer, rows: Array, errors: Array | None, features: Array) -> Array:
        """For each row, the share of training rows (0 to 100) that are less strange."""
        scores = (
            self._misfit(_powers(model, rows, errors, features)) if model.reconstructs else self._distance(features)
        )
        return self._percentile(scores)

    def _misfit(self, powers: Array) -> Array:
        residual, signal, noise = powers
        allowed = signal + 2 * np.minimum(self.noise_factor * noise, signal)
        # Noise only adds variance, so a row far flatter than usual cannot plead it.
        allowed *= np.sqrt(np.minimum(signal / self.usual_signal, 1))
        return np.asarray(residual / np.maximum(allowed, 1e-12 * self.usual_signal))

    def _distance(self, features: Array) -> Array:
        # The nearest is left out: for a training row it is the row itself.
        return np.asarray(nearest(self.reference, features, 6)[0][:, 1:].mean(axis=1))

    def _percentile(self, scores: Array) -> Array:
        return np.asarray(np.interp(scores, self.quantiles, np.linspace(0, 100, len(self.quantiles))).round(2))


def estimate_phase(known_features: Array, known_phases: Array, features: Array) -> tuple[Array, Array]:
    """The median phase of each row's nearest dated spectra, and half their 16–84% range, in days."""
    dated = np.isfinite(known_phases)
    if not dated.any():
        return np.full(len(features), np.nan), np.full(len(features), np.nan)
    phases = known_phases[dated][nearest(known_features[dated], features, PHASE_NEIGHBOURS)[1]]
    low, middle, high = np.percentile(phases, [16, 50, 84], axis=1)
    return middle, (high - low) / 2
