"""The settings that every fit shares."""

from dracula.core.parameters import Parameters, Seed
from dracula.data.census import CountBy


class FitOptions(Parameters):
    """The general config keys of these names; `divide_continuum` is REDUCTION_divide_continuum."""

    seed: Seed | None = None
    count_by: CountBy = "object"
    set_aside_extremes: bool = True
    divide_continuum: bool | None = None
    h2o_url: str | None = None

    def seed_or(self, usual: int = 0) -> int:
        """The seed, or a method's customary one where none is given."""
        return usual if self.seed is None else self.seed
