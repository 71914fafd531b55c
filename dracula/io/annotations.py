"""The table of labels and notes that the report saves, or one like it."""

from pathlib import Path

from dracula.core.errors import InputError, located
from dracula.data.annotations import Annotation
from dracula.data.columns import ALIASES, plain
from dracula.data.rows import label_key
from dracula.io.tables import NoRows, read_cells

# In order of preference, as `plain` spells them.
_HEADINGS = {
    "spectrum_id": ["spectrumid", *ALIASES["file"].replace(";", "").split()],
    "name": ALIASES["name"].replace(";", "").split(),
    "label": ALIASES["label"].replace(";", "").split(),
    "note": ["note", "usernote", "notes", "comment", "comments"],
}
_MEANINGS = {heading: field for field, headings in _HEADINGS.items() for heading in headings}


def read_annotations(path: Path) -> list[Annotation]:
    """Its lines, in order."""
    try:
        cells = read_cells(path, lambda heading: _MEANINGS.get(plain(heading)))
    except NoRows:
        return []
    columns = {plain(heading): column.tolist() for heading, column in cells.columns.items()}
    found = {
        field: next((columns[heading] for heading in headings if heading in columns), None)
        for field, headings in _HEADINGS.items()
    }
    with located(path):
        for pair in (("spectrum_id", "name"), ("label", "note")):
            if not any(found[field] for field in pair):
                raise InputError(f"no {pair[0]!r} or {pair[1]!r} column among: {', '.join(cells.columns)}; add one")
        blank = [""] * len(next(iter(columns.values())))
        lines = [Annotation(*line) for line in zip(*(column or blank for column in found.values()), strict=True)]
        labelled: dict[str, int] = {}
        for index, line in enumerate(lines):
            if not (line.spectrum_id or line.name):
                raise InputError(f"{cells.place(index)} names no spectrum and no object; add one, or delete the line")
            first = labelled.setdefault(line.subject, index) if line.label else index
            if label_key(lines[first].label) != label_key(line.label):
                raise InputError(
                    f"{line.spectrum_id or line.name} is {lines[first].label!r} in {cells.place(first)} and "
                    f"{line.label!r} in {cells.place(index)}; keep one"
                )
    return lines
