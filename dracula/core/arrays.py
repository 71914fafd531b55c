"""Helpers for matrices that may be memory maps larger than memory."""

import mmap
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dracula.core.errors import InputError

Array: TypeAlias = NDArray[Any]
Progress: TypeAlias = Callable[[float], None]
"""Called with the fraction of a job that is done."""

CHUNK_VALUES = 1 << 21


def no_progress(fraction: float) -> None:
    """The Progress for callers that show none."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """The Progress of a part that spans `start` to `end` of a job."""
    return lambda fraction: progress(start + (end - start) * fraction)


def row_slices(n_rows: int, width: int) -> Iterator[slice]:
    """Consecutive slices of rows that hold about CHUNK_VALUES values each."""
    step = max(1, CHUNK_VALUES // max(width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def take(matrix: Array, rows: slice | Array, dtype: type = np.float64) -> Array:
    """A copy of some rows. The pages of a memory map are handed back, so they do not stay resident."""
    mapping = getattr(matrix, "_mmap", None)
    if mapping is None or not hasattr(mmap, "MADV_DONTNEED") or getattr(matrix, "mode", "") != "r":
        return np.array(matrix[rows], dtype=dtype)
    if isinstance(rows, slice):
        values: Array = np.array(matrix[rows], dtype=dtype)
        mapping.madvise(mmap.MADV_DONTNEED)
        return values
    values = np.empty((len(rows), *matrix.shape[1:]), dtype)
    for start in range(0, len(rows), 1024):
        values[start : start + 1024] = matrix[rows[start : start + 1024]]
        mapping.madvise(mmap.MADV_DONTNEED)
    return values


def take_with_errors(matrix: Array, errors: Array | None, rows: slice | Array) -> tuple[Array, Array | None]:
    """Some rows, and the same rows of `errors` if there are any."""
    return take(matrix, rows), None if errors is None else take(errors, rows)


def chunks(matrix: Array, errors: Array | None = None) -> Iterator[tuple[Array, Array | None]]:
    """Float64 blocks of a matrix's rows, each with the same rows of `errors`."""
    for rows in row_slices(*matrix.shape):
        yield take_with_errors(matrix, errors, rows)


def sample_rows(n_rows: int, limit: int, seed: int = 0) -> Array:
    """Every row index, or a sorted random `limit` of them."""
    if n_rows <= limit:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, limit, replace=False))


def first_where(matrix: Array, test: Callable[[Array], Array]) -> tuple[int, int] | None:
    """Row and column, counted from 1, of the first value that passes `test`."""
    for rows in row_slices(*matrix.shape):
        found = test(take(matrix, rows, matrix.dtype.type))
        if found.any():
            row, column = np.argwhere(found)[0]
            return int(rows.start + row + 1), int(column + 1)
    return None


def require_finite(matrix: Array, mend: str) -> None:
    """Refuse a matrix with NaN or infinity, naming the first one."""
    if place := first_where(matrix, lambda values: ~np.isfinite(values)):
        raise InputError(f"row {place[0]}, column {place[1]} is not a finite number (NaN or inf). {mend}")


def largest_entry_signs(vectors: Array) -> Array:
    """For each row, the sign that makes its largest entry positive: eigenvectors have none of their own."""
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], axis=1)
    return np.where(largest < 0, -1.0, 1.0)
