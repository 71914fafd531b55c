"""Stratified splits that keep each object on one side."""

import numpy as np

from dracula.core.arrays import Array


def _ranks(labels: Array, objects: Array, seed: int) -> tuple[Array, Array, Array]:
    """For each row: its object's place in a shuffle of its class, that class's size, and the size of those before.

    An object with several labels counts under that of its first row.
    """
    _, first, inverse = np.unique(objects, return_index=True, return_inverse=True)
    classes = labels[first]
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), classes))
    sizes = np.bincount(classes)
    before = np.cumsum(sizes) - sizes
    place = np.empty(len(first), int)
    place[order] = np.arange(len(first))
    return (place - before[classes])[inverse], sizes[classes][inverse], before[classes][inverse]


def assign_folds(labels: Array, objects: Array, n_folds: int, seed: int) -> Array:
    """Each row's fold. Every class's objects are dealt out evenly. `labels` are integers from 0."""
    rank, _, before = _ranks(labels, objects, seed)
    return np.asarray((rank + before) % n_folds)


def hold_out(labels: Array | None, objects: Array, fraction: float, seed: int) -> Array:
    """Which rows are held out: that fraction of each class's objects, and at least one. None is all one class."""
    labels = np.zeros(len(objects), int) if labels is None else labels
    rank, size, _ = _ranks(labels, objects, seed)
    return np.asarray(rank < np.maximum(np.round(fraction * size), 1))


def turns_by_object(objects: Array, hashes: Array, fewest: int) -> Array:
    """(rows,) Number the objects from 0 in the order of their rows' `hashes`, to deal them into parts.

    The rows' own order then means nothing, and copies of a row go together. Where there are not the `fewest` objects,
    the rows themselves are numbered.
    """
    _, firsts, copies = np.unique(hashes, return_index=True, return_inverse=True)
    owners = np.unique(objects[firsts], return_inverse=True)[1]
    if owners.max() + 1 < fewest:
        owners = np.arange(len(firsts))
    order_of_appearance = np.argsort(np.argsort(np.unique(owners, return_index=True)[1]))
    return np.asarray(order_of_appearance[owners][copies])
