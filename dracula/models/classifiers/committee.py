"""Three kinds of network, several of each, that learn from disguised rows to give classes or numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from dracula.core.arrays import Array, Progress, row_slices, sample_rows, take
from dracula.core.stored import Stored
from dracula.core.workers import one_blas_thread
from dracula.models.classifiers import disguises
from dracula.models.classifiers.lens import Lens
from dracula.models.classifiers.networks import Network, train_network
from dracula.models.classifiers.parameters import FEWEST_COLUMNS, Design
from dracula.models.classifiers.watch import Doubt, Watch, clues, misfits
from dracula.models.networks.training import side_by_side

_FITTED_ROWS, _DISGUISED_ROWS, _MOST_COPIES, _WATCHED_ROWS = 3000, 12_000, 24, 5000
_ROWS_AT_ONCE = 1000


@dataclass
class Lesson:
    """What to learn."""

    rows: Array
    targets: Array
    """For classes, (rows, classes) their weighted chances; for numbers, (rows, 2, numbers) their values and weights."""
    folds: Array
    design: Design
    seed: int
    steps: int | None


@dataclass
class _Examples:
    """The training rows as they are, then their disguised copies, as the networks and the watch see them."""

    origins: Array
    """The training row of each."""
    views: list[Array]
    places: Array
    clues: list[Array]
    """Of a few thousand rows as they are, disguised and foreign. Empty if the rows are too short to be spectra."""

    @classmethod
    def of(cls, lens: Lens, lesson: Lesson) -> Self:
        rng, count = np.random.default_rng(lesson.seed), len(lesson.rows)
        binned = np.concatenate([lens.binned(lesson.rows[part]) for part in row_slices(*lesson.rows.shape)])
        if binned.shape[1] < FEWEST_COLUMNS:
            seen = lens.see(binned)
            return cls(np.arange(count), lens.views(seen), Watch.places(lens, seen), [])
        parts: list[list[Array]] = []

        def look_at(rows: Array, disguise: Callable[..., Array] | None, *, is_learnt: bool = True) -> Array:
            found = []
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = binned[rows[start : start + _ROWS_AT_ONCE]]
                seen = lens.see(disguise(rng, some, lens.is_flux) if disguise else some)
                parts.extend([[*lens.views(seen), Watch.places(lens, seen)]] if is_learnt else [])
                found += [clues(lens, seen)] if start < _WATCHED_ROWS else []
            return np.concatenate(found)

        copied = np.resize(rng.permutation(count), max(min(_DISGUISED_ROWS, _MOST_COPIES * count), count))
        kinds = [look_at(np.arange(count), None), look_at(copied, disguises.altered)]
        strangers = rng.integers(count, size=min(len(copied), _WATCHED_ROWS))
        kinds.append(look_at(strangers, disguises.foreign, is_learnt=False))
        *views, places = (np.concatenate(one) for one in zip(*parts, strict=True))
        return cls(np.r_[np.arange(count), copied], views, places, kinds)


@dataclass
class Committee(Stored):
    """Its networks' outputs are not yet combined."""

    lens: Lens
    networks: list[list[Network]]
    """For each of NETWORKS, its copies."""
    watch: Watch
    curves: list[Array]
    """For each of NETWORKS: step, loss and score."""

    @classmethod
    def fit(cls, lesson: Lesson, progress: Progress) -> tuple[Self, Array]:
        """With (kinds, rows, outputs): what the one network of each kind that has not seen a row says of it."""
        count, design = len(lesson.rows), lesson.design
        lens = Lens.fit(lesson.rows[sample_rows(count, _FITTED_ROWS, lesson.seed)], design)
        examples = _Examples.of(lens, lesson)
        origins, kinds, folds = examples.origins, range(len(examples.views)), range(lesson.folds.max() + 1)
        repeats = max(round(design.as_observed / (1 - design.as_observed) * (len(origins) - count) / count), 1)
        drawn = np.r_[np.tile(np.arange(count), repeats), count : len(origins)]
        targets = lesson.targets[origins].astype(np.float32)
        held = [np.flatnonzero(lesson.folds == fold) for fold in folds]

        def train_one(kind: int, fold: int, report: Progress) -> Any:
            used = drawn[lesson.folds[origins[drawn]] != fold] if len(folds) > 1 else drawn
            how = design.networks[kind], lesson.steps, [lesson.seed, kind, fold]
            return train_network(examples.views[kind], targets, used, held[fold], *how, report, count)

        order = [(kind, fold) for kind in reversed(kinds) for fold in folds]  # The slowest first.
        usual_misfit = _usual_misfit(lesson) if examples.clues and not lens.is_flux else 1.0
        steps = lesson.steps and max(lesson.steps, 500)
        jobs: list[Callable[[Progress], Any]] = [partial(train_one, *job) for job in order]
        jobs.append(partial(Watch.fit, examples.places, count, usual_misfit, examples.clues, steps, lesson.seed))
        with one_blas_thread():
            *results, watch = side_by_side(jobs, progress)
        trained = [[results[order.index((kind, fold))] for fold in folds] for kind in kinds]
        networks = [[network for network, _ in copies] for copies in trained]
        unseen = [
            np.concatenate([network.outputs(values[rows]) for network, rows in zip(copies, held, strict=True)])
            for copies, values in zip(networks, examples.views, strict=True)
        ]
        curves = [np.mean([curve for _, curve in copies], axis=0) for copies in trained]
        return cls(lens, networks, watch, curves), np.array(unseen)[:, np.concatenate(held).argsort()]

    def consult(self, matrix: Array) -> tuple[Array, Doubt]:
        """(kinds, copies, rows, outputs), and the doubt about each row."""
        outputs, doubts = [], []
        for start in range(0, len(matrix), _ROWS_AT_ONCE):
            seen = self.lens.see(self.lens.binned(take(matrix, slice(start, start + _ROWS_AT_ONCE))))
            views = zip(self.networks, self.lens.views(seen), strict=True)
            outputs.append([[network.outputs(values) for network in copies] for copies, values in views])
            doubts.append(self.watch.doubt(self.lens, seen))
        return np.concatenate(outputs, axis=2), Doubt(*map(np.concatenate, zip(*doubts, strict=True)))


def _usual_misfit(lesson: Lesson) -> float:
    """Of rows that the axes were not fitted to: in a small sample, their own fit far better."""
    chosen, found = sample_rows(len(lesson.rows), _FITTED_ROWS), []
    rows, folds = lesson.rows[chosen], lesson.folds[chosen]
    for held in folds == np.unique(folds)[:, None]:
        lens = Lens.fit(rows if held.all() else rows[~held], lesson.design)
        found.append(misfits(lens, lens.see(lens.binned(rows[held]))))
    return float(np.quantile(np.concatenate(found), 0.97)) or 1.0
