"""A step's outputs, read once for each command.

What DRACULA wrote is read as it was written, with none of the tolerance that users' files get.
"""

import csv
from collections.abc import Callable
from itertools import islice
from json import loads
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, lazy_rows
from dracula.core.errors import located
from dracula.core.resources import require_memory
from dracula.data.rows import from_cells
from dracula.io.matrices import read_named_matrix
from dracula.io.model_files import load_model
from dracula.io.tables import BATCH_ROWS, read_table, without_apostrophes
from dracula.project import paths
from dracula.project.run import Run, until_outputs_change

Content = TypeVar("Content")


def read_own_table(path: Path, lines: Array | None = None) -> Table:
    """A table that `write_table` wrote, which may have no rows; or only some of its `lines`, from 0, in that order."""
    with path.open(newline="", encoding="utf-8") as file:
        reader = csv.reader(file)
        names = without_apostrophes(np.array(next(reader), text.TEXT)).tolist()
        blocks: list[Array] = [np.empty((0, len(names)), text.TEXT)]
        wanted = set() if lines is None else set(lines.tolist())
        rows = reader if lines is None else (row for line, row in enumerate(reader) if line in wanted)
        while batch := list(islice(rows, BATCH_ROWS)):
            blocks.append(np.array(batch, text.TEXT))
    columns = (without_apostrophes(np.concatenate([block[:, i] for block in blocks])) for i in range(len(names)))
    table = from_cells(dict(zip(names, columns, strict=True)))
    return table if lines is None else table[np.unique(lines, return_inverse=True)[1]]


def read_own_matrix(path: Path) -> Array:
    """A matrix that `write_matrix` wrote. A .npy file is mapped, not loaded."""
    if path.suffix == ".npy":
        mapped: Array = np.load(path, mmap_mode="r", allow_pickle=False)
        return mapped
    from pyarrow import csv as arrow_csv

    with located(path):
        require_memory(3 * path.stat().st_size, "reading it", "Set MATRIX_FORMAT = 'npy'.")
    with path.open("rb") as file:
        names = [str(column) for column in range(len(file.readline().split()))]
    table = arrow_csv.read_csv(
        path,
        # With no threads, it stays safe to fork workers.
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
        arrow_csv.ParseOptions(delimiter=" "),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, "float64"), null_values=[]),
    )
    return np.asarray(table.combine_chunks().to_batches()[0].to_tensor())


def read_once(run: Run, path: Path, read: Callable[[Path], Content]) -> Content:
    if (key := (read, path, run.fingerprints.of(path))) not in run.lasting:
        run.lasting[key] = read(path)
    return cast(Content, run.lasting[key])


def _read_single(path: Path) -> Array:
    """Text reads back a little off single precision, and a new copy of a spectrum must match its row."""
    return read_own_matrix(path).astype(np.float32, copy=False)


def matrix(run: Run, output: str, path: Path | None = None) -> Array:
    """An output, exactly as it was written; or, with tolerance, the user's file at `path` or in its place."""
    path = path or run.output(output)
    if path != run.locate(output) or not run.is_ours(output):
        return read_once(run, path, read_named_matrix)[0]
    is_single = output in paths.PREPARED_MATRICES or (
        output == paths.FEATURES and run.record(output)["details"].get("single")
    )
    return read_once(run, path, _read_single if is_single else read_own_matrix)


def table(run: Run, output: str, heading: str) -> Table:
    """An output's table, exactly as it was written; or, with tolerance, the user's own, which has this `heading`."""
    path = run.output(output)
    return read_own_table(path) if run.is_ours(output) else read_table(path, heading)


def json(run: Run, output: str) -> Any:
    return loads(run.output(output).read_bytes())


def model_part(run: Run, output: str, *, check_inputs: bool = True, part: str = "model") -> Any:
    """None for a `part` that the file does not hold."""
    return _model_file(run, output, check_inputs).get(part)


@until_outputs_change
def _model_file(run: Run, output: str, check_inputs: bool) -> dict[str, Any]:
    return load_model(run.output(output, check_inputs=check_inputs), f"Run {run.maker(output).command.name} again.")


def matrix_on_demand(run: Run, output: str, path: Path | None = None) -> Array:
    """As `matrix`. But one of DRAC_PREPROCESS's is read only when its rows are first taken."""
    path = path or run.output(output)
    if path != run.locate(output) or not run.is_ours(output) or path.suffix == ".npy":
        return matrix(run, output, path)
    with path.open("rb") as file:
        width = len(file.readline().split())
    count = run.record(output)["details"]["kept"]
    return lazy_rows(lambda rows: np.array(matrix(run, output, path)[rows]), (count, width))
