"""MK classes from the subclasses that surveys write."""

import re

import numpy as np

from dracula.core.arrays import Array

_MK = re.compile(r"(?:[eu]?sd:?|sg|[dgc])?([OBAFGKM]|[LT](?=\d))(?:$|[\d:/ (+\-]|[IV]+\b|[pme]\b)")


def mk_letter(subclass: str) -> str | None:
    """The MK letter in `dM5`, `A2IV` or `F3/F5V (30743)`; None for `Non`, `WD`, `Carbon` and the like."""
    match = _MK.match(subclass.strip())
    return match[1] if match else None


def mk_subclass(subclass: str) -> str | None:
    """The letter and whole subtype: `G2` of `G2.5IV` or `dG2`. None where there is no digit."""
    match = _MK.match(subclass.strip())
    digit = match and subclass.strip()[match.end(1) :][:1]
    return match[1] + digit if match and digit and digit.isdigit() else None


def mk_places(classes: list[str]) -> Array | None:
    """Each class's place in the sequence, in subtypes from O0. None unless all are subclasses."""
    plain = [one for one in map(mk_subclass, classes) if one]
    return (
        np.array([10.0 * "OBAFGKMLT".index(one[0]) + int(one[1]) for one in plain])
        if len(plain) == len(classes)
        else None
    )
