"""Whether a group of objects was merely observed together: on one plate or night, or by one instrument or survey."""

from collections.abc import Iterator

import numpy as np
from astropy.table import Table

from dracula.core.arrays import Array
from dracula.data.columns import column_named
from dracula.data.rows import numbers, texts

_COLUMNS = ("plate", "night", "instrument", "telescope", "survey", "source")
_FEWEST_OBJECTS = 4
_LEAST_SHARE = 0.5
"""Of a group's objects, that a batch must hold."""
_LEAST_EXCESS = 0.35
"""Of that share, over the batch's share of the other objects."""
_MOST_CHANCE = 0.01


def _batches(rows: Table) -> Iterator[tuple[str, Array]]:
    """Each kind of batch that the rows tell, and each row's batch or ''."""
    for name in _COLUMNS:
        if column := column_named(rows.colnames, name):
            yield f"{name},", texts(rows, column)
        elif name == "night" and np.isfinite(mjd := numbers(rows, "mjd")).any():
            yield "night, MJD", np.where(np.isfinite(mjd), np.nan_to_num(mjd).astype(int).astype(str), "")


def batch_effects(rows: Table, objects: Array, groups: Array) -> dict[int, str]:
    """For each group that one batch dominates beyond chance, the words for it. Groups under 0 are not tested.

    `objects` and `groups` have a number for each of the rows. An object counts once in a group, by its first spectrum.
    """
    firsts = np.unique(np.column_stack([objects, groups]), axis=0, return_index=True)[1]
    rows, groups = rows[firsts], groups[firsts]
    found: dict[int, tuple[float, str]] = {}
    for title, cells in _batches(rows):
        is_known = cells != ""
        names, batches, sizes = np.unique(cells[is_known], return_inverse=True, return_counts=True)
        tested, counts = np.unique(groups[is_known & (groups >= 0)], return_counts=True)
        for group, size in zip(tested.tolist(), counts.tolist(), strict=True):
            inside = np.bincount(batches[groups[is_known] == group], minlength=len(names))
            batch, n_others = inside.argmax(), len(batches) - size
            share, elsewhere = inside[batch] / size, (sizes[batch] - inside[batch]) / max(n_others, 1)
            if size < _FEWEST_OBJECTS or not n_others or share < max(_LEAST_SHARE, elsewhere + _LEAST_EXCESS):
                continue
            from scipy.stats import hypergeom

            # Any other batch that is no larger might have done so too.
            chance = hypergeom.sf(inside[batch] - 1, len(batches), sizes[sizes <= sizes[batch]], size).sum()
            if chance < min(_MOST_CHANCE, found.get(group, (1,))[0]):
                words = f"{inside[batch]:,} of its {size:,} objects are from one {title} {names[batch]}"
                found[group] = chance, f"{words}, which has {elsewhere:.0%} of the others"
    return {group: words for group, (_, words) in found.items()}
