"""Helpers for matrices that may be memory maps larger than memory."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from dracula.core.errors import InputError

Array: TypeAlias = NDArray[Any]
Progress: TypeAlias = Callable[[float], None]
"""Called with the fraction of a job that is done."""

CHUNK_VALUES = 1 << 21
_SCATTERED_ROWS = 64
_HELD_VALUES = 30_000_000
MISSING = -9999
"""What surveys write where there is no value."""


def no_progress(fraction: float) -> None:
    """The Progress for callers that show none."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """The Progress of a part that spans `start` to `end` of a job."""
    return lambda fraction: progress(start + (end - start) * fraction)


def row_slices(n_rows: int, width: int) -> Iterator[slice]:
    """Consecutive slices of rows that hold about CHUNK_VALUES values each."""
    step = max(1, CHUNK_VALUES // max(width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


@dataclass
class _LazyRows:
    read: Callable[[slice | Array], Array]
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))


def lazy_rows(read: Callable[[slice | Array], Array], shape: tuple[int, ...]) -> Array:
    """A matrix for `take` and `chunks`, whose rows `read` makes only when they are asked for."""
    return cast(Array, _LazyRows(read, shape))


def held_if_small(read: Callable[[slice | Array], Array], shape: tuple[int, ...]) -> Array:
    """The matrix whose rows `read` makes: in memory if it is small, and otherwise as `lazy_rows`."""
    if np.prod(shape) > _HELD_VALUES:
        return lazy_rows(read, shape)
    return np.concatenate([read(rows) for rows in row_slices(*shape)])


def some_rows(matrix: Array, rows: Array) -> Array:
    """`matrix[rows]` without a copy, for `take` and `chunks` to read."""
    return lazy_rows(lambda chosen: take(matrix, rows[chosen]), (len(rows), *matrix.shape[1:]))


def missing_as_nan(values: Any) -> Any:
    """Values with NaN for each that is masked or -9999. Anything that holds neither is given back as it is."""
    mask = getattr(values, "mask", None)
    if isinstance(mask, np.ndarray | np.bool_) and np.asarray(values).dtype.kind in "fiub":
        values = np.where(mask, np.nan, np.asarray(values))
    elif isinstance(values, list | tuple) and any(hasattr(row, "mask") for row in values):
        values = np.array([missing_as_nan(row) for row in values])
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "fi" or values.itemsize < 2:
        return values
    # Compared in the values' own type, since half precision holds it as -10000.
    missing = values == values.dtype.type(MISSING)
    return np.where(missing, np.nan, values) if missing.any() else values


def take(matrix: Array, rows: slice | Array) -> Array:
    """A float64 copy of some rows, with NaN for each -9999."""
    return np.asarray(missing_as_nan(copy_rows(matrix, rows)), float)


def copy_rows(matrix: Array, rows: slice | Array) -> Array:
    """Some rows, in their own type. The pages of a memory map are handed back, so they do not stay resident."""
    if isinstance(source := cast(Any, matrix), _LazyRows):
        return source.read(rows)
    mapping = getattr(matrix, "_mmap", None)
    if mapping is None or not hasattr(mmap, "MADV_DONTNEED") or getattr(matrix, "mode", "") != "r":
        return np.array(matrix[rows])
    if isinstance(rows, slice):
        values: Array = np.array(matrix[rows])
        mapping.madvise(mmap.MADV_DONTNEED)
        return values
    values = np.empty((len(rows), *matrix.shape[1:]), matrix.dtype)
    # Each scattered row brings a megabyte or two of its neighbours into memory with it.
    for start in range(0, len(rows), _SCATTERED_ROWS):
        values[start : start + _SCATTERED_ROWS] = matrix[rows[start : start + _SCATTERED_ROWS]]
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
        found = test(take(matrix, rows))
        if found.any():
            row, column = np.argwhere(found)[0]
            return int(rows.start + row + 1), int(column + 1)
    return None


def require_finite(matrix: Array, advice: str) -> None:
    """Refuse a matrix with NaN, -9999 or infinity, naming the first one."""
    if place := first_where(matrix, lambda values: ~np.isfinite(values)):
        stored = matrix[place[0] - 1, place[1] - 1] if isinstance(matrix, np.ndarray) else np.nan
        fault = f"is {MISSING}, a missing value" if np.isfinite(stored) else "is not a finite number (NaN or inf)"
        raise InputError(f"row {place[0]}, column {place[1]} {fault}. {advice}")


def largest_entry_signs(vectors: Array) -> Array:
    """For each row, the sign that makes its largest entry positive: eigenvectors have none of their own."""
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], axis=1)
    return np.where(largest < 0, -1.0, 1.0)


def mean_of_known(values: Array) -> Array:
    """(rows, 1) Leaving out NaN; 0 for a row that has nothing else."""
    known = np.isfinite(values)
    counts = np.maximum(known.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    return np.asarray(values.sum(axis=1, where=known, keepdims=True) / counts)


def row_windows(rows: Array, starts: Array, length: int, fill: float) -> Array:
    """(rows, length) Each row from its own start, in single precision, with `fill` beyond its ends."""
    found = np.full((len(rows), length), fill, np.float32)
    for place, (row, start) in enumerate(zip(rows, starts.tolist(), strict=True)):
        some = row[max(start, 0) : max(start + length, 0)]
        found[place, max(-start, 0) :][: len(some)] = some
    return found


def runs(flags: Array) -> list[tuple[int, int]]:
    """Start and end of each run of True."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    changes = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))


def row_hashes(rows: Array) -> Array:
    """A 64-bit number for each row of floats, the same for rows whose values are the same."""
    bits = np.ascontiguousarray(rows, float).view(np.uint64)
    multipliers = np.random.default_rng(0).integers(2**64, size=(2, bits.shape[1]), dtype=np.uint64) | np.uint64(1)
    # A product carries only upwards, so the high half of each value also enters from below.
    return np.asarray(bits @ multipliers[0] + (bits >> np.uint64(32)) @ multipliers[1])


def first_copies(keys: Array) -> Array:
    """True for each key that has not appeared before."""
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


def feature_hashes(features: Array) -> Array:
    """`row_hashes` to single precision: the last digits of a copy's features depend on its place in the matrix."""
    with np.errstate(over="ignore"):
        return row_hashes(features.astype(np.float32))


def median_of_known(values: Array, axis: int) -> Array:
    """The median along an axis, leaving out NaN; NaN where nothing is left. It is quicker than `numpy.nanmedian`."""
    ranked = np.sort(values, axis=axis)
    counts = np.count_nonzero(~np.isnan(values), axis=axis, keepdims=True)
    lower, upper = (np.take_along_axis(ranked, place, axis) for place in (np.maximum(counts - 1, 0) // 2, counts // 2))
    return np.asarray(lower / 2 + upper / 2).squeeze(axis)


def usable(rows: Array, errors: Array | None) -> Array:
    """Which pixels have a value, and an error if there are errors."""
    return np.asarray(np.isfinite(rows) if errors is None else np.isfinite(rows) & np.isfinite(errors))


def check_errors(matrix: Array, errors: Array, *, may_be_zero: bool = False) -> None:
    """Refuse errors that are not a σ for each value."""
    if errors.shape != matrix.shape:
        raise InputError(f"the errors have shape {errors.shape}, but the matrix has {matrix.shape}")
    if place := first_where(errors, lambda values: values < 0 if may_be_zero else values <= 0):
        raise InputError(
            f"the error at row {place[0]}, column {place[1]} is not positive; give σ, or NaN for a missing pixel"
        )


Fields = TypeVar("Fields")


def concatenated(parts: Sequence[Fields]) -> Fields:
    """Dataclasses of one kind, whose fields are all arrays with a line for each row, as one."""
    fields = {name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])}
    return type(parts[0])(**fields)


def rows_of_fields(whole: Fields, rows: Array) -> Fields:
    """Some rows of such a dataclass."""
    return type(whole)(**{name: values[rows] for name, values in vars(whole).items()})


def concatenated_columns(parts: Sequence[dict[str, Array]]) -> dict[str, Array]:
    """Dicts with the same keys, whose arrays have a line for each row, as one."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def pooled(values: Array, count: int) -> Array:
    """(rows, count) The means over so many equal stretches, leaving out NaN."""
    starts, known = np.linspace(0, values.shape[1], count, endpoint=False).astype(int), np.isfinite(values)
    totals, counts = (
        np.add.reduceat(one, starts, axis=1, dtype=np.float32) for one in (np.where(known, values, 0), known)
    )
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))
