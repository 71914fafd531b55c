"""Spectra that a finished model has not seen, brought to its grid part by part."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, check_errors, row_slices, take, usable
from dracula.core.errors import InputError, located
from dracula.core.feedback import QUIET, Feedback
from dracula.core.workers import Workers, one_thread, workers_worth
from dracula.data.noise import with_absent_errors_estimated
from dracula.data.rows import table_of, with_columns
from dracula.io.catalog import read_catalog
from dracula.io.matrices import read_matrix, read_named_matrix
from dracula.io.source import SMALLEST_PART, PathLike, Source, Spectra, with_given_values
from dracula.prepare import checks
from dracula.prepare.batch import Preparation
from dracula.prepare.corrections import UNCORRECTED, Corrections
from dracula.prepare.layout import Layout
from dracula.prepare.spectrum_set import SpectrumSet

MATRICES_ONLY = (
    "This model was trained on a ready matrix, so it takes matrices only. For it to take raw spectra, declare how that "
    "matrix was made (WAVELENGTH_DATA and the PREPROCESS_ keys) and train it again"
)
FILES_ONLY = "this model takes spectra as they were observed, not a prepared matrix; give it their files"


Result = TypeVar("Result")
Part = Callable[[], SpectrumSet]
"""Reads some of the spectra, wherever it is called."""
_SMALLEST_PART_WITH_PIXELS = 48
"""The shipped models take a while over each part, however few spectra it has."""
_SECONDS_FOR_A_ROW = 1e-4
"""About what a model takes over one row of a matrix."""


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


@dataclass(frozen=True)
class ModelInput:
    """The rows that a model takes, and what new spectra are checked against on their way to it."""

    layout: Layout
    takes_gaps: bool = True
    """Whether a spectrum may lack part of the range."""
    groups: Sequence[str] | None = None
    """Those of a model's training spectra. The checks flag a spectrum of another. Empty if they are not known."""
    takes_pixels: bool = False
    """Whether it needs each spectrum's own pixels too."""
    is_atlas: bool = False
    """If so, it fits the redshifts that are not given without being asked, and describes each type Ia."""
    keeps_disowned: bool = False
    """As in `Corrections`."""


@dataclass(frozen=True)
class Described:
    """What a Python call says of its spectra. `Model.prepare` describes each."""

    redshift: Any = None
    rest_frame: Any = None
    fit_redshift: bool = False
    phase: Any = None
    name: Any = None
    catalog: PathLike | Table | None = None
    errors: Any = None
    read_options: Mapping[str, Any] | None = None
    n_jobs: int = -1
    corrections: Corrections = UNCORRECTED


@dataclass
class NewSpectra:
    """The input of a model. Commands and Python calls cut it into the same parts, so even the last digits agree."""

    model_input: ModelInput
    workers: Workers
    feedback: Feedback = QUIET
    parts: list[Part] = field(default_factory=list)
    most_workers: int = 0
    has_errors: bool = True
    """False if it is a set in memory that has none."""

    @classmethod
    def of(cls, spectra: Spectra | SpectrumSet | Array | None, model_input: ModelInput, given: Described) -> Self:
        """From the arguments of `Model.prepare`."""
        self = cls(model_input, Workers(given.n_jobs))
        catalog = given.catalog
        described = {"phase": given.phase, "name": given.name}
        if isinstance(spectra, np.ndarray) and spectra.dtype.kind in "fiu":
            rows = read_catalog(Path(catalog), needs_files=False) if isinstance(catalog, str | os.PathLike) else catalog
            errors = None if given.errors is None else np.atleast_2d(given.errors)
            spectra = SpectrumSet.from_arrays(np.atleast_2d(spectra), errors=errors, rows=rows)
        elif given.errors is not None:
            raise InputError("errors goes with a matrix; spectra carry their own")
        elif isinstance(spectra, SpectrumSet) and catalog is not None:
            raise InputError("a set has its own rows, so a catalogue cannot describe it; give raw spectra or a matrix")
        if not isinstance(spectra, SpectrumSet):
            source = Source.of(spectra, catalog=catalog, options=given.read_options)
            source = source.with_values(redshift=given.redshift, rest_frame=given.rest_frame, **described)
            return self.add_files(source, fit_redshift=given.fit_redshift, corrections=given.corrections)
        if model_input.takes_pixels or (model_input.layout.is_as_observed and not spectra.layout.is_as_observed):
            raise InputError(FILES_ONLY)
        moves_them = given.redshift is not None or given.rest_frame is not None or given.fit_redshift
        if moves_them or given.corrections != UNCORRECTED:
            raise InputError(
                "these spectra are already prepared, so a redshift or a mask cannot change them; give raw ones"
            )
        model_input.layout.require_same(spectra.unless_empty().layout)
        if spectra.errors is not None:
            check_errors(spectra.matrix, spectra.errors)
        spectra = replace(spectra, layout=model_input.layout, rows=with_given_values(spectra.rows, **described))
        self.parts = [partial(_of_set, spectra, rows) for rows in row_slices(*spectra.matrix.shape)]
        self.has_errors = spectra.errors is not None
        return self

    def add_matrix(self, name: str, errors_name: str | None, given: dict[str, object], known: Table | None) -> None:
        """Take in a matrix file on the model's grid. Each row has the `given` values, and its line of the `known`."""
        layout = self.model_input.layout
        if layout.is_as_observed:
            raise InputError(f"{name}: {FILES_ONLY}")
        advice = "Give a matrix on the model's own grid" if layout.recipe else MATRICES_ONLY
        try:
            values, names = read_named_matrix(Path(name))
        except InputError as error:
            raise InputError(f"{error}. {advice}") from None
        errors = read_matrix(Path(errors_name)) if errors_name else None
        if values.shape == (layout.n_columns, 1):
            values = np.asarray(values).T
            errors = None if errors is None else np.asarray(errors).T
        if values.shape[1] != layout.n_columns:
            raise InputError(
                f"{name} has {values.shape[1]} columns, but the model's grid has {layout.n_columns}. {advice}"
            )
        if errors is not None:
            with located(errors_name):
                errors = with_absent_errors_estimated(values, errors)[0]

        if known is not None and len(known) != len(values):
            raise InputError(
                f"{name} has {len(values):,} rows, but its table has {len(known):,}; give one line per row"
            )
        if known is not None and "file" in known.colnames:
            known.rename_column("file", "catalog_file")
        if names and (known is None or "name" not in known.colnames):
            known = with_columns(known or Table(), name=np.array(names))

        def source(matrix: Array, file: str, rows: slice) -> Array | Path:
            return Path(file).absolute() if isinstance(matrix, np.memmap) else take(matrix, rows)

        parts = [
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
        self.parts += parts
        self.most_workers += min(workers_worth(_SECONDS_FOR_A_ROW * len(values)), len(parts))

    def add_files(self, source: Source, *, fit_redshift: bool = False, corrections: Corrections = UNCORRECTED) -> Self:
        """Take in some raw spectra. The `corrections` are for a model that has no recipe."""
        model_input, layout = self.model_input, self.model_input.layout
        fit_redshift |= model_input.is_atlas
        if fit_redshift and not layout.preset:
            raise InputError("a redshift can be fitted only for a model that has a preset; give the redshifts")
        if not layout.takes_files:
            raise InputError(MATRICES_ONLY)
        review = None
        if layout.preset:
            review = checks.shipped_checks().reviewer(
                layout,
                source,
                self.workers,
                fit_redshift=fit_redshift,
                groups=model_input.groups or (),
                describes=model_input.is_atlas,
            )
        if layout.preset and model_input.groups is not None and not model_input.groups:
            self.feedback.warn(
                "the kind of new spectra is not checked, since this model's training spectra were not recognised as "
                f"{layout.preset.subject}. A model of an earlier release may get the check if it is made again."
            )
        corrections = replace(corrections, keeps_disowned=model_input.keeps_disowned)
        parts = source.parts(_SMALLEST_PART_WITH_PIXELS if model_input.takes_pixels else SMALLEST_PART)
        is_slow = bool(fit_redshift or model_input.groups)
        preparation = Preparation(
            layout, model_input.takes_gaps, review, corrections, keeps_pixels=model_input.takes_pixels, is_slow=is_slow
        )
        self.parts += [partial(_of_files, preparation, part) for part in parts]
        self.most_workers += preparation.workers_for(parts)
        return self

    def whole(self) -> SpectrumSet:
        """All of them, in memory."""
        return SpectrumSet.joined(list(self._counted(self.workers.map(call, self.parts, self.most_workers), "Reading")))

    def on_workers(self, uses: Iterable[Callable[[SpectrumSet], Result]], title: str) -> Iterator[Result]:
        """Each part is read and then given to the next of the `uses`, by one worker."""
        tasks = (partial(_read_and_use, part, use) for part, use in zip(self.parts, uses, strict=False))
        results: Iterator[Result] = self.workers.map(call, tasks, self.most_workers)
        return self._counted(results, title)

    def _counted(self, results: Iterator[Result], title: str) -> Iterator[Result]:
        with self.feedback.progress(title) as progress:
            for done, result in enumerate(results, 1):
                progress(done / len(self.parts))
                yield result


def _of_set(spectra: SpectrumSet, rows: slice) -> SpectrumSet:
    return replace(spectra[rows], rejected=spectra.rejected[: 0 if rows.start else None])


def _of_files(preparation: Preparation, part: Source) -> SpectrumSet:
    spectra = SpectrumSet.of_batch(preparation.of_part(part), part, preparation.layout)
    for table in (spectra.rows, spectra.rejected):  # Several sources may be given, and each counts from 1.
        table.remove_columns({"catalog_row"} & set(table.colnames))
    return spectra


def _read_and_use(part: Part, use: Callable[[SpectrumSet], Result]) -> Result:
    spectra = part()
    with one_thread():
        return use(spectra)


def without_unusable(spectra: SpectrumSet, *, takes_gaps: bool, with_errors: bool = True) -> SpectrumSet:
    """A set that fits in memory, with the rows that a model cannot take moved among the rejected."""
    matrix = take(spectra.matrix, slice(None))
    good = usable(matrix, spectra.errors if takes_gaps and with_errors else None)
    varies = matrix.max(axis=1, where=good, initial=-np.inf) > matrix.min(axis=1, where=good, initial=np.inf)
    whole = np.asarray(good.any(axis=1) if takes_gaps else good.all(axis=1))
    reasons = np.where(varies | (matrix.shape[1] == 1), "", "constant: every value is the same")
    return spectra.rejecting(np.where(whole, reasons, "missing values: the model cannot take them"))
