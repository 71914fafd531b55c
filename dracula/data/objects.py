"""Spectra grouped into objects."""

from collections import Counter
from typing import Any

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.errors import InputError
from dracula.data.annotations import NOTE, ORIGINAL_LABEL
from dracula.data.rows import (
    IDS,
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
    *("fitted_phase", "fitted_phase_error"),
    *("wavelength_unit", "flux_unit", "archive_wavelength_unit", "archive_flux_unit"),
}
_MEDIANS = {"redshift", "redshift_error", "snr", "t_max", "ra", "dec"}
_MOST_DISAGREEING = 0.1
_LISTED = 20


def in_groups(objects: Array) -> list[Array]:
    """The places of each object's rows. Objects are numbered from 0, with no gap."""
    return np.split(np.argsort(objects, kind="stable"), np.cumsum(np.bincount(objects))[:-1])


def medians(values: Array, objects: Array) -> Array:
    """Each object's median of the values that are known; NaN if none is."""
    ordered, known = values[np.lexsort((values, objects))], np.bincount(objects, np.isfinite(values)).astype(int)
    starts = np.cumsum(sizes := np.bincount(objects)) - sizes
    return np.asarray((ordered[starts + np.maximum(known - 1, 0) // 2] + ordered[starts + known // 2]) / 2)


def table_of_objects(rows: Table) -> Table:
    """One line for each object, in order of appearance, with the columns that describe objects and not spectra."""
    objects = object_numbers(rows)
    firsts, sizes = np.unique(objects, return_index=True)[1], np.bincount(objects)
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
    labels, objects = texts(rows, "label"), object_numbers(rows)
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
