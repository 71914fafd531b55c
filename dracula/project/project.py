"""A config and its folder."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dracula.cluster.methods.registry import CLUSTERERS
from dracula.cluster.quality_summary import Quality
from dracula.core.arrays import copy_rows
from dracula.core.errors import InputError
from dracula.core.parameters import spelling_of
from dracula.embed.registry import REDUCERS
from dracula.io.listing import RESULT_RECORDS
from dracula.model import Model
from dracula.prepare.spectrum_set import SpectrumSet
from dracula.project import contents, paths, sources
from dracula.project.atomic import require_writable
from dracula.project.commands import COMMANDS, Command
from dracula.project.config.loader import load_config, load_som_config, plain_value
from dracula.project.config.schema import is_key
from dracula.project.config.values import Config, unknown_key
from dracula.project.provenance import locked
from dracula.project.run import Run
from dracula.project.steps.export import folder_model
from dracula.project.steps.preprocess import PREPROCESS, listed_spectra
from dracula.project.steps.registry import FUNCTIONS, STEPS
from dracula.project.terminal import Terminal
from dracula.project.upgrade import upgrade

_PATIENCE = 120.0
"""Seconds that a run with --out waits for its turn to read the folder's model."""


class Project:
    """The commands, from Python. It writes what they write, and hands back sets and models.

    Args:
        config: A config file, or the folder that holds config.py. With `keys`, that folder needs none.
        quiet: Print warnings only.
        **keys: Config keys, over the file's, as `--set` gives them.
    """

    def __init__(self, config: str | os.PathLike[str] = "config.py", *, quiet: bool = False, **keys: Any) -> None:
        path = Path(config).absolute()
        self._path, self._quiet = path / "config.py" if path.is_dir() else path, quiet
        self._keys = {key: plain_value(value) for key, value in keys.items()}
        of_file = load_config(self._path).values if self._path.exists() else {}
        if unknown := [key for key in keys if not is_key(key, of_file | self._keys)]:
            raise unknown_key("Project", unknown[0])
        self._config()

    def _config(self, for_som: bool = False) -> Config:
        """Read anew each time, since a notebook outlasts edits to the file."""
        if self._keys and not self._path.exists():
            return Config(self._path, self._keys)
        config = load_som_config(self._path) if for_som else load_config(self._path)
        return config.changed(self._keys, "Project")

    def run(self, *commands: str, **flags: Any) -> None:
        """Run commands, one after another.

        Args:
            *commands: Their names, with or without "DRAC_" and in any case. With none, DRAC_ALL.
            **flags: A command's flags by their long names, such as `inputs=["new.dat"], redshift=0.02` for "apply".
        """
        for name in commands or ["ALL"]:
            command = COMMANDS[spelling_of("DRAC_" + name.upper().removeprefix("DRAC_"), COMMANDS, "command")]
            known = [names[-1].lstrip("-").replace("-", "_") for names, _ in command.flags]
            if unknown := flags.keys() - set(known):
                raise InputError(
                    f"{command.name} has no flag {unknown.pop()!r}; its flags are: {', '.join(known) or 'none'}"
                )
            run_command(command, self._config(command.reads_som_config), Terminal(self._quiet), flags)

    @property
    def spectra(self) -> SpectrumSet:
        """What DRAC_PREPROCESS made, or the config's ready matrix."""
        with opened(self._config(), Terminal(quiet=True)) as run:
            errors = contents.errors(run, "Autoencoder")
            is_lazy = errors is not None and not isinstance(errors, np.ndarray)
            found = replace(
                contents.spectra(run),
                errors=copy_rows(errors, slice(None)) if is_lazy and errors is not None else errors,
            )
            if sources.prepared(run, paths.FLUX):
                found.flux = contents.matrix(run, paths.FLUX)
            if sources.binned_file(run):
                found.binned, found.lines = contents.matrix(run, paths.BINNED), contents.fitted_lines(run)
            if sources.prepared(run, paths.REJECTED):
                found.rejected = contents.table(run, paths.REJECTED, "reason")
            return found

    @property
    def model(self) -> Model:
        """The folder's clusters and classifier, as DRAC_EXPORT would write them, but with all the rows' columns."""
        with opened(self._config(), Terminal(quiet=True), models_only=True) as run:
            if run.config.settings.REDUCED_DATA_EXTERNAL:
                return contents.model(run)
            model = folder_model(run)
            with suppress(InputError):
                if model.grouping:
                    model.grouping, model.training_matrix = contents.grouping(run), contents.spectra(run).matrix
            return model

    @property
    def quality(self) -> Quality:
        """What DRAC_QUALITY found. It is run now unless it is up to date."""
        with opened(self._config(), Terminal(quiet=True)) as run:
            figures = contents.json(run, paths.QUALITY)
            return Quality(
                figures, contents.table(run, paths.CONFIDENCE, "confidence") if figures["stability"] else None
            )


@contextmanager
def opened(config: Config, terminal: Terminal, *, models_only: bool = False, out: Path | None = None) -> Iterator[Run]:
    """Hold the config's folder for one command.

    With a folder for `out`put, that one is held instead. The config's is then held only while its model is read.
    """
    with ExitStack() as results, ExitStack() as project:
        if out:
            require_writable(out / RESULT_RECORDS / ".lock")
            results.enter_context(locked(out / RESULT_RECORDS))
        if uses_folder := config.has_file or not out:
            project.enter_context(
                locked(config.folder / config.records, _PATIENCE) if out else locked(config.folder / config.records)
            )
        run = Run(config, terminal, STEPS, results=out)
        run.trusts_prepared = models_only
        if out:
            run.release_folder = project.close
            run.workspaces["results"].recover()
        if uses_folder:
            run.workspaces["out"].recover()
            upgrade(run)
        if uses_folder and models_only and config.reads_spectra:
            _take_in_new_columns(run)
        yield run


def _take_in_new_columns(run: Run) -> None:
    """Bring rows.csv up to date with a catalogue that still lists the same spectra, without a look at those."""
    with suppress(InputError):
        if run.config.settings.CATALOG and run.record(paths.ROWS).get("inputs", {}).get(
            "the list of spectra"
        ) == listed_spectra(run):
            run.relist(PREPROCESS, over_edits=False)


def _warn_of_idle_overrides(run: Run, command: Command) -> None:
    """A config may keep every method's keys. But one that is given for this run alone is meant to change it."""
    config = run.config
    if command.name.startswith(("DRAC_COMPARISON", "DRAC_RECONSTRUCTION")) or config.sets("RECONSTRUCTION"):
        return  # They run several methods.
    for step, methods in (("REDUCTION", REDUCERS), ("CLUSTERING", CLUSTERERS)):
        in_use = getattr(config.settings, f"{step}_METHOD")
        for key in config.idle_keys(methods, in_use):
            if config.place(key) in {"--set", "Project"}:
                run.terminal.warn(
                    f"{key} has no effect, since {step}_METHOD is {in_use}; its keys start with {in_use}_."
                )


def run_command(command: Command, config: Config, terminal: Terminal, flags: dict[str, Any]) -> None:
    """Run a command's own function, or else its steps."""
    steps, flags = [step for step in STEPS if command in (step.command, step.also_in)], dict(flags)
    out = (given := flags.pop("out", None)) and Path(given).expanduser().absolute()
    if out and out.resolve() == (config.folder / steps[0].outputs[0]).parent.resolve():
        out = None  # It is the usual folder, whose records lie with the config's.
    with opened(config, terminal, models_only=command.uses_models_only, out=out) as run:
        _warn_of_idle_overrides(run, command)
        if command.name in FUNCTIONS:
            FUNCTIONS[command.name](run, **flags)
        for step in steps[1:]:
            run.check_outputs(step)
        for step in (step for step in steps if step.possible(run)):
            run.execute(step, **(flags if step.command.flags else {}))
