"""A ready matrix of new spectra, in parts that a worker can read."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, row_slices, take
from dracula.core.errors import InputError, located
from dracula.data.noise import with_absent_errors_estimated
from dracula.data.rows import table_of, with_columns
from dracula.io.matrices import read_matrix, read_named_matrix
from dracula.io.source import with_given_values
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet

MATRICES_ONLY = (
    "This model was trained on a ready matrix, so it takes matrices only. For it to take raw spectra, declare how that "
    "matrix was made (WAVELENGTH_DATA and the PREPROCESS_ keys) and train it again"
)
FILES_ONLY = "this model takes spectra as they were observed, not a prepared matrix; give it their files"


@dataclass
class MatrixPart:
    """Some rows of a matrix. A mapped file travels as its path, and is opened where the rows are needed."""

    file: str
    rows: slice
    values: Array | Path
    errors: Array | Path | None
    known: Table | None
    given: dict[str, object]
    layout: Layout

    def __call__(self) -> SpectrumSet:
        def read(source: Array | Path) -> Array:
            return take(read_matrix(source), self.rows) if isinstance(source, Path) else source

        values = read(self.values)
        columns = {"file": np.full(len(values), self.file), "row": np.arange(self.rows.start, self.rows.stop) + 1}
        rows = with_given_values(table_of({**(self.known.columns if self.known else {}), **columns}), **self.given)
        return SpectrumSet(values, rows, self.layout, None if self.errors is None else read(self.errors))


def matrix_in_parts(
    name: str, errors_name: str | None, layout: Layout, given: dict[str, object], known: Table | None = None
) -> list[MatrixPart]:
    """A matrix file on the model's grid, whose every row has the `given` values, and its line of what is `known`."""
    if layout.is_as_observed:
        raise InputError(f"{name}: {FILES_ONLY}")
    advice = "Give a matrix on the model's own grid" if layout.recipe else MATRICES_ONLY
    try:
        values, names = read_named_matrix(Path(name))
    except InputError as error:
        raise InputError(f"{error}. {advice}") from None
    errors = read_matrix(Path(errors_name)) if errors_name else None
    if values.shape == (layout.n_columns, 1):
        values, errors = np.asarray(values).T, None if errors is None else np.asarray(errors).T
    if values.shape[1] != layout.n_columns:
        raise InputError(f"{name} has {values.shape[1]} columns, but the model's grid has {layout.n_columns}. {advice}")
    if errors is not None:
        with located(errors_name):
            errors = with_absent_errors_estimated(values, errors)[0]

    if known is not None and len(known) != len(values):
        raise InputError(f"{name} has {len(values):,} rows, but its table has {len(known):,}; give one line per row")
    if known is not None and "file" in known.colnames:
        known.rename_column("file", "catalog_file")
    if names and (known is None or "name" not in known.colnames):
        known = with_columns(known or Table(), name=np.array(names))

    def source(matrix: Array, file: str, rows: slice) -> Array | Path:
        return Path(file).absolute() if isinstance(matrix, np.memmap) else take(matrix, rows)

    return [
        MatrixPart(
            name,
            rows,
            source(values, name, rows),
            None if errors is None else source(errors, errors_name or "", rows),
            known and known[rows],
            given,
            layout,
        )
        for rows in row_slices(*values.shape)
    ]
