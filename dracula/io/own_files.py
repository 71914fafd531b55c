"""What DRACULA wrote is read as it was written, with none of the tolerance that users' files get."""

import csv
from itertools import islice
from pathlib import Path

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import located
from dracula.core.resources import require_memory
from dracula.data.rows import from_cells
from dracula.io.tables import BATCH_ROWS, without_apostrophes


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
