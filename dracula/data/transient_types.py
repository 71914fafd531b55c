"""The types of transients, their groups, and the ways in which catalogues spell them."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

NOT_A_SUPERNOVA = "not a supernova"
UNKNOWN = "unknown"
FEATURELESS = "blue and featureless"
HIGHEST_AGN = 0.4
"""A quasar up to this redshift, whose Hα is still in the optical, has the type AGN."""

# Each type's group, and a pattern for its other spellings as `squeezed` leaves them.
_TYPES = {
    "Ia-normal": ("Ia", r"ianorm(al)?|n|hv|normal|ia(hv|nv)"),
    "Ia-91T": ("Ia", r"(ia)?(19)?(91t|99aa)(like)?"),
    "Ia-91bg": ("Ia", r"(ia)?(19)?91bg(like)?"),
    "Iax": ("Ia", r"iax.*|ia(20)?02cx(like)?"),
    "Ia-CSM": ("Ia", r"iacsm"),
    "Ia-peculiar": ("Ia", r"ia(pec.*|sc|super.*|rapid|\d\d[a-z]{2}(like)?)"),
    "II": ("II", r"ii([pl]|pec|flash)?"),
    "IIn": ("IIn", r"iin(pec)?"),
    "IIb": ("stripped", r"iib(flash|pec)?"),
    "Ib": ("stripped", r"ib(pec)?"),
    "Ic": ("stripped", r"ic(pec)?"),
    "Ic-BL": ("stripped", r"ic(bl|broad)"),
    "Ibn": ("Ibn", r"ibn"),
    "SLSN-I": ("SLSN-I", r"slsn(i[bc]?|r)"),
    "SLSN-II": ("SLSN-II", r"slsnii[bn]?"),
    "TDE": ("TDE", r"tde.*"),
    "star": (NOT_A_SUPERNOVA, r"star|varstar|mdwarf"),
    "WD": (NOT_A_SUPERNOVA, r"whitedwarf"),
    "CV": (NOT_A_SUPERNOVA, r"cataclysmicvariable|dwarfnova"),
    "nova": (NOT_A_SUPERNOVA, r"classicalnova"),
    "galaxy": (NOT_A_SUPERNOVA, r"galaxy|host"),
    "AGN": (NOT_A_SUPERNOVA, r"agn"),
    "quasar": (NOT_A_SUPERNOVA, r"qso"),
    "noise": (NOT_A_SUPERNOVA, r"noise"),
    FEATURELESS: (UNKNOWN, r"featureless"),
    UNKNOWN: (UNKNOWN, r"other"),
}
TYPES = tuple(_TYPES)
"""Those that the shipped typer knows, in its order."""
# How likely each type is to be reported under a coarse label. Observers name only some of the subtypes that stand out.
_COARSE = {
    "ia": {"Ia-normal": 1.0, "Ia-91T": 0.75, "Ia-91bg": 0.8, "Iax": 0.2, "Ia-CSM": 0.1, "Ia-peculiar": 0.55},
    "ibc": {"Ib": 1.0, "Ic": 1.0, "Ic-BL": 0.3, "IIb": 0.3},
    "stripped": {"Ib": 1.0, "Ic": 1.0, "Ic-BL": 1.0, "IIb": 1.0},
    "slsn": {"SLSN-I": 1.0, "SLSN-II": 1.0},
}


def squeezed(label: str) -> str:
    """A label in lower case, with no spaces or punctuation, and without words such as "SN" and "Type"."""
    letters = re.sub(r"[\W_]", "", label.lower())
    return re.sub(r"^(supernova|sne?|type)+(?=i|9|19)|(?<=.)(?<!sl)(?<!cc)(supernova|sne?)$", "", letters)


@cache
def types_of(label: str) -> dict[str, float]:
    """The types that a label allows, each with the chance that it would be called so. Empty if it is not known."""
    key = squeezed(label)
    if key in _COARSE:
        return _COARSE[key]
    matches = [name for name, (_, spellings) in _TYPES.items() if key == squeezed(name) or re.fullmatch(spellings, key)]
    return dict.fromkeys(matches[:1], 1.0)


def group_of(label: str) -> str:
    """A class of the user's own is a group by itself, and so is one that spans several."""
    groups = {_TYPES[name][0] for name in types_of(label)}
    return groups.pop() if len(groups) == 1 else label


def standard_name(label: str) -> str:
    """The one type that a label names, as the shipped typer spells it; otherwise the label itself."""
    return next(iter(types)) if len(types := types_of(label)) == 1 else label


def is_transient(group: str) -> bool:
    return group not in {NOT_A_SUPERNOVA, UNKNOWN}


def span_several_groups(labels: Iterable[object]) -> bool:
    """Whether labels are types of transients, nearly all of them, and of more than one group."""
    given = Counter(filter(None, map(str, labels)))
    known = [label for label in given if types_of(label)]
    is_understood = sum(given[label] for label in known) >= 0.8 * given.total()
    return is_understood and len(set(filter(is_transient, map(group_of, known)))) > 1
