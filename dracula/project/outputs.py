"""What a step writes. Nothing appears until the step has ended well."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from astropy.table import Table

from dracula.core.arrays import Array
from dracula.io.matrices import write_matrix
from dracula.io.model_files import save_model
from dracula.io.replacing import write_json
from dracula.io.table_writing import write_table
from dracula.project.atomic import Change
from dracula.project.config.values import Config
from dracula.project.terminal import Terminal

TEXT_UP_TO = 20_000_000
"""Values in a matrix beyond which it is written as .npy."""


@dataclass
class Outputs:
    """Names are those of `paths`, or like them."""

    config: Config
    terminal: Terminal
    change: Change
    record: dict[str, Any]
    place_of: Callable[[str], str]
    """Where in the workspace the output of this name goes."""
    to_show: list[Any] = field(default_factory=list)
    """Figures to open in windows afterwards."""

    @property
    def details(self) -> dict[str, Any]:
        """Results to keep in the record."""
        details: dict[str, Any] = self.record["details"]
        return details

    def path(self, name: str) -> Path:
        return self.change.scratch(self.place_of(name))

    def matrix_path(self, name: str, n_values: int) -> Path:
        """Where to write a matrix: as .dat or .npy by its size, unless the name says which."""
        chosen = self.config.settings.MATRIX_FORMAT
        if Path(name).suffix or chosen == "text" or (chosen == "auto" and n_values <= TEXT_UP_TO):
            return self.path(name if Path(name).suffix else f"{name}.dat")
        reason = "MATRIX_FORMAT" if chosen == "npy" else f"over {TEXT_UP_TO:,} values"
        self.terminal.say_once(f"Matrices are written as memory-mapped .npy, not as text ({reason}).")
        return self.path(f"{name}.npy")

    def matrix(self, name: str, values: Array) -> None:
        write_matrix(self.matrix_path(name, values.size), values)

    def table(self, name: str, table: Table) -> None:
        write_table(self.path(name), table)

    def json(self, name: str, content: Any) -> None:
        write_json(self.path(name), content)

    def model(self, name: str, part: Any) -> None:
        save_model(self.path(name), {"model": part})

    def figures(self, figures: Mapping[str, Any], *, show: bool = False) -> None:
        from dracula.plots.drawing.style import save

        for name, figure in figures.items():
            save(figure, self.path(name))
        self.to_show += figures.values() if show else ()
