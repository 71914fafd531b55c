"""A self-organising map, and its settings."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from dracula.core.arrays import Array
from dracula.core.parameters import Count, Parameters, Seed

USUAL_SEED = 200
"""That of the original DRACULA."""


class SomParameters(Parameters):
    """The self-organising map. In config_som.py these keys have no prefix."""

    nx: Annotated[Count, Field(le=100)] = 10
    """Cells across."""
    ny: Annotated[Count, Field(le=100)] = 10
    """Cells up."""
    sigma: PositiveFloat = 4.5
    """Starting width of the neighbourhood, in cells."""
    learn_rate: Annotated[float, Field(gt=0, le=1)] = 0.5
    """Starting learning rate."""
    random_seed: Seed | None = None
    """Unset: SEED if the config sets it, otherwise 200."""
    Niter: Count | None = None
    """Single-row updates. Unset: 500 passes, kept within 10⁵ and 10⁷ updates, but never under 20 passes."""
    som_type: Literal["random", "batch"] = "random"
    """The order of the rows: shuffled, or as they stand."""

    def updates(self, n_rows: int) -> int:
        """How many updates to make on `n_rows` rows."""
        return self.Niter or max(min(max(500 * n_rows, 10**5), 10**7), 20 * n_rows)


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
