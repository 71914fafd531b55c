"""Whether a row is like the training rows, like them through another instrument, or something else."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dracula.core.arrays import Array, Progress, pooled, sample_rows
from dracula.core.neighbours import nearest
from dracula.core.stored import Stored
from dracula.nn.network import Architecture, Network
from dracula.predict.feature_extractor import FeatureExtractor, Features
from dracula.predict.parameters import FEWEST_COLUMNS, FLAG_SCORE
from dracula.prepare.continuum import running_mean

_NETWORK = Architecture((96, 96), 4e-3, weight_decay=0.3, steps=2500, noise=0.1)
_N_KEPT = 16  # Principal coefficients that place a row.
_MOST_KEPT = 3000  # Training rows that new ones are compared with.
_NEIGHBOURS = 3  # A row's distance is its mean from this many.


class Doubt(NamedTuple):
    """How far each row is from the training rows, in two arrays of shape (rows,)."""

    novelty: Array
    """Above FLAG_SCORE, it is unlike the training rows."""
    elsewhere: Array
    """The chance that it was not observed as they were."""

    @property
    def softening(self) -> Array:
        """(rows, 1) From 0 for a row like the training rows, to 1 for one that surely is not."""
        return np.asarray(np.clip(2.5 * self.elsewhere - 1.25, 0, 1)[:, None])


def novelty_features(extractor: FeatureExtractor, features: Features) -> Array:
    """How well the training rows' axes fit each row, at several scales; and its noise, continuum and coverage."""
    missing = np.where(features.known, np.float32(0), np.float32(np.nan))
    fitted = features.coefficients[:, :_N_KEPT] @ extractor.axes[:_N_KEPT] + extractor.mean + missing
    lines, found = features.lines + extractor.mean + missing, []
    noise = np.abs(np.diff(lines, axis=1, prepend=np.nan))
    found += [np.log(np.nan_to_num(pooled(noise, 6), nan=0.03) + 1e-3), np.log(_mean(noise) + 1e-3)]
    sharp = np.array([lines, fitted])
    for width in (3, 7, 19, 55):
        smooth = np.array([running_mean(one, width) for one in (lines, fitted)]) + missing
        (data, model), sharp = sharp - smooth, smooth
        powers = [_mean(one) + 1e-7 for one in (data**2, model**2, (data - model) ** 2)]
        found += [*(0.5 * np.log(powers)), 4 * _mean(data * model) / np.sqrt(powers[0] * powers[1])]
    excess = np.nan_to_num(running_mean(lines - fitted, 3) + missing)
    found += [np.log(np.maximum(sign * excess, 0).max(axis=1, keepdims=True) + 0.01) for sign in (1, -1)]
    return np.hstack(
        [
            *found,
            np.arcsinh(extractor.scaled(features)[:, :_N_KEPT]),
            np.arcsinh(0.5 * features.slopes),
            2 * features.zones,
        ],
        dtype=np.float32,
    )


def misfits(extractor: FeatureExtractor, features: Features) -> Array:
    """For rows that are not flux: what the axes leave of each, over its own variance. Flatter rows score higher."""
    if extractor.is_flux or len(extractor.mean) < FEWEST_COLUMNS:
        return np.zeros(len(features.lines))
    left = features.lines - features.coefficients[:, :_N_KEPT] @ extractor.axes[:_N_KEPT]
    return np.asarray(
        left.var(axis=1, where=features.known)
        / ((features.lines + extractor.mean).var(axis=1, where=features.known) + 1e-12) ** 1.5
    )


def _mean(values: Array) -> Array:
    return np.nan_to_num(pooled(values, 1))


@dataclass
class NoveltyDetector(Stored, tag="Watch"):
    """Scores a row by its distance from the training rows, and by a network that learnt simulated, unlike spectra."""

    network: Network | None
    """None for rows too short to be spectra."""
    centre: Array
    reference: Array
    """Some coefficients of the training rows."""
    usual_distance: float
    usual_misfit: float

    @classmethod
    def fit(
        cls,
        places: Array,
        kinds: list[Array],
        progress: Progress,
        *,
        n_plain: int,
        usual_misfit: float,
        steps: int | None,
        seed: int,
    ) -> Self:
        """The first `n_plain` places are of rows as observed, and the rest of augmented ones.

        `kinds` are the `novelty_features` of observed, augmented and out-of-distribution rows.
        """
        self = cls(None, np.zeros(1), places[sample_rows(n_plain, _MOST_KEPT)], 1.0, usual_misfit)
        self.usual_distance = float(np.quantile(self._distances(places), 0.99)) or 1.0
        if kinds:
            self.centre, sizes = kinds[0].mean(axis=0), np.array([len(one) for one in kinds])
            # Out-of-distribution examples get half the weight of each other kind, so that few good rows are flagged.
            targets = np.diag(np.array([1.2, 1.2, 0.6]) * sizes.mean() / sizes).repeat(sizes, axis=0).astype(np.float32)
            values, rows, steps = np.concatenate(kinds) - self.centre, np.arange(len(targets)), steps or _NETWORK.steps
            from dracula.nn.training import train_network

            self.network, _ = train_network(
                values, targets, rows, _NETWORK, progress, steps=steps, seed=[seed], n_distinct=1500
            )
        return self

    @staticmethod
    def places(extractor: FeatureExtractor, features: Features) -> Array:
        return np.asarray(features.coefficients[:, :_N_KEPT] / extractor.spreads[0], np.float32)

    def _distances(self, places: Array) -> Array:
        """The nearest is left out: for a training row it is the row itself."""
        distances = nearest(self.reference.astype(float), places.astype(float), _NEIGHBOURS + 1)[0]
        return np.asarray(distances[:, min(1, distances.shape[1] - 1) :].mean(axis=1))

    def doubt(self, extractor: FeatureExtractor, features: Features) -> Doubt:
        distance = self._distances(self.places(extractor, features)) / self.usual_distance
        if self.network is None:
            return Doubt(distance, np.clip(2 * (distance - 1), 0, 1))
        chances = np.exp(self.network.log_probabilities(novelty_features(extractor, features) - self.centre))
        return Doubt(
            np.max(
                [distance, misfits(extractor, features) / self.usual_misfit, 2 * FLAG_SCORE * chances[:, 2]], axis=0
            ),
            1 - chances[:, 0],
        )
