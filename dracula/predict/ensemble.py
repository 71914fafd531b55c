"""Three kinds of network, several of each, that learn from augmented rows to give classes or numbers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from dracula.core.arrays import Array, Progress, row_slices, sample_rows, take
from dracula.core.stored import Stored
from dracula.core.workers import one_thread
from dracula.nn.network import Network
from dracula.predict import augmentation
from dracula.predict.feature_extractor import FeatureExtractor
from dracula.predict.novelty_detector import Doubt, NoveltyDetector, misfits, novelty_features
from dracula.predict.parameters import FEWEST_COLUMNS, Design

_FITTED_ROWS = 3000  # Enough for the principal axes.
_AUGMENTED_ROWS = 12_000  # Augmented copies in all,
_MOST_COPIES = 24  # and of any one row.
_NOVELTY_ROWS = 5000  # Of each kind that the novelty detector learns from.
_ROWS_AT_ONCE = 1000


@dataclass
class TrainingSet:
    """The training rows (rows, columns), their targets, the fold that holds out each, and how to train."""

    rows: Array
    targets: Array
    """For classes, (rows, classes) their weighted chances; for numbers, (rows, 2, numbers) their values and weights."""
    folds: Array
    design: Design
    seed: int
    steps: int | None


@dataclass
class _Augmented:
    """The training rows, then their augmented copies, as the networks and the novelty detector take them."""

    origins: Array
    """The training row of each."""
    views: list[Array]
    places: Array
    novelty_features: list[Array]
    """Of a few thousand rows as they are, augmented and out of distribution. Empty if the rows are no spectra."""

    @classmethod
    def of(cls, extractor: FeatureExtractor, training: TrainingSet) -> Self:
        rng, count = np.random.default_rng(training.seed), len(training.rows)
        binned = np.concatenate([extractor.binned(training.rows[part]) for part in row_slices(*training.rows.shape)])
        if binned.shape[1] < FEWEST_COLUMNS:
            features = extractor.features_of(binned)
            return cls(np.arange(count), extractor.views(features), NoveltyDetector.places(extractor, features), [])
        parts: list[list[Array]] = []

        def look_at(rows: Array, augment: Callable[..., Array] | None, *, is_learnt: bool = True) -> Array:
            found = []
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = binned[rows[start : start + _ROWS_AT_ONCE]]
                features = extractor.features_of(augment(rng, some, extractor.is_flux) if augment else some)
                parts.extend(
                    [[*extractor.views(features), NoveltyDetector.places(extractor, features)]] if is_learnt else []
                )
                found += [novelty_features(extractor, features)] if start < _NOVELTY_ROWS else []
            return np.concatenate(found)

        copied = np.resize(rng.permutation(count), max(min(_AUGMENTED_ROWS, _MOST_COPIES * count), count))
        kinds = [look_at(np.arange(count), None), look_at(copied, augmentation.altered)]
        foreign = rng.integers(count, size=min(len(copied), _NOVELTY_ROWS))
        kinds.append(look_at(foreign, augmentation.foreign, is_learnt=False))
        *views, places = (np.concatenate(one) for one in zip(*parts, strict=True))
        return cls(np.r_[np.arange(count), copied], views, places, kinds)


@dataclass
class Ensemble(Stored, tag="Committee"):
    """The networks, with the features that they take and a novelty detector. A head combines their outputs."""

    extractor: FeatureExtractor = field(metadata={"stored_as": "lens"})
    networks: list[list[Network]]
    """For each of NETWORKS, its copies."""
    novelty_detector: NoveltyDetector = field(metadata={"stored_as": "watch"})
    curves: list[Array]
    """For each of NETWORKS: step, loss and score."""

    @classmethod
    def fit(cls, training: TrainingSet, progress: Progress) -> tuple[Self, Array]:
        """With (kinds, rows, outputs): what the one network of each kind that has not seen a row says of it."""
        from dracula.nn.training import side_by_side, train_network

        count, design = len(training.rows), training.design
        extractor = FeatureExtractor.fit(training.rows[sample_rows(count, _FITTED_ROWS, training.seed)], design)
        examples = _Augmented.of(extractor, training)
        origins, kinds, folds = examples.origins, range(len(examples.views)), range(training.folds.max() + 1)
        repeats = max(round(design.as_observed / (1 - design.as_observed) * (len(origins) - count) / count), 1)
        drawn = np.r_[np.tile(np.arange(count), repeats), count : len(origins)]
        targets = training.targets[origins].astype(np.float32)
        held = [np.flatnonzero(training.folds == fold) for fold in folds]

        def train_one(kind: int, fold: int, report: Progress) -> Any:
            used = drawn[training.folds[origins[drawn]] != fold] if len(folds) > 1 else drawn
            return train_network(
                examples.views[kind],
                targets,
                used,
                design.networks[kind],
                report,
                steps=training.steps,
                seed=[training.seed, kind, fold],
                held_out=held[fold],
                n_distinct=count,
            )

        order = [(kind, fold) for kind in reversed(kinds) for fold in folds]  # The slowest first.
        usual_misfit = _usual_misfit(training) if examples.novelty_features and not extractor.is_flux else 1.0
        steps = training.steps and max(training.steps, 500)
        jobs: list[Callable[[Progress], Any]] = [partial(train_one, *job) for job in order]
        how: dict[str, Any] = {"n_plain": count, "usual_misfit": usual_misfit, "steps": steps, "seed": training.seed}
        jobs.append(partial(NoveltyDetector.fit, examples.places, examples.novelty_features, **how))
        with one_thread():
            *results, novelty_detector = side_by_side(jobs, progress)
        trained = [[results[order.index((kind, fold))] for fold in folds] for kind in kinds]
        networks = [[network for network, _ in copies] for copies in trained]
        unseen = [
            np.concatenate([network.outputs(values[rows]) for network, rows in zip(copies, held, strict=True)])
            for copies, values in zip(networks, examples.views, strict=True)
        ]
        curves = [np.mean([curve for _, curve in copies], axis=0) for copies in trained]
        return cls(extractor, networks, novelty_detector, curves), np.array(unseen)[:, np.concatenate(held).argsort()]

    def predict(self, matrix: Array) -> tuple[Array, Doubt]:
        """(kinds, copies, rows, outputs), and the doubt about each row."""
        outputs, doubts = [], []
        for start in range(0, len(matrix), _ROWS_AT_ONCE):
            features = self.extractor.features_of(
                self.extractor.binned(take(matrix, slice(start, start + _ROWS_AT_ONCE)))
            )
            views = zip(self.networks, self.extractor.views(features), strict=True)
            outputs.append([[network.outputs(values) for network in copies] for copies, values in views])
            doubts.append(self.novelty_detector.doubt(self.extractor, features))
        return np.concatenate(outputs, axis=2), Doubt(*map(np.concatenate, zip(*doubts, strict=True)))


def _usual_misfit(training: TrainingSet) -> float:
    """Of rows that the axes were not fitted to: in a small sample, their own fit far better."""
    chosen, found = sample_rows(len(training.rows), _FITTED_ROWS), []
    rows, folds = training.rows[chosen], training.folds[chosen]
    for held in folds == np.unique(folds)[:, None]:
        extractor = FeatureExtractor.fit(rows if held.all() else rows[~held], training.design)
        found.append(misfits(extractor, extractor.features_of(extractor.binned(rows[held]))))
    return float(np.quantile(np.concatenate(found), 0.97)) or 1.0
