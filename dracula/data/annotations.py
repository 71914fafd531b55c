"""The user's own labels and notes, laid over the rows."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from dracula.data.rows import has, label_key, object_key, texts, with_columns

NOTE, ORIGINAL_LABEL = "user_note", "original_label"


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
    """The rows that each annotation is of. A spectrum is known by its id, or else by its file."""
    wanted = {key for one in annotations for key in (one.spectrum_id, one.name, object_key(one.name))} - {""}
    found: dict[tuple[str, str], list[int]] = defaultdict(list)
    for column in ("spectrum_id", "file", "object_id"):
        for place, cell in enumerate(texts(rows, column).tolist()):
            if cell in wanted:
                found[column, cell].append(place)
    return [
        found["spectrum_id", one.spectrum_id] or found["file", one.spectrum_id]
        if one.spectrum_id
        else found["object_id", object_key(one.name)] or found["object_id", one.name]
        for one in annotations
    ]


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
