"""How much each spectrum counts, so that no object outweighs another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from dracula.core.arrays import Array, chunks, feature_hashes, first_copies, row_hashes

CountBy = Literal["object", "spectrum"]


@dataclass(frozen=True)
class Census:
    """The object of each row, and the row's weight."""

    objects: Array
    """(rows,) integers."""
    weights: Array
    """(rows,) By object, each object's add up to 1, and an exact copy of a row has none. By spectrum, each is 1."""
    count_by: CountBy
    originals: Array
    """(rows,) For an exact copy, the row that counts in its place; for any other row, itself."""

    @classmethod
    def of(cls, features: Array, objects: Array | None = None, count_by: CountBy = "object") -> "Census":
        """Of rows of `features`. Without `objects`, each row is one."""
        objects = np.arange(len(features)) if objects is None else np.unique(objects, return_inverse=True)[1]
        originals = rows = np.arange(len(objects))
        if count_by == "object" and objects.max(initial=-1) + 1 < len(objects):
            _, first, copy_of = np.unique(
                feature_hashes(features) + objects.astype(np.uint64), return_index=True, return_inverse=True
            )
            originals = first[copy_of]
        return cls(objects, (originals == rows) * 1.0, count_by, originals).without(np.zeros(len(objects), bool))

    @classmethod
    def of_objects(cls, objects: Array, count_by: CountBy) -> "Census":
        """Of rows that have no features yet, and so no known copies."""
        return cls.of(np.arange(len(objects))[:, None], objects, count_by)

    def without(self, rows: Array) -> "Census":
        """With no weight on the `rows` that are True. Their objects' other rows make up for them."""
        counts = (self.weights > 0) & ~rows
        shares = np.bincount(self.objects, counts)[self.objects] if self.count_by == "object" else 1
        return Census(self.objects, counts / np.maximum(shares, 1), self.count_by, self.originals)

    @cached_property
    def counted(self) -> Array:
        """The rows that have weight."""
        return np.flatnonzero(self.weights > 0)

    @property
    def units(self) -> Array:
        """(rows,) What is counted once: each row's object, or the row itself."""
        return self.objects if self.count_by == "object" else np.arange(len(self.objects))

    @property
    def n_objects(self) -> int:
        return len(np.unique(self.objects[self.counted]))

    def one_each(self) -> Array:
        """One row of each object, in row order. It is drawn at random, the same on every run."""
        rows = self.counted[np.argsort(self.objects[self.counted], kind="stable")]
        _, starts, counts = np.unique(self.objects[rows], return_index=True, return_counts=True)
        return np.sort(rows[starts + (np.random.default_rng(0).random(len(starts)) * counts).astype(int)])

    def unweighted_rows(self) -> Array:
        """The rows to give a method that takes no weights."""
        return self.one_each() if self.count_by == "object" else self.counted


def first_copies_by_object(matrix: Array, objects: Array) -> Array:
    """(rows,) False for an exact copy of an earlier spectrum of the same object, which is no new evidence."""
    hashes = np.concatenate([row_hashes(rows) for rows, _ in chunks(matrix)])
    return first_copies(hashes + objects.astype(np.uint64))


def weighted_percentiles(values: Array, weights: Array, percents: list[float]) -> Array:
    """Percentiles of values with positive weights. With equal weights, the median is the usual one."""
    order = np.argsort(values, kind="stable")
    middles = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    return np.asarray(np.interp(np.array(percents) / 100, middles, values[order]))
