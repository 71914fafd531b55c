"""Learn a type Ia's decline rate from its lines."""

import numpy as np

from dracula.core.arrays import Array
from dracula.embed.factors.learning import TrainingRows, learn
from dracula.embed.factors.likelihood import Likelihood, Pixels
from dracula.identify.transients.decline import PHASES, DeclineModel, distances_between, features_of

# These three were chosen by cross-validation over the training objects.
_N_FEATURES = 48
_WIDTH = 2.0
"""Of the kernel, in units of the usual distance between two spectra."""
_RIDGE = 0.01
_BY_SPECTRA = 0.7
"""A spectrum's weight falls by this power of its object's number of spectra."""
_MARGIN = 1.5
"""In days, beyond the PHASES."""
_FOLDS = 5


def _completed(rates: Array) -> Array:
    """Δm15 and x1 measure one thing, so where one is lacking it is taken from the other."""
    both = rates[np.isfinite(rates).all(axis=1)]
    guesses = [np.polyval(np.polyfit(both[:, 1 - one], both[:, one], 2 - one), rates[:, 1 - one]) for one in (0, 1)]
    return np.where(np.isnan(rates), np.transpose(guesses), rates)


def fit_decline_model(lines: Pixels, as_fitted: Pixels, rates: Array, phases: Array, objects: Array) -> DeclineModel:
    """The `lines` are at the catalogue's redshifts. The errors are set by those `as_fitted`, at the typer's."""
    chosen = np.isfinite(rates).any(axis=1) & (phases > PHASES[0] - _MARGIN) & (phases < PHASES[1] + _MARGIN)
    lines, rates, objects = lines[chosen], rates[chosen], objects[chosen]
    rows = TrainingRows(lines, np.zeros(lines.values.shape[1]), 1.0)
    model = learn(rows, _N_FEATURES, most_iterations=8).likelihood
    model = Likelihood(model.mean, model.basis.astype(np.float16), model.scatter, np.zeros(1), 1.0)
    centres, targets = features_of(model, lines).astype(np.float16).astype(float), _completed(rates)
    distances, counts, means = distances_between(centres, centres), np.bincount(objects)[objects], targets.mean(axis=0)
    width = _WIDTH * float(np.median(distances))

    def weights_from(used: Array) -> Array:
        kernel = np.exp(-distances[np.ix_(used, used)] / width) + np.diag(_RIDGE * counts[used] ** _BY_SPECTRA)
        return np.linalg.solve(kernel, targets[used] - means)

    folds = np.random.default_rng(0).integers(_FOLDS, size=objects.max() + 1)[objects]
    unseen, misses, nearest = distances_between(features_of(model, as_fitted[chosen]), centres), 0 * rates, 0.0 * folds
    for held_out in folds == np.arange(_FOLDS)[:, None]:
        apart = unseen[np.ix_(held_out, ~held_out)]
        misses[held_out] = np.exp(-apart / width) @ weights_from(~held_out) + means - rates[held_out]
        nearest[held_out] = apart.min(axis=1)
    knots = []
    for part in np.array_split(np.argsort(nearest), 3):
        known = [part[np.isfinite(one[part])] for one in misses.T]
        spreads = [
            np.average(one[own] ** 2, weights=1 / counts[own]) ** 0.5 for one, own in zip(misses.T, known, strict=True)
        ]
        knots.append([np.median(nearest[part]), *spreads])
    errors, farthest = np.maximum.accumulate(np.transpose(knots), axis=1), 1.4 * float(np.quantile(nearest, 0.99))
    return DeclineModel(model, centres.astype(np.float16), width, weights_from(folds >= 0), means, errors, farthest)
