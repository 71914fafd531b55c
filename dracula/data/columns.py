"""The columns of tables: the other names that people give them, and what each means, as columns.toml defines it."""

import re
import tomllib
from collections.abc import Collection, Container
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from astropy.table import Table

# Compared without case, spaces, punctuation or a unit in brackets. Groups set apart by ";" are in
# order of preference; two columns from one group are ambiguous.
ALIASES = {
    "file": "file; filename asciifile; path filepath fname specfile spectrumfile; fitsfile",
    "name": "name; iauname; object objectname objname sn snname supernova target targetname star designation",
    "redshift": "redshift; zhel zhelio zheliocentric; zspec specz zsp zspectro; z",
    "redshift_error": "redshifterror; redshifterr eredshift",
    "rest_frame": "restframe; deredshifted isrestframe",
    "mjd": "mjd; mjdobs obsmjd; jd jdobs; dateobs obsdate; date",
    "t_max": "tmax; mjdmax maxmjd; jdmax; maxdate",
    "phase": "phase; phasedays; epoch age",
    "label": "label; type objtype class subtype sptype spectraltype",
    "snr": "snr; signaltonoise s2n",
    "ebv": "ebv; mwebv ebvmw",
    "medium": "medium; wlmedium",
    "wavelength_unit": "wavelengthunit",
    "flux_unit": "fluxunit",
    "archive_wavelength_unit": "wlunits",
    "archive_flux_unit": "specunits",
    "spectrum": "spectrum",
    "spectrum_type": "spectrumtype; spectype",
}
KNOWN = {alias: name for name, groups in ALIASES.items() for alias in groups.replace(";", "").split()}


_PLACEHOLDERS = {"N": r"\d+", "CLASS": ".+", "NAME": ".+"}


def plain(heading: str) -> str:
    """A heading as ALIASES spells it."""
    spelt_out = re.sub(r"(?i)^s/n$", "snr", re.sub(r"(?i)e\(b-v\)", "ebv", heading))
    return re.sub(r"[\W_]", "", re.sub(r"[\[(].*[\])]$", "", spelt_out.lower()))


def column_named(columns: Collection[str], name: str) -> str | None:
    """The one of `columns` that a user means by `name`."""
    by_spelling = {plain(column): column for column in columns}
    found = name if name in columns else by_spelling.get(plain(name)) or KNOWN.get(plain(name))
    return found if found in columns else None


@dataclass(frozen=True)
class Definition:
    """Of one column."""

    meaning: str
    """In Markdown."""
    ucd: str
    unit: str = ""
    has_error: bool = False
    has_note: bool = False


@cache
def sections() -> dict[str, dict[str, Any]]:
    """By its key, each section's `title`, `where` its columns stand, and those `columns`."""
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def _definitions() -> dict[str, Definition]:
    return {name: Definition(**one) for section in sections().values() for name, one in section["columns"].items()}


def section_columns(section: str) -> tuple[str, ...]:
    """The names in a section, in order, with each error and note after its value."""
    counts = {
        name: 1 + _definitions()[name].has_error + _definitions()[name].has_note
        for name in sections()[section]["columns"]
    }
    return tuple(name + ending for name, count in counts.items() for ending in ("", "_error", "_note")[:count])


@cache
def definition_of(name: str) -> Definition | None:
    """None for a column that is not DRACULA's."""
    if name in _definitions():
        return _definitions()[name]
    measured, _, ending = name.rpartition("_")
    if ending in {"error", "note"} and (base := definition_of(measured)) and base.has_error:
        of_error = Definition(f"The 1-sigma error of `{measured}`", f"stat.error;{base.ucd}", base.unit)
        return (
            of_error
            if ending == "error"
            else Definition(f"Why `{measured}` is blank, or is to be doubted", "meta.note")
        )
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
