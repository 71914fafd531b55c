"""Which spectra are of one object: their names, checked against their positions and redshifts."""

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.redshifts import agreeing, allowed_ranges, redshifts_of
from dracula.data.rows import (
    CHECK,
    IDS,
    NOTE,
    ORIGINAL_LABEL,
    as_text,
    has,
    numbers,
    object_key,
    object_numbers,
    table_of,
    texts,
    typed,
    with_columns,
)

_OF_A_SPECTRUM = {
    *(*IDS, "file", "row", "spectrum", "spectrum_type", "phase", "mjd", "rest_frame", "medium", "catalog_row"),
    *("plate", "fibre", "obsid"),
    *("errors_from", "bridged_angstrom", "read_notes", "typed_as", "fitted_redshift", "type_check"),
    *("fitted_phase", "fitted_phase_error", "name_from"),
    *("wavelength_unit", "flux_unit", "archive_wavelength_unit", "archive_flux_unit"),
}
HOST_SUFFIX = " host"
"""After a transient's name, it makes that of its host galaxy."""
_MEDIANS = {"redshift", "redshift_error", "snr", "t_max", "ra", "dec"}
_MOST_DISAGREEING = 0.1
_LISTED = 20
DISAGREE = "its spectra disagree"
_SAME_POSITION = 15.0
"""In arcseconds. A header often holds where the telescope pointed, which is no better than this."""
_NEARLY_ALL = 0.8
"""With this share of its redshifts in agreement, a header's name is still taken to be that of one object."""


def in_groups(objects: Array) -> list[Array]:
    """The places of each object's rows. Objects are numbered from 0, with no gap."""
    return np.split(np.argsort(objects, kind="stable"), np.cumsum(np.bincount(objects))[:-1])


def medians(values: Array, objects: Array) -> Array:
    """Each object's median of the values that are known; NaN if none is."""
    ordered = values[np.lexsort((values, objects))]
    known = np.bincount(objects, np.isfinite(values)).astype(int)
    starts = np.cumsum(sizes := np.bincount(objects)) - sizes
    return np.asarray((ordered[starts + np.maximum(known - 1, 0) // 2] + ordered[starts + known // 2]) / 2)


def told_apart(rows: Table, redshifts: tuple[Array, Array] | None = None) -> Table:
    """The rows, with a number after each header's name that stands for several objects: `Target (1)`, `Target (2)`.

    An OBJECT card may name a slit mask, a field, or nothing at all. So spectra that share one are of different objects
    if their positions or their `redshifts` disagree. Those are values and errors, with NaN for any that is not sure;
    unset, they are the rows' own.
    """
    if not len(weak := np.flatnonzero(texts(rows, "name_from") == "header")):
        return rows
    names = texts(rows, "name")
    directions = _directions(rows)
    redshift, error = redshifts or redshifts_of(rows)
    keys = np.unique([object_key(name) for name in names[weak].tolist()], return_inverse=True)[1]
    for own in (weak[own] for own in in_groups(keys) if len(own) > 1):
        objects = np.empty(len(own), int)
        for together in in_groups(_by_position(directions[own])):
            objects[together] = together[_by_redshift(redshift[own[together]], error[own[together]])]
        if objects.any():
            counted = np.unique(objects, return_inverse=True)[1] + 1
            names[own] = names[own[0]] + " (" + counted.astype(text.TEXT) + ")"
    return with_columns(rows, name=names)


def _directions(rows: Table) -> Array:
    """(rows, 3) Unit vectors, in arcseconds; NaN where a position is unknown, or is not in degrees."""
    ra, dec = np.radians(degrees_of(rows))
    return np.asarray(
        np.degrees(3600) * np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
    )


def degrees_of(rows: Table) -> Array:
    """(2, rows) The `ra` and `dec`; NaN where they are unknown, or are not plain numbers."""
    with suppress(InputError):
        return np.array([numbers(rows, "ra"), numbers(rows, "dec")])
    return np.full((2, len(rows)), np.nan)


def _by_position(directions: Array) -> Array:
    """A number from 0 for each place on the sky. If there are several, a spectrum with no position is on its own."""
    known = np.isfinite(directions).all(axis=1)
    if not known.any() or np.linalg.norm(directions[known] - directions[known][0], axis=1).max() <= _SAME_POSITION:
        return np.zeros(len(directions), int)
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    points, which = np.unique(directions[known].round(), axis=0, return_inverse=True)
    tree = KDTree(points)
    count, places = connected_components(tree.sparse_distance_matrix(tree, _SAME_POSITION), directed=False)
    found = np.cumsum(~known) + count - 1
    found[known] = places[which]
    return found if count > 1 else np.zeros(len(directions), int)


def _by_redshift(redshift: Array, error: Array) -> Array:
    """For each spectrum of one name and position, the place of the first spectrum of its object."""
    places = np.arange(len(redshift))
    sure = np.flatnonzero(np.isfinite(redshift))
    agrees = agreeing(redshift[sure], error[sure]) if len(sure) else np.ones(1, bool)
    if agrees.mean() < _NEARLY_ALL:  # The name is no evidence at all, so it does not join those that agree by chance.
        return places
    is_apart = np.isin(places, sure[~agrees[: len(sure)]])
    return np.where(is_apart, places, (~is_apart).argmax())


def disagreements(rows: Table, objects: Array, redshifts: tuple[Array, Array] | None = None) -> Array:
    """For each of the `objects` of some rows, how its positions or its `redshifts` disagree; or ''."""

    def greatest(values: Array) -> Array:
        found = np.full(objects.max(initial=-1) + 1, np.nan)
        np.fmax.at(found, objects, values)
        return found

    redshift, error = redshifts or redshifts_of(rows)
    low, high = allowed_ranges(redshift, error)
    lowest = -greatest(-redshift)
    highest = greatest(redshift)
    apart = np.linalg.norm([greatest(one) + greatest(-one) for one in _directions(rows).T], axis=0)
    words = np.zeros(len(apart), text.TEXT)
    for place in np.flatnonzero(apart > _SAME_POSITION):
        words[place] = f"{DISAGREE}: their positions lie {apart[place]:,.0f} arcseconds apart"
    for place in np.flatnonzero(greatest(low) > -greatest(-high)):
        words[place] = f"{DISAGREE}: their redshifts run from {lowest[place]:.4f} to {highest[place]:.4f}"
    return words


def doubts_of_objects(rows: Table) -> Array:
    """For each object of a prepared sample, why its spectra may not be of one object; or ''."""
    objects = object_numbers(rows)
    checks = texts(rows, CHECK)
    words = disagreements(rows, objects)
    doubted = np.flatnonzero(np.strings.startswith(checks, DISAGREE))
    words[objects[doubted]] = checks[doubted]
    return words


def warnings_of_objects(rows: Table) -> list[str]:
    """A sentence if the spectra of some names seem to be of several objects."""
    words = doubts_of_objects(rows) if has(rows, "name") else np.zeros(0, text.TEXT)
    if not len(doubted := np.flatnonzero(words != "")):
        return []
    name = texts(rows, "name")[object_numbers(rows) == doubted[0]][0]
    more = f" So do those of {len(doubted) - 1:,} more names." if len(doubted) > 1 else ""
    return [f"{name} may be several objects, since {words[doubted[0]]}.{more} Check the names and the redshifts."]


def table_of_objects(rows: Table) -> Table:
    """One line for each object, in order of appearance, with the columns that describe objects and not spectra."""
    objects = object_numbers(rows)
    firsts = np.unique(objects, return_index=True)[1]
    sizes = np.bincount(objects)
    names, own = texts(rows, "name")[firsts], texts(rows, "spectrum_id")[firsts]
    columns: dict[str, Any] = {"name": np.where(names == "", own, names), "n_spectra": sizes}
    for name in (name for name in rows.colnames if name not in {*_OF_A_SPECTRUM, *columns}):
        if len(firsts) == len(rows):
            columns[name] = rows[name]
        elif name in _MEDIANS and rows[name].dtype.kind == "f":
            columns[name] = medians(numbers(rows, name), objects).round(8)
        elif (
            cells := _agreed(as_text(rows[name]), objects, is_kept=name in {"label", ORIGINAL_LABEL, NOTE})
        ) is not None:
            columns[name] = typed(name, cells)
    return with_columns(table_of(columns), spectrum_id=columns["name"], object_id=rows["object_id"][firsts])


def _agreed(cells: Array, objects: Array, *, is_kept: bool) -> Array | None:
    """Each object's most common cell; None if those of many objects differ."""
    counts = Counter(pair for pair in zip(objects.tolist(), cells.tolist(), strict=True) if pair[1])
    values = Counter(number for number, _ in counts)
    disagreeing = sum(count > 1 for count in values.values())
    if not is_kept and disagreeing > _MOST_DISAGREEING * (np.bincount(objects) > 1).sum():
        return None
    usual = dict(pair for pair, _ in reversed(counts.most_common()))
    return np.array([usual.get(number, "") for number in range(objects.max() + 1)], text.TEXT)


def outvoted_labels(rows: Table) -> Array:
    """The places of the rows that were annotated with another label than their object gets."""
    if NOTE not in rows.colnames:
        return np.empty(0, int)
    labels = texts(rows, "label")
    objects = object_numbers(rows)
    is_new = labels != (texts(rows, ORIGINAL_LABEL) if ORIGINAL_LABEL in rows.colnames else "")
    of_objects = table_of_objects(rows["label", *IDS, *({"name"} & set(rows.colnames))])
    return np.flatnonzero(is_new & (labels != texts(of_objects, "label")[objects]))


def joined_by_name(rows: Table, objects: Table) -> tuple[Table, list[str]]:
    """The rows with the columns of a table of objects, and a sentence on each part of that table that is not used.

    Where both have a value, the rows' own stays.
    """
    if not has(objects, "name"):
        raise InputError(f"no 'name' column among: {', '.join(objects.colnames)}; the table is joined by it")
    if not has(rows, "name"):
        raise InputError("the spectra have no names to join this table by; give their catalogue a 'name' column")
    lines: dict[str, int] = {}
    for line, name in enumerate(texts(objects, "name").tolist()):
        if name and lines.setdefault(object_key(name), line) != line:
            raise InputError(f"{name} is listed twice; give one line for each object")
    places = np.array([lines.get(key, -1) for key in rows["object_id"].tolist()])
    if not (matched := set(places.tolist()) - {-1}):
        raise InputError(f"none of its names is a spectrum's: it has {objects['name'][0]}, and they {rows['name'][0]}")
    columns, notes = {}, []
    if unmatched := [name for line, name in enumerate(texts(objects, "name").tolist()) if line not in matched]:
        listed = ", ".join(name or "a blank" for name in unmatched[:_LISTED])
        listed += ", ..." if len(unmatched) > _LISTED else ""
        notes.append(
            f"{len(unmatched):,} of its {len(objects):,} names are those of no spectrum, and are not used: {listed}."
        )
    if unused := [name for name in objects.colnames if name in {*_OF_A_SPECTRUM, "redshift", "t_max"}]:
        notes.append(f"its {', '.join(unused)} is not used: that belongs in the catalogue of spectra.")
    for name in (name for name in objects.colnames if name not in {*unused, "name"}):
        cells = np.where(places < 0, "", as_text(objects[name])[places])
        columns[name] = typed(
            name, np.where((own := texts(rows, name)) == "", cells, own) if name in rows.colnames else cells
        )
    return with_columns(rows, **columns), notes
