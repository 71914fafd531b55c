"""A user's files that hold one value per row. The length tells whether they count kept, catalogued or masked rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.io.matrices import count_empty_lines, read_vector, read_words


@dataclass(frozen=True)
class Alignment:
    """The ways in which a file's lines may stand for the rows."""

    n_rows: int
    catalog_rows: Array | None = None
    """Each row's place in the catalogue, from 0, where there is one."""
    catalog_length: int = 0
    mask: Array | None = None
    """Given if the file may hold the masked rows alone."""

    @property
    def _lengths(self) -> dict[int, str]:
        accepted = {self.n_rows: "row"}
        if self.catalog_rows is not None:
            accepted = {self.catalog_length: "catalogue row", self.n_rows: "kept row"}
        if self.mask is not None:
            accepted.setdefault(int(self.mask.sum()), "masked row")
        return accepted

    def lines(self, path: Path, length: int) -> Array:
        """For each row, its line in a file of `length` lines; -1 where a file of masked rows lacks it."""
        if length == self.n_rows:
            return np.arange(length)
        if self.catalog_rows is not None and length == self.catalog_length:
            return self.catalog_rows
        if self.mask is not None and length in self._lengths:
            return np.where(self.mask, np.cumsum(self.mask) - 1, -1)
        lengths = " or ".join(f"{count} (one per {kind})" for count, kind in self._lengths.items())
        raise InputError(f"{path} has {length} rows, but should have {lengths}")

    def numbers(self, path: Path) -> Array:
        """Each row's number in a file of one column; NaN where a file of masked rows lacks it."""
        values = read_vector(path)
        self._refuse_two_counts(path, len(values), len(values) + count_empty_lines(path))
        return np.asarray(np.append(values, np.nan)[self.lines(path, len(values))])

    def flags(self, path: Path) -> Array:
        """Which rows a mask file selects."""
        values = self.numbers(path)
        if len(wrong := np.flatnonzero(~np.isin(values, (0, 1)))):
            raise InputError(f"{path}: row {wrong[0] + 1} has {values[wrong[0]]:g}; a mask holds only 0 and 1")
        if not values.any():
            raise InputError(f"{path}: the mask selects no rows; put 1 on the rows to cluster")
        return np.asarray(values == 1)

    def labels(self, path: Path) -> Array:
        """Each row's known class in a file of one column."""
        lines = read_words(path)
        first = next(place for place, word in enumerate(lines) if word is not None)
        if str(lines[first]).lower() in {"label", "labels", "class", "type", "subtype"}:
            lines = lines[first + 1 :]
        # An empty line is an unknown label if the count needs it. Those at the end count only if nothing else fits.
        written, every = [word for word in lines if word is not None], [word or "" for word in lines]
        inner = every[: max((place + 1 for place, word in enumerate(lines) if word is not None), default=0)]
        accepted = self._lengths
        if inner != written:
            self._refuse_two_counts(path, len(written), len(inner if len(inner) in accepted else every))
        words = next((one for one in (inner, written, every) if len(one) in accepted), written)
        names = {word: _label_name(word) for word in set(words)}
        return np.asarray(np.array([*(names[word] for word in words), ""], text.TEXT)[self.lines(path, len(words))])

    def _refuse_two_counts(self, path: Path, without: int, with_empty: int) -> None:
        accepted = self._lengths
        if without != with_empty and without in accepted and with_empty in accepted:
            raise InputError(
                f"{path} has one line per {accepted[with_empty]} if its empty lines count, and one per "
                f"{accepted[without]} if they do not; remove them, or fill them in (N/A for an unknown label)"
            )


def _label_name(word: str) -> str:
    """numpy.savetxt's 1.000000000000000000e+00 is the label 1."""
    if text.is_blank(word):
        return ""
    return f"{float(word):g}" if text.is_number(word) and "." in word and "," not in word else word
