"""How a step and its command are declared."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Flag = tuple[tuple[str, ...], dict[str, Any]]
Sources = Mapping[str, Path | str | None]
"""What something is made from, by a name for messages: files, or fingerprints. None is not used."""
Input = Callable[[Any], Sources]
"""From the Run. Asking for another step's output checks that it is current."""


def flag(*names: str, **options: Any) -> Flag:
    """The arguments of argparse's `add_argument`."""
    return names, options


def switch(*names: str, help: str) -> Flag:
    return flag(*names, action="store_true", help=help)


def between(low: float, high: float, kind: type = float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low:g} and {high:g}")
        return kind(text)

    return number


WINDOW = switch("-w", "--window", help="also show the plots in windows")
OUT = flag(
    "--out", type=Path, metavar="DIR", help="write the results here; runs with different DIR do not wait for each other"
)
LAYOUT = (
    switch("-nl", "--no_label", help="leave out the labels"),
    flag(
        "-hs", "--horiz_space", type=between(0, 5), metavar="F", help="horizontal space between panels, as a fraction"
    ),
    flag("-vs", "--vert_space", type=between(0, 5), metavar="F", help="vertical space between panels, as a fraction"),
    WINDOW,
)


@dataclass(frozen=True)
class Command:
    """A console command. It runs the steps that name it, or else its own `function`."""

    name: str
    summary: str
    flags: tuple[Flag, ...] = ()
    function: Callable[..., None] | None = None
    reads_som_config: bool = False
    uses_models_only: bool = False
    """Whether it must work without the raw training spectra, and with a catalogue that has since changed."""
    needs_config: bool = True
    """If not, it reads one only when --config names it."""


@dataclass(frozen=True)
class Listing:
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
    listing: Listing | None = None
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
