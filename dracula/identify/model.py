"""A trained typer, and the one that comes with the package."""

from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.core.workers import one_thread
from dracula.data.transient_types import group_of
from dracula.identify import network
from dracula.identify.grid import GRID, TyperGrid
from dracula.identify.network import Weights
from dracula.identify.posterior import Posterior
from dracula.io.model_files import load_model

SHIPPED = Path(__file__).with_name("weights.npz")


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

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(map(group_of, self.types)))

    @property
    def membership(self) -> Array:
        """(groups, types) True where the type is in the group."""
        return np.array([[group_of(name) == group for name in self.types] for group in self.groups])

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

    def read(self, flux: Array) -> Posterior:
        """What the networks make of a few hundred rows (rows, bins) at most, on the typer's grid."""
        inputs = self.grid.channels(flux)
        readings = [network.read(np, self.grid, weights, inputs) for weights in self._ready]
        masses = [self._probabilities(reading.logits) / len(readings) for reading in readings]
        others = zip(*(reading[1:] for reading in readings), strict=True)
        return Posterior(self.grid, *(np.concatenate(parts, axis=1) for parts in (masses, *others)))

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
