"""New spectra through a typer: the lines of types.csv, and what their plots need."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.rows import table_of, texts, with_columns
from dracula.identify.answers import COLUMNS, KnownRedshifts, answer, joined
from dracula.identify.identifier import HIGHEST_REDSHIFT, identify
from dracula.identify.model import Typer, shipped
from dracula.identify.sketch import Sketch, Subject, sketch_of_fit, sketch_of_typer
from dracula.predict.predictors import Predictor
from dracula.predict.training_digests import training_column
from dracula.prepare.new_spectra import Intake
from dracula.prepare.spectrum_set import SpectrumSet

Limits = tuple[float, float]
_OF_TRANSIENTS = (
    *("file", "group", "probability", "type", "type_probability"),
    *("redshift", "redshift_error", "phase", "phase_error", "runner_up", "flag"),
)
_OF_ANY_KIND = ("file", "kind", "type", "type_probability", "subclass", "redshift", "redshift_error", "phase", "flag")
_TAKEN_AS_VACUUM = (
    "wavelengths taken to be in vacuum: if they are in air, add 84 km/s, or give the catalogue a medium column"
)


def main_columns(table: Table) -> tuple[str, ...]:
    """Those of types.csv that the screen and the report show. Each probability stands beside what it is of."""
    return _OF_ANY_KIND if "kind" in table.colnames and (table["kind"] != "transient").any() else _OF_TRANSIENTS


def headings_of(table: Table) -> Array:
    """For each line, what it is counted under: a transient's group, or else its kind."""
    kinds = texts(table, "kind") if "kind" in table.colnames else np.full(len(table), "transient")
    return np.where(kinds == "transient", texts(table, "group"), kinds)


def checked_limits(limits: Any, redshift: Any, own: Typer | None) -> Limits | None:
    """A user's range of redshifts."""
    if limits is None:
        return None
    if redshift is not None:
        raise InputError("give a redshift or a range of them, not both")
    highest = own.grid.highest_redshift if own else HIGHEST_REDSHIFT
    if np.shape(limits) != (2,) or not 0 <= limits[0] < limits[1] <= highest:
        raise InputError(f"the range of redshifts is {limits}; give two numbers from 0 to {highest:g}, the lower first")
    return float(limits[0]), float(limits[1])


def own_typer(classifier: Predictor | None) -> Typer:
    """The one that a user's model holds."""
    if not isinstance(classifier, TyperAsClassifier):
        raise InputError('this model holds no typer; DRAC_TRAIN makes one with CLASSIFY_preset = "typer"')
    return classifier.typer


def intake_of(own: Typer | None) -> Intake:
    """What `type_spectra` takes."""
    return Intake((own or shipped()).grid.layout, takes_pixels=own is None)


def type_spectra(
    spectra: SpectrumSet, *, own: Typer | None = None, limits: Limits | None = None, n_sketches: int = 0
) -> tuple[Table, Table, list[Sketch]]:
    """The lines of types.csv for a set on the typer's grid, its rejected spectra, and sketches of the first few.

    Without a typer of the user's `own`, each worker reads the shipped one for itself.
    """
    if not len(spectra):
        return Table(), spectra.rejected, []
    titles, typer = texts(spectra.rows, "spectrum_id").tolist(), own or shipped()
    parts: list[Any]
    draw: Callable[..., Sketch] = sketch_of_typer if own else sketch_of_fit
    if own:
        given = KnownRedshifts.of(spectra.rows, limits)
        parts = list(answer(own, spectra.matrix, given))
        found = joined(parts)
    else:
        assert spectra.pixels is not None
        given = KnownRedshifts.of_spectra(list(spectra.pixels), limits)
        parts = identify(list(spectra.pixels), spectra.matrix, given)
        found = joined([part.answers for part in parts])
    table = _table(typer, spectra.rows, found)
    if spectra.pixels is not None:
        table["read_notes"] = _with_notes_on_air(table, spectra.pixels)
    places = ((part, row) for part in parts for row in range(len(part)))
    sketches = [
        draw(
            typer,
            part,
            row,
            Subject(
                titles[place],
                {name: found[name][place] for name in COLUMNS},
                spectra.matrix[place],
                given[place : place + 1],
            ),
        )
        for place, (part, row) in enumerate(islice(places, max(n_sketches, 0)))
    ]
    return table, spectra.rejected, sketches


def _table(typer: Typer, rows: Table, found: dict[str, Array], **leading: Array) -> Table:
    columns = {name: texts(rows, name) for name in ("file", "name", "spectrum")} | leading
    columns |= {name: found[name] for name in COLUMNS}
    chances = found["probabilities"].T.round(4)
    columns |= {f"p_{name}": values for name, values in zip(typer.types, chances, strict=True)}
    return table_of(columns | {"read_notes": texts(rows, "read_notes")})


def _with_notes_on_air(table: Table, spectra: Array) -> Array:
    """A galaxy's or a star's fit is exact enough for it to matter whether its wavelengths are in air."""
    is_open = np.array([not one.meta.get("medium") for one in spectra]) & np.isfinite(table["fitted_redshift"])
    is_open &= (table["kind"] == "galaxy") | (table["kind"] == "star")
    notes = zip(texts(table, "read_notes").tolist(), is_open, strict=True)
    return np.array(["; ".join(filter(None, [note, _TAKEN_AS_VACUUM * bool(due)])) for note, due in notes], text.TEXT)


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
        found = joined(list(answer(self.typer, spectra.matrix, KnownRedshifts.of(spectra.rows))))
        table = _table(self.typer, spectra.rows, found, predicted=np.array(self.classes)[found["best_type"]])
        known = {"label": texts(spectra.rows, "label"), **training_column(self.trained_on, spectra)}
        return with_columns(table, **known), spectra.rejected
