"""One command's config, folders and terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dracula.config.values import Config
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.core.table import Table
from dracula.steps.terminal import Terminal
from dracula.workspace.matrices import read_matrix, read_vector
from dracula.workspace.own_files import read_own_matrix, read_own_table
from dracula.workspace.provenance import Stage, Workspace, locked
from dracula.workspace.tables import read_table

TEXT_UP_TO = 20_000_000
"""Values in a matrix beyond which it is written as .npy."""


@dataclass
class Run:
    """A sweep's cases share `prepared`, and some share `reduced`; otherwise all three are the config's folder."""

    config: Config
    terminal: Terminal
    prepared: Workspace
    reduced: Workspace
    out: Workspace
    memo: dict[str, Any] = field(default_factory=dict)
    """What is slow to work out and cannot change during the command."""
    untouched: set[Path] = field(default_factory=set)
    """The outputs that `read` has found to be exactly what their step wrote."""

    @classmethod
    def at(cls, config: Config, terminal: Terminal, reduced: Path | None = None, out: Path | None = None) -> "Run":
        """A run in the config's folder, or with some outputs elsewhere."""
        folders = [config.folder, reduced or config.folder, out or config.folder]
        workspaces = {folder: Workspace(folder, terminal.say, config.input_files()) for folder in folders}
        return cls(config, terminal, workspaces[folders[0]], workspaces[folders[1]], workspaces[folders[2]])

    def refuse_stale(self, workspace: Workspace, stage: Stage, path: Path) -> None:
        """Stop, naming the command to run, if an output no longer follows from the config."""
        if reason := workspace.why_stale(stage, path):
            raise InputError(f"{path.relative_to(self.config.folder)} {reason}; run {stage.command}")

    def read(self, workspace: Workspace, stage: Stage, name: str) -> Path:
        """The path of a stage's output, if it follows from the config or is the user's own."""
        path = workspace.locate(stage, name)
        self.refuse_stale(workspace, stage, path)
        if workspace.is_ours(stage, path):
            self.untouched.add(path)
        else:
            self.untouched.discard(path)
            shown = path.relative_to(self.config.folder)
            self.terminal.say_once(f"{shown} is not what {stage.command} wrote, so it is taken as your own.")
        return path

    def matrix(self, path: Path) -> Array:
        """The matrix in a file: exactly if it is our own, and with tolerance if it is the user's."""
        return read_own_matrix(path) if path in self.untouched else read_matrix(path)

    def vector(self, path: Path) -> Array:
        """Likewise, the numbers in a file with one column."""
        return np.array(read_own_matrix(path), float).ravel() if path in self.untouched else read_vector(path)

    def table(self, path: Path, heading: str) -> Table:
        """Likewise, a table that a step wrote, which has this `heading`."""
        return read_own_table(path) if path in self.untouched else read_table(path, {heading: heading}.get)

    def matrix_suffix(self, n_values: int) -> str:
        """.dat or .npy, for a matrix of this size."""
        chosen = self.config.settings.MATRIX_FORMAT
        if chosen == "text" or (chosen == "auto" and n_values <= TEXT_UP_TO):
            return ".dat"
        reason = "MATRIX_FORMAT" if chosen == "npy" else f"over {TEXT_UP_TO:,} values"
        self.terminal.say_once(f"Matrices are written as memory-mapped .npy, not as text ({reason}).")
        return ".npy"


def with_default_preset(config: Config, *, classifying: bool = False) -> Config:
    """A classifier's spectra are stars unless the config says otherwise."""
    trains = classifying or config.sets("CLASSIFY") or (config.folder / "info" / "train.json").exists()
    if trains and config.values.get("PREPROCESS_preset") is None and not config.settings.ORG_DATA:
        return config.changed({"PREPROCESS_preset": "star"})
    return config


@contextmanager
def open_run(config: Config, terminal: Terminal, *, classifying: bool = False) -> Iterator[Run]:
    """Hold the config's folder for one command."""
    with locked(config.folder):
        yield Run.at(with_default_preset(config, classifying=classifying), terminal)
