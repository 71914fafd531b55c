"""The columns of types.csv, and a user's own typer in the place of a classifier."""

from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.redshifts import KnownRedshifts
from dracula.data.rows import has, table_of, texts, with_columns
from dracula.identify.answers import COLUMNS, identify, joined
from dracula.identify.model import Typer
from dracula.predict.predictors import Predictor, training_column
from dracula.prepare.new_spectra import ModelInput
from dracula.prepare.spectrum_set import SpectrumSet

_OF_TRANSIENTS = (
    *("file", "group", "probability", "type", "type_probability"),
    *("redshift", "redshift_error", "phase", "best_match", "flag"),
)
_OF_ANY_KIND = (
    *("file", "kind", "type", "type_probability", "subclass"),
    *("redshift", "redshift_error", "phase", "best_match", "flag"),
)


def main_columns(table: Table) -> list[str]:
    """Those of types.csv that the screen and the reports show. Each probability stands beside what it is of."""
    names = _OF_ANY_KIND if "kind" in table.colnames and (table["kind"] != "transient").any() else _OF_TRANSIENTS
    return [
        name
        for name in (names[0], "spectrum", *names[1:])
        if name not in {"spectrum", "best_match"} or has(table, name)
    ]


def headings_of(table: Table) -> Array:
    """For each line, what it is counted under: a transient's group, or else its kind."""
    kinds = texts(table, "kind") if "kind" in table.colnames else np.full(len(table), "transient")
    return np.where(kinds == "transient", texts(table, "group"), kinds)


def types_table(typer: Typer, rows: Table, found: dict[str, Array], more: dict[str, Array], **leading: Array) -> Table:
    """`found` are the `joined` answers, which `more` columns follow."""
    columns = {name: texts(rows, name) for name in ("file", "name", "spectrum")} | leading
    columns |= {name: found[name] for name in COLUMNS} | more
    chances = found["probabilities"].T.round(4)
    columns |= {f"p_{name}": values for name, values in zip(typer.types, chances, strict=True)}
    return table_of(columns | {"read_notes": texts(rows, "read_notes")})


def own_typer(classifier: Predictor | None) -> Typer:
    """The one that a user's model holds."""
    if not isinstance(classifier, TyperAsClassifier):
        raise InputError('this model holds no typer; DRAC_TRAIN makes one with CLASSIFY_preset = "typer"')
    return classifier.typer


@dataclass
class TyperAsClassifier(Predictor, tag="TypeClassifier"):
    """A typer that DRAC_TRAIN made, in the place of a model's classifier."""

    typer: Typer
    trained_on: Array | None = None
    """The `digests_of` its training spectra."""

    def __post_init__(self) -> None:
        self.classes = self.typer.types

    @property
    def model_input(self) -> ModelInput:
        return self.typer.grid.model_input

    def predict(self, spectra: SpectrumSet) -> tuple[Table, Table]:
        if not len(spectra):
            return Table(), spectra.rejected
        found = joined(identify(spectra.matrix, KnownRedshifts.of_rows(spectra.rows), own=self.typer))
        table = types_table(self.typer, spectra.rows, found, {}, predicted=np.array(self.classes)[found["best_type"]])
        known = {"label": texts(spectra.rows, "label"), **training_column(self.trained_on, spectra)}
        return with_columns(table, **known), spectra.rejected
