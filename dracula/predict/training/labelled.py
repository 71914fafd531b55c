"""Which rows a classifier or a regressor can learn from."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from astropy.table import Table

from dracula.core import text
from dracula.core.arrays import Array, chunks, take
from dracula.core.errors import InputError
from dracula.core.feedback import Feedback
from dracula.data.columns import column_named
from dracula.data.rows import IDS, numbers, texts
from dracula.data.stellar_types import mk_places, mk_subclass
from dracula.io.table_numbers import stand_ins
from dracula.predict.parameters import LEAST_COVERAGE, ClassifyParameters, objects_in_classes, thin_classes
from dracula.prepare.spectrum_set import SpectrumSet

_MOST_VALUES = 50_000_000
_FEWEST_OBJECTS = 3  # Of a class: one to test, and two to train and validate.
_FEWEST_MEASURED = 12  # Objects that must have a number for it to be learnt.
_MOST_CLASSES = 200
_MOST_NUMBERED_CLASSES = 20  # More distinct whole numbers are a quantity, not classes.
_LISTED = 12  # Classes that a warning names.


@dataclass
class Labelled:
    """The rows that have a class or a number."""

    places: Array
    rows: Array
    labels: Array
    """(rows,) Each one's place in `classes`; or (rows, numbers), with NaN for those that are blank."""
    objects: Array
    classes: list[str]
    """Or the columns of the numbers."""
    left_out: Array
    """For every row of the matrix, why it is not among them, or ''."""
    too_small: list[str] = field(default_factory=list)
    """The classes that were set aside."""

    def roles(self, held: Array) -> Array:
        """What every row of the matrix is used for."""
        roles = self.left_out.copy()
        roles[self.places] = np.where(held, "test", "train")
        return roles


def target_columns(rows: Table, target: str | list[str] | None) -> list[str]:
    """The columns that CLASSIFY_target means."""
    columns = []
    for name in [target or "label"] if not isinstance(target, list) else target:
        if (column := column_named(rows.colnames, name)) is None and name != "label":
            known = ", ".join(one for one in rows.colnames if one not in IDS)
            raise InputError(f"CLASSIFY_target is {name!r}, but the rows' columns are: {known}")
        columns.append(column or "label")
    return list(dict.fromkeys(columns))


def is_numeric(rows: Table, settings: ClassifyParameters) -> bool:
    """Whether the target is to be measured, and not named. A few whole numbers are classes, unless it is a list."""
    if isinstance(settings.target, list):
        return True
    (column,) = target_columns(rows, settings.target)
    cells = {cell for cell in set(texts(rows, column).tolist()) if not text.is_blank(cell)}
    words = {cell for cell in cells if not text.is_number(cell)}
    if settings.classes or not cells or 2 * len(words) >= len(cells):
        return False
    if words:
        if len(cells) - len(words) > _MOST_NUMBERED_CLASSES:
            raise InputError(
                f"column {column} holds numbers, but also {min(words)[:30]!r}; make that a number or a blank, "
                "or list the classes in CLASSIFY_classes if that is what they are"
            )
        return False
    if column == "label":
        return len(cells) > _MOST_CLASSES
    return len(cells) > _MOST_NUMBERED_CLASSES or bool((np.nan_to_num(numbers(rows, column)) % 1).any())


def labels_of(rows: Table, column: str) -> Array:
    """Each row's class. MK subclasses lose their luminosity class and peculiarities; those with no digit are blank."""
    cells = texts(rows, column)
    if column != "subclass":
        return cells
    plain = {cell: mk_subclass(cell) or "" for cell in set(cells.tolist())}
    subclasses = np.array([plain[cell] for cell in cells.tolist()], text.TEXT)
    return subclasses if (subclasses != "").sum() > (cells != "").sum() / 2 else cells


def _unusable(spectra: SpectrumSet, least_coverage: float) -> Array:
    left_out = []
    for rows, _ in chunks(spectra.matrix):
        known, reasons = np.isfinite(rows), np.zeros(len(rows), text.TEXT)
        is_flat = rows.max(axis=1, where=known, initial=-np.inf) == rows.min(axis=1, where=known, initial=np.inf)
        reasons[is_flat] = "left out: constant spectrum"
        reasons[(known.mean(axis=1) < least_coverage) | ~known.any(axis=1)] = "left out: missing values"
        left_out.append(reasons)
    return np.concatenate(left_out)


def _draw(left_out: Array, labels: Array, width: int, seed: int) -> None:
    """Leave out, in place, what memory has no room for."""
    n_classes = labels.max() + 1
    if (left_out == "").sum() > (share := _MOST_VALUES // width // n_classes) * n_classes:
        for label in range(n_classes):
            rows = np.random.default_rng(seed).permutation(np.flatnonzero((labels == label) & (left_out == "")))
            left_out[rows[share:]] = f"left out: {share:,} rows{' of each class' if n_classes > 1 else ''} are drawn"


def _count(left_out: Array, feedback: Feedback) -> Array:
    for reason, count in zip(*np.unique(left_out[left_out != ""], return_counts=True), strict=True):
        feedback.say(f"{count:,} {reason}.")
    return np.flatnonzero(left_out == "")


def labelled(
    spectra: SpectrumSet,
    settings: ClassifyParameters,
    seed: int,
    feedback: Feedback,
    least_coverage: float = LEAST_COVERAGE,
) -> Labelled:
    """The rows of the classes that are large enough to learn and to test."""
    (column,) = target_columns(spectra.rows, settings.target)
    names = labels_of(spectra.rows, column)
    if not (present := np.unique(names[names != ""]).tolist()):
        raise InputError(
            f"no row has a {column}; add a {column!r} column" + ", or set KNOWN_LABELS_DATA" * (column == "label")
        )
    if column == "subclass" and (order := mk_places(present)) is not None:
        present = [present[place] for place in order.argsort()]
    classes = list(dict.fromkeys(map(str, settings.classes))) if settings.classes else present
    if absent := [name for name in classes if name not in present]:
        raise InputError(
            f"CLASSIFY_classes has {absent[0]!r}, but no row is labelled {absent[0]!r}; "
            f"the labels are {', '.join(present[:30])}"
        )
    left_out, objects = _unusable(spectra, least_coverage), spectra.objects
    left_out[~np.isin(names, np.array(classes, text.TEXT))] = "left out: not in CLASSIFY_classes"
    left_out[names == ""] = f"left out: no {column}"
    usable, needed = np.flatnonzero(left_out == ""), max(_FEWEST_OBJECTS, settings.folds or 0)
    sizes = Counter(names[usable[np.unique(objects[usable], return_index=True)[1]]].tolist())
    too_small, classes = (
        [name for name in classes if sizes[name] < needed],
        [name for name in classes if sizes[name] >= needed],
    )
    left_out[(left_out == "") & np.isin(names, np.array(too_small, text.TEXT))] = (
        f"left out: its class has under {needed} objects"
    )
    if not 2 <= len(classes) <= _MOST_CLASSES:
        count = f"only one class ({classes[0]})" if len(classes) == 1 else f"{len(classes)} classes"
        large = f" of {needed} or more objects" if too_small else ""
        raise InputError(
            f"the labels hold {count}{large}; a classifier takes 2 to {_MOST_CLASSES}. Check them and CLASSIFY_classes"
        )
    number = {name: index for index, name in enumerate(classes)}
    labels = np.array([number.get(name, -1) for name in names.tolist()])
    _draw(left_out, labels, spectra.matrix.shape[1], seed)
    places = _count(left_out, feedback)
    return Labelled(places, take(spectra.matrix, places), labels[places], objects[places], classes, left_out, too_small)


def measured(spectra: SpectrumSet, settings: ClassifyParameters, seed: int, feedback: Feedback) -> Labelled:
    """The rows that have any of the target's numbers."""
    columns, left_out = target_columns(spectra.rows, settings.target), _unusable(spectra, LEAST_COVERAGE)
    values = np.transpose([numbers(spectra.rows, column) for column in columns])
    values[~np.isfinite(values) | np.transpose([stand_ins(column) for column in values.T])] = np.nan
    left_out[np.isnan(values).all(axis=1)] = f"left out: no {' or '.join(columns)}"
    _draw(left_out, np.zeros(len(values), int), spectra.matrix.shape[1], seed)
    places = _count(left_out, feedback)
    for column, known in zip(columns, values[places].T, strict=True):
        count = len(np.unique(spectra.objects[places][np.isfinite(known)]))
        if count < _FEWEST_MEASURED or np.nanmin(known) == np.nanmax(known):
            raise InputError(
                f"{column} is known for {count} objects; a regressor needs {_FEWEST_MEASURED}, with values that differ"
            )
    return Labelled(places, take(spectra.matrix, places), values[places], spectra.objects[places], columns, left_out)


def class_warnings(sample: Labelled, held: Array, confusions: Array) -> list[str]:
    """Of the classes that were set aside, that are thin, and that no held-out spectrum was given."""

    def listed(names: Iterable[str]) -> str:
        names = list(names)
        return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")

    sizes = objects_in_classes(sample.labels[~held], sample.objects[~held])
    is_thin = thin_classes(sample.labels[~held], sample.objects[~held])
    thin = listed(f"{name} ({size})" for name, size, one in zip(sample.classes, sizes, is_thin, strict=True) if one)
    given = np.sum(confusions, axis=0)[: len(sample.classes)]
    never = listed(name for name, count in zip(sample.classes, given, strict=False) if not count)
    sentences = {
        "too small to learn, and set aside: {}.": listed(sample.too_small),
        "few training objects are of {}; new ones will often be given a neighbouring class.": thin,
        "never predicted for a held-out spectrum: {}.": never,
    }
    return [sentence.format(names) for sentence, names in sentences.items() if names]
