"""What the cards of a FITS header and the comments of a text file both may say."""

import re

from dracula.core import text
from dracula.core.text import TRUTH
from dracula.data.units import medium_named

_NO_NAME = {"unknown", "undefined", "unset", "not set", "noname", "no name"}


def target_name(*candidates: str) -> str:
    """The first that names an object, or ''. The SED Machine adds the position of its nod, as in `ZTF19abc [A]`."""
    names = (re.sub(r"\s+\[[AB]\]$", "", candidate.strip(" '\"")) for candidate in candidates)
    return next((name for name in names if not text.is_blank(name) and name.lower() not in _NO_NAME), "")


def is_set(value: str) -> bool | None:
    """A card that says yes or no, in any spelling; None if it says neither."""
    return TRUTH.get(value.strip(" '\"").lower())


def stated_medium(vacuum_card: str, medium_card: str) -> str | None:
    """From a card that says whether the wavelengths are in vacuum, or one that names their medium."""
    by_truth = {True: "vacuum", False: "air", None: None}[is_set(vacuum_card)]
    return by_truth or medium_named(vacuum_card) or medium_named(medium_card)
