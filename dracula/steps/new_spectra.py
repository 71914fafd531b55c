"""The INPUT of DRAC_APPLY and DRAC_CLASSIFY: files or a matrix, in parts, through a saved model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from dracula.core.arrays import Array, row_slices, take
from dracula.core.errors import InputError, located
from dracula.reduction.base import check_errors, usable
from dracula.spectra.batch import Batch, Entry, prepare_files
from dracula.spectra.recipe import Recipe
from dracula.spectra.spectrum import ReadOptions
from dracula.steps import listing, stages
from dracula.steps.run import Run
from dracula.steps.saved import Saved
from dracula.steps.workers import on_threads, run_tasks
from dracula.workspace.fingerprints import of_listing
from dracula.workspace.matrices import read_matrix, read_named_matrix

Result = TypeVar("Result")
_MATRICES_ONLY = (
    "This model was trained on a ready matrix, so it takes matrices only. For it to take raw spectra, declare how that "
    "matrix was made (WAVELENGTH_DATA and the PREPROCESS_ keys) and train it again"
)


@dataclass
class Request:
    """What the command line asked for. Paths are relative to the current folder."""

    inputs: Sequence[str] = ()
    catalog: str | None = None
    matrix: str | None = None
    errors: str | None = None
    known: dict[str, str] = field(default_factory=dict)
    """Catalogue columns given as flags, for every file."""

    def matrices(self, saved: Saved) -> list[str]:
        """The inputs that are matrices: all of them, for a model that takes nothing else."""
        named = [name for name in self.inputs if not saved.recipe or name.endswith(".npy")]
        return [*named, self.matrix] if self.matrix else named


@dataclass
class _Files:
    entries: list[Entry]
    recipe: Recipe
    options: ReadOptions

    def load(self) -> Batch:
        return prepare_files(self.entries, self.recipe, self.options)


@dataclass
class _MatrixRows:
    """Some rows of a matrix. A mapped file travels as its path, and is opened where the rows are needed."""

    file: str
    rows: slice
    values: Array | Path
    errors: Array | Path | None
    names: list[str] | None
    known: dict[str, str]

    def load(self) -> Batch:
        def read(source: Array | Path) -> Array:
            return take(read_matrix(source), self.rows) if isinstance(source, Path) else source

        values = read(self.values)
        numbers = range(self.rows.start + 1, self.rows.stop + 1)
        rows = [{"file": self.file, "row": str(number), **self.known} for number in numbers]
        for row, name in zip(rows, self.names or (), strict=False):
            row["name"] = name
        return Batch(values, None if self.errors is None else read(self.errors), None, rows, [])


Part = _Files | _MatrixRows


@dataclass
class Job:
    """The parts of a request, and what they came from."""

    parts: list[Part]
    inputs: stages.Files


def plan(run: Run, request: Request, saved: Saved) -> Job:
    """Split a request into parts, once it is known that the model can take it."""
    if not (request.inputs or request.catalog or request.matrix):
        raise InputError("there is no input; give spectrum files or folders, --catalog FILE or --matrix FILE")
    matrices = request.matrices(saved)
    names = [name for name in request.inputs if name not in matrices]
    if request.errors and len(matrices) != 1:
        raise InputError("--errors goes with exactly one matrix")
    job = Job([], {})
    for name in matrices:
        job.parts += _matrix_parts(name, request, saved)
        job.inputs[name] = Path(name).absolute()
    if request.catalog and not saved.recipe:
        raise InputError(f"{request.catalog}: {_MATRICES_ONLY}")
    listings = [listing.from_names(names, Path.cwd(), run.config.folder)] if names else []
    if listings and run.config.settings.CATALOG:
        listings = [listings[0].with_rows_from(stages.listing(run))]
    listings += [_from_catalog(run, Path(request.catalog))] if request.catalog else []
    options = listing.read_options(run.config)
    for number, files in enumerate(listings):
        assert saved.recipe is not None
        files.table = files.table.adding(**{key: [value] * len(files.table) for key, value in request.known.items()})
        job.parts += [_Files(files.entries(rows), saved.recipe, options) for rows in files.parts()]
        job.inputs[f"spectra {number + 1}"] = of_listing(files.paths(), files.table["file"].tolist())
    return job


def _from_catalog(run: Run, path: Path) -> listing.Listing:
    """Files lie beside the catalogue, or, if the first is not there, in the config's SPECTRA_DIR."""
    files = listing.from_catalog(path, run.config)
    run.terminal.say_once(*files.table.notes)
    if run.config.settings.SPECTRA_DIR and not Path(next(files.paths())).exists():
        files.folder = run.config.resolve(run.config.settings.SPECTRA_DIR)
    return files


def _matrix_parts(name: str, request: Request, saved: Saved) -> list[Part]:
    mend = "Give a matrix on the model's own grid" if saved.recipe else _MATRICES_ONLY
    try:
        values, names = read_named_matrix(Path(name))
    except InputError as error:
        raise InputError(f"{error}. {mend}") from None
    errors = read_matrix(Path(request.errors)) if request.errors else None
    if values.shape == (saved.n_columns, 1):
        values, errors = np.asarray(values).T, None if errors is None else np.asarray(errors).T
    if values.shape[1] != saved.n_columns:
        raise InputError(f"{name} has {values.shape[1]} columns, but the model's grid has {saved.n_columns}. {mend}")
    if errors is not None:
        with located(request.errors):
            check_errors(values, errors)

    def source(matrix: Array, file: str, rows: slice) -> Array | Path:
        return Path(file).absolute() if isinstance(matrix, np.memmap) else take(matrix, rows)

    return [
        _MatrixRows(
            name,
            rows,
            source(values, name, rows),
            None if errors is None else source(errors, request.errors or "", rows),
            names and names[rows],
            request.known,
        )
        for rows in row_slices(*values.shape)
    ]


def _load(part: Part) -> Batch:
    return part.load()


def _load_then(use: Callable[[Batch], Result], part: Part) -> Result:
    return use(part.load())


def process(run: Run, job: Job, use: Callable[[Batch], Result], title: str) -> Iterator[Result]:
    """`use` on each part's rows, in order.

    On Dask the workers do it all. Locally they only read files: the networks already use every core.
    """
    if run.config.settings.DASK_SCHEDULER:
        results = run_tasks(run, partial(_load_then, use), job.parts, len(job.parts))
    else:
        n_files = sum(len(part.entries) for part in job.parts if isinstance(part, _Files))
        results = on_threads(use, run_tasks(run, _load, job.parts, n_files // 200))
    with run.terminal.progress(title) as progress:
        for done, result in enumerate(results, 1):
            progress(done / len(job.parts))
            yield result


def without_unusable(batch: Batch, *, takes_gaps: bool) -> Batch:
    """The batch with the rows that a model cannot take moved among the rejected."""
    good = usable(batch.matrix, batch.errors if takes_gaps else None)
    varies = batch.matrix.max(axis=1, where=good, initial=-np.inf) > batch.matrix.min(
        axis=1, where=good, initial=np.inf
    )
    whole = np.asarray(good.any(axis=1) if takes_gaps else good.all(axis=1))
    kept = whole & (varies | (batch.matrix.shape[1] == 1))
    if kept.all():
        return batch
    rejected = list(batch.rejected)
    for index in np.flatnonzero(~kept):
        reason = "constant: every value is the same" if whole[index] else "missing values: the model cannot take them"
        rejected.append(
            {key: value for key, value in batch.rows[index].items() if key in {"file", "row", "spectrum"}}
            | {"reason": reason}
        )
    matrix, errors, flux = (
        None if array is None else array[kept] for array in (batch.matrix, batch.errors, batch.flux)
    )
    assert matrix is not None
    return Batch(matrix, errors, flux, [batch.rows[index] for index in np.flatnonzero(kept)], rejected)
