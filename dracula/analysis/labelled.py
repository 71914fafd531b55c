"""Which rows a classifier can learn from."""

from dataclasses import dataclass

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array, chunks, take
from dracula.core.errors import InputError
from dracula.core.feedback import Feedback
from dracula.data.rows import texts
from dracula.models.classifiers.parameters import ClassifyParameters
from dracula.sets.spectrum_set import SpectrumSet

_MOST_VALUES = 50_000_000
_FEWEST_OBJECTS = 3
_MOST_CLASSES = 200


@dataclass
class Labelled:
    """The labelled rows."""

    places: Array
    rows: Array
    labels: Array
    objects: Array
    classes: list[str]
    left_out: Array
    """For every row of the matrix, why it is not among them, or ''."""

    def roles(self, held: Array) -> Array:
        """What every row of the matrix is used for."""
        roles = self.left_out.copy()
        roles[self.places] = np.where(held, "test", "train")
        return roles


def labelled(
    spectra: SpectrumSet, settings: ClassifyParameters, seed: int, feedback: Feedback, *, takes_gaps: bool = False
) -> Labelled:
    """The rows to learn from and to test on."""
    names = texts(spectra.rows, "label")
    present = np.unique(names[names != ""]).tolist()
    if not present:
        raise InputError("no row has a label; add a 'label' column, or set KNOWN_LABELS_DATA")
    classes = list(dict.fromkeys(map(str, settings.classes))) if settings.classes else present
    if absent := [name for name in classes if name not in present]:
        raise InputError(
            f"CLASSIFY_classes has {absent[0]!r}, but no row is labelled {absent[0]!r}; "
            f"the labels are {', '.join(present[:30])}"
        )
    if not 2 <= len(classes) <= _MOST_CLASSES:
        count = f"only one class ({classes[0]})" if len(classes) == 1 else f"{len(classes)} classes"
        raise InputError(
            f"the labels hold {count}; a classifier takes 2 to {_MOST_CLASSES}. Check them and CLASSIFY_classes"
        )
    number = {name: index for index, name in enumerate(classes)}
    labels = np.array([number.get(name, -1) for name in names.tolist()])
    highest, lowest = (np.fmax, np.fmin) if takes_gaps else (np.maximum, np.minimum)
    spans = np.concatenate([highest.reduce(rows, 1) - lowest.reduce(rows, 1) for rows, _ in chunks(spectra.matrix)])
    left_out = np.zeros(len(spectra), text.TEXT)
    left_out[spans == 0] = "left out: constant spectrum"
    left_out[~np.isfinite(spans)] = "left out: missing values"
    left_out[labels < 0] = "left out: not in CLASSIFY_classes"
    left_out[names == ""] = "left out: no label"
    share = _MOST_VALUES // spectra.matrix.shape[1] // len(classes)
    if (left_out == "").sum() > share * len(classes):
        for label in range(len(classes)):
            surplus = np.random.default_rng(seed).permutation(np.flatnonzero((labels == label) & (left_out == "")))[
                share:
            ]
            left_out[surplus] = f"left out: {share:,} rows of each class are drawn"
    for reason, count_left in zip(*np.unique(left_out[left_out != ""], return_counts=True), strict=True):
        feedback.say(f"{count_left:,} {reason}.")

    places = np.flatnonzero(left_out == "")
    labels, objects = labels[places], spectra.objects[places]
    sizes = np.bincount(labels[np.unique(objects, return_index=True)[1]], minlength=len(classes))
    if sizes.min() < (needed := max(_FEWEST_OBJECTS, settings.folds or 0)):
        raise InputError(
            f"class {classes[sizes.argmin()]!r} is too small to split: it has "
            f"{sizes.min()} of the {needed} objects needed. "
            "Add spectra, or leave it out of CLASSIFY_classes"
        )
    return Labelled(places, take(spectra.matrix, places), labels, objects, classes, left_out)
