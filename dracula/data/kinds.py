"""What kind of object a label names: a transient, a star, a galaxy, a quasar, or blank sky."""

import re
from functools import cache
from typing import Literal

from dracula.data.stellar_types import mk_letter
from dracula.data.transient_types import FEATURELESS, UNKNOWN, group_of, is_transient, squeezed, standard_name, types_of

Kind = Literal["transient", "star", "galaxy", "quasar", "sky"]

STELLAR_REDSHIFT = 0.003
"""900 km/s: faster than almost any star, and slower than almost any galaxy."""

# Labels, as `squeezed` leaves them, that tell a kind though the typer has no such type.
_SPELLINGS: dict[Kind, str] = {
    "transient": r"carich|cc|ccsn|icn|sn|supernova",
    "galaxy": r"galaxy|host|agn|seyfert.*|liner|starburst|starforming|elliptical|spiral",
    "quasar": r"qso|quasar",
    "star": r"star|varstar|([mlty]|brown|white|sub)dwarf|wd|carbon|cv|ob|doublestar|[lt]",
    "sky": r"sky",
}
# The classes of stars that have no MK letter, by their names in SDSS, LAMOST and DESI. The first that matches counts.
_OTHER_STARS = {"WD": r"(?i:.*wd.*)|D[ABCOQZ][ABHOQZ]?", "CV": r"(?i)cv.*", "Carbon": r"(?i)carbon.*|dc"}
_NO_CLASS = {"", "non", "none", "unknown", "null"}


def survey_label(kind: str, subclass: str) -> str | None:
    """GALAXY or QSO; a star's MK letter, or WD, CV, Carbon or the survey's own word; None if the survey has none."""
    kind, subclass = kind.strip().upper(), subclass.strip()
    if kind in {"GALAXY", "QSO"}:
        return kind
    others = (name for name, pattern in _OTHER_STARS.items() if re.fullmatch(pattern, subclass))
    own_word = subclass if kind == "STAR" and subclass.lower() not in _NO_CLASS else None
    return mk_letter(subclass) or next(others, own_word)


@cache
def without_remark(label: str) -> str:
    """`Ia` of `SN Ia (uncertain)` or `Ia-odd`: the longest start of a label, in whole words, that is a known type."""
    starts = (label[: end.start()] for end in reversed(list(re.finditer(r"[ _(\[?:/-]|$", label))))
    return next((start for start in starts if types_of(start) and squeezed(start)[0] in "ist91"), label)


@cache
def kind_of(label: str) -> Kind | None:
    """None for a class of the user's own. An MK letter counts as a star, though it may name such a class too."""
    key, known = squeezed(label), without_remark(label)
    if kind := next((kind for kind, pattern in _SPELLINGS.items() if re.fullmatch(pattern, key)), None):
        return kind
    # Anything may be called normal.
    if types_of(known) and is_transient(group_of(known)) and key not in {"n", "normal"}:
        return "transient"
    return "star" if mk_letter(label) else None


KINDS = ("transient", "star", "galaxy", "quasar", "noise", UNKNOWN)
"""The values of `kind` in types.csv."""
_KIND_OF_TYPE = {"WD": "star", "CV": "star", "AGN": "quasar", FEATURELESS: UNKNOWN}


def kind_of_type(name: str) -> str:
    """One of the KINDS, for a type that a typer knows. A class of the user's own is a transient."""
    return _KIND_OF_TYPE.get(name := standard_name(name), name if name in KINDS else "transient")


def category_of(name: str) -> str:
    """What a type is told apart as: a supernova by its group; a white dwarf, CV or nova by name; the rest by kind."""
    if is_transient(group := group_of(name)):
        return group
    return standard if (standard := standard_name(name)) in {"WD", "CV", "nova"} else kind_of_type(name)
