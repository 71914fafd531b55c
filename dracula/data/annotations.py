"""The user's own labels and notes, laid over the rows."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from dracula.core.errors import InputError
from dracula.core.private_paths import is_full_path
from dracula.data.rows import NOTE, ORIGINAL_LABEL, has, label_key, object_key, texts, with_columns


@dataclass(frozen=True)
class Annotation:
    """Of one spectrum; or, if it names none, of all those of an object. With no label and no note, it clears both."""

    spectrum_id: str
    name: str
    label: str
    note: str

    @property
    def subject(self) -> str:
        """What two annotations of the same thing share."""
        return f"spectrum:{self.spectrum_id}" if self.spectrum_id else f"object:{object_key(self.name)}"


def places_of(rows: Table, annotations: list[Annotation]) -> list[list[int]]:
    """The rows that each annotation is of. A spectrum is known by its id, its file, or the end of its full path."""
    wanted = {key for one in annotations for key in (one.spectrum_id, one.name, object_key(one.name))} - {""}
    last_parts = {key.rpartition("/")[2] for key in wanted}
    found: dict[tuple[str, str], list[int]] = defaultdict(list)
    ending_in: dict[str, set[str]] = defaultdict(set)
    for column in ("spectrum_id", "file", "object_id"):
        for place, cell in enumerate(texts(rows, column).tolist()):
            may_fit = is_full_path(cell) and cell.rpartition("/")[2] in last_parts
            ends = wanted.intersection(_ends_of(cell)) if may_fit else ()
            for end in ends:
                ending_in[end].add(cell)
            if ends or cell in wanted:
                found[column, cell].append(place)

    def of_spectrum(key: str) -> list[int]:
        return found["spectrum_id", key] or found["file", key]

    def of_line(one: Annotation) -> list[int]:
        if key := one.spectrum_id:
            return of_spectrum(key) or of_spectrum(_least_deep(key, ending_in[key]))
        exact = found["object_id", object_key(one.name)] or found["object_id", one.name]
        return exact or found["object_id", _least_deep(one.name, ending_in[one.name])]

    return [of_line(one) for one in annotations]


def _ends_of(path: str) -> list[str]:
    """What follows each of its slashes."""
    return [path.split("/", count)[-1] for count in range(1, path.count("/") + 1)]


def _least_deep(end: str, paths: set[str]) -> str:
    """Of the full paths that end so, since the report keeps more of a deeper one; or nothing."""
    fitting = sorted((path.count("/"), path) for path in paths)
    if len(fitting) > 1 and fitting[0][0] == fitting[1][0]:
        raise InputError(f"{end} may be {fitting[0][1]} or {fitting[1][1]}; add its folder")
    return fitting[0][1] if fitting else ""


def annotated(rows: Table, annotations: list[Annotation]) -> Table:
    """The rows with those labels in place of their own, which are kept beside them. A later annotation wins."""
    original = texts(rows, "label")
    labels, notes = original.copy(), np.zeros_like(original)
    spellings = {label_key(label): label for label in sorted(set(original.tolist()))}
    for one, places in zip(annotations, places_of(rows, annotations), strict=True):
        if one.label:
            labels[places] = spellings.setdefault(label_key(one.label), one.label)
        if one.note:
            notes[places] = one.note
        if not (one.label or one.note):
            labels[places], notes[places] = original[places], ""
    return with_columns(rows, label=labels, **{ORIGINAL_LABEL: original} if has(rows, "label") else {}, **{NOTE: notes})
