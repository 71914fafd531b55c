"""A trained self-organising map."""

from dataclasses import dataclass

from dracula.core.arrays import Array


@dataclass
class Map:
    """What `map_features` made.

    Attributes:
        weights: (nx, ny, features) Each cell's prototype.
        cells: (masked rows, 2) Each row's nearest cell.
        u_matrix: (nx, ny) Each cell's mean distance to its neighbours, over the largest.
        quantisation_error: The mean distance from a row to its cell's prototype.
        topographic_error: The share of the rows whose two nearest cells do not touch.
        updates: How many single-row updates it was trained for.
    """

    weights: Array
    cells: Array
    u_matrix: Array
    quantisation_error: float
    topographic_error: float
    updates: int
