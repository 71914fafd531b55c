"""Three kinds of network, several of each, that learn from disguised rows to give classes or numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from dracula.core.arrays import Array, Progress, row_slices, sample_rows, take
from dracula.core.stored import Stored
from dracula.models.classifiers import disguises
from dracula.models.classifiers.lens import Lens
from dracula.models.classifiers.networks import Network, train_network
from dracula.models.classifiers.parameters import Design
from dracula.models.classifiers.views import FEWEST_COLUMNS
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
        rng, count = np.random.default_rng(lesson.seed), len(lesson.rows)
        lens = Lens.fit(lesson.rows[sample_rows(count, _FITTED_ROWS, lesson.seed)], lesson.design)
        binned = np.concatenate([lens.binned(lesson.rows[part]) for part in row_slices(*lesson.rows.shape)])
        is_spectrum = binned.shape[1] >= FEWEST_COLUMNS
        n_altered = max(min(_DISGUISED_ROWS, _MOST_COPIES * count), count) if is_spectrum else 0
        origins = np.r_[np.arange(count), np.resize(rng.permutation(count), n_altered)]
        plain = _looks(lens, binned, origins[:count], None)
        other = (
            _looks(lens, binned, origins[count:], partial(disguises.altered, rng))
            if n_altered
            else [one[:0] for one in plain]
        )
        inputs, kinds = [np.concatenate(pair) for pair in zip(plain[:3], other[:3], strict=True)], []
        if is_spectrum:
            strangers = _looks(
                lens, binned, rng.integers(count, size=min(n_altered, _WATCHED_ROWS)), partial(disguises.foreign, rng)
            )
            kinds = [plain[4][:_WATCHED_ROWS], other[4][:_WATCHED_ROWS], strangers[4]]
        repeats = max(round(lesson.design.as_observed / (1 - lesson.design.as_observed) * n_altered / count), 1)
        drawn, folds = np.r_[np.tile(np.arange(count), repeats), count : len(origins)], range(lesson.folds.max() + 1)
        targets, held = (
            lesson.targets[origins].astype(np.float32),
            [np.flatnonzero(lesson.folds == fold) for fold in folds],
        )
        order = [(kind, fold) for kind in reversed(range(len(inputs))) for fold in folds]  # The slowest first.

        def train_one(kind: int, fold: int, report: Progress) -> Any:
            used = drawn[lesson.folds[origins[drawn]] != fold] if len(folds) > 1 else drawn
            return train_network(
                inputs[kind],
                targets,
                used,
                held[fold],
                lesson.design.networks[kind],
                lesson.steps,
                [lesson.seed, kind, fold],
                report,
                count,
            )

        usual_misfit = 1.0 if lens.is_flux or not is_spectrum else _usual_misfit(lesson)
        jobs: list[Callable[[Progress], Any]] = [partial(train_one, *job) for job in order]
        jobs.append(
            partial(
                Watch.fit, plain[3], other[3], usual_misfit, kinds, lesson.steps and max(lesson.steps, 500), lesson.seed
            )
        )
        with threadpool_limits(1, "blas"):
            *results, watch = side_by_side(jobs, progress)
        trained = [[results[order.index((kind, fold))] for fold in folds] for kind in range(len(inputs))]
        networks = [[network for network, _ in copies] for copies in trained]
        unseen = [
            np.concatenate([network.outputs(values[rows]) for network, rows in zip(copies, held, strict=True)])
            for copies, values in zip(networks, inputs, strict=True)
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


def _looks(lens: Lens, binned: Array, rows: Array, disguise: Callable[[Array, bool], Array] | None) -> list[Array]:
    """Of some rows: the three views, the places and, for the first few thousand, the clues."""
    parts: list[list[Array]] = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = binned[rows[start : start + _ROWS_AT_ONCE]]
        seen = lens.see(disguise(some, lens.is_flux) if disguise else some)
        is_watched = start < _WATCHED_ROWS and some.shape[1] >= FEWEST_COLUMNS
        found = clues(lens, seen) if is_watched else parts[0][4][:0] if parts else some[:0]
        parts.append([*lens.views(seen), Watch.places(lens, seen), found])
    return [np.concatenate(one) for one in zip(*parts, strict=True)]
