"""What every reducer offers and is given, and what its rows of features are of: spectra, or whole objects."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, Progress, check_errors, chunks, no_progress, require_finite, usable
from dracula.core.errors import InputError
from dracula.core.parameters import Parameters, Seed
from dracula.core.stored import Stored
from dracula.data.census import CountBy
from dracula.data.selection import Where

_SMALL_STEP = 0.1


@dataclass
class Subjects:
    """The rows of features that some spectra give."""

    rows: Table
    """A line for each row of features."""
    owners: Array
    """(spectra,) The row of features that each spectrum goes into; -1 if it is left out."""
    reasons: Array
    """(spectra,) Why it is left out, or ''."""

    @classmethod
    def each_spectrum(cls, rows: Table) -> "Subjects":
        return cls(rows, np.arange(len(rows)), np.zeros(len(rows), text.TEXT))

    @property
    def places(self) -> Array:
        """The indices of the spectra that are used."""
        return np.flatnonzero(self.owners >= 0)

    def with_any(self, flags: Array) -> Array:
        """Which rows of features have a spectrum that is True in `flags`, which has one for every spectrum."""
        found = np.bincount(self.owners[self.places], flags[self.places]) > 0
        if not found.any():
            raise InputError("the mask selects no spectrum that the reducer can use; widen it, or the reducer's phases")
        return found


class FitOptions(Parameters):
    """The general config keys of these names; `divide_continuum` and `scale` have the prefix REDUCTION_."""

    seed: Seed | None = None
    count_by: CountBy = "object"
    set_aside_extremes: bool = True
    divide_continuum: bool | None = None
    scale: bool = False
    h2o_url: str | None = None

    def seed_or(self, usual: int = 0) -> int:
        """The seed, or a method's customary one where none is given."""
        return usual if self.seed is None else self.seed


@dataclass(frozen=True)
class Context:
    """What a fit needs besides its rows and parameters."""

    seed: int = 0
    progress: Progress = no_progress
    say: Callable[[str], None] = lambda message: None
    h2o_url: str | None = None
    objects: Array | None = None
    """(rows,) The object of each row, for a method that holds some out."""


class ReducerParameters(Parameters):
    """A reducer's settings."""

    gives_objects: ClassVar[bool] = False
    """Whether its rows of features are whole objects, so that a fit depends on the spectra's names and phases."""

    @property
    def n_features(self) -> int:
        """How many features the reducer gives."""
        return int(self.n_components)  # type: ignore[attr-defined]

    @property
    def size_in_words(self) -> str:
        return f"{self.n_features} features"

    def with_features(self, n_features: int) -> Self:
        """The same settings for another number of features."""
        return self.model_copy(update={"n_components": n_features})

    def subjects(self, rows: Table) -> Subjects:
        """What the reducer would give features for, of spectra with these rows."""
        return Subjects.each_spectrum(rows)

    def mask_rules(self, rows: Table, where: Where, one_per_object: bool) -> tuple[Where, bool]:
        """Those of a mask's conditions on spectra that mean something for the reducer's features."""
        return where, one_per_object


@dataclass
class Reducer(Stored):
    """A fitted reducer. A subclass is a method: it names its parameters and says what it can do."""

    name: ClassVar[str]
    """Its REDUCTION_METHOD."""
    parameters: ClassVar[type[ReducerParameters]]
    weighted: ClassVar[bool] = False
    """Whether it uses errors and takes missing pixels."""
    reconstructs: ClassVar[bool] = True
    needs_continuum: ClassVar[bool] = False
    """Whether its features describe the continuum, which is then not divided out for it."""
    has_errors: ClassVar[bool] = False
    """Whether its features are a least-squares fit, whose errors can be worked out."""
    has_free_scale: ClassVar[bool] = False
    """Whether it may leave each row's scale out of the features."""
    usual_seed: ClassVar[int] = 0

    @property
    def title(self) -> str:
        """What its files and messages call it."""
        return self.name

    @classmethod
    def fit(cls, matrix: Array, errors: Array | None, settings: Any, context: Context) -> Self:
        """Learn from `matrix` (rows, columns), whose 1σ `errors` have the same shape."""
        raise NotImplementedError

    @staticmethod
    def comparable(rows: Array) -> Array:
        """Rows without the differences that the method ignores."""
        return rows

    def encode(self, rows: Array, errors: Array | None) -> Array:
        """The features of rows that are in memory."""
        raise NotImplementedError

    def inverse_transform(self, features: Array) -> Array:
        """The rows that features stand for."""
        raise NotImplementedError

    def scaled_to(self, decoded: Array, rows: Array, errors: Array | None = None) -> Array:
        """What `inverse_transform` gave for some `rows`, on their own scale."""
        return decoded

    def feature_covariance(self, rows: Array, errors: Array | None) -> Array | None:
        """(rows, features, features) From noise and missing pixels, for a method that has it from its own fit."""
        return None

    def views(self, features: Array) -> dict[str, Array]:
        """All that features stand for, by a title for each kind of row."""
        return {"": self.inverse_transform(features)}

    def slopes(self, features: Array) -> Array:
        """(rows, features, columns) How the rows that features stand for change with each."""
        return central_differences(self.inverse_transform, features)

    def pixel_weights(self, errors: Array | None) -> Array | float:
        """What each pixel counts for, when a row's features are fitted."""
        return 1.0

    def refit_settings(self) -> ReducerParameters | None:
        """Those that give such a reducer again, soon enough to do so several times. None if there are none."""
        return None

    def without_training_rows(self) -> Self | None:
        """The same reducer with no training row in it; None if it cannot do without them."""
        return self

    def summary(self) -> dict[str, Any]:
        """Figures about the fit, for the screen and the record."""
        return {}

    def transform(self, matrix: Array, errors: Array | None = None, progress: Progress = no_progress) -> Array:
        """The features of every row, (rows, features), worked out in chunks."""
        parts, done = [], 0
        for rows, row_errors in chunks(matrix, errors if self.weighted else None):
            parts.append(self.encode(rows, row_errors))
            done += len(rows)
            progress(done / len(matrix))
        return np.concatenate(parts)


def central_differences(decode: Callable[[Array], Array], features: Array) -> Array:
    """(rows, features, values) How what each row of features is decoded to changes with each, over a small step."""
    steps = _SMALL_STEP * np.eye(features.shape[1])
    ahead, behind = (decode((features[:, None] + one).reshape(-1, len(steps))) for one in (steps, -steps))
    return np.asarray((ahead - behind) / (2 * _SMALL_STEP)).reshape(*features.shape, -1)


def check_rows(method: type[Reducer], name: str, matrix: Array, errors: Array | None) -> None:
    """Refuse values that the method cannot take."""
    if not method.weighted:
        require_finite(matrix, f"{name} cannot take missing values; factors, Autoencoder and empca can.")
        return
    if errors is not None:
        check_errors(matrix, errors)
    seen = 0
    for rows, row_errors in chunks(matrix, errors):
        if len(empty := np.flatnonzero(~usable(rows, row_errors).any(axis=1))):
            raise InputError(f"row {seen + empty[0] + 1} has no usable value; remove it")
        seen += len(rows)


def check_feature_count(key: str, n_features: int, limit: int) -> None:
    """Refuse more features than the rows and columns can give."""
    if n_features > limit:
        raise InputError(f"{key} is {n_features}, but this matrix has room for {limit} at most; lower it")
