"""Which rows the page has room for."""

import numpy as np

from dracula.core.arrays import Array

MOST_ROWS = 5000
MOST_FLUX_VALUES = 4_200_000
"""Over all the curves of all the spectra. With the rest, they keep the file under 25 MB."""


def choose(objects: Array, costs: Array, wanted: Array, preferred: Array) -> Array:
    """The places, in order, of the `wanted` rows, then of whole objects at random, as far as there is room.

    Args:
        objects: (rows,) Each one's object, from 0.
        costs: (rows,) The flux values that each brings.
        wanted: Places, the most wanted first. They may take half of the room.
        preferred: (rows,) Objects that have such a row come before the others.
    """
    shares = np.maximum(costs / MOST_FLUX_VALUES, 1 / MOST_ROWS)
    wanted = wanted[np.sort(np.unique(wanted, return_index=True)[1])]
    wanted = wanted[np.cumsum(shares[wanted]) <= 0.5]
    turns = np.random.default_rng(0).random(objects.max() + 1) + (np.bincount(objects, preferred) == 0)
    # The other epochs of the first few come next: those are the ones that will be looked at.
    epochs = np.cumsum(np.bincount(objects, shares)[objects[wanted]]) <= 0.25
    turns[objects[wanted[epochs]]] = -1
    turns = turns[objects]
    turns[wanted] = -2
    order = np.argsort(turns, kind="stable")
    return np.sort(order[: max(np.searchsorted(np.cumsum(shares[order]), 1 + 1e-9), 1)])
