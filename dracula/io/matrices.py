"""Matrix files: text, .npy and FITS."""

import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from dracula.core import text
from dracula.core.arrays import CHUNK_VALUES, Array, row_slices
from dracula.core.errors import InputError, located
from dracula.core.resources import require_memory
from dracula.core.text import TRUTH
from dracula.io.grid import NAME_HEADINGS, NumberGrid, parse_grid

MAX_TEXT_BYTES = 2 * 2**30
_NPY_START = b"\x93NUMPY"
_BINARY_STARTS = (_NPY_START, b"SIMPLE  =")
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "avg", "median", "std", "stdev", "min", "max"}
_AS_DIGITS = {word: str(int(truth)) for word, truth in TRUTH.items() if word.isalpha()}


def file_start(path: Path) -> bytes:
    """The first bytes of a file that must exist and hold something."""
    if not path.is_file():
        raise InputError("this is a folder, not a file" if path.is_dir() else "no such file; check the path")
    with path.open("rb") as file:
        start = file.read(16)
    if not start:
        raise InputError("the file is empty")
    return start


def read_matrix(path: Path) -> Array:
    """A (rows, columns) matrix. A .npy or FITS file is mapped, not loaded."""
    return read_named_matrix(path)[0]


def read_named_matrix(path: Path) -> tuple[Array, list[str] | None]:
    """A matrix, and its first column of names if it has one."""
    names = None
    with located(path):
        start = file_start(path)
        if start.startswith(_BINARY_STARTS):
            values = _read_binary(path, start)
        else:
            size = path.stat().st_size
            if size > MAX_TEXT_BYTES:
                raise InputError(f"a text matrix may be {MAX_TEXT_BYTES >> 30} GB at most; save it as .npy")
            require_memory(3 * size, "reading it", "Save it as .npy, which is read in chunks.")
            values, names = _read_text(path.read_bytes())
        if values.ndim not in {1, 2} or not values.size or values.dtype.kind not in "fiub":
            raise InputError(f"expected rows of numbers, but found shape {values.shape} of {values.dtype}")
    return values[:, None] if values.ndim == 1 else values, names


def _read_binary(path: Path, start: bytes) -> Array:
    try:
        if start.startswith(_NPY_START):
            mapped: Array = np.load(path, mmap_mode="r", allow_pickle=False)
            return mapped
        from astropy.io import fits

        with warnings.catch_warnings(action="ignore"):
            data = fits.getdata(path)
        if data.dtype.names:
            return np.column_stack([data[name] for name in data.dtype.names if data[name].dtype.kind in "fiub"])
        return np.asarray(data)
    except (ValueError, TypeError, IndexError, EOFError, OSError) as error:
        raise InputError(f"the file is truncated, damaged or not an array of numbers ({error})") from None


def _read_text(data: bytes) -> tuple[Array, list[str] | None]:
    grid = parse_grid(data, allow_names=True)
    values, names = grid.values, grid.names
    if len(values) > 2 and values.shape[1] > 2 and _is_heading(grid, b"," in data[:9]):
        values, names = values[1:], names and names[1:]
    _refuse_summaries(values, names)
    counts = np.arange(len(values))
    if min(values.shape) > 1 and len(values) > 9 and any(np.array_equal(values[:, 0], counts + c) for c in (0, 1)):
        raise InputError("the first column counts the rows; remove it, or give it the heading 'id'")
    return values, names


def _refuse_summaries(values: Array, names: list[str] | None) -> None:
    if summary := next((name for name in names or () if name.lower().rstrip(":") in _SUMMARIES), None):
        raise InputError(f"the row named {summary!r} sums up the others, and is no spectrum; remove it, or rename it")
    if min(values.shape) > 3 and np.ptp(values[-1]) > 0 and np.count_nonzero(values[:-1].any(axis=1)) > 2:
        with np.errstate(over="ignore", invalid="ignore"):
            if np.allclose(values[-1], values[:-1].sum(axis=0), rtol=1e-4, atol=0):
                raise InputError("the last row is the sum of the others, and is no spectrum; remove it")


def _is_heading(grid: NumberGrid, is_csv: bool) -> bool:
    """Whether the first row of numbers is the columns' numbers or wavelengths, and not a spectrum that rises."""
    values, has_corner = grid.values, np.isnan(grid.values[0, 0])
    first, others = values[0, int(has_corner) :], values[1:51, int(has_corner) :]
    if grid.names and (not grid.names[0] or grid.names[0].lower() in {*NAME_HEADINGS, "wavelength", "wave"}):
        return True
    steps = np.diff(first)
    if not (steps > 0).all() or (np.diff(others, axis=1) > 0).all(axis=1).any():
        return False
    if first[0] in ({0, 1} if len(first) >= 8 else {0} if is_csv else set()) and (steps == 1).all():
        return not _has_column_names(grid)
    if len(first) < 20 or not 900 < first[0] < first[-1] < 3e5:
        return False
    is_even = any(np.ptp(np.diff(axis)) < 0.2 * np.diff(axis).mean() for axis in (first, np.log(first)))
    sizes = np.abs(others[np.isfinite(others)])
    is_like_others = bool(sizes.size) and first[0] / 10 < np.median(sizes) < 10 * first[-1]
    if is_even == is_like_others:
        if _has_column_names(grid):
            return False
        raise InputError(
            f"the first row rises steadily from {first[0]:g} to {first[-1]:g}, so it may be the wavelengths or a "
            "spectrum; put # in front of it if it is the wavelengths, or a line of column names above it if not"
        )
    return is_even


def _has_column_names(grid: NumberGrid) -> bool:
    last = next((line for line in reversed(grid.header) if line.strip()), "")
    return bool(len(text.split_line(last.lstrip("# "), grid.separator)) - bool(grid.names) == grid.values.shape[1])


def read_words(path: Path) -> list[str | None]:
    """The cells of a file with one column, or of its last column if it has names in front. None for an empty line."""
    with located(path):
        start = file_start(path)
        if start.startswith(_BINARY_STARTS):
            return [f"{float(value):g}" for value in _read_binary(path, start).ravel()]
        lines = text.decode(path.read_bytes())
        content = [line for line in (lines if lines[-1] else lines[:-1]) if not text.is_comment(line)]
        separator = text.find_separator(content)
        rows = [cells for _, cells in text.split_rows(content, separator if separator != " " else "\t")]
        last = max((place for cells in rows for place, cell in enumerate(cells) if cell), default=None)
        if last is None:
            raise InputError("the file holds no values")
    return ["".join(cells[last : last + 1]) if any(cells) else None for cells in rows]


def count_empty_lines(path: Path) -> int:
    """Between the first and the last value of a text file."""
    data = b"" if file_start(path).startswith(_BINARY_STARTS) else text.as_utf8(path.read_bytes()).strip()
    return len(re.findall(rb"\n[ \t\r,;]*(?=\n)", data))


def read_vector(path: Path) -> Array:
    """The numbers in a file with one column or one line. True and False count as 1 and 0."""
    with located(path):
        start = file_start(path)
        data = b"" if start.startswith(_BINARY_STARTS) else text.as_utf8(path.read_bytes())
        if re.search(rb"(?im)^\W*(true|false|t|f|yes|no)\W*$", data):
            lines = [_AS_DIGITS.get(line.strip(' \t",;').lower(), line) for line in text.decode(data)]
            return parse_grid("\n".join(lines).encode()).values.ravel()
    values = read_matrix(path)
    if values.shape[1] == 2 and len(values) > 1 and not re.search(rb"[.\t ]\d|,0*[1-9]", data) and b",0" in data:
        values = values[:, :1]  # 1,0 is 1.0 with a decimal comma.
    if min(values.shape) > 1:
        raise InputError(f"{path}: expected one value per line, but found {values.shape[1]} columns")
    return np.array(values, float).ravel()


def write_matrix(path: Path, matrix: Array) -> None:
    """Write a matrix, or a vector as one column, as .npy or as text by the suffix."""
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    write_blocks(path, (matrix[rows] for rows in row_slices(*matrix.shape)), len(matrix))


def write_blocks(path: Path, blocks: Iterable[Array], n_rows: int) -> None:
    """Write `n_rows` rows that arrive in blocks. Text holds every digit that the values' type has."""
    with path.open("wb") as file:
        for block in _enlarged(blocks):
            if path.suffix != ".npy":
                _write_text(file, block)
                continue
            if not file.tell():
                header = {"descr": block.dtype.str, "fortran_order": False, "shape": (n_rows, block.shape[1])}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(block.tobytes())


def _enlarged(blocks: Iterable[Array]) -> Iterator[Array]:
    """Arrow's writer takes time over each column of each block, however short."""
    waiting: list[Array] = []
    for block in blocks:
        waiting.append(block)
        if sum(one.size for one in waiting) >= CHUNK_VALUES:
            yield np.concatenate(waiting)
            waiting = []
    yield from [np.concatenate(waiting)] if waiting else []


def _write_text(file: BinaryIO, block: Array) -> None:
    """Arrow prints each number with the fewest digits that read back to it."""
    import pyarrow as pa
    from pyarrow import csv

    table = pa.table(list(np.ascontiguousarray(block.T)), names=[str(column) for column in range(block.shape[1])])
    csv.write_csv(table, file, csv.WriteOptions(include_header=False, delimiter=" "))
