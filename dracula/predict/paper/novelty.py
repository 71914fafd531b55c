"""Whether a spectrum is unlike the stars that a classifier was trained on."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, row_slices
from dracula.core.stored import Stored
from dracula.predict.paper.views import split_continuum
from dracula.predict.parameters import FEWEST_COLUMNS

_CONTINUUM = 1 / 18
_BINS = 350
_RANK = 24
_NEIGHBOURS = 3


def _coarse(rows: Array) -> tuple[Array, Array]:
    """The lines in broad bins, and the variance that noise leaves in a bin."""
    lines = split_continuum(rows, _CONTINUUM)[0] if rows.shape[1] >= FEWEST_COLUMNS else rows
    width = max(lines.shape[1] // _BINS, 1)
    binned = lines[:, : lines.shape[1] // width * width].reshape(len(lines), -1, width).mean(axis=2)
    steps = lines[:, 2:] - lines[:, :-2] if width > 1 else np.zeros((len(lines), 1))
    return binned.astype(float), np.einsum("ij,ij->i", steps, steps) / steps.shape[1] / width


@dataclass
class Novelty(Stored):
    """What the training stars' components cannot fit, the distance from the nearest of them, and the noise."""

    mean: Array
    axes: Array
    reference: Array
    floor: float
    limits: Array

    @classmethod
    def fit(cls, rows: Array) -> "Novelty":
        """Learn the usual range of each measure."""
        binned, noise = _coarse(rows)
        mean = binned.mean(axis=0)
        # Noisy rows would otherwise spend the components on their own noise.
        row_weights = 1 / np.sqrt(1 + noise / (np.median(noise) or 1))
        rank = max(min(_RANK, len(rows) // 10, binned.shape[1] - 1), 1)
        axes = np.linalg.svd((binned - mean) * row_weights[:, None], full_matrices=False)[2][:rank]
        reference = (binned - mean) @ axes.T
        floor = float(np.median(((binned - mean - reference @ axes) ** 2).mean(axis=1))) or 1e-30
        self = cls(mean, axes, reference, floor, np.ones(3))
        self.limits = np.maximum(np.quantile(self._measures(binned, noise), 0.99, axis=1), 1e-30)
        return self

    def _measures(self, binned: Array, noise: Array) -> Array:
        coefficients = (binned - self.mean) @ self.axes.T
        misfit = ((binned - self.mean - coefficients @ self.axes) ** 2).mean(axis=1)
        # The nearest is left out: for a training row it is the row itself.
        squares = (self.reference**2).sum(axis=1) - 2 * coefficients @ self.reference.T
        squares.partition(min(_NEIGHBOURS, len(self.reference) - 1), axis=1)
        squares = np.sort(squares[:, : _NEIGHBOURS + 1], axis=1)[:, 1:] + (coefficients**2).sum(axis=1, keepdims=True)
        distance = np.sqrt(np.maximum(squares, 0)).mean(axis=1)
        # Noise excuses the first two, so a spectrum that is little else needs a measure of its own.
        allowed = noise + self.floor
        return np.asarray(np.sqrt([misfit / allowed, distance**2 / allowed, allowed / self.floor]))

    def scores(self, rows: Array) -> Array:
        """Above FLAG_SCORE, a spectrum is unlike the training set."""
        parts = row_slices(len(rows), max(rows.shape[1], len(self.reference)))
        measures = np.hstack([self._measures(*_coarse(rows[part])) for part in parts])
        return np.asarray((measures / self.limits[:, None]).max(axis=0))
