"""How fast a type Ia supernova fades, from one spectrum: Δm15(B) in magnitudes, and SALT2's x1."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.embed.factors.likelihood import Likelihood, Pixels
from dracula.identify.model import shipped
from dracula.identify.transients.rest_frame import REST_WAVELENGTH, RestFlux

QUANTITIES = ("dm15", "x1")
COLUMNS = ("dm15", "dm15_error", "x1", "x1_error")
PHASES = (-12.0, 17.0)
"""Days from maximum light. The spectra that it learnt from reach a little further."""
TYPES = ("Ia-normal", "Ia-91T", "Ia-91bg")
"""Other type Ia follow no relation between their spectra and their light curves."""
_USED = (REST_WAVELENGTH > 4000) & (REST_WAVELENGTH < 7000)
"""The range of the supernova preset. More gains nothing."""
_LEAST_COVERAGE = 0.7


def is_ordinary_ia(answers: Array, probabilities: Array) -> Array:
    """(spectra,) Whether each one's `type` among the `answers` is one of the TYPES.

    Where that is only "Ia", those must have most of the group's `probabilities`, which are the shipped typer's.
    """
    of_group = probabilities @ (np.array(shipped().group_of_type) == "Ia")
    is_likely = probabilities @ np.isin(shipped().types, TYPES) > of_group / 2
    is_named = np.array([name in TYPES for name in answers.tolist()])
    return np.asarray(is_named | (is_likely & (answers == "Ia")))


def lines_in_range(data: RestFlux) -> Pixels:
    """Nothing beyond the range counts, not even for the continuum."""
    return RestFlux(data.flux[:, _USED], data.variance[:, _USED]).lines()


def features_of(likelihood: Likelihood, lines: Pixels) -> Array:
    """(spectra, features) The shape of the `lines_in_range`. Their strength is left out, since a host changes it."""
    found = likelihood.fit_once(lines).coefficients
    strength = np.linalg.norm(found @ likelihood.design, axis=1, keepdims=True)
    return np.asarray(found[:, 1:] / (strength + 1e-9) * np.sqrt(np.linalg.norm(likelihood.design[1:], axis=1)))


def distances_between(points: Array, centres: Array) -> Array:
    """(points, centres)"""
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
    return np.asarray(np.sqrt(squares.clip(0)))


@dataclass(eq=False)
class DeclineModel(Stored):
    """Kernel ridge regression of the QUANTITIES on the coefficients of a factor model of the lines."""

    likelihood: Likelihood
    centres: Array
    """(training spectra, features) By `features_of`."""
    width: float
    """The distance at which the kernel falls to 1/e."""
    weights: Array
    """(training spectra, QUANTITIES)"""
    means: Array
    errors: Array
    """(1 + QUANTITIES, knots) Some distances to the nearest centre, and the 1σ of unseen objects at each."""
    farthest: float
    """Beyond this distance a spectrum is unlike those that it learnt from."""

    def __call__(self, data: RestFlux, phases: Array) -> dict[str, Array]:
        """The COLUMNS, which are NaN where it cannot speak. `phases` are in days."""
        distances = distances_between(
            features_of(self.likelihood, lines := lines_in_range(data)), self.centres.astype(float)
        )
        values, nearest = np.exp(-distances / self.width) @ self.weights + self.means, distances.min(axis=1)
        errors = [np.interp(nearest, self.errors[0], one) for one in self.errors[1:]]
        holds = (phases >= PHASES[0]) & (phases <= PHASES[1]) & (nearest < self.farthest)
        holds &= lines.known.mean(axis=1) >= _LEAST_COVERAGE
        found = (one for pair in zip(values.T, errors, strict=True) for one in pair)
        return {name: np.where(holds, one, np.nan).round(2) for name, one in zip(COLUMNS, found, strict=True)}
