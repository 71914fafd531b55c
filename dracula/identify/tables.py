"""New spectra through a typer: the lines of types.csv, and what their plots need."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.rows import table_of, texts, with_columns
from dracula.identify.answers import COLUMNS, Answers, KnownRedshifts, answer
from dracula.identify.model import Typer, shipped
from dracula.identify.sketch import Sketch, sketch
from dracula.predict.predictors import Predictor
from dracula.predict.training_digests import training_column
from dracula.prepare.new_spectra import Intake
from dracula.prepare.spectrum_set import SpectrumSet

Limits = tuple[float, float]
MAIN_COLUMNS = (
    *("file", "group", "probability", "type", "type_probability"),
    *("redshift", "redshift_error", "phase", "phase_error", "runner_up", "flag"),
)
"""Those of types.csv that the screen and the report show. Each probability stands beside what it is of."""


def checked_limits(limits: Any, redshift: Any, typer: Typer) -> Limits | None:
    """A user's range of redshifts."""
    if limits is None:
        return None
    if redshift is not None:
        raise InputError("give a redshift or a range of them, not both")
    if np.shape(limits) != (2,) or not 0 <= limits[0] < limits[1] <= typer.grid.highest_redshift:
        highest = typer.grid.highest_redshift
        raise InputError(f"the range of redshifts is {limits}; give two numbers from 0 to {highest:g}, the lower first")
    return float(limits[0]), float(limits[1])


def own_typer(classifier: Predictor | None) -> Typer:
    """The one that a user's model holds."""
    if not isinstance(classifier, TyperAsClassifier):
        raise InputError('this model holds no typer; DRAC_TRAIN makes one with CLASSIFY_preset = "typer"')
    return classifier.typer


def type_spectra(
    spectra: SpectrumSet, *, own: Typer | None = None, limits: Limits | None = None, n_sketches: int = 0
) -> tuple[Table, Table, list[Sketch]]:
    """The lines of types.csv for a set on the typer's grid, its rejected spectra, and sketches of the first few.

    Without a typer of the user's `own`, each worker reads the shipped one for itself.
    """
    if not len(spectra):
        return Table(), spectra.rejected, []
    typer, given, ids = own or shipped(), KnownRedshifts.of(spectra.rows, limits), spectra.rows["spectrum_id"]
    found = answer(typer, spectra.matrix, given, n_sketches)
    sketches = [
        sketch(typer, spectra.matrix[row], given[row : row + 1], found, row=row, title=str(ids[row]))
        for row in range(len(found.unaided))
    ]
    return _table(typer, spectra.rows, found), spectra.rejected, sketches


def _table(typer: Typer, rows: Table, found: Answers, **leading: Array) -> Table:
    columns = {name: texts(rows, name) for name in ("file", "name", "spectrum")} | leading
    columns |= {name: found.columns[name] for name in COLUMNS}
    columns |= {f"p_{name}": values for name, values in zip(typer.types, found.probabilities.T.round(4), strict=True)}
    return table_of(columns | {"read_notes": texts(rows, "read_notes")})


@dataclass
class TyperAsClassifier(Predictor, tag="TypeClassifier"):
    """A typer that DRAC_TRAIN made, in the place of a model's classifier."""

    typer: Typer
    trained_on: Array | None = None
    """The `digests_of` its training spectra."""

    def __post_init__(self) -> None:
        self.classes = self.typer.types

    @property
    def intake(self) -> Intake:
        return Intake(self.typer.grid.layout)

    def predict(self, spectra: SpectrumSet) -> tuple[Table, Table]:
        if not len(spectra):
            return Table(), spectra.rejected
        found = answer(self.typer, spectra.matrix, KnownRedshifts.of(spectra.rows))
        table = _table(self.typer, spectra.rows, found, predicted=np.array(self.classes)[found.best_type])
        known = {"label": texts(spectra.rows, "label"), **training_column(self.trained_on, spectra)}
        return with_columns(table, **known), spectra.rejected
