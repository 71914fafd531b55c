"""The map's settings."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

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
