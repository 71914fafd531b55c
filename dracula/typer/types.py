"""The types, their groups and lines, and what a catalogue's label says of them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

NOT_A_SUPERNOVA, UNKNOWN = "not a supernova", "unknown"

Lines = dict[str, float]
"""Rest wavelengths in Å."""

_BALMER = {"Hγ": 4340.5, "Hβ": 4861.3, "Hα": 6562.8}
_HELIUM = {"He I 4471": 4471.5, "He I 5876": 5875.6, "He I 6678": 6678.2, "He I 7065": 7065.2}
_METALS = {"Ca II": 3945.0, "Fe II": 5169.0, "O I": 7774.0, "Ca II IR": 8579.0}
_SILICON = {"S II": 5550.0, "Si II 5972": 5972.0, "Si II 6355": 6355.0}


@dataclass(frozen=True)
class Kind:
    """One type."""

    group: str
    spellings: str
    """A pattern for labels in lower case, with no "SN", spaces or punctuation."""
    lines: Lines
    velocity: float = 0
    """The usual blueshift of their absorption near maximum light, in km/s; 0 where they are in emission."""


KINDS = {
    "Ia-normal": Kind("Ia", r"ianorm(al)?|n|hv|normal|ia(hv|nv)", _METALS | _SILICON, 11000),
    "Ia-91T": Kind(
        "Ia", r"(ia)?(19)?(91t|99aa)(like)?", {"Fe III": 4404.0, "Fe III 5129": 5129.0, "Si II 6355": 6355.0}, 10500
    ),
    "Ia-91bg": Kind("Ia", r"(ia)?(19)?91bg(like)?", _METALS | _SILICON | {"Ti II": 4395.0}, 10000),
    "Ia-peculiar": Kind("Ia", r"iax.*|ia(pec.*|csm|sc|super.*|rapid|\d\d[a-z]{2}(like)?)", _METALS | _SILICON, 8000),
    "II": Kind("II", r"ii([pl]|pec|flash)?", _METALS | _BALMER | {"Na I": 5893.0}, 7000),
    "IIn": Kind("IIn", r"iin(pec)?", _BALMER | {"He I 5876": 5875.6}),
    "IIb": Kind("stripped", r"iib(flash|pec)?", _METALS | {"Hβ": 4861.3, "He I 5876": 5875.6, "Hα": 6562.8}, 9000),
    "Ib": Kind("stripped", r"ib(pec)?", _METALS | _HELIUM, 9000),
    "Ic": Kind("stripped", r"ic(pec)?", _METALS | {"Na I": 5893.0, "Si II": 6355.0}, 9000),
    "Ic-BL": Kind("stripped", r"ic(bl|broad)", _METALS | {"Si II": 6355.0}, 18000),
    "Ibn": Kind("Ibn", r"ibn", _HELIUM),
    "SLSN-I": Kind(
        "SLSN-I", r"slsn(i[bc]?|r)", {"Mg II": 2800.0, "O II": 4358.0, "O II 4651": 4651.0, "O I": 7774.0}, 10000
    ),
    "SLSN-II": Kind("SLSN-II", r"slsnii[bn]?", _BALMER),
    "TDE": Kind("TDE", r"tde.*", _BALMER | {"He II": 4685.7}),
    "star": Kind(NOT_A_SUPERNOVA, r"star|varstar|mdwarf", {}),
    "galaxy": Kind(NOT_A_SUPERNOVA, r"galaxy|host", {"Ca II": 3950.0, "Hβ": 4861.3, "[O III]": 5006.8, "Hα": 6562.8}),
    "noise": Kind(NOT_A_SUPERNOVA, r"noise", {}),
    UNKNOWN: Kind(UNKNOWN, r"other", {}),
}

# How likely each type is to be reported under a coarse label. Observers name only some of the subtypes that stand out.
_COARSE = {
    "ia": {"Ia-normal": 1.0, "Ia-91T": 0.75, "Ia-91bg": 0.8, "Ia-peculiar": 0.55},
    "ibc": {"Ib": 1.0, "Ic": 1.0, "Ic-BL": 0.3, "IIb": 0.3},
    "stripped": {"Ib": 1.0, "Ic": 1.0, "Ic-BL": 1.0, "IIb": 1.0},
    "slsn": {"SLSN-I": 1.0, "SLSN-II": 1.0},
}


def _key(label: str) -> str:
    return re.sub(r"^(sn|type)(?=i)", "", re.sub(r"[\W_]", "", label.lower()))


@cache
def types_of(label: str) -> dict[str, float]:
    """The types that a label allows, each with the chance that it would be called so. Empty if it is not known."""
    key = _key(label)
    if key in _COARSE:
        return _COARSE[key]
    matches = [name for name, kind in KINDS.items() if key == _key(name) or re.fullmatch(kind.spellings, key)]
    return dict.fromkeys(matches[:1], 1.0)


def kind_of(label: str) -> Kind:
    """A class of the user's own is a group by itself, and so is one that spans several."""
    kinds = [KINDS[name] for name in types_of(label)]
    return kinds[0] if len({kind.group for kind in kinds}) == 1 else Kind(label, "", {})


def group_of(label: str) -> str:
    return kind_of(label).group


def is_transient(group: str) -> bool:
    return group not in {NOT_A_SUPERNOVA, UNKNOWN}


def span_several_groups(labels: Iterable[object]) -> bool:
    """Whether labels are types of transients, nearly all of them, and of more than one group."""
    given = Counter(filter(None, map(str, labels)))
    known = [label for label in given if types_of(label)]
    is_understood = sum(given[label] for label in known) >= 0.8 * given.total()
    return is_understood and len(set(filter(is_transient, map(group_of, known)))) > 1
