"""What the user gave as spectra, with what is known of each. Every command and Python call resolves its input here."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.rows import cell_text, from_records, has, texts, with_columns
from dracula.data.spectrum import ColumnChoices, ReadOptions, Spectrum
from dracula.io.catalog import read_catalog
from dracula.io.entries import READING_COLUMNS, Entry, Read, read_entries
from dracula.io.formats.in_memory import is_in_memory
from dracula.io.listing import Listing
from dracula.io.reading import read_each, read_in_memory

PathLike: TypeAlias = str | os.PathLike[str]
Spectra: TypeAlias = PathLike | Spectrum | Table | Iterable[Any]
"""Files, folders, globs, Spectrum objects, or whatever else `read_spectra` takes: one, or several."""
_PARTS = 32
"""The work is cut into about this many parts, so that the workers finish together."""
# The spectra in a part: fewer are not worth a task, and more take long to redo after a kill.
SMALLEST_PART = 16
_LARGEST_PART = 500
_SURVEY_FILE_BYTES = 8_000_000
"""A FITS file this large may hold hundreds of targets, and is opened to count them."""


@dataclass
class Source:
    """A catalogue of spectra, where they are, and how to read them."""

    table: Table
    folder: Path
    """What its files are relative to."""
    options: ReadOptions = field(default_factory=ReadOptions)
    in_memory: Sequence[Spectrum | InputError | None] = ()
    """For each row that has no file: its spectrum, or why that cannot be used."""
    first_row: int = 0
    """Of a part: the place of its first row in the whole catalogue."""
    within: slice = field(default_factory=lambda: slice(None))
    """Of a part of one file that holds many spectra: which of them."""
    notes: Sequence[str] = ()
    """What to tell the user of how the files were found."""

    @classmethod
    def of(
        cls,
        spectra: "Spectra | Source | None" = None,
        *,
        catalog: PathLike | Table | None = None,
        folder: PathLike | None = None,
        columns: ColumnChoices | None = None,
        options: ReadOptions | Mapping[str, Any] | None = None,
        **values: Any,
    ) -> "Source":
        """The `spectra`, with what the `catalog` says of them; or else all that it lists.

        Args:
            spectra: Files, folders (with their subfolders), globs, and spectra in memory, which are read at once.
            catalog: A catalogue's file or table.
            folder: What the files are relative to. Unset: the catalogue's folder, or the current one.
            columns: Which column of the catalogue is which.
            options: What the user says of the files.
            **values: As in `with_values`.
        """
        if isinstance(spectra, Source):
            return spectra.with_values(**values)
        options = options if isinstance(options, ReadOptions) else ReadOptions(**(options or {}))
        base, listed = Path(folder or ".").absolute(), None
        if isinstance(catalog, Table):
            listed = cls(read_catalog(catalog, columns=columns), base, options)
        elif catalog is not None:
            beside = base if folder else Path(catalog).absolute().parent
            listed = cls(read_catalog(Path(catalog), columns=columns), beside, options)
        if spectra is None and listed:
            return listed.with_values(**values)
        is_one = isinstance(spectra, str | os.PathLike | Spectrum) or is_in_memory(spectra)
        given: Any = [spectra] if is_one else () if spectra is None else spectra
        found: dict[str, Spectrum | InputError | None] = {}
        listing = Listing(base)
        for one in given:
            if isinstance(one, str | os.PathLike):
                found |= dict.fromkeys(listing.files_named(os.fspath(one)))
                continue
            for spectrum in [one] if isinstance(one, Spectrum) else read_in_memory(one, options):
                found[f"spectrum {len(found)}"] = spectrum
        if not found:
            raise InputError("there is no input; give spectra, their files, or a folder of them")
        passed_over, notes = listing.passed_over(found)
        found = {name: spectrum for name, spectrum in found.items() if name not in passed_over}
        named = cls(from_records([{"file": name} for name in found]), base, options, list(found.values()))
        named.notes = notes
        return (named.with_rows_from(listed) if listed else named).with_values(**values)

    def read(self, rows: Iterable[int] | None = None) -> Iterator[Read]:
        """Each spectrum, or why it cannot be used; of some `rows` alone, if they are given."""
        names = [name for name in (*READING_COLUMNS, "redshift_error") if name in self.table.colnames]
        cells = {name: texts(self.table, name).tolist() for name in names}
        paths = list(self.paths())

        def entry(row: int) -> Entry:
            known = {name: column[row] for name, column in cells.items()}
            in_memory = self.in_memory[row] if self.in_memory else None
            return in_memory or paths[row], known | {"catalog_row": str(self.first_row + row + 1)}

        return read_entries(map(entry, range(len(paths)) if rows is None else rows), self.options, self.within)

    def parts(self, smallest: int = SMALLEST_PART) -> list["Source"]:
        """Pieces with about as many spectra each, however those are spread over the files."""
        counts = self._spectra_in_each_row()
        size = int(np.clip(counts.sum() // _PARTS, smallest, _LARGEST_PART))
        is_split = counts > size
        # A new part starts after every `size` spectra, and on both sides of a file that is split.
        starts = np.diff((np.cumsum(counts) - counts) // size, prepend=-1) > 0
        edges = [*np.flatnonzero(starts | is_split | np.roll(is_split, 1)).tolist(), len(counts)]
        parts = []
        for start, end in pairwise(edges):
            part = replace(self, table=self.table[start:end], in_memory=self.in_memory[start:end], first_row=start)
            firsts = range(0, counts[start], size) if is_split[start] else ()
            parts += [replace(part, within=slice(first, first + size)) for first in firsts] or [part]
        return parts

    @property
    def size(self) -> int:
        """About how many spectra a part holds."""
        return int(self.within.stop - self.within.start) if self.within.stop else len(self.table)

    def _spectra_in_each_row(self) -> Array:
        counts, paths = np.ones(len(self.table), int), list(self.paths())
        # Among many files, whole ones share out well enough.
        for row in np.flatnonzero(texts(self.table, "spectrum") == "") if len(paths) <= _LARGEST_PART else ():
            with suppress(OSError, ValueError):
                if ".fit" in (path := Path(paths[row])).name.lower() and path.stat().st_size > _SURVEY_FILE_BYTES:
                    counts[row] = max(len(read_each(path, self.options)), 1)
        return counts

    def paths(self) -> Iterator[str]:
        """Each row's file."""
        folder = f"{self.folder}/"
        return (name if name.startswith("/") else folder + name for name in self.table["file"].tolist())

    def reading_cells(self) -> dict[str, list[str]]:
        """All that the catalogue tells the readers."""
        return {name: texts(self.table, name).tolist() for name in READING_COLUMNS if has(self.table, name)}

    def with_rows_from(self, catalogue: "Source") -> Self:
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
    """`Source.with_values`, for any table of rows. The values are checked as a catalogue's are."""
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
