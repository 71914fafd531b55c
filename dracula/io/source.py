"""The spectra that a catalogue, folders, globs or objects in memory stand for."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from astropy.table import Table

from dracula.core.errors import InputError
from dracula.data.rows import cell_text, from_records, has, texts, with_columns
from dracula.data.spectrum import ColumnChoices, ReadOptions, Spectrum
from dracula.io.catalog import read_catalog
from dracula.io.reading import read_in_memory

READING_COLUMNS = (
    *("file", "spectrum", "spectrum_type", "redshift", "rest_frame", "ebv", "medium"),
    *("wavelength_unit", "flux_unit", "archive_wavelength_unit", "archive_flux_unit"),
)
"""The only columns of a catalogue that a prepared row depends on."""

Entry = tuple[str | Spectrum | InputError, dict[str, str]]
"""A file's path, or what was read from memory; and its `catalog_row`, from 1, with its cells in the reading columns."""


@dataclass
class Listing:
    """A catalogue, and where its spectra are."""

    table: Table
    folder: Path
    """What its files are relative to."""
    in_memory: Sequence[Spectrum | InputError | None] = ()
    """For each row that has no file: its spectrum, or why that cannot be used."""

    @classmethod
    def of_catalog(
        cls, catalog: Path | Table, folder: Path | None = None, columns: ColumnChoices | None = None
    ) -> Self:
        """The files in a catalogue. They lie beside it, unless a `folder` is given."""
        beside = catalog.absolute().parent if isinstance(catalog, Path) else Path.cwd()
        return cls(read_catalog(catalog, columns=columns), folder or beside)

    @classmethod
    def of(
        cls,
        sources: Iterable[Any],
        folder: Path,
        skip: Callable[[Path], bool] | None = None,
        *,
        options: ReadOptions | None = None,
    ) -> Self:
        """Files, folders (with their subfolders), globs, and spectra in memory, which are read with the `options`.

        In a folder, `skip` is what to pass over.
        """
        found: dict[str, Spectrum | InputError | None] = {}
        for source in sources:
            if isinstance(source, str | os.PathLike):
                found |= dict.fromkeys(_files_named(os.fspath(source), folder, skip))
                continue
            for spectrum in (
                [source] if isinstance(source, Spectrum) else read_in_memory(source, options or ReadOptions())
            ):
                found[f"spectrum {len(found)}"] = spectrum
        if not found:
            raise InputError("there is no input; give spectra, their files, or a folder of them")
        return cls(from_records([{"file": name} for name in found]), folder, list(found.values()))

    def paths(self, rows: slice = slice(None)) -> Iterator[str]:
        """Each row's file."""
        folder = f"{self.folder}/"
        return (name if name.startswith("/") else folder + name for name in self.table["file"][rows].tolist())

    def entries(self, rows: slice) -> list[Entry]:
        """Some rows, as the readers take them."""
        part, places = self.table[rows], range(len(self.table))[rows]
        columns = {name: texts(part, name).tolist() for name in READING_COLUMNS if name in part.colnames}
        columns["catalog_row"] = [str(place + 1) for place in places]
        spectra = self.in_memory[rows] or [None] * len(places)
        return [
            (spectrum or path, {name: cells[index] for name, cells in columns.items()})
            for index, (spectrum, path) in enumerate(zip(spectra, self.paths(rows), strict=True))
        ]

    def reading_cells(self) -> dict[str, list[str]]:
        """All that the catalogue tells the readers."""
        return {name: texts(self.table, name).tolist() for name in READING_COLUMNS if has(self.table, name)}

    def parts(self) -> list[slice]:
        """The rows in pieces small enough to share among workers and to redo after a kill."""
        size = int(np.clip(len(self.table) // 32, 16, 500))
        return [slice(start, start + size) for start in range(0, len(self.table), size)]

    def part(self, rows: slice) -> Self:
        """Some of the rows."""
        return replace(self, table=self.table[rows], in_memory=self.in_memory[rows])

    def with_rows_from(self, catalogue: "Listing") -> Self:
        """These files, with the redshift and other columns of those that a catalogue lists."""
        wanted = {Path(path).name for path in self.paths()}
        listed: dict[str, list[int]] = {}
        for index, path in enumerate(catalogue.paths()):
            if path.rpartition("/")[2] in wanted:
                listed.setdefault(os.path.realpath(path), []).append(index)
        if not listed:
            return self
        pairs = [
            (own, row) for own, path in enumerate(self.paths()) for row in listed.get(os.path.realpath(path), [-1])
        ]
        ours, theirs = np.array(pairs).T
        table = Table(catalogue.table[theirs], masked=bool((theirs < 0).any()))
        for column in table.itercols() if table.masked else ():
            column.mask |= theirs < 0
        in_memory = [self.in_memory[own] for own in ours] if self.in_memory else ()
        return replace(self, table=with_columns(table, file=self.table["file"][ours]), in_memory=in_memory)

    def with_values(self, **values: Any) -> Self:
        """With a value for all rows, or one for each, in some of the catalogue's columns. None changes nothing."""
        return replace(self, table=with_given_values(self.table, **values))


def with_given_values(rows: Table, **values: Any) -> Table:
    """`Listing.with_values`, for any table of rows. The values are checked as a catalogue's are."""
    given = {}
    for name, value in values.items():
        if value is None:
            continue
        if hasattr(value, "to_value"):
            value = value.to_value("day" if name == "phase" else "")
        each = list(value) if np.iterable(value) and not isinstance(value, str) else [value] * len(rows)
        if len(each) != len(rows):
            raise InputError(f"{name} has {len(each)} values, for {len(rows)} inputs; give one for each, or for all")
        given[name] = np.array([cell_text(one) for one in each], object)
    return with_columns(rows, **read_catalog(Table(given), needs_files=False).columns) if given else rows


def _files_named(name: str, folder: Path, skip: Callable[[Path], bool] | None) -> list[str]:
    target = folder / Path(name).expanduser()
    if target.exists():
        matches = [str(Path(name).expanduser())]
    else:
        matches = sorted(glob.glob(os.path.expanduser(name), root_dir=folder, recursive=True))  # noqa: PTH111, PTH207
    found = [file for match in matches for file in _files_under(match, folder, skip or (lambda path: False))]
    if not found:
        raise InputError(f"{target}: {'there are no files in it' if matches else 'no such file'}; check the path")
    return found


def _files_under(name: str, folder: Path, skip: Callable[[Path], bool]) -> list[str]:
    if not (folder / name).is_dir():
        return [name]
    found = []
    for parent, folders, files in os.walk(folder / name):
        here, prefix = Path(parent).resolve(), Path(name) / Path(parent).relative_to(folder / name)
        folders[:] = [sub for sub in folders if not sub.startswith((".", "__")) and not skip(here / sub)]
        found += [(prefix / file).as_posix() for file in files if not file.startswith(".") and not skip(here / file)]
    return sorted(found)
