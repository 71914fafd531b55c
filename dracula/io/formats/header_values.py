"""What the cards of a FITS header and the comments of a text file both may say."""

import re

from dracula.core import text
from dracula.core.text import TRUTH
from dracula.data.units import medium_named

_SEXAGESIMAL = re.compile(r"([-+]?)(\d{1,2})[:hd ]\s*(\d{1,2})[:m ]\s*(\d{1,2}(?:\.\d*)?)s?")


_NO_NAME = {"unknown", "undefined", "unset", "not set", "noname", "no name"}


def sky_position(ra: str, dec: str, degrees_per_unit: float = 1) -> dict[str, float | None]:
    """`ra` and `dec` in degrees; None unless both are understood. Sexagesimal right ascension is in hours."""
    east, north = _degrees(ra, 15, degrees_per_unit), _degrees(dec, 1, 1)
    if east is None or north is None or not (0 <= east <= 360 and abs(north) <= 90) or east == north == 0:
        return {"ra": None, "dec": None}
    return {"ra": round(east, 7), "dec": round(north, 7)}


def _degrees(cell: str, sexagesimal_unit: float, decimal_unit: float) -> float | None:
    if match := _SEXAGESIMAL.fullmatch(cell.strip()):
        size = int(match[2]) + int(match[3]) / 60 + float(match[4]) / 3600
        return sexagesimal_unit * (-size if match[1] == "-" else size)
    return decimal_unit * float(cell) if re.fullmatch(r"\s*[-+]?\d+\.?\d*(e[-+]?\d+)?\s*", cell) else None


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
