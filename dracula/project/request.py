"""The INPUT of DRAC_APPLY, DRAC_CLASSIFY and DRAC_TYPE. Paths are relative to the current folder.

Each config key that bears on new spectra is obeyed, or else refused.
"""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.annotations import annotated
from dracula.data.rows import with_columns, with_ids
from dracula.io.catalog import read_catalog
from dracula.io.source import Source
from dracula.model import Model
from dracula.prepare.corrections import UNCORRECTED, Corrections
from dracula.prepare.layout import Layout
from dracula.prepare.new_spectra import ModelInput, NewSpectra
from dracula.prepare.recipe import Window
from dracula.project import contents, paths, sources
from dracula.project.commands import COMMANDS
from dracula.project.config.values import READ_KEYS, Config
from dracula.project.outputs import Outputs
from dracula.project.run import Run

AS_OBSERVED_KEYS = tuple(f"PREPROCESS_{name}" for name in ("range", "mask_observed", "mask_rest", "deredden", "r_v"))
"""The only PREPROCESS_ keys that a model can obey if it takes spectra as they were observed."""
OBEYED_KEYS = (
    *READ_KEYS,
    *("CATALOG", "CATALOG_COLUMNS", "SPECTRA_DIR", "ANNOTATIONS"),
    *("PLOT_EXT", "N_JOBS", "DASK_SCHEDULER", "DASK_TIMEOUT"),
)
"""Those that describe the input, the plots or the workers."""


def corrections_for(run: Run, layout: Layout, *, is_folders: bool, own_keys: Container[str] = ()) -> Corrections:
    """What the config asks to be done to spectra that a model takes as observed; nothing, for a model with a recipe.

    `is_folders` says that the config made the model. Its `PREPROCESS_range` is then that of its matrix alone.
    The `own_keys` are those that the command obeys by itself.
    """
    config = run.config
    if is_folders:
        return Corrections.of(config.preprocess) if layout.is_as_observed else UNCORRECTED
    _refuse_other_steps_keys(config, layout, own_keys)
    if not layout.is_as_observed:
        _refuse_another_recipe(config, layout)
        return UNCORRECTED
    if config.preprocess.range:
        low, high = config.preprocess.range
        run.terminal.say_once(f"Only {low:g} to {high:g} Å of each file, as it stands, is used (PREPROCESS_range).")
    if others := [key for key in config.values if key.startswith("PREPROCESS_") and key not in AS_OBSERVED_KEYS]:
        run.terminal.say_once(f"These keys are for DRAC_PREPROCESS, and play no part in typing: {', '.join(others)}.")
    return Corrections.of(config.preprocess, range=config.preprocess.range)


def _refuse_other_steps_keys(config: Config, layout: Layout, own_keys: Container[str]) -> None:
    """A config file serves many steps. Without one, every key was given for this command."""
    for key in () if config.has_file else config.values:
        is_for_input = key in AS_OBSERVED_KEYS if layout.is_as_observed else key.startswith("PREPROCESS_")
        if not (is_for_input or key in OBEYED_KEYS or key in own_keys):
            advice = "; leave it out"
            if key.startswith("PREPROCESS_"):
                advice = f", which takes spectra as they were observed; it obeys {', '.join(AS_OBSERVED_KEYS)}"
            raise InputError(f"{config.place(key)}: {key} makes no difference to a finished model{advice}")


def _refuse_another_recipe(config: Config, layout: Layout) -> None:
    """New spectra must be prepared as the training spectra were, or their features would mean something else."""
    settings = config.preprocess
    if layout.recipe is None or layout.preset_name is None:
        differing = dict.fromkeys(() if config.has_file else settings.model_fields_set, "not known")
    else:
        differing = settings.differences_from(layout.recipe, layout.preset_name)
    for name, value in differing.items():
        key = f"PREPROCESS_{name}"
        raise InputError(
            f"{config.place(key)}: {key} is {config.values[key]!r}, but for the model's training spectra it was "
            f"{value}, and new ones are prepared as those were; leave it out, or train a model with it"
        )


@dataclass
class Request:
    """What the command line asked for."""

    run: Run
    out: Outputs
    _: KW_ONLY
    inputs: Sequence[str] = ()
    catalog: str | None = None
    matrix: str | None = None
    rows: str | None = None
    errors: str | None = None
    redshift: float | None = None
    rest_frame: bool = False
    phase: float | None = None
    name: str | None = None
    fit_redshift: bool = False
    masks: tuple[Window, ...] = ()
    """Observed wavelengths to leave out, for a model that takes spectra as they were observed."""
    has_folders_model: bool = False
    """Whether the model is the one that the config made, and so has already been checked against its keys."""
    wants_labels: bool = False
    """Whether the config's own spectra, if they are an input, get their ROWS_DATA and ANNOTATIONS."""
    own_keys: tuple[str, ...] = ()
    """Config keys that the command obeys by itself."""

    def __post_init__(self) -> None:
        self.inputs = [str(name) for name in ([self.inputs] if isinstance(self.inputs, str | Path) else self.inputs)]
        if not (self.inputs or self.catalog or self.matrix):
            flags = (names for names, _ in COMMANDS[self.out.record["command"]].flags)
            other = " or --matrix FILE" if ("--matrix",) in flags else ""
            raise InputError(f"there is no input; give spectrum files or folders, or --catalog FILE{other}")
        self._given: dict[str, object] = {
            "redshift": self.redshift,
            "rest_frame": self.rest_frame or None,
            "phase": self.phase,
            "name": self.name,
        }
        self.out.record["settings"] = self._given | {"fit_redshift": self.fit_redshift}
        for name in filter(None, (*self.inputs[:1000], self.catalog, self.matrix, self.rows, self.errors)):
            self.note_input(name)

    def note_input(self, name: str | Path) -> None:
        """Record a file's content among the inputs, and keep outputs from going over it."""
        _note_input(self.run, self.out, Path(name))

    def spectra(self, model_input: ModelInput, *, needs_errors: bool = False) -> NewSpectra:
        """The inputs, for a model that takes this."""
        config, layout = self.run.config, model_input.layout
        matrices = [name for name in self.inputs if not layout.takes_files or name.endswith(".npy")]
        names = [name for name in self.inputs if name not in matrices]
        matrices += [self.matrix] if self.matrix else []
        if (self.errors or self.rows) and len(matrices) != 1:
            raise InputError(f"{'--errors' if self.errors else '--rows'} goes with exactly one matrix")
        errors = self.errors or (self._training_errors(matrices) if needs_errors and matrices else None)
        new = NewSpectra(model_input, config.workers, self.run.terminal)
        for name in matrices:
            new.add_matrix(name, errors, self._given, self._rows_of(name))
        if self.fit_redshift and not (names or self.catalog):
            raise InputError("--fit-redshift needs raw spectra; a matrix is already prepared")
        self.fit_redshift |= bool(layout.recipe and config.preprocess.fit_redshift)
        corrections = corrections_for(self.run, layout, is_folders=self.has_folders_model, own_keys=self.own_keys)
        corrections = replace(corrections, mask_observed=corrections.mask_observed + self.masks)
        for source in self._sources(names):
            new.add_files(source.with_values(**self._given), fit_redshift=self.fit_redshift, corrections=corrections)
            if preset := layout.preset:
                self.run.terminal.say_once(f"Preset: {preset.name}, for {preset.subject} (the model's own).")
        return new

    def _rows_of(self, matrix: str) -> Table | None:
        """What --rows says; or ROWS_DATA, of the config's own matrix."""
        config, path = self.run.config, self.rows and Path(self.rows)
        is_own = not path and self.wants_labels and self._is_named_by("ORG_DATA", matrix)
        if is_own and (listed := config.settings.ROWS_DATA) and config.resolve(listed).exists():
            path = config.resolve(listed)
        known = read_catalog(path, needs_files=False, columns=config.settings.CATALOG_COLUMNS) if path else None
        if is_own and contents.annotations(self.run):
            return with_columns(known or Table(), label=contents.rows(self.run)["label"])
        return known

    def _is_named_by(self, key: str, name: str) -> bool:
        own = getattr(self.run.config.settings, key)
        return bool(own) and self.run.config.resolve(own).resolve() == Path(name).resolve()

    def _annotated(self, own: Source) -> Source:
        """The config's catalogue, with the labels that a classifier learns from it."""
        if not (self.wants_labels and (lines := contents.annotations(self.run))):
            return own
        labels = annotated(with_ids(own.table, len(own.table)), lines)["label"]
        return replace(own, table=with_columns(own.table, label=labels))

    def _training_errors(self, matrices: list[str]) -> str | None:
        """A model trained with errors gives other features without them. The training matrix's own are known."""
        with suppress(InputError):
            path = sources.errors_file(self.run, self.run.config.settings.REDUCTION_METHOD)
            if path and [Path(name).resolve() for name in matrices] == [sources.matrix_file(self.run).resolve()]:
                return str(path)
        self.run.terminal.warn("the model was trained with errors, and this matrix has none; give them with --errors.")
        return None

    def _sources(self, names: list[str]) -> Iterator[Source]:
        config, settings = self.run.config, self.run.config.settings
        if names:
            files = sources.named_spectra(self.run, names, Path.cwd())
            is_listed = settings.CATALOG and config.resolve(settings.CATALOG).exists()
            yield files.with_rows_from(self._annotated(sources.source(self.run))) if is_listed else files
        if self.catalog:
            files = Source.of(catalog=self.catalog, columns=settings.CATALOG_COLUMNS, options=config.read_options)
            self.run.terminal.say_once(*files.table.meta["notes"])
            if settings.SPECTRA_DIR and not Path(next(files.paths())).exists():
                files.folder = config.resolve(settings.SPECTRA_DIR)
            yield self._annotated(files) if self._is_named_by("CATALOG", self.catalog) else files


def _note_input(run: Run, out: Outputs, path: Path) -> None:
    run.protected.add(path.absolute())
    out.record["inputs"] = out.record["inputs"] | {str(path): run.fingerprints.of(path)}


def open_model(run: Run, out: Outputs, path: Path) -> Model:
    """The model that --model names."""
    _note_input(run, out, Path(path))
    return Model.load(path)


def folder_matrix(run: Run) -> Array | None:
    """The matrix that the folder's reducer was trained on, if it is still there."""
    with suppress(InputError):
        run.output(paths.FEATURES)
        return contents.spectra(run).matrix
    return None
