"""A trained typer, and the one that comes with the package."""

from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.core.workers import one_thread
from dracula.data.kinds import category_of, kind_of_type
from dracula.data.transient_types import group_of, is_transient
from dracula.identify import network
from dracula.identify.grid import GRID, TyperGrid
from dracula.identify.network import Weights
from dracula.identify.posterior import Posterior
from dracula.io.model_files import load_model

SHIPPED = Path(__file__).with_name("weights.npz")
_FIRST_FEW = 2
_NEGLIGIBLE = 0.1
"""The sum of their probabilities of a transient."""


@dataclass(eq=False)
class Typer(Stored):
    """Networks, with what makes their probabilities and errors true."""

    types: list[str]
    networks: list[Weights]
    offsets: Array
    """(types,) Added to the logits, since training draws the rare types more often than observers meet them."""
    temperature: float = 1.0
    redshift_factor: float = 1.0
    """What an error is multiplied by, so that 68% of held-out spectra lie within it."""
    age_factor: float = 1.0
    dated: list[str] | None = None
    """The types that had enough spectra of known phase."""
    typical: Array | None = None
    """(types, ages, rest bins) The mean flux over the continuum, less 1; NaN where too few objects have any."""
    grid: TyperGrid = field(default_factory=lambda: GRID)
    group_of_type: list[str] = field(default_factory=list)
    """The networks give an age for each of these groups, so they must stay as they were in training."""
    tells_nebular: bool = False
    """Whether it saw enough late spectra to say that one is nebular."""
    also_placed: list[str] = field(default_factory=lambda: ["galaxy"])
    """The types beside transients whose redshifts it learnt. A given redshift tells for or against those too."""

    def __post_init__(self) -> None:
        self.group_of_type = self.group_of_type or [group_of(name) for name in self.types]

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(self.group_of_type))

    @property
    def membership(self) -> Array:
        """(groups, types) True where the type is in the group."""
        return np.array([[own == group for own in self.group_of_type] for group in self.groups])

    @cached_property
    def is_transient(self) -> Array:
        """(types,)"""
        return np.array([is_transient(group) for group in self.group_of_type])

    @cached_property
    def kinds(self) -> Array:
        """(types,) The `kind_of_type` of each."""
        return np.array([kind_of_type(name) for name in self.types])

    @cached_property
    def categories(self) -> Array:
        """(types,) The `category_of` each."""
        return np.array([category_of(name) for name in self.types])

    @cached_property
    def _ready(self) -> list[Weights]:
        def single(value: Any) -> Any:
            return [single(one) for one in value] if isinstance(value, list | tuple) else value.astype(np.float32)

        networks = [{name: single(value) for name, value in weights.items()} for weights in self.networks]
        with one_thread():
            return [one | {"spectrum": network.sliding_spectrum(np, self.grid, one["kernel"])} for one in networks]

    def __getstate__(self) -> dict[str, Any]:
        """Workers make `_ready` for themselves: it is six times the size of the rest."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    def read(self, flux: Array, *, stops_early: bool = False) -> Posterior:
        """What the networks make of a few hundred rows (rows, bins) at most, on the typer's grid.

        If it `stops_early`, the first few speak for all where they agree that a row is no transient.
        """
        inputs = self.grid.channels(flux)
        parts: list[list[Array]] = []
        rows = np.arange(len(flux))
        for number, weights in enumerate(self._ready):
            if stops_early and number == _FIRST_FEW:
                rows = np.flatnonzero(sum(part[0].sum(axis=1) for part in parts) @ self.is_transient > _NEGLIGIBLE)
            found = [one.copy() for one in parts[number % _FIRST_FEW]] if len(rows) < len(flux) else []
            if len(rows):
                logits, *others = network.read(np, self.grid, weights, inputs[rows])
                read = [self._probabilities(logits), *others]
                for whole, some in zip(found, read, strict=False):
                    whole[rows] = some
            parts.append(found or read)
        mass, *others = (np.concatenate(one, axis=1) for one in zip(*parts, strict=True))
        return Posterior(self.grid, mass / len(parts), *others)

    def _probabilities(self, logits: Array) -> Array:
        scaled = logits / np.float32(self.temperature) + self.offsets.astype(np.float32)
        # With a floor, since numbers near underflow make arithmetic a hundred times slower.
        odds = np.exp(np.maximum(scaled - scaled.max(axis=(1, 2), keepdims=True), -40))
        return np.asarray(odds / odds.sum(axis=(1, 2), keepdims=True))


@cache
def shipped() -> Typer:
    """The typer that scripts/train_typer.py made."""
    typer: Typer = load_model(SHIPPED, "Install DRACULA again.")["model"]
    return typer
