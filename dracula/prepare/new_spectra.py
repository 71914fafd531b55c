"""Spectra that a model has not seen, on its grid."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array, row_slices, take
from dracula.core.errors import InputError, located
from dracula.core.workers import Workers
from dracula.data.rows import stacked, table_of, with_columns, with_ids, without_ids
from dracula.data.spectrum import ReadOptions
from dracula.embed.base import check_errors, usable
from dracula.identify.object_redshifts import SPECTRA_PER_WORKER
from dracula.identify.reading import UNCORRECTED, Corrections, grid_entries
from dracula.io.catalog import read_catalog
from dracula.io.matrices import read_matrix, read_named_matrix
from dracula.io.source import Listing, with_given_values
from dracula.prepare.batch import Reviewer, prepare_entries
from dracula.prepare.layout import Layout
from dracula.prepare.sources import FILES_PER_WORKER, PathLike, Sources, listing_of, review_for
from dracula.prepare.spectrum_set import SpectrumSet

Result = TypeVar("Result")

MATRICES_ONLY = (
    "This model was trained on a ready matrix, so it takes matrices only. For it to take raw spectra, declare how that "
    "matrix was made (WAVELENGTH_DATA and the PREPROCESS_ keys) and train it again"
)
_FILES_ONLY = "a typer takes spectra as they were observed, not a prepared matrix; give it their files"


@dataclass
class FilesPart:
    """Some files, which a worker can read."""

    listing: Listing
    layout: Layout
    options: ReadOptions
    takes_gaps: bool
    review: Reviewer | None
    corrections: Corrections
    """For a typer, which has no recipe."""

    def load(self) -> SpectrumSet:
        entries = self.listing.entries(slice(None))
        if recipe := self.layout.recipe:
            batch = prepare_entries(entries, recipe, self.options, partial=self.takes_gaps, review=self.review)
        else:
            batch = grid_entries(entries, self.options, self.corrections)
        spectra = SpectrumSet.of_batch(batch, self.listing, self.layout)
        # It would count from the start of this part.
        for table in (spectra.rows, spectra.rejected):
            table.remove_columns({"catalog_row"} & set(table.colnames))
        return spectra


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

    def load(self) -> SpectrumSet:
        def read(source: Array | Path) -> Array:
            return take(read_matrix(source), self.rows) if isinstance(source, Path) else source

        values = read(self.values)
        columns = {"file": np.full(len(values), self.file), "row": np.arange(self.rows.start, self.rows.stop) + 1}
        rows = with_given_values(table_of({**(self.known.columns if self.known else {}), **columns}), **self.given)
        return SpectrumSet(values, rows, self.layout, None if self.errors is None else read(self.errors))


Part = FilesPart | MatrixPart


def files_in_parts(
    listing: Listing,
    layout: Layout,
    options: ReadOptions,
    *,
    takes_gaps: bool = False,
    review: Reviewer | None = None,
    corrections: Corrections = UNCORRECTED,
) -> list[FilesPart]:
    """With `takes_gaps`, a spectrum that covers only part of the range keeps that part."""
    if not layout.takes_files:
        raise InputError(MATRICES_ONLY)
    return [FilesPart(listing.part(rows), layout, options, takes_gaps, review, corrections) for rows in listing.parts()]


def matrix_in_parts(
    name: str, errors_name: str | None, layout: Layout, given: dict[str, object], known: Table | None = None
) -> list[MatrixPart]:
    """A matrix file on the model's grid, whose every row has the `given` values, and its line of what is `known`."""
    if layout.is_for_typer:
        raise InputError(f"{name}: {_FILES_ONLY}")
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
            check_errors(values, errors)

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


def load(part: Part) -> SpectrumSet:
    return part.load()


def load_then(use: Callable[[SpectrumSet], Result], part: Part) -> Result:
    return use(part.load())


def most_workers(parts: Sequence[Part]) -> int:
    """How many processes are worth starting."""
    files = [part for part in parts if isinstance(part, FilesPart)]
    is_typed = any(part.review or part.layout.is_for_typer for part in files)
    return sum(len(part.listing.table) for part in files) // (SPECTRA_PER_WORKER if is_typed else FILES_PER_WORKER)


def in_parts(
    spectra: Sources | SpectrumSet | Array | None,
    layout: Layout,
    takes_gaps: bool,
    groups: Sequence[str] = (),
    *,
    fit_redshift: bool = False,
    redshift: Any = None,
    rest_frame: Any = None,
    phase: Any = None,
    catalog: PathLike | Table | None = None,
    errors: Any = None,
    read_options: Mapping[str, Any] | None = None,
    n_jobs: int = -1,
) -> Iterator[SpectrumSet]:
    """What `Model.prepare` is given, in the parts that the commands would make, so that even the last digits agree."""
    if isinstance(spectra, np.ndarray) and spectra.dtype.kind in "fiu":
        matrix, errors = np.atleast_2d(spectra), None if errors is None else np.atleast_2d(errors)
        rows = (
            catalog if catalog is None or isinstance(catalog, Table) else read_catalog(Path(catalog), needs_files=False)
        )
        spectra = SpectrumSet.from_arrays(matrix, errors=errors, rows=rows)
    elif errors is not None:
        raise InputError("errors goes with a matrix; spectra carry their own")
    if not isinstance(spectra, SpectrumSet):
        review, options = review_for(layout, fit_redshift, groups), ReadOptions(**(read_options or {}))
        listing = listing_of(spectra, catalog, options=options)
        listing = listing.with_values(redshift=redshift, rest_frame=rest_frame, phase=phase)
        review = review and review.for_listing(listing, options, Workers(n_jobs))
        parts = files_in_parts(listing, layout, options, takes_gaps=takes_gaps, review=review)
        yield from Workers(n_jobs).map(load, parts, most_workers(parts))
        return
    if layout.is_for_typer and not spectra.layout.is_for_typer:
        raise InputError(_FILES_ONLY)
    if redshift is not None or rest_frame is not None or fit_redshift:
        raise InputError("these spectra are already prepared, so a redshift cannot change them; give raw ones")
    layout.require_same(spectra.unless_empty().layout)
    if spectra.errors is not None:
        check_errors(spectra.matrix, spectra.errors)
    spectra = replace(spectra, layout=layout, rows=with_given_values(spectra.rows, phase=phase))
    for part in row_slices(*spectra.matrix.shape):
        yield replace(spectra[part], rejected=spectra.rejected[: 0 if part.start else None])


def joined(parts: list[SpectrumSet]) -> SpectrumSet:
    """The parts of one set."""
    rows = stacked([without_ids(part.rows) for part in parts])

    def whole(name: str) -> Any:
        return (
            None
            if any(vars(part)[name] is None for part in parts)
            else np.concatenate([vars(part)[name] for part in parts])
        )

    rejected = stacked([part.rejected for part in parts])
    return SpectrumSet(
        whole("matrix"),
        with_ids(rows, len(rows)),
        parts[0].layout,
        whole("errors"),
        whole("flux"),
        rejected,
        whole("binned"),
    )


def without_unusable(spectra: SpectrumSet, *, takes_gaps: bool, with_errors: bool = True) -> SpectrumSet:
    """A set that fits in memory, with the rows that a model cannot take moved among the rejected."""
    matrix = take(spectra.matrix, slice(None))
    good = usable(matrix, spectra.errors if takes_gaps and with_errors else None)
    varies = matrix.max(axis=1, where=good, initial=-np.inf) > matrix.min(axis=1, where=good, initial=np.inf)
    whole = np.asarray(good.any(axis=1) if takes_gaps else good.all(axis=1))
    reasons = np.where(varies | (matrix.shape[1] == 1), "", "constant: every value is the same")
    return spectra.rejecting(np.where(whole, reasons, "missing values: the model cannot take them"))
