"""How a step is declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from dracula.project.commands import Command

Origins = Mapping[str, Path | str | None]
"""What something is made from, by a name for messages: files, or fingerprints. None is not used."""
Input = Callable[[Any], Origins]
"""From the Run. Asking for another step's output checks that it is current."""


@dataclass(frozen=True)
class RowTable:
    """An output that sets a step's result beside the rows' columns. When only those change, it alone is rewritten."""

    output: str
    inputs: tuple[Input, ...]
    table: Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class Step:
    """One set of outputs, and all that they depend on."""

    name: str
    """Its record is info/<name>.json."""
    command: Command
    function: Callable[..., None]
    """Takes the Run, the Outputs to fill, and the command's flags."""
    inputs: tuple[Input, ...]
    outputs: tuple[str, ...]
    """Names from `paths`. The user may put a file of their own in place of the first."""
    settings: Callable[[Any], dict[str, Any]] = lambda run: {}
    row_table: RowTable | None = None
    in_all: Callable[[Any], bool] = lambda run: False
    """Whether the config calls for it in DRAC_ALL."""
    possible: Callable[[Any], bool] = lambda run: True
    """If not, its command passes over it."""
    also_in: Command | None = None
    """A second command that runs it, with the steps beside it."""
    on_demand: bool = False
    """Whether a step that needs it may run it. It then fits no reducer, clusterer or classifier."""
    scope: Literal["prepared", "reduced", "out", "results"] = "out"
    """A sweep's cases share what is prepared, and some share what is reduced. The results for new spectra go where
    --out says, and cannot be made again from the config, so those that are displaced are kept.
    """
