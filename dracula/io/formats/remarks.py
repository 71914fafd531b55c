"""Units that the comments of a text spectrum state in words, such as `Wavelength in nm, flux in Jy`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from dracula.data import units
from dracula.data.flux_units import flux_kind
from dracula.io.formats.headings import understand, without_remarks
from dracula.io.formats.roles import ERROR_ROLES
from dracula.io.interpret import Columns

_MAY_STATE_A_UNIT = re.compile(r"(?i)unit|wav|lam|flux|\bin\b")
_LIST_OF_UNITS = re.compile(r"(?i)(?:column )?units?(?: are)?\s*[:=]\s*(.*)")
_CLAUSE_END = re.compile(r"[,;|](?![^(\[]*[)\]])|\band\b|\.\s|\.$")
# A subject, and then "in UNIT", "units: UNIT", ": UNIT" or "[UNIT]".
_STATEMENT = re.compile(
    r"(?i)(?:the |all )?(.*?)(?:(?: is| are)?(?: given| expressed| measured)? in (?:units of )?"
    r"| units?(?: is | are |\s*[:=]\s*)|\s*[:=]\s*(?:in )?|\s*(?=[\[(]))(.+)"
)


@dataclass
class Remarks:
    """What the comments state."""

    units: dict[str, str] = field(default_factory=dict)
    """By role: "wavelength", "flux" or "error"."""
    medium: str | None = None

    def give_to(self, columns: Columns) -> None:
        """Fill in what the headings and the cards have left open. A heading such as FNU names a kind, and no unit."""
        columns.wavelength_unit = columns.wavelength_unit or self.units.get("wavelength", "")
        if (unit := self.units.get("flux")) and columns.flux_unit in {"", "mag", flux_kind(unit)}:
            columns.flux_unit = unit
        columns.error_unit = columns.error_unit or self.units.get("error", "")
        columns.meta["medium"] = columns.meta.get("medium") or self.medium


def stated_in_remarks(header: list[str], names: Mapping[str, str]) -> Remarks:
    """`names` are the headings of the columns that are used, by role."""
    found, roles = Remarks(), {name.casefold(): role for role, name in names.items()}
    for line in filter(_MAY_STATE_A_UNIT.search, (line[:300].strip("#%!;/\\ \t\"',") for line in header)):
        listed = _LIST_OF_UNITS.fullmatch(line)
        for clause in map(str.strip, _CLAUSE_END.split(listed[1] if listed else line)):
            if (statement := _STATEMENT.fullmatch(clause)) and (role := _role(statement[1], roles)):
                _take(found, role, statement[2])
            elif listed:
                first, _, rest = clause.partition(" ")
                if _take(found, "wavelength", first) and "wavelength" in found.units:
                    clause = rest
                _take(found, "error" if "flux" in found.units else "flux", clause)
    return found


def _role(subject: str, roles: Mapping[str, str]) -> str | None:
    """Of the words before a unit. "Peak flux" and "wavelength step" are not about a column."""
    heading = understand(subject)
    role = roles.get(subject.casefold()) or (None if heading.qualifiers else heading.role)
    return "error" if role in ERROR_ROLES else role if role in {"wavelength", "flux"} else None


def _take(found: Remarks, role: str, stated: str) -> bool:
    """Keep a unit if it is one for this role, and the first that is stated."""
    stated = stated.strip()
    unit, words = without_remarks(stated[1:-1] if re.fullmatch(r"\[.*\]|\([^()]*\)", stated) else stated)
    if role == "wavelength":
        found.medium = found.medium or next(filter(None, map(units.medium_named, words)), None)
    # "Peak in Jy = 3" gives a value, and "flux: 3 mJy" too.
    is_value = re.search(r"[:=]|^(?!10?\b|1(\.0*)?e)[-+]?\d", unit, re.IGNORECASE)
    is_unit = units.wavelength_unit(unit) if role == "wavelength" else flux_kind(unit) and not is_value
    if is_unit and role not in found.units:
        found.units[role] = unit
        return True
    return False
