"""The second half of DRAC_REDUCTION: rank the rows by strangeness."""

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.reduction.outliers import OutlierScale
from dracula.steps import stages
from dracula.steps.dataset import Dataset
from dracula.steps.run import Run
from dracula.steps.saved import saved_reducer
from dracula.workspace import paths
from dracula.workspace.matrices import write_matrix
from dracula.workspace.models import save_model
from dracula.workspace.tables import write_table

RANKED_ROWS = 10_000


def main(run: Run) -> None:
    """Score every row against the others, and list the strangest first."""
    method, data = run.config.settings.REDUCTION_METHOD, Dataset(run)
    with run.reduced.publish(stages.outliers(run)) as out:
        scale, found = OutlierScale.fit(
            saved_reducer(run).model, data.matrix, data.errors(method), data.features, data.objects, data.set_aside
        )
        save_model(out.path(paths.outlier_model(method)), {"model": scale})
        write_matrix(out.path(paths.outlier_scores(method) + run.matrix_suffix(len(data))), found.score)
        listed = RANKED_ROWS + np.count_nonzero(data.set_aside)
        rows = np.lexsort((-found.strangeness, -found.score, ~data.set_aside))[:listed]
        rows = rows[np.argsort(-found.score[rows], kind="stable")]
        table = data.identity(rows).adding(
            outlier_score=found.score[rows],
            outlier_kind=found.kind[rows],
            **place_columns(data, found.column[rows]),
            set_aside=data.set_aside[rows].astype(int),
        )
        write_table(out.path(paths.outlier_table(method)), table)
    run.terminal.say(f"Wrote {paths.outlier_table(method)}, the strangest rows first.")


def place_columns(data: Dataset, columns: Array) -> dict[str, Array]:
    """Where rows are strangest, as a table's columns: the wavelength (Å) if it is known, and the column from 1."""
    known, axis = columns >= 0, data.column_wavelengths
    wavelength = np.full(len(columns), np.nan) if axis is None else np.where(known, axis[columns].round(1), np.nan)
    numbers = np.where(known, (columns + 1).astype(text.TEXT), "").astype(text.TEXT)
    return {"outlier_wavelength": wavelength, "outlier_column": numbers}
