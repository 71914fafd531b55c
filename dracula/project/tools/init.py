"""DRAC_INIT: a short config for the data that lie beside it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from astropy.table import Table

from dracula.core.errors import InputError
from dracula.data.rows import has, numbers, object_numbers, with_columns, with_ids
from dracula.data.selection import choose_rows
from dracula.embed.evolution.reducer import EvolutionParameters
from dracula.io.catalog import read_catalog
from dracula.io.replacing import replacing
from dracula.prepare.describing import phases_of
from dracula.prepare.planning import choose_preset
from dracula.presets.base import Preset
from dracula.presets.registry import PRESETS
from dracula.project import sources
from dracula.project.config.loader import parse_overrides
from dracula.project.config.reference import every_key
from dracula.project.config.values import Config
from dracula.project.run import Run
from dracula.project.terminal import Terminal

_SOURCES = ("CATALOG", "SPECTRA", "ORG_DATA")
_TABLES = ("catalog*.*", "*.csv", "*.tsv", "*.ecsv", "*.xlsx")
_MOST_TABLES = 20
# Objects for each cluster, below which a mask would leave too few.
_OBJECTS_PER_CLUSTER = 3
_FEWEST_FOLLOWED = 12
"""Objects with several epochs, from which Evolution learns how a spectrum ages."""


@dataclass
class Starter:
    """The keys to set, and what to tell the user."""

    values: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    next_step: str = "Run DRAC_ALL."

    @classmethod
    def beside(cls, path: Path, given: dict[str, Any]) -> Self:
        """Look at the data beside a config that is to be written at `path`, with some keys `given`."""
        Config(path, given, dict.fromkeys(given, "DRAC_INIT"))
        source = {} if any(given.get(key) for key in _SOURCES) else _find_source(path.parent)
        self = cls(source | given)
        config, rows = Config(path, self.values), None
        try:
            rows = self._look_at_data(config)
        except InputError as error:
            self.notes.append(str(error) if "\n" in str(error) else f"{error}.")
            self.next_step = "Complete it, then run DRAC_ALL."
        if name := config.preprocess.preset or self.values.get("PREPROCESS_preset"):
            self.values["PREPROCESS_preset"] = name
            self._choose_spectra_to_compare(PRESETS[name], rows, config)
        return self

    def _choose_spectra_to_compare(self, preset: Preset, rows: Table | None, config: Config) -> None:
        """By the preset's mask. Transients change with age, which a window of phases or Evolution takes out."""
        if rows is not None and preset.kind == "transient" and has(rows, "t_max"):
            rows = with_columns(rows, phase=phases_of(rows))
        has_window = rows is None or _leaves_enough(rows, preset, config)
        is_open = preset.kind == "transient" and not any(
            key in {"MASK_WHERE", "MASK_DATA", "ORG_DATA"} or key.startswith(("REDUCTION_", "Autoencoder_"))
            for key in self.values
        )
        followed = _objects_followed_in_time(rows) if is_open and rows is not None else 0
        if followed >= _FEWEST_FOLLOWED and (preset.prefers_whole_objects or not has_window):
            self.values["REDUCTION_METHOD"] = "Evolution"
            self.notes.append(
                f"{followed:,} objects have spectra at several phases, so Evolution compares whole objects, "
                "whatever their ages."
            )
        elif has_window:
            self.values.setdefault("MASK_WHERE", dict(preset.mask))
        elif is_open:
            self.notes.append("Too few spectra have phases to take age out, so the clusters may follow it.")

    def _look_at_data(self, config: Config) -> Table:
        settings = config.settings
        if settings.ORG_DATA:
            return read_catalog(path, needs_files=False) if (path := config.file("ROWS_DATA")) else Table()
        source = sources.source(Run(config, Terminal(quiet=True), ()))
        choice = choose_preset(config.preprocess, source)
        self.values["PREPROCESS_preset"] = choice.preset
        self.notes += [*source.table.meta.get("notes", ()), str(choice)]
        self.notes += [choice.others[0].upper() + choice.others[1:]] if choice.others else []
        return source.table

    def text(self) -> str:
        """The config itself. A key that is not set is shown as a comment."""
        values = dict(self.values)
        preset = PRESETS.get(values.get("PREPROCESS_preset", ""))

        mask_note = "Every spectrum is clustered. With the next line, only some are; the reducer learns from all."
        if values.get("REDUCTION_METHOD") == "Evolution":
            mask_note = "Evolution clusters whole objects. Any other reducer needs the next line, to compare like ages."
        if "MASK_WHERE" in values:
            is_usual = preset and values["MASK_WHERE"] == preset.mask
            reason = preset.mask_reason if preset and is_usual else "The spectra to cluster."
            mask_note = f"{reason} The reducer learns from all."

        def line(key: str, example: Any) -> str:
            return f"{key} = {values.pop(key)!r}" if key in values else f"# {key} = {example!r}"

        lines = [
            '"""DRACULA settings. This file is Python. Run DRAC_ALL here; DRAC_INIT --full lists every key."""',
            "",
            *(line(key, None) for key in (*_SOURCES, "SPECTRA_DIR") if key in values),
            "",
            f"# The kind of object: {', '.join(PRESETS)}.",
            line("PREPROCESS_preset", "supernova"),
            "",
            f"# {mask_note}",
            line("MASK_WHERE", dict((preset or PRESETS["supernova"]).mask)),
            "",
            "# Autoencoder, factors, Evolution, pca, empca, kpca, isomap, DeepLearning or PartialGeneral.",
            line("REDUCTION_METHOD", preset.reducer if preset and not self.values.get("ORG_DATA") else "Autoencoder"),
            "",
            "# The number of clusters is your choice, not a result: DRAC_COMPARISON tries others.",
            line("CLUSTERING_METHOD", "KMeans"),
            line("KMeans_n_clusters", 4),
            "",
            "# Labels and notes that you saved from the report.",
            line("ANNOTATIONS", "annotations.csv"),
        ]
        return "\n".join([*lines, *([""] if values else []), *(line(key, None) for key in list(values))]) + "\n"


def _find_source(folder: Path) -> dict[str, Any]:
    """catalog.csv, or the one table that lists files, or a folder or a glob of spectra."""
    if not (folder / "catalog.csv").exists():
        tables = sorted({path for pattern in _TABLES for path in folder.glob(pattern)})
        listing_files = [path for path in tables if _lists_files(path)] if len(tables) <= _MOST_TABLES else []
        if len(listing_files) == 1:
            return {"CATALOG": listing_files[0].name}
        for pattern in () if listing_files else ("spectra", "*.fit*"):
            if any(folder.glob(pattern)):
                return {"SPECTRA": pattern}
    return {"CATALOG": "catalog.csv"}


def _lists_files(path: Path) -> bool:
    with suppress(InputError):
        return has(read_catalog(path), "file")
    return False


def _leaves_enough(rows: Table, preset: Preset, config: Config) -> bool:
    """Whether the catalogue has the columns that the preset's mask needs, and enough objects that pass it."""
    with suppress(InputError):
        rows = with_ids(rows, len(rows))
        objects = set(object_numbers(rows)[choose_rows(rows, preset.mask)].tolist())
        return len(objects) >= _OBJECTS_PER_CLUSTER * max(config.clusterer.counts().values(), default=4)
    return False


def _objects_followed_in_time(rows: Table) -> int:
    """How many have two or more phases among those that Evolution uses."""
    first, last = EvolutionParameters().phases
    phases = numbers(rows, "phase")
    dated = (phases >= first) & (phases <= last)
    epochs = np.unique(np.column_stack((object_numbers(with_ids(rows, len(rows))), phases.round()))[dated], axis=0)
    return int((np.bincount(epochs[:, 0].astype(int)) > 1).sum())


def write_config(
    given: Path | None, overrides: Sequence[str], terminal: Terminal, *, preset: str | None, full: bool
) -> None:

    if (path := given or Path("config.py")).exists():
        raise InputError(f"{path} exists, and DRAC_INIT never overwrites; move it, or give another --config")
    starter = Starter.beside(
        path.absolute(), parse_overrides(overrides) | ({"PREPROCESS_preset": preset} if preset else {})
    )
    with replacing(path) as scratch:
        scratch.write_text(every_key(starter.values) if full else starter.text(), encoding="utf-8")
    terminal.say_once(*starter.notes, f"Wrote {path}. {starter.next_step}")
