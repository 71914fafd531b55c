"""MK classes from the subclasses that surveys write."""

import re

_MK = re.compile(r"(?:[eu]?sd|sg|[dgc])?([OBAFGKM]|[LT](?=\d))(?:$|[\d:/ (+\-]|[IV]+\b|[pme]\b)")


def mk_letter(subclass: str) -> str | None:
    """The MK letter in `dM5`, `A2IV` or `F3/F5V (30743)`; None for `Non`, `WD`, `Carbon` and the like."""
    match = _MK.match(subclass.strip())
    return match[1] if match else None


def survey_label(kind: str, subclass: str) -> str | None:
    """The MK letter of a star, GALAXY or QSO, or None where the survey could not say."""
    kind = kind.strip().upper()
    return kind if kind in {"GALAXY", "QSO"} else mk_letter(subclass)
