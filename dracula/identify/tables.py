"""New spectra through a typer: the lines of types.csv, and what their plots need."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, sample_rows, take
from dracula.core.errors import InputError
from dracula.core.stored import Stored
from dracula.core.summary import Grid
from dracula.data.rows import grid_of, numbers, table_of, texts, with_columns
from dracula.data.spectrum import Spectrum
from dracula.identify import review
from dracula.identify.answers import COLUMNS, Answers, Given, answer
from dracula.identify.model import Typer, shipped
from dracula.identify.observed import on_grid
from dracula.identify.sketch import Sketch, sketch
from dracula.predict.training_digests import training_column
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet

Limits = tuple[float, float]
MAIN_COLUMNS = (
    *("file", "group", "probability", "type", "type_probability"),
    *("redshift", "redshift_error", "phase", "phase_error", "runner_up", "flag"),
)
"""Those of types.csv that the screen and the report show. Each probability stands beside what it is of."""
_SAMPLED = 100
_CARRIED = ("name", "spectrum", "read_notes")


def checked_limits(limits: Any, redshift: Any) -> Limits | None:
    """A user's range of redshifts."""
    if limits is None:
        return None
    if redshift is not None:
        raise InputError("give a redshift or a range of them, not both")
    if np.shape(limits) != (2,) or not 0 <= limits[0] < limits[1] <= 1:
        raise InputError(f"the range of redshifts is {limits}; give two numbers from 0 to 1, the lower first")
    return float(limits[0]), float(limits[1])


def given_of(rows: Table, limits: Limits | None = None) -> Given:
    """What the rows say of their redshifts. A range takes the place of those that are not yet removed."""
    redshift, at_rest = numbers(rows, "redshift"), numbers(rows, "rest_frame") == 1
    return Given(np.where(at_rest, redshift, np.nan), at_rest, limits) if limits else Given(redshift, at_rest)


@dataclass
class Typed:
    """Some spectra."""

    table: Table
    rejected: Table
    sketches: list[Sketch]
    """Of the first few."""


@dataclass(frozen=True)
class Typing:
    """Call it with a set on the typer's grid."""

    own: Typer | None = None
    """In place of the shipped one, which each worker reads for itself."""
    limits: Limits | None = None
    n_sketches: int = 0

    def __call__(self, spectra: SpectrumSet) -> Typed:
        if not len(spectra):
            return Typed(Table(), spectra.rejected, [])
        typer, given = self.own or shipped(), given_of(spectra.rows, self.limits)
        table = _table(typer, spectra.rows, found := answer(typer, spectra.matrix, given))
        sketches = [
            sketch(typer, spectra.matrix[row], given[row : row + 1], found, row, str(spectra.rows["spectrum_id"][row]))
            for row in range(min(self.n_sketches, len(spectra)))
        ]
        return Typed(table, spectra.rejected, sketches)


def columns_of(typer: Typer) -> list[str]:
    """Those of types.csv."""
    return ["file", *COLUMNS, *(f"p_{name}" for name in typer.types), *_CARRIED]


def _table(typer: Typer, rows: Table, found: Answers) -> Table:
    carried = [texts(rows, name) for name in _CARRIED]
    values = [
        texts(rows, "file"),
        *(found.columns[name] for name in COLUMNS),
        *found.probabilities.T.round(4),
        *carried,
    ]
    return table_of(dict(zip(columns_of(typer), values, strict=True)))


def overview(table: Table) -> Grid:
    """The main columns, for the screen."""
    return grid_of(table, MAIN_COLUMNS)


def groups_of(spectra: SpectrumSet) -> list[str]:
    """The groups of supernovae among some prepared spectra. None, if the typer does not take them for supernovae."""
    layout = spectra.layout
    if not (layout.recipe and layout.is_rest_frame and layout.preset_name in review.PRESETS):
        return []
    firsts = np.unique(spectra.objects, return_index=True)[1]
    rows = []
    for flux in layout.as_flux(take(spectra.matrix, firsts[sample_rows(len(firsts), _SAMPLED)])):
        with suppress(InputError):
            rows.append(on_grid(Spectrum(layout.recipe.centres, flux)))
    at_rest = Given(np.full(len(rows), np.nan), np.ones(len(rows), bool))
    return review.groups_among(np.array(rows), at_rest, texts(spectra.rows, "label").tolist()) if rows else []


@dataclass
class TypeClassifier(Stored):
    """A typer that DRAC_TRAIN made, in the place of a classifier."""

    typer: Typer
    trained_on: Array | None = None
    """As a Classifier's."""

    supernova_groups = ()

    @property
    def layout(self) -> Layout:
        return Layout.of_typer()

    @property
    def classes(self) -> list[str]:
        return self.typer.types

    takes_gaps = True

    def predict(self, spectra: SpectrumSet) -> tuple[Table, Table]:
        """The lines of predictions.csv, and the spectra that were rejected."""
        if not len(spectra):
            return Table(), spectra.rejected
        found = answer(self.typer, spectra.matrix, given_of(spectra.rows))
        table = with_columns(_table(self.typer, spectra.rows, found), predicted=np.array(self.classes)[found.best_type])
        table["label"] = texts(spectra.rows, "label")
        table = table[["file", "predicted", *columns_of(self.typer)[1:], "label"]]
        return with_columns(table, **training_column(self.trained_on, spectra)), spectra.rejected
