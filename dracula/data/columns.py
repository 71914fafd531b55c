"""What each column of a table means, as columns.toml defines it."""

import re
import tomllib
from collections.abc import Container
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from astropy.table import Table

_PLACEHOLDERS = {"N": r"\d+", "CLASS": ".+", "NAME": ".+"}


@dataclass(frozen=True)
class Definition:
    """Of one column."""

    meaning: str
    """In Markdown."""
    ucd: str
    unit: str = ""
    has_error: bool = False


@cache
def sections() -> dict[str, dict[str, Any]]:
    """By its key, each section's `title`, `where` its columns stand, and those `columns`."""
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def _definitions() -> dict[str, Definition]:
    return {name: Definition(**one) for section in sections().values() for name, one in section["columns"].items()}


def section_columns(section: str) -> tuple[str, ...]:
    """The names in a section, in order, with each error after its value."""
    pairs = ((name, f"{name}_error")[: 1 + _definitions()[name].has_error] for name in sections()[section]["columns"])
    return tuple(name for pair in pairs for name in pair)


@cache
def definition_of(name: str) -> Definition | None:
    """None for a column that is not DRACULA's."""
    if name in _definitions():
        return _definitions()[name]
    measured, _, ending = name.rpartition("_")
    if ending in {"error", "note"} and (base := definition_of(measured)) and base.has_error:
        of_error = Definition(f"The 1-sigma error of `{measured}`", f"stat.error;{base.ucd}", base.unit)
        return of_error if ending == "error" else Definition(f"Why `{measured}` is blank", "meta.note")
    # The longest pattern is the most exact.
    for pattern in sorted(_definitions(), key=len, reverse=True):
        if re.fullmatch(re.sub("[A-Z]+", lambda word: _PLACEHOLDERS[word[0]], pattern), name):
            return _definitions()[pattern]
    return None


def with_definitions(table: Table, ours: Container[str] | None = None) -> Table:
    """The table, with the unit, meaning and UCD of each column that is `ours` or a standard one of the input.

    Unset: all are ours. A catalogue's own `slope` or `velocity` may be anything.
    """
    table = table.copy(copy_data=False)
    standard = {*section_columns("input"), "redshift", "redshift_error", "redshift_from", "phase"}
    for name, column in table.columns.items():
        if (ours is None or name in ours or name in standard) and (definition := definition_of(name)):
            column.description = re.sub(r"\[([^]]+)\]\(.*?\)", r"\1", definition.meaning).replace("`", "")
            column.meta = {"ucd": definition.ucd}
            column.unit = definition.unit if definition.unit and column.dtype.kind in "fiu" else None
    return table
