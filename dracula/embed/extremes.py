"""The rows that a reducer learns from: not exact copies, nor those that would take a component for themselves."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array, chunks, first_copies, median_of_known, row_hashes, take_with_errors, usable
from dracula.core.isolation import FEWEST_ROWS, LARGEST_OFFSET, Isolation, rows_to_compare
from dracula.embed.base import Reducer
from dracula.embed.pca import principal_axes

_SAMPLE_VALUES = 3_000_000
_MOST_SAMPLED = 2000  # Rows that say what is usual.
_MOST_SEARCHED = 4000  # Of the furthest rows, among which extreme ones are looked for.
# Three rows that lie together are a group, however far from the rest.
_COMPANY = 2


@dataclass
class Screening:
    """What a look at every row found."""

    extreme: Array
    """(rows,) True for each row that must not shape a fit, and for its copies."""
    repeated: Array
    """(rows,) True where an earlier row has exactly the same values."""


def median_row(rows: Array, errors: Array | None) -> Array:
    """The median of each column's usable pixels; 0 where it has none."""
    return np.nan_to_num(median_of_known(np.where(usable(rows, errors), rows, np.nan), axis=0))


def screen(method: type[Reducer], matrix: Array, errors: Array | None, n_components: int) -> Screening:
    """Look at `matrix` (rows, columns) as a reducer with `n_components` would. docs/methods.md gives the rule."""
    hashes = np.concatenate([row_hashes(rows) for rows, _ in chunks(matrix)])
    distinct = np.flatnonzero(first := first_copies(hashes))
    if len(distinct) < FEWEST_ROWS:
        return Screening(np.zeros(len(matrix), bool), ~first)
    # Drawn by content, so that adding or moving a row leaves the verdict on the others alone.
    room = max(_SAMPLE_VALUES // matrix.shape[1], 100)
    sample = np.sort(np.argsort(hashes[distinct])[: min(room, _MOST_SAMPLED)])
    view = _View.of(method, *take_with_errors(matrix, errors, distinct[sample]))
    radius = np.concatenate([view.radius(*chunk) for chunk in chunks(matrix, errors)])
    compared, typical = rows_to_compare(radius[distinct], sample, min(room, _MOST_SEARCHED))
    offsets, weights = view.offsets(*take_with_errors(matrix, errors, distinct[compared]))

    isolation = Isolation.measure(offsets, weights, np.arange(len(compared)), typical, _COMPANY)
    extreme, lonely = isolation.far_out, isolation.lonely
    if (lonely & ~extreme).any():
        leverage = _leverage(offsets, weights, typical & ~lonely, lonely, n_components)
        extreme[lonely] |= leverage * typical.sum() / len(distinct) > 1
    return Screening(np.isin(hashes, hashes[distinct[compared[extreme]]]), ~first)


@dataclass
class _View:
    """Rows as offsets from the median row, with noisy pixels trusted less."""

    method: type[Reducer]
    median: Array
    tolerance: float
    """The σ at which a pixel's weight is one half."""

    @classmethod
    def of(cls, method: type[Reducer], rows: Array, errors: Array | None) -> "_View":
        self = cls(method, median_row(method.comparable(rows), errors), 1.0)
        if errors is not None:
            good = usable(rows, errors)
            spread = np.median(self.radius(np.where(good, rows, np.nan), None)) / np.sqrt(rows.shape[1])
            self.tolerance = max(float(np.median(errors[good])), spread / 4)
        return self

    def offsets(self, rows: Array, errors: Array | None) -> tuple[Array, Array | None]:
        good = usable(rows, errors)
        offsets = (self.method.comparable(rows) - self.median).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        if errors is None and good.all():
            return offsets, None
        weights = good * 1.0 if errors is None else np.where(good, 1 / (1 + (errors / self.tolerance) ** 2), 0)
        return np.where(good, offsets, 0), weights

    def radius(self, rows: Array, errors: Array | None) -> Array:
        offsets, weights = self.offsets(rows, errors)
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", offsets, offsets if weights is None else weights * offsets)))


def _leverage(offsets: Array, weights: Array | None, others: Array, suspects: Array, count: int) -> Array:
    """Each suspect's pull on the first `count` principal axes of the others, as a multiple of theirs together."""
    shrunk = offsets if weights is None else np.sqrt(weights) * offsets
    count = max(min(count, int(others.sum()) - 1, offsets.shape[1]), 1)
    mean, axes, variances, _ = principal_axes(shrunk[others], count)
    energies = np.maximum(variances, 1e-12 * variances[0] + 1e-300) * (others.sum() - 1)
    pulls = []
    for row in np.flatnonzero(suspects):
        root = np.ones(len(mean)) if weights is None else np.sqrt(weights[row])
        centred = root * (offsets[row] - mean)
        along = np.linalg.lstsq((axes * root).T, centred, rcond=0.1)[0]
        # What the axes cannot rebuild would replace the weakest of them.
        pulls.append((along**2 / energies).sum() + ((centred - along @ axes * root) ** 2).sum() / energies[-1])
    return np.array(pulls)
